"""`init` and `service`. The service managers are scripts that note how they were called."""

import json
import os
import plistlib
import shutil
import subprocess
import sys

import pytest

from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.cli import init
from pi_gateway.gateway.operations.launchd import Launchd
from pi_gateway.gateway.operations.service import Service
from pi_gateway.gateway.operations.systemd import Systemd
from pi_gateway.gateway.testing import eventually

MANAGER = """#!/bin/sh
echo "$*" >> "$0.calls"
case "$*" in *show*) printf 'ActiveState=failed\\nSubState=failed\\nExecMainStatus=78\\n';; esac
if [ "$1" = print ] && [ -e "$0.loaded" ]; then echo "state = running"; fi
"""


@pytest.fixture
def managers(gateway):
    (folder := gateway.folder / "bin").mkdir()
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(MANAGER)
        (folder / name).chmod(0o700)
    gateway.environment["PATH"] = f"{folder}:{gateway.environment['PATH']}"
    return folder


def test_init_writes_a_private_config_and_never_overwrites_unasked(gateway):
    before = gateway.config_path.read_text()
    assert gateway.cli("init", input="y\n").returncode == 1
    assert "expected one of" in gateway.cli("init", "--force", input="\nicq\n").stderr
    assert gateway.cli("init", "--force", input="\ntelegram\nno token\n").returncode == 78
    assert gateway.config_path.read_text() == before

    answers = '\ufeffhttp://localhost:1/v1\r\nqwen3\r\nFeishu\r\ncli_1\r\ns3cret"x\r\nou_7\r\nn\r\n'
    done = gateway.cli("onboard", "--force", input=answers)
    assert done.returncode == 0 and "s3cret" not in done.stdout, done.stderr
    assert gateway.config_path.stat().st_mode & 0o777 == 0o600
    assert gateway.config_path.with_suffix(".jsonc.1.bak").read_text() == before
    shown = json.loads(gateway.cli("config", "show").stdout)
    assert shown["agent"]["localModel"]["model"] == "qwen3" and shown["owners"] == ["feishu:ou_7"]
    assert shown["channels"]["feishu"]["appId"] == "cli_1"
    assert not shown["plugins"]["config"]["concise-mode"]["enabled"]
    assert shown["cron"]["enabled"] and not shown["cron"].get("timezone")

    spare = gateway.cli("init", "--force", input="\n\n\ny\n")
    assert spare.returncode == 0 and "a time zone such as" in spare.stderr
    assert "Using Asia/Tokyo" in gateway.cli("init", "--force", input="\n\n\ntokyo\n").stdout
    assert '"timezone": "Asia/Tokyo"' in gateway.config_path.read_text()

    gateway.config_path.unlink()
    assert gateway.cli("init").returncode == 0, "no answers at all give the defaults"
    assert gateway.config_path.read_text().startswith("// ")


def test_init_does_not_wait_for_a_time_zone_from_a_pipe_that_stays_open(monkeypatch):
    monkeypatch.setattr(init, "_LAST_ANSWER_SECONDS", 0.2)
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as script:
        monkeypatch.setattr(sys, "stdin", stdin)
        script.write(b"\n\nn\n")
        answers = init._answers(init._Interview())
    assert (answers.concise, answers.timezone) == (False, "")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_unit_survives_odd_paths_and_takes_its_variables_along(
    gateway, managers, monkeypatch
):
    (odd := gateway.folder / "my 100% [$x]").mkdir()
    (odd / "c.jsonc").write_text('{"gateway": {"auth": {"token": "${MINE}"}}}')
    gateway.environment |= {"PI_GATEWAY_HOME": str(odd), "MINE": 'a"$b\\c', "OTHER": "1"}
    assert gateway.cli("service", "status").returncode == 3
    done = gateway.cli("install-daemon", "--config", str(odd / "c.jsonc"))
    assert done.returncode == 0, done.stderr
    unit = gateway.folder / ".config/systemd/user/pi-gateway.service"
    assert '/my 100%% [$$x]/c.jsonc"' in unit.read_text() and "MINE" not in unit.read_text()
    variables = odd / "service.env"
    assert 'MINE="a\\"\\$b\\\\c"\n' in variables.read_text()
    assert "OTHER" not in variables.read_text() and variables.stat().st_mode & 0o777 == 0o600
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0 and "pi-gateway" not in verdict.stderr, verdict.stderr

    monkeypatch.setenv("XDG_CONFIG_HOME", str(gateway.folder / ".config"))
    read_back = Systemd(Home(odd)).installed()
    assert read_back.config == str(odd / "c.jsonc") and read_back.environment["MINE"] == 'a"$b\\c'
    assert Systemd(Home(gateway.home)).installed() is None

    assert "config check" in gateway.cli("service", "status").stdout
    assert gateway.cli("service", "uninstall").returncode == 0
    assert not unit.exists() and not variables.exists()
    calls = (managers / "systemctl.calls").read_text()
    for verb in ("enable", "restart", "disable --now"):
        assert f"--user {verb} pi-gateway.service" in calls


def test_launchd_agent_is_not_restarted_after_a_config_error(gateway, managers, monkeypatch):
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, gateway.environment[name])
    (home := Home(gateway.home)).create()
    launchd = Launchd(home)
    variables = {"KEY": "<&>", "PI_GATEWAY_HOME": str(home.root)}
    launchd.install(Service(("python", "start"), variables, 50))
    agent = plistlib.loads(launchd.path.read_bytes())
    assert agent["EnvironmentVariables"] == variables
    assert agent["ProcessType"] == "Interactive"
    assert launchd.path.stat().st_mode & 0o777 == 0o600
    assert "bootstrap gui/" in (managers / "launchctl.calls").read_text()
    gateway.config_path.write_text("{oops")
    ended = gateway.cli(*agent["ProgramArguments"][1:])
    assert ended.returncode == 0 and "pi-gateway.jsonc:1" in ended.stderr
    assert agent["KeepAlive"] == {"SuccessfulExit": False}

    assert launchd.installed() == Service(("python", "start"), variables)
    assert Launchd(Home(gateway.folder / "another")).installed() is None
    calls = managers / "launchctl.calls"
    calls.unlink()
    launchd.restart(wait=True)
    assert calls.read_text().splitlines()[-1].startswith("bootstrap gui/"), "it was not loaded"
    (loaded := managers / "launchctl.loaded").touch()
    for wait in (True, False):
        calls.unlink()
        launchd.restart(wait=wait)
        assert eventually(lambda: f"kickstart -k gui/{os.getuid()}/pi-gateway" in calls.read_text())
    loaded.unlink()
    launchd.uninstall()
    assert not launchd.path.exists()
