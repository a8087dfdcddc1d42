"""The routes that tell how the daemon is doing, and the status page's switches."""

import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass
from time import monotonic
from typing import Any, Literal

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from ....core import API, Route
from ....core.chat_body import Body
from ....core.config.loading import Config
from ....core.config.problems import ConfigError
from ...config.reload import Reloader
from ...config.snapshot import ConfigSnapshot

Facts = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class StatusSources:
    """Where /health, /api/status and /metrics get their facts. Most are ``describe`` methods."""

    node: str
    """This daemon's name among several, or empty."""
    started: float
    """When the daemon started, as ``time.monotonic()``."""
    is_draining: Callable[[], bool]
    is_store_writable: Callable[[], Awaitable[bool]]
    default_model: Callable[[], str | None]
    clashes: Callable[[], list[str]]
    pool: Callable[[], Facts]
    completions: Callable[[], Facts]
    channels: Callable[[Callable[[str], str]], list[dict[str, Any]]]
    """Takes the function that removes secrets from an error."""
    usage: Callable[[], Awaitable[Facts]]
    queue: Callable[[], Awaitable[Facts]]
    outbox: Callable[[], Awaitable[Facts]]


class SwitchBody(Body):
    """Whether a plugin is to be on."""

    enabled: bool


class Switched(TypedDict):
    """Whether the plugin is now on."""

    ok: bool
    enabled: bool


class Health(TypedDict):
    """The daemon accepts messages. The uptime is in seconds."""

    status: Literal["ok"]
    uptime: int


class PromptLayer(TypedDict):
    """One part of the default agent's system prompt."""

    id: str
    bytes: int
    text: str


class Switch(TypedDict):
    """A plugin that the status page can turn on and off. The label is given in each language."""

    id: str
    enabled: bool
    label: dict[str, str]


class DaemonStatus(TypedDict):
    """What `pi-gateway status --json` prints."""

    pid: int
    node: str | None
    uptime: int
    model: str | None
    demo: bool
    config: Facts
    pool: Facts
    completions: Facts
    usage: Facts
    queue: Facts
    outbox: Facts
    channels: list[Facts]
    plugins: list[str]
    setAside: list[str]
    clashes: list[str]
    prompt: list[PromptLayer]
    switches: list[Switch]
    hasPage: bool


class StatusRoutes:
    """The health check, the full status, and the switches that edit the config file."""

    def __init__(
        self, config: Callable[[], ConfigSnapshot], reloader: Reloader, sources: StatusSources
    ) -> None:
        self._config = config
        self._reloader = reloader
        self._sources = sources
        self.routes = [
            Route(path="/health", handle=self.health, public=True, response=Health),
            Route(path="/api/health", handle=self.health, public=True, response=Health),
            Route(path="/api/status", handle=self.status, response=DaemonStatus),
            Route(
                method="PUT",
                path="/api/switches/{id}",
                handle=self.switch,
                body=SwitchBody,
                response=Switched,
            ),
        ]

    async def health(self, request: Request) -> Health | Response:
        """Tell whether messages are accepted. Anyone may ask, so this says little else."""
        if self._sources.is_draining():
            return JSONResponse({"status": "stopping"}, 503)
        if not await self._sources.is_store_writable():
            return JSONResponse({"status": "unavailable"}, 503)
        return {"status": "ok", "uptime": self._uptime()}

    async def status(self, request: Request) -> DaemonStatus:
        """Describe the workers, the queue, the channels, the usage and the config."""
        sources, snapshot = self._sources, self._config()
        pool = sources.pool()
        return {
            "pid": os.getpid(),
            "node": sources.node or None,
            "uptime": self._uptime(),
            "model": sources.default_model(),
            "demo": snapshot.demo,
            "config": self._reloader.describe(),
            "pool": {**pool, "reasons": snapshot.redact.within(pool["reasons"])},
            "completions": sources.completions(),
            "usage": await sources.usage(),
            "queue": await sources.queue(),
            "outbox": await sources.outbox(),
            "channels": [
                {"name": API, "state": "connected", "lastContact": None, "error": None},
                *sources.channels(snapshot.redact),
            ],
            "plugins": list(snapshot.config.enabled),
            "setAside": snapshot.hooks.set_aside(),
            "clashes": sources.clashes(),
            "prompt": _layers(snapshot.config),
            "switches": _switches(snapshot.config),
            "hasPage": snapshot.has_page,
        }

    async def switch(self, request: Request, body: SwitchBody) -> Switched:
        """Turn a plugin on or off in the config file."""
        config, id = self._config().config, request.path_params["id"]
        if id not in config.plugins or not config.plugins[id].switch:
            raise HTTPException(404, "there is no such switch")
        if body.enabled and id in config.settings.plugins.disabled:
            raise HTTPException(409, f"{id} is listed under plugins.disabled in the config")
        try:
            await self._reloader.edit((*config.plugins[id].key, "enabled"), body.enabled)
        except (ConfigError, OSError) as error:
            raise HTTPException(409, str(error)) from None
        return {"ok": True, "enabled": id in self._config().config.enabled}

    def _uptime(self) -> int:
        return round(monotonic() - self._sources.started)


def _layers(config: Config) -> list[PromptLayer]:
    layers = config.layers(API)
    return [{"id": each.id, "bytes": len(each.text.encode()), "text": each.text} for each in layers]


def _switches(config: Config) -> list[Switch]:
    return [
        {"id": id, "enabled": id in config.enabled, "label": asdict(plugin.switch)}
        for id, plugin in config.plugins.items()
        if plugin.switch
    ]
