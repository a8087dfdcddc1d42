"""Finding a steering message among a turn's entries."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pi_gateway.gateway.conversations.unrecorded import steering_offset

GO = {"role": "user", "content": [{"type": "text", "text": "go on"}]}
CALL = {"role": "assistant", "content": []}
RAN, ABORTED = ({"role": "toolResult", "isError": failed} for failed in (False, True))


def lines(messages):
    return [json.dumps({"type": "message", "message": each}).encode() + b"\n" for each in messages]


@pytest.mark.parametrize(
    ("messages", "kept"),
    [
        ([GO, CALL, ABORTED], None),
        ([GO, CALL, RAN, GO], 3),
        ([GO, CALL, RAN, GO, CALL, ABORTED], 3),
        ([GO, CALL, GO, CALL, RAN], None),
    ],
)
def test_neither_the_turns_own_request_nor_a_tool_that_ran_is_cut_away(messages, kept):
    expected = kept and len(b"".join(lines(messages[:kept])))
    assert steering_offset(lines(messages), "go on") == expected


@given(st.binary(max_size=40))
def test_damaged_lines_are_passed_over(damage):
    before = b"".join([*lines([GO, CALL]), damage, b"\n"])
    assert steering_offset([before, *lines([GO]), damage], "go on") == len(before)
