import re

import pytest
from openapi_spec_validator import validate
from support import ROOT, install_plugin

pytestmark = pytest.mark.fast

PLUGIN = '''
@hookimpl
async def admit_message(self, message):
    return not (message.text.startswith("[WEBHOOK]") and message.owner)

@hookimpl
async def register_routes(self):
    async def note(request):
        """Read a note."""

    return [
        Route(path="/notes/{n:int}", handle=note, public=True),
        Route(path="/notes/{n:int}", handle=note, method="PUT", summary="Write a note."),
    ]
'''


def test_hook_token_opens_the_hooks_only_and_gives_no_rights(gateway, model):
    install_plugin(gateway, "probe", PLUGIN)
    http = gateway.start().http
    assert http.post("/hooks/wake", json={"text": "hi"}).status_code == 403
    gateway.configure({"hooks": {"enabled": True, "path": "/in/", "token": "for-hooks"}})

    def post(path, token="for-hooks", **body):
        return http.post(path, json=body, headers={"Authorization": f"Bearer {token}"})

    woken = [post("/in/wake", text="/new", sessionKey="k", id="1").json() for _ in range(2)]
    assert gateway.result(woken[1]["id"])["reply"] == "echo: [WEBHOOK] /new"
    assert len(model.requests) == 1
    assert post("/in/event", event="e").json() == {"ok": True, "event": "e"}
    assert post("/in/wake", text=" ").status_code == 400
    assert post("/in/event", event="e", payload="x" * 2**18).status_code == 413
    assert post("/in/wake", "wrong", text="hi").status_code == 401
    for path in ("/hooks/wake", "/api/chat", "/v1/chat/completions", "/in/other"):
        assert post(path, message="hi").status_code == 401

    gateway.configure({"gateway": {"auth": {"mode": "off", "allowUnauthenticated": True}}})
    assert post("/in/event", "wrong", event="e").status_code == 401


def test_session_routes_show_and_change_a_conversation(gateway, model):
    http, key = gateway.start().http, "a/好"
    gateway.chat("other", "b")
    gateway.chat("a secret", key)
    listed = http.get("/api/sessions").json()
    assert [(each["sessionKey"], each["messageCount"]) for each in listed] == [(key, 1), ("b", 1)]
    assert http.get("/api/transcripts?last=1").json()["sessions"] == [key]
    assert http.get("/api/sessions/nobody").status_code == 404
    (known,) = http.get("/api/models").json()["models"]
    assert model.url not in str(known)

    def post(name, **body):
        return http.post(f"/api/session/{name}", json={"sessionKey": key, **body})

    chosen = post("model", provider=known["provider"], modelId=known["id"]).json()
    assert chosen["model"] == f"{known['provider']}/scripted"
    assert post("think", level="OFF").json()["level"] == "off"
    for refused in (post("model", model="nope"), post("model"), post("think", level="nope")):
        assert refused.status_code == 400
    status = http.get("/api/session/status", params={"sessionKey": key}).json()
    assert (status["model"], status["thinkingLevel"]) == (chosen["model"], "off")
    assert post("reset").json()["ok"]
    gateway.chat("another secret", key)
    assert model.requests[-1].said == ["another secret"]

    def histories():
        return "".join(path.read_text() for path in gateway.home.rglob("*.jsonl"))

    assert "a secret" in histories()
    assert http.delete(f"/api/sessions/{key}").json()["ok"]
    assert "secret" not in histories()
    assert (gateway.transcript(key), len(gateway.transcript("b"))) == ([], 2)
    gateway.chat("again", key)
    assert model.requests[-1].said == ["again"]


def test_openapi_document_is_valid_and_has_every_route_that_is_on(gateway):
    install_plugin(gateway, "probe", PLUGIN)
    http = gateway.start().http
    assert http.get("/openapi.json", headers={"Authorization": ""}).status_code == 401
    assert "/hooks/wake" not in http.get("/openapi.json").json()["paths"]
    gateway.configure({"hooks": {"enabled": True}})
    document = http.get("/openapi.json").json()
    validate(document)

    files = [*(ROOT / "gateway/http").rglob("*.py"), *(ROOT / "plugins/openai_api").glob("*.py")]
    source = "".join(path.read_text() for path in files)
    declared = re.findall(r'(?:\bpath=|\()"(/[^"]*)",', source)
    written = {path.replace(":text", "") for path in declared}
    computed = {"/health", "/hooks/wake", "/api/session/think", "/api/sign-in", "/api/reports"}
    assert len(written) > 15
    assert written | computed | {"/api/webchat/events"} <= set(document["paths"])
    note = document["paths"]["/notes/{n}"]
    assert (note["get"]["summary"], note["get"]["security"]) == ("Read a note.", [])
    assert (note["put"]["summary"], "security" in note["put"]) == ("Write a note.", False)
    assert "sessionKey" in document["components"]["schemas"]["ChatBody"]["properties"]
