"""What the checkpoints plugin says."""

import os
from collections.abc import Mapping, Sequence

from ...core import Exchange, Language, Phrase, Turn, escaped, printable
from .git import Cause
from .listing import MAX_FILES
from .projects import TURN_SECONDS
from .records import KEPT_DAYS
from .store import MAX_FILE_BYTES, MAX_NEW_BYTES, Change

_NAMES_IN_LINE = 3
_NAMES_IN_SENTENCE = 10
_LONGEST_NAME = 60
_LONGEST_QUOTE = 50
_TOKEN_CHARACTERS = "".join(map(chr, range(33, 127)))
_FILE_MB, _NEW_MB = MAX_FILE_BYTES // 2**20, MAX_NEW_BYTES // 2**20

HELP_DIFF = Phrase("show what the last turn changed in the files", "查看上一轮对文件的改动")
HELP_UNDO = Phrase("take back the last turn and its changes to files", "撤销上一轮及其对文件的改动")
HELP_REDO = Phrase("bring back what was last undone", "恢复最近撤销的内容")

_FILE, _FILES = Phrase("1 file", "1 个文件"), Phrase("{count:,} files", "{count:,} 个文件")
_WITH_NAMES = Phrase("{text} ({names})", "{text}（{names}）")
_MORE = Phrase("{names} and {count:,} more", "{names}，另有 {count:,} 个")
_CHANGED = Phrase("{files} changed", "改动了 {files}")
_COMMA = Phrase(", ", "，")
_QUOTED_TURN = Phrase("the turn “{words}”", "“{words}”这一轮")
_DIFF_TITLE = Phrase("In {subject}: {summary}", "{subject}：{summary}")
_NOTHING_SHOWN = Phrase("no change that can be shown", "没有可显示的改动")
LAST_TURN = Phrase("the last turn", "上一轮")

_CAUSES: dict[Cause, Phrase] = {
    "no-git": Phrase("git is not installed where the gateway runs", "网关所在的机器没有安装 git"),
    "too-large": Phrase(
        f"the folder has over {MAX_FILES:,} files, or {_NEW_MB} MB of new ones, that no "
        ".gitignore leaves out",
        f"文件夹里未被 .gitignore 排除的文件超过 {MAX_FILES:,} 个，或新文件超过 {_NEW_MB} MB",
    ),
    "too-slow": Phrase(
        f"the folder is too large or too busy to read in {TURN_SECONDS} seconds",
        f"文件夹太大或太忙，无法在 {TURN_SECONDS} 秒内读完",
    ),
    "failed": Phrase("of an error ({detail})", "出现错误（{detail}）"),
}
CANNOT = Phrase("That cannot be done, because {cause}.", "无法执行，因为{cause}。")
NOT_TAKEN = Phrase(
    "No checkpoint was taken before that turn, because {cause}.",
    "那一轮之前没能建立检查点，因为{cause}。",
)
NOT_READ = Phrase(
    "That turn's changes cannot be worked out, because {cause}.",
    "无法确定那一轮的改动，因为{cause}。",
)
NO_CHECKPOINT = Phrase(
    "The last turn with tools has no checkpoint. Either they were refused, or it ran with /bash, "
    "in a terminal or in another folder, or it is too far back: checkpoints last up to "
    f"{KEPT_DAYS} days.",
    "最近用到工具的那一轮没有检查点：可能工具被拒绝了，"
    "或它是用 /bash、在终端或别的文件夹里运行的，"
    f"或时间太久（检查点最多保留 {KEPT_DAYS} 天）。",
)
ELSEWHERE = Phrase(
    "The copies of those files are not on this machine. Another node of the cluster has them, or "
    "they were deleted.",
    "这些文件的副本不在这台机器上：它们在集群的另一个节点上，或已被删除。",
)
LATE = Phrase(
    "The files were not looked at until some time after that turn, as happens after a crash, so "
    "its changes may include later ones.",
    "那一轮结束一段时间后才检查了文件（例如崩溃之后），所以其中可能混有之后的改动。",
)
NOT_IN_HISTORY = Phrase(
    "That turn is no longer in what the agent remembers, so only its files would change.",
    "助手的记忆里已经没有那一轮，所以只会改动文件。",
)

