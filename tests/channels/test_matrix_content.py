"""What the Matrix channel makes of content and answers, without a server."""

import json
import subprocess
import sys
from types import SimpleNamespace

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from pi_gateway.core import Misconfigured, OutgoingFile, RateLimited, Undeliverable
from pi_gateway.plugins.matrix import api, media
from pi_gateway.plugins.matrix.channel import MatrixChannel
from pi_gateway.plugins.matrix.content import (
    as_command,
    relation_in,
    text_content,
    without_mention,
    words_and_files,
)
from pi_gateway.plugins.matrix.settings import MatrixSettings

BOT = "@bot:example.org"
KEYS = {"homeserver": "http://127.0.0.1:1", "userId": BOT, "accessToken": "token"}
FIELDS = (
    "body msgtype filename url file key k iv hashes info size geo_uri formatted_body m.mentions "
    "user_ids m.relates_to rel_type event_id m.in_reply_to"
)
names = st.sampled_from(FIELDS.split())
words = st.sampled_from(["m.file", "m.location", "m.thread", "m.replace", "$id", "mxc://a/b", BOT])
values = st.recursive(
    st.none() | st.integers() | st.text(max_size=8) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=4),
    max_leaves=8,
)


def pill(label):
    return {"formatted_body": f'<a href="https://matrix.to/#/%40bot%3Aexample.org">{label}</a>'}


@settings(max_examples=40)
@given(st.dictionaries(names, values, max_size=6))
def test_content_of_any_shape_is_read_without_an_error(content):
    text, files = words_and_files("m.room.message", content)
    assert len(without_mention(text, content, BOT, "Bot")[0]) <= len(text)
    assert all(json.loads(each.ref)["url"].startswith("mxc://") for each in files)
    assert relation_in(content).thread[:1] in ("", "$")


@pytest.mark.parametrize(
    ("text", "content", "expected"),
    [
        ("小助手：你好", pill("小助手"), ("你好", True)),
        ("你好小助手", pill("小助手"), ("你好", True)),
        ("ask Bot about it", pill("Bot"), ("ask Bot about it", True)),
        ("Bottles, Bot", pill("Bot"), ("Bottles,", True)),
        (f"[Bot](https://matrix.to/#/{BOT}) hi", pill("Bot"), ("hi", True)),
        ("Bot: hi", {"m.mentions": {"user_ids": [BOT]}}, ("hi", True)),
        ("Bot is slow", {"m.mentions": {"user_ids": [BOT]}}, ("Bot is slow", True)),
        (f"{BOT} hi", {}, ("hi", True)),
        (f"{BOT}.uk hi", {}, (f"{BOT}.uk hi", False)),
        ("Bot: hi", {"m.mentions": {"room": True}}, ("Bot: hi", False)),
    ],
)
def test_mention_is_recognised_and_left_out_at_either_end(text, content, expected):
    assert without_mention(text, content, BOT, "Bot") == expected


def test_command_may_start_with_a_chinese_keyboards_exclamation_mark():
    texts = ("!stop all", "！stop all", "！stopped")
    assert [as_command(text, {"stop"}) for text in texts] == ["/stop all", "/stop all", ""]


def test_older_apps_copy_of_the_replied_message_is_left_out_but_a_quotation_is_not():
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": "$a"}}}
    for body, left in (("> <@a:b> one\n> two\n\nwhy?", "why?"), ("> one\n\nwhy?", "> one\n\nwhy?")):
        assert words_and_files("m.room.message", reply | {"body": body}) == (left, ())


@pytest.mark.parametrize("url", ["https://example.org/a", "mxc://a/../b", "mxc://a/b?c", "mxc://a"])
def test_file_that_is_not_on_a_homeserver_is_never_fetched(url):
    assert words_and_files("m.room.message", {"msgtype": "m.file", "url": url}) == ("", ())


def test_voice_message_gets_the_extension_that_transcribers_need():
    voice = {"msgtype": "m.audio", "url": "mxc://a/b", "org.matrix.msc3245.voice": {}}
    for body, name in (("Voice message", "Voice message.ogg"), ("note.m4a", "note.m4a")):
        assert media.attachment_in(voice | {"body": body}).name == name


def test_ids_stay_within_their_segment_of_a_path():
    url = httpx2.URL("http://127.0.0.1" + api.path("rooms", "..", "$a/b?c#d"))
    assert url.raw_path == b"/rooms/%2E%2E/%24a%2Fb%3Fc%23d"


def test_picture_on_the_web_becomes_a_link():
    markup = text_content('![a "b" <c>](https://example.org/x.png)', markdown=True)
    expected = '<a href="https://example.org/x.png">a &quot;b&quot; &lt;c&gt;</a>'
    assert markup["formatted_body"] == expected


@pytest.mark.parametrize("piece", ["a", "汉", "👨‍👩‍👧", '"<&', "\x01", "**a** ", "- a\n"])
def test_longest_message_fits_an_event_once_it_is_an_encrypted_edit(piece):
    channel, text = MatrixChannel(MatrixSettings(**KEYS), None), piece * (16_000 // len(piece))
    while (size := channel.measure(text, True)) > channel.limit:
        text = text[: len(text) * channel.limit // size - 1]
    edit = {"body": text[:300], "m.new_content": text_content(text, markdown=True)}
    assert len(api.encoded(edit)) * 4 / 3 < 60_000


@pytest.mark.anyio
async def test_encrypted_file_that_was_altered_is_refused():
    stored = []

    async def upload(data, mime_type):
        stored.append(data)
        return "mxc://a/b"

    async def download(server, id):
        yield stored[-1]

    server = SimpleNamespace(upload=upload, download=download)
    file = OutgoingFile(to=None, key="", name="a.txt", mime_type="text/plain", data=b"figures")
    attachment = media.attachment_in(await media.upload(server, file, encrypted=True))
    assert [chunk async for chunk in media.download(server, attachment)] == [b"figures"]
    stored.append(bytes(7))
    with pytest.raises(Undeliverable, match="not the one that was sent"):
        _ = [chunk async for chunk in media.download(server, attachment)]


@pytest.mark.parametrize(
    ("status", "answer", "error", "words"),
    [
        (429, {"headers": {"Retry-After": "12"}, "text": "slow down"}, RateLimited, "12 s"),
        (413, {"text": "<html>"}, Undeliverable, "too large"),
        (404, {"text": "<html>"}, ConnectionError, "address of its client API"),
        (401, {"json": {"errcode": "M_USER_LOCKED"}}, Misconfigured, "locked"),
        (502, {"json": {"errcode": "M_UNKNOWN"}}, ConnectionError, "502"),
    ],
)
def test_answers_of_servers_and_their_proxies_are_sorted(status, answer, error, words):
    with pytest.raises(error, match=words):
        api._result(httpx2.Response(status, **answer))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"userId": "bot"}, "whole user id"),
        ({"accessToken": None}, "accessToken or password"),
        ({"crossSigningKey": "EsTc 1234"}, "remove it"),
    ],
)
def test_bad_settings_name_their_remedy(change, words):
    with pytest.raises(ValidationError, match=words):
        MatrixSettings(**KEYS | change)


def test_plugin_that_is_off_loads_no_cryptography():
    code = "import sys, pi_gateway.plugins.matrix; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"vodozemac", "cryptography", "httpx2"} & set(loaded)
