"""Finding where a bare web address ends, also in Chinese, which has no space to end it."""

import re
from collections.abc import Iterator

_LONGEST = 8000
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
_START = re.compile(r"https?://(?=[\w\[])", re.IGNORECASE)
# It ends at a space, a quotation mark, full-width punctuation or an emoji.
_RUN = re.compile(
    r'[^\s<>"`\\«»\x00-\x1f\x7f\u200b-\u2012\u2014-\u2bff\u3000-\u3004\u3008-\u303f'
    rf"\ufe00-\uffff\U0001f000-\U0001faff]{{1,{_LONGEST}}}"
)
_HOST = re.compile(r"[^/?#]*")
_WORDS = re.compile(rf"[{_CJK}][{_CJK}\d]*")
_MORE_ADDRESS = re.compile(r"[/_#=&-][\w%(]|[.?][A-Za-z0-9]|/")
_TITLES = re.compile(r"/(?:wiki|item)/")
_DEVELOPMENT_ROOT = re.compile(r"(?:localhost|[\d.]+|[^/]*:\d+)/")
_BRACKET = re.compile(r"[()\[\]{}]")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def find_urls(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each http or https address in plain text.

    An address keeps its Chinese and its paired brackets, but not the punctuation or the Chinese
    prose that follows it.
    """
    end = 0
    while scheme := _START.search(text, end):
        rest = _without_prose(text, scheme.end())
        rest = _without_lone_bracket(rest).rstrip(".,;:!?*'~|")
        end = scheme.end() + len(rest)
        if rest:
            yield scheme.start(), end


def _without_prose(text: str, start: int) -> str:
    """Return the address that follows a scheme, up to the first Chinese that reads as prose."""
    following = _START.search(text, start, start + _LONGEST)
    # One address may hold another, as an archive's does, but only after a slash or an equals sign.
    while following and text[following.start() - 1] in "/=":
        following = _START.search(text, following.end(), start + _LONGEST)
    run = _RUN.match(text, start, following.start() if following else len(text))
    rest = run[0] if run else ""
    path_start = len(_HOST.findall(rest)[0])
    is_title, name_end = _TITLES.match(rest, path_start), 0
    for words in _WORDS.finditer(rest):
        at, before = words.start(), rest[words.start() - 1]
        if at < path_start:
            is_prose = at > 0 and not rest.startswith(".", words.end(), path_start - 1)
        elif before in ",;!)]":
            is_prose = True
        elif is_title or _MORE_ADDRESS.match(rest, words.end()):
            is_prose = False
        elif before in "/=_-#+&" or rest.endswith("_(", 0, at):
            is_prose = bool(_DEVELOPMENT_ROOT.fullmatch(rest, 0, at))
        else:  # It is prose after "docs", but not in a name that is Chinese already, as "卡拉OK机".
            is_prose = not name_end or any(mark in rest[name_end:at] for mark in "/.?&")
        if is_prose:
            return rest[:at]
        name_end = words.end()
    return rest


def _without_lone_bracket(rest: str) -> str:
    opened: list[re.Match[str]] = []
    for bracket in _BRACKET.finditer(rest):
        if bracket[0] in _CLOSERS:
            opened.append(bracket)
        elif opened and _CLOSERS[opened[-1][0]] == bracket[0]:
            opened.pop()
        else:
            return rest[: (opened[0] if opened else bracket).start()]
    return rest[: opened[0].start()] if opened else rest
