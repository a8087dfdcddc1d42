import json
import os
import signal
import threading

import pytest
from support import install_plugin, worker_pids

from pi_gateway.gateway.testing import Fail, Say, eventually

ASKING = """
@hookimpl
def register_commands(self):
    import json

    class Point(BaseModel):
        x: int

    async def ask(turn, argument):
        how, pieces = json.loads(argument), []
        form, copies = how.pop("form", "text"), how.pop("copies", 1)
        prompt = Prompt(system="Be exact.", text="hi", session_key=turn.message.session_key, **how)
        completions = self.context.completions
        try:
            if form == "json":
                return repr((await completions.json(prompt, Point))[0])
            async with anyio.create_task_group() as tasks:
                for _ in range(copies - 1):
                    tasks.start_soon(completions.text, prompt)
            answer = await completions.text(prompt, pieces.append if form == "stream" else None)
            return "|".join([*pieces, answer.text]) + ", cut off" * answer.truncated
        except CompletionFailed as error:
            return f"{error.cause}: {error}"

    return [ChatCommand(name="ask", help="", run=ask)]
"""


@pytest.fixture
def ask(gateway):
    install_plugin(gateway, "asking", ASKING)
    return lambda **how: gateway.chat(f"/ask {json.dumps(how)}")["reply"]


@pytest.mark.fast
def test_text_streams_and_json_come_from_a_bare_request_and_are_billed(gateway, model, ask):
    assert gateway.start().status()["completions"]["pid"] is None
    model.expect(Say(["<thinking>", "hm</thinking>", "a", "\ud83d", "\ude00"]))
    assert ask(form="stream") == "a|😀|a😀"
    (request,) = model.requests
    assert (request.system, request.said, request.tools) == ("Be exact.", ["hi"], [])
    model.expect('{"x": "many"}', '{"x": 0} or so.</think>Here:\n```json\n{"x": 3}\n```')
    assert ask(form="json") == "Point(x=3)"
    assert "x: Input should be a valid integer" in model.requests[-1].said[-1]
    model.expect(Say("never", finish="length"))
    assert ask() == "never, cut off"
    model.expect("no", "no", "no")
    assert ask(form="json").startswith("malformed: ")
    assert " 0 tokens in" not in gateway.chat("/usage")["reply"]


def test_faults_are_retried_only_when_that_can_help(gateway, model, ask, release):
    gateway.start()
    model.expect(Fail(429), Fail(500), "third time")
    assert ask() == "third time"
    model.expect(Fail(401, "bad key"))
    assert ask().startswith("unreachable: 401") and len(model.requests) == 4
    model.expect(Say("half", cut=True))
    assert ask(form="stream").startswith("unreachable") and len(model.requests) == 5
    assert ask(model="no/such") == "unreachable: pi knows no model no/such"
    model.expect(Say("slow", until=release))
    assert ask(seconds=0.5).startswith("timeout")
    os.kill(gateway.status()["completions"]["pid"], signal.SIGKILL)
    assert ask() == "echo: hi"


def test_calls_share_the_agents_pi_up_to_the_cap_and_leave_it_when_idle(
    gateway, model, ask, release
):
    gateway.start({"completions": {"maxConcurrent": 3, "idleTimeoutMs": 300}})
    model.script = lambda request: Say("ok", until=release)
    asking = threading.Thread(target=ask, kwargs={"copies": 9})
    asking.start()
    eventually(lambda: len(model.requests) == 3)
    status = gateway.status()["completions"]
    assert status["running"] == 3 and len(model.requests) == 3
    assert worker_pids(gateway) == [status["pid"]]
    assert list(status["plugins"].values()) == [8], "the ninth is asked after the others"
    assert [each["state"] for each in gateway.status()["pool"]["workers"]] == ["busy"]
    release.set()
    asking.join()
    assert len(model.requests) == 9
    eventually(lambda: gateway.status()["completions"]["pid"] is None)
    assert worker_pids(gateway) == [status["pid"]]
