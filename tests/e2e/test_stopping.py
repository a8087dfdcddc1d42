"""A stop outlasts a restart, needs no store, and ends a long reply."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from platforms.discord import Discord
from platforms.feishu import Feishu
from platforms.slack import Slack
from platforms.telegram import Telegram
from platforms.webchat import Webchat
from support import asked, ends, install_plugin, run_tool, unwritable
from websockets.sync.client import connect as open_socket

from pi_gateway.gateway.testing import Say, eventually
from pi_gateway.gateway.testing.conformance import connect, settle

LONG = "\n\n".join(f"Part {number}. " + "word " * 700 for number in range(76))
CANCEL = """
@hookimpl
async def register_routes(self):
    from starlette.responses import JSONResponse

    async def cancel(request):
        return JSONResponse(await self.context.stop(request.path_params["id"]))

    return [Route(path="/api/cancel/{id}", handle=cancel)]
"""


@pytest.mark.fast
def test_message_that_is_dropped_during_a_shutdown_does_not_run_afterwards(gateway, model, release):
    model.expect(Say(until=release))
    ids = [gateway.start().submit("running")]
    asked(model)
    ids.append(gateway.submit("waiting"))
    with ThreadPoolExecutor() as threads:
        threads.submit(gateway.stop)
        eventually(lambda: gateway.http.get("/health").status_code == 503)
        gateway.chat("/stop all")
    gateway.start()
    assert [gateway.result(id)["outcome"] for id in ids] == ["stopped"] * 2
    assert len(model.requests) == 1


@pytest.mark.fast
def test_every_api_stops_a_tool_while_nothing_can_be_stored(gateway, model):
    def over_websocket():
        url = f"ws://{gateway.http.base_url.netloc.decode()}/?token=a-token-for-tests"
        with open_socket(url, proxy=None) as socket:
            call = {"type": "req", "id": "1", "method": "chat.abort"}
            socket.send(json.dumps(call | {"params": {"sessionKey": "test"}}))
            return next(frame for frame in socket if '"res"' in frame)

    install_plugin(gateway, "cancel", CANCEL)
    gateway.start()
    ways = [
        (lambda: gateway.chat("/stop")["reply"], "cannot store"),
        (
            lambda: gateway.http.post("/api/session/stop", json={"sessionKey": "test"}).text,
            "cannot",
        ),
        (over_websocket, "cannot store"),
        (lambda: gateway.http.get("/api/cancel/m3").text, "true"),
    ]
    for number, (stop, answer) in enumerate(ways):
        pid = run_tool(gateway, model, lambda id=f"m{number}": gateway.submit("fill it", id=id))
        with unwritable(gateway):
            assert answer in stop() and ends(pid)
        gateway.advance(2)
        assert gateway.result(f"m{number}")["outcome"] == "stopped"


@pytest.mark.fast
@pytest.mark.parametrize("kind", [Telegram, Discord, Slack, Feishu, Webchat])
def test_stop_passes_a_refused_message_and_is_answered_once(gateway, model, kind):
    with kind() as platform:
        connect(gateway, platform)
        pid = run_tool(gateway, model, lambda: platform.say("fill it"))
        with unwritable(gateway):
            if platform.is_remote:
                platform.say("hello?")
                eventually(lambda: "disk is full" in gateway.log)
                stop = platform.say("/stop")
            else:
                gateway.http.post("/api/webchat/chats/me/stop").raise_for_status()
            gateway.advance_until(lambda: any("cannot store" in text for text in platform.texts()))
            assert ends(pid)
        gateway.advance_until(lambda: any("Stopped." in text for text in platform.texts()))
        if platform.is_remote:
            platform.redeliver(stop)
        platform.say("back")
        gateway.advance_until(lambda: any("back" in text for text in platform.texts()))
        if kind is not Feishu and platform.is_remote:  # Feishu's stand-in repeats only if asked.
            gateway.advance_until(lambda: any("hello?" in text for text in platform.texts()))
        assert sum("Stop" in text or "Nothing" in text for text in platform.texts()) == 2


@pytest.mark.fast
@pytest.mark.parametrize("way", ["chat", "http", "unwritable"])
def test_stop_cancels_the_rest_of_a_long_reply_but_not_a_short_one_behind_it(gateway, model, way):
    with Telegram() as telegram:
        connect(gateway, telegram, {"channels": {"telegram": telegram.config()}})
        telegram.limit_rate(telegram.person, 600, after_messages=2)
        model.expect(Say([LONG]), "Short.")
        telegram.say("a book, please")
        eventually(lambda: telegram.refusals)
        telegram.say("and a word")
        eventually(lambda: gateway.status()["outbox"]["waiting"] == 2)
        eventually(lambda: not gateway.status()["queue"]["running"])
        with unwritable(gateway) if way == "unwritable" else nullcontext():
            if way == "chat":
                telegram.say("/stop")
                eventually(lambda: gateway.status()["outbox"]["waiting"] == 3)
            else:
                (key,) = [each["sessionKey"] for each in gateway.http.get("/api/sessions").json()]
                stopped = gateway.http.post("/api/session/stop", json={"sessionKey": key})
                assert "No more of that reply" in stopped.text
        telegram._limited_until.clear()
        gateway.advance(600)
        settle(gateway)
        gateway.stop()
        settle(gateway.start())
        notice = ["⏹ No more of that reply will be sent."] * (way == "chat")
        assert telegram.texts()[2:] == ["Short.", *notice]


@pytest.mark.fast
@pytest.mark.parametrize("kind", [Telegram, Discord, Slack, Feishu])
def test_stop_all_drops_the_refused_messages_before_it_and_none_after_it(gateway, model, kind):
    with kind() as platform:
        connect(gateway, platform)
        with unwritable(gateway):
            ids = [platform.say("first?"), platform.say("second?")]
            platform.say("/stop all")
            # Slack's look-up of a command's chat has a deadline, which the clock must not pass.
            wait = eventually if kind is Slack else gateway.advance_until
            wait(lambda: "accepted yet" in str(platform.texts()))
            assert "yet: 2. They will not" in str(platform.texts())
            ids.append(platform.say("third?"))
        if kind is Feishu:  # Its stand-in repeats only if asked.
            for id in ids:
                platform.redeliver(id)
        gateway.advance_until(lambda: str(platform.texts()).count("before it began") == 2)
        asked(model)
        settle(gateway)
        assert ["third?" in request.said[-1] for request in model.requests] == [True]


@pytest.mark.fast
def test_jobs_long_report_is_cancelled_by_an_owners_stop_and_not_by_a_guests(gateway, model):
    with Telegram() as telegram:
        settings = {"channels": {"telegram": {"allowFrom": [1001, 2002]}}, "cron": {}}
        connect(gateway, telegram, settings | {"owners": ["telegram:1001"]})
        telegram.limit_rate(telegram.group, 600, after_messages=1)
        model.expect(Say([LONG]))
        to = {"channel": "telegram", "to": telegram.group}
        job = {"id": "job", "schedule": "1h", "task": "Report", "delivery": to}
        gateway.http.post("/api/cron/jobs", json=job).raise_for_status()
        gateway.http.post("/api/cron/jobs/job/run").raise_for_status()
        eventually(lambda: telegram.refusals and not gateway.status()["queue"]["running"])
        for waiting, sender in enumerate(("2002", "1001"), 2):
            telegram.say("/stop", sender=sender, group=True, mention=True)
            eventually(lambda count=waiting: gateway.status()["outbox"]["waiting"] == count)
        telegram._limited_until.clear()
        gateway.advance(600)
        settle(gateway)
        _, guests, owners = telegram.texts(telegram.group)
        assert guests == "Nothing is running." and "that begins: Part 0. word" in owners


def test_one_daemon_stops_anothers_tool_and_drops_its_queue_without_a_write(node, postgres, model):
    first = node()
    pid = run_tool(first, model, lambda: first.submit("fill it", id="running"))
    first.submit("waiting", id="waiting")
    second = node()
    with postgres.read_only():
        eventually(lambda: not second.chat("/help")["ok"])
        assert "cannot store" in second.chat("/stop all")["reply"] and ends(pid)
    assert [second.result(id)["outcome"] for id in ("running", "waiting")] == ["stopped"] * 2
    assert len(model.requests) == 1
