import json
import re
from pathlib import Path

import pyjson5
import pytest
from platforms.telegram import Telegram
from support import ROOT

from pi_gateway.core.config import redaction
from pi_gateway.core.config.problems import ConfigError, dotted
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.config.file import ConfigFile

EVERY_KEY = (ROOT / "tests/data/original.jsonc").read_text()
RESPELLED = {
    "loopback": "127.0.0.1",
    "cardkit": "partial",
    "feishu": "https://open.feishu.cn",
    1001: "1001",
}
ADVICE = re.compile(r"\b(remove|use|set|list|move|check|rewrite)\b")


@pytest.fixture
def load(tmp_path):
    def loaded(keys):
        file = ConfigFile(tmp_path / "c.jsonc", Home(tmp_path / "state"))
        file.path.write_text(keys if isinstance(keys, str) else json.dumps(keys))
        return file.load()

    return loaded


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def warned(config):
    return dict(each.message.split(": ", 1) for each in config.warnings)


def telegram(**keys):
    return {"channels": {"telegram": {"botToken": "1:a", **keys}}}


def test_every_key_is_in_force_or_draws_a_warning_that_says_what_to_do(load, tmp_path):
    config = load(EVERY_KEY)
    shown, warnings = redaction.shown(config), warned(config)
    in_force = dict(leaves(shown)) | dict(leaves(shown["channels"]["telegram"], ("telegram",)))
    for path, value in leaves(pyjson5.decode(EVERY_KEY)):
        words = [warnings.get(dotted(path[:depth]), "") for depth in range(2, len(path) + 1)]
        if not any(each.startswith("has no effect") for each in words):
            as_path = str(tmp_path / Path(str(value)).expanduser())
            forms = (value, RESPELLED.get(value) if value else value, as_path, redaction.MASK)
            assert in_force.get(path, "missing") in forms, dotted(path)
    assert [key for key, text in warnings.items() if not ADVICE.search(text)] == [
        "plugins.disabled[0]",
        "plugins.disabled[1]",
    ]
    assert {"agent.timeoutMs", "cron.jobs", "delegation.allowAgents"} <= warnings.keys()


@pytest.mark.fast
def test_file_with_every_key_starts_and_answers(gateway, model):
    keys = pyjson5.decode(EVERY_KEY)
    # Only what names this machine, a model or a platform's server is changed.
    for key in ("piCliPath", "model", "modelFailover", "runtime"):
        del keys["agent"][key]
    del keys["telegram"]["proxy"], keys["telegram"]["accounts"]
    keys["gateway"]["port"] = 0
    keys["plugins"]["disabled"] += ["discord", "feishu"]
    with Telegram() as platform:
        keys["telegram"] |= platform.config()
        gateway.start(keys)
        platform.say("hello")
        platform.wait_for("echo: hello")
    assert "telegram.webhookSecret: has no effect" in gateway.log


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"agent": {"tools": {"profile": "minimal"}}}, "agent.tools.profile"),
        ({"agent": {"tools": {"profile": "messaging"}}}, "agent.tools.profile"),
        ({"agent": {"tools": {"byChannel": {"discord": {"deny": ["bash"]}}}}}, "byChannel"),
        (telegram(groups={"*": {"tools": {"allow": []}}}), "groups.*.tools"),
        (telegram(accounts={"b": {"groups": {"1": {"toolsBySender": {"2": {}}}}}}), "BySender"),
        (telegram(groups={"1": {"topics": {"2": {"enabled": False}}}}), "topics.2.enabled"),
        ({"telegram": {"groups": {"1": {"topics": {"2": {"allowFrom": [3]}}}}}}, "allowFrom"),
    ],
)
def test_restriction_that_cannot_be_enforced_is_an_error(load, keys, named):
    with pytest.raises(ConfigError, match=re.escape(f"{named}: this restriction cannot be")):
        load(keys)


def test_top_level_telegram_keeps_its_variables_and_its_place_in_errors(load, monkeypatch):
    text = '{\n"telegram": {"botToken": "1:a",\n"mediaMaxMb": "${SIZE}"}}'
    with pytest.raises(ConfigError, match=r":3:15: telegram\.mediaMaxMb: .* SIZE is not set"):
        load(text)
    monkeypatch.setenv("SIZE", "5")
    assert load(text).enabled["telegram"].media_max_mb == 5


def test_both_spellings_of_telegram_are_merged_unless_they_disagree(load):
    old = {"telegram": {"dmPolicy": "disabled"}}
    assert load(old | telegram()).enabled["telegram"].dm_policy == "disabled"
    with pytest.raises(ConfigError, match="keep one"):
        load(old | telegram(dmPolicy="open"))


def test_changed_meanings_are_pointed_out_only_while_old_keys_remain(load):
    keys = {"agent": {"timeoutMs": 5}, "cron": {}}
    assert not load(keys).warnings
    assert list(warned(load(keys | {"queue": {"dedup": {}}}))) == [
        "agent.timeoutMs",
        "cron",
        "queue.dedup",
    ]


def test_values_like_those_of_the_old_example_draw_warnings(load):
    guilds = {"my-server": {"channels": {"my-channel": {"role": "ops"}}}}
    keys = telegram(mediaMaxMb=256, streamMode="draft") | {"queue": {"dedup": {}}}
    keys["channels"] |= {"discord": {"token": "MTIz.a.b", "guilds": guilds}}
    keys["channels"] |= {"qqbot": {"enabled": False, "appId": "${UNSET}"}}
    missing = {
        "agent": {"extensions": ["gone.ts"]},
        "roles": {"capabilities": {"ops": {"skills": ["a"]}}},
    }
    with pytest.raises(ConfigError, match="does not exist"):
        load(missing)
    config = load(keys | missing)
    assert config.enabled["telegram"].media_max_mb == 200
    assert (
        config.settings.agent.extensions == config.settings.roles.capabilities["ops"].skills == []
    )
    assert {
        "channels.telegram.mediaMaxMb",
        "channels.discord.guilds.my-server",
        "channels.discord.guilds.my-server.channels.my-channel",
        "channels.qqbot",
        "agent.extensions[0]",
    } <= warned(config).keys()
    guilds["my-server"]["channels"]["my-channel"] = {"enabled": False}
    with pytest.raises(ConfigError, match="my-channel: this is not an id"):
        load(keys)
