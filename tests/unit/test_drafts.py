"""Previews in a chat that two daemons write to."""

import math

import anyio
import pytest

from pi_gateway.core import Address
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.cluster.store import open_postgres
from pi_gateway.gateway.outbox import Outbox
from pi_gateway.gateway.outbox.delivery import Delivery
from pi_gateway.gateway.outbox.drafts import Draft
from pi_gateway.gateway.store import Commit, OutboxItem
from pi_gateway.gateway.store.sqlite import open_sqlite

pytestmark = pytest.mark.anyio

CHAT = Address("paper", "7")


class Chat:
    limit, settings, identity = 100, None, ""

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


async def test_preview_waits_for_a_reply_that_another_daemon_has_yet_to_send(postgres, tmp_path):
    async with (
        open_postgres(postgres.url, Home(tmp_path)) as other,
        open_postgres(postgres.url, Home(tmp_path)) as store,
    ):
        earlier, elsewhere = OutboxItem(CHAT, "First."), OutboxItem(Address("paper", "8"), "Hi.")
        await other.commit(Commit(items=[earlier, elsewhere]))
        chat, preview = Chat(), Draft(CHAT, store, "1/preview")
        preview.extend("Sec")
        await preview.perform(chat)
        assert chat.calls == [] and preview.due < math.inf
        await other.settle(earlier, None)
        await preview.perform(chat)
        assert chat.calls == ["send"]
