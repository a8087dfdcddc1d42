"""Moving to another machine with `backup --all` and `restore`."""

import json
import shutil
import signal
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from forking import ForkedGateway
from platforms.telegram import Telegram
from support import bash, install_plugin, write

from pi_gateway.gateway.operations.launchd import Launchd
from pi_gateway.gateway.operations.replacing import Replacing
from pi_gateway.gateway.operations.service import Service
from pi_gateway.gateway.operations.systemd import Systemd

SHOUTING = """
@hookimpl
def register_commands(self):
    return [ChatCommand(name="shout", help="shout", run=lambda turn, words: words.upper())]
"""


def taken(archive):
    with tarfile.open(archive) as opened:
        return b"".join(opened.extractfile(each).read() for each in opened if each.isfile())


def test_gateway_moves_to_a_machine_with_another_home(tmp_path, model, pi_command):
    archive = tmp_path / "all.tar.gz"
    with Telegram() as telegram:
        with closing(ForkedGateway(tmp_path / "old", model)) as old:
            install_plugin(old, "shouting", SHOUTING)
            write(old.config_path.with_name("bot.txt"), telegram.token)
            write(old.config_path.with_name("prompt.md"), "You are Ada.")
            write(old.folder / "desk/notes.txt", "on the desk")
            write(old.folder / "code/shop/secret.txt", "the project's own")
            write(old.folder / ".pi/agent/auth.json", {"own": {"type": "api_key", "key": "LOGIN"}})
            write(old.home / "workspaces/guests/7/diary.txt", "a guest's")
            write(old.home / "checkpoints/objects/1", "a checkpoint")
            bot = telegram.config() | {"botToken": None, "tokenFile": "bot.txt"}
            agent = {"workspace": "~/desk", "systemPrompt": "./prompt.md"}
            old.start({"channels": {"telegram": bot}, "agent": agent})
            old.chat("/project ~/code/shop", "work")
            old.chat("in the shop", "work")
            telegram.say("before")
            telegram.wait_for("echo: before")
            old.stop(signal.SIGKILL)
            del old.environment["PI_GATEWAY_CONFIG"]
            saved = old.cli("backup", "--all", str(archive))
        assert "pi's own logins" in saved.stdout and telegram.token not in saved.stdout, saved
        assert archive.stat().st_mode & 0o777 == 0o600
        for left_out in (b"LOGIN", b"a checkpoint", b"the project's own"):
            assert left_out not in taken(archive)
        shutil.rmtree(old.folder)

        with closing(ForkedGateway(tmp_path / "new", model)) as new:
            # Lookup begins in the current folder, where a clone has a config.
            new.environment["PI_GATEWAY_CONFIG"] = str(config := new.home / "pi-gateway.jsonc")
            restored = new.cli("restore", str(archive))
            assert f"missing here: {new.folder / 'code/shop'} (a project" in restored.stdout
            assert "What it replaced" not in restored.stdout
            assert str(old.folder) not in config.read_text()
            assert config.stat().st_mode & 0o777 == 0o600
            assert (new.home / "workspaces/guests/7/diary.txt").read_text() == "a guest's"
            (new.folder / "code/shop").mkdir(parents=True)
            new.start()
            model.expect(bash("cat notes.txt"), "read")
            telegram.say("after")
            telegram.wait_for("read")
            assert model.requests[-1].said == ["before", "after"]
            assert "on the desk" in str(model.requests[-1].body)
            assert "You are Ada." in str(model.requests[-1].body)
            assert new.chat("/shout hi")["reply"] == "HI"
            assert new.chat("still here", "work")["ok"]
            assert model.requests[-1].said == ["in the shop", "still here"]
    assert not old.folder.exists()


@pytest.mark.fast
def test_workspace_in_the_home_gives_up_none_of_pis_keys(gateway):
    gateway.start().stop()
    gateway.environment["HOME"] = str(home := gateway.folder / "me")
    gateway.configure({"agent": {"workspace": "~", "runtime": {"agentDir": "~/other"}}})
    for folder in (".pi/agent", "other"):
        write(home / folder / "notes.md", "NOTES")
        for name in ("auth.json", "mcp-auth.json", "models.json"):
            write(home / folder / name, "LOGIN")
    for flag in ("--workspaces", "--all"):
        gateway.cli("backup", flag, "--force", str(archive := gateway.folder / "a.tgz"))
        assert b"NOTES" in taken(archive) and b"LOGIN" not in taken(archive)


@pytest.mark.fast
def test_backup_uses_the_services_variables_and_says_where_they_are(gateway, monkeypatch):
    gateway.start().stop()
    gateway.configure({"gateway": {"auth": {"token": "${ONLY_IN_THE_SERVICE}"}}})
    service = Service((), {"ONLY_IN_THE_SERVICE": "a-token-of-the-service"})
    for manager in (Systemd, Launchd):
        monkeypatch.setattr(manager, "installed", lambda self: service)
    saved = gateway.cli("backup", "--all", str(gateway.folder / "a.tgz"))
    assert saved.returncode == 0 and "before `service uninstall` deletes it" in saved.stdout


