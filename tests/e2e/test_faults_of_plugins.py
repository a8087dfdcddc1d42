"""A plugin that misbehaves costs at most its own turn or delivery."""

import pytest
from support import install_plugin

from pi_gateway.gateway.testing import eventually

# A channel that takes its messages from a folder, and writes its replies to a file beside that.
CHANNEL = """
@hookimpl
def register_channels(self):
    import sys
    from pathlib import Path

    home = Path.home()

    class Paper(Channel):
        name = "paper"
        settings = {settings}

        async def run(self, link):
            sender = Sender(address=Address("paper", "desk"), id="ann", owner=True)
            while True:
                link.alive()
                for path in sorted(home.glob("in/*")):
                    await link.receive(Incoming(sender=sender, id=path.name, text=path.name))
                    path.unlink()
                await anyio.sleep(0.02)

        async def send(self, message):
            if message.text == "echo: exit":
                sys.exit(3)
            with (home / "out").open("a") as file:
                file.write(message.text + "\\n")
            return "1"

        {more}

    return [Paper()]
"""


@pytest.fixture
def paper(gateway):
    class Paper:
        def install(self, settings="ChatSettings()", more=""):
            (gateway.folder / "in").mkdir()
            (gateway.folder / "out").touch()
            install_plugin(gateway, "paper", CHANNEL.format(settings=settings, more=more))
            gateway.start()

        def say(self, text):
            (gateway.folder / "in" / text).touch()
            eventually(lambda: not (gateway.folder / "in" / text).exists())
            return gateway.result(f"paper:desk:{text}")

        def wait_for(self, text):
            eventually(lambda: text in (gateway.folder / "out").read_text())

    return Paper()


@pytest.mark.parametrize(
    "fault",
    [
        "def edit_seconds(self, to): raise RuntimeError('boom')",
        "def edit_seconds(self, to): sys.exit(3)",
        "def edit_seconds(self, to): return 'soon'",
        "async def typing(self, to, id, on): sys.exit(3)",
    ],
)
@pytest.mark.fast
def test_channel_whose_extras_fail_still_gets_its_answers(gateway, paper, fault):
    paper.install(more=fault)
    assert [paper.say(text)["outcome"] for text in ("one", "two")] == ["answered"] * 2
    paper.wait_for("echo: one\necho: two\n")
    assert gateway.stop() == 0


@pytest.mark.fast
def test_fault_before_the_handler_fails_that_turn_and_the_person_is_told(gateway, paper):
    paper.install("None", "command_prefix = None\n        def edit_seconds(self, to): return 1")
    assert paper.say("one")["outcome"] == "failed"
    assert gateway.chat("hi")["reply"] == "echo: hi"
    assert gateway.stop() == 0
    assert not any(gateway.start().status()["queue"].values()), "its outcome was stored"


@pytest.mark.fast
def test_channel_that_exits_while_sending_loses_only_that_delivery(gateway, paper):
    paper.install()
    paper.say("exit")
    paper.say("next")
    paper.wait_for("echo: next")
    (failed,) = gateway.status()["outbox"]["failed"]
    assert (failed["text"], failed["error"]) == ("echo: exit", "SystemExit: 3")


@pytest.mark.fast
def test_holder_of_the_token_is_answered_on_a_channel_that_admits_nobody_else(paper):
    paper.install('ChannelSettings(dmPolicy="allowlist")')
    assert paper.say("hello")["reply"] == "echo: hello"


@pytest.mark.fast
def test_afterword_that_fails_is_left_out_and_the_answer_is_kept(gateway):
    hook = """
    @hookimpl
    def claim_message(self, message):
        async def handle(turn):
            return ToAgent(turn.message.text, afterword=lambda outcome: 1 / 0)

        return handle
    """
    install_plugin(gateway, "afterword", hook)
    assert gateway.start().chat("hi")["messages"] == ["echo: hi"]
    assert gateway.stop() == 0


@pytest.mark.fast
def test_command_that_exits_or_cancels_itself_fails_only_its_turn(gateway):
    hook = """
    @hookimpl
    def register_commands(self):
        import asyncio

        async def throw(turn, argument):
            errors = {"exit": SystemExit, "interrupt": KeyboardInterrupt}
            raise errors.get(argument, asyncio.CancelledError)()

        return [ChatCommand(name="throw", help="", run=throw)]
    """
    install_plugin(gateway, "thrower", hook)
    gateway.start()
    for kind in ("exit", "interrupt", "cancel"):
        assert "internal error" in gateway.chat(f"/throw {kind}")["error"]
    assert gateway.chat("hi")["reply"] == "echo: hi"


@pytest.mark.parametrize(
    ("hook", "result"),
    [
        ("choose_language", '"zh-CN"'),
        ("claim_message", '"mine"'),
        ("filter_preview", "5"),
        ("format_status", "Wording(None)"),
        ("review_reply", 'Reply("closing", None, Address("api", "test"))'),
        ("review_reply", 'Reply("closing", "odd", Address("api", "test"), files=None)'),
    ],
)
@pytest.mark.fast
def test_hook_result_of_the_wrong_kind_is_logged_and_ignored(gateway, hook, result):
    install_plugin(gateway, "odd", f"@hookimpl\nasync def {hook}(self): return {result}")
    assert list(gateway.start().stream("one"))[-1]["reply"] == "echo: one"
    assert f"plugin odd: {hook} failed" in gateway.log and "may not return" in gateway.log
    gateway.stop()
    assert gateway.start().chat("two")["reply"] == "echo: two"


def test_name_that_is_taken_is_logged_and_shown_by_doctor(gateway):
    hooks = """
    @hookimpl
    def register_commands(self):
        names = ("status", "role")
        return [ChatCommand(name=each, help="", run=lambda *_: "the plugin's") for each in names]

    @hookimpl
    def register_tools(self):
        return [AgentTool(name="bash", description="", arguments=BaseModel, run=print)]

    @hookimpl
    def register_routes(self):
        return [Route(path="/health", handle=print)]

    @hookimpl
    def register_channels(self):
        class Other(Channel):
            name, settings = "webchat", ChatSettings()
            run = send = print

        return [Other()]
    """
    install_plugin(gateway, "rival", hooks)
    gateway.configure({"roles": {"workspaceDirs": {"ops": str(gateway.folder / "ops")}}})
    clashes = [
        "command /status of the plugin rival",
        "command /role of the gateway",
        "tool bash of the plugin rival",
        "channel webchat of the plugin rival",
        "route GET /health of the plugin rival",
    ]
    without_daemon = gateway.cli("doctor", "--offline").stdout
    with_daemon = gateway.start().cli("doctor", "--offline").stdout
    for report in (without_daemon, with_daemon, gateway.log):
        assert [report.count(each) for each in clashes] == [1] * len(clashes)
    assert "This chat: idle" in gateway.chat("/status")["reply"]
    assert gateway.chat("/role")["reply"] == "the plugin's"


@pytest.mark.fast
def test_hook_that_does_not_return_is_named_by_status(gateway):
    body = """
    @hookimpl
    def choose_language(self, free=__import__("pathlib").Path.home() / "free"):
        while not free.exists():
            time.sleep(0.02)
    """
    install_plugin(gateway, "stuck", body)
    gateway.start({"plugins": {"hookTimeoutMs": 100}})
    try:
        assert [gateway.chat("hi")["outcome"] for _ in range(4)] == ["answered"] * 4
        assert "plugin stuck: choose_language does not return" in gateway.cli("status").stdout
    finally:
        (gateway.folder / "free").touch()
