"""Providers that refuse, overflow, hang and go down, and conversations that recover from it."""

import json

import pytest
from agents import PIXEL
from platforms.telegram import Telegram
from providers import APIS, use_api
from support import asked, bash, install_plugin, on_both_tiers

from pi_gateway.gateway.conversations import history
from pi_gateway.gateway.testing import Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import connect, settle
from pi_gateway.gateway.turns import outage

PICTURE = [{"data": PIXEL, "mimeType": "image/png"}]
NO_CREDIT = Fail(400, "Your credit balance is too low to access the API.")
WAITING = "provider is not answering"
ASKING = """
@hookimpl
def register_commands(self):
    async def ask(turn, argument):
        return (await self.context.completions.text(Prompt(system="", text="hi"))).text

    return [ChatCommand(name="ask", help="", run=ask)]
"""


def echo(request):
    return f"echo: {request.said[-1]}"


def refusing(poison, failure=Fail(400, "Invalid request.")):  # noqa: B008
    """A provider that fails every request which holds a text."""
    return lambda request: failure if poison in json.dumps(request.body) else echo(request)


@pytest.fixture
def telegram(gateway, monkeypatch):
    monkeypatch.setattr(outage, "FIRST_PAUSE_SECONDS", 0.01)
    with Telegram() as platform:
        yield platform


@on_both_tiers
def test_refused_message_picture_and_tool_result_are_left_out_with_a_word(gateway, model):
    gateway.start({"agent": {"localModel": {"images": True}}}).chat("one")
    model.script = refusing("poison")
    answer = gateway.chat("poison")
    assert answer["outcome"] == "failed" and "That message is left out" in answer["reply"]
    assert gateway.chat("two")["messages"] == ["echo: two"]

    model.script = refusing("image_url", Fail(400, "Could not process image"))
    assert "refused a picture" in gateway.chat("look", images=PICTURE)["reply"]
    assert gateway.chat("three")["messages"] == ["echo: three"]
    assert model.requests[-1].said == ["one", "two", "three"]

    model.script = refusing("NOSIOP")
    model.expect(bash("echo x >> runs; echo nosiop | tr a-z A-Z"))
    assert "/retry goes on without it" in gateway.chat("work")["reply"]
    assert gateway.chat("four")["messages"] == ["echo: four"]
    assert "refuses its result" in model.requests[-1].texts("tool")[0]
    assert model.requests[-1].said == ["one", "two", "three", "work", "four"]
    assert (gateway.workspace / "runs").read_text() == "x\n"


@pytest.mark.fast
def test_refused_result_on_a_full_disk_names_the_disk_and_is_left_out_later(
    gateway, model, monkeypatch
):
    def write_half(path, data):
        append(path, data[:20])
        raise OSError(28, "No space left on device")

    gateway.start().chat("one")
    model.script, append = refusing("NOSIOP"), history._append
    model.expect(bash("echo nosiop | tr a-z A-Z"))
    with monkeypatch.context() as patch:
        patch.setattr(history, "_append", write_half)
        assert "No space left" in gateway.chat("work")["reply"]
    notice, answer = gateway.chat("two")["messages"]
    assert "does not see what it last left unanswered" in notice and answer == "echo: two"


@on_both_tiers
def test_what_is_refused_further_back_is_found_and_nothing_is_lost_in_vain(gateway, model):
    gateway.start({"agent": {"localModel": {"images": True}}}).chat("zebra")
    gateway.chat("look", images=PICTURE)
    model.script = refusing("image_url", Fail(500, "image input is not supported"))
    notice, answer = gateway.chat("and now?")["messages"]
    assert "does not see the earlier pictures" in notice and answer == "echo: and now?"

    model.script = lambda request: Fail(400, "Unknown parameter: top_k")
    assert [gateway.chat(text)["outcome"] for text in "ab"] == ["failed", "failed"]
    model.expect(Fail(400), Fail(400), Say("It begins", finish="refusal"), Fail(401))
    assert gateway.chat("b")["messages"][0].startswith("❌")
    model.script = refusing("and now?")
    notice, answer = gateway.chat("c")["messages"]
    assert "does not see the last exchange" in notice and answer == "echo: c"
    assert [text[:4] for text in model.requests[-1].said] == ["zebr", "look", "c"]

    model.script = refusing("zebra")
    assert gateway.chat("d")["outcome"] == "failed"
    assert "does not see the conversation so far" in gateway.chat("e")["reply"]
    assert gateway.chat("f")["messages"] == ["echo: f"]
    assert model.requests[-1].said[1:] == ["e", "f"]
    assert "## Gateway" in model.requests[-1].system and "send_message" in model.requests[-1].tools


