"""What plugins get from the gateway: completions and statuses."""

from functools import partial
from timeit import timeit

from pi_gateway.core import Activity
from pi_gateway.gateway.testing import Gateway
from pi_gateway.plugins.formatting import developer

from .subjects import SLOW
from .table import Table, interleaved

_PLUGIN = f"""
import anyio
from pi_gateway.core import ChatCommand, Plugin, PluginSettings, Prompt, hookimpl

class Many:
    def __init__(self, context, settings):
        self.completions = context.completions

    async def run(self, turn, count):
        async with anyio.create_task_group() as tasks:
            for _ in range(int(count)):
                tasks.start_soon(self.completions.text, Prompt(system="", text="{SLOW} 1"))
        return "done"

    @hookimpl
    def register_commands(self):
        return [ChatCommand(name="many", help="", run=self.run)]

plugin = Plugin(id="many", settings=PluginSettings, create=Many)
"""


def measure_completions(table: Table, gateway: Gateway) -> None:
    def complete(count: int, number: int) -> None:
        assert gateway.chat(f"/many {count}")["reply"] == "done"

    (folder := gateway.home / "plugins").mkdir(parents=True)
    (folder / "many.py").write_text(_PLUGIN)
    gateway.start()
    complete(1, 0)
    taken = interleaved({"one": partial(complete, 1), "many": partial(complete, 32)}, 5)
    table.ratio("32 one-second completions at once", taken["many"], taken["one"], "one", 1.3)
    gateway.stop()


def measure_developer_status(table: Table) -> None:
    facts = {"name": "bash", "arguments": {"command": "grep -r 'API_KEY=abcdef' src; " * 20}}
    activity = Activity("tool_selection", facts)
    each = timeit(partial(developer.format_activity, activity), number=1000) / 1000
    table.amount("Wording a status in developer mode", each * 1000, 1, " ms")
