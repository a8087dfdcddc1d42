import json

import pyjson5
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from pi_gateway.core.config import json_schema, jsonc, redaction
from pi_gateway.core.config.edit import parse_key, with_value
from pi_gateway.core.config.jsonc import Source
from pi_gateway.core.config.problems import ConfigError
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.config.file import ConfigFile, readings

SAMPLE = """// 我的配置
{
  "gateway": { "port": 4000, }, /* inline */
  "agent": {
    "localModel": { "baseUrl": "http://localhost:1/v1", "model": "m" } // a URL is no comment
  },
}
"""


@pytest.fixture
def file(tmp_path):
    return ConfigFile(tmp_path / "c.jsonc", Home(tmp_path / "state"))


def load(file, text):
    file.path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file.load()


def errors(file, text):
    with pytest.raises(ConfigError) as caught:
        load(file, text)
    return str(caught.value).replace(f"{file.path}:", "")


@pytest.mark.parametrize(
    ("delivery", "expected"),
    [
        ("anounce", ": expected 'announce' or 'silent'"),
        (5, ": expected an object in { }"),
        ({"too": "a:b"}, '.too: unknown key; did you mean "to"?'),
        ({"to": "123"}, ": expected channel:chat, such as api:inbox"),
    ],
)
def test_key_with_two_forms_is_blamed_once_and_as_written(file, delivery, expected):
    job = {"id": "a", "schedule": {"kind": "every", "expr": "1h"}, "payload": {"text": "a"}}
    found = errors(file, json.dumps({"cron": {"jobs": [job | {"delivery": delivery}]}}))
    assert found.partition(" ")[2] == f"cron.jobs[0].delivery{expected}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_file_reads_and_edits_the_same_however_it_was_saved(file, encoding, newline):
    saved = SAMPLE.replace("\n", newline)
    assert load(file, saved.encode(encoding)).settings == load(file, SAMPLE).settings
    file.path.write_bytes(saved.encode(encoding))
    file.set(("gateway", "port"), 5)
    assert file.path.read_bytes() == saved.replace("4000", "5").encode(encoding)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{\n "a": 1\n "b": 2}', '3:2: expected "," or "}"; is a comma missing before this?'),
        ('{"agent": {\n', '1:11: this is never closed; add a "}"'),
        ('{"a": 1,\n"a": 2}', '2:1: duplicate key "a"; it is also on line 1'),
        ('{"a"： 1}', '1:5: expected ":" after the key; replace ： with the plain :'),
        (r'{"a": "C:\new"}', "1:10: a backslash starts an escape"),
        (r'{"a": "tools\pi"}', "1:13: a backslash starts an escape"),
        (r'{"agent": {"skills": ["my\new"]}}', "1:23: agent.skills[0]: a backslash in this path"),
        ('{"a": NaN}', "1:7: expected a finite number"),
        ('{"a": ' + "[" * 99, "1:38: nested more than 32 levels deep"),
        ('{"a": "好"}'.encode("gbk"), "1:8: this is not UTF-8 text"),
        ('{"gateway": {"port": "80"}}', "1:22: gateway.port: expected a whole number"),
        ('{"agent": {"modle": "a/b"}}', '1:12: agent.modle: unknown key; did you mean "model"?'),
        ('{"Agent": {}}', '1:2: Agent: unknown key; did you mean "agent"?'),
        ('{"agent": {"model": "${NOT_SET}"}}', "1:21: agent.model: the environment variable NOT_"),
        ('{"agent": {"pool": {"min": 9, "max": 4}}}', "1:12: agent.pool: min is larger than max"),
        ('{"agent": {"extensions": ["no.js"]}}', "1:27: agent.extensions[0]: "),
        ('{"agent": {"sandbox": {"readable": []}}}', "1:12: agent.sandbox: say whether"),
        ('{"gateway": {"auth": {"mode": "off"}}}', '1:14: gateway.auth: mode "off" lets anyone'),
        (
            '{"plugins": {"disabled": ["noreply"]}}',
            "1:27: plugins.disabled[0]: no such plugin; did",
        ),
        (
            '{"plugins": {"config": {"concise": {}}}}',
            '1:25: plugins.config.concise: unknown key; did you mean "concise-mode"?',
        ),
        (
            '{"plugins": {"config": {"concise-mode": {"enabeld": true}}}}',
            '1:42: plugins.config.concise-mode.enabeld: unknown key; did you mean "enabled"?',
        ),
    ],
)
def test_mistake_is_named_by_line_and_column(file, text, expected):
    assert errors(file, text).startswith(expected)


