"""What a sandbox is given, tried with a shell in pi's place."""

import json
import os
import shutil
import subprocess

import anyio
import pytest

from pi_gateway.core import ToolCall
from pi_gateway.core.config.redaction import secrets_in
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.config.file import ConfigFile
from pi_gateway.gateway.pi.agents import resolve_agents
from pi_gateway.gateway.pi.launch import Launcher
from pi_gateway.gateway.pi.logins import Logins, SandboxLogins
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
        "DOCS",
    }
    for name in names:
        monkeypatch.setenv(name, "made-up")
    write(tmp_path / ".pi/agent/models.json", '{"providers": {"p": {"apiKey": "$OWN"}}}')
    write(tmp_path / ".pi/agent/mcp.json", '{"mcpServers": {"s": {"env": {"K": "${DOCS}"}}}}')
    write(tmp_path / ".pi/mcp.json", '{"mcpServers": {"s": {"env": {"K": "${DATABASE_URL}"}}}}')
    seen = {line.partition("=")[0] for line in run(resolved(agent), "env").splitlines()}
    assert seen & names == kept | {"OWN", "DOCS"} and "PATH" in seen


LOGIN = {"type": "oauth", "access": "a", "refresh": "r", "expires": 1}


@pytest.mark.parametrize("is_linked", [False, True])
def test_logins_are_shown_without_refresh_tokens_even_if_listed_as_writable(
    resolved, tmp_path, is_linked
):
    logins = {"club": LOGIN, "own": {"type": "api_key", "key": "k"}}
    auth = write(tmp_path / ".pi/agent/auth.json", json.dumps(logins))
    if is_linked:
        auth.symlink_to(auth.rename(write(tmp_path / "dotfiles/auth.json")))
    agent = resolved({"sandbox": {"mode": "all", "writable": [str(auth)]}})
    anyio.run(SandboxLogins(agent.launch("api").logins).update)
    seen = run(agent, f"echo x > {auth}; cat {auth}")
    assert json.loads(seen) == logins | {"club": LOGIN | {"refresh": ""}}
    assert json.loads(auth.read_text()) == logins


def test_container_gets_private_copies_that_follow_the_logins_in_place(resolved, tmp_path):
    auth = write(tmp_path / ".pi/agent/auth.json", json.dumps({"club": LOGIN}))
    sandbox = {"mode": "all", "command": ["true", "{mounts}"]}
    launch = resolved({"workspace": str(tmp_path / "w"), "sandbox": sandbox}).launch("api")
    copy, logins = launch.logins.copies / "auth.json", SandboxLogins(launch.logins)
    volumes = [each for each in launch.whole_command if str(auth) in each]
    assert volumes == [f"--volume={copy}:{auth}:ro"]
    anyio.run(logins.update)
    with copy.open() as mounted:
        auth.unlink()
        anyio.run(logins.update)
        assert json.load(mounted) == {} and copy.stat().st_mode & 0o777 == 0o600


def test_pi_that_renews_outside_loads_nothing_from_where_the_agent_writes(resolved, tmp_path):
    inside, outside = write(tmp_path / "w/a.mjs"), write(tmp_path / "b.mjs")
    agent = {"workspace": str(tmp_path / "w"), "extensions": [str(inside), str(outside)]}
    command = resolved(agent).launch("api").logins.command
    assert str(outside) in command and str(inside) not in command and "--no-approve" in command


@pytest.mark.parametrize(
    ("file", "token", "failure"),
    [
        ("auth.json", "a", "invalid_grant"),
        ("auth.json", "replaced already", ""),
        ("models.json", "a", "the gateway could not renew the login"),
    ],
)
def test_only_a_current_login_is_renewed_and_a_failure_names_its_cause(
    tmp_path, file, token, failure
):
    write(tmp_path / "auth.json", json.dumps({"club": LOGIN}))
    pi = ("/bin/sh", "-c", "echo Warning >&2; echo invalid_grant >&2; exit 1")
    logins = SandboxLogins(Logins(tmp_path, tmp_path / "copies", pi, ()))
    anyio.run(logins.update)
    request = json.dumps({"file": file, "key": "club", "token": token})
    assert anyio.run(logins.renew, request) == failure
