"""A sync hook that never returns."""

import anyio
import pytest

from pi_gateway.core import PluginSettings, hookimpl
from pi_gateway.gateway.plugin_host.hooks import Hooks, Implementer
from pi_gateway.gateway.plugin_host.threads import MAX_STUCK

pytestmark = pytest.mark.anyio


class Stuck:
    def __init__(self, release):
        self.release, self.calls = release, []

    @hookimpl
    def admit_message(self):
        self.calls.append(1)
        return self.release.wait()


async def test_stuck_hook_is_set_aside_still_denies_and_comes_back_when_it_returns(release):
    plugin = Stuck(release)
    implementers = [Implementer("stuck", plugin, PluginSettings())]
    hooks = Hooks(implementers, 0.03)
    for channel in "abcdefghij":
        assert not await hooks.on(channel).permit("admit_message")
    assert len(plugin.calls) == MAX_STUCK
    assert [each.partition(" does")[0] for each in hooks.set_aside()] == [
        "plugin stuck: admit_message"
    ]
    release.set()
    with anyio.fail_after(10):
        while hooks.set_aside():  # noqa: ASYNC110
            await anyio.sleep(0.005)
    assert await Hooks(implementers, 10).permit("admit_message")
