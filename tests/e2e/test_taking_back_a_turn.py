"""A turn that is taken back is gone from pi's live session as well as from the file."""

from pi_gateway.gateway.testing import Fail


def test_message_is_left_out_even_when_the_history_has_no_part_to_leave_out(gateway, model):
    model.expect(Fail(400), Fail(400), Fail(400))  # The third is the check of the history.
    gateway.start().chat("one")
    assert "That message is left out" in gateway.chat("two")["reply"]
    assert gateway.chat("three")["messages"] == ["echo: three"]
    assert model.requests[-1].said == ["three"]
