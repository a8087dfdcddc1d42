"""The order in which pi is sent its commands, and when a run counts as over."""

from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from pi_gateway.core import wire
from pi_gateway.core.run_state import RunEnded, RunState

SETTLED = wire.Settled(aborted=False)


def commands(run):
    return list(iter(run.next_command, None))


def respond(run, command, disposition=None, error=None):
    run.receive(wire.Response(command["id"], error, {"disposition": disposition}))


def begun():
    run = RunState(map(str, count()), "first", ())
    return run, commands(run)[0]


def accepted():
    run, prompt = begun()
    respond(run, prompt, "started")
    return run


def test_events_before_the_response_to_the_prompt_are_an_earlier_runs():
    run, prompt = begun()
    assert [run.receive(each) for each in (wire.TextDelta("old"), SETTLED)] == [None, None]
    respond(run, prompt, "started")
    assert run.receive(wire.TextDelta("new")) == wire.TextDelta("new") and not run.ended


def test_prompt_that_is_refused_or_handled_by_an_extension_ends_the_run():
    for disposition, error in [("handled", None), (None, "no key")]:
        run, prompt = begun()
        respond(run, prompt, disposition, error)
        assert (run.ended, run.refusal) == (RunEnded(), error)


def test_abort_clears_a_queued_steering_message_and_waits_for_its_response():
    run = accepted()
    run.steer("second", ())
    respond(run, *commands(run), "queued")
    run.abort()
    clear, abort = commands(run)
    assert (clear["type"], abort["type"]) == ("clear_queue", "abort")
    run.receive(wire.Settled(aborted=True))
    assert not run.ended
    respond(run, abort)
    assert run.ended == RunEnded(aborted=True)


def test_steering_message_that_comes_too_late_is_followed_into_its_own_run():
    run = accepted()
    assert run.steer("second", ()) and not run.steer("third", ())
    (steer,) = commands(run)
    run.receive(SETTLED)
    assert not run.ended
    respond(run, steer, "started")
    assert run.receive(wire.UserMessage("second")) == RunEnded(steered=True) and not run.ended
    run.receive(SETTLED)
    assert run.ended == RunEnded() and not run.has_leftover


def test_steering_message_that_pi_did_not_take_up_is_a_leftover():
    run = accepted()
    run.steer("second", ())
    respond(run, *commands(run), "queued")
    run.receive(SETTLED)
    assert run.ended == RunEnded() and run.has_leftover and not run.steer("third", ())


@given(st.lists(st.sampled_from(["abort", "steer", "respond", "take up"]), max_size=20))
def test_nothing_overtakes_a_prompt_and_one_abort_is_sent_at_most(steps):
    run, prompt = begun()
    unanswered, aborts = [prompt], 0
    for step in steps:
        if step == "abort":
            run.abort()
        elif step == "steer":
            run.steer("more", ())
        elif step == "respond" and unanswered:
            respond(run, unanswered.pop(0), "queued")
        elif step == "take up" and not unanswered:
            run.receive(wire.UserMessage("more"))
        for command in commands(run):
            assert all(each["type"] != "prompt" for each in unanswered)
            assert not (aborts and command["type"] == "prompt")
            aborts += command["type"] == "abort"
            unanswered.append(command)
    assert aborts <= 1
