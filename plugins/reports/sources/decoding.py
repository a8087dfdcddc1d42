"""Turning a text file's bytes into text."""

import re
from contextlib import suppress

from . import phrases
from .blocks import MAX_CHARACTERS
from .passage import Unreadable

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CHINESE = ["gb18030", "cp950"]
# Four such bytes in a row are two Chinese characters, and hardly ever four accented letters.
_CHINESE_WORD = re.compile(rb"[\xa1-\xfe]{4}")
_STRAY_NULS = 3
_WIDEST_CHARACTER = 4


def decode(data: bytes) -> str:
    """Decode text of any supported encoding, with Unix line ends.

    Raise Unreadable if it is binary.
    """
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = _detect(data)
    if _is_binary(text):  # UTF-16 without a byte order mark can be valid UTF-8 too.
        text = _detect(data)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _is_binary(text: str) -> bool:
    return text.count("\0") > _STRAY_NULS


def _detect(data: bytes) -> str:
    from charset_normalizer import from_bytes

    if data.count(0) > _STRAY_NULS or data.startswith((b"\xff\xfe", b"\xfe\xff")):
        candidates = _WIDE
    elif not _CHINESE_WORD.search(data):
        candidates = [*_CHINESE, "cp1252"]
    else:
        # A few words are too little for statistics, but Big5 seldom passes for everyday GB2312.
        with suppress(UnicodeDecodeError):
            data.decode("gb2312")
            return data.decode("gb18030")
        candidates = _CHINESE
    best = from_bytes(data, cp_isolation=candidates).best()
    if best is None or _is_binary(str(best)):
        raise Unreadable(phrases.NOT_TEXT)
    return str(best)


def decode_within_limit(data: bytes) -> str:
    """Decode text, or raise Unreadable if it is too long.

    This comes before splitting it into lines, which take many times its size in memory.
    """
    could_fit = len(data) <= _WIDEST_CHARACTER * (MAX_CHARACTERS + 1)
    if not could_fit or len(text := decode(data)) > MAX_CHARACTERS:
        raise Unreadable(phrases.TOO_MUCH_TEXT, most=MAX_CHARACTERS)
    return text
