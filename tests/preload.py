"""Does once, in the Python that the tests fork, what every daemon and command would do again."""

import gc
import os
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from pi_gateway.core import Settings
from pi_gateway.gateway.plugin_host.discovery import find_plugins

_GATEWAY = ["cli", "cli.client", "daemon", "cluster.coordinator", "cluster.peers"]
_GATEWAY += ["operations.backup", "operations.doctor", "operations.restore"]
_CHANNELS = "discord email feishu matrix slack telegram webchat wechat wecom"
_PLUGINS = [f"{name}.channel" for name in _CHANNELS.split()]
_PLUGINS += ["legacy_socket.server", "openai_api.routes", "webhooks.routes"]
_PLUGINS += ["reports.api", "reports.chat", "webchat.hooks"]
_LIBRARIES = ["anyio._backends._asyncio", "uvicorn.protocols.http.auto"]


def _build_validators(model: type[BaseModel]) -> None:
    model.model_rebuild()
    for subclass in model.__subclasses__():
        _build_validators(subclass)


for module in (
    "forking",
    *(f"pi_gateway.gateway.{name}" for name in _GATEWAY),
    *(f"pi_gateway.plugins.{name}" for name in _PLUGINS),
    *_LIBRARIES,
):
    import_module(module)
find_plugins([], Path(os.devnull))  # The installed ones are kept.
_build_validators(Settings)
gc.freeze()  # Or each fork would scan all this, and so copy the pages that it lies in.
