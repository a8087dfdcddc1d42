import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest
from support import ROOT

from pi_gateway.gateway.testing import Fail, Say, eventually


@pytest.mark.cold_start
def test_without_any_model_chat_gets_the_demos_system_check(gateway):
    gateway.config_path.write_bytes((ROOT / "pi-gateway.jsonc").read_bytes())
    done = gateway.cli("chat", "check the system")
    assert done.returncode == 0
    assert done.stdout.startswith("🚀")
    assert "Scripted demo" in done.stdout
    assert f"System: {platform.system()}" in done.stdout
    assert "NO_REPLY" not in done.stdout
    assert "pi-gateway login" in (gateway.home / "logs/gateway.log").read_text()
    assert "not running" in gateway.cli("status").stderr


def test_demo_gives_way_when_a_model_is_configured(gateway):
    local = gateway.config["agent"].pop("localModel")
    assert gateway.start().chat("检查系统")["messages"][1].startswith("✅ 系统检查完成")
    gateway.configure({"agent": {"localModel": local}})
    assert gateway.chat("hi")["reply"] == "echo: hi"


def test_users_own_pi_model_is_used_when_the_config_names_none(gateway, model):
    own = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "$OWN_KEY"}
    providers = {"own": own | {"models": [{"id": "theirs"}]}}
    (gateway.folder / ".pi/agent/models.json").write_text(json.dumps({"providers": providers}))
    gateway.environment["OWN_KEY"] = "their-key"
    assert gateway.start({"agent": {"localModel": None}}).chat("hi")["reply"] == "echo: hi"
    assert model.requests[0].body["model"] == "theirs"


@pytest.mark.cold_start
def test_detached_daemon_serves_chat_and_status_until_stopped(gateway, model):
    model.expect(Say("Plain\x1b[2J text"), Fail(401))
    try:
        assert "is running on" in gateway.cli("start", "--detach").stdout
        assert gateway.cli("chat", input="piped").stdout == "Plain[2J text\n"
        assert gateway.cli("chat", "fail").returncode == 1
        assert "1 idle" in gateway.cli("status").stdout
    finally:
        assert "has stopped" in gateway.cli("stop").stdout
    assert gateway.cli("status").returncode == 1


@pytest.mark.parametrize("command", ["start", "start --detach", "config check", "prompt", "chat x"])
@pytest.mark.cold_start
def test_config_error_exits_78_with_its_position(gateway, command):
    (bad := gateway.folder / "bad.jsonc").write_text('{"gatway": {}}')
    done = gateway.cli(*command.split(), "--config", str(bad))
    assert done.returncode == 78
    assert done.stderr == f'{bad}:1:2: gatway: unknown key; did you mean "gateway"?\n'


@pytest.mark.cold_start
def test_prompt_prints_the_text_and_each_layers_size(gateway):
    gateway.configure({"agent": {"appendSystemPrompt": "叫我老板"}})
    done = gateway.cli("prompt")
    assert done.stdout.startswith("叫我老板\n\n## Gateway\n")
    assert done.stderr.startswith("appendSystemPrompt: 12 bytes\nidentity: ")


def test_old_pi_is_refused_with_the_remedy(gateway):
    (old := gateway.folder / "old-pi").write_text("#!/bin/sh\necho 0.73.1\n")
    old.chmod(0o755)
    gateway.configure({"agent": {"piCliPath": str(old)}})
    done = gateway.cli("start")
    assert done.returncode == 78
    assert "is pi 0.73.1, and 1.10 or later is needed; run `npm install" in done.stderr


def test_pi_can_be_a_wrapper_script(gateway, pi_command):
    (wrapper := gateway.folder / "pi").write_text(f'#!/bin/sh\nexec {shlex.join(pi_command)} "$@"')
    wrapper.chmod(0o755)
    assert gateway.start({"agent": {"piCliPath": str(wrapper)}}).chat("hi")["ok"]


@pytest.mark.cold_start
def test_login_hands_over_to_pi(gateway):
    done = gateway.cli("login", "anthropic")
    assert "terminal" in done.stderr.lower()


@pytest.mark.cold_start
def test_built_wheel_answers_a_message_outside_the_checkout(gateway, tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    target = tmp_path / "installed"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--target",
    ]
    subprocess.run([*pip, target, source], check=True)
    shutil.rmtree(source)
    for file in ROOT.glob("plugins/*/static/*"):
        assert (target / "pi_gateway" / file.relative_to(ROOT)).exists()
    # Without site, the editable install of the checkout cannot stand in for a missing file.
    paths = os.pathsep.join([str(target), sysconfig.get_path("purelib")])
    command = [sys.executable, "-S", "-P", "-m", "pi_gateway.gateway", "start"]
    with subprocess.Popen(command, env=gateway.environment | {"PYTHONPATH": paths}) as daemon:
        try:
            eventually((gateway.home / "daemon.json").exists)
            assert gateway.cli("chat", "hi").stdout == "echo: hi\n"
        finally:
            daemon.terminate()


@pytest.mark.fast
def test_mistyped_command_gets_a_suggestion(gateway):
    assert "'status'" in gateway.cli("stauts").stderr
