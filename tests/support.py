"""Small things that several test files need."""

import json
import sqlite3
import sys
import textwrap
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

from pi_gateway.gateway.testing import Call, eventually

ROOT = Path(__file__).parent.parent
CONCISE = {"plugins": {"config": {"concise-mode": {"enabled": True}}}}
COUNTING_TURNS = 'pi.on("input", () => ({ action: "transform", text: `turn ${++state.turns}` }));'
"""For ``install_extension``, with a module that has a ``state``."""

on_both_tiers = pytest.mark.parametrize(
    "gateway", [pytest.param("fake", marks=pytest.mark.fast), "real"], indirect=True
)
"""For a case of the fast tier that also asserts something which only real pi can show."""

_PLUGIN = """
import time
import anyio
from pydantic import BaseModel
from pi_gateway.core import *

class Hooks:
    def __init__(self, context, settings):
        self.context = context
{body}
plugin = Plugin(id={id!r}, settings=PluginSettings, create=Hooks)
"""


def send(text, **options):
    return Call("send_message", {"text": text, **options})


def bash(command):
    return Call("bash", {"command": command})


def install_plugin(gateway, id, body):
    """Write a plugin whose hook class has the given methods."""
    folder = gateway.folder / "plugins"
    folder.mkdir(exist_ok=True)
    indented = textwrap.indent(textwrap.dedent(body), "    ")
    (folder / f"{id}.py").write_text(_PLUGIN.format(id=id, body=indented))
    gateway.configure({"plugins": {"dirs": [str(folder)]}})


def install_extension(gateway, source, *, module="", name="own.ts"):
    """Give pi an extension of the user's own. ``module`` is code outside its function."""
    path = gateway.folder / name
    path.write_text(f"{module}\nexport default function (pi) {{ {source} }}")
    gateway.configure({"agent": {"extensions": [str(path)]}})


def write(path, content):
    """Write text, or anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def mcp_server(**options):
    """Return the entry for mcp.json of a server whose tool ``count`` counts its own calls."""
    return {
        "command": sys.executable,
        "args": ["-S", str(ROOT / "tests/mcp_counter.py")],
        **options,
    }


def asked(model, count=1):
    eventually(lambda: len(model.requests) >= count)


def worker_pids(gateway):
    return [worker["pid"] for worker in gateway.status()["pool"]["workers"] if worker["pid"]]


def live_sessions(gateway):
    return sum(worker["sessions"] for worker in gateway.status()["pool"]["workers"])


def gone(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def descendants(gateway):
    return psutil.Process(gateway.process.pid).children(recursive=True)


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


@contextmanager
def unwritable(gateway):
    """Make every write to the store fail at once during the block, as a full disk does."""
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db:
        names = [
            (f"{table}_{write}", write, table)
            for table in ("messages", "storage", "outbox", "transcript")
            for write in ("INSERT", "UPDATE", "DELETE")
        ]
        fail = "BEGIN SELECT RAISE(ABORT, 'disk is full'); END;"
        added = (
            f"CREATE TRIGGER {name} BEFORE {write} ON {on} {fail}" for name, write, on in names
        )
        db.executescript(f"BEGIN IMMEDIATE; {''.join(added)} COMMIT")
        try:
            yield
        finally:
            dropped = (f"DROP TRIGGER {name};" for name, _, _ in names)
            db.executescript(f"BEGIN IMMEDIATE; {''.join(dropped)} COMMIT")


def run_tool(gateway, model, begin):
    """Have the agent start a tool that never ends by itself, and return its process id."""
    path = gateway.folder / "pid"
    path.unlink(missing_ok=True)
    model.expect(bash(f"echo $$ > {path}; exec sleep 60"))
    begin()
    return int(eventually(lambda: path.exists() and path.read_text()))


def ends(pid):
    return eventually(lambda: not psutil.pid_exists(pid))
