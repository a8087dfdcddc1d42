"""Files that people send: what they are, and what they may be called."""

import re
import unicodedata

_UNSAFE = re.compile(r"[^\w.-]+")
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
    stem, dot, suffix = _UNSAFE.sub("_", last).strip(".").rpartition(".")
    if not dot or len(suffix) > 16:
        stem, dot, suffix = stem + dot + suffix, "", ""
    stem = stem.lstrip("._-").encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    return (stem or "file") + dot + suffix


def image_type(data: bytes) -> str | None:
    """Return the MIME type of a PNG, JPEG, GIF or WebP picture, going by its content, or None."""
    found = (kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL))
    return next(found, None)
