"""Sends messages through real pi while things break, and exits 1 if a guarantee did not hold."""

import argparse
import json
import logging
import shutil
import signal
import sys
from pathlib import Path
from tempfile import mkdtemp

from .checker import check
from .disk import CAN_FILL
from .figures import figures
from .run import run
from .tracks import NAMES

_SHOWN = 10


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Leave no node behind, or frozen.
    logging.getLogger("uvicorn").setLevel(logging.CRITICAL)  # Killed nodes hang up on the stand-in.
    folder = (options.folder or Path(mkdtemp(prefix="drill-"))).resolve()
    print(f"Running in {folder}", file=sys.stderr)
    faults = _faults(options)
    made = run(
        folder,
        nodes=options.nodes,
        seed=options.seed,
        messages=options.messages,
        conversations=options.conversations,
        faults=faults,
        may_mount=not options.no_mount,
        sabotage=options.sabotage,
    )
    path = folder / "record.json"
    path.write_text(json.dumps(made, indent=1))
    record = json.loads(path.read_text())
    for name, value in figures(record).items():
        print(f"{name}: {value}")
    broken = check(record)
    for guarantee, breaches in broken.items():
        print(f"\nBROKEN {guarantee} ({len(breaches)})", *breaches[:_SHOWN], sep="\n  ")
    if broken:
        print(f"\nThe record and the nodes' logs are in {folder}")
        return 1
    if not options.folder:
        shutil.rmtree(folder)
    print("\nEvery guarantee held.")
    return 0


def _faults(options: argparse.Namespace) -> set[str]:
    is_possible = {"restart_database": options.nodes > 1, "fill_disk": CAN_FILL}
    return {name for name in options.only if is_possible.get(name, True)} - set(options.skip)


def _options() -> argparse.Namespace:
    epilog = f"The faults are {', '.join(NAMES)}."
    parser = argparse.ArgumentParser(prog="scripts/drill", description=__doc__, epilog=epilog)
    add = parser.add_argument
    add("--nodes", type=int, choices=(1, 3), default=1, help="1 on SQLite, or 3 on PostgreSQL")
    add("--seed", type=int, default=1, help="decides the messages and the faults")
    add("--messages", type=int, default=2000, help="roughly, since faults bring their own")
    add("--conversations", type=int, default=100, help="half over HTTP, half in Telegram")
    add("--only", nargs="*", choices=NAMES, default=NAMES, metavar="FAULT", help="no other faults")
    add("--skip", nargs="+", choices=NAMES, default=[], metavar="FAULT", help="not these faults")
    add("--no-mount", action="store_true", help="limit the size of files instead of using a tmpfs")
    add("--folder", type=Path, help="a new folder in which to keep the record and the logs")
    add("--sabotage", action="store_true", help="turn off the no-reply plugin; the drill must fail")
    options = parser.parse_args()
    if not 2 <= options.conversations <= options.messages:
        parser.error("it takes at least two conversations, and a message for each")
    if options.folder and options.folder.exists():
        parser.error(f"{options.folder} exists already")
    return options


if __name__ == "__main__":
    sys.exit(main())
