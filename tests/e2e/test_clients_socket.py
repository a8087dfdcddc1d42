import json
import logging
from contextlib import ExitStack
from itertools import count

import pytest
from support import asked, install_plugin
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from pi_gateway.gateway.testing import Say

TOKEN = "a-token-for-tests"
CRON = """
@hookimpl
async def register_routes(self):
    from starlette.responses import JSONResponse

    async def echo(request):
        if request.path_params.get("id") == "gone":
            return JSONResponse({"ok": False, "error": "no such job"}, 404)
        body = await request.json() if request.method != "GET" else None
        saw = [request.method, request.url.path.removeprefix("/api/cron"), body]
        return JSONResponse({"ok": True, "jobs": [{"id": "j"}], "saw": saw})

    routes = "GET jobs,POST jobs,DELETE jobs/{id},PATCH jobs/{id},POST jobs/{id}/run,GET status"
    pairs = (each.split() for each in routes.split(","))
    return [Route(path=f"/api/cron/{path}", method=verb, handle=echo) for verb, path in pairs]
"""


class Client:
    def __init__(self, socket):
        self.socket, self.events, self._ids = socket, [], count(1)

    def receive(self):
        frame = json.loads(self.socket.recv(30))
        if frame["type"] == "event":
            self.events.append((frame["event"], frame["payload"]))
        return frame

    def call(self, method, **params):
        id = str(next(self._ids))
        self.socket.send(json.dumps({"type": "req", "id": id, "method": method, "params": params}))
        while (frame := self.receive())["type"] != "res":
            pass
        assert frame["id"] == id
        return frame["payload"] if frame["ok"] else frame["error"]

    def heard(self, name):
        return [payload for event, payload in self.events if event == name]

    def wait(self, name, times=1):
        while len(self.heard(name)) < times:
            self.receive()
        return self.heard(name)[-1]

    def closing_code(self):
        with pytest.raises(ConnectionClosed) as caught:
            while True:
                self.receive()
        return caught.value.rcvd and caught.value.rcvd.code


@pytest.fixture
def dial(gateway, monkeypatch):
    # A daemon in this process would take the client's complaints into its own log.
    monkeypatch.setattr(logging.getLogger("websockets.client"), "disabled", True)
    with ExitStack() as opened:

        def dial(path=f"/?token={TOKEN}", **options):
            url = f"ws://127.0.0.1:{gateway.http.base_url.port}{path}"
            return Client(opened.enter_context(connect(url, proxy=None, **options)))

        yield dial


@pytest.mark.fast
def test_socket_needs_the_token_and_a_known_origin(gateway, dial):
    gateway.start({"hooks": {"enabled": True, "token": "for-hooks"}})
    by_header = dial("/ws", additional_headers={"Authorization": f"Bearer {TOKEN}"})
    by_frame, stranger = dial("/"), dial("/")
    assert by_frame.call("connect", auth={"token": TOKEN})["protocol"] == 1
    for client in (by_header, by_frame, dial()):
        assert client.call("health")["status"] == "ok"
    for path, options, status in [
        ("/?token=wrong", {}, 401),
        ("/hooks/wake?token=for-hooks", {}, 401),
        (f"/?token={TOKEN}", {"origin": "https://elsewhere.invalid"}, 403),
    ]:
        with pytest.raises(InvalidStatus) as caught:
            dial(path, **options)
        assert caught.value.response.status_code == status

    gateway.http.post("/hooks/event", json={"event": "built", "payload": {"n": 1}})
    assert by_frame.wait("hook:built") == {"n": 1}
    assert "token" in stranger.call("sessions.list")
    assert (stranger.closing_code(), stranger.events) == (1008, [])

    assert "unknown method nope" in by_header.call("nope")
    for bad in ("{", "[]", "[" * 100_000, b"\xff", '{"type": "req", "id": "\\ud800"}'):
        by_header.socket.send(bad)
        assert by_header.receive()["ok"] is False
    assert "empty" in by_header.call("chat.send")
    with pytest.raises(ConnectionClosed):
        by_header.socket.send("x" * (32 * 2**20 + 1))
        by_header.receive()

    gateway.configure({"gateway": {"auth": {"token": "another"}}})
    by_frame.socket.send("{}")
    assert by_frame.closing_code() == 1008
    last = dial("/?token=another")
    assert gateway.stop() == 0
    assert last.closing_code() == 1012
    assert "Traceback" not in gateway.log


