"""``answered`` means a whole answer, and a turn that goes round in circles is stopped."""

import itertools

import pytest
from providers import use_api
from support import CONCISE, bash, send

from pi_gateway.gateway.testing import Call, Fail, Say

pytestmark = pytest.mark.fast

AS_TEXT = '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>'


def ending(gateway, text="go"):
    answer = gateway.chat(text)
    return answer["outcome"], answer["messages"]


def test_cut_off_answer_is_marked_and_retry_continues_it(gateway, model):
    model.expect(Say("Step two: never ever", finish="length"), "do that.")
    outcome, (text, notice) = ending(gateway.start())
    assert (outcome, text) == ("interrupted", "Step two: never ever") and "cut off" in notice
    assert ending(gateway, "/retry") == ("answered", ["do that."])
    assert model.requests[-1].texts("assistant") == ["Step two: never ever"]
    model.expect(Say("Saved.\n[NO_RE", finish="length"))
    assert ending(gateway)[1][0] == "Saved."
    model.expect(Say("Step", finish="length"))
    body = {"model": "main", "messages": [{"role": "user", "content": "go"}]}
    (choice,) = gateway.http.post("/v1/chat/completions", json=body).json()["choices"]
    assert choice["finish_reason"] == "length" and choice["message"]["content"].startswith("Step")


def test_model_that_stops_without_an_answer_is_reminded_once(gateway, model):
    gateway.start()
    for nothing in ["<think>Hm.</think>", Say("<think>So", finish="length"), AS_TEXT]:
        model.expect(nothing, "It is 4.")
        assert ending(gateway) == ("answered", ["It is 4."])
        model.expect(nothing, nothing)
        outcome, (notice,) = ending(gateway)
        assert outcome == "failed" and "<" not in notice
    assert "the tool did not run" in notice
    model.expect(Say("Let me check.", [bash("true")]), "", "")
    outcome, (narration, notice) = ending(gateway)
    assert (outcome, narration) == ("failed", "Let me check.") and "without giving an" in notice


def test_progress_note_is_no_answer_but_a_sent_summary_is(gateway, model):
    gateway.start(CONCISE)
    model.expect(send("🚀 Starting"), bash("true"), "", "")
    assert ending(gateway)[0] == "failed"
    model.expect(send("✅ Done"), "")
    assert ending(gateway) == ("answered", ["✅ Done"])
    model.expect(send("✅ Done"), bash("true"), "", "[NO_REPLY]")
    assert ending(gateway) == ("answered", ["✅ Done"])
    model.expect(send("Let me look into it."), bash("true"), "", "")
    assert ending(gateway)[0] == "failed"


def test_commentary_is_narration_and_a_failover_notice_is_no_answer(gateway, model):
    use_api(gateway, "openai-responses", failover=True).start()
    model.expect(Say("It is 4.", commentary="Adding."), Say("[NO_REPLY]", commentary="Reading."))
    assert ending(gateway) == ("answered", ["Adding.", "It is 4."])
    assert ending(gateway) == ("silent", [])
    model.expect(Fail(401), "[NO_REPLY]")
    assert ending(gateway)[0] == "silent"
    gateway.configure(CONCISE)
    model.expect(Say("It is 4.", commentary="Adding."), Say("[NO_REPLY]", commentary="Reading."))
    assert ending(gateway) == ("answered", ["It is 4."])
    assert ending(gateway) == ("silent", [])


def test_loops_and_floods_are_stopped_and_long_work_is_not(gateway, model):
    gateway.start()
    numbers = itertools.count()
    loops = [
        (lambda: Call("read", {"path": "x"}), "repeating itself", 1),
        (lambda: Call("no_such_tool"), "repeating itself", 1),
        (lambda: send("Again"), "sending messages", 6),
        (lambda: send(f"Number {next(numbers)}"), "sending messages", 31),
    ]
    for step, cause, count in loops:
        model.script = lambda request, step=step: step()
        outcome, messages = ending(gateway)
        assert (outcome, len(messages)) == ("stopped", count) and cause in messages[-1]

    def for_steps(count, step):
        model.script = lambda request: step() if len(request.results) < count else "Done."
        return ending(gateway)

    def write():
        return Say("Next.", [Call("write", {"path": "a", "content": str(next(numbers))})])

    assert for_steps(100, write) == ("answered", ["Next.", "Done."])
    gateway.configure({"agent": {"stopLoops": False}})
    assert for_steps(25, loops[0][0]) == ("answered", ["Done."])
