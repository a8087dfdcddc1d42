"""Requests shaped as Open WebUI and LibreChat send them."""

import base64
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from support import asked, bash, ends, run_tool, unwritable

from pi_gateway.core import MAIN_SESSION, Result
from pi_gateway.gateway.testing import Fail, Say, eventually
from pi_gateway.plugins.openai_api import phrases, routes
from pi_gateway.plugins.openai_api.answer import Answer
from pi_gateway.plugins.openai_api.bodies import Line
from pi_gateway.plugins.openai_api.callers import identify
from pi_gateway.plugins.openai_api.tasks import task_prompt

pytestmark = pytest.mark.fast

PATH = "/v1/chat/completions"
ANN, BOB = "65f1c2d3e4a5b6c7d8e9f0a1", "65f1c2d3e4a5b6c7d8e9f0b2"
LANGCHAIN = {"User-Agent": "langchainjs-openai/1.0.0 ((node/v20.20.2; linux; x64))"}
TITLE = "### Task:\nGenerate a concise title summarizing the chat history.\n<chat_history>"
LIBRECHAT_TITLE = "Provide a concise, 5-word-or-less title for the conversation, using title case"
COUNT = bash("echo x >> runs")
CONFIRM = 'Reply "yes" to run it again.'


class Chat:
    """One chat in a front end, which sends all of its messages each time."""

    def __init__(self, gateway, headers=None, **fields):
        self.gateway, self.headers, self.fields, self.texts = gateway, headers, fields, []

    def post(self, texts):
        roles = ("user", "assistant")
        messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
        body = {"messages": [{"role": "system", "content": "Be nice."}, *messages], **self.fields}
        return self.gateway.http.post(PATH, json=body, headers=self.headers)

    def answer(self, texts):
        return self.post(texts).raise_for_status().json()["choices"][0]["message"]["content"]

    def say(self, text):
        self.texts += [text, self.answer([*self.texts, text])]
        return self.texts[-1]

    def edit(self, text):
        del self.texts[-2:]
        return self.say(text)

    def regenerate(self):
        return self.edit(self.texts[-2])


def open_webui(gateway, person=ANN, chat="c1", role="admin"):
    names = {"User-Id": person, "Chat-Id": chat, "User-Role": role}
    return Chat(gateway, {f"X-OpenWebUI-{name}": value for name, value in names.items()})


def temporary(gateway, person=ANN, chat="c1"):
    return open_webui(gateway, person, "temporary:socket")


def librechat(gateway, person=ANN, chat="c1"):
    return Chat(gateway, {**LANGCHAIN, "X-LibreChat-Conversation-Id": chat}, user=person)


def default_librechat(gateway, person=ANN, chat="c1"):
    return Chat(gateway, LANGCHAIN, user=person)


def proxied_librechat(gateway, person=ANN, chat="c1"):
    return Chat(gateway, user=person)


def sdk(gateway):
    return Chat(gateway, {"X-Stainless-Retry-Count": "0"}, user="ann")


def anonymous(gateway):
    return Chat(gateway)


def runs(gateway):
    return len((gateway.workspace / "runs").read_text().split())


def keys(gateway):
    return set(gateway.http.get("/api/transcripts").json()["sessions"])


def test_each_chat_of_each_person_has_a_conversation(gateway, model):
    gateway.start()
    for front_end in (open_webui, temporary, librechat, default_librechat):
        chats = [front_end(gateway, *who) for who in ((ANN, "c1"), (ANN, "c2"), (BOB, "c1"))]
        for chat in chats:
            chat.say("hi")
        for n, chat in enumerate(chats):
            chat.say(f"secret {n}")
        for n, chat in enumerate(chats):
            chat.say("and now?")
            assert model.requests[-1].said == ["hi", f"secret {n}", "and now?"]
    assert len(keys(gateway)) == 12
    assert {f"open-webui:{ANN}:c1", f"librechat:{BOB}:c1"} < keys(gateway)


def test_plain_clients_keep_their_one_conversation(gateway, model):
    gateway.start()
    for fields in ({}, {"user": "ann"}, {"user": ANN}):
        client = Chat(gateway, **fields)
        for texts in (["go"], ["go"], *[["an example", "its answer", "go"]] * 2, ["go"]):
            model.expect(COUNT, "Done.")
            assert client.answer(texts) == "Done."
        assert model.requests[-1].said == ["go"] * 5
    assert keys(gateway) == {MAIN_SESSION, "ann", ANN}


