import socket

import anyio
import pytest

from pi_gateway.gateway.cluster import jobs


@pytest.mark.anyio
async def test_worker_soon_gives_up_a_database_that_is_down_and_so_can_try_again(monkeypatch):
    gave_up = anyio.Event()
    monkeypatch.setattr(jobs, "report_outage", lambda error: gave_up.set())
    monkeypatch.setattr(jobs, "_CONNECT_SECONDS", 0.1)
    with socket.socket() as closed, anyio.fail_after(20):
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://gateway@127.0.0.1:{closed.getsockname()[1]}/postgres"
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(jobs.JobWorker(url, anyio.sleep, lambda: True).run)
            await gave_up.wait()
            tasks.cancel_scope.cancel()
    assert gave_up.is_set()
