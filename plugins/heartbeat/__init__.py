"""A periodic turn in which the agent goes through a checklist, and reports only what matters."""

import logging
from functools import partial
from typing import Any, Literal

import anyio
from pydantic import Field, ValidationError

from ...core import (
    ChatCommand,
    Phrase,
    Plugin,
    PluginContext,
    PreviewFilter,
    Reply,
    Route,
    Settings,
    Turn,
    hookimpl,
)
from .scheduler import HeartbeatScheduler
from .settings import HeartbeatSettings
from .token import TokenPreviewFilter, without_token

log = logging.getLogger(__name__)

_USAGE = Phrase(
    "Nothing was done. Send `/heartbeat`, `/heartbeat now` or `/heartbeat resume`, with no more.",
    "未执行任何操作。请只发送 `/heartbeat`、`/heartbeat now` 或 `/heartbeat resume`。",
)
_HELP = Phrase(
    "show the heartbeat; `now` and `resume` start it", "查看心跳；`now` 立即执行，`resume` 恢复"
)
_NEXT_RUN = Phrase("`{key}`: next in {minutes:.0f} min", "`{key}`：{minutes:.0f} 分钟后执行")
_PAUSED = Phrase("`{key}`: paused after {count} failures", "`{key}`：连续失败 {count} 次，已暂停")
_NO_BUDGET = Phrase(
    "`{key}`: waiting, since today's budget is spent", "`{key}`：今天的预算已用完，等待中"
)
_NEVER_WAITS = "background work has workers of its own, and never overlaps itself; remove it"
_LONGEST_ON_LOOP = 50_000


class _WakeRequest(Settings):
    text: str = Field(pattern=r"\S", max_length=20_000)
    mode: Literal["now", "next-heartbeat"] = "next-heartbeat"


class Heartbeat:
    """The plugin that runs each agent's heartbeat and removes HEARTBEAT_OK from replies."""

    def __init__(self, context: PluginContext, settings: HeartbeatSettings) -> None:
        self._context = context
        self._settings = settings
        self._schedulers: list[HeartbeatScheduler] = []

    @hookimpl
    async def run_in_background(self) -> None:
        agents = self._context.agents
        per_agent = self._settings.per_agent(agents[0])
        for id in per_agent.keys() - set(agents):
            log.error("heartbeat.agents.%s: there is no such agent", id)
        self._schedulers = [
            HeartbeatScheduler(self._context, id, each)
            for id, each in per_agent.items()
            if id in agents
        ]
        async with anyio.create_task_group() as tasks:
            for scheduler in self._schedulers:
                tasks.start_soon(scheduler.run)

    @hookimpl
    async def register_commands(self) -> list[ChatCommand]:
        return [ChatCommand(name="heartbeat", help=_HELP, run=self._command, owner_only=True)]

    @hookimpl
    async def register_routes(self) -> list[Route]:
        return [Route(path="/api/wake", method="POST", handle=self._wake)]

    @hookimpl
    async def filter_preview(self) -> PreviewFilter:
        return TokenPreviewFilter()

    @hookimpl
    async def review_reply(self, turn: Turn, reply: Reply) -> Reply | None:
        clear = partial(without_token, reply.text, anywhere=turn.message.background is not None)
        if len(reply.text) <= _LONGEST_ON_LOOP:
            text = clear()
        else:
            # A hook that runs out of time is skipped, and the token would then get through.
            with anyio.CancelScope(shield=True):
                text = await anyio.to_thread.run_sync(clear)
        if text == reply.text:
            return None
        return reply.with_text(text) if text else reply.with_text("").suppress("heartbeat")

    @hookimpl
    async def turn_ended(self, turn: Turn) -> None:
        for scheduler in self._schedulers:
            if scheduler.session_key == turn.message.session_key:
                scheduler.wake()

    async def _command(self, turn: Turn, argument: str) -> str:
        lines, word = [], argument.strip().lower()
        if word not in ("", "status", "now", "resume"):
            return _USAGE(turn.language)
        unpaused = _NEXT_RUN if await self._context.within_budget() else _NO_BUDGET
        for scheduler in self._schedulers:
            if word in ("now", "resume"):
                await scheduler.request(now=word == "now", resume=True)
            state = await scheduler.state()
            minutes = 0 if word == "now" else max(state.due - self._context.clock.now(), 0) / 60
            phrase = _PAUSED if state.paused else unpaused
            lines.append(
                phrase(
                    turn.language, key=scheduler.session_key, minutes=minutes, count=state.failures
                )
            )
        return "\n".join(lines)

    async def _wake(self, request: Any) -> Any:
        """Add a note to the next heartbeat, or start one now."""
        from starlette.exceptions import HTTPException
        from starlette.responses import JSONResponse

        try:
            wake = _WakeRequest.model_validate_json(await request.body())
        except ValidationError:
            raise HTTPException(
                400, 'send {text, mode}, with mode "now" or "next-heartbeat"'
            ) from None
        if not self._schedulers or (await self._schedulers[0].state()).paused:
            raise HTTPException(409, "the heartbeat is off or paused")
        await self._schedulers[0].request(wake.text, now=wake.mode == "now")
        return JSONResponse(
            {"ok": True, "mode": wake.mode, "sessionKey": self._schedulers[0].session_key}
        )


plugin = Plugin(
    id="heartbeat",
    settings=HeartbeatSettings,
    create=Heartbeat,
    config_key="heartbeat",
    needs_config=True,
    switch=Phrase("Heartbeat: a regular look at HEARTBEAT.md", "心跳：定期检查 HEARTBEAT.md"),
    ignored_keys={
        "ackMaxChars": "whatever is left beside the token is delivered; remove it",
        **dict.fromkeys(("skipWhenBusy", "maxRetries", "retryDelayMs"), _NEVER_WAITS),
    },
)
