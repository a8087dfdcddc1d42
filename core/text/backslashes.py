"""Telling the backslashes of paths and regular expressions from Markdown's escapes."""

import re

ESCAPE = re.compile(
    r"""\\[\\`*_\[\]<>~|&]
    | (?<![A-Za-z0-9])\\[-+=\#!]        # before what could open a block or a picture
    | (?<=\d)\\[.)](?!\S)               # after what could number a list
    | (?<=\])\\[:(]                     # after what could label a link
    | \\\$(?=\d)                        # before a price
    """,
    re.VERBOSE,
)
"""The escapes that writers of Markdown have a use for. CommonMark allows many more."""

_WORD = re.compile(r"(?:\\\S|[^\s`，。；：、（）])++")
_PATH_OR_PATTERN = re.compile(
    r"""(?<![\w\\:])\\\\\w[\w.$-]++(?!\\\\)     # \\server
    | ^\^ | \.\+ | \.\*[^*] | (?<!\\)\][+{]     # a regular expression
    | ¯\\                                       # a shrug
    """,
    re.VERBOSE,
)
# Only a word's first backslash counts, since the second of "\*a\*" follows a name too.
_AFTER_FOLDER = re.compile(
    r"""[^\\]*+ (?<=[\w%.~)}\u0300-\u1dff]) \\ (?:
        _++\w                                   # docs\_build
      | \*(?![\w(\\]|\*\*)                      # logs\*.txt, but not 2\*3
      | \*\w++(?:\*|\.[A-Za-z])                 # logs\*old.txt
      | [\[<][^\\\]>]++[\]>](?!\()              # app\[id], but not list\[0\]
      | \|\w                                    # grep's this\|that
      | (?<=[A-Za-z]%\\)                        # anything after %TEMP%
    )""",
    re.VERBOSE,
)
# The range adds the combining marks of scripts such as Hindi and Thai, which \w leaves out.
_NAME = r"[\w.()\u0300-\u1dff-]++"
# Its folders may have spaces in their names, so it is not one word.
_DRIVE_PATH = re.compile(rf"\b[A-Za-z]:\\(?!\\)(?:{_NAME}(?: {_NAME}){{0,3}}\\)*+")


def literal_backslashes(text: str) -> set[int]:
    r"""Return the positions of the backslashes that stand for themselves.

    A word is judged as a whole: the ``\s`` of ``\\nas\share`` escapes nothing, so the two
    backslashes before it are no escape either.
    """
    if "\\" not in text:
        return set()
    words = [word for word in _WORD.finditer(text) if "\\" in word[0] and _is_literal(word[0])]
    spans = (range(*found.span()) for found in (*words, *_DRIVE_PATH.finditer(text)))
    return {position for span in spans for position in span if text[position] == "\\"}


def _is_literal(word: str) -> bool:
    is_path_or_pattern = _PATH_OR_PATTERN.search(word) or _AFTER_FOLDER.match(word)
    return bool(is_path_or_pattern) or "\\" in ESCAPE.sub("", word)