LATER_TURN = Phrase(
    "A later turn asked for tools too, but has no checkpoint.",
    "之后还有一轮请求过工具，但没有检查点。",
)
NO_CHANGES = Phrase(
    "No recent turn of this session has changed a file, apart from any that git ignores.",
    "这个会话最近没有改动过文件（被 git 忽略的文件不计）。",
)
NOT_CHANGED = Phrase(
    "{name} is not among the files that were changed. /diff shows them all.",
    "改动的文件里没有 {name}。发送 /diff 查看全部。",
)
NOT_SHOWN = Phrase(
    "Not shown, because they are large, or were ignored or among only ignored files: {names}",
    "以下文件太大、曾被忽略，或所在文件夹原本只有被忽略的文件，未显示：{names}",
)
CUT = Phrase("The diff is cut off after {mb} MB.", "差异在 {mb} MB 处被截断。")
IN_FILE = Phrase(
    "The diff is long, so it is in the file {path}. /diff NAME shows one file's changes.",
    "差异较长，已保存到文件 {path}。发送 /diff 文件名 可查看单个文件的改动。",
)
NOT_SAVED = Phrase(
    "The diff is long, and could not be saved: {cause}. /diff NAME shows one file's changes.",
    "差异较长，且未能保存：{cause}。发送 /diff 文件名 可查看单个文件的改动。",
)

NOTHING_TO_UNDO = Phrase("This session has no turn to take back.", "这个会话没有可撤销的内容。")
NOT_THE_LAST = Phrase(
    "Nothing was done, because that is not this session's last turn. It has been taken back "
    "already, or a later turn has to be taken back first, with /undo.",
    "未做任何改动，因为那不是这个会话的最后一轮：它已被撤销，或者要先用 /undo 撤销之后的轮次。",
)
NOT_KEPT = Phrase(
    f"That turn's changes are not kept. Checkpoints last up to {KEPT_DAYS} days.",
    f"没有保留那一轮的改动。检查点最多保留 {KEPT_DAYS} 天。",
)
NOTHING_TO_REDO = Phrase("This session has nothing to bring back.", "这个会话没有可恢复的内容。")
NO_ARGUMENT = Phrase(
    "Nothing was done, because there is no such question to confirm. /{command} by itself goes "
    "one turn at a time.",
    "没有需要这样确认的问题，因此未做任何改动。单独发送 /{command}，每次处理一轮。",
)
OUT_OF_DATE = Phrase(
    "Nothing was done, because that does not confirm things as they are now.",
    "这条确认与当前状态不符，因此未做任何改动。",
)
ABOUT_TO = {
    "undo": Phrase("This would take back {subject}.", "即将撤销{subject}。"),
    "redo": Phrase("This would bring back what was last replaced.", "即将恢复最近被替换的内容。"),
}
WOULD_REPLACE = Phrase("It would change {names}.", "将改动 {names}。")
CHANGED_SINCE = Phrase(
    "These have been changed since: {names}. Those changes would be replaced too, and /redo would "
    "bring them back.",
    "这些文件之后又被改过：{names}。那些改动也会被替换，可用 /redo 恢复。",
)
COMPANY = Phrase(
    "Another conversation is working in this folder, or was at the time, so some of the changes "
    "may be its own.",
    "另一个对话正在或当时也在这个文件夹里工作，其中一些改动可能是它做的。",
)
HISTORY_ONLY = Phrase(
    "The agent would forget the turn, but every file would stay as it is.",
    "助手会忘掉那一轮，但所有文件保持不变。",
)
CONFIRM = Phrase(
    "To go ahead, send `{answer}`. Otherwise nothing happens.",
    "要继续，请发送 `{answer}`；否则不会有任何改动。",
)
UNDONE = Phrase("Took back {subject}.", "已撤销{subject}。")
FILES_BACK = {
    "undo": Phrase("Undid the changes to {files}.", "已还原 {files}。"),
    "redo": Phrase("Brought back the changes to {files}.", "已恢复对 {files}的改动。"),
}
NO_FILES = Phrase("No file was touched.", "没有改动任何文件。")
HISTORY_BACK = {
    "undo": Phrase("The agent has forgotten the turn.", "助手已忘掉那一轮。"),
    "redo": Phrase("The agent remembers the turn again.", "助手已重新记起那一轮。"),
}
HISTORY_STAYS = Phrase(
    "The conversation stays as it is, so the agent does not know of this.",
    "对话记录保持不变，所以助手并不知道此事。",
)
HISTORY_FAILED = Phrase(
    "What the agent remembers could not be changed: {cause}.", "未能更改助手的记忆：{cause}。"
)
RECOVER = {
    "undo": Phrase("/redo brings it back.", "发送 /redo 可恢复。"),
    "redo": Phrase(
        "Another /redo brings back the changes that this has replaced.",
        "再发送一次 /redo 可恢复刚被替换的改动。",
    ),
}
NOT_RESTORED = Phrase("Could not put back {names}: {cause}.", "未能还原 {names}：{cause}。")
CHANGED_MEANWHILE = Phrase("changed just now by something else", "刚刚被其他程序改动")
NO_COPY = Phrase(
    "Not put back, because they are large, or were ignored or among only ignored files: {names}",
    "以下文件太大、曾被忽略，或所在文件夹原本只有被忽略的文件，未还原：{names}",
)
MAY_BE_MOVED = Phrase(
    "These are gone, and there is no copy to put back: {names}. If the turn renamed one, undoing "
    "it deletes the file under its new name, and only /redo brings that back.",
    "这些文件已不在原处，也没有可还原的副本：{names}。如果那一轮是给它改了名，"
    "撤销会删除改名后的文件，只有 /redo 能恢复。",
)
NO_FOLDER = Phrase(
    "The project's folder is missing, so nothing was done.", "项目的文件夹不存在，未做任何改动。"
)
NEVER_UNDONE = Phrase(
    f"Ignored files, files over {_FILE_MB} MB, commits and all else in .git, and effects outside "
    "this folder are never undone.",
    f"被忽略的文件、超过 {_FILE_MB} MB 的文件、提交等 .git 里的内容，"
    "以及这个文件夹之外的影响都不会被撤销。",
)


