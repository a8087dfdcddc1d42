"""A sandboxed session's history is mounted at every turn, and searched only when pi loads it."""

import pytest

from pi_gateway.gateway.conversations.history import CheckedHistory, HistoryDamaged


@pytest.mark.anyio
async def test_mounting_a_history_does_not_search_it(tmp_path):
    history = CheckedHistory(tmp_path / "one.jsonl")
    await history.prepare_mount(tmp_path)
    with history.path.open("a") as file:
        file.write("half a li")
    await history.prepare_mount(tmp_path)
    with pytest.raises(HistoryDamaged):
        await history.prepare(tmp_path)
