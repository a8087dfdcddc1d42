"""The commands /sessions, /resume, /name and /fork."""

from collections.abc import Awaitable, Callable, Sequence
from unicodedata import normalize

from ..core import (
    ChatCommand,
    ConversationError,
    Phrase,
    Plugin,
    PluginContext,
    PluginSettings,
    Sessions,
    SessionSummary,
    Turn,
    escaped,
    hookimpl,
)

_MOST_LISTED = 15
_MOST_BUTTONS = 8
_BUTTON_TITLE_LENGTH = 24

_HELP = {
    "sessions": Phrase("list this project's sessions", "列出这个项目的会话"),
    "resume": Phrase("go back to a session, by number or title", "按编号或标题回到某个会话"),
    "name": Phrase("give this session a title", "给这个会话起个标题"),
    "fork": Phrase("go on in a copy of this session", "在这个会话的副本中继续"),
}
_UNTITLED = Phrase("(new)", "（新会话）")
_CURRENT = Phrase("current", "当前")
_TERMINAL = Phrase("terminal", "终端")
_HOW = Phrase("Go back to one with `/resume NUMBER`.", "用 `/resume 编号` 回到某个会话。")
_MORE = Phrase(
    "{count} more are not shown; `/sessions WORDS` searches the titles.",
    "还有 {count} 个未显示；`/sessions 关键词` 可以搜索标题。",
)
_NO_MATCH = Phrase("No session goes by {words}.", "没有与 {words} 对应的会话。")
_SEVERAL = Phrase("Several sessions go by {words}.", "有多个会话与 {words} 对应。")
_ALREADY = Phrase("This is the current session: {title}", "这就是当前会话：{title}")
_RESUMED = Phrase("↩️ Back in the session: {title}", "↩️ 已回到会话：{title}")
_COPIED = Phrase(
    "↩️ Carrying on from your terminal: {title}\n\nThis is a copy, so the terminal's session stays "
    "as it is. `pi-gateway attach` opens this one in a terminal.",
    "↩️ 接着终端里的会话继续：{title}\n\n这是一份副本，终端里的会话保持原样。"
    "用 `pi-gateway attach` 可以在终端打开这个会话。",
)
_NAME_HOW = Phrase("Give the title too: `/name TITLE`.", "请同时给出标题：`/name 标题`。")
_NAMED = Phrase("This session is now called: {title}", "这个会话现在叫：{title}")
_FORKED = Phrase(
    "🌿 Now in a copy: {title}\n\nThe original stays in /sessions. Both share the project's files.",
    "🌿 已进入副本：{title}\n\n原会话仍在 /sessions 中。两者共用项目的文件。",
)
_NOT_FOR_GUESTS = Phrase(
    "A guest cannot see or change a group's sessions.", "访客不能查看或更改群聊的会话。"
)

_Run = Callable[[Turn, str], Awaitable[str]]


