"""Browsers' credentials: what they open, what ends them, and the link for a phone."""

import json
import sqlite3
import threading
from contextlib import closing, contextmanager

import pytest
from support import asked, install_plugin, unwritable
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from pi_gateway.gateway.access.browsers import id_of
from pi_gateway.gateway.access.sign_in_codes import sign_in_link
from pi_gateway.gateway.testing import Say, eventually

TOKEN = "a-token-for-tests"

ENDLESS = """
@hookimpl
async def register_routes(self):
    import anyio

    async def stream(request):
        async def events():
            yield "open"
            await anyio.sleep_forever()

        return events()

    async def socket(socket):
        await socket.accept()
        await anyio.sleep_forever()

    async def cached(request):
        from starlette.responses import Response

        return Response(headers={"Cache-Control": "max-age=5"})

    return [
        Route(path="/cached", handle=cached),
        Route(path="/endless", handle=stream, events=str),
        Route(path="/endless", method="WEBSOCKET", handle=socket),
    ]
"""


def signed(credential):
    return {"Authorization": f"Bearer {credential}"}


def sign_in(gateway, agent="curl/8"):
    answer = gateway.http.post("/api/access/browsers", headers={"User-Agent": agent})
    return answer.raise_for_status().json()["token"]


def status_with(gateway, credential):
    return gateway.http.get("/api/status", headers=signed(credential))


def browsers(gateway, credential=TOKEN):
    return gateway.http.get("/api/access", headers=signed(credential)).json()["browsers"]


def revoke(gateway, credential):
    (id,) = (each["id"] for each in browsers(gateway, credential) if each["current"])
    return gateway.http.delete(f"/api/access/browsers/{id}").raise_for_status()


@contextmanager
def stream_that_must_end(gateway, credential, path="/endless"):
    with gateway.http.stream("GET", path, headers=signed(credential), timeout=10) as response:
        lines = response.raise_for_status().iter_lines()
        next(lines)
        yield
        assert not any(lines)


@pytest.mark.fast
def test_links_credential_works_as_the_token_does_until_it_is_revoked(gateway):
    install_plugin(gateway, "endless", ENDLESS)
    http = gateway.start({"hooks": {"enabled": True}}).http
    code = sign_in_link("", TOKEN).partition("=")[2]
    agent = {"User-Agent": "Mozilla/5.0 (Linux; Android 10) AppleWebKit/537 Chrome/140 Safari/537"}
    mine = http.post("/api/sign-in", json={"code": code}, headers=agent).json()["token"]
    other = sign_in(gateway)
    listed = [(each["name"], each["current"]) for each in browsers(gateway, mine)]
    assert listed == [("Chrome · Android", True), ("curl", False)] and TOKEN not in mine
    assert http.post("/hooks/event", json={"event": "e"}, headers=signed(mine)).is_success
    assert http.post("/api/access/browsers", headers=signed(mine)).status_code == 403
    assert status_with(gateway, browsers(gateway)[0]["id"]).status_code == 401
    caching = dict.fromkeys(("/api/status", "/api/access", "/api/reports"), "no-store")
    for path, wanted in (caching | {"/cached": "max-age=5", "/health": None}).items():
        for credential in (TOKEN, mine):
            assert http.get(path, headers=signed(credential)).headers.get("cache-control") == wanted

    url = f"ws://127.0.0.1:{http.base_url.port}"
    greeting = {"type": "req", "id": 1, "method": "connect", "params": {"auth": {"token": mine}}}
    with (
        connect(f"{url}/endless", proxy=None, additional_headers=signed(mine)) as by_header,
        connect(f"{url}/?token={mine}", proxy=None) as by_query,
        connect(url, proxy=None) as by_frame,
        stream_that_must_end(gateway, mine),
        stream_that_must_end(gateway, mine, "/api/webchat/events"),
    ):
        by_frame.send(json.dumps(greeting))
        assert json.loads(by_frame.recv(10))["ok"]
        http.send(revoke(gateway, mine).request).raise_for_status()
        for socket in (by_header, by_query, by_frame):
            with pytest.raises(ConnectionClosed, match="1008"):
                socket.recv(10)

    gateway.stop()
    stored = b"".join(path.read_bytes() for path in (gateway.home / "store").iterdir())
    assert other[4:].encode() not in stored
    gateway.start()
    assert status_with(gateway, mine).json()["revoked"] and status_with(gateway, other).is_success
    with stream_that_must_end(gateway, other):
        assert http.post("/api/sign-out", headers=signed(other)).json() == {"ok": True}
    assert status_with(gateway, other).status_code == 401 and browsers(gateway) == []
    assert "Traceback" not in gateway.log and "ASGI" not in gateway.log


