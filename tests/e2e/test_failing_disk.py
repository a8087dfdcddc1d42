"""A disk that is full, and a store that has been emptied or deleted."""

import shutil
import subprocess
import sys
import tarfile
from types import SimpleNamespace

import pytest

from pi_gateway.gateway.base.errors import GatewayError
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.cli.client import spawn_daemon
from pi_gateway.gateway.config.file import ConfigFile
from pi_gateway.gateway.operations import doctor

pytestmark = pytest.mark.fast


def test_start_on_a_full_disk_names_the_cause(gateway):
    command = ["/bin/sh", "-c", 'ulimit -f 0 && exec "$0" -m pi_gateway.gateway start']
    done = subprocess.run(
        [*command, sys.executable], env=gateway.environment, capture_output=True, text=True
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert f"cannot write to {gateway.home}: File too large" in done.stderr


def test_detached_start_names_a_full_disk_that_the_daemon_could_not_log(gateway, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    home = Home(gateway.home)
    with pytest.raises(GatewayError, match="is full"):
        spawn_daemon(ConfigFile(gateway.config_path, home), home, [])


@pytest.mark.parametrize("how", ["emptied", "deleted"])
def test_lost_store_is_named_and_no_old_history_comes_back(gateway, model, how):
    def findings():
        return [(each.verdict, each.text) for each in doctor._store(home)]

    home, archive = Home(gateway.home), str(gateway.folder / "backup.tar.gz")
    gateway.start()
    for text in ("put behind me", "/new", "current"):
        gateway.chat(text)
    gateway.stop()
    gateway.cli("backup", archive)
    if how == "emptied":
        home.database.write_bytes(b"")
    else:
        shutil.rmtree(home.database.parent)
    assert ("broken", f"{home.database} is empty or gone") in findings()

    gateway.start().chat("hello")
    assert model.requests[-1].said == ["hello"]
    (aside,) = gateway.home.glob("histories-of-*")
    assert len(list(aside.iterdir())) == 2 and str(aside) in findings()[0][1]
    gateway.stop()
    gateway.start().stop()
    assert gateway.log.count("`pi-gateway restore`") == 1

    gateway.cli("restore", archive)
    gateway.start().chat("again")
    assert model.requests[-1].said == ["current", "again"]


def test_backup_is_made_while_the_config_is_broken(gateway):
    gateway.start().chat("hello")
    gateway.stop()
    (gateway.workspace / "notes").touch()
    gateway.config_path.write_text("{ broken")
    assert gateway.cli("backup", str(gateway.folder / "plain.tar.gz")).returncode == 0
    done = gateway.cli("backup", "--workspaces", str(target := gateway.folder / "all.tar.gz"))
    assert done.returncode == 0 and "only the workspaces in" in done.stderr
    with tarfile.open(target) as archive:
        assert {"store/gateway.db", "workspaces/main/notes"} <= set(archive.getnames())
