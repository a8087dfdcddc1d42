"""Small things that several test files need."""

import json
import sys
import textwrap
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
