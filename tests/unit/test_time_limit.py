"""The time limit that counts only the time in which the daemon runs."""

import math
import time

import anyio
import pytest

from pi_gateway.gateway.base import time_limit

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr(time_limit, "_STEP_SECONDS", 0.01)


async def test_block_outlasts_a_pause_and_is_cancelled_later():
    with time_limit.move_on_after_awake(0.1) as limit:
        time.sleep(0.2)  # noqa: ASYNC251
        await anyio.sleep(0.01)
        left = limit.seconds_left
        await anyio.sleep_forever()
    assert left > 0 and limit.is_exceeded


async def test_limit_can_be_lifted():
    with time_limit.move_on_after_awake(0.01) as limit:
        limit.seconds_left = math.inf
        await anyio.sleep(0.05)
    assert not limit.is_exceeded
