"""Following Markdown far enough to know what is code."""

import re

_RUN = re.compile(r"`+|~+|[^`~]+")
# A span ends with its line, so a whole line without a fence changes nothing.
_LINE_WITHOUT_FENCE = re.compile(r"\n(?!.*(?:```|~~~)).*(?=\n)")


class CodeTracker:
    """Tracks whether Markdown that is fed in pieces of any size is inside code.

    A code span that is never closed ends with its line.
    """

    def __init__(self) -> None:
        self._run = ""
        self._run_length = 0
        self._run_opens_line = False
        self._line_is_blank = True
        self._fence = ""
        self._fence_length = 0
        self._on_fence_line = False
        self._span_length = 0

    @property
    def inside(self) -> bool:
        """Whether the last character read, if it was not a backtick or tilde, is code."""
        return bool(self._fence or self._span_length)

    def feed(self, text: str) -> None:
        for match in _RUN.finditer(_LINE_WITHOUT_FENCE.sub("", text) if "`" in text else text):
            run = match[0]
            if run[0] == self._run:
                self._run_length += len(run)
                continue
            if self._run:
                self._end_run()
            if run[0] in "`~":
                self._run, self._run_length = run[0], len(run)
                self._run_opens_line = self._line_is_blank
            _, newline, line = run.rpartition("\n")
            if newline:
                self._line_is_blank, self._on_fence_line, self._span_length = True, False, 0
            if line.strip():
                self._line_is_blank = False

    def _end_run(self) -> None:
        run, length, opens_line = self._run, self._run_length, self._run_opens_line
        self._run, self._run_length, self._run_opens_line = "", 0, False
        if self._fence:
            may_close = opens_line or self._on_fence_line
            if may_close and run == self._fence and length >= self._fence_length:
                self._fence = ""
        elif opens_line and length >= 3:
            self._fence, self._fence_length, self._on_fence_line = run, length, True
        elif run == "`" and self._span_length in (0, length):
            self._span_length = 0 if self._span_length else length


def ends_in_code(text: str) -> bool:
    """Return whether the last character of ``text`` is inside a code span or block."""
    tracker = CodeTracker()
    tracker.feed(text)
    return tracker.inside