def cause(cause: Cause, detail: str, language: Language) -> str:
    """Return why a checkpoint failed, in words that follow "because"."""
    return _CAUSES[cause](language, detail=escaped(printable(detail)))


def joined(sentences: Sequence[str], language: Language) -> str:
    return ("" if language == "zh" else " ").join(sentences)


def shown(path: str) -> str:
    """Return a path as Markdown, whatever bytes it has."""
    return escaped(printable(os.fsencode(path).decode(errors="replace")))


def names(paths: Sequence[str], language: Language) -> str:
    first, rest = paths[:_NAMES_IN_SENTENCE], paths[_NAMES_IN_SENTENCE:]
    listed = ("、" if language == "zh" else ", ").join(map(shown, first))
    return _MORE(language, names=listed, count=len(rest)) if rest else listed


def files(count: int, paths: Sequence[str], language: Language) -> str:
    """Return a number of files, with their names if any are given."""
    text = (_FILE if count == 1 else _FILES)(language, count=count)
    return _WITH_NAMES(language, text=text, names=names(paths, language)) if paths else text


def turn_name(exchange: Exchange | None, language: Language) -> str:
    """Return the words by which a person can tell which turn is meant."""
    words = " ".join(printable(exchange.text).split()) if exchange else ""
    # Whole words only, since the beginning of a secret would not be masked.
    if len(words) > _LONGEST_QUOTE:
        words = words[:_LONGEST_QUOTE].rstrip(_TOKEN_CHARACTERS).rstrip() + "…"
    return _QUOTED_TURN(language, words=escaped(words)) if words.strip("…") else LAST_TURN(language)


def changed_line(changes: Mapping[str, Change], turn: Turn) -> str:
    """Return the line that ends a turn. Only an owner in a direct chat is told the files' names."""
    message, language = turn.message, turn.language
    is_short = len(changes) <= _NAMES_IN_LINE and max(map(len, changes)) <= _LONGEST_NAME
    paths = [*changes] if is_short and message.owner and not message.group else []
    summary = _summary(changes, paths, language)
    return f"{summary} · /diff" if message.owner else summary


def diff_title(changes: Mapping[str, Change], exchange: Exchange | None, language: Language) -> str:
    summary = _summary(changes, [], language) if changes else _NOTHING_SHOWN(language)
    return _DIFF_TITLE(language, subject=turn_name(exchange, language), summary=summary)


def _summary(changes: Mapping[str, Change], paths: Sequence[str], language: Language) -> str:
    text = _CHANGED(language, files=files(len(changes), [], language))
    if paths:
        text = _WITH_NAMES(language, text=text, names=names(paths, language))
    added = sum(each.added for each in changes.values())
    removed = sum(each.removed for each in changes.values())
    return f"{text}{_COMMA(language)}+{added:,} −{removed:,}" if added or removed else text
