"""What a Slack message holds: its words, its files, and the messages that it shares."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from ...core import Attachment
from .api import Json
from .blocks import UNKNOWN_PART, BlockReader
from .mrkdwn import Names, as_markdown, labels_in, link

UNREADABLE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
"""What reading raises for an event that has another shape than Slack documents."""

_GONE = ("tombstone", "hidden_by_limit")
_LINK_PREVIEW_KEYS = {"from_url", "original_url", "app_unfurl_url"}
_MESSAGE_LINK = re.compile(r"https://[\w.-]+\.slack\.com/archives/(\w+/p\d+)")


@dataclass(frozen=True)
class Content:
    """A message's words as Markdown, and its files as Slack describes them."""

    text: str
    files: tuple[Json, ...] = ()
    author: str = ""
    shared: tuple["Content", ...] = ()

    def flattened(self) -> "Content":
        """Return this with the words, authors and files of what it shares among its own."""
        lines = [f"(forwarded from {each.author or 'someone'}) {each.text}" for each in self.shared]
        files = tuple(file for each in (self, *self.shared) for file in each.files)
        return Content("\n".join(filter(None, (self.text, *lines))), files, self.author)


def content_of(message: Json, names: Names) -> Content:
    """Read a message. If that fails, return its plain text and its files, with a note."""
    try:
        attached = message.get("attachments") or ()
        own = (each for each in attached if not (_is_shared(each) or _is_link_preview(each)))
        words = [_body(message, names), *(_attached_words(each, names) for each in own)]
        shared = tuple(_shared(each, names) for each in attached if _is_shared(each))
        return _content(words, message, shared=shared)
    except UNREADABLE:
        words = [as_markdown(str(message.get("text") or ""), names), f"{UNKNOWN_PART})"]
    try:
        return _content(words, message)
    except UNREADABLE:
        return _content(words, {})


def lacks_preview(message: Json) -> bool:
    """Return whether a message links to more Slack messages than it shows."""
    linked = set(_MESSAGE_LINK.findall(str(message.get("text"))))
    return bool(linked) and len(linked) > len(content_of(message, str).shared)


def attachment(file: Json) -> Attachment:
    # Clips are sometimes labelled as video, and transcribers go by the end of the name.
    name, voice = file.get("name") or "file", file.get("subtype") == "slack_audio"
    if voice and not PurePosixPath(name).suffix:
        name = f"{name}.{file.get('filetype') or 'm4a'}"
    return Attachment(ref=file["id"], name=name, size=file.get("size") or 0, voice=voice)


def _content(
    words: list[str], holder: Json, author: str = "", shared: tuple[Content, ...] = ()
) -> Content:
    listed = holder.get("files") or ()
    files = tuple(each for each in listed if each["id"] and each.get("mode") not in _GONE)
    notes = ["(a file that Slack no longer has)"] * (len(listed) - len(files))
    return Content("\n\n".join(filter(None, words + notes)).strip(), files, author, shared)


def _body(message: Json, names: Names) -> str:
    """Return a message's blocks, or else its text, which is only a summary where it has both."""
    text = message.get("text") or ""
    words = BlockReader(names, labels_in(text)).read(message.get("blocks") or ())
    if words and not words.startswith(UNKNOWN_PART):
        return words
    return f"{as_markdown(text, names)}\n{words}".strip()


def _is_shared(attached: Json) -> bool:
    return bool(attached.get("is_msg_unfurl") or attached.get("is_share"))


def _is_link_preview(attached: Json) -> bool:
    """Return whether the words are those of a linked page, which must not pass for the sender's."""
    return not _LINK_PREVIEW_KEYS.isdisjoint(attached)


def _shared(attached: Json, names: Names) -> Content:
    originals = [each["message"] for each in attached.get("message_blocks") or ()]
    blocks = [block for each in originals for block in each.get("blocks") or ()]
    words = [_attached_words({"blocks": blocks} | attached, names)]
    inner = [each for holder in (attached, *originals) for each in holder.get("attachments") or ()]
    words += [_attached_words(each, names) for each in inner if not _is_shared(each)]
    shared = tuple(_shared(each, names) for each in inner if _is_shared(each))
    author = attached.get("author_name") or attached.get("author_subname") or ""
    return _content(words, attached, author, shared).flattened()


def _attached_words(attached: Json, names: Names) -> str:
    """Return the words of an attachment, such as an alert or a pasted table."""

    def read(holder: Json, key: str) -> str:
        return as_markdown(str(holder.get(key) or ""), names)

    fields = attached.get("fields") or ()
    lines = [
        read(attached, "pretext"),
        link(attached.get("title_link") or read(attached, "title"), read(attached, "title")),
        _body(attached, names),
        *(": ".join(filter(None, (read(each, "title"), read(each, "value")))) for each in fields),
        f"(picture: {attached['image_url']})" if attached.get("image_url") else "",
    ]
    words = "\n".join(filter(None, lines))
    if _is_shared(attached):  # Slack writes its footer, and its fallback if it has only files.
        return words or ("" if attached.get("files") else read(attached, "fallback"))
    return f"{words or read(attached, 'fallback')}\n{read(attached, 'footer')}".strip()
