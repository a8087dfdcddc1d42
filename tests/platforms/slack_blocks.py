"""What Slack makes of a message's text and blocks, and which ones it refuses."""

import html
import json
import re

from markdown_it import MarkdownIt

PARTS = {"rich_text_section", "rich_text_quote", "rich_text_preformatted"}
STYLES = {"bold", "italic", "strike", "code"}


# Slack's reader is not published. This stands for it: CommonMark, with GitHub's additions.
MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


class ApiError(Exception):
    """Its text is Slack's error code."""


def require(condition, code="invalid_blocks"):
    if not condition:
        raise ApiError(code)


def read(text="", blocks=None, parse="none", link_names="false", mrkdwn="true"):
    """The fields of a Shown."""
    require(text or blocks, "no_text")
    finds_names = parse != "none" or link_names in ("true", "1")
    pings = re.search(r"<!(channel|here|everyone|subteam)", text) or (
        finds_names and re.search(r"@(channel|here|everyone)\b", text)
    )
    shown = {"text": "", "styles": [], "buttons": {}, "pings": bool(pings)}
    if not blocks:
        bold = re.findall(r"(?<!\w)\*([^*\n]+)\*(?!\w)", text) if mrkdwn in ("true", "1") else []
        return shown | {"text": html.unescape(text), "styles": [("bold", each) for each in bold]}
    blocks = json.loads(blocks)
    require(len(blocks) <= 50)
    # Undocumented: github.com/slackapi/bolt-js/issues/2509 and 2867.
    require(len(json.dumps(blocks)) <= 13_200, "msg_blocks_too_long")
    require(sum(block["type"] == "table" for block in blocks) <= 1)
    lines = []
    for block in blocks:
        if block["type"] == "actions":
            shown["buttons"] |= _buttons(block["elements"])
        elif block["type"] == "markdown":
            lines.append(_markdown(block["text"], shown))
        elif block["type"] == "table":
            lines += ["\t".join(_cell(cell, shown) for cell in row) for row in block["rows"]]
        else:
            lines.append(_rich_text(block, shown))
    return shown | {"text": "\n".join(lines)}


def read_markdown(text):
    """The fields of a Shown, for the text of a stream."""
    shown = {"styles": [], "buttons": {}, "pings": False}
    return {"text": _markdown(text, shown).replace("\u2060", "").replace("\u200a", "")} | shown


def _markdown(text, shown):
    """Mentions and addresses are looked for everywhere, even in code and behind an escape."""
    require(0 < len(text) <= 12_000)
    lines = []
    for token in MARKDOWN.parse(text):
        if token.type in ("fence", "code_block"):
            lines.append(code := token.content.removesuffix("\n"))
            shown["styles"].append(("code", code))
        elif token.type == "inline":
            lines.append("".join(_spans(token.children, shown)))
    words = "\n".join(lines)
    shown["pings"] |= bool(re.search(r"<[!@]|@(channel|here|everyone)\b", words))
    shown["styles"] += [("link", url) for url in re.findall(r"\w+://\S+|www\.\w\S+", words)]
    return words


def _spans(tokens, shown):
    bold = False
    for token in tokens:
        bold = {"strong_open": True, "strong_close": False}.get(token.type, bold)
        if token.type == "link_open":
            shown["styles"].append(("link", token.attrs["href"]))
        elif token.content and (bold or token.type == "code_inline"):
            shown["styles"].append(("bold" if bold else "code", token.content.strip("\u2060")))
        yield "\n" if token.type.endswith("break") else token.content


def _cell(cell, shown):
    if cell["type"] == "raw_text":
        require(cell["text"])
        return cell["text"]
    return _rich_text(cell, shown)


def _rich_text(block, shown):
    require(block["type"] == "rich_text" and block["elements"])
    return "\n".join(_part(part, shown) for part in block["elements"])


def _buttons(buttons):
    require(len({each["action_id"] for each in buttons}) == len(buttons) <= 25)
    for each in buttons:
        require(each["type"] == "button" and each["text"]["type"] == "plain_text")
        require(0 < len(each["text"]["text"]) <= 75 and 0 < len(each["value"]) <= 2000)
    return {each["text"]["text"]: each["value"] for each in buttons}


def _part(part, shown):
    require(part["type"] in PARTS and part["elements"])
    text = ""
    for run in part["elements"]:
        if run["type"] in ("broadcast", "usergroup"):
            shown["pings"] = True
            continue
        require(run["type"] in ("text", "link") and set(run.get("style", ())) <= STYLES)
        require(words := run.get("text", run.get("url")))
        if run["type"] == "link":
            require(re.match(r"\w+:\S+$", run["url"]))
            shown["styles"].append(("link", run["url"]))
        shown["styles"] += [(s, words) for s in ("bold", "code") if run.get("style", {}).get(s)]
        text += words
    if part["type"] == "rich_text_preformatted":
        shown["styles"].append(("code", text))
    return text
