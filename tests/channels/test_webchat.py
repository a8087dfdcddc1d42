import json
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from platforms.webchat import Webchat

from pi_gateway.core import (
    Address,
    ChatSettings,
    Outgoing,
    OutgoingFile,
    Refused,
    Undeliverable,
    as_html,
)
from pi_gateway.gateway.base.peers import Peers
from pi_gateway.gateway.plugin_api.context import Context
from pi_gateway.gateway.plugin_api.storage import PluginStorage
from pi_gateway.gateway.store.sqlite import open_sqlite
from pi_gateway.gateway.testing import conformance
from pi_gateway.gateway.testing._channel_steps import connect
from pi_gateway.gateway.testing.harness import eventually
from pi_gateway.plugins.webchat.channel import WebChannel
from pi_gateway.plugins.webchat.event_streams import BACKLOG, MAX_PAGES, EventStreams

HERE = Address("webchat", "here")


@pytest.fixture
def platform():
    with Webchat() as webchat:
        yield webchat


@pytest.fixture
async def storage(tmp_path):
    async with open_sqlite(tmp_path / "store.db") as store:
        yield PluginStorage(store, "plugin:webchat")


def started(storage):
    unused = dict.fromkeys(("inbox", "runner", "outbox", "conversations", "completions", "usage"))
    context = Context(
        None, storage.store, Peers(), state_folder=None, plugin_id="webchat", **unused
    )
    return WebChannel(context, ChatSettings())


async def texts(channel, chat="here"):
    return [entry.text for entry in await channel.history.page(chat, 100)]


class TestWebchat(conformance.ChannelConformance):
    pass


@pytest.mark.fast
def test_file_named_in_a_bold_bullet_arrives_under_its_own_name(gateway, model, platform):
    connect(gateway, platform)
    gateway.workspace.mkdir(parents=True, exist_ok=True)
    (gateway.workspace / "รายงานที่.txt").write_text("figures")
    model.expect("Wash $\\rightarrow$ dry\n- **MEDIA:รายงานที่.txt**")
    platform.say("send it")
    sent = eventually(lambda: [each.file for each in platform.shown() if each.file])
    assert sent == [("รายงานที่.txt", b"figures")] and platform.texts() == ["Wash → dry"]


@pytest.mark.fast
def test_routes_need_the_token_refuse_bad_input_and_keep_conversations_apart(gateway):
    http, chats = gateway.start().http, "/api/webchat/chats"
    stranger = {"Authorization": ""}
    page = http.get("/", headers=stranger)
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert http.get("/", headers={"If-None-Match": page.headers["ETag"]}).status_code == 304
    assert http.get("/webchat/%2e%2e").status_code == 404

    drawing = b"<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>"
    http.put(f"{chats}/a/files/f?name=x.svg", content=drawing).raise_for_status()
    served = http.get(f"{chats}/a/files/f")
    assert (served.content, served.headers["Content-Type"]) == (drawing, "application/octet-stream")
    for path in ("/api/webchat/events", f"{chats}/a/entries", f"{chats}/a/files/f"):
        assert http.get(path, headers=stranger).status_code == 401

    for body in (
        {"key": "k", "text": " "},
        {"key": "k:", "text": "x"},
        {"key": "k", "files": ["f"]},
    ):
        assert http.post(f"{chats}/b/entries", json=body).status_code == 400
    assert http.post(f"{chats}/b/entries", content=b"{").status_code == 400
    assert http.post(f"{chats}/b/entries", content=bytes(2**20 + 1)).status_code == 413
    assert http.get(f"{chats}/a:b/entries").status_code == 404

    for _ in range(MAX_PAGES + 5):  # A page that has left gives up its place.
        with http.stream("GET", "/api/webchat/events") as events:
            assert '"hello"' in next(events.iter_lines())

    for chat in ("a", "b"):
        http.post(f"{chats}/{chat}/entries", json={"key": "k", "text": chat}).raise_for_status()
        conformance.settle(gateway)
    assert [request.said for request in gateway.model.requests] == [["a"], ["b"]]

    with http.stream("GET", "/api/webchat/events") as events:
        assert gateway.stop() == 0
        events.read()  # It was ended, not cut off.
    assert "ERROR" not in gateway.log


@pytest.mark.anyio
async def test_reply_that_took_over_a_preview_survives_the_tidying_after_a_crash(storage):
    channel, reply = started(storage), Outgoing(to=HERE, text="Whole", key="reply")
    preview = await channel.send(Outgoing(to=HERE, text="Wh", key="preview", draft=True))
    assert await storage.scan("") == {}
    await channel.edit(preview, reply)
    channel = started(storage)
    assert await channel.send(reply) == preview
    await channel.delete(HERE, preview)
    assert await texts(channel) == ["Whole"]


@pytest.mark.anyio
async def test_order_holds_when_the_clock_is_set_back(storage, monkeypatch):
    await started(storage).send(Outgoing(to=HERE, text="first", key="1"))
    monkeypatch.setattr("time.time_ns", lambda: 10**9)
    await (channel := started(storage)).send(Outgoing(to=HERE, text="second", key="2"))
    assert await texts(channel) == ["first", "second"]


@pytest.mark.anyio
async def test_message_that_the_gateway_did_not_take_is_not_shown_as_sent(storage):
    channel = started(storage)
    with pytest.raises(Refused):
        await channel.say("here", "key", "too early", [])
    assert await texts(channel) == []


@pytest.mark.anyio
async def test_deleting_a_conversation_leaves_nothing_of_it_and_all_of_the_others(storage):
    channel = started(storage)
    await channel.send(Outgoing(to=Address("webchat", "here-too"), text="stays", key="1"))
    others = await storage.scan("")
    await channel.send(Outgoing(to=HERE, text="goes", key="2"))
    await channel.send_file(OutgoingFile(to=HERE, key="3", name="a", mime_type="", data=b"x"))
    (file,) = await storage.scan("file:")
    await channel.forget("here")
    assert await storage.scan("") == others and await storage.get_bytes(file) is None


@pytest.mark.anyio
async def test_name_that_could_reach_into_another_conversation_is_undeliverable(storage):
    with pytest.raises(Undeliverable):
        await started(storage).send(Outgoing(to=Address("webchat", "here:0"), text="x", key="1"))


@pytest.mark.anyio
async def test_page_that_falls_behind_is_cut_off_without_a_gap():
    async def greeting():
        return {}

    streams = EventStreams()
    lines = streams.subscribe(greeting)
    await anext(lines)
    for n in range(2 * BACKLOG):
        streams.broadcast({"n": n})
    assert not streams
    assert [json.loads(line[5:])["n"] async for line in lines] == list(range(BACKLOG))


_PIECES = ["<script>", "<img src=x onerror=y>", "[a](", "![a](", "javascript:x", ")", '"', " "]
_PIECES += ["\n", "```", "`", "**", "<", ">", "&#106;", "avascript:x", "' onclick='", "|-:|", "|"]
_TAGS = {"p", "br", "a", "img", "pre", "code", "strong", "em", "blockquote", "hr", "ul", "li"}
_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


@given(st.lists(st.sampled_from(_PIECES), max_size=25).map("".join))
@example("[a](&#106;avascript:x)")
def test_markdown_brings_no_tag_handler_or_script_link_of_its_own(markdown):
    class Check(HTMLParser):
        def handle_starttag(self, tag, attrs):
            assert tag in _TAGS
            assert dict(attrs).keys() <= {"href", "src", "alt", "title", "class", "style"}
            assert not dict(attrs).get("href", "").startswith("javascript:")

    Check().feed(as_html(markdown))
