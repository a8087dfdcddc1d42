"""What checkpoints cost a turn: one with tools in a large project, and one without."""

import subprocess
import time
from functools import partial
from pathlib import Path

from pi_gateway.gateway.pi.guard import FileGuard
from pi_gateway.gateway.plugin_api.workspace import PluginWorkspace
from pi_gateway.gateway.testing import Gateway
from pi_gateway.plugins.checkpoints.projects import TURN_SECONDS
from pi_gateway.plugins.checkpoints.store import CheckpointStore

from .subjects import Ours
from .table import Table, interleaved, seconds
from .turns import warm_turns

_FOLDERS, _FILES_IN_EACH = 500, 20


def measure_checkpoints(table: Table, on: Gateway, off: Gateway) -> None:
    project = _repository(on.folder / "project", on.environment)
    workspace = PluginWorkspace(None, None, FileGuard([on.home], project, on.home / "guests"))

    def checkpoint(number: int) -> None:
        deadline = time.monotonic() + 10 * TURN_SECONDS
        CheckpointStore(on.folder / "store", project, workspace, deadline).take()

    def status(number: int) -> None:
        _git(project, on.environment, "status")

    table.amount("The first checkpoint of 10,000 files", seconds(checkpoint, 0), TURN_SECONDS, " s")
    taken = interleaved({"ours": checkpoint, "status": status}, 40)
    name = "A checkpoint of 10,000 unchanged files"
    table.ratio(name, taken["ours"], taken["status"], "`git status`", 3)

    off.configure({"plugins": {"config": {"checkpoints": {"enabled": False}}}})
    for each in (on, off):
        each.start({"agent": {"workspace": str(project)}})
    warm = warm_turns({"on": Ours(on), "off": Ours(off)}, "warm")
    assert not (on.home / "checkpoints").exists(), "a turn with no tool took a checkpoint"
    # A tenth is allowed for noise: two identical daemons differ by about that much.
    table.ratio("A turn there with no tool", warm["on"], warm["off"], "checkpoints off", 1.1)
    on.stop()
    off.stop()


def _repository(folder: Path, environment: dict[str, str]) -> Path:
    for number in range(_FOLDERS):
        (inner := folder / f"package{number // 25}" / f"module{number}").mkdir(parents=True)
        for each in range(_FILES_IN_EACH):
            (inner / f"file{each}.py").write_text(f"value = {number}, {each}\n" * 100)
    time.sleep(1)  # git reads a file again and again if it is as new as the index.
    git = partial(_git, folder, environment)
    git("init")
    git("add", ".")
    git("-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "gc.auto=0", "commit", "-m.")
    return folder


def _git(folder: Path, environment: dict[str, str], *arguments: str) -> None:
    subprocess.run(
        ["git", *arguments], cwd=folder, env=environment, capture_output=True, check=True
    )
