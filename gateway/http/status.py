"""The routes that tell how the daemon is doing."""

import os
from dataclasses import asdict
from time import monotonic

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...core.config.loading import Config
from ...core.config.problems import ConfigError
from ...core.messages import API
from ..config.reload import Reloader
from ..inbound.listeners import Listeners
from ..queue.inbox import Inbox
from ..turns.runtime import Runtime
from .bodies import Body, read_body
from .guard import HEALTH_PATHS


class StatusRoutes:
    def __init__(
        self, runtime: Runtime, inbox: Inbox, reloader: Reloader, listeners: Listeners
    ) -> None:
        self._listeners = listeners
        self._runtime = runtime
        self._inbox = inbox
        self._reloader = reloader
        self.routes = [
            *(Route(path, self.health) for path in HEALTH_PATHS),
            Route("/api/status", self.status),
            Route("/api/switches/{id}", self.switch, methods=["PUT"]),
        ]

    async def health(self, request: Request) -> Response:
        """Whether messages are accepted. Anyone may ask, so this tells little."""
        runtime = self._runtime
        if runtime.draining:
            return JSONResponse({"status": "stopping"}, 503)
        return JSONResponse({"status": "ok", "uptime": round(monotonic() - runtime.started)})

    async def status(self, request: Request) -> Response:
        """Workers, queue, channels, usage and config."""
        runtime, setup = self._runtime, self._runtime.setup
        return JSONResponse(
            {
                "pid": os.getpid(),
                "node": runtime.peers.node or None,
                "uptime": round(monotonic() - runtime.started),
                "model": runtime.model_of(setup.default),
                "demo": setup.demo,
                "config": self._reloader.describe(),
                "pool": runtime.pool.describe(),
                "completions": runtime.completions.describe(),
                "usage": await runtime.ledger.describe(),
                "queue": await self._inbox.describe(),
                "outbox": await runtime.outbox.describe(),
                "channels": [
                    {"name": API, "state": "connected", "lastContact": None, "error": None},
                    *self._listeners.describe(setup.redact),
                ],
                "plugins": list(setup.config.enabled),
                "prompt": _layers(setup.config),
                "switches": _switches(setup.config),
                "hasPage": setup.has_page,
            }
        )

    async def switch(self, request: Request) -> Response:
        """Turn a plugin on or off in the config file."""
        config, id = self._runtime.setup.config, request.path_params["id"]
        if id not in config.plugins or not config.plugins[id].switch:
            raise HTTPException(404, "there is no such switch")
        enabled = (await read_body(request, _SwitchBody)).enabled
        if enabled and id in config.settings.plugins.disabled:
            raise HTTPException(409, f"{id} is listed under plugins.disabled in the config")
        try:
            await self._reloader.edit((*config.plugins[id].key, "enabled"), enabled)
        except (ConfigError, OSError) as error:
            raise HTTPException(409, str(error)) from None
        return JSONResponse({"ok": True, "enabled": id in self._runtime.setup.config.enabled})


class _SwitchBody(Body):
    enabled: bool


def _layers(config: Config) -> list[dict[str, object]]:
    layers = config.layers(API)
    return [{"id": each.id, "bytes": len(each.text.encode()), "text": each.text} for each in layers]


def _switches(config: Config) -> list[dict[str, object]]:
    return [
        {"id": id, "enabled": id in config.enabled, "label": asdict(plugin.switch)}
        for id, plugin in config.plugins.items()
        if plugin.switch
    ]
