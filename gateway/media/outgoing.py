"""Turning a reply into outbox items: its text, and each file that it asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import anyio

from ...core import Address, Language, Reply, escaped, fenced
from ...core.files import safe_name
from ...core.messages import API
from ...core.text.media_lines import take_media
from ..base.long_text import in_thread_if_long
from ..config.snapshot import ConfigSnapshot
from ..pi.guard import FileGuard
from ..store import OutboxItem
from . import phrases
from .workspace import FileProblem, read_to_send

MAX_FILES = 10
_API_FILE_BYTES = 200 * 2**20


@dataclass
class Packed:
    """A reply's outbox items, with the content of those that are files."""

    items: list[OutboxItem] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)


async def read_for(
    to: Address, path: str, config: ConfigSnapshot, guard: FileGuard, language: Language
) -> bytes:
    """Read a file that is to be sent to a chat. Raises FileProblem.

    One with a secret in it is refused, since masking would pass off a changed file as the real one.
    """
    channel = config.channels.get(to.origin)
    limit = channel.max_file_bytes if channel else _API_FILE_BYTES
    data = await anyio.to_thread.run_sync(read_to_send, guard, path, limit, language)
    if await anyio.to_thread.run_sync(config.mask.occurs_in, data):
        raise FileProblem(phrases.HOLDS_SECRET(language))
    return data


async def pack(
    reply: Reply, reply_to: str, config: ConfigSnapshot, guard: FileGuard, language: Language
) -> Packed:
    """Turn a reply into items. Files are read now, so that what is sent is what was checked."""
    packed = Packed()
    if reply.suppressed or reply.to.channel == API:  # API clients fetch their replies.
        return packed
    is_notice = reply.markdown and reply.kind == "notice"
    text, paths = reply.text, list[str]()
    if reply.markdown and not is_notice:
        text, paths = await in_thread_if_long(take_media, text)
    if text:
        packed.items.append(
            OutboxItem(
                reply.to, text, markdown=reply.markdown, reply_to=reply_to, is_notice=is_notice
            )
        )
    for index, path in enumerate([*paths, *reply.files]):
        name = safe_name(config.mask(PurePath(path).name))
        try:
            if index == MAX_FILES:
                raise FileProblem(phrases.TOO_MANY(language, count=MAX_FILES))
            data = await read_for(reply.to, path, config, guard, language)
            packed.items.append(item := OutboxItem(reply.to, name, is_file=True))
            packed.files[item.key] = data
        except FileProblem as problem:
            packed.items.append(
                OutboxItem(reply.to, phrases.NOT_SENT(language, name=name, cause=problem))
            )
            if index == MAX_FILES:
                break
    return packed


def as_one(packs: Sequence[Packed]) -> Packed:
    """Join the texts of several replies to one chat into one item, which their files follow."""
    items = [item for each in packs for item in each.items]
    texts, files = [e for e in items if not e.is_file], [e for e in items if e.is_file]
    if len(texts) > 1:
        markdown = any(each.markdown for each in texts)
        pieces = (e.text if e.markdown == markdown else _as_markdown(e.text) for e in texts)
        joined = replace(
            texts[0],
            text="\n\n".join(pieces),
            markdown=markdown,
            buttons=next((each.buttons for each in reversed(texts) if each.buttons), ()),
            is_notice=all(each.is_notice for each in texts),
        )
        texts = [joined]
    return Packed(texts + files, {key: data for each in packs for key, data in each.files.items()})


def with_files_attached(packed: Packed, reply_to: str, most_bytes: int) -> Packed:
    """Attach files to the first text, as many as fit together. The others stay items."""
    attached, rest, size = list[OutboxItem](), list[OutboxItem](), 0
    for item in packed.items:
        size += len(packed.files[item.key]) if item.is_file else 0
        (attached if item.is_file and size <= most_bytes else rest).append(item)
    if not attached:
        return packed
    if not rest or rest[0].is_file:
        rest.insert(0, OutboxItem(attached[0].to, "", reply_to=reply_to))
    rest[0] = replace(rest[0], attached=tuple((each.key, each.text) for each in attached))
    return Packed(rest, packed.files)


def _as_markdown(text: str) -> str:
    return fenced(text) if "\n" in text else escaped(text)
