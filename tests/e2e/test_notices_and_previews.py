"""A notice that comes while an answer is being previewed."""

import pytest
from platforms.telegram import Telegram

from pi_gateway.gateway.testing import Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import connect, settle

pytestmark = pytest.mark.fast


def test_answer_stands_below_a_notice_that_came_after_its_preview(gateway, model, release):
    with Telegram() as telegram:
        connect(gateway, telegram)
        model.expect("first", *[Fail(400)] * 3, Say("the answer", until=release))
        for reply in ("first", "That failed", "the answer"):
            telegram.say("hello")
            telegram.wait_for(reply)
        release.set()
        telegram.wait_for("does not see")
        settle(gateway)
        # The preview is taken down apart from the delivery, so settle does not wait for it.
        eventually(lambda: len(telegram.texts()) == 4)
        notice, answer = telegram.texts()[2:]
    assert "does not see" in notice and answer == "the answer"