@pytest.mark.fast
def test_history_that_is_accepted_by_itself_is_not_blamed(gateway, model):
    gateway.start().chat("the door code is 4711")
    model.script = lambda request: Fail(400) if "risky" in request.said[-1] else bash("touch ran")
    assert [gateway.chat(text)["outcome"] for text in ("risky", "so risky")] == ["failed"] * 2
    model.expect(Fail(400), *[Fail(503)] * 4)
    assert "not available" in gateway.chat("so risky")["error"]
    model.script = echo
    assert gateway.chat("/retry")["messages"] == ["echo: so risky"]
    assert model.requests[-1].said == ["the door code is 4711", "so risky"]
    assert not (gateway.workspace / "ran").exists()


@pytest.mark.fast
@pytest.mark.parametrize(
    "failure", [Fail(403, body="<html>Blocked</html>"), Fail(502), Say("Half", cut=True)]
)
def test_content_that_passes_for_another_fault_does_not_wedge(gateway, model, failure):
    gateway.start().chat("one")
    model.script = refusing("NOSIOP", failure)
    assert gateway.chat("NOSIOP")["outcome"] == "failed"
    model.expect(bash("echo nosiop | tr a-z A-Z"))
    assert gateway.chat("work")["outcome"] == "failed"
    assert gateway.chat("two")["messages"][-1] == "echo: two"
    assert model.requests[-1].said == ["one", "work", "two"]


@pytest.mark.fast
def test_refused_note_or_overheard_line_does_not_cost_the_message(gateway, model, telegram):
    keys = {"cron": {"enabled": True}, "owners": ["telegram:1001"]}
    groups = {"telegram": {"groups": {telegram.group: {}}}}
    connect(gateway, telegram, keys | {"channels": groups})
    model.expect("The news is poison.")
    telegram.say("/cron add in 1s news")
    telegram.wait_for("The news is poison.")
    model.script = refusing("poison")
    telegram.say("one")
    telegram.wait_for("echo: one")
    telegram.say("two")
    telegram.wait_for("echo: two")
    assert sum("does not see what others posted" in text for text in telegram.texts()) == 1
    telegram.say("poison", group=True)
    telegram.say("when?", group=True, mention=True)
    telegram.wait_for("echo: when?", telegram.group)


@pytest.mark.fast
def test_message_that_a_fallback_refuses_is_left_out_too(gateway, model, telegram):
    use_api(gateway, "openai-completions", failover=True)
    connect(gateway, telegram, {"agent": {"modelFailover": {"cooldownMs": 1}}})
    spare = refusing("poison")
    model.script = lambda request: Fail(503) if request.body["model"] == "main" else spare(request)
    telegram.say("poison")
    telegram.wait_for("That message is left out")
    telegram.say("hello")
    telegram.wait_for("echo: hello")


