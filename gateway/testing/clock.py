"""A clock that tests set by hand. ``Gateway.set_time`` installs this as a plugin."""

import os
from pathlib import Path

import anyio

from ...core import Clock, Plugin, PluginContext, PluginSettings, hookimpl


class SetClock(Clock):
    """A clock that stands at the time last written to the file ``time`` in the home folder."""

    def __init__(self, context: PluginContext, settings: PluginSettings) -> None:
        self._file = Path(os.environ["HOME"], "time")

    @hookimpl
    def register_services(self) -> list[Clock]:
        return [self]

    def now(self) -> float:
        return float(self._file.read_text())

    async def sleep_until(self, when: float) -> None:
        while self.now() < when:  # noqa: ASYNC110
            await anyio.sleep(0.02)


plugin = Plugin(id="set-clock", settings=PluginSettings, create=SetClock)
