"""Holding back, while a message streams, whatever could still turn out to be the token."""

import re
from enum import Enum, auto

from .token import (
    MAX_LABEL_LENGTH,
    OPENING_BRACKETS,
    SENTENCE_ENDS,
    SPACE,
    WORD,
    WRAPPING,
    WRAPPING_ALONE,
    ends_sentence,
    without_opening_lines,
)

# A token matters only at the edges of a message. Once the start is past, all is therefore shown up
# to the last character, or long word, that can be neither a part of the token nor its wrapping.
_UP_TO_LAST_WORD = re.compile(
    f".*(?:[^{re.escape(WRAPPING + WORD + WORD.upper())}{SENTENCE_ENDS}]|[A-Za-z]{{8}})", re.DOTALL
)
_MORE_SPACE = re.compile(f"(?<=[{SPACE}])[{SPACE}]+(?=[{SPACE}])")


class _Position(Enum):
    """Where the held text begins, which decides what forms the token may take there."""

    START = auto()
    LINE = auto()
    AFTER_SENTENCE = auto()
    IN_SENTENCE = auto()


class SilentPreview:
    """Keeps the silence token out of a streaming preview.

    What has been shown is always a prefix of ``visible_text`` of the whole message, however the
    message goes on. Each character is decided once, so the cuts between deltas cannot matter.
    """

    def __init__(self) -> None:
        self._position = _Position.START
        self._held: list[str] = []
        self._marks = ""  # The last few held characters that are not spaces.
        self._matched = 0
        self._label_length = 0

    def feed(self, text: str) -> str:
        """Take the next piece of the reply, and return the text that is now safe to show."""
        shown, index = [], 0
        words_end = words.end() if (words := _UP_TO_LAST_WORD.match(text)) else 0
        while index < len(text):
            if index < words_end and self._position is not _Position.START:
                shown += [self._release(), text[index:words_end]]
                index, self._position = words_end, _Position.IN_SENTENCE
            elif self._held and (space := _MORE_SPACE.match(text, index)):
                self._hold_space(space[0])
                index = space.end()
            else:
                shown.append(self._step(text[index]))
                index += 1
        return "".join(shown)

    def _step(self, character: str) -> str:
        if self._could_be_token(character):
            if character in SPACE:
                self._hold_space(character)
            else:
                self._held.append(character)
                self._marks = self._marks[-2:] + character
            return ""
        shown = self._release()
        self._position = (
            _Position.AFTER_SENTENCE if ends_sentence(character) else _Position.IN_SENTENCE
        )
        return shown + (self._step(character) if character in SPACE else character)

    def _hold_space(self, space: str) -> None:
        self._held.append(space)
        if "\n" in space and self._position is not _Position.START:
            self._position = _Position.LINE

    def _release(self) -> str:
        held = "".join(self._held)
        self._held, self._marks, self._matched, self._label_length = [], "", 0, 0
        return without_opening_lines(held) if self._position is _Position.START else held

    def _could_be_token(self, character: str) -> bool:
        if self._position is _Position.IN_SENTENCE:
            return character in SPACE
        if self._matched:
            if character == "\\" and WORD[self._matched] == "_":
                return True
            if character.lower() != WORD[self._matched]:
                return False
            self._matched = (self._matched + 1) % len(WORD)
            return True
        if self._position is _Position.START and self._continues_label(character):
            return True
        if character in "Nn":
            self._matched = 1
            bracketed = self._marks.endswith(tuple(OPENING_BRACKETS))
            return bracketed or self._position is not _Position.AFTER_SENTENCE
        return character in (
            WRAPPING_ALONE + "{}:" if self._position is _Position.START else WRAPPING
        )

    def _continues_label(self, character: str) -> bool:
        """Return whether a character continues a code fence's language or a JSON object's key."""
        opens = self._marks.endswith(("{", '{"', "{'")) or (
            self._marks in ("```", "~~~") and self._held[-1] not in SPACE
        )
        is_word = character.isalnum() or character in "_-"
        if is_word and (opens or self._label_length):
            self._label_length += 1
        else:
            self._label_length = 0
        return 0 < self._label_length <= MAX_LABEL_LENGTH