@on_both_tiers
def test_overflow_in_words_that_pi_does_not_know_is_compacted_or_cut(gateway, model):
    def with_window(characters):
        def script(request):
            if not request.tools:
                return "A summary."
            fits = len("".join(request.texts("user"))) < characters
            return "ok" if fits else Fail(400, "Context size has been exceeded.")

        model.script = script

    with_window(220_000)
    gateway.start()
    assert [gateway.chat(letter * 50_000)["messages"] for letter in "abcde"] == [["ok"]] * 5
    assert "A summary." in model.requests[-1].said[0]

    with_window(3500)
    answers = [gateway.chat(letter * 1000, "small")["reply"] for letter in "abcd"]
    assert "does not see anything before the last two exchanges" in answers[-1]
    assert [text[0] for text in model.requests[-1].said[1:]] == ["b", "c", "d"]
    assert "more than the model can read" in gateway.chat("x" * 4000, "small")["reply"]
    assert gateway.chat("y", "small")["messages"] == ["ok"]
    assert [text[0] for text in model.requests[-1].said[1:]] == ["b", "c", "d", "y"]

    overflow = Fail(400, "Context size has been exceeded.")
    model.script = lambda request: overflow if request.tools else Fail(503)
    assert "not available" in gateway.chat("f" * 50_000)["error"]


def test_failover_silence_and_usage_hold_on_every_api(gateway, model, release):
    install_plugin(gateway, "asking", ASKING)
    gateway.configure({"agent": {"timeoutMs": 1000, "modelFailover": {"cooldownMs": 1}}})
    for api in APIS:
        use_api(gateway, api, failover=True)
        if not gateway.process:
            gateway.start()
        for fault, cause in [(NO_CREDIT, "out of credit"), (Say(until=release), "not respond")]:
            model.expect(fault)
            notice, answer = gateway.chat("hi", api)["messages"]
            assert cause in notice and f"`{api}/spare` takes over" in notice, api
            assert answer == "echo: hi" and model.requests[-1].body["model"] == "spare"
        assert model.requests[-1].said == ["hi", "hi"]

        model.expect(NO_CREDIT)
        assert gateway.chat("/ask", api)["reply"] == "echo: hi"
        assert model.requests[-1].body["model"] == "spare"

        model.expect(Say("I would", finish="refusal"))
        assert "refused the content" in gateway.chat("no", api)["reply"], api
        assert model.requests[-1].body["model"] == "main"

        model.expect(Say(["[NO_", "REPLY]"], thinking="Nothing to add.", cache_read=500))
        events = list(gateway.stream("chatter", f"quiet {api}"))
        assert events[-1]["outcome"] == "silent" and "NO_" not in json.dumps(events)
        used = gateway.http.get("/api/session/usage", params={"sessionKey": f"quiet {api}"}).json()
        tokens, cost = used["stats"]["tokens"], used["stats"]["cost"]
        assert tokens["cacheRead"] == 500 and tokens["input"] > 0
        assert cost * 1000 == pytest.approx(tokens["input"] + tokens["output"] * 2 + 500 / 10)

        model.expect(Say(["[NO_", "REPLY]"], commentary="Checking the group chat"))
        events = list(gateway.stream("chatter", api))
        shown = [] if api == "openai-responses" else ["Checking the group chat"]
        assert events[-1]["messages"] == shown and "NO_" not in json.dumps(events), api

        model.expect(Say("# Title", commentary="Here it is."))
        assert gateway.chat("write", api)["reply"] == "Here it is.\n\n# Title"

        model.expect(Say("Step two: never", finish="length"))
        assert gateway.chat("steps", api)["outcome"] == "interrupted"


def test_thinking_is_not_silence_and_a_call_given_up_on_is_still_counted(gateway, model, release):
    install_plugin(gateway, "asking", ASKING.replace('text="hi"', 'text="hi" * 2000, seconds=1'))
    use_api(gateway, "openai-completions").start({"agent": {"timeoutMs": 1600}})
    model.expect(Say("It is 4.", thinking="Hm.", pause=0.9), "ok", Say(until=release))
    assert gateway.chat("add")["reply"] == "It is 4."
    gateway.chat("/ask")
    before = gateway.status()["usage"]["today"]
    assert gateway.chat("/ask")["outcome"] == "failed"
    after = gateway.status()["usage"]["today"]
    assert after["tokens"] - before["tokens"] == 1000 and after["cost"] > before["cost"]
    model.expect(Say("Half", until=release))
    assert gateway.chat("hang", "cut")["outcome"] == "failed"
    eventually(lambda: gateway.status()["usage"]["today"]["tokens"] > after["tokens"])


