"""Prints a Markdown table, and exits 1 if a target is missed."""

import argparse
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from pi_gateway.gateway.pi.install import cache_folder
from pi_gateway.gateway.testing import Gateway, ScriptedModel

from . import (
    channels,
    checkpoints,
    cluster,
    crowds,
    endurance,
    listing,
    memory,
    plugins,
    reports,
    turns,
)
from .subjects import BarePi, model_url, nanobot
from .table import Table

PARTS = ("turns", "crowds", "store", "plugins", "checkpoints", "memory", "cluster", "endurance")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--nanobot", action="store_true", help="install and measure nanobot too")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--recall", type=Path, metavar="FILE", help="questions to search for")
    options = parser.parse_args()
    with ExitStack() as stack:
        # Not under /tmp, which may be in memory and would make every sync free.
        cache_folder().mkdir(parents=True, exist_ok=True)
        folder = Path(stack.enter_context(TemporaryDirectory(dir=cache_folder())))
        url = stack.enter_context(model_url())

        def gateway(name: str) -> Gateway:
            made = stack.enter_context(closing(Gateway(folder / name, ScriptedModel())))
            # The same pi settings as bare pi, so that the only difference is the gateway.
            runtime = {"agentDir": str(folder / "bare")}
            made.configure({"agent": {"localModel": None, "model": "bench/m", "runtime": runtime}})
            made.configure({"response": {"enablePolish": True}})  # As it is by default.
            return made

        main = gateway("main")
        bare = stack.enter_context(closing(BarePi(folder / "bare", url, main.environment)))
        peer = None
        if options.nanobot:
            peer = stack.enter_context(nanobot(folder / "nanobot", url, main.environment))
        table = Table()
        if "turns" in options.only:
            turns.measure_turns(table, main.start(), bare, peer)
            turns.measure_long_reply(table, main)
            turns.measure_process(table, main, peer)
            crowds.measure_huge_reply(table, main)
            main.stop()
            channels.measure_memory(table, gateway("chats"))
        if "crowds" in options.only:
            crowds.measure_crowds(table, gateway, peer)
        if "store" in options.only:
            turns.measure_full_store(table, gateway("few"), gateway("many"))
            listing.measure_list(table, gateway("few-chats"), gateway("many-chats"))
        if "plugins" in options.only:
            plugins.measure_completions(table, gateway("completions"))
            plugins.measure_developer_status(table)
            reports.measure_reports(table, gateway("reports"))
        if "checkpoints" in options.only:
            checkpoints.measure_checkpoints(table, gateway("recording"), gateway("plain"))
        if "memory" in options.only:
            memory.measure_memory(table, gateway, options.recall)
        if "cluster" in options.only:
            cluster.measure_cluster(table, gateway)
        if "endurance" in options.only:
            endurance.measure_growth(table, gateway("lasting"))
    return table.missed


if __name__ == "__main__":
    sys.exit(main())
