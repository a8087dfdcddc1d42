"""Reading a post, which is Feishu's rich text, as Markdown and files."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby

from .api import Json
from .markup import code_block, code_span

_MARKDOWN_IMAGE = re.compile(r"!\[[^\[\]\n]*\]\((img_[\w-]+)\)")
_MARKDOWN_AT = re.compile(r'<at user_id="([^"<>]*)">([^<>]*)</at>')
_BLOCKS = ("code_block", "hr")


def post_text(post: Json, bot_ids: Collection[str] = ()) -> str:
    """Return a post as Markdown. Mentions such as ``@_user_1`` are left for the caller."""
    lines = (line_text(line, bot_ids) for line in _lines(post))
    return "\n".join([_unwrapped(post).get("title") or "", *lines]).strip()


def post_files(post: Json) -> Iterator[tuple[str, Json]]:
    """Yield each picture, video, file and folder as the type and body of a message of its own."""
    for line in _lines(post):
        for span in line:
            match span.get("tag"):
                case "img":
                    yield "image", span
                case "media" | "file" | "audio" as kind:
                    yield kind, span
                case "md":
                    keys = _MARKDOWN_IMAGE.findall(span.get("text") or "")
                    yield from (("image", {"image_key": key}) for key in keys)
    # A file that has a caption is listed beside the content, not in it.
    for file in post.get("files") or _unwrapped(post).get("files") or ():
        yield "folder" if file.get("is_folder") else "file", file


def line_text(line: list[Json], bot_ids: Collection[str] = ()) -> str:
    """Return one line of a post as Markdown, with only the styles that change its meaning."""
    pieces = []
    for is_struck, spans in groupby(line, lambda span: "lineThrough" in (span.get("style") or ())):
        text = "".join(_span(span, bot_ids) for span in spans)
        words = text.strip()
        pieces.append(text.replace(words, f"~~{words}~~", 1) if is_struck and words else text)
    text = "".join(pieces)
    return text.strip("\n") if any(span.get("tag") in _BLOCKS for span in line) else text


def link(label: str, url: str) -> str:
    """Return a link as Markdown, or as it was typed if Feishu made the link by itself."""
    is_typed = url in ("", label, f"http://{label}", f"https://{label}", f"mailto:{label}")
    return label if is_typed else f"[{label}]({url})" if label else url


def _unwrapped(post: Json) -> Json:
    """Return the post itself, which may lie under the name of its language."""
    if post.keys() & {"content", "content_v2"}:
        return post
    return next((each for each in post.values() if isinstance(each, dict) and each), post)


def _lines(post: Json) -> list[list[Json]]:
    post = _unwrapped(post)
    # Only the newer form keeps Markdown, and with it lists and tables.
    return [line or [] for line in post.get("content_v2") or post.get("content") or ()]


def _span(span: Json, bot_ids: Collection[str]) -> str:
    text = str(span.get("text") or "")
    match span.get("tag"):
        case "a":
            return link(text, span.get("href") or "")
        case "at":
            return _mention(span.get("user_id") or "", span.get("user_name") or "", bot_ids)
        case "md":
            text = _MARKDOWN_AT.sub(lambda at: _mention(at[1], at[2], bot_ids), text)
            return _MARKDOWN_IMAGE.sub("", text)
        case "code_block":
            return f"\n{code_block(text.rstrip(), (span.get('language') or '').lower())}\n"
        case "hr":
            return "\n---\n"
        case "emotion":
            return f"[{span.get('emoji_type')}]"
        case "text" | "img" | "media" | "file" | "audio":
            return code_span(text) if text and "codeInline" in (span.get("style") or ()) else text
    return text or f"(an element of type {span.get('tag')}, which cannot be read here)"


def _mention(id: str, name: str, bot_ids: Collection[str]) -> str:
    return id if id.startswith("@_") else "" if id in bot_ids else f"@{name or id}"
