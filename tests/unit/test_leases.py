"""What a plugin can count on when its daemon loses touch with the others."""

import anyio
import pytest

from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.store import StoreUnavailable


@pytest.mark.anyio
@pytest.mark.parametrize("name", ["plugin:a work", "channel a"])
async def test_work_that_lost_its_lease_cannot_write_and_runs_again(postgres, tmp_path, name):
    from pi_gateway.gateway.cluster.peers import PostgresPeers
    from pi_gateway.gateway.cluster.store import open_postgres

    heard, runs = [], []

    async def work():
        runs.append(await store.get("plugin:a", "key"))
        await store.put("plugin:a", "key", "held")
        if len(runs) == 1:
            with anyio.CancelScope(shield=True):  # As if frozen, it does not notice.
                heard.clear()
                postgres.execute(
                    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
                    " WHERE query LIKE 'LISTEN%'"
                    " OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')"
                )
                with pytest.raises(StoreUnavailable, match="taken over"):
                    await store.put("plugin:a", "key", "stale")
            await anyio.sleep_forever()

    async with (
        open_postgres(postgres.url, Home(tmp_path)) as store,
        anyio.create_task_group() as tasks,
    ):
        peers = PostgresPeers(tasks, store.url, store.node)
        peers.subscribe("plugin:a", heard.append)
        with anyio.fail_after(30):
            await peers.alone(name, work)
            while not heard:  # noqa: ASYNC110
                await anyio.sleep(0.02)
        tasks.cancel_scope.cancel()
    assert runs == [None, "held"] and heard == [None]
