"""pi-gateway attach: pi's own interface on a chat's session."""

import os
import pty
import signal
import subprocess
import sys
import termios
import threading
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from pi_gateway.gateway.conversations import attach
from pi_gateway.gateway.testing import eventually


@contextmanager
def attached(gateway):
    """Run the command in a terminal, and give its process, its keyboard and its screen."""
    keyboard, tty = pty.openpty()
    termios.tcsetwinsize(tty, (40, 120))
    command = [sys.executable, "-P", "-m", "pi_gateway.gateway", "attach"]
    environment = gateway.environment | {"TERM": "xterm-256color"}
    process = subprocess.Popen(command, env=environment, stdin=tty, stdout=tty, stderr=tty)
    os.close(tty)
    screen = bytearray()

    def watch():
        with suppress(OSError):
            while data := os.read(keyboard, 65536):
                screen.extend(data)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield process, keyboard, screen
    finally:
        process.terminate()
        process.wait(30)
        os.close(keyboard)
        print(screen.decode(errors="replace")[-3000:])


def test_chat_waits_for_the_terminal_across_a_kill_and_then_knows_what_was_said(node, model):
    gateway = node()
    gateway.chat("from the phone")
    with attached(gateway) as (process, keyboard, screen):
        eventually(lambda: b"echo: from the phone" in screen, 60)
        waiting = gateway.submit("sent meanwhile")
        gateway.stop(signal.SIGKILL)
        os.write(keyboard, b"at the desk")
        eventually(lambda: b"at the desk" in screen)
        os.write(keyboard, b"\r")
        eventually(lambda: b"echo: at the desk" in screen)
        gateway.start()
        assert gateway.http.get(f"/api/messages/{waiting}").json()["state"] != "done"
        os.write(keyboard, b"/new")
        eventually(lambda: b"Start a new session" in screen)
        os.write(keyboard, b"\r")
        eventually(lambda: list(gateway.folder.glob(".pi/agent/sessions/*/*.left")))
        eventually(lambda: b"New session" in screen)
        os.write(keyboard, b"\x04")
        assert process.wait(60) == 0
        eventually(lambda: b"You also went to another session" in screen)
    assert gateway.result(waiting)["reply"] == "echo: sent meanwhile"
    assert model.requests[-1].said == ["from the phone", "at the desk", "sent meanwhile"]
    assert not list(gateway.folder.glob(".pi/agent/sessions/*/*"))


def step(gateway, token, conversation="test", **more):
    body = {"conversation": conversation, "token": token, **more}
    return gateway.http.post("/api/internal/attach", json=body).json()


def opened(gateway, token):
    return eventually(lambda: step(gateway, token).get("file"))


@pytest.mark.fast
def test_terminal_that_falls_silent_frees_the_chat_and_keeps_its_copy(gateway, monkeypatch):
    gateway.start({"agent": {"runtime": {"agentDir": str(gateway.folder / "pi")}}})
    token = uuid.uuid4().hex
    assert "no conversation" in step(gateway, token, "")["error"]
    gateway.chat("one")
    gateway.chat("other", "tested too")
    assert "test\n" in step(gateway, token, "tes")["error"] + "\n"
    copy = Path(opened(gateway, token))
    assert "another terminal" in step(gateway, uuid.uuid4().hex)["error"]
    events = gateway.stream("stopped while it waits")
    assert any("open in a terminal" in each.get("text", "") for each in events)
    gateway.chat("/stop")
    monkeypatch.setattr(attach, "SILENT_SECONDS", 0.3)
    assert gateway.chat("two")["reply"] == "echo: two"
    assert gateway.model.requests[-1].said == ["one", "two"]
    assert step(gateway, token, closed=True)["stage"] == "lost"
    assert "one" in copy.read_text()
