"""Which route serves a request, who may call it, and what OpenAPI says about it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import jsonschema
import pytest
from support import bash, install_plugin
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from pi_gateway.gateway.access.sign_in_codes import sign_in_link
from pi_gateway.gateway.testing import Fail, Say

pytestmark = pytest.mark.fast

TOKEN = "a-token-for-tests"
STRANGER = {"Authorization": ""}

CATCH_ALL = """
@hookimpl
async def register_routes(self):
    from starlette.responses import PlainTextResponse

    async def page(request):
        return PlainTextResponse("the plugin's")

    return [
        Route(path="/{rest:path}", handle=page, public=True),
        Route(path="/{a}/{b}/{c}", method="POST", handle=page, public=True),
        Route(path="/hooks/{name}", method="POST", handle=page, public=True),
    ]
"""

DECLARED = """
@hookimpl
async def register_routes(self):
    from starlette.exceptions import HTTPException

    class Order(BaseModel):
        count: int

    async def signed(request):
        if request.headers.get("x-signature") != str(len(await request.body())):
            raise HTTPException(401, "the signature is wrong")

    async def double(request, body, query):
        return Order(count=body.count * query.count)

    async def count_up(request, query):
        async def events():
            for n in range(query.count):
                yield Order(count=n)

        return events()

    async def greet(socket):
        await socket.accept()
        await socket.send_text("the plugin's")
        await socket.close()

    models = {"body": Order, "query": Order, "response": Order}
    return [
        Route(path="/in", method="POST", handle=double, check_access=signed, **models),
        Route(path="/api/in", method="POST", handle=double, check_access=signed, **models),
        Route(path="/count", handle=count_up, query=Order, events=Order),
        Route(path="/odd", handle=double, response=Hooks),
        Route(path="/live", method="WEBSOCKET", handle=greet),
        Route(path="/open", method="WEBSOCKET", handle=greet, public=True),
        Route(path="/api/open", method="WEBSOCKET", handle=greet, public=True),
    ]
"""


def routes_at(*paths):
    return f"""
@hookimpl
async def register_routes(self):
    from starlette.responses import PlainTextResponse

    async def page(request):
        return PlainTextResponse("the plugin's")

    return [Route(path=path, handle=page) for path in {paths!r}]
