"""Taking the bot's mention out of a group message.

WeCom leaves it in the text as ``@name``. The name may hold spaces, and WeCom tells neither the name
nor where it ends.
"""

import re
from collections.abc import Container
from itertools import takewhile

from .recent import Recent

# Some of WeCom's apps end a mention with a space of a kind of its own.
_MARKED_END = re.compile(r"@[^@\n\u2005]{1,64}\u2005\s*")
_BEFORE_COMMAND = re.compile(r"(@[^@/\n]{1,64}?)(\s*)(?=/([\w:-]+)(?:\s|$))")
_AFTER_COMMAND = re.compile(r"(/[^@]*)\s@[^@\n]{1,64}")
_FIRST_WORD = re.compile(r"@[\w.-]+(?:\s+|$)")
_MOST_WORDS = 4
_MOST_NAMES = 20


class Mentions:
    """Removes mentions, and learns from them how long the bot's name can be.

    A group passes on only what mentions the bot. So where a message has one ``@``, at its start,
    the name is among the words with which all such messages have begun. That tells
    ``@My Bot /new``, which is a command, from ``@Bot Explain /new``, which is not.
    """

    def __init__(self) -> None:
        self._longest = Recent[list[str]](_MOST_NAMES)
        """The most words that the name can have, by its first word."""
        self._name = ""
        """What stood before the latest command."""

    def removed_from(self, text: str, commands: Container[str]) -> str:
        """Return a text without the mention, or with whatever may not be part of that."""
        text = text.strip()
        if found := _AFTER_COMMAND.fullmatch(text):
            return found[1].rstrip()
        if not text.startswith("@"):
            return text
        if is_only_mention := text.count("@") == 1:
            self._learn(text.split(maxsplit=_MOST_WORDS)[:_MOST_WORDS])
        if found := _MARKED_END.match(text):
            rest = text[found.end() :]
            return rest if is_only_mention or rest.startswith("/") else text
        found = _BEFORE_COMMAND.match(text)
        if found and self._is_name(found[1].split(), found[2], found[3] in commands):
            self._name = found[1]
            return text[found.end() :]
        if not is_only_mention:
            return text
        if (
            self._name
            and f"{text} ".startswith(f"{self._name} ")
            and self._fits(self._name.split())
        ):
            return text.removeprefix(self._name).lstrip()
        return _FIRST_WORD.sub("", text, count=1)

    def _learn(self, words: list[str]) -> None:
        pairs = zip(words, self._longest.get(words[0], words), strict=False)
        self._longest[words[0]] = [word for word, _ in takewhile(lambda p: p[0] == p[1], pairs)]

    def _fits(self, words: list[str]) -> bool:
        return (
            len(words) <= _MOST_WORDS and self._longest.get(words[0], words)[: len(words)] == words
        )

    def _is_name(self, words: list[str], gap: str, is_known_command: bool) -> bool:
        if len(words) == 1:
            return bool(gap) or is_known_command
        looks_so = all(word.isalnum() and not word.islower() for word in words[1:])
        return bool(gap) and is_known_command and looks_so and self._fits(words)
