import base64
import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from support import asked, bash, of_type

from pi_gateway.gateway.testing import Say

pytestmark = pytest.mark.fast

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAA"
    "AABJRU5ErkJggg=="
)


def test_message_is_answered_and_kept_in_the_transcript(gateway):
    key, text = "../a/b?\n好", "line\u2028one 😀"
    answer = gateway.start().chat(text, key, id="m/1")
    assert answer.pop("duration") >= 0
    assert answer == {
        "ok": True,
        "id": "m/1",
        "outcome": "answered",
        "reply": f"echo: {text}",
        "messages": [f"echo: {text}"],
        "sessionKey": key,
    }
    lines = [(entry["role"], entry["text"]) for entry in gateway.transcript(key)]
    assert lines == [("user", text), ("assistant", f"echo: {text}")]
    assert gateway.result("m/1")["reply"] == f"echo: {text}"


def test_stream_gives_previews_tools_and_messages_in_order(gateway, model):
    model.expect(Say(["Let me ", "look."], [bash("true")]), Say(["N", "O"]))
    events = list(gateway.start().stream("go"))
    kinds = [event["type"] for event in events if event["type"] not in ("delta", "status")]
    assert kinds == ["message", "tool", "tool_end", "message", "done"]
    assert "".join(event["text"] for event in of_type(events, "delta")) == "Let me look.NO"
    assert events[-1]["reply"] == "Let me look.\n\nNO"


def test_repeated_id_returns_the_first_result_and_starts_no_turn(gateway, model):
    gateway.start()
    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda _: gateway.chat("one", id="x"), range(5)))
    answers += [gateway.chat("two", id="x"), list(gateway.stream("three", id="x"))[-1]]
    assert {answer["reply"] for answer in answers} == {"echo: one"}
    assert len(model.requests) == 1


def test_client_that_hangs_up_does_not_cancel_its_turn(gateway, model, release):
    model.expect(Say("Still here", until=release))
    events = gateway.start().stream("go", id="x")
    next(events)
    events.close()
    assert gateway.http.get("/api/messages/x").json()["state"] == "running"
    release.set()
    assert gateway.result("x")["reply"] == "Still here"


def test_strangers_and_other_sites_are_turned_away(gateway):
    gateway.start({"gateway": {"allowedHosts": ["Pi.example"]}})

    def status(path, **headers):
        return gateway.http.get(path, headers=headers).status_code

    assert status("/health", Authorization="") == 200
    assert status("/api/status", Authorization="Bearer wrong") == 401
    assert status("/api/status", Host="evil.example") == 403
    assert status("/health", Origin="https://localhost.evil.example") == 403
    assert status("/api/status", Origin="null") == 403
    assert status("/api/status", Host="pi.example:8", Origin="https://pi.example") == 200


def test_bad_requests_are_explained_and_store_nothing(gateway):
    gateway.start()
    for body, cause in [
        ("{", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("{}", "message"),
        ('{"message": " "}', "empty"),
        ('{"message": "a", "sesionKey": "b"}', "sesionKey"),
        (json.dumps({"message": "a", "sessionKey": "k" * 257}), "256"),
        ('{"message": "a", "images": [{"data": "?", "mimeType": "image/png"}]}', "base64"),
    ]:
        response = gateway.http.post("/api/chat", content=body)
        assert (response.status_code, response.json()["ok"]) == (400, False)
        assert cause in response.json()["error"]
    assert gateway.http.post("/api/chat", content=b" " * (32 * 2**20 + 1)).status_code == 413
    assert gateway.http.get("/api/messages/none").status_code == 404
    assert gateway.transcript("agent:main:main:main") == []


def test_half_an_emoji_does_no_harm_in_either_direction(gateway, model):
    model.expect(Say(["a\ud83d", "b"]))
    answer = gateway.start().http.post("/api/chat", content='{"message": "x\\ud83d"}').json()
    assert (model.requests[0].said, answer["reply"]) == (["x\ufffd"], "a\ufffdb")


def test_image_reaches_the_model(gateway, model):
    gateway.start({"agent": {"localModel": {"images": True}}})
    gateway.chat("look", images=[{"data": PIXEL, "mimeType": "image/png"}])
    url = model.requests[0].body["messages"][-1]["content"][-1]["image_url"]["url"]
    assert base64.b64decode(url.partition(",")[2]).startswith(b"\x89PNG")


def test_caller_is_told_of_an_image_that_the_model_cannot_see(gateway, model):
    provider = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "key"}
    models = {"providers": {"own": provider | {"models": [{"id": "m", "input": ["text"]}]}}}
    (gateway.folder / ".pi" / "agent" / "models.json").write_text(json.dumps(models))
    picture = [{"data": PIXEL, "mimeType": "image/png"}]
    assert "`agent.localModel.images` is off" in gateway.start().chat("a", images=picture)["reply"]
    gateway.chat("/model own/m")
    assert "own/m cannot see pictures" in gateway.chat("b", images=picture)["reply"]


def test_full_queue_refuses_openly_but_lets_stop_through(gateway, model, release):
    model.expect(Say(until=release))
    gateway.start({"queue": {"maxPerSession": 1}})
    first = gateway.submit("one")
    asked(model)
    second = gateway.submit("two")
    refused = gateway.http.post("/api/messages", json={"message": "3", "sessionKey": "test"})
    assert (refused.status_code, refused.json()["ok"]) == (429, False)
    assert gateway.submit("two", id=second) == second
    gateway.chat("/stop")
    assert [gateway.result(id)["outcome"] for id in (first, second)] == ["stopped", "answered"]


def test_generated_token_is_private_and_kept(gateway):
    gateway.start({"gateway": {"auth": {"token": None}}}).chat("hi")
    token = gateway.cli("token").stdout.strip()
    gateway.stop()
    gateway.start()
    url, headers = gateway.http.base_url.join("/api/status"), {"Authorization": f"Bearer {token}"}
    assert httpx2.get(url, headers=headers, trust_env=False).status_code == 200
    assert token not in gateway.log
    assert not [path for path in gateway.home.rglob("*") if path.stat().st_mode & 0o077]
