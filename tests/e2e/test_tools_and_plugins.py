import signal

import pytest
from support import ROOT, bash, install_plugin, send

from pi_gateway.gateway.testing import Call, Say, eventually

PAPER_CHANNEL = """
@hookimpl
def register_channels(self):
    from pathlib import Path

    class Paper(Channel):
        name = "paper"

        settings = ChatSettings()

        async def run(self, link):
            link.alive()
            await anyio.sleep_forever()

        async def send(self, message):
            if message.to.chat == "closed":
                raise Undeliverable("no such chat")
            with (Path.home() / "tray" / message.to.chat).open("a") as file:
                file.write(message.text + "\\n")

    return [Paper()]
"""


@pytest.mark.fast
def test_example_plugin_adds_a_tool_and_a_command_with_durable_storage(gateway, model):
    plugins = {"dirs": [str(ROOT / "docs/examples")], "config": {"notes": {"maxNotes": 2}}}
    gateway.start({"plugins": plugins, "agent": {"tools": {"allow": ["read"]}}})
    model.expect(Say(calls=[Call("save_note", {"text": text}) for text in "abc"]), "Done.")
    gateway.chat("note these")
    ours = {"send_media", "send_message", "write_report"}
    assert set(model.requests[0].tools) == {"read", "save_note", *ours}
    assert model.requests[-1].results == ["saved", "saved", "ValueError: the notebook is full"]
    gateway.stop()
    assert gateway.start().chat("/notes")["reply"] == "- a\n- b"


def test_denied_tools_are_not_offered(gateway, model):
    gateway.start({"agent": {"tools": {"deny": ["bash", "write", "write_report"]}}}).chat("hi")
    assert sorted(model.requests[0].tools) == ["edit", "read", "send_media", "send_message"]


@pytest.mark.fast
def test_failing_and_slow_hooks_are_skipped_and_the_rest_still_run(gateway):
    review = "@hookimpl\n{} review_reply(self, reply):\n    {}\n".format
    install_plugin(gateway, "a-raises", review("def", "raise RuntimeError('boom')"))
    install_plugin(gateway, "b-blocks", review("def", "time.sleep(60)"))
    install_plugin(gateway, "c-dawdles", review("async def", "await anyio.sleep(60)"))
    install_plugin(gateway, "d-signs", review("def", "return reply.with_text(reply.text + '!')"))
    gateway.start({"plugins": {"hookTimeoutMs": 300}})
    assert gateway.chat("hi")["reply"] == "echo: hi!"
    for id in ("a-raises", "b-blocks", "c-dawdles"):
        assert f"plugin {id}: review_reply" in gateway.log
    assert gateway.stop() == 0


@pytest.mark.fast
def test_access_hooks_deny_when_they_fail(gateway, model):
    hooks = """
    @hookimpl
    def admit_message(self, message):
        return 1 / len(message.text.strip("!")) > 0

    @hookimpl
    async def approve_tool(self, call):
        raise RuntimeError(call.name)
    """
    install_plugin(gateway, "doorman", hooks)
    model.expect(bash("touch ran"), "ok")
    assert gateway.start().http.post("/api/chat", json={"message": "!"}).status_code == 403
    gateway.chat("go")
    assert "did not allow" in model.requests[-1].results[0]
    assert not (gateway.workspace / "ran").exists()


def test_misspelt_hook_is_a_config_error(gateway):
    install_plugin(gateway, "typo", "@hookimpl\ndef reveiw_reply(self): ...\n")
    started = gateway.cli("start")
    assert started.returncode == 78
    assert "reveiw_reply" in started.stderr


@pytest.mark.fast
def test_send_message_reaches_only_listed_chats_and_tells_the_truth(gateway, model):
    install_plugin(gateway, "paper", PAPER_CHANNEL)
    (gateway.folder / "tray").mkdir()
    targets = ["paper:desk", "paper:closed", "api:other"]
    model.expect(*(send("Hello", to=to) for to in [*targets, "paper:unlisted"]), "Hello")
    assert gateway.start({"agent": {"sendTo": targets}}).chat("go")["messages"] == ["Hello"]
    results = model.requests[-1].results
    assert results[:3] == ["delivered", "failed: no such chat", "delivered"]
    assert results[3].startswith("failed: that chat is not in agent.sendTo")
    assert [path.name for path in (gateway.folder / "tray").iterdir()] == ["desk"]
    assert [entry["text"] for entry in gateway.transcript("other")] == ["Hello"]


def test_message_that_could_not_be_delivered_yet_survives_a_kill(gateway, model):
    install_plugin(gateway, "paper", PAPER_CHANNEL)
    model.expect(send("Later", to="paper:desk"), "ok")
    gateway.start({"agent": {"sendTo": ["paper:desk"]}}).chat("go")
    assert model.requests[-1].results == ["queued"]
    gateway.stop(signal.SIGKILL)
    (gateway.folder / "tray").mkdir()
    gateway.start()
    eventually(lambda: gateway.status()["outbox"]["waiting"] == 0)
    assert (gateway.folder / "tray/desk").read_text() == "Later\n"


@pytest.mark.fast
def test_plugin_can_submit_messages_and_hear_how_they_ended(gateway):
    hooks = """
    @hookimpl
    async def run_in_background(self):
        await self.context.submit(Message(address=Address("api", "bot"), text="tick", id="t"))

    @hookimpl
    async def turn_ended(self, result):
        await self.context.send(Address("api", "audit"), f"{result.id} {result.outcome}")
    """
    install_plugin(gateway, "ticker", hooks)
    gateway.start()
    eventually(lambda: gateway.transcript("audit"))
    assert gateway.transcript("audit")[0]["text"] == "t answered"


def test_file_tools_cannot_reach_the_gateways_own_files(gateway, model):
    install_plugin(gateway, "empty", "")
    gateway.start({"agent": {"tools": {"allow": ["read", "write", "grep"]}}}).chat("hi")
    (gateway.workspace / "link").symlink_to(gateway.config_path)
    private = [str(gateway.config_path), "link", "@~/state/daemon.json", "../../store/gateway.db"]
    calls = [
        *(Call("read", {"path": path}) for path in private),
        Call("write", {"path": f"file://{gateway.folder}/plugins/new.py", "content": ""}),
        Call("grep", {"pattern": "token", "path": "~"}),
        Call("write", {"path": "mine.txt", "content": "fine"}),
    ]
    model.expect(Say(calls=calls), "ok")
    gateway.chat("go")
    assert ["off limits" in result for result in model.requests[-1].results] == [True] * 6 + [False]
    assert (gateway.workspace / "mine.txt").read_text() == "fine"


def test_agents_environment_holds_no_gateway_secret(gateway, model):
    gateway.environment |= {"MY_KEY": "open-sesame", "X_BOT_TOKEN": "also-sesame", "EDITOR": "ed"}
    model.expect(bash("env"), "ok")
    gateway.start({"gateway": {"auth": {"token": "${MY_KEY}"}}}).chat("go")
    (environment,) = model.requests[-1].results
    assert "EDITOR=ed" in environment
    assert "sesame" not in environment
