"""What a person sees of the HTML and the rich messages that a bot sends to Telegram."""

import re
from html.parser import HTMLParser
from urllib.parse import urlsplit

TAGS = {"b", "strong", "i", "em", "u", "ins", "s", "strike", "del"}
TAGS |= {"a", "code", "pre", "blockquote"}


class ApiError(Exception):
    def __init__(self, code, description, **parameters):
        self.body = {"ok": False, "error_code": code, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


def bad(description, **parameters):
    return ApiError(400, f"Bad Request: {description}", **parameters)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def link_to(url):
    """The style that TDLib makes of a link: none if its host has no dot, and never a mail link."""
    if url.startswith("mailto:"):
        return [("link", f"http://{url.rpartition('@')[2]}/")]
    return [("link", url)] if "." in urlsplit(url.replace("[", "").replace("]", "")).netloc else []


class Entities(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.text, self.styles, self.open = "", [], []
        self.feed(markup)
        self.close()
        if self.open or re.search(r"<(?![a-z/])", markup):
            raise bad("can't parse entities: Can't find end tag corresponding to start tag")

    def handle_starttag(self, tag, attributes):
        if tag not in TAGS:
            raise bad(f'can\'t parse entities: Unsupported start tag "{tag}"')
        self.open.append((tag, len(self.text), dict(attributes)))

    def handle_endtag(self, tag):
        if not self.open or self.open[-1][0] != tag:
            raise bad("can't parse entities: Unmatched end tag")
        _, start, attributes = self.open.pop()
        if tag == "a":
            self.styles += link_to(attributes["href"])
        elif style := {"b": "bold", "code": "code"}.get(tag):
            self.styles.append((style, self.text[start:]))

    def handle_data(self, data):
        self.text += data


class Rich:
    """A rich message's text and styles. A table's cells are set apart by tabs."""

    def __init__(self, message):
        self.styles = []
        self.text = self._blocks(message["blocks"])

    def _blocks(self, blocks):
        return "\n".join(map(self._block, blocks))

    def _block(self, block):
        match block["type"]:
            case "table":
                if any(len(row) > 20 for row in block["cells"]):
                    raise bad("too many table columns")
                rows = (
                    [self._text(cell.get("text", "")) for cell in row] for row in block["cells"]
                )
                return "\n".join(map("\t".join, rows))
            case "list":
                return "\n".join(
                    f"{item.get('value', '•')} {self._blocks(item['blocks'])}"
                    for item in block["items"]
                )
            case "pre":
                self.styles.append(("code", block["text"]))
        return self._blocks(block.get("blocks", [])) + self._text(block.get("text", ""))

    def _text(self, text):
        if not isinstance(text, dict):
            return text if isinstance(text, str) else "".join(map(self._text, text))
        inner = self._text(text["text"])
        if text["type"] == "url":
            self.styles += link_to(text["url"])
        elif text["type"] in ("bold", "code"):
            self.styles.append((text["type"], inner))
        return inner
