"""Background work that is started again after it fails."""

import anyio
import pytest

from pi_gateway.gateway.base.errors import StoreUnavailable
from pi_gateway.gateway.base.tasks import keep_running


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("error", "has_traceback"), [(StoreUnavailable("it is away"), False), (KeyError("bug"), True)]
)
async def test_only_a_bug_in_a_task_group_is_logged_with_a_traceback(caplog, error, has_traceback):
    errors = [error]

    async def work():
        async with anyio.create_task_group():
            if errors:
                raise errors.pop()

    await keep_running("the work", work)
    (record,) = caplog.records
    assert bool(record.exc_info) == has_traceback
