import json
import sqlite3
from contextlib import closing
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from platforms.webchat import Webchat

from pi_gateway.core import Address, as_html
from pi_gateway.gateway.store import OutboxItem
from pi_gateway.gateway.store.records import dump
from pi_gateway.gateway.testing import Say, conformance
from pi_gateway.gateway.testing._channel_steps import connect
from pi_gateway.gateway.testing.harness import eventually
from pi_gateway.plugins.webchat.event_streams import BACKLOG, MAX_PAGES, EventStreams


@pytest.fixture
def platform():
    with Webchat() as webchat:
        yield webchat


def texts(gateway, chat):
    page = gateway.http.get(f"/api/webchat/chats/{chat}/entries").json()
    return [entry["text"] for entry in page["entries"]]


def write(gateway, chat, key, text, **more):
    body = {"key": key, "text": text, **more}
    return gateway.http.post(f"/api/webchat/chats/{chat}/entries", json=body)


def thread(gateway, chat):
    return gateway.http.get("/api/webchat/thread", params={"chat": chat}).json()["entries"]


def tell(gateway, chat, text):
    return gateway.http.post("/api/send", json={"to": f"webchat:{chat}", "message": text})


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


@pytest.mark.fast
def test_reply_that_is_delivered_again_after_a_crash_is_shown_once(gateway):
    write(gateway.start(), "here", "k", "hello")
    conformance.settle(gateway)
    (_, reply), _ = thread(gateway, "here"), gateway.stop()
    with closing(sqlite3.connect(next(gateway.folder.rglob("gateway.db")))) as db, db:
        item = OutboxItem(Address("webchat", "here"), reply["text"], key="again")
        db.execute("UPDATE transcript SET delivery = ? WHERE kind = 'closing'", (item.channel_key,))
        db.execute("INSERT INTO outbox (key, body) VALUES ('again', ?)", (dump(item),))
        left = json.dumps(["webchat:here", reply["id"]])
        db.execute("INSERT INTO storage VALUES ('drafts', '/old', ?)", (left,))
    conformance.settle(gateway.start())
    assert [each["id"] for each in thread(gateway, "here")][1:] == [reply["id"]]


@pytest.mark.fast
def test_order_holds_when_the_clock_is_set_back(gateway, monkeypatch):
    tell(gateway.start(), "here", "first")
    monkeypatch.setattr("time.time", lambda: 10**9)
    tell(gateway, "here", "second")
    assert [each["text"] for each in thread(gateway, "here")] == ["first", "second"]
    assert texts(gateway, "here") == ["first", "second"]


@pytest.mark.fast
def test_message_that_the_gateway_did_not_take_is_not_shown_as_sent(gateway, release):
    gateway.start({"queue": {"maxPerSession": 1}}).model.expect(Say("…", until=release))
    answers = [write(gateway, "here", key, key).status_code for key in ("a", "b", "c")]
    assert answers == [200, 200, 403]
    assert [e["text"] for e in thread(gateway, "here") if e["role"] == "person"] == ["a", "b"]


@pytest.mark.fast
@pytest.mark.parametrize(
    "path", ["/api/webchat/chats/here", "/api/sessions/agent:main:webchat:dm:here"]
)
def test_deleting_leaves_nothing_of_a_conversation_and_all_of_the_others(gateway, path):
    http = gateway.start().http
    for chat in ("here", "here-too"):
        http.put(f"/api/webchat/chats/{chat}/files/f?name=a.txt", content=b"x")
        write(gateway, chat, "k", "/status", files=["f"])
    conformance.settle(gateway)
    http.delete(path).raise_for_status()
    eventually(lambda: http.get("/api/webchat/chats/here/files/f").status_code == 404)
    assert texts(gateway, "here") == [] and texts(gateway, "here-too")[0] == "/status"
    assert http.get("/api/webchat/chats/here-too/files/f").content == b"x"


@pytest.mark.fast
def test_chat_shows_all_its_agents_and_what_is_sent_to_it_from_outside(gateway):
    gateway.start({"agents": {"list": [{"id": "main"}, {"id": "coder"}]}})
    for key, text in (("a", "/coder one"), ("b", "two")):
        write(gateway, "here", key, text)
        conformance.settle(gateway)
    tell(gateway, "here", "three")
    assert texts(gateway, "here") == [
        "/coder one",
        "**coder:**\n\necho: one",
        "two",
        "echo: two",
        "three",
    ]
    assert gateway.transcript("agent:main:webchat:dm:here")[-1]["text"] == "three"
    assert tell(gateway, "here:0", "into another").status_code == 502

    listed = gateway.http.get("/api/webchat/conversations").json()["conversations"]
    coder = next(each for each in listed if "coder" in each["key"])
    gateway.http.post("/api/webchat/delete", json=coder).raise_for_status()
    assert texts(gateway, "here") == ["two", "echo: two", "three"]


@pytest.mark.fast
def test_deleting_a_chat_spares_a_person_whose_id_is_its_name(gateway, telegram):
    connect(gateway, telegram, {"session": {"dmScope": "per-peer"}})
    telegram.say("mine")
    telegram.wait_for("echo: mine")
    gateway.http.delete(f"/api/webchat/chats/{telegram.person}").raise_for_status()
    assert len(gateway.transcript(f"agent:main:dm:{telegram.person}")) == 2


@pytest.mark.fast
def test_earlier_messages_are_paged_by_id_and_the_greeting_lists_every_chat(gateway):
    http = gateway.start().http
    for n in range(45):
        tell(gateway, "here", str(n))
    latest = http.get("/api/webchat/chats/here/entries").json()
    before = {"before": latest["entries"][0]["id"]}
    earlier = http.get("/api/webchat/chats/here/entries", params=before).json()
    assert [int(e["text"]) for e in earlier["entries"] + latest["entries"]] == list(range(45))
    assert (latest["more"], earlier["more"]) == (True, False)
    with http.stream("GET", "/api/webchat/events") as events:
        (chat,) = json.loads(next(events.iter_lines())[5:])["chats"]
    assert (chat["id"], chat["title"], chat["question"]) == ("here", "here", "")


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
