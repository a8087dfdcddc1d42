"""What one Discord message holds, as text and files: its own words, embeds, components and poll.

Discord's text is Markdown already, so only its tokens for names, emoji and times are rewritten.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from .api import Json

_VOICE_MESSAGE = 1 << 13
_MAX_NESTING = 8
_TOKEN = re.compile(
    r"```.+?```|`[^`]+`"  # Discord shows a token in code as it is.
    r"|<(?:@[!&]?|#)(?P<id>\d+)>|<a?(?P<emoji>:\w+:)\d+>|<t:(?P<time>\d{1,11})(?::[A-Za-z])?>",
    re.DOTALL,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class File:
    """A file on Discord's own servers. Its ``id`` is unique within its message."""

    id: str
    name: str
    url: str
    size: int = 0
    voice: bool = False


def name_of(user: Json, member: Json | None = None) -> str:
    """Return the name that Discord shows for a user, given their membership if in a server."""
    return str((member or {}).get("nick") or user.get("global_name") or user.get("username") or "")


def forwarded_in(message: Json) -> list[Json]:
    """Return the copies of the messages that a message forwards. They have no id or author."""
    return [snapshot["message"] for snapshot in message.get("message_snapshots") or ()]


def text_of(message: Json, names: Mapping[str, str], *, embeds: bool) -> str:
    """Return all that a message says, apart from what it forwards.

    ``names`` has what to write for the ids of roles and channels, and of users if it differs.
    """
    parts = [message.get("content")]
    for embed in message.get("embeds", ()) if embeds else ():
        parts += _embed_lines(embed)
    parts += map(_component_text, _components(message))
    parts += (f"(sticker {sticker['name']})" for sticker in message.get("sticker_items", ()))
    if poll := message.get("poll"):
        options = "; ".join(_poll_words(answer["poll_media"]) for answer in poll["answers"])
        parts.append(f"(poll: {_poll_words(poll['question'])} Options: {options})")
    users = {user["id"]: f"@{name_of(user)}" for user in message.get("mentions", ())}
    known = users | dict(names)
    return _TOKEN.sub(lambda token: _spelled_out(token, known), _joined(parts)).strip()


def files_of(message: Json, *, embeds: bool) -> list[File]:
    """Return a message's files, apart from those that it forwards."""
    voice = bool(message.get("flags", 0) & _VOICE_MESSAGE)
    files = [
        File(id=each["id"], name=_file_name(each), url=each["url"], size=each["size"], voice=voice)
        for each in message.get("attachments", ())
    ]
    shown = [media for each in _components(message) for media in _component_media(each)]
    for embed in message.get("embeds", ()) if embeds else ():
        # A pasted link to a picture has it as its thumbnail. Other thumbnails are mostly logos.
        shown.append(embed.get("thumbnail" if embed.get("type") == "image" else "image") or {})
    for index, media in enumerate(shown):
        # Whoever wrote the message chose ``url``, unless it is an upload. The proxy is Discord's.
        upload = str(media.get("attachment_id") or "")
        url = media["url"] if upload else media.get("proxy_url")
        if url and all(file.id != upload for file in files):
            name = PurePosixPath(unquote(urlsplit(url).path)).name
            files.append(File(id=upload or f"media{index}", name=name, url=url))
    return files


def _joined(parts: Iterable[str | None], separator: str = "\n") -> str:
    return separator.join(filter(None, parts))


def _spelled_out(token: re.Match[str], names: Mapping[str, str]) -> str:
    if token["time"]:
        return f"{datetime.fromtimestamp(int(token['time']), UTC):%Y-%m-%d %H:%M} UTC"
    return token["emoji"] or names.get(token["id"], token[0])


def _embed_lines(embed: Json) -> Iterator[str | None]:
    yield embed.get("author", {}).get("name")
    yield _linked(embed.get("title"), embed.get("url"))
    yield embed.get("description")
    for field in embed.get("fields", ()):
        yield f"{field['name']}: {field['value']}"
    yield embed.get("footer", {}).get("text")


def _linked(label: str | None, url: str | None) -> str | None:
    return f"[{label}]({url})" if label and url else label


def _components(parent: Json, depth: int = 0) -> Iterator[Json]:
    """Yield the components in a message or a component, at any depth, in reading order."""
    if depth < _MAX_NESTING:
        for child in filter(None, (*parent.get("components", ()), parent.get("accessory"))):
            yield child
            yield from _components(child, depth + 1)


def _component_text(component: Json) -> str | None:
    if label := component.get("label"):
        return f"(button: {_linked(label, component.get('url'))})"
    if options := component.get("options"):
        return f"(menu: {'; '.join(option['label'] for option in options)})"
    return component.get("content")


def _component_media(component: Json) -> Iterator[Json]:
    for holder in (component, *component.get("items", ())):
        if media := holder.get("media") or holder.get("file"):
            yield media


def _poll_words(media: Json) -> str:
    return _joined([(media.get("emoji") or {}).get("name"), media.get("text")], " ")


def _file_name(file: Json) -> str:
    """Return a file's original name.

    Where Discord has simplified a name, as it does a Chinese one, the title holds the original.
    """
    name, title = file["filename"], file.get("title")
    suffix = name[name.rindex(".") :] if "." in name else ""  # It may be all that is left.
    return str(title.removesuffix(suffix) + suffix if title else name)