class SessionCommands:
    """The plugin. A number means the session that had it in the list that the chat last saw.

    ``#`` and the end of a session's id name it for good, which a page needs.
    """

    def __init__(self, context: PluginContext, settings: PluginSettings) -> None:
        self._context = context

    @property
    def _sessions(self) -> Sessions:
        return self._context.services(Sessions)[0]  # type: ignore[type-abstract]

    @hookimpl
    def register_commands(self) -> list[ChatCommand]:
        runs = (self._list, self._resume, self._name, self._fork)
        return [
            ChatCommand(name=name, help=help, run=_guarded(run))
            for (name, help), run in zip(_HELP.items(), runs, strict=True)
        ]

    async def _list(self, turn: Turn, words: str) -> str:
        found = _containing(await self._sessions.sessions(turn), words)
        if not found:
            return _NO_MATCH(turn.language, words=escaped(words[:100]))
        return await self._show(turn, found)

    async def _show(self, turn: Turn, found: Sequence[SessionSummary], lead: str = "") -> str:
        """Say the list with its buttons, and return that nothing is left to say."""
        shown, language = found[:_MOST_LISTED], turn.language
        await self._context.storage.put(turn.message.session_key, [each.id for each in shown])
        lines = "\n".join(f"{n}. {_line(each, turn)}" for n, each in enumerate(shown, 1))
        more = _MORE(language, count=len(found) - len(shown)) if found[_MOST_LISTED:] else ""
        options = [
            f"/resume {n} {each.title[:_BUTTON_TITLE_LENGTH]}".strip()
            for n, each in enumerate(shown, 1)
            if not each.current
        ]
        parts = (lead, lines, more, _HOW(language) if options else "")
        text = "\n\n".join(filter(None, parts))
        await self._context.say(turn, text, options=options[:_MOST_BUTTONS])
        return ""

    async def _resume(self, turn: Turn, words: str) -> str:
        found = await self._sessions.sessions(turn)
        if not words:
            return await self._show(turn, found)
        by_id = [each for each in found if words == f"#{each.id.rpartition('-')[2]}"]
        matches = by_id or await self._numbered(turn, found, words) or _titled(found, words)
        if len(matches) != 1:
            lead = (_SEVERAL if matches else _NO_MATCH)(turn.language, words=escaped(words[:100]))
            return await self._show(turn, matches or found, lead)
        if (chosen := matches[0]).current:
            return _ALREADY(turn.language, title=_title(chosen, turn))
        resumed = await self._sessions.resume(turn, chosen.id)
        answer = _COPIED if chosen.in_terminal else _RESUMED
        return answer(turn.language, title=_title(resumed, turn))

    async def _numbered(
        self, turn: Turn, found: Sequence[SessionSummary], words: str
    ) -> list[SessionSummary]:
        """Return the session of a number, which a button follows with the start of the title."""
        number, _, start = _folded(words).partition(" ")
        if not (number.isdecimal() and len(number) < 5 and int(number)):
            return []
        ids = [each.id for each in found]
        seen = await self._context.storage.get(turn.message.session_key)
        if isinstance(seen, list) and any(id in seen for id in ids):  # Or it was another project's.
            ids = list(map(str, seen))
        wanted = ids[int(number) - 1 : int(number)]
        return [e for e in found if e.id in wanted and _folded(e.title).startswith(start)]

    async def _name(self, turn: Turn, title: str) -> str:
        if not title:
            return _NAME_HOW(turn.language)
        return _NAMED(turn.language, title=_title(await self._sessions.rename(turn, title), turn))

    async def _fork(self, turn: Turn, title: str) -> str:
        fork = await self._sessions.fork(turn)
        fork = await self._sessions.rename(turn, title) if title else fork
        return _FORKED(turn.language, title=_title(fork, turn))


def _guarded(run: _Run) -> _Run:
    """Wrap a command so that it refuses a group's guests, and answers with any other refusal."""

    async def guarded(turn: Turn, words: str) -> str:
        if turn.message.group and turn.message.guest:
            return _NOT_FOR_GUESTS(turn.language)
        try:
            return await run(turn, words.strip())
        except ConversationError as error:
            if error.cause != "invalid":
                raise
            return str(error)

    return guarded


def _folded(text: str) -> str:
    return " ".join(normalize("NFKC", text[:200]).casefold().split())


def _containing(sessions: Sequence[SessionSummary], words: str) -> list[SessionSummary]:
    wanted = _folded(words).split()
    return [each for each in sessions if all(word in _folded(each.title) for word in wanted)]


def _titled(sessions: Sequence[SessionSummary], words: str) -> list[SessionSummary]:
    """Return the sessions with that title, or else those whose titles have all those words."""
    exact = [each for each in sessions if _folded(each.title) == _folded(words)]
    # A number that is not in the list is a slip, and no search for the titles with that digit.
    return exact or ([] if words.isdecimal() else _containing(sessions, words))


def _title(session: SessionSummary, turn: Turn) -> str:
    return escaped(session.title) or _UNTITLED(turn.language)


def _line(session: SessionSummary, turn: Turn) -> str:
    facts = (
        f"**{_title(session, turn)}**" if session.current else _title(session, turn),
        f"{session.last_active:%Y-%m-%d %H:%M}" if session.last_active else "",
        _CURRENT(turn.language) if session.current else "",
        _TERMINAL(turn.language) if session.in_terminal else "",
    )
    return " · ".join(filter(None, facts))


plugin: Plugin[PluginSettings] = Plugin(id="sessions", create=SessionCommands)
