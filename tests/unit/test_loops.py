import itertools

import pytest

from pi_gateway.core.loops import LoopDetector


def calls_until_stopped(steps, *, seconds=0.1, most=5000):
    """Each step is a tool's name, its argument and its result. A result of None is a failure."""
    loops, now = LoopDetector(), 0
    for count, (name, argument, result) in enumerate(itertools.islice(steps, most)):
        loops.began("id", name, {"x": argument}, now, {"send": "text", "attach": "file"}.get(name))
        if loops.is_repeating or loops.is_flooding:
            return count
        now += seconds
        loops.ended("id", hash(result), now, failed=result is None)
    return None


def rounds(make):
    return itertools.chain.from_iterable(map(make, itertools.count()))


@pytest.mark.parametrize(
    ("make", "count"),
    [
        (lambda n: [("bash", "ls", "a")], 21),
        (lambda n: [("bash", "date", n)], 81),
        (lambda n: [("edit", "on", "ok"), ("bash", "test", None), ("edit", "off", "ok")], 25),
        (lambda n: [("unknown", n, None)], 200),
        (lambda n: [("send", "hi", "sent")], 5),
        (lambda n: [("attach", "a.png", "sent")], 5),
        (lambda n: [("send", n, "sent")], 30),
        (lambda n: [("send", n, "sent"), ("bash", "ls", "a")], 42),
        (lambda n: [("send", "hi", "sent"), ("bash", n, "a")], 10),
    ],
)
def test_turn_that_gets_nowhere_is_stopped(make, count):
    assert calls_until_stopped(rounds(make)) == count


@pytest.mark.parametrize(
    "make",
    [
        lambda n: [("edit", n, "ok"), ("bash", "test", None)],
        lambda n: [("send", n, "sent"), ("bash", n, "a")],
        lambda n: [("attach", n, "sent")],
        lambda n: [*(("read", each, "same") for each in range(50)), ("edit", n, "ok")],
        lambda n: [*(("grep", (n, each), None) for each in range(150)), ("edit", n, "ok")],
        lambda n: [("bash", "poll", "busy")] * 15 + [("bash", n, "a")],
    ],
)
def test_work_that_keeps_doing_something_new_goes_on(make):
    assert calls_until_stopped(rounds(make)) is None


def test_waiting_for_a_build_may_take_hours():
    assert calls_until_stopped(rounds(lambda n: [("bash", "poll", "busy")]), seconds=60) > 180
    with_notes = rounds(lambda n: [("bash", n, "a"), ("send", "Still at it", "sent")])
    assert calls_until_stopped(with_notes, seconds=30) is None