"""


def dial(gateway, path, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"ws://127.0.0.1:{gateway.http.base_url.port}{path}"
    return connect(url, proxy=None, additional_headers=headers)


def call(socket, method, **params):
    socket.send(json.dumps({"type": "req", "id": 1, "method": method, "params": params}))
    while (frame := json.loads(socket.recv(30)))["type"] != "res":
        pass
    return frame["payload"] if frame["ok"] else frame["error"]


def test_public_catch_all_of_a_plugin_opens_only_what_it_serves_itself(gateway, model):
    install_plugin(gateway, "app", CATCH_ALL)
    http = gateway.start().http
    assert http.get("/some/page", headers=STRANGER).text == "the plugin's"
    for path in (
        "/metrics",
        "/openapi.json",
        "/v1/models",
        "/v1/models/x",
        "/api/status",
        "/api/x",
    ):
        assert http.get(path, headers=STRANGER).status_code == 401, path
    completion = {"messages": [{"role": "user", "content": "hi"}]}
    for path in ("/v1/chat/completions", "/api/session/reset", "/hooks/wake", "/unknown"):
        assert http.post(path, json=completion, headers=STRANGER).status_code == 401, path
    assert not model.requests
    assert http.get("/some/page", headers={"Host": "elsewhere.invalid"}).status_code == 403
    assert http.get("/v1/models").json()["object"] == "list"
    assert http.post("/hooks/wake", json={"text": "hi"}).status_code == 403


def test_requests_that_no_route_serves_are_told_so_only_with_the_token(gateway):
    http = gateway.start().http
    for method, path, status in [
        ("GET", "/unknown", 404),
        ("GET", "/api/chat", 405),
        ("GET", "/hooks/wake", 405),
        ("GET", "/api/status/", 307),
    ]:
        assert http.request(method, path).status_code == status
        assert http.request(method, path, headers=STRANGER).status_code == 401
    assert http.post("/v1/embeddings").json()["error"]["type"] == "invalid_request_error"
    assert http.get("/api/sessions?last=-1").json()["error"] == "last must be a whole number"


def test_plugin_declares_models_credentials_events_and_websockets(gateway):
    install_plugin(gateway, "shop", DECLARED)
    http = gateway.start().http

    def post(path, body, signature=None, **headers):
        signed = {"X-Signature": signature or str(len(body))}
        return http.post(path, content=body, headers=signed | headers)

    assert post("/in?count=2", '{"count": 3}', **STRANGER).json() == {"count": 6}
    assert post("/in?count=2", "{", "wrong").status_code == 401
    assert [post(*each).status_code for each in (("/in?count=2", "{}"), ("/in", "{}"))] == [400] * 2
    assert post("/api/in?count=2", '{"count": 3}', **STRANGER).status_code == 401
    assert post("/api/in?count=2", '{"count": 3}', "wrong").status_code == 401
    assert post("/api/in?count=2", '{"count": 3}').json() == {"count": 6}
    assert http.get("/count?count=2").text == 'data: {"count": 0}\n\ndata: {"count": 1}\n\n'

    paths = http.get("/openapi.json").json()["paths"]
    (parameter,) = paths["/in"]["post"]["parameters"]
    assert (parameter["name"], parameter["required"]) == ("count", True)
    assert "/odd" in paths and "/live" not in paths

    for path, token in (("/live", TOKEN), ("/open", None), ("/api/open", TOKEN)):
        with dial(gateway, path, token) as socket:
            assert socket.recv(30) == "the plugin's"
    for path in ("/live", "/api/open"):
        with pytest.raises(InvalidStatus, match="401"):
            dial(gateway, path)
    for path in ("/other", "/api/other"):
        with dial(gateway, f"{path}?token={TOKEN}") as socket:
            assert call(socket, "health")["status"] == "ok"
    assert "Traceback" not in gateway.log


def test_route_that_can_never_be_served_is_logged(gateway):
    install_plugin(gateway, "first", routes_at("/metrics", "/v1/models", "/a/{n:int}", "/b/{x}"))
    install_plugin(gateway, "second", routes_at("/a/{name}", "/b/{y}", "/b/c", "/b/{z:path}", "c"))
    assert gateway.start().http.get("/a/name").text == "the plugin's"
    assert re.findall("The route (.*)", gateway.log) == [
        "GET /metrics of the plugin first is never served, because the gateway has /metrics.",
        "GET /v1/models of the plugin first is never served, "
        "because the plugin openai-api has /v1/models.",
        "GET /b/{y} of the plugin second is never served, because the plugin first has /b/{x}.",
        "GET /b/c of the plugin second is never served, because the plugin first has /b/{x}.",
        "GET c of the plugin second is not valid: Routed paths must start with '/'.",
    ]


def test_plugin_keeps_its_route_from_any_built_in_one_that_is_newer_than_the_release(gateway):
    paths = ("/api/access", "/api/{kind}/views", "/api/status")
    install_plugin(gateway, "mine", routes_at(*paths))
    http = gateway.start().http
    assert {http.get(path).text for path in ("/api/access", "/api/webchat/views")} == {
        "the plugin's"
    }
    assert "uptime" in gateway.status() and http.post("/api/access/browsers").json()["token"]
    assert sorted(re.findall("The route GET (.*)", gateway.log)) == [
        "/api/access of the gateway is never served, because the plugin mine has /api/access.",
        "/api/status of the plugin mine is never served, because the gateway has /api/status.",
        "/api/webchat/views of the plugin webchat is never served, "
        "because the plugin mine has /api/{kind}/views.",
    ]


def test_plugin_with_the_id_of_a_protected_one_runs_beside_it(gateway):
    ids = ("legacy-socket", "openai-api", "transcription", "webhooks")
    for id in ids:
        install_plugin(gateway, id, routes_at(f"/own/{id}"))
    own_blocks = {id: {"enabled": True} for id in ids}
    http = gateway.start({"hooks": {"enabled": True}, "plugins": {"config": own_blocks}}).http
    assert {http.get(f"/own/{id}").text for id in ids} == {"the plugin's"}
    assert {f"builtin-{id}" for id in ids} <= set(gateway.status()["plugins"])

    gateway.configure({"plugins": {"disabled": list(ids)}})
    assert http.get("/own/webhooks").status_code == 404
    assert http.get("/v1/models").status_code == 200
    with dial(gateway, "/", TOKEN) as socket:
        assert call(socket, "connect")["protocol"] == 1
        http.post("/hooks/event", json={"event": "built"})
        assert json.loads(socket.recv(30))["event"] == "hook:built"


def test_sign_in_code_works_once_among_simultaneous_requests(gateway):
    url = gateway.start().http.base_url.join("/api/sign-in")
    with httpx2.Client(trust_env=False) as client, ThreadPoolExecutor(8) as threads:
        for _ in range(10):
            bodies = [{"code": sign_in_link("", TOKEN).partition("=")[2]}] * 8
            statuses = threads.map(lambda body: client.post(url, json=body).status_code, bodies)
            assert sorted(statuses) == [200] + [401] * 7


def test_socket_methods_answer_as_the_routes_for_conversations_do(gateway):
    http = gateway.start().http
    gateway.chat("hi", "k")
    with dial(gateway, "/", TOKEN) as socket:
        for method, path in [
            ("sessions.list", "/api/sessions"),
            ("sessions.get", "/api/sessions/k"),
            ("usage.status", "/api/session/usage?sessionKey=k"),
            ("models.list", "/api/models"),
        ]:
            assert call(socket, method, sessionKey="k") == http.get(path).json()
        assert "sesionKey" in call(socket, "chat.abort", sesionKey="k")
        assert "whole number" in call(socket, "chat.history", last="many")
        assert "surrogate" in call(socket, "sessions.get", sessionKey="\ud800")


def test_real_answers_fit_the_openapi_document(gateway, model):
    http = gateway.start({"hooks": {"enabled": True}}).http
    document = http.get("/openapi.json").json()
    checked = set()

    def check(method, path, body=None, **blanks):
        response = http.request(method, path.format(**blanks), json=body).raise_for_status()
        kind = response.headers["content-type"].partition(";")[0]
        described = document["paths"][path][method.lower()]["responses"]["2XX"]["content"][kind]
        if kind == "text/event-stream":
            data = [each[6:] for each in response.text.splitlines() if each.startswith("data: ")]
            values = [each if each == "[DONE]" else json.loads(each) for each in data]
        else:
            values = [response.text if kind == "text/plain" else response.json()]
        assert values and described["schema"]
        for value in values:
            jsonschema.validate(value, described["schema"] | {"components": document["components"]})
        checked.add((method.lower(), path))

    said = {"messages": [{"role": "user", "content": "hi"}]}
    streamed = said | {"stream": True, "stream_options": {"include_usage": True}}
    check("POST", "/api/chat", {"message": "hi", "id": "m"})
    model.expect(Say("Let me look.", [bash("true")]), Fail(400, "no luck"))
    check("POST", "/api/chat/stream", {"message": "hi", "responseMode": "developer"})
    model.expect(Fail(400, "no luck"))
    for body in (streamed, streamed, said):
        check("POST", "/v1/chat/completions", body)
    check("POST", "/api/messages", {"message": "hi", "id": "n"})
    for id in ("n", "m"):
        check("GET", "/api/messages/{id}", id=id)
    check("POST", "/api/session/think", {"level": "off"})
    check("POST", "/api/session/model", {"model": "scripted"})
    for path in ("session/compact", "session/reset", "session/stop", "outbox/retry", "outbox/drop"):
        check("POST", f"/api/{path}", {})
    check("POST", "/api/send", {"to": "webchat:a", "message": "hi"})
    http.post("/api/send", json={"to": "webchat:no such place", "message": "hi"})
    stuck = gateway.status()["outbox"]["failed"][0]["id"]
    for verb in ("discard", "restore"):
        check("POST", f"/api/outbox/{verb}", {"ids": [stuck]})
    check("GET", "/api/outbox/messages/{id}", id=stuck)
    check("POST", "/api/sign-in", {"code": sign_in_link("", TOKEN).partition("=")[2]})
    check("POST", "/api/access/browsers")
    check("POST", "/api/sign-out")
    for kind in ("browsers", "approvals"):
        check("DELETE", f"/api/access/{kind}/{{id}}", id="none")
    check("POST", "/hooks/wake", {"text": "hi"})
    check("POST", "/hooks/event", {"event": "built"})
    check("PUT", "/api/switches/{id}", {"enabled": True}, id="concise-mode")
    others = ("/api/access/people", "/api/reports", "/api/webchat", "/webchat")
    own = {
        (method, path)
        for path, operations in document["paths"].items()
        for method in operations
        if path != "/" and not path.startswith(others)
    }
    for method, path in own - checked:
        if method == "get":
            check("GET", path, key="agent:main:main:main", id="pi-gateway")
    check("DELETE", "/api/sessions/{key}", key="agent:main:main:main")
    assert checked == own
