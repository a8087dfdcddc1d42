import json
import re
import signal

import pytest
from platforms.telegram import Telegram
from support import asked, bash, install_plugin, on_both_tiers, write

from pi_gateway.gateway.testing import Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import connect


@pytest.mark.fast
def test_stop_jumps_the_queue_and_ends_a_running_command(gateway, model):
    model.expect(bash("touch started; sleep 60"))
    running = gateway.start().submit("long")
    waiting = gateway.submit("next")
    eventually((gateway.workspace / "started").exists)
    assert "working, 1 waiting" in gateway.chat("/status")["reply"]
    gateway.chat("/stop")
    assert gateway.result(running)["outcome"] == "stopped"
    assert gateway.result(waiting)["reply"] == "echo: next"
    assert gateway.chat("/stop")["reply"] == "Nothing is running."


@pytest.mark.fast
def test_stop_reaches_turns_that_have_no_worker_yet(gateway, model, release):
    model.expect(Say(until=release))
    gateway.start({"agent": {"pool": {"max": 1}}}).submit("hog", "other")
    asked(model)
    ids = [gateway.submit(text) for text in ("one", "two")]
    gateway.chat("/stop all")
    assert [gateway.result(id)["outcome"] for id in ids] == ["stopped", "stopped"]
    assert len(model.requests) == 1


@pytest.mark.fast
def test_new_forgets_the_history_and_other_slashes_go_to_the_agent(gateway, model):
    gateway.start().chat("第一句话")
    assert gateway.chat("/NEW")["reply"] == "🆕 已开始新对话。"
    assert gateway.chat("/mcp")["reply"] == "echo: /mcp"
    assert model.requests[-1].said == ["/mcp"]


@on_both_tiers
def test_model_and_thinking_apply_to_one_conversation_and_leave_pi_settings_alone(gateway, model):
    listed = [{"id": "deep", "reasoning": True}]
    own = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "x", "models": listed}
    folder = gateway.folder / ".pi/agent"
    (folder / "models.json").write_text(json.dumps({"providers": {"own": own}}))
    settings = (folder / "settings.json").read_bytes()

    def used(session):
        gateway.chat("hi", session)
        return model.requests[-1].body["model"], model.requests[-1].body.get("reasoning_effort")

    assert "own/deep" in gateway.start({"agent": {"pool": {"max": 1}}}).chat("/model")["reply"]
    assert "nothing changed" in gateway.chat("/model nonsense")["reply"]
    gateway.chat("/model deep")
    gateway.chat("/think high")
    assert [used("test"), used("other"), used("test")] == [
        ("deep", "high"),
        ("scripted", None),
        ("deep", "high"),
    ]
    gateway.chat("/model default")
    assert used("test") == ("scripted", None)
    assert (folder / "settings.json").read_bytes() == settings