@pytest.mark.fast
def test_client_hears_only_of_its_own_turns(gateway, model, dial, release):
    gateway.start()
    ann, bob = dial(), dial()
    model.expect(Say(["你", "好"]), Say(["[NO_", "REPLY]"]))
    for text in ("one", "two"):
        assert ann.call("chat.send", text=text, sessionKey="a/1")["ok"]
    assert ann.wait("chat.done", 2)["outcome"] == "silent"
    assert [(each["text"], each["sessionKey"]) for each in ann.heard("chat.reply")] == [
        ("你好", "a/1")
    ]
    assert "".join(each["assistantMessageEvent"]["delta"] for each in ann.heard("agent")) == "你好"
    history = ann.call("chat.history", sessionKey="a/1")["messages"]
    assert [each["content"] for each in history] == ["one", "你好", "two"]
    assert [each["sessionKey"] for each in bob.call("sessions.list")] == ["a/1"]
    assert not [event for event in bob.events if event[0] != "tick"]

    model.expect(Say("…", until=release))
    bob.call("chat.send", text="long")
    asked(model, 3)
    assert bob.call("sessions.get", sessionKey="agent:main:webchat:default")["isStreaming"]
    assert bob.call("chat.abort")["ok"]
    assert bob.wait("chat.done")["outcome"] == "stopped"
    assert "too short" in ann.call("sessions.compact", sessionKey="a/1")["message"]
    assert ann.call("sessions.delete", sessionKey="a/1")["ok"]
    assert "no conversation" in ann.call("sessions.get", sessionKey="a/1")


@pytest.mark.fast
def test_cron_methods_reach_the_plugins_routes(gateway, dial):
    install_plugin(gateway, "jobs", CRON)
    gateway.start()
    client, schedule = dial(), {"kind": "every", "expr": "1h"}
    assert client.call("cron.list")["jobs"] == [{"id": "j"}]
    added = client.call("cron.add", id="j", schedule=schedule, task="t")
    assert added["saw"] == ["POST", "/jobs", {"id": "j", "schedule": schedule, "task": "t"}]
    assert client.call("cron.pause", id="j")["saw"] == ["PATCH", "/jobs/j", {"action": "pause"}]
    assert client.call("cron.resume", id="j")["saw"][2] == {"action": "resume"}
    assert client.call("cron.run", id="j")["saw"][:2] == ["POST", "/jobs/j/run"]
    assert client.call("cron.remove", id="j")["saw"][:2] == ["DELETE", "/jobs/j"]
    assert client.call("cron.remove", id="gone") == "no such job"
    assert "params.id" in client.call("cron.remove")
    gateway.configure({"plugins": {"disabled": ["jobs"]}})
    assert "cron.enabled" in client.call("cron.list")


def test_hook_event_reaches_the_clients_of_another_daemon(node):
    first, second = (node({"hooks": {"enabled": True}}) for _ in range(2))
    url = f"ws://127.0.0.1:{second.http.base_url.port}/?token={TOKEN}"
    with connect(url, proxy=None) as socket:
        client = Client(socket)
        assert client.call("health")["status"] == "ok"
        first.http.post("/hooks/event", json={"event": "built", "payload": 1})
        assert client.wait("hook:built") == 1


@pytest.mark.fast
def test_turning_the_protocol_off_closes_its_sockets(gateway, dial):
    gateway.start()
    client = dial()
    gateway.configure({"plugins": {"disabled": ["legacy-socket"]}})
    assert client.closing_code() == 1001
    with pytest.raises(InvalidStatus, match="401"):
        dial()
    assert "Traceback" not in gateway.log