def test_plain_client_that_sends_answers_back_has_each_request_run_as_it_is(gateway, model):
    gateway.start()
    window, preamble = ["next", "Done.", "next"], ["next", "Done.", "other"]
    prefill, confirmed = ["next", "Done."], ["next", phrases.RUN_AGAIN.en, "yes"]
    lists = ["next"], window, window, preamble, ["next"], ["next"], prefill, confirmed
    for client in (anonymous(gateway), sdk(gateway)):
        client.answer([LIBRECHAT_TITLE])
        for texts in lists:
            model.expect(COUNT, "Done.")
            assert client.answer(texts) == "Done."
        assert model.requests[-1].said == [texts[::2][-1] for texts in lists]
    assert keys(gateway) == {MAIN_SESSION, "ann"}


def test_librechat_behind_a_proxy_is_known_by_an_answer_sent_back_or_a_title(gateway, model):
    first, second = proxied_librechat(gateway.start()), proxied_librechat(gateway)
    for chat, text in ((first, "a"), (first, "b"), (second, "x"), (first, "c"), (second, "y")):
        chat.say(text)
    assert [each.said for each in model.requests][-2:] == [["a", "b", "c"], ["x", "y"]]
    assert ANN in keys(gateway)
    model.expect(COUNT, "Sent.")
    second.say("send it")
    assert second.regenerate().endswith(CONFIRM)

    for text in ("a", LIBRECHAT_TITLE, "x"):
        proxied_librechat(gateway, BOB).say(text)
    assert model.requests[-1].said == ["x"]


def test_stop_takes_effect_on_a_full_disk(gateway, model):
    gateway.start()
    for client in (open_webui, default_librechat, sdk):
        chat = client(gateway)
        with ThreadPoolExecutor() as pool:
            pid = run_tool(gateway, model, partial(pool.submit, chat.post, ["run"]))
            with unwritable(gateway):
                assert chat.post(["run", "", "hello?"]).status_code == 503
                assert "Stopping" in chat.answer(["run", "", "/stop"])
                assert ends(pid)


def test_running_message_that_is_edited_into_a_stop_is_stopped(gateway, model):
    chat = open_webui(gateway.start())
    with ThreadPoolExecutor() as pool:
        pid = run_tool(gateway, model, partial(pool.submit, chat.post, ["run"]))
        assert "Stopping" in chat.answer(["/stop"]) and ends(pid)


def test_regenerating_asks_first_after_earlier_messages_have_changed(gateway, model):
    chat = open_webui(gateway.start())
    chat.say("hi")
    model.expect(COUNT, "Done.", COUNT, "Done.")
    chat.say("deploy")
    for texts in (["hi", "an edited answer", "deploy"], ["deploy"]):
        assert chat.answer(texts).endswith(CONFIRM)
    assert chat.say("deploy") == "Done."  # Said anew, it runs anew.
    del chat.texts[:2]
    assert chat.regenerate().endswith(CONFIRM) and runs(gateway) == 2
    assert chat.say("yes") == "echo: deploy"


def test_only_the_newest_turns_and_chat_endings_are_kept(gateway, model, monkeypatch):
    def rows():
        with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db:
            query = "SELECT substr(key, 1, 4) FROM storage WHERE space = 'plugin:openai-api'"
            return sorted(kind for (kind,) in db.execute(query))

    monkeypatch.setattr("pi_gateway.plugins.openai_api.chats.ROWS_KEPT", 2)
    chat = default_librechat(gateway.start())
    for text in "abc":
        chat.say(text)
    model.expect(COUNT, "Sent.")
    chat.say("send it")
    assert len(rows()) == 8
    gateway.stop()
    gateway.start()
    eventually(lambda: rows() == ["chat", "chat", "turn", "turn"])
    assert chat.regenerate().endswith(CONFIRM) and len(keys(gateway)) == 1


def test_chat_without_an_id_is_found_when_its_list_is_not_exact(gateway, model):
    chat = default_librechat(gateway.start())
    for text in "abcd":
        chat.say(text)
    del chat.texts[:2]  # The front end's own window is full.
    chat.say("e")
    model.expect(Fail(400, "no luck"))
    assert chat.post([*chat.texts, "f"]).status_code == 502
    chat.texts += ["f", ""]
    model.expect(COUNT, "Done.")
    chat.say("g")
    chat.regenerate()
    chat.texts[-1] = "Done."  # The person returns to the first version.
    chat.say("h")
    assert len(keys(gateway)) == 1


def test_chat_that_began_elsewhere_brings_its_messages_once(gateway, model):
    gateway.start()
    for chat in (open_webui(gateway), default_librechat(gateway)):
        chat.texts = ["I am Ann", "Hello."]
        model.expect("Ann.")
        chat.say("who am I?")
        chat.say("sure?")
        first, second = model.requests[-1].said
        assert "> user: I am Ann" in first and second == "sure?"


