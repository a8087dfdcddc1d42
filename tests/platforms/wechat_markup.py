"""How the WeChat app draws a bot's text, as Tencent's client and its users' reports describe it."""

import re

_PIECE = re.compile(
    r"^(?P<fence>`{3,})[^`\n]*\n(?P<block>.*?)\n(?P=fence)$"
    r"|(?P<ticks>`+)(?P<code>[^\n]+?)(?<!`)(?P=ticks)(?!`)"
    r"|\*\*(?P<bold>[^\n]+?)\*\*"
    r"|(?P<mark>[*_]|~~)(?P<slanted>[^\s`][^\n`]*?)(?P=mark)"  # Even inside a word.
    r"|\[(?P<label>[^\]\n]*)\]\([^)\n]*\)"  # The address is lost.
    r"|(?P<url>https?://[^\s)_*]+)"
    r"|^\|(?: --- \|)+\n|^#{1,4} |</?[A-Za-z][^>\n]*>",
    re.MULTILINE | re.DOTALL,
)


def drawn(markup):
    """Return the text that a person sees, and its styles. A backslash escapes nothing."""
    styles = []

    def draw(found):
        if code := found["block"] or found["code"]:
            is_padded = found["code"] and "`" in code and code[0] == code[-1] == " "
            styles.append(("code", shown := code[1:-1] if is_padded else code))
            return shown
        if found["url"]:
            styles.append(("link", found["url"]))
            return found["url"]
        inner = _PIECE.sub(draw, found["bold"] or found["slanted"] or found["label"] or "")
        if found["bold"]:
            styles.append(("bold", inner))
        return inner

    return _PIECE.sub(draw, markup), styles