@pytest.mark.fast
def test_standing_approval_follows_its_project_to_another_home(gateway, model):
    def is_asked():
        model.expect(bash("git status"), "ok")
        events = gateway.stream("go", interactive=True)
        return bool([gateway.chat("always") for each in events if each["type"] == "question"])

    gateway.environment["HOME"] = str(old := gateway.folder / "old")
    (old / "shop").mkdir(parents=True)
    gateway.start({"agent": {"approvals": {"tools": ["bash"]}}})
    gateway.chat("/project ~/shop")
    assert is_asked()
    gateway.stop()
    gateway.cli("backup", "--all", archive := str(gateway.folder / "a.tgz"))
    gateway.environment["HOME"] = str(old.rename(gateway.folder / "new"))
    gateway.cli("restore", archive)
    gateway.start()
    assert not is_asked() and "new/shop" in gateway.chat("/status")["reply"]


@pytest.fixture
def saved(gateway):
    """The path of a backup of a gateway with a plugin."""
    install_plugin(gateway, "shouting", SHOUTING)
    gateway.start().stop()
    path = str(gateway.folder / "all.tgz")
    assert gateway.cli("backup", "--all", path).returncode == 0
    return path


@pytest.mark.fast
def test_restore_replaces_a_changed_config_or_plugin_only_when_forced(gateway, saved):
    plugin = gateway.folder / "plugins/shouting.py"
    before = {path: path.read_text() for path in (plugin, gateway.config_path)}
    assert "differs" not in gateway.cli("restore", saved).stdout
    for path, comment in ((plugin, "# newer"), (gateway.config_path, "// newer")):
        path.write_text(f"{before[path]}\n{comment}")
    assert gateway.cli("restore", saved).stdout.count("--force replaces it") == 2
    assert all(path.read_text().endswith("newer") for path in before)
    (aside,) = gateway.home.glob("replaced-*/not-restored/**/shouting.py")
    assert aside.read_text() == before[plugin]

    assert gateway.cli("restore", "--force", saved).returncode == 0
    assert {path: path.read_text() for path in before} == before
    (kept,) = gateway.home.glob("replaced-*/outside/**/shouting.py")
    assert kept.read_text().endswith("newer")


@pytest.mark.fast
def test_restore_that_fails_halfway_takes_everything_back(gateway, saved, monkeypatch):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in gateway.folder.rglob("*")}

    def put(self, new, place, usual=Replacing.put):
        if place.suffix == ".py":
            raise OSError("No space left on device")
        usual(self, new, place)

    gateway.configure({"plugins": {"dirs": []}})
    shutil.rmtree(gateway.folder / "plugins")
    write(gateway.workspace / "newer.txt", "newer")
    before = files()
    monkeypatch.setattr(Replacing, "put", put)
    assert "nothing was changed" in gateway.cli("restore", "--force", saved).stderr
    assert files() == before


@pytest.mark.fast
def test_machine_on_postgresql_moves_without_its_store_and_writes_only_in_the_home(
    gateway, tmp_path_factory, monkeypatch
):
    elsewhere, new = tmp_path_factory.mktemp("elsewhere"), tmp_path_factory.mktemp("new")
    write(elsewhere / "linked.md", "a linked skill")
    (skills := elsewhere / "skills").mkdir()
    (skills / "SKILL.md").symlink_to(elsewhere / "linked.md")
    (skills / "loop").symlink_to(elsewhere)
    write(gateway.config_path.parent / "coder/notes.txt", "notes")
    gateway.environment["DATABASE"] = "postgresql://unused"
    agents = {"list": [{"id": "coder", "workspace": "coder", "skills": [str(skills)]}]}
    gateway.configure({"store": {"url": "${DATABASE}"}, "agents": agents})
    archive = str(gateway.folder / "all.tgz")
    assert "pg_dump" in gateway.cli("backup", archive).stderr
    assert "use pg_dump" in gateway.cli("backup", "--all", archive).stdout
    shutil.rmtree(elsewhere)

    gateway.environment = {"HOME": str(new)}
    monkeypatch.chdir(new)
    assert "not set here: DATABASE" in gateway.cli("restore", archive).stdout
    (entry,) = json.loads((new / ".pi/gateway/pi-gateway.jsonc").read_text())["agents"]["list"]
    moved = Path("pi-gateway-restored", *skills.parts[1:])
    assert entry == {"id": "coder", "workspace": "~/config/coder", "skills": [f"~/{moved}"]}
    assert [each.read_text() for each in (new / moved).iterdir()] == ["a linked skill"]
    assert (new / "config/coder/notes.txt").exists() and not elsewhere.exists()