def test_all_mistakes_are_reported_together(file):
    assert len(errors(file, '{"a": 1, "gateway": {"port": -1, "b": 2}}').splitlines()) == 3


def test_errors_never_repeat_a_value(file):
    assert "hunter2" not in errors(file, '{"gateway": {"auth": {"token": hunter2}}}')
    assert "hunter2" not in errors(file, '{"gateway": {"auth": {"token": ["hunter2"]}}}')


def test_variables_expand_even_where_a_number_is_due(file, monkeypatch):
    monkeypatch.setenv("N", "81")
    text = '{gateway: {port: "${N}", auth: {token: "${N}"}}, agent: {systemPrompt: "$${N}"}}'
    settings = load(file, text).settings
    assert settings.gateway.port == 81
    assert settings.gateway.auth.token.get_secret_value() == "81"
    assert settings.agent.system_prompt == "${N}"


def test_choices_ignore_letter_case(file):
    assert load(file, '{agent: {messageMode: "Steer"}}').settings.agent.message_mode == "steer"


def test_keys_of_the_typescript_gateway_only_warn(file):
    (warning,) = load(file, '{"queue": {"dropPolicy": "old"}}').warnings
    assert (warning.column, warning.message[:31]) == (12, "queue.dropPolicy: has no effect")


def test_shipped_config_loads_without_a_warning(file):
    assert load(file, (ROOT / "pi-gateway.jsonc").read_bytes()).warnings == []


def test_shown_config_holds_no_secret(file):
    local = {"baseUrl": "http://me:sesame1@localhost/v1", "model": "m", "apiKey": "sesame2"}
    written = {"gateway": {"auth": {"token": "sesame3"}}, "agent": {"localModel": local}}
    config = load(file, json.dumps(written))
    assert "sesame" not in json.dumps(redaction.shown(config))
    assert redaction.secrets_in(config) == {"sesame1", "sesame2", "sesame3"}


def test_schema_covers_plugin_keys(file):
    schema = json_schema.json_schema(load(file, "{}").plugins.values())
    plugins = schema["$defs"]["Plugins"]["properties"]["config"]["properties"]
    assert plugins["concise-mode"] == {"$ref": "#/$defs/ConciseSettings"}


def test_set_adds_missing_objects_and_keeps_comments(file):
    file.path.write_text('{\n  "agent": {} // mine\n}\n')
    file.set(parse_key('plugins.config["concise-mode"].enabled'), *readings("true"))
    assert file.path.read_text() == (
        '{\n  "agent": {}, // mine\n'
        '  "plugins": {"config": {"concise-mode": {"enabled": true}}}\n}\n'
    )


def test_set_takes_digits_as_text_where_text_is_due(file):
    file.set(("gateway", "auth", "token"), *readings("12345"))
    assert file.load().settings.gateway.auth.token.get_secret_value() == "12345"


def test_set_refuses_a_bad_value_and_writes_nothing(file):
    file.path.write_text(SAMPLE)
    with pytest.raises(ConfigError, match="whole number"):
        file.set(("gateway", "port"), *readings("high"))
    assert file.path.read_text() == SAMPLE


def test_set_writes_through_a_symlink(file, tmp_path):
    (real := tmp_path / "dotfile").write_text(SAMPLE)
    file.path.symlink_to(real)
    file.set(("gateway", "port"), 5)
    assert file.path.is_symlink()
    assert '"port": 5' in real.read_text()


words = st.text("ab/*\",'{} 好\u2028", max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(words, values, max_size=4), words, values, st.sampled_from([None, 2]))
def test_edit_changes_one_value_and_no_comment(data, key, value, indent):
    text = json.dumps(data, indent=indent).replace("\n", " // note\n")
    edited = with_value(Source("c", text), (key,), value)
    assert jsonc.parse(edited).value == pyjson5.decode(edited.text) == data | {key: value}
    assert key in data or edited.text.count("// note") == text.count("// note")


@given(st.text("{}[]:,\"'\\/*\n a1.u", max_size=20))
def test_any_text_is_read_as_pyjson5_reads_it_or_refused_with_a_position(text):
    try:
        ours = jsonc.parse(Source("c", '{"k":' + text + "}")).value
    except ConfigError as error:
        assert error.problems[0].line >= 1
    else:
        assert ours == pyjson5.decode('{"k":' + text + "}")
