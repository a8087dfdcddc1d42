"""A channel that can send only over the connection that it listens on."""

import json
import signal
import textwrap
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from platforms.paper import Paper, install
from support import asked, write

from pi_gateway.core import Misconfigured
from pi_gateway.gateway.testing import Say, eventually
from pi_gateway.gateway.testing.conformance import connect, settle

# Notes each call with the process that made it, and holds or refuses a text that asks for that.
WIRE = """
import json, math, os, anyio
from pi_gateway.core import *

class Wire(Channel):
    name, needs_connection, patience, max_file_bytes = "wire", True, math.inf, 10**6

    def __init__(self, context, settings):
        self.settings, self.is_running = settings, False

    @hookimpl
    def register_channels(self):
        return [self]

    async def run(self, link):
        self.is_running = True
        link.alive()
        await anyio.sleep_forever()

    async def send(self, message):
        if message.text == "hold":
            raise Held("not now")
        if message.text == "refuse":
            raise Undeliverable("never")
        return self.note(message.text)

    async def send_file(self, file):
        return self.note(file.data.decode())

    def note(self, text):
        assert self.is_running
        with open(os.environ["WIRE"], "a") as notes:
            print(json.dumps([os.getpid(), text]), file=notes)
        return "1"

plugin = Plugin(id="wire", settings=ChannelSettings, create=Wire, config_key="channels.wire")
"""


class Socket(Paper):
    needs_connection = True

    def __init__(self):
        super().__init__()
        self.is_open, self.fault = False, None

    async def run(self, link):
        if self.fault:
            raise self.fault
        self.is_open = True
        try:
            await super().run(link)
        finally:
            self.is_open = False

    async def send(self, message):
        await anyio.lowlevel.checkpoint()
        assert self.is_open, "it was called without its connection"
        return await super().send(message)


@pytest.fixture
def socket(gateway, monkeypatch):
    return install(gateway, monkeypatch, Socket())


def send(gateway, to, text):
    return gateway.http.post("/api/send", json={"to": to, "message": text}).json()


@pytest.mark.fast
def test_nothing_is_sent_until_it_has_connected(gateway, socket):
    socket.fault = OSError("no route")
    gateway.start()
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(send, gateway, "paper:a", "hello")
        gateway.advance_until(sending.done, step=5)
    (held,) = gateway.status()["outbox"]["held"]
    assert held["error"] == "the channel is not connected"
    socket.fault = None
    assert gateway.advance_until(lambda: socket.shown["a"], step=10) == ["hello"]


@pytest.mark.fast
def test_it_stays_connected_through_a_shutdown_and_keeps_what_arrives(
    gateway, socket, model, release
):
    model.expect(Say("Finished.", until=release))
    gateway.start({"response": {"enabled": False}})
    socket.write("a", "work")
    asked(model)
    with ThreadPoolExecutor() as threads:
        threads.submit(gateway.stop)
        eventually(lambda: "waiting up to" in gateway.log)
        socket.write("a", "during the shutdown")
        release.set()
    assert socket.shown["a"] == ["Finished."]
    settle(gateway.start())
    assert socket.shown["a"] == ["Finished.", "echo: during the shutdown"]


@pytest.mark.fast
def test_owner_is_told_elsewhere_once_when_a_channel_needs_them(gateway, socket, telegram):
    connect(gateway, telegram, {"owners": [f"telegram:{telegram.person}"]})
    telegram.say("你好，在吗")
    telegram.wait_for("echo")
    gateway.stop()
    socket.fault = Misconfigured("the login has expired; scan again")
    connect(gateway, telegram)
    assert "渠道 paper" in telegram.wait_for("the login has expired; scan again").text
    gateway.stop()
    connect(gateway, telegram)
    eventually(lambda: gateway.log.count("scan again") == 2)
    telegram.say("last")
    telegram.wait_for("echo: last")
    assert len(telegram.shown()) == 3


def test_other_daemons_send_through_the_one_that_listens(node, model, tmp_path):
    notes = write(tmp_path / "notes", "")
    source = textwrap.dedent(WIRE).replace('os.environ["WIRE"]', repr(str(notes)))
    folder = write(tmp_path / "plugins/wire.py", source).parent
    keys = {"plugins": {"dirs": [str(folder)]}, "agent": {"sendTo": ["wire:a"]}}

    def sent():
        return [tuple(json.loads(line)) for line in notes.read_text().splitlines()]

    first = node(keys)
    eventually(lambda: "wire is connected" in first.log)
    second = node(keys)
    assert send(second, "wire:a", "你好")["state"] == "delivered"
    assert send(second, "wire:a", "refuse")["error"] == "never"
    assert send(second, "wire:a", "hold")["state"] == "queued"
    assert "not now" in second.status()["outbox"]["held"][0]["error"]
    assert send(first, "wire:a", "past the held one")["state"] == "delivered"
    assert {pid for pid, _ in sent()} == {first.process.pid}
    first.stop(signal.SIGKILL)
    send(second, "wire:b", "after the takeover")
    eventually(lambda: (second.process.pid, "after the takeover") in sent(), 60)
    assert [text for _, text in sent()].count("你好") == 1
