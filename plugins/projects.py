"""The command /project, which moves a chat to a folder and asks whether pi may trust it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import anyio
from pydantic import Field

from ..core import (
    NO,
    YES,
    ChatCommand,
    ConfigPath,
    ConversationError,
    Conversations,
    Handler,
    Message,
    Phrase,
    Plugin,
    PluginContext,
    PluginSettings,
    Project,
    Route,
    Sessions,
    Turn,
    chosen_option,
    escaped,
    hookimpl,
)

_DEFAULT = "default"
_MOST_LISTED = 30
_MOST_BUTTONS = 10
_LONGEST_PATH = 4096
_RECENT_ENTRIES = 20
_QUOTES = "\"'`“”‘’"
_PATH = re.compile(r"[/~]|\.\.?(/|$)")

_HELP = Phrase(
    "list the projects, or go to one by name or path; `/project -` goes back",
    "列出项目，或按名称或路径切换；`/project -` 回到上一个",
)
_HERE = Phrase(
    "📁 This chat works in **{name}**: {folder}", "📁 这个对话在 **{name}** 中工作：{folder}"
)
_HOW = Phrase(
    "Go to another with `/project NAME` or `/project PATH`.",
    "用 `/project 名称` 或 `/project 路径` 切换。",
)
_NO_ROOTS = Phrase(
    "To have folders offered by name, list their parents under `projects.roots` in the config.",
    "把上级文件夹写进配置的 `projects.roots`，就能按名称选择。",
)
_MORE = Phrase("- … and {count} more", "- …… 还有 {count} 个")
_UNKNOWN = Phrase("There is no project named {name}.", "没有名为 {name} 的项目。")
_SEVERAL = Phrase("Several projects go by {name}.", "有多个项目与 {name} 对应。")
_NO_EARLIER = Phrase("This chat has been in no other project.", "这个对话还没有去过其他项目。")
_CONTINUES = Phrase("The session goes on: {title}", "继续之前的会话：{title}")
_FRESH = Phrase("The session is new.", "这是一个新会话。")
_ASK = Phrase(
    "This folder has pi settings, skills, templates or extensions of its own, which can run code "
    "as you. Do you trust it? Answer yes or no. Until then, pi leaves them out.",
    "这个文件夹带有自己的 pi 设置、技能、模板或扩展，它们能以你的身份运行代码。"
    "信任它吗？请回答“是”或“否”。在此之前 pi 不会加载它们。",
)
_TRUSTED = Phrase(
    "pi now trusts this folder, in your terminal too.", "pi 现在信任这个文件夹，在终端里也一样。"
)
_UNTRUSTED = Phrase(
    "pi does not trust this folder, and leaves its resources out. `/project trust` changes that.",
    "pi 不信任这个文件夹，不会加载其中的资源。用 `/project trust` 可以更改。",
)


class ProjectSettings(PluginSettings):
    """The settings under ``projects``."""

    roots: list[ConfigPath] = Field([], description="Folders whose subfolders /project offers.")


class Projects:
    """The plugin. Its question on trust stays open for as long as only commands follow."""

    def __init__(self, context: PluginContext, settings: ProjectSettings) -> None:
        self._context = context
        self._roots = settings.roots

    @property
    def _sessions(self) -> Sessions:
        return self._context.services(Sessions)[0]  # type: ignore[type-abstract]

    @hookimpl
    def register_commands(self) -> list[ChatCommand]:
        return [ChatCommand(name="project", help=_HELP, run=self._run, owner_only=True)]

    @hookimpl
    def register_routes(self) -> list[Route]:
        return [Route(path="/api/projects", handle=self._in_roots, response=Any, in_openapi=False)]

    async def _in_roots(self, request: object) -> dict[str, list[str]]:
        """List the folders that ``projects.roots`` offers."""
        offered = await anyio.to_thread.run_sync(_offered, (), self._roots)
        return {"folders": [str(each) for each in offered.values() if each]}

    async def _run(self, turn: Turn, argument: str) -> str:
        try:
            return await self._project(turn, argument.strip().strip(_QUOTES)[:_LONGEST_PATH])
        except ConversationError as error:
            if error.cause != "invalid":
                raise
            return str(error)

    async def _project(self, turn: Turn, wanted: str) -> str:
        current, *earlier = used = await self._sessions.projects(turn)
        if wanted in ("-", "－", "—"):
            if not earlier:
                return _NO_EARLIER(turn.language)
            return await self._switch(turn, None if earlier[0].is_default else earlier[0].folder)
        if _PATH.match(wanted := re.sub("^～", "~", wanted)):
            return await self._switch(turn, current.folder / _expanded(wanted))
        known = await anyio.to_thread.run_sync(_offered, used, self._roots)
        if not wanted:
            others = {name: folder for name, folder in known.items() if name != _name(current)}
            return await self._show(turn, _here(current, turn), others)
        if wanted.casefold() == "trust" and wanted not in known:
            return await self._decide(True, turn)
        matches = _matching(known, wanted) or await anyio.to_thread.run_sync(self._below, wanted)
        if len(matches) == 1:
            return await self._switch(turn, *matches.values())
        lead = (_SEVERAL if matches else _UNKNOWN)(turn.language, name=escaped(wanted[:100]))
        near = {name: known[name] for name in get_close_matches(wanted[:100], known)}
        return await self._show(turn, lead, matches or near or known)

    def _below(self, wanted: str) -> dict[str, Path | None]:
        """Return the folders that a path such as ``group/app`` names within the roots."""
        with suppress(OSError, ValueError):
            return {str(r / wanted): r / wanted for r in self._roots if (r / wanted).is_dir()}
        return {}

    async def _show(self, turn: Turn, lead: str, projects: dict[str, Path | None]) -> str:
        """Say the list with its buttons, and return that nothing is left to say."""
        names, language = list(projects), turn.language
        lines = [f"- {escaped(name)}" for name in names[:_MOST_LISTED]]
        lines += [_MORE(language, count=len(names) - _MOST_LISTED)] if names[_MOST_LISTED:] else []
        parts = (lead, "\n".join(lines), _HOW(language), "" if self._roots else _NO_ROOTS(language))
        options = [f"/project {name}" for name in names[:_MOST_BUTTONS]]
        await self._context.say(turn, "\n\n".join(filter(None, parts)), options=options)
        return ""

    async def _switch(self, turn: Turn, folder: Path | None) -> str:
        session, language = await self._sessions.switch_project(turn, folder), turn.language
        project = (await self._sessions.projects(turn))[0]
        title = escaped(session.title)
        text = (
            f"{_here(project, turn)}\n\n{(_CONTINUES if title else _FRESH)(language, title=title)}"
        )
        asking = turn.message.id if project.trusted is None else None
        await self._context.storage.put(turn.message.session_key, asking)
        if not asking:
            return text if project.trusted else f"{text}\n\n{_UNTRUSTED(language)}"
        options = (YES(language), NO(language))
        await self._context.say(turn, f"{text}\n\n{_ASK(language)}", options=options)
        return ""

    @hookimpl
    async def claim_message(self, message: Message) -> Handler | None:
        if not message.owner or (trusted := _yes_or_no(message.text)) is None:
            return None
        if not (asked := await self._context.storage.get(message.session_key)):
            return None
        (conversations,) = self._context.services(Conversations)  # type: ignore[type-abstract]
        entries = await conversations.transcript(message.session_key, _RECENT_ENTRIES)
        own = [n for n, each in enumerate(entries) if each.message_id == asked]
        # One that was sent before the question was stored cannot be its answer.
        if not own or message.received_at < entries[own[-1]].time:
            return None
        since = takewhile(lambda each: each.message_id != message.id, entries[own[-1] :])
        is_open = all(e.role == "system" or (e.role, e.text[:1]) == ("user", "/") for e in since)
        return partial(self._decide, trusted) if is_open else None

    async def _decide(self, trusted: bool, turn: Turn) -> str:
        await self._sessions.set_trust(turn, trusted)
        await self._context.storage.put(turn.message.session_key, None)
        return (_TRUSTED if trusted else _UNTRUSTED)(turn.language)


def _yes_or_no(text: str) -> bool | None:
    for options in ((YES.en, NO.en), (YES.zh, NO.zh)):
        if chosen := chosen_option(text, options):
            return chosen == options[0]
    return None


def _expanded(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except (RuntimeError, ValueError):  # No user has that name, so it is reported as no folder.
        return Path(path)


def _name(project: Project) -> str:
    return _DEFAULT if project.is_default else project.folder.name or str(project.folder)


def _here(project: Project, turn: Turn) -> str:
    return _HERE(turn.language, name=escaped(_name(project)), folder=escaped(str(project.folder)))


def _offered(used: Sequence[Project], roots: Sequence[Path]) -> dict[str, Path | None]:
    """Return the projects by name, the last used first, and namesakes by path. This blocks."""
    named = [(each.folder.name, each.folder) for each in used if not each.is_default]
    for root in roots:
        with suppress(OSError):
            below = (each for each in root.iterdir() if each.name[0] != "." and each.is_dir())
            named += sorted((each.name, each.resolve()) for each in below)
    folders: dict[str, dict[Path, None]] = {_DEFAULT: {Path(): None}}
    for name, folder in named:
        if str(folder).isprintable():
            folders.setdefault(name, {})[folder] = None
    offered: dict[str, Path | None] = {
        name if len(namesakes) == 1 else str(folder): folder
        for name, namesakes in folders.items()
        for folder in namesakes
        if folder.is_absolute()
    }
    return offered | {_DEFAULT: None}


def _matching(known: dict[str, Path | None], wanted: str) -> dict[str, Path | None]:
    """Return the projects with that name, else with it in any case, else with it as a start."""
    if wanted in known:
        return {wanted: known[wanted]}
    folded = {name: Path(name).name.casefold() for name in known}
    same = {name: known[name] for name in known if folded[name] == wanted.casefold()}
    return same or {n: known[n] for n in known if folded[n].startswith(wanted.casefold())}


plugin = Plugin(id="projects", settings=ProjectSettings, config_key="projects", create=Projects)