@on_both_tiers
def test_compact_shortens_the_history_and_usage_counts_it_all(gateway, model):
    assert "too short" in gateway.start().chat("/compact")["reply"]
    model.script = lambda request: "Noted."
    for word in ("alpha ", "beta ", "gamma "):
        gateway.chat(word * 20_000)
    assert gateway.chat("/compact")["reply"].startswith("Compacted from")
    tokens = sum(len(json.dumps(request.body)) // 4 for request in model.requests)
    reported = gateway.chat("/usage")["reply"].split()[2].replace(",", "")
    assert 0.95 < int(reported) / tokens < 1.05
    gateway.chat("go on")
    assert "alpha alpha" not in " ".join(model.requests[-1].said)


@pytest.mark.fast
def test_help_lists_every_command(gateway):
    listed = gateway.start().chat("/help")["reply"]
    for name in ["help", "new", "stop", "retry", "status", "model", "think", "compact", "usage"]:
        assert f"/{name}:" in listed


@pytest.mark.fast
def test_steering_message_joins_the_run_and_keeps_its_own_outcome(gateway, model):
    model.expect(Say("Working.", [bash("touch started; until [ -e go ]; do sleep 0.05; done")]))
    first = gateway.start({"agent": {"messageMode": "steer"}}).submit("paint it red")
    eventually((gateway.workspace / "started").exists)
    second = gateway.submit("no, blue")
    gateway.chat("/status")
    (gateway.workspace / "go").touch()
    assert gateway.result(first)["messages"] == ["Working."]
    assert gateway.result(second)["messages"] == ["echo: no, blue"]
    assert len(model.requests) == 2


@on_both_tiers
def test_steering_around_the_end_of_a_run_strands_nothing(gateway, model):
    gateway.start({"agent": {"messageMode": "steer"}}).chat("warm")
    texts = [str(number) for number in range(40)]
    ids = [gateway.submit(text) for text in texts]
    assert {gateway.result(id)["outcome"] for id in ids} <= {"answered", "silent"}
    assert gateway.result(ids[-1])["reply"] == "echo: 39"
    assert model.requests[-1].said == ["warm", *texts]


@pytest.mark.fast
def test_interrupting_message_replaces_the_running_turn(gateway, model, release):
    model.expect(Say("Long", until=release))
    first = gateway.start({"agent": {"messageMode": "interrupt"}}).submit("one")
    asked(model)
    assert gateway.chat("two")["reply"] == "echo: two"
    assert gateway.result(first)["outcome"] == "interrupted"


@pytest.mark.fast
def test_words_after_new_begin_the_new_session_and_can_be_retried(gateway, model):
    gateway.start().chat("old")
    model.expect(Fail(401, "no"))
    assert gateway.chat("/new plan my week")["outcome"] == "failed"
    assert "Nothing was retried" in gateway.chat("/retry but shorter")["reply"]
    assert gateway.chat("/retry")["reply"] == "echo: plan my week"
    gateway.chat("more")
    assert model.requests[-1].said == ["plan my week", "more"]


def test_words_after_new_are_asked_once_in_the_new_session_after_a_crash(gateway, model, release):
    gateway.start().chat("old")
    model.expect(Say(until=release))
    id = gateway.submit("/new plan my week")
    asked(model, 2)
    gateway.stop(signal.SIGKILL)
    assert gateway.start().result(id)["reply"] == "echo: plan my week"
    assert model.requests[-1].said == ["plan my week"]


@pytest.mark.fast
def test_words_that_a_command_has_no_use_for_are_not_dropped_silently(gateway, model):
    gateway.start({"heartbeat": {}})
    for name in ("help", "stop", "status", "usage", "start", "think", "model"):
        assert "were not used" in gateway.chat(f"/{name} then call mum")["reply"], name
    for name, word in {"mode": "not a mode", "heartbeat": "Nothing", "task": "not run"}.items():
        assert word in gateway.chat(f"/{name} then call mum")["reply"]
    assert "not used" not in gateway.chat("/stop all")["reply"]
    assert gateway.chat("/model list")["reply"] == gateway.chat("/model")["reply"]
    assert not model.requests


@pytest.mark.fast
def test_start_greets_unless_a_plugin_or_an_agent_has_that_name(gateway):
    assert gateway.start().chat("/start")["reply"].startswith("👋")
    assert "/start" not in gateway.chat("/help")["reply"]
    gateway.configure({"agents": {"list": [{"id": "main"}, {"id": "start"}]}})
    assert gateway.chat("/start the car")["reply"].endswith("echo: the car")
    assert "because the agent start has one" in gateway.status()["clashes"][0]
    own = """
    @hookimpl
    def register_commands(self):
        return [ChatCommand(name="start", help="", run=lambda turn, argument: "Mine.")]
    """
    gateway.configure({"agents": {"list": []}})
    install_plugin(gateway, "own", own)
    assert gateway.chat("/start")["reply"] == "Mine."


@pytest.mark.fast
def test_status_names_another_agent_that_is_working_in_this_chat(gateway, model, release):
    model.expect(Say(until=release))
    id = gateway.start({"agents": {"list": [{"id": "main"}, {"id": "api"}]}}).submit("/api test")
    asked(model)
    status = gateway.chat("/status")["reply"]
    assert "This chat: working" in status and "`/api /stop`" in status
    assert "idle" in gateway.chat("/status", "elsewhere")["reply"]
    gateway.chat("/api /stop")
    assert gateway.result(id)["outcome"] == "stopped"


@pytest.mark.fast
def test_mode_says_when_concise_mode_hides_progress(gateway):
    assert "now shown" in gateway.start().chat("/mode developer")["reply"]
    gateway.configure({"plugins": {"config": {"concise-mode": {"enabled": True}}}})
    assert "no progress while concise mode" in gateway.chat("/mode developer")["reply"]


@pytest.mark.fast
def test_plugin_needs_no_settings(gateway):
    source = """
from pi_gateway.core import ChatCommand, Plugin, hookimpl

class Ping:
    @hookimpl
    def register_commands(self):
        return [ChatCommand(name="ping", help="", run=lambda turn, argument: "pong")]

plugin = Plugin(id="ping", create=lambda context, settings: Ping())
"""
    folder = write(gateway.folder / "plugins/ping.py", source).parent
    assert gateway.start({"plugins": {"dirs": [str(folder)]}}).chat("/ping")["reply"] == "pong"


@pytest.mark.fast
def test_model_has_buttons_for_an_owner_even_among_hundreds(gateway, model):
    ids = [*(f"m{n}" for n in range(300)), "long-" * 14 + "one", "long-" * 14 + "two"]
    own = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "x"}
    listed = {"providers": {"own": own | {"models": [{"id": id} for id in ids]}}}
    write(gateway.folder / ".pi/agent/models.json", listed)
    with Telegram() as telegram:

        def answer_to(text, sender=telegram.person):
            before = len(telegram.shown(sender))
            if isinstance(text, str):
                telegram.say(text, sender=sender)
            else:
                telegram.press(*text)
            return eventually(lambda: telegram.shown(sender)[before:])[0]

        agents = {"list": [{"id": "main"}, {"id": "api"}]}
        connect(gateway, telegram, {"owners": [f"telegram:{telegram.person}"], "agents": agents})
        gateway.configure({"channels": {"telegram": {"allowFrom": [telegram.person, "8"]}}})
        offer = answer_to("/model")
        assert list(offer.buttons)[:2] == ["/model ✓ scripted", "/model m0"]
        assert len(offer.buttons) == 8 and "273 more" in offer.text
        assert "local/scripted" in answer_to((offer, offer.buttons["/model ✓ scripted"])).text
        offer = answer_to("/model long")
        one, two = offer.buttons
        assert one.endswith("one") and two.endswith("two")
        assert f"now uses own/{ids[-1]}" in answer_to((offer, offer.buttons[two])).text
        answer_to("/model m250")
        answer_to("hello")
        answer_to("/model m7")
        assert list(answer_to("/model").buttons)[:4] == [
            "/model default",
            "/model ✓ own/m7",
            "/model scripted",
            "/model m250",
        ]
        assert "/model ✓ scripted" in answer_to("/api /model").buttons
        assert not answer_to("/model", "8").buttons


@pytest.mark.fast
def test_usage_counts_a_week_and_a_month_and_keeps_their_totals_from_a_group(gateway, model):
    def tokens(text, line):
        return int(re.search(rf"{re.escape(line)}: ([\d,]+) tokens", text)[1].replace(",", ""))

    gateway.set_time("2030-03-01T12:00")
    with Telegram() as telegram:
        connect(gateway, telegram, {"owners": [f"telegram:{telegram.person}"]})
        for day in ("01", "02", "24", "25", "31"):  # Each is a conversation of the same size.
            gateway.set_time(f"2030-03-{day}T12:00")
            gateway.chat("hello", f"day {day}")
        text = gateway.chat("/usage", "day 24")["reply"]
        week, month = "days (2030-03-25 to 2030-03-31)", "days (2030-03-02 to 2030-03-31)"
        one = tokens(text, "Today, in all")
        assert [tokens(text, each) for each in (week, month)] == [0, one]
        assert [tokens(text, f"{each}, in all") for each in (week, month)] == [2 * one, 4 * one]
        telegram.say("/usage", group=True, mention=True)
        shown = telegram.wait_for(week, telegram.group).text
        assert "Today, in all" in shown and "), in all" not in shown
