"""`pi-gateway channel login`, with a plugin that asks for a code."""

import json

import pytest
from support import write

pytestmark = pytest.mark.fast

PLUGIN = """
from pydantic import SecretStr, model_validator
from pi_gateway.core import *

class Keys(ChannelSettings):
    server: str = "here"
    token: SecretStr | None = None
    old: str | None = None

    @model_validator(mode="after")
    def _check(self):
        assert self.token or not self.enabled, "set token"
        return self

async def log_in(terminal, settings):
    terminal.show_qr("https://example.com/scan")
    code = await terminal.ask("Code", secret=True)
    if code.startswith("wrong"):
        raise Misconfigured(f"{settings.server} does not know {code}")
    return Login({"server": settings.server, "token": code, "old": None}, "ann")

plugin = Plugin(
    id="pigeon", settings=Keys, create=lambda *_: object(), config_key="channels.pigeon",
    needs_config=True, log_in=log_in,
)
"""


@pytest.fixture
def config(gateway):
    folder = write(gateway.folder / "plugins/pigeon.py", PLUGIN).parent
    text = f'// Mine.\n{{"plugins": {{"dirs": [{json.dumps(str(folder))}]}}, REST}}'
    return lambda rest="": write(gateway.folder / "own.jsonc", text.replace("REST", rest))


def log_in(gateway, path, typed, *options):
    return gateway.cli("channel", "login", "pigeon", "--config", str(path), *options, input=typed)


def test_first_login_writes_a_private_config_that_lets_the_person_in(gateway, config):
    done = log_in(gateway, path := config(), "open-sesame\n", "--owner")
    assert "https://example.com/scan" in done.stdout and "open-sesame" not in done.stdout
    comment, text = path.read_text().split("\n", 1)
    written = json.loads(text.replace(",}", "}").replace(", }", "}"))
    assert comment == "// Mine." and written["owners"] == ["pigeon:ann"]
    block = {"server": "here", "token": "open-sesame", "allowFrom": ["ann"]}
    assert written["channels"] == {"pigeon": block} and path.stat().st_mode & 0o777 == 0o600


def test_second_login_keeps_variables_and_other_people(gateway, config):
    gateway.environment |= {"SERVER": "there", "BO": "bo", "CODE": "open-sesame"}
    block = '{"server": "${SERVER}", "token": "t", "old": "x", "allowFrom": ["${BO}"]}'
    path = config(f'"channels": {{"pigeon": {block}}}')
    for _ in range(2):
        assert log_in(gateway, path, "${CODE}\n").returncode == 0
    block = '"server": "${SERVER}", "token": "${CODE}", "old": null, "allowFrom": ["${BO}", "ann"]'
    assert block in path.read_text() and "owners" not in path.read_text()


def test_secret_can_be_moved_into_a_variable(gateway, config):
    gateway.environment["CODE"] = "open-sesame"
    path = config('"channels": {"pigeon": {"token": "open-sesame"}}')
    assert log_in(gateway, path, "${CODE}\n").returncode == 0
    assert '"token": "${CODE}"' in path.read_text()


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("wrong-secret\n", "pigeon was not signed in: here does not know "),
        ("\n", "Code: an answer is needed"),
        ("${NOT_THERE}\n", "NOT_THERE is not set"),
    ],
)
def test_login_that_fails_says_why_and_writes_nothing(gateway, config, typed, said):
    before = (path := config()).read_text()
    failed = log_in(gateway, path, typed)
    assert failed.returncode == 1 and said in failed.stderr and "wrong-secret" not in failed.stderr
    assert path.read_text() == before


def test_channel_without_a_login_is_told_where_its_credentials_go(gateway):
    assert "under channels.telegram" in gateway.cli("channel", "login", "Telegram").stderr
    assert "there is no channel 'fax'" in gateway.cli("channel", "login", "fax").stderr
