"""How Feishu reads a card, and the errors with which it refuses one."""

import json
import re

from markdown_it import MarkdownIt

# "All standard Markdown except HTMLBlock, and some HTML", says the card documentation.
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("html_block")


class ApiError(Exception):
    def __init__(self, code, msg, status=400, headers=None):
        self.body, self.status, self.headers = {"code": code, "msg": msg}, status, headers


def bad_card(code, detail):
    return ApiError(
        230099, f"Failed to create card content, ext=ErrCode: {code}; ErrMsg: {detail}; "
    )


def read_card(card, max_tables=3):
    """The fields of a Shown."""
    if card.get("schema") != "2.0" or card.get("config", {}).get("update_multi") is False:
        raise bad_card(200621, "parse card json err")
    if len(json.dumps(card, ensure_ascii=False).encode()) > 30_000:
        raise ApiError(200860, "Card content exceeds limit")
    seen = {"text": "", "styles": [], "buttons": {}, "pings": False}
    for element in card["body"]["elements"]:
        match element:
            case {"tag": "markdown", "content": str(content)}:
                tokens = PARSER.parse(content)
                if sum(token.type == "table_open" for token in tokens) > max_tables:
                    raise bad_card(11310, "card table number over limit; ErrorValue: table")
                _read_blocks(tokens, seen)
            case {"tag": "div", "text": {"tag": "plain_text", "content": str(content)}}:
                seen["text"] += content
            case {"tag": "button", "behaviors": [{"type": "callback", "value": dict(value)}]}:
                seen["buttons"][element["text"]["content"]] = json.dumps(value)
            case _:
                raise bad_card(200861, "cards of schema V2 no longer support this capability")
    return seen | {"text": seen["text"].strip()}


def _read_blocks(tokens, seen):
    for token in tokens:
        if token.type in ("fence", "code_block"):
            seen["text"] += token.content
            seen["styles"].append(("code", token.content))
        elif token.type == "inline":
            _read_spans(token.children, seen)
            seen["text"] += "\n"


def _read_spans(tokens, seen):
    bold_from = []
    for token in tokens:
        match token.type:
            case "text":
                seen["text"] += token.content
            case "softbreak" | "hardbreak":
                seen["text"] += "\n"
            case "code_inline":
                seen["text"] += token.content
                seen["styles"].append(("code", token.content))
            case "strong_open":
                bold_from.append(len(seen["text"]))
            case "strong_close":
                seen["styles"].append(("bold", seen["text"][bold_from.pop() :]))
            case "link_open":
                if token.attrs["href"].startswith(("http://", "https://")):  # No other works.
                    seen["styles"].append(("link", token.attrs["href"]))
            case "html_inline":
                seen["pings"] |= bool(re.match(r"<at\b", token.content, re.I))
            case "image":
                raise bad_card(200570, "card contains invalid image keys")
