"""Reading a post, which is Feishu's rich text, as Markdown and files."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby

from .api import Json
from .markup import code_block, code_span

BOT_MENTION = "\ufdd3"
"""A noncharacter that holds the place of the bot's mention until the whole text is known."""

_MARKDOWN_IMAGE = re.compile(r"!\[[^\[\]\n]*\]\((img_[\w-]+)\)")
_MARKDOWN_AT = re.compile(r'<at user_id="([^"<>]*)">([^<>]*)</at>')
_BLOCKS = ("code_block", "hr")


def post_text(post: Json, bot_ids: Collection[str] = ()) -> str:
    """Return a post as Markdown. Mentions such as ``@_user_1`` are left for the caller."""
    lines = (line_text(line, bot_ids) for line in _lines(post))
    text = "\n".join([_unwrapped(post).get("title") or "", *lines])
    names = {each["image_key"]: each["name"] for kind, each in post_files(post) if kind == "image"}
    # Among several pictures, only its place tells which one the words are about.
    marks = {key: f"({name})" if len(names) > 1 else "" for key, name in names.items()}
    return _MARKDOWN_IMAGE.sub(lambda found: marks.get(found[1], found[0]), text).strip()


def post_files(post: Json) -> Iterator[tuple[str, Json]]:
    """Yield each picture, video, file and folder as the type and body of a message of its own."""
    numbers: dict[str, int] = {}

    def picture(key: str) -> tuple[str, Json]:
        number = numbers.setdefault(key, len(numbers) + 1)
        return "image", {"image_key": key, "name": f"image-{number}.jpg"}

    for line in _lines(post):
        for span in line:
            match span.get("tag"):
                case "img":
                    yield picture(span["image_key"])
                case "media" | "file" | "audio" as kind:
                    yield kind, span
                case "md":
                    yield from map(picture, _MARKDOWN_IMAGE.findall(span.get("text") or ""))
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
            return _MARKDOWN_AT.sub(lambda at: _mention(at[1], at[2], bot_ids), text)
        case "img":
            return f"![]({span['image_key']})"
        case "code_block":
            return f"\n{code_block(text.rstrip(), (span.get('language') or '').lower())}\n"
        case "hr":
            return "\n---\n"
        case "emotion":
            return f"[{span.get('emoji_type')}]"
        case "text" | "media" | "file" | "audio":
            return code_span(text) if text and "codeInline" in (span.get("style") or ()) else text
    return text or f"(an element of type {span.get('tag')}, which cannot be read here)"


def _mention(id: str, name: str, bot_ids: Collection[str]) -> str:
    return id if id.startswith("@_") else BOT_MENTION if id in bot_ids else f"@{name or id}"
