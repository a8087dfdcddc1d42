import anyio
import pytest

from pi_gateway.gateway.http import sse


@pytest.mark.anyio
async def test_quiet_stream_gets_comments_and_loses_no_event(monkeypatch):
    monkeypatch.setattr(sse, "_KEEP_ALIVE_SECONDS", 0.01)
    bodies, commented = [], anyio.Event()

    async def lines():
        yield sse.data_line({"n": 1})
        await commented.wait()
        yield sse.data_line("two\nlines")

    async def send(message):
        bodies.append(message.get("body", b""))
        if bodies.count(b": waiting\n\n") == 2:
            commented.set()

    await sse.EventStream(lines()).stream_response(send)
    events = b"".join(bodies).replace(b": waiting\n\n", b"")
    assert events == b'data: {"n": 1}\n\ndata: two\ndata: lines\n\n'
