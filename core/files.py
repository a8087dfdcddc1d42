"""Files that people send: what they are, and what they may be called."""

import re
import unicodedata

# Persian, Indic and Mongolian spelling need the joiners; Tibetan, Japanese and Hebrew the others.
_JOINERS = "\u200c\u200d\u180e"
_INSIDE_WORDS = _JOINERS + "\u0f0b\u30fb\u05f3\u05f4"
_LONGEST_STEM_BYTES = 150
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def safe_name(name: str) -> str:
    """Return a file name that is safe in a path and in a shell, keeping its words and extension."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFC", name))[-1]
    stem, dot, suffix = _without_unsafe(last).strip(".").rpartition(".")
    if not dot or len(suffix) > 16:
        stem, dot, suffix = stem + dot + suffix, "", ""
    stem = stem.lstrip("._-").encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    return (stem.rstrip(_JOINERS) or "file") + dot + suffix


def _without_unsafe(name: str) -> str:
    """Replace each run of characters that belong to no word with one underscore."""
    kept, in_word = list[str](), False
    for character in name:
        is_mark = unicodedata.category(character)[0] == "M"
        # In an ASCII name, a joiner could only hide something.
        joins = character in _INSIDE_WORDS and in_word and not kept[-1].isascii()
        in_word = character.isalnum() or (in_word and is_mark) or joins
        kept.append(character if in_word or character in "._-" else "/")
    return re.sub("/+", "_", "".join(kept))


def image_type(data: bytes) -> str | None:
    """Return the MIME type of a PNG, JPEG, GIF or WebP picture, going by its content, or None."""
    found = (kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL))
    return next(found, None)
