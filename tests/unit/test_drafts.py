"""A preview that two daemons both reach for."""

import anyio
import pytest

from pi_gateway.core import Address
from pi_gateway.gateway.outbox import Outbox
from pi_gateway.gateway.outbox.delivery import Delivery
from pi_gateway.gateway.outbox.drafts import Draft
from pi_gateway.gateway.store import OutboxItem
from pi_gateway.gateway.store.sqlite import open_sqlite

pytestmark = pytest.mark.anyio

CHAT = Address("paper", "7")


class Chat:
    limit, settings = 100, None

    def __init__(self):
        self.calls = []

    def measure(self, text, markdown):
        return len(text)

    async def edit(self, id, message):
        self.calls.append("edit")

    async def send(self, message):
        self.calls.append("send")
        return "new"


@pytest.mark.parametrize(("living", "calls"), [(["1"], ["edit"]), ([], ["edit", "send"])])
async def test_reply_is_sent_anew_if_its_preview_was_taken_for_a_dead_daemons(
    tmp_path, living, calls
):
    async with open_sqlite(tmp_path / "store.db") as store, anyio.create_task_group() as tasks:
        preview = Draft(CHAT, store, "1/preview", id="shown")
        await preview.remember()
        await Outbox(tasks, store, "2").remove_drafts(living)
        chat = Chat()
        assert await Delivery(OutboxItem(CHAT, "Done."), preview).advance(chat, store)
        assert chat.calls == calls
        tasks.cancel_scope.cancel()
