"""`restart` and `logs`, and plugins that have commands of those names."""

import shlex
import sys
from importlib.metadata import EntryPoint, EntryPoints

import click
import pytest
from platforms.telegram import Telegram
from support import bash, write

from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.cli import base
from pi_gateway.gateway.operations import self_restart
from pi_gateway.gateway.operations.last_run import Run, last_run
from pi_gateway.gateway.testing import eventually

CLI = shlex.join([sys.executable, "-P", "-m", "pi_gateway.gateway"])
MANAGER = """#!/bin/sh
echo "$*" >> "$0.calls"
case "$*" in *show*) echo ActiveState=active;; *--no-pager*) echo "from the journal";; esac
"""


def test_agent_restarts_its_own_daemon_which_keeps_its_options_and_variables(
    gateway, model, postgres
):
    home = Home(gateway.home)
    gateway.configure({"store": {"url": postgres.url}})
    with Telegram() as telegram:
        gateway.environment["SECRET"] = telegram.token
        channels = {"telegram": telegram.config() | {"botToken": "${SECRET}"}}
        gateway.start({"channels": channels, "response": {"enabled": False}}, "--verbose")
        first = last_run(home)
        model.expect(bash(f"{CLI} restart"), "I will be right back.")
        telegram.say("restart yourself")
        telegram.wait_for("I will be right back.")
        assert "has not restarted yet" in str(model.requests[-1].body["messages"][-1])
        eventually(lambda: last_run(home).started != first.started)
        telegram.say("again")
        telegram.wait_for("echo: again")
        assert model.requests[-1].said == ["restart yourself", "again"]
        assert (last_run(home).pid, last_run(home).options) == (first.pid, ("--verbose",))
        assert telegram.token not in home.last_run.read_text()


def test_restart_leaves_the_daemon_alone_when_the_config_is_broken(gateway):
    gateway.start()
    gateway.config_path.write_text('{"gatway": {}}')
    del gateway.environment["PI_GATEWAY_CONFIG"]
    refused = gateway.cli("restart")
    assert refused.returncode == 78 and not refused.stdout
    assert "pi-gateway.jsonc:1:2: gatway" in refused.stderr and "not restarted" in refused.stderr
    assert "keeps the config in use" in gateway.cli("restart", "--config", "other").stderr
    (gateway.home / "last-run.json").unlink()
    assert "older version" in gateway.cli("restart").stderr
    assert gateway.chat("hi")["reply"] == "echo: hi"


@pytest.mark.fast
def test_restart_of_a_service_is_checked_with_its_variables_and_left_to_systemd(
    gateway, monkeypatch
):
    for name in ("systemctl", "journalctl"):
        write(gateway.folder / "bin" / name, MANAGER).chmod(0o700)
    gateway.environment["PATH"] = f"{gateway.folder / 'bin'}:{gateway.environment['PATH']}"
    calls, checked = gateway.folder / "bin/systemctl.calls", []
    monkeypatch.setattr("pi_gateway.gateway.base.logs.start_logging", lambda: None)
    monkeypatch.setattr("pi_gateway.gateway.config.snapshot.locate_pi", lambda config: ())
    gateway.cli("service", "install", "--port", "0")
    gateway.start()
    calls.unlink()

    async def check_start(command, environment, cwd):
        checked.append((command, environment))

    monkeypatch.setattr(self_restart, "check_start", check_start)
    gateway.environment |= {"ONLY_IN_THE_SHELL": "1", "PI_GW_PARENT_HOME": str(gateway.home)}
    assert "has not restarted yet" in gateway.cli("restart").stdout
    assert calls.read_text().endswith("--user restart pi-gateway.service --no-block\n")
    ((command, environment),) = checked
    assert command[-4:] == ("--config", str(gateway.config_path), "--port", "0")
    assert "ONLY_IN_THE_SHELL" not in environment

    del gateway.environment["PI_GW_PARENT_HOME"]
    monkeypatch.setattr("pi_gateway.gateway.cli.restart.STOP_SECONDS", 0)
    unchanged = gateway.cli("restart")
    assert calls.read_text().endswith("--user restart pi-gateway.service\n")
    assert unchanged.returncode == 1 and not unchanged.stdout, "the same daemon is still there"

    monkeypatch.setattr("os.execvp", lambda program, command: sys.exit(shlex.join(command)))
    journal = "journalctl --user -u pi-gateway.service --no-pager -n 7 -f\n"
    assert gateway.cli("logs", "-fn7").stdout == journal


@pytest.mark.fast
def test_logs_prints_the_last_lines_and_says_when_they_are_not_the_daemons(gateway):
    home = Home(gateway.home)
    none = gateway.cli("logs")
    assert (none.returncode, none.stdout) == (0, "") and "no log" in none.stderr
    write(home.log.with_suffix(".log.1"), "one\ntwo\n")
    write(home.log, "three\x1b[2J\n")
    shown = gateway.cli("logs", "-n", "2")
    assert (shown.stdout, shown.stderr) == ("two\nthree[2J\n", "")
    Run(1, home.log.stat().st_mtime + 1, (), None).save(home)
    assert "logging.file true" in gateway.cli("logs").stderr


@click.command()
def theirs():
    click.echo("the plugin's")


@pytest.mark.fast
def test_plugin_keeps_a_command_that_the_gateway_added_later(gateway, monkeypatch):
    names = ("logs", "restart", "attach", "token")
    entries = EntryPoints(EntryPoint(n, "own:theirs", "pi_gateway.commands") for n in names)
    monkeypatch.setitem(sys.modules, "own", sys.modules[__name__])
    monkeypatch.setattr(base, "entry_points", entries.select)
    for name in names[:3]:
        assert gateway.cli(name, "--config", "any").stdout == "the plugin's\n"
    assert gateway.cli("token").stdout == "a-token-for-tests\n"
    monkeypatch.setattr("pi_gateway.gateway.base.logs.start_logging", lambda: None)
    monkeypatch.setattr("pi_gateway.gateway.operations.doctor.examine", lambda *_, **__: ())
    report = gateway.cli_in_process("doctor", "--offline").stdout
    assert "`pi-gateway logs` runs the command of own" in report
    assert "`pi-gateway token` runs the gateway's own" in report