@pytest.mark.parametrize("front_end", [open_webui, default_librechat])
def test_going_back_over_tools_asks_first_even_after_a_restart(gateway, model, front_end):
    chat = front_end(gateway.start())
    chat.say("hi")
    model.expect(COUNT, "Sent.")
    chat.say("send it")
    gateway.stop()
    gateway.start()
    again = chat.regenerate()
    assert again.startswith("Sent.") and again.endswith(CONFIRM)
    assert chat.say("no") == "It was not run again."
    del chat.texts[-2:]
    assert chat.edit("send that").endswith(CONFIRM)
    assert (runs(gateway), len(model.requests)) == (1, 3)

    model.expect(COUNT, "Sent again.")
    assert chat.say("Yes") == "Sent again."
    assert model.requests[-1].said == ["hi", "send it", "send that"]
    assert chat.regenerate().endswith(CONFIRM)
    model.expect(COUNT, "Sent.")
    assert (chat.say("send it"), runs(gateway)) == ("Sent.", 3)


def test_first_message_that_used_tools_is_not_repeated_even_if_it_failed(gateway, model):
    gateway.start()
    for chat in (librechat(gateway), default_librechat(gateway)):
        model.expect(COUNT, Fail(400, "no luck"))
        assert chat.post(["把它发出去"]).status_code == 424
        assert "回复“是”" in chat.say("把它发出去")
        assert chat.say("是") == "echo: 把它发出去"
    assert runs(gateway) == 2


def test_going_back_over_plain_words_gets_a_new_answer(gateway, model):
    chat = open_webui(gateway.start())
    model.expect("One.", "Two.", "Three.")
    assert [chat.say("a joke"), chat.regenerate(), chat.edit("a poem")] == [
        "One.",
        "Two.",
        "Three.",
    ]
    _, regenerated, edited = model.requests[-1].said
    assert regenerated.startswith("a joke\n(I went back") and edited.startswith("a poem\n(I edited")


def test_continuing_an_answer_does_not_send_its_message_again(gateway, model):
    gateway.start()
    for chat in (open_webui(gateway), default_librechat(gateway)):
        model.expect("Half", "whole.")
        chat.say("write")
        chat.texts[-1] += chat.answer(chat.texts)
        chat.say("thanks")
        first, second, third = model.requests[-1].said
        assert (first, third) == ("write", "thanks") and second.startswith("Continue")


def test_equal_requests_at_once_share_a_turn_and_an_edit_meanwhile_asks(gateway, model, release):
    chat = open_webui(gateway.start())
    model.expect(COUNT, Say("Done.", until=release))
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(chat.answer, ["go"]) for _ in range(2)]
        asked(model, 2)
        assert chat.answer(["go on"]).endswith(CONFIRM)
        release.set()
        assert all(each.result().startswith("Done.") for each in both)
    assert runs(gateway) == 1


def test_regenerating_an_approval_approves_nothing(gateway, model):
    chat = open_webui(gateway.start({"agent": {"approvals": {"tools": ["bash"]}}}))
    model.expect(COUNT, bash("echo y >> runs"), "Both.")
    assert chat.say("go") == chat.regenerate()
    assert "echo y" in chat.say("1")
    assert "echo y" in chat.regenerate()
    assert runs(gateway) == 1
    assert chat.say("1").endswith("Both.")
    assert chat.regenerate().endswith(CONFIRM)


def test_only_admins_of_open_webui_and_listed_people_are_owners(gateway):
    gateway.start({"owners": ["api:carl"]})
    for person, role, owner in ((ANN, "admin", True), (BOB, "user", False), ("carl", "user", True)):
        assert ("Today" in open_webui(gateway, person, role=role).say("/usage")) == owner


