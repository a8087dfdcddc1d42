"""Showing a tool call to the owner who is asked about it. This reads files, so it blocks."""

import difflib
import json
import os
from collections.abc import Callable
from pathlib import Path

from ...core import Language, Phrase, ToolCall, escaped
from ...core.approvals import shell_command
from ...core.text.quoting import fenced

_LONGEST_SHOWN = 12_000
_LONGEST_COMPARED = 200_000
_MOST_LINES_COMPARED = 3000
_GAP = "\n@@\n"

_NOT_ALL_SHOWN = Phrase(
    "⚠️ {count:,} more characters are not shown.", "⚠️ 还有 {count:,} 个字符未显示。"
)
_CHANGES = Phrase("Changes {file}", "修改 {file}")
_CREATES = Phrase("Creates {file}", "新建 {file}")
_REPLACES = Phrase("Replaces all of {file}", "覆盖 {file} 的全部内容")
_SAME = Phrase("The text stays the same.", "内容不变。")


def preview(
    call: ToolCall,
    file: Path | None,
    project: Path,
    mask: Callable[[str], str],
    language: Language,
    *,
    is_private: bool,
) -> str:
    """Return a command as it is, a change to a file as a diff, and any other call as JSON.

    What a file holds now is shown only in a private chat, and only for a file of the project.
    """
    if file and (change := _change(call, file, is_private and file.is_relative_to(project))):
        heading, pairs = change
        name = str(file.relative_to(project) if file.is_relative_to(project) else file)
        title = heading(language, file=as_text(name))
        # Masked first, since a secret of several lines is no longer found between the signs.
        diffs = [_diff(mask(old), mask(new)) for old, new in pairs]
        if not any(diffs):
            return f"{title}\n{_SAME(language)}" if heading is _CHANGES else title
        return f"{title}\n{_block(_GAP.join(filter(None, diffs)), 'diff', language)}"
    shown = shell_command(call) or json.dumps(call.arguments, ensure_ascii=False, indent=1)
    return _block(mask(shown), "", language)


def asked_change(call: ToolCall, mask: Callable[[str], str]) -> str:
    """Return the change that a call asks for as a diff, without reading the file, or ""."""
    _, pairs = _change(call, None, may_read=False) or (None, [])
    return _GAP.join(filter(None, (_diff(mask(old), mask(new)) for old, new in pairs)))


def as_text(name: str) -> str:
    """Return a path as Markdown in which no character is markup or invisible."""
    return escaped(name if name.isprintable() else ascii(name))


def _change(
    call: ToolCall, file: Path | None, may_read: bool
) -> tuple[Phrase, list[tuple[str, str]]] | None:
    """Return a heading, and each old text with its new one, if the call is as pi's own are."""
    match call.name, dict(call.arguments):
        case "write", {"path": str(), "content": str(new), **others} if not others:
            if not (file and os.path.lexists(file)):
                return _CREATES, [("", new)]
            old = _text_of(file) if may_read else None
            return (_REPLACES, [("", new)]) if old is None else (_CHANGES, [(old, new)])
        case "edit", {"path": str(), "edits": [_, *_] as edits, **others} if not others:
            pairs = [pair for each in edits if (pair := _pair(each))]
            return (_CHANGES, pairs) if len(pairs) == len(edits) else None
    return None


def _pair(edit: object) -> tuple[str, str] | None:
    match edit:
        case {"oldText": str(old), "newText": str(new), **others} if not others:
            return old, new
    return None


def _text_of(file: Path) -> str | None:
    try:
        is_small = file.is_file() and file.stat().st_size <= _LONGEST_COMPARED
        return file.read_bytes().decode() if is_small else None
    except (OSError, UnicodeDecodeError):
        return None


def _diff(old: str, new: str) -> str:
    # With both final line breaks gone, only one that is added or removed shows, as an empty line.
    if (old.endswith("\n") or not old) and (new.endswith("\n") or not new):
        before, after = old.split("\n")[:-1], new.split("\n")[:-1]
    else:
        before, after = (text.split("\n") if text else [] for text in (old, new))
    if max(len(before), len(after)) > _MOST_LINES_COMPARED:  # Comparing is quadratic at worst.
        return "\n".join([*(f"+{line}" for line in after), *(f"-{line}" for line in before)])
    lines = list(difflib.unified_diff(before, after, lineterm="", n=2))[3:]
    return "\n".join(_GAP.strip() if line.startswith("@@") else line for line in lines)


def _block(text: str, kind: str, language: Language) -> str:
    block = fenced(text[:_LONGEST_SHOWN]).replace("\n", f"{kind}\n", 1)
    left_out = len(text) - _LONGEST_SHOWN
    return f"{block}\n{_NOT_ALL_SHOWN(language, count=left_out)}" if left_out > 0 else block
