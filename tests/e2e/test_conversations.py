"""The conversation service, as chat commands, HTTP and plugins use it."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import asked, install_plugin

from pi_gateway.gateway.testing import Call, Fail, Say, eventually

PLUGIN = """
@hookimpl
def register_commands(self):
    async def call(turn, argument):
        (conversations,) = self.context.services(Conversations)
        method, *arguments = argument.split()
        try:
            return str(await getattr(conversations, method)(*arguments))
        except ConversationError as error:
            return f"{error.cause}: {error}"

    async def fresh(turn, argument):
        await self.context.services(Conversations)[0].reset(turn.message.session_key)
        return ToAgent(argument)

    async def both(turn, argument):
        (conversations,), key = self.context.services(Conversations), turn.message.session_key
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(conversations.set_model, key, "default")
            tasks.start_soon(conversations.set_thinking, key, "off")
        return "Both made."

    return [ChatCommand(name=each.__name__, help="", run=each) for each in (call, fresh, both)]

@hookimpl
def register_tools(self):
    class Nothing(BaseModel):
        pass

    async def forget(turn, arguments):
        return await self.context.services(Conversations)[0].reset(turn.message.session_key)

    return [AgentTool(name="forget", description="", arguments=Nothing, run=forget)]

@hookimpl
async def turn_ended(self, turn):
    if turn.message.text == "then run the job":
        chat, job = Address("api", "test"), Background(label="job")
        message = Message(address=chat, text="JOB", id="job", session_key="test", background=job)
        await self.context.submit(message)
"""


def sessions(gateway):
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db:
        query = "SELECT file, is_current FROM sessions WHERE conversation = 'test' ORDER BY created"
        return db.execute(query).fetchall()


@pytest.mark.fast
def test_plugin_changes_its_own_conversation_or_another_without_waiting_for_itself(gateway, model):
    install_plugin(gateway, "caller", PLUGIN)
    gateway.start()
    for key in ("test", "other"):
        gateway.chat("before", key)
        assert gateway.chat(f"/call reset {key}")["reply"] == "🆕 New conversation."
        assert gateway.chat(f"/call set_model {key} nonsense")["reply"].startswith("invalid: ")
        gateway.chat("after", key)
        assert model.requests[-1].said == ["after"]
    assert gateway.chat("/call delete test")["reply"].startswith("unavailable: ")
    model.expect(Call("forget"), "Kept.")
    assert gateway.chat("forget it all")["reply"] == "Kept."
    assert "the agent is at work" in model.requests[-1].results[0]


@pytest.mark.fast
def test_change_waits_for_the_earlier_turns_and_answers_in_their_language(gateway, model, release):
    model.expect(Say("好的", until=release))
    gateway.start({"agent": {"messageMode": "steer"}}).submit("第一句话")
    asked(model)
    with ThreadPoolExecutor() as threads:
        reset = threads.submit(gateway.http.post, "/api/session/reset", json={"sessionKey": "test"})
        eventually(lambda: gateway.status()["queue"]["waiting"])
        release.set()
    assert reset.result().json()["message"] == "🆕 已开始新对话。"
    texts = [entry["text"] for entry in gateway.transcript()]
    assert texts == ["第一句话", "好的", "/new", "🆕 已开始新对话。"]
    refused = gateway.http.post("/api/session/think", json={"sessionKey": "test", "level": "x"})
    assert refused.status_code == 400 and "这个模型支持" in refused.json()["error"]


@pytest.mark.fast
def test_change_that_was_waiting_at_a_shutdown_is_made_after_the_restart(gateway, model, release):
    model.expect(Say(until=release))
    gateway.start({"gateway": {"drainTimeoutMs": 100}}).submit("before")
    asked(model)
    with ThreadPoolExecutor() as threads:
        reset = threads.submit(gateway.http.post, "/api/session/reset", json={"sessionKey": "test"})
        eventually(lambda: gateway.status()["queue"]["waiting"])
        gateway.stop()
    assert reset.result().status_code == 503
    gateway.start().chat("after")
    assert [request.said for request in model.requests][1:] == [["before"], ["after"]]


@pytest.mark.fast
def test_every_session_has_a_row_and_a_file_until_the_conversation_is_deleted(gateway):
    gateway.start()
    for text in ("one", "/new", "two", "/new", "three"):
        gateway.chat(text)
    rows = sessions(gateway)
    assert [is_current for _, is_current in rows] == [0, 0, 1]
    for (file, _), text in zip(rows, ("one", "two", "three"), strict=True):
        assert f"echo: {text}" in (gateway.home / "histories" / file).read_text()
    gateway.http.delete("/api/sessions/test").raise_for_status()
    assert not set(sessions(gateway)) & set(rows) and not list(gateway.home.rglob("*.jsonl"))
    assert gateway.http.get("/api/sessions").json() == []


@pytest.mark.fast
def test_retry_keeps_a_background_turn_that_ran_after_the_failure(gateway, model):
    install_plugin(gateway, "caller", PLUGIN)
    gateway.start().chat("one")
    model.expect(Fail(401))
    assert gateway.chat("then run the job")["outcome"] == "failed"
    asked(model, 3)
    assert gateway.result("job")["outcome"] == "answered"
    assert gateway.chat("/retry")["outcome"] == "answered"
    *earlier, last = model.requests[-1].said
    assert earlier == ["one", "then run the job", "JOB"] and "> then run the job" in last


def test_history_that_was_changed_between_two_turns_is_read_again(gateway, model):
    gateway.start().chat("call me Ann")
    (history,) = (gateway.home / "histories").iterdir()
    history.write_text(history.read_text().replace("Ann", "Annabel"))
    gateway.chat("who am I?")
    assert model.requests[-1].said == ["call me Annabel", "who am I?"]


def test_two_changes_at_once_from_one_command_are_both_made_and_keep_no_worker(gateway):
    install_plugin(gateway, "caller", PLUGIN)
    gateway.start({"agent": {"pool": {"min": 2, "max": 2}}})
    for _ in range(5):
        assert gateway.chat("/both")["reply"] == "Both made."
        assert "busy" not in [each["state"] for each in gateway.status()["pool"]["workers"]]


def test_reset_by_a_command_that_goes_on_to_the_agent_survives_a_crash(gateway, model, release):
    install_plugin(gateway, "caller", PLUGIN)
    gateway.start().chat("before")
    model.expect(Call("bash", {"command": "true"}), Say(until=release))
    id = gateway.submit("/fresh work")
    asked(model, 3)
    gateway.stop(signal.SIGKILL)
    assert gateway.start().result(id)["outcome"] == "interrupted"
    gateway.chat("after")
    assert model.requests[-1].said == ["work", "after"]
    assert {file for file, _ in sessions(gateway)} == {
        path.name for path in (gateway.home / "histories").iterdir()
    }


@pytest.mark.fast
def test_delete_that_failed_removes_the_history_when_it_is_repeated(gateway):
    gateway.start().chat("private")
    (history,) = (gateway.home / "histories").iterdir()
    aside = history.rename(gateway.folder / "aside")
    history.mkdir()  # Which cannot be removed as a file.
    answer = gateway.http.delete("/api/sessions/test")
    assert answer.is_server_error and "could not be removed: Is a directory" in answer.text
    history.rmdir()
    aside.rename(history)
    assert gateway.http.delete("/api/sessions/test").status_code == 200
    assert not history.exists()
