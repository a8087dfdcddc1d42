"""More clients than the limit on open files can carry."""

import json
import resource
import socket
from collections import Counter
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

from pi_gateway.gateway.http import connections
from pi_gateway.gateway.testing import Say, eventually, harness

pytestmark = pytest.mark.cold_start


def limit_files(monkeypatch, option):
    shell = ("/bin/sh", "-c", f'ulimit {option} && exec "$@"', "sh")
    monkeypatch.setattr(harness, "_COMMAND", (*shell, *harness._COMMAND))


def start_streams(gateway, count, stack):
    """Connect all the clients before any is read, and return their responses."""
    clients = []
    for n in range(count):
        address = ("127.0.0.1", gateway.http.base_url.port)
        clients.append(client := stack.enter_context(socket.create_connection(address, 60)))
        body = json.dumps({"message": "hi", "sessionKey": str(n)})
        client.sendall(
            "POST /api/chat/stream HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
            f"Authorization: {gateway.http.headers['Authorization']}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
    responses = [stack.enter_context(HTTPResponse(client)) for client in clients]
    for response in responses:
        response.begin()
    return responses


@pytest.fixture(autouse=True)
def room_for_the_clients():
    connections.raise_file_limit()


def test_clients_past_a_low_hard_limit_get_503_and_the_rest_their_answers(
    gateway, model, release, monkeypatch
):
    limit_files(monkeypatch, "-n 256")
    model.expect(*[Say("Done.", until=release)] * 4)
    gateway.start()
    with ExitStack() as stack:
        responses = start_streams(gateway, 276, stack)
        assert Counter(each.status for each in responses) == {200: 128, 503: 148}
        assert "too many" in json.loads(responses[-1].read())["error"]
        release.set()
        for response in responses[:128]:
            assert b'"outcome": "answered"' in response.read()
    eventually(lambda: gateway.http.get("/health").is_success)
    assert gateway.chat("again")["reply"] == "echo: again"
    assert gateway.log.count("refusing connections") == 1
    assert gateway.stop() == 0
    assert "Traceback" not in gateway.log and "Too many open files" not in gateway.log


def test_low_soft_limit_is_raised_so_that_every_client_is_served(gateway, model, monkeypatch):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 1024:
        pytest.skip("the hard limit on open files is too low")
    limit_files(monkeypatch, "-S -n 256")
    gateway.start()
    with ExitStack() as stack:
        assert {each.status for each in start_streams(gateway, 276, stack)} == {200}


@pytest.mark.parametrize(
    ("soft", "hard", "kernel_cap", "expected"),
    [
        (256, resource.RLIM_INFINITY, 10_240, 10_240),
        (256, resource.RLIM_INFINITY, 5000, 4096),
        (256, 300, 10**6, 300),
        (1024, 10**6, 10**6, 10_240),
        (65_536, 10**6, 10**6, 65_536),
    ],
)
def test_file_limit_rises_only_as_far_as_allowed_and_never_falls(
    monkeypatch, soft, hard, kernel_cap, expected
):
    limits = [(soft, hard)]

    def set_limit(kind, wanted):
        if wanted[0] > kernel_cap:
            raise ValueError("current limit exceeds maximum limit")
        limits.append(wanted)

    monkeypatch.setattr(resource, "getrlimit", lambda kind: limits[-1])
    monkeypatch.setattr(resource, "setrlimit", set_limit)
    assert connections.raise_file_limit() == expected
    assert limits[-1] == (expected, hard)
