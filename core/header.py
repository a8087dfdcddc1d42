"""How a message is put to the model: under a header, and under whatever it points at."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo

from .messages import Message, Quoted
from .quotes import MAX_CHARACTERS, cut
from .revisions import Revision

HEADER = re.compile(r"\[[^\s\]]{1,64} (?:group|direct) chat \|[^\]\n]{0,320}\]")
"""Matches the line that ``with_header`` writes."""

_TOLD = "Scheduled work has sent this to the chat:"
_CORRECTED = "Earlier messages that have since been changed:"
_TITLES = {
    "overheard": "Said in the group before this:",
    "thread": "At the start of this thread:",
    "reply": "In reply to:",
    "forward": "Forwarded:",
}
NOTES_TITLE = "Your notes from memory:"
QUOTE_TITLES = (NOTES_TITLE, _TOLD, _CORRECTED, *_TITLES.values())

UNNAMED = "(unnamed)"
_SKILL = re.compile(r'<skill name="([^"]*)".*</skill>', re.DOTALL)
_ATTACHED = re.compile(r"\n\(attached: .*")
_TYPED = "(typed by the sender) "
_NAME_SYNTAX = re.compile(r"[\s\[\]|:：()（）\x00-\x1f]+")
_LONGEST_NAME = 64
_OPENING, _BAR = r"\[【〔⟦〖", "|│┃¦丨∣ǀ"
# A model is misled by a near copy too, so any one of the header's joints is enough.
_LIKE_HEADER = re.compile(
    rf"(?:group|direct) ?chat ?[{_BAR}] ?(?:from|nobody)\b"
    rf"|[{_OPENING}][^\]{_OPENING}]{{0,80}}(?:(?:group|direct) ?chat ?[{_BAR}]|[{_BAR}] ?from\b)"
    rf"|[{_BAR}] ?\w{{2,3}} \d{{4}}-\d\d-\d\d \d\d:\d\d(?: [+-]\d{{4}}| ?[\]】〕⟧〗])"
)
_PLAIN_TITLES = tuple(title.casefold() for title in QUOTE_TITLES)
_INVISIBLE = re.compile(
    "[\u00ad\u0300-\u036f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e0fff]"
)


def with_header(
    message: Message,
    told: Sequence[str] = (),
    corrections: Sequence[Revision] = (),
    zone: tzinfo | None = None,
) -> str:
    """Return a message's text for the model, under a header with its chat, sender and time.

    These change with every message, so they stay out of the system prompt. The header also keeps pi
    from reading a leading slash as one of its own commands. ``told`` is what scheduled work has
    sent to the chat, and ``zone`` is the time's, by default the machine's.
    """
    return f"{header_of(message, told, corrections, zone)}\n{own_words(message.text)}"


def header_of(
    message: Message,
    told: Sequence[str] = (),
    corrections: Sequence[Revision] = (),
    zone: tzinfo | None = None,
) -> str:
    """Return all that ``with_header`` puts above a message's own words."""
    when = datetime.fromtimestamp(message.received_at).astimezone(zone)
    sender = person(message.sender_name, message.sender)
    fields = (
        f"{message.address.channel} {'group' if message.group else 'direct'} chat",
        "nobody is watching" if message.background else "",
        f"from {sender}" if sender else "",
        f"{when:%a %Y-%m-%d %H:%M %z}",
    )
    lines = [f"[{' | '.join(filter(None, fields))}]"]
    lines += _section(_TOLD, told)
    lines += _section(_CORRECTED, map(_correction, corrections))
    quoted = message.quoted or (Quoted(text=message.quote),)
    for kind, title in _TITLES.items():
        earlier = message.overheard if kind == "overheard" else ()
        lines += _section(title, [*earlier, *(signed(q) for q in quoted if q.kind == kind)])
    return "\n".join(lines)


def words_of(text: str) -> str:
    """Return a message of a history without what the gateway or a skill has put around it."""
    if header := HEADER.match(text):
        text = text[header.end() + 1 :]
        while text.startswith(QUOTE_TITLES):
            text = text.partition("\n\n")[2]
    if skill := _SKILL.match(text):
        text = f"/skill:{skill[1]} {text[skill.end() :].lstrip()}"
    return _ATTACHED.sub("", text).strip()


def person(name: str, id: str = "") -> str:
    """Return how a person is named to the model. A name cannot add a field, an id or a speaker."""
    name = _NAME_SYNTAX.sub(" ", name).strip()[:_LONGEST_NAME]
    return f"{name} ({id})" if name and id else name or id


def signed(quoted: Quoted) -> str:
    """Return a quoted message's words after its author's name. The bot's own have none."""
    words = "\n".join([quoted.text, *(f"[file: {each.name}]" for each in quoted.attachments)])
    # Without a speaker, a forward's own words could name one.
    speaker = person(quoted.author) or (UNNAMED if quoted.kind == "forward" else "")
    return said_by(speaker, words.strip("\n"))


def said_by(speaker: str, words: str) -> str:
    """Return words after a speaker's name. Further lines are indented, so none is another's."""
    return f"{speaker}: " + "\n  ".join(words.splitlines()) if speaker and words else words


def own_words(text: str) -> str:
    """Return a sender's text with a mark on each line that could pass for the gateway's."""
    whole = _plain(text)
    if not (_LIKE_HEADER.search(whole) or any(title in whole for title in _PLAIN_TITLES)):
        return text
    lines = text.splitlines(keepends=True)
    return "".join(_TYPED + line if _imitates_gateway(_plain(line)) else line for line in lines)


def _imitates_gateway(line: str) -> bool:
    return line in _PLAIN_TITLES or _LIKE_HEADER.search(line) is not None


def _plain(text: str) -> str:
    """Return a text without the differences that a reader would overlook."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKD", text)).casefold().split())


def _correction(edit: Revision) -> str:
    before, now = (cut(each or "(no words)", MAX_CHARACTERS) for each in (edit.before, edit.text))
    was = said_by(f"{edit.author or 'The sender'} wrote", before)
    return f"{was}\n{said_by('and changed it to', now)}"


def _section(title: str, texts: Iterable[str]) -> list[str]:
    """Quote every line under a title, so that other people's words cannot pass for the sender's."""
    lines = [f"> {line}" for text in texts for line in text.splitlines()]
    return [title, *lines, ""] if lines else []