@pytest.mark.fast
def test_chat_gets_a_sentence_and_advice_and_the_log_gets_the_detail(gateway, model, telegram):
    connect(gateway, telegram)
    model.expect(Fail(401, body='{"error":{"message":"Key sk-ab***cd of org-acme1 is off"}}'))
    telegram.say("hi")
    notice = telegram.wait_for("❌").text
    assert "did not accept the login" in notice and "pi-gateway login" in notice
    assert "org-acme1" not in notice and "{" not in notice and "org-acme1" in gateway.log
    model.expect(*[Fail(502, body="<html><style>p{}</style>Bad gateway</html>")] * 4)
    answer = gateway.chat("你好")
    assert answer["error"] == "模型服务暂时不可用 (HTTP 502)" and "<" not in answer["reply"]


@pytest.mark.fast
def test_chat_waits_out_an_outage_and_a_restart_with_one_notice(gateway, model, telegram):
    connect(gateway, telegram, {"gateway": {"drainTimeoutMs": 600_000}})
    gateway.configure({"cron": {"enabled": True}, "owners": ["telegram:1001"]})
    model.script = lambda request: Fail(503)
    telegram.say("one")
    telegram.wait_for(WAITING)
    telegram.say("two")
    telegram.say("/cron add in 1h tea")
    telegram.wait_for("is set")
    assert gateway.chat("a program does not wait")["outcome"] == "failed"
    gateway.stop()  # It would give up long before the drain does.
    before = len(model.requests)
    connect(gateway, telegram)
    asked(model, before + 5)
    model.script = echo
    telegram.wait_for("echo: two")
    assert telegram.texts()[2:] == ["echo: one", "echo: two"]
    assert model.requests[-1].said == ["one", "two"]


@pytest.mark.fast
@pytest.mark.parametrize("mode", ["steer", "interrupt"])
def test_newer_messages_wait_out_an_outage_in_every_mode(gateway, model, telegram, mode):
    connect(gateway, telegram, {"agent": {"messageMode": mode}})
    model.script = lambda request: Fail(503)
    telegram.say("one")
    telegram.wait_for(WAITING)
    telegram.say("two")
    eventually(lambda: gateway.status()["queue"]["waiting"])
    asked(model, len(model.requests) + 5)
    model.script = echo
    telegram.wait_for("echo: two")
    assert telegram.texts()[1:] == ["echo: one", "echo: two"]


@pytest.mark.fast
def test_wait_ends_at_a_command_a_tool_or_its_limit(gateway, model, telegram, monkeypatch):
    connect(gateway, telegram)
    model.script = lambda request: Fail(529)
    telegram.say("one")
    telegram.wait_for(WAITING)
    telegram.say("/stop")
    telegram.wait_for("/retry takes it up")
    model.expect(bash("true"))
    telegram.say("two")
    telegram.wait_for("HTTP 529")
    monkeypatch.setattr(outage, "MAX_WAIT_SECONDS", 0)
    telegram.say("three")
    eventually(lambda: sum("HTTP 529" in text for text in telegram.texts()) == 2)
    assert sum(WAITING in text for text in telegram.texts()) == 1
    monkeypatch.setattr(outage, "MAX_WAIT_SECONDS", 3600)
    telegram.say("four")
    eventually(lambda: sum(WAITING in text for text in telegram.texts()) == 2)
    telegram.say("/new")
    telegram.wait_for("New conversation")


@pytest.mark.fast
@pytest.mark.parametrize("fault", ["error", "hang"])
def test_message_that_fells_a_sound_provider_is_not_waited_for(
    gateway, model, telegram, release, fault
):
    connect(gateway, telegram, {"agent": {"timeoutMs": 150 if fault == "hang" else 60_000}})
    model.script = refusing("poison", Fail(500) if fault == "error" else Say(until=release))
    telegram.say("poison")
    telegram.wait_for(WAITING)
    telegram.say("hello")
    telegram.wait_for("echo: hello")
    settle(gateway)
    assert telegram.texts()[1].startswith("❌") and model.requests[-1].said == ["hello"]
