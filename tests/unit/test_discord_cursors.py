import pytest

from pi_gateway.plugins.discord.cursors import Cursors


class FullDisk:
    async def put(self, key, value):
        raise OSError("disk is full")


@pytest.mark.anyio
async def test_full_disk_at_the_first_connection_does_not_end_it(caplog):
    await Cursors(FullDisk(), "1").begin(1_800_000_000)
    assert "could not be stored: disk is full" in caplog.text