@pytest.mark.fast
def test_answer_that_was_awaited_is_withheld_from_a_revoked_browser(gateway, model, release):
    mine = sign_in(gateway.start())
    model.expect(Say("Private.", until=release))
    thread = threading.Thread(target=lambda: (asked(model), revoke(gateway, mine), release.set()))
    thread.start()
    answer = gateway.http.post("/api/chat", json={"message": "hi"}, headers=signed(mine))
    thread.join()
    assert answer.status_code == 401 and "Private" not in answer.text


@pytest.mark.fast
def test_new_token_ends_every_credential_for_good_and_a_backup_holds_none(
    gateway, tmp_path, monkeypatch
):
    # With this, the old token is back before its credentials have been deleted.
    monkeypatch.setattr("pi_gateway.gateway.access.browsers._PAUSE_SECONDS", 60)
    install_plugin(gateway, "endless", ENDLESS)
    mine, stolen = sign_in(gateway.start()), sign_in(gateway)
    revoke(gateway, stolen)
    with stream_that_must_end(gateway, mine):
        gateway.configure({"gateway": {"auth": {"token": "another"}}})
    assert "revoked" not in status_with(gateway, mine).json()
    assert status_with(gateway, stolen).json()["revoked"]
    gateway.configure({"gateway": {"auth": {"token": TOKEN}}})
    assert status_with(gateway, mine).status_code == 401

    later, archive = sign_in(gateway), str(tmp_path / "backup.tar.gz")
    assert gateway.cli("backup", archive).returncode == 0
    revoke(gateway, later)
    gateway.stop()
    assert gateway.cli("restore", archive).returncode == 0
    assert status_with(gateway.start(), later).status_code == 401


@pytest.mark.fast
def test_credential_that_a_new_token_ended_is_deleted_even_if_the_old_token_is_back(gateway):
    def stored():
        with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db:
            return db.execute("SELECT key FROM storage WHERE space = 'browsers'").fetchall()

    sign_in(gateway.start())
    with unwritable(gateway):
        for token in ("another", TOKEN):
            gateway.configure({"gateway": {"auth": {"token": token}}})
    status_with(gateway, later := sign_in(gateway))
    eventually(lambda: stored() == [(id_of(later),)])


@pytest.mark.fast
def test_browser_that_was_unused_for_longest_makes_room(gateway, monkeypatch):
    monkeypatch.setattr("pi_gateway.gateway.access.browsers.MAX_BROWSERS", 2)
    used, unused = sign_in(gateway.start()), sign_in(gateway)
    status_with(gateway, used)
    codes = [status_with(gateway, each).status_code for each in (sign_in(gateway), used, unused)]
    assert codes == [200, 200, 401]
    assert (
        "revoked" not in status_with(gateway, unused).json()
    )  # So it locks, and keeps its drafts.


@pytest.mark.fast
def test_browser_can_stop_a_turn_while_the_store_cannot_be_written(gateway, model, release):
    mine = signed(sign_in(gateway.start()))
    model.expect(Say(until=release))
    gateway.submit("work")
    asked(model)
    with unwritable(gateway):
        assert gateway.http.post("/api/sign-out", headers=mine).status_code == 503
        stop = gateway.http.post("/api/session/stop", json={"sessionKey": "test"}, headers=mine)
        assert "Stopping" in stop.text


def test_revoking_holds_on_every_daemon_and_an_outage_signs_nobody_out(node, postgres):
    first, second = node(), node()
    mine, other = sign_in(first), sign_in(first)
    assert status_with(second, other).is_success
    with stream_that_must_end(second, other, "/api/webchat/events"):
        revoke(first, other)
        assert status_with(second, other).json()["revoked"]

    postgres.stop()
    try:
        assert second.http.get("/api/webchat/views", headers=signed(mine)).is_success
        assert status_with(second, other).status_code == 401
        assert status_with(second, "pgb_" + "0" * 64).status_code == 503
        assert second.http.post("/api/sign-out", headers=signed(mine)).status_code == 503
    finally:
        postgres.start()
    eventually(lambda: status_with(first, mine).is_success)


@pytest.mark.fast
def test_link_for_a_phone_has_its_own_code_and_stays_out_of_logs(gateway):
    assert gateway.start().cli("token", "--link").stderr == ""
    gateway.configure({"gateway": {"bind": "192.0.2.7"}})  # It is not bound until a restart.
    note = "It still listens on 127.0.0.1; gateway.bind needs a restart.\n"
    assert gateway.cli("token", "--link").stderr == note
    gateway.stop()
    gateway.start(
        {"gateway": {"bind": "loopback", "allowedHosts": ["localhost", "pi.example.org/pi/"]}}
    )
    printed = gateway.cli("token", "--link")
    phone, *drawing = printed.stderr.splitlines()
    assert phone.startswith("On a phone: https://pi.example.org/pi/#code=") and len(drawing) > 16
    for link in (printed.stdout.strip(), phone):
        assert gateway.http.post("/api/sign-in", json={"code": link.partition("=")[2]}).is_success
    assert "On a phone" not in gateway.log