def test_titles_are_plain_completions_that_count_against_the_budget(gateway, model):
    gateway.start({"budget": {"dailyTokens": 100_000}})
    for chat, prompt in ((anonymous(gateway), TITLE), (librechat(gateway), LIBRECHAT_TITLE)):
        model.expect("A Title")
        assert chat.answer([prompt]) == "A Title"
        assert (model.requests[-1].said, model.requests[-1].tools) == ([prompt], [])
    assert "ENABLE_FORWARD_USER_INFO_HEADERS" in gateway.log
    model.expect("Streamed")
    assert '"content": "Streamed"' in Chat(gateway, stream=True).post([TITLE]).text
    assert not keys(gateway)

    gateway.configure({"budget": {"dailyTokens": 1}})
    assert "budget" in open_webui(gateway).post([TITLE]).json()["error"]["message"]
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("text", "task", "is_task"),
    [
        (
            "### Task:\nGenerate a concise, 3-5 word title summarizing the chat history",
            "",
            True,
        ),
        ("### Task:\nGenerate 1-3 broad tags categorizing", "", True),
        ("### Task:\nPredict 3-5 useful messages", "", True),
        ("### Task:\nSuggest 3-5 relevant follow-up questions", "", True),
        ("### Task:\nAnalyze the chat history to determine the necessity", "", True),
        ("### Task:\nYou are an autocompletion system.", "", True),
        ("Name this chat.", "title_generation", True),
        ("Name this chat.", "{{TASK}}", False),
        ("### Task:\nRespond to the user query using the provided context", "", False),
        ("### Task:\nGenerate a concise summary of this repository", "", False),
        (f"What does this prompt do? {TITLE}", "", False),
    ],
)
def test_front_ends_own_requests_are_told_from_a_persons(text, task, is_task):
    headers = Headers({"X-OpenWebUI-Task": task})
    assert bool(task_prompt(headers, "", [Line("user", text)], "key")) == is_task


def jwt(claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


def test_person_is_read_from_open_webuis_token_and_placeholders_name_no_chat():
    signed = {"X-OpenWebUI-User-Jwt": jwt({"sub": "b", "role": "user"}), "X-OpenWebUI-Chat-Id": "c"}
    caller = identify(Headers(signed), "")
    assert (caller.key, caller.owner) == ("open-webui:b:c", False)
    for value in ("", "new", "{{LIBRECHAT_BODY_CONVERSATIONID}}"):
        assert identify(Headers({"X-LibreChat-Conversation-Id": value}), "ann").key == "ann"


@given(st.text("abe30.=-", min_size=1) | st.lists(st.integers()).map(jwt) | st.integers().map(jwt))
def test_damaged_token_of_open_webui_is_refused(token):
    with pytest.raises(HTTPException, match="400"):
        identify(Headers({"X-OpenWebUI-User-Jwt": token}), "")


def test_file_parts_are_saved_in_the_workspace(gateway, model):
    chat = librechat(gateway.start())
    file = {"filename": "my notes.pdf", "file_data": "data:application/pdf;base64,JVBERg=="}
    chat.answer([[{"type": "text", "text": "read"}, {"type": "file", "file": file}]])
    path = Path(model.requests[-1].said[0].removeprefix("read\n(attached: ").removesuffix(")"))
    assert (path.name, path.read_bytes()) == ("my_notes.pdf", b"%PDF")
    assert path.parent.parent == gateway.workspace / "uploads"
    for file in ({"file_id": "file-1"}, {"file_data": "not base64"}, None):
        assert "file_data" in chat.post([[{"type": "file", "file": file}]]).text


def test_containers_and_listed_pages_reach_only_openais_routes(gateway):
    http = gateway.start({"gateway": {"allowedHosts": ["chat.example"]}}).http
    docker = "host.docker.internal:52134"
    assert http.get("/v1/models", headers={"Host": docker}).status_code == 200
    assert http.get("/api/status", headers={"Host": docker}).status_code == 403
    assert http.get("/v1/models", headers={"Origin": f"http://{docker}"}).status_code == 403

    def preflight(origin, path=PATH):
        wanted = {"Access-Control-Request-Method": "POST", "Authorization": "", "Origin": origin}
        return http.options(path, headers=wanted).headers.get("Access-Control-Allow-Origin")

    for origin in ("http://localhost:3000", "https://chat.example"):
        assert preflight(origin) == origin
        refused = http.get("/v1/models", headers={"Origin": origin, "Authorization": ""})
        assert (refused.status_code, refused.headers["Access-Control-Allow-Origin"]) == (
            401,
            origin,
        )
    assert not preflight("https://other.example")
    assert not preflight("http://localhost:3000", "/api/chat")
    gateway.configure({"gateway": {"auth": {"mode": "off", "allowUnauthenticated": True}}})
    assert not preflight("http://localhost:3000")


def test_answer_cut_at_the_output_limit_finishes_with_length():
    answer = Answer("id", Result("id", "key", "interrupted", ("Half", "Cut."), 1, truncated=True))

    async def events():
        return [each async for each in routes._stream({}, answer.pieces(), answer, False)]

    _, text, last, _ = anyio.run(events)
    assert text["choices"][0]["delta"]["content"] == "Half\n\nCut."
    assert last["choices"][0]["finish_reason"] == "length"
