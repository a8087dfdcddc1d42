"""What WeCom accepts in a message, and how its app is taken to show it."""

import base64
import os
import re

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

# Where no source names the code of a refusal, the stand-in uses WeCom's general one.
INVALID = 40058
MAX_CONTENT_BYTES = 20_480

_parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_PING = re.compile(r"<@[^>]*>|@all\b|@所有人")


class Refuse(Exception):
    """Answer the frame with this error."""

    def __init__(self, code, reason):
        super().__init__(reason)
        self.code = code


def require(condition, reason, code=INVALID):
    if not condition:
        raise Refuse(code, reason)


def read_markdown(content):
    """Return the text, the styles and the pinging of a content, read as CommonMark with tables."""
    require(len(content.encode()) <= MAX_CONTENT_BYTES, "content exceeds max length")
    styles = []

    def words(node):
        inner = "".join(map(words, node.children)) if node.children else node.content
        match node.type:
            case "softbreak" | "hardbreak":
                return "\n"
            case "html_inline" | "html_block" | "image":
                return ""
            case "strong":
                styles.append(("bold", inner))
            case "code_inline" | "fence" | "code_block":
                styles.append(("code", inner))
            case "link":
                styles.append(("link", node.attrs["href"]))
        ends = {"paragraph": "\n\n", "heading": "\n\n", "tr": "\n", "td": " ", "th": " "}
        return inner.replace("\u200b", "") + ends.get(node.type, "")

    visible = re.sub(r"(?s)<think>.*?(</think>|$)", "", content)
    root = SyntaxTreeNode(_parser.parse(visible))
    return "".join(map(words, root.children)).strip(), styles, bool(_PING.search(content))


def read_card(card):
    """Return a card's text, and its buttons' keys by their labels."""
    require(re.fullmatch(r"[\w@-]{1,128}", card["task_id"], re.ASCII), "invalid task_id", 42014)
    title, buttons = card.get("main_title", {}).get("title", ""), card.get("button_list", [])
    text = "\n".join(filter(None, (title, card.get("sub_title_text"))))
    require(text, "missing title", 41016)
    if card["card_type"] == "text_notice":
        is_linked = card.get("card_action", {}).get("type") in (1, 2)
        require(is_linked, "Template_Card card_action Missing or Invalid", 42045)
        return text, {}
    require(card["card_type"] == "button_interaction", "invalid card_type")
    require(1 <= len(buttons) <= 6, "invalid button size", 40016)
    keys = [each["key"] for each in buttons]
    require(len(set(keys)) == len(keys), "duplicate button key")
    require(all(len(key.encode()) <= 1024 for key in keys), "button key is too long")
    return text, {each["text"][:10]: each["key"] for each in buttons}


def encrypted(data):
    """Return a file as WeCom serves it, and its key, whose base64 lacks the padding."""
    key, padding = os.urandom(32), 32 - len(data) % 32
    encryptor = Cipher(algorithms.AES(key), modes.CBC(key[:16])).encryptor()
    served = encryptor.update(data + bytes([padding]) * padding) + encryptor.finalize()
    return served, base64.b64encode(key).decode().rstrip("=")
