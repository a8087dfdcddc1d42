import json

import pytest
from support import CONCISE, ROOT, bash, of_type, send

from pi_gateway.gateway.testing import Say


@pytest.mark.fast
def test_every_silence_case_holds_on_the_stream_and_in_the_transcript(gateway, model):
    gateway.start()
    for case in json.loads((ROOT / "tests/data/silence.json").read_text()):
        model.expect(Say(case["chunks"], pause=0.002))
        events = list(gateway.stream("go"))
        visible = case["visible"] or ""
        assert "".join(event["text"] for event in of_type(events, "delta")) == visible, case
        assert events[-1]["reply"] == gateway.transcript()[-1]["text"] == visible, case
        assert events[-1]["outcome"] == ("answered" if visible else "silent"), case


@pytest.mark.fast
def test_token_given_to_send_message_reaches_nobody(gateway, model):
    model.expect(send("[NO_REPLY]"), send("Saved.\n[NO_REPLY]"), "[NO_REPLY]")
    events = list(gateway.start().stream("go"))
    assert events[-1]["messages"] == ["Saved."]
    assert "NO_RE" not in json.dumps([events, gateway.transcript()])


@pytest.mark.fast
def test_final_token_does_not_erase_earlier_text(gateway, model):
    model.expect(Say("It is 4.", [bash("true")]), "[NO_REPLY]")
    assert gateway.start().chat("go")["messages"] == ["It is 4."]


@pytest.mark.fast
def test_closing_reply_that_repeats_a_sent_message_is_dropped(gateway, model):
    model.expect(send("It is 4."), "It is  4.\n", "It is 4.")
    assert gateway.start().chat("go")["messages"] == ["It is 4."]
    assert gateway.chat("again")["messages"] == ["It is 4."]


def test_concise_flow_delivers_the_sent_messages_and_nothing_else(gateway, model):
    model.expect(
        send("🚀 开始检查"),
        Say("I will run uname.", [bash("echo fine")]),
        send("✅ 一切正常"),
        Say(["[NO_", "REPLY]"]),
    )
    events = list(gateway.start(CONCISE).stream("检查系统"))
    assert [event["type"] for event in events] == ["message", "message", "done"]
    assert events[-1]["messages"] == ["🚀 开始检查", "✅ 一切正常"]
    last = model.requests[-1]
    assert last.results == ["delivered", "fine\n", "delivered"]
    assert last.system.count("Concise Output Mode") == 1
    assert last.said == ["检查系统"]
    assert gateway.cli("prompt").stdout.strip() in last.system
    assert "prompt layers: identity, concise-mode" in gateway.log


@pytest.mark.fast
def test_final_summary_saves_a_model_call(gateway, model):
    model.expect(send("✅ Done", final=True))
    assert gateway.start(CONCISE).chat("go")["messages"] == ["✅ Done"]
    assert len(model.requests) == 1


@pytest.mark.fast
def test_only_a_sign_off_straight_after_a_summary_is_suppressed(gateway, model):
    def messages(*steps):
        model.expect(*steps)
        return gateway.chat("go")["messages"]

    gateway.start(CONCISE)
    assert messages(send("✅ Done"), "Anything else?") == ["✅ Done"]
    marked = gateway.transcript()[-1]
    assert (marked["text"], marked["suppressed"]) == ("Anything else?", "sign-off")
    assert messages("Anything else?") == ["Anything else?"]
    assert messages(send("✅ Done"), "The answer is 42.") == ["✅ Done", "The answer is 42."]
    assert messages(send("🚀 Start"), "Paris") == ["🚀 Start", "Paris"]
    assert messages(send("✅ Part"), bash("true"), "Paris") == ["✅ Part", "Paris"]
    gateway.configure({"plugins": {"config": {"concise-mode": {"suppress": "all"}}}})
    assert messages(send("✅ Done"), "The answer is 42.") == ["✅ Done"]


@pytest.mark.fast
def test_concise_turn_with_nothing_else_delivers_its_last_narration(gateway, model):
    model.expect(Say("Looking.", [bash("true")]), Say("It is 4.", [bash("true")]), "[NO_REPLY]")
    assert gateway.start(CONCISE).chat("go")["messages"] == ["It is 4."]


@pytest.mark.fast
def test_channel_that_concise_mode_does_not_cover_is_unchanged(gateway, model):
    narrowed = {"concise-mode": {"enabled": True, "channels": ["telegram"]}}
    events = list(gateway.start({"plugins": {"config": narrowed}}).stream("hi"))
    assert of_type(events, "delta")
    assert "Concise Output Mode" not in model.requests[0].system
