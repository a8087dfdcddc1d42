"""What a sandbox is given, tried with a shell in pi's place."""

import json
import os
import shutil
import subprocess

import pytest

from pi_gateway.core import ToolCall
from pi_gateway.core.config.redaction import secrets_in
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.config.file import ConfigFile
from pi_gateway.gateway.pi.agents import resolve_agents
from pi_gateway.gateway.pi.launch import Launcher
from pi_gateway.gateway.pi.sandbox import NoSandbox

pytestmark = pytest.mark.skipif(
    not shutil.which("bwrap") and "CI" not in os.environ, reason="bubblewrap is not installed"
)


@pytest.fixture
def resolved(tmp_path, monkeypatch):
    """An agent whose workspace is the home folder."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PI_CODING_AGENT_DIR", raising=False)

    def build(agent=None, **keys):
        agent = {"workspace": str(tmp_path), "sandbox": {"mode": "all"}} | (agent or {})
        path = write(tmp_path / "config/c.jsonc", json.dumps({"agent": agent, **keys}))
        config = ConfigFile(path, home := Home(tmp_path / "state")).load()
        launcher = Launcher(config, home, ("/bin/sh",), secrets_in(config))
        return resolve_agents(launcher, ["api"], [], None)["main"]

    return build


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def run(resolved, script):
    launch = resolved.launch("api")
    command = [*launch.sandbox.around(None), "/bin/sh", "-c", f"{script}; touch ran"]
    done = subprocess.run(command, env=dict(launch.environment), capture_output=True, text=True)
    assert (launch.workspace / "ran").exists(), done.stderr
    return done.stdout


@pytest.mark.parametrize("has_settings", [True, False])
def test_nothing_can_be_added_to_pis_settings(resolved, tmp_path, has_settings):
    if has_settings:
        write(tmp_path / ".pi/agent/settings.json", "{}")
    script = "cat .pi/agent/*; mv .pi old; mkdir -p .pi/agent/extensions; touch .pi/agent/new"
    assert run(resolved(), script) == "{}" * has_settings
    assert [each.name for each in (tmp_path / ".pi/agent").iterdir()] == [
        "settings.json"
    ] * has_settings


def test_code_that_pi_loads_can_be_neither_swapped_nor_changed_behind_a_link(resolved, tmp_path):
    named, linked = write(tmp_path / "a/b/own.mjs"), write(tmp_path / "dotfiles/pi/linked.mjs")
    (tmp_path / ".pi/agent").mkdir(parents=True)
    (tmp_path / ".pi/agent/extensions").symlink_to(linked.parent)
    script = f"mv a c; mv dotfiles d; mkdir -p a/b dotfiles/pi; echo x | tee {named} {linked}"
    run(resolved({"extensions": [str(named)]}), script)
    assert named.read_text() == linked.read_text() == ""


def test_settings_behind_a_link_in_the_workspace_are_refused(resolved, tmp_path):
    (tmp_path / ".pi").symlink_to(write(tmp_path / "dotfiles/file").parent)
    with pytest.raises(NoSandbox, match="a link that pi could replace"):
        resolved()


@pytest.mark.parametrize("enabled", [True, False])
def test_token_file_is_private(resolved, tmp_path, enabled):
    file = write(tmp_path / "keys/bot", "1:secret")
    telegram = {"enabled": enabled, "accounts": {"b": {"tokenFile": str(file)}}}
    agent = resolved(channels={"telegram": telegram})
    assert agent.guard.forbids(ToolCall("read", {"path": str(file)}), "/")
    assert run(agent, f"cat {file}") == ""


@pytest.mark.parametrize(
    ("agent", "kept"),
    [
        ({}, {"OPENAI_API_KEY", "GEMINI_API_KEY"}),
        ({"model": "google/g"}, {"GEMINI_API_KEY"}),
        (
            {"model": "openai/g", "sandbox": {"mode": "all", "env": ["GH_TOKEN"]}},
            {"OPENAI_API_KEY", "GH_TOKEN"},
        ),
        ({"localModel": {"baseUrl": "http://localhost:1", "model": "m"}}, set()),
    ],
)
def test_only_the_models_key_and_listed_variables_get_in(
    resolved, tmp_path, monkeypatch, agent, kept
):
    names = {
        "OPENAI_API_KEY",
        "GEMINI_API_KEY",
        "GH_TOKEN",
        "DATABASE_URL",
        "AWS_SECRET_ACCESS_KEY",
        "OWN",
    }
    for name in names:
        monkeypatch.setenv(name, "made-up")
    write(tmp_path / ".pi/agent/models.json", '{"providers": {"p": {"apiKey": "$OWN"}}}')
    seen = {line.partition("=")[0] for line in run(resolved(agent), "env").splitlines()}
    assert seen & names == kept | {"OWN"} and "PATH" in seen
