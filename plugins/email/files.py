"""Attachments, which stay in the mailbox until the gateway asks for them."""

import anyio

from ...core import Attachment, Undeliverable
from .content import File, content_of
from .imap import Mailbox
from .providers import Account
from .reading import digest

_GONE = "its mail is no longer in the mailbox"


class Files:
    """Names files and fetches them. It holds those of one mail at most, until each is asked for."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._held: dict[str, bytes] = {}
        self._fetching = anyio.Lock()

    async def offer(self, validity: int, uid: int, files: list[File]) -> tuple[Attachment, ...]:
        """Return a mail's files as attachments, and hold them in place of any others."""
        digests = await anyio.to_thread.run_sync(lambda: [digest(each.data) for each in files])
        named = {f"{validity}/{uid}/{sum}": each for sum, each in zip(digests, files, strict=True)}
        self._held = {ref: each.data for ref, each in named.items()}
        return tuple(Attachment(ref=r, name=f.name, size=len(f.data)) for r, f in named.items())

    def forget(self) -> None:
        self._held = {}

    async def content(self, ref: str) -> bytes:
        async with self._fetching:  # A mail's other files then need no connection of their own.
            if ref not in self._held:
                validity, uid = map(int, ref.split("/")[:2])
                async with Mailbox.opened(self._account) as mailbox:
                    mail = await mailbox.content(uid) if mailbox.validity == validity else None
                if mail is None:
                    raise Undeliverable(_GONE)
                content = await anyio.to_thread.run_sync(content_of, mail)
                await self.offer(validity, uid, content.files)
            if (data := self._held.pop(ref, None)) is None:
                raise Undeliverable(_GONE)
            return data
