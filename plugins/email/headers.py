"""Reading a mail's header, which anyone can have written, before its sender is known."""

import re
from contextlib import suppress
from datetime import UTC
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import parsedate_to_datetime

from ...core import printable
from .settings import ADDRESS

MAX_HEADER_BYTES = 2**17

_MAX_LINES = 2000
_LONGEST_VALUE = 2000
_END = re.compile(rb"\r?\n\r?\n")
_FIELD = re.compile(r"([!-9;-~]+):([^\r\0]*)")
_SPACING = re.compile(r"\s+", re.ASCII)
# Programs differ in which of two such fields they read, so one could be signed and the other used.
_SINGLE = ("from", "to", "cc", "subject", "date", "message-id", "in-reply-to", "references")
_NAME = r'(?:"(?:[^"\\]|\\.)*+"|\([^()<>@"\\]*+\)|[^"()<>@,;:\\])*+'
_FROM = re.compile(
    rf"(?P<name>{_NAME})<(?P<address>{ADDRESS})>"
    rf'|(?P<bare>{ADDRESS})(?: ?<(?P=bare)>| ?\((?P<comment>[^()<>@"\\]*)\))?'
)
_NOT_ADDRESSES = re.compile(r'"(?:[^"\\]|\\.)*+"?|\([^)]*+\)?')
_ID = re.compile(r"<[!-;=?-~]{1,900}>")
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bq]\?[^?]*\?=(?: (?==\?))?)+", re.IGNORECASE)
_AUTOMATIC_FIELDS = ("list-id", "x-autoreply", "x-autorespond", "x-qq-auto-reply")
_AUTOMATIC_SUBJECT = re.compile(r"(?:auto(?:matic)?[ -]?reply|自动[回答]复) ?[:：]", re.IGNORECASE)
# Clients label their text with the smaller character set and use the larger one.
_CODECS = {
    **dict.fromkeys(("gb2312", "gb_2312-80", "gbk", "x-gbk", "cp936", "euc-cn"), "gb18030"),
    **dict.fromkeys(("iso-8859-1", "latin1"), "cp1252"),
    "big5": "cp950",
    "ks_c_5601-1987": "cp949",
    "shift_jis": "cp932",
    "us-ascii": "utf-8",
}


class Ignored(Exception):
    """Raised for a mail that gets no answer. Its text says why, and holds none of the mail's."""


class Header:
    """The fields of a mail in their order, unfolded but not decoded, with a character a byte."""

    def __init__(self, mail: bytes) -> None:
        """Read the start of a mail. Raises Ignored if programs could disagree about its fields."""
        block = _END.split(mail[: MAX_HEADER_BYTES + 1], 1)[0]
        if len(block) > MAX_HEADER_BYTES or block.count(b"\n") > _MAX_LINES:
            raise Ignored("its header is too long")
        lines = re.sub(r"\r?\n(?=[ \t])", "", block.decode("latin-1")).rstrip("\r\n")
        self.fields: list[tuple[str, str]] = []
        for line in re.split(r"\r?\n", lines):
            if not (found := _FIELD.fullmatch(line)):
                raise Ignored("its header is malformed")
            # A signature need not cover spacing, so spacing must not change what is read.
            self.fields.append((found[1].lower(), _SPACING.sub(" ", found[2]).strip(" ")))

    def all(self, name: str) -> list[str]:
        return [value for each, value in self.fields if each == name]

    def first(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def sender(self) -> tuple[str, str]:
        """Return the one From's address in lower case, and its undecoded name. Raises Ignored."""
        for name in (*_SINGLE, "content-type", "content-transfer-encoding"):
            if len(self.all(name)) > 1:
                raise Ignored(f"it has more than one {name.title()}")
        value = self.first("from")
        if len(value) > _LONGEST_VALUE or not (found := _FROM.fullmatch(value)):
            raise Ignored("its From is not exactly one plain address")
        name = (found["name"] or found["comment"] or "").replace('"', "").replace("\\", "")
        return (found["address"] or found["bare"]).lower(), name.strip(" ")

    def addresses(self, name: str) -> list[str]:
        """Return the addresses in a field, leaving out any that are part of a name or a comment."""
        found = []
        for each in re.split("[,;]", _NOT_ADDRESSES.sub("", self.first(name))):
            inner = each.rpartition("<")[2].rpartition(":")[2].strip("> ")
            found += [inner.lower()] if re.fullmatch(ADDRESS, inner) else []
        return found

    def ids(self, name: str) -> list[str]:
        return _ID.findall(self.first(name))

    def written_at(self) -> float | None:
        try:
            when = parsedate_to_datetime(self.first("date")[:100])
            return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            return None

    def sign_of_automation(self) -> str:
        """Return the field which shows that a program wrote the mail, or "" if none does."""
        signs = {
            "Return-Path": self.first("return-path").replace(" ", "") == "<>",
            "Auto-Submitted": any(not re.match(r"(?i)no\b", v) for v in self.all("auto-submitted")),
            "Precedence": self.first("precedence").lower()
            in ("bulk", "list", "junk", "auto_reply"),
            "Content-Type": self.first("content-type").lower().startswith("multipart/report"),
            "From": any(each.startswith("mailer-daemon@") for each in self.addresses("from")),
            "Subject": _AUTOMATIC_SUBJECT.match(decoded_words(self.first("subject"))),
            **{name.title(): self.all(name) for name in _AUTOMATIC_FIELDS},
        }
        return next((name for name, is_there in signs.items() if is_there), "")


def decoded(data: bytes, label: str | None) -> str:
    """Return bytes as text, by the label of their character set. An unknown one means UTF-8."""
    label = (label or "utf-8").lower()
    try:
        text = data.decode(_CODECS.get(label, label), "replace")
    except (LookupError, ValueError):
        return data.decode("utf-8", "replace")
    return text.encode("utf-8", "replace").decode()  # UTF-7 can yield lone surrogates.


def decoded_words(value: str, label: str | None = None) -> str:
    """Return a field's value as one line of text. ``label`` is for bytes outside encoded words."""

    def decode(words: re.Match[str]) -> str:
        with suppress(HeaderParseError, ValueError):
            parts = decode_header(words[0])
            return "".join(decoded(p, c) if isinstance(p, bytes) else p for p, c in parts)
        return words[0]

    text = decoded(value[:_LONGEST_VALUE].encode("latin-1", "replace"), label)
    return printable(" ".join(_ENCODED_WORDS.sub(decode, " ".join(text.split())).split()))
