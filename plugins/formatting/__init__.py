"""Response modes: exact statuses for developers, and plain or polished ones for everyone else."""

import time
from functools import partial

import anyio

from ...core import (
    API,
    Activity,
    ChatCommand,
    Language,
    Phrase,
    Plugin,
    PluginContext,
    ResponseMode,
    Result,
    Turn,
    Wording,
    hookimpl,
)
from . import developer
from .plain import format_activity
from .polish import Polisher
from .reporter import SCENARIOS, Reporter
from .settings import ResponseSettings

_HELP = Phrase(
    "choose how progress is shown: `user` or `developer`",
    "选择进度的显示方式：`user` 或 `developer`",
)
_MODE = Phrase(
    "Progress is shown in `{mode}` mode. Owners change it with `/mode user`, `/mode developer` or "
    "`/mode default`.",
    "进度以 `{mode}` 模式显示。"
    "所有者可用 `/mode user`、`/mode developer` 或 `/mode default` 更改。",
)
_MODE_SET = Phrase("Progress is now shown in `{mode}` mode.", "进度现在以 `{mode}` 模式显示。")
_NO_SUCH_MODE = Phrase("That is not a mode, so nothing changed.", "没有这个模式，未作更改。")
_HIDDEN = Phrase(
    "The mode is `{mode}`, but this chat shows no progress while concise mode, or a plugin like "
    "it, is on. The setting is `plugins.config.concise-mode.enabled`.",
    "当前模式是 `{mode}`，但简洁模式（或类似的插件）开启时，这个对话不显示进度。"
    "对应的设置是 `plugins.config.concise-mode.enabled`。",
)
_CHOICES: dict[str, ResponseMode | None] = {
    **dict.fromkeys(("user", "用户"), "user"),
    **dict.fromkeys(("developer", "dev", "开发者"), "developer"),
    **dict.fromkeys(("default", "默认")),
}


class Formatting:
    """The plugin that words statuses for each conversation's response mode, and adds ``/mode``."""

    def __init__(self, context: PluginContext, settings: ResponseSettings) -> None:
        self._context = context
        self._settings = settings
        self._polisher = Polisher(context, settings)
        self._reporter = Reporter(context, settings)

    @hookimpl
    async def run_in_background(self) -> None:
        await self._polisher.serve()

    @hookimpl
    async def register_commands(self) -> list[ChatCommand]:
        return [ChatCommand(name="mode", help=_HELP, run=self._choose_mode, immediate=True)]

    @hookimpl
    async def choose_language(self) -> Language | None:
        return None if self._settings.language == "auto" else self._settings.language

    @hookimpl
    async def format_status(self, turn: Turn, activity: Activity) -> Wording | None:
        if await self._mode(turn) == "developer":
            return developer.format_activity(activity)
        if (plain := format_activity(activity, turn.language)) is None:
            return None
        # A model's rewording could hide that it is the person who has to act.
        if not self._settings.enable_polish or activity.kind == "approval":
            return Wording(plain.full_text)
        deadline = anyio.current_time() + self._settings.polish_timeout_ms / 1000
        if activity.milestone and activity.kind in SCENARIOS:
            polish = partial(self._reporter.write, turn, activity, plain, deadline)
        else:
            polish = partial(self._polisher.polish, turn, activity.kind, plain, deadline)
        return Wording(plain.full_text, polish=polish)

    @hookimpl
    async def turn_ended(self, turn: Turn, result: Result) -> None:
        """Send a closing note after a long turn, since editing a preview notifies nobody."""
        ms = round((time.time() - turn.prompted_at) * 1000)
        is_long = turn.steps and ms >= self._settings.long_turn_ms
        in_chat = turn.streams and turn.message.address.channel != API
        if is_long and in_chat and result.outcome == "answered":
            self._polisher.start_soon(self._send_closing_note, turn, result, ms)

    async def _send_closing_note(self, turn: Turn, result: Result, ms: int) -> None:
        facts = {"task": turn.message.text[:300], "result": result.messages[-1][:600]}
        numbers = {"steps": turn.steps, "ms": ms}
        activity = Activity(
            "task_status", {"status": "completed", **facts, **numbers}, milestone=True
        )
        wording = await self.format_status(turn, activity)
        if wording and wording.data is None:
            text = await wording.polish() if wording.polish else None
            await self._context.send(turn.message.address, text or wording.text, markdown=False)

    async def _mode(self, turn: Turn) -> ResponseMode:
        chosen = _CHOICES.get(str(await self._context.storage.get(turn.message.session_key)))
        return turn.message.response_mode or chosen or self._settings.default_mode

    async def _choose_mode(self, turn: Turn, argument: str) -> str:
        choice, key = argument.strip().lower(), turn.message.session_key
        answer = _MODE
        if choice in _CHOICES and turn.message.owner:
            await self._context.storage.put(key, _CHOICES[choice])
            answer = _MODE_SET
        said = [answer if turn.streams else _HIDDEN]
        if choice and choice not in _CHOICES:
            said.insert(0, _NO_SUCH_MODE)
        mode = await self._mode(turn)
        return " ".join(each(turn.language, mode=mode) for each in said)


plugin = Plugin(
    id="formatting",
    settings=ResponseSettings,
    create=Formatting,
    config_key="response",
    switch=Phrase("Progress notes while the agent works", "助手工作时显示进度"),
)
