import signal
import threading
from datetime import datetime

import pytest
from platforms.telegram import Telegram
from support import CONCISE, asked, bash, on_both_tiers, send, worker_pids

from pi_gateway.gateway.testing import Call, Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import connect, settle

JOBS = "/api/cron/jobs"


def job(id, expr, kind="cron", **more):
    schedule = {"kind": kind, "expr": expr, "timezone": "UTC"}
    return {
        "id": id,
        "schedule": schedule,
        "payload": {"text": id},
        "delivery": {"to": "api:inbox"},
        **more,
    }


def inbox(gateway):
    return [
        entry["text"]
        for entry in gateway.transcript("inbox")
        if entry["role"] != "user" and "suppressed" not in entry
    ]


def statuses(gateway, id):
    return [run["status"] for run in gateway.http.get(f"{JOBS}/{id}/runs").json()["runs"]]


def test_reminder_asked_for_in_a_chat_arrives_there_once_across_kills(gateway, model):
    gateway.set_time("2027-03-01T08:00+08:00")
    with Telegram() as telegram:
        keys = {
            "cron": {"timezone": "Asia/Shanghai"},
            "channels": {"telegram": {"allowFrom": [2002]}},
        }
        connect(gateway, telegram, keys | CONCISE | {"owners": ["telegram:1001"]})
        add = Call("cron", {"action": "add", "expr": "09:00", "text": "Remind them to stretch"})
        model.expect(add, "Refused.", add, "Set.")
        telegram.say("remind me at nine", sender="2002")
        telegram.wait_for("Refused.", "2002")
        assert "Only an owner" in model.requests[-1].results[0]
        telegram.say("remind me at nine")
        telegram.wait_for("Set.")
        assert "2027-03-01 09:00 CST" in model.requests[-1].results[0]
        assert "## Scheduled Jobs" in model.requests[-1].system
        settle(gateway)
        gateway.stop(signal.SIGKILL)
        gateway.set_time("2027-03-01T09:10+08:00")
        model.expect(Say("Time to", until=threading.Event()))
        connect(gateway, telegram)
        asked(model, 5)
        gateway.stop(signal.SIGKILL)
        model.expect(Say("Looking.", [send("🚀 Starting")]), send("Time to stretch!"), "[NO_REPLY]")
        connect(gateway, telegram)
        telegram.wait_for("Time to stretch!")
        model.expect("Good.", "Still good.")
        telegram.say("done")
        telegram.wait_for("Good.")
        telegram.say("really")
        telegram.wait_for("Still good.")
        assert ["> Time to stretch!" in text for text in model.requests[-1].said] == [
            False,
            True,
            False,
        ]
        assert telegram.texts() == ["Set.", "Time to stretch!", "Good.", "Still good."]
        assert gateway.http.get(JOBS).json()["jobs"] == []


@on_both_tiers
def test_job_never_overlaps_holds_no_person_up_and_reports_misses_and_failures(
    gateway, model, release
):
    gateway.set_time("2027-03-01T08:59Z")
    jobs = [job("hourly", "0 * * * *"), job("once", "2027-03-01T12:00", "at")]
    gateway.start({"cron": {"jobs": jobs, "graceMs": 600_000}, "agent": {"pool": {"max": 1}}})
    gateway.chat("warm up")
    pids = worker_pids(gateway)
    model.expect(Say("First.", until=release))
    gateway.set_time("2027-03-01T09:00Z")
    asked(model, 2)
    assert gateway.chat("hi")["reply"] == "echo: hi" and worker_pids(gateway) == pids
    gateway.set_time("2027-03-01T10:00Z")
    eventually(lambda: statuses(gateway, "hourly") == ["skipped", "running"])
    assert gateway.http.post(f"{JOBS}/hourly/run").status_code == 409
    release.set()
    eventually(lambda: inbox(gateway) == ["First."])

    def fail_once_the_miss_is_told(request):
        eventually(lambda: len(inbox(gateway)) == 2)
        return Fail(401, "bad key")

    model.script = fail_once_the_miss_is_told
    gateway.set_time("2027-03-01T15:05Z")
    eventually(lambda: statuses(gateway, "hourly") == ["failed", "skipped", "answered"])
    assert statuses(gateway, "once") == ["missed"]
    eventually(lambda: len(inbox(gateway)) == 3)
    assert (
        "12:00 UTC" in inbox(gateway)[1]
        and "`hourly` did not finish: the provider" in inbox(gateway)[2]
    )
    model.expect(send("Disk is full."), bash("sleep 60"))
    gateway.configure({"cron": {"jobs": [job("hourly", "0 * * * *", timeoutMs=1500)]}})
    gateway.set_time("2027-03-01T16:00Z")
    eventually(lambda: "took over 1.5 s" in inbox(gateway)[-1])
    assert inbox(gateway)[-2] == "Disk is full."


@pytest.mark.fast
def test_jobs_come_from_the_command_line_http_a_chat_command_and_task_mode(gateway, model):
    gateway.set_time("2027-03-01T08:00Z")
    assert "turn it on" in gateway.start().cli("cron", "list").stderr
    gateway.configure(
        {"cron": {"timezone": "UTC", "jobs": [job("fixed", "1d", "every", paused=True)]}}
    )
    added = gateway.cli(
        "cron", "add", "cli", "--schedule", "2h", "--text", "a", "--to", "api:inbox"
    )
    assert "10:00 UTC" in added.stdout
    misspelt = gateway.http.post(JOBS, json=job("x", "1h", "every", delivery={"to": "telgram:1"}))
    no_chat = gateway.http.post(JOBS, json=job("x", "1h", "every", delivery={"to": "1"}))
    assert no_chat.json()["error"] == "delivery: expected channel:chat, such as api:inbox"
    assert misspelt.status_code == 400 and "telgram" in misspelt.json()["error"]
    quiet = {
        "id": "http",
        "schedule": {"kind": "cron", "expr": "0 9 * * *"},
        "task": "b",
        "delivery": "silent",
    }
    assert [gateway.http.post(JOBS, json=quiet).status_code for _ in range(2)] == [201, 409]
    assert gateway.http.post(JOBS, json=quiet | {"id": "x", "agentId": "nobody"}).status_code == 400
    assert gateway.http.delete(f"{JOBS}/fixed").status_code == 409
    assert gateway.http.patch(f"{JOBS}/http", json={"action": "update", "task": "c"}).json()["job"][
        "payload"
    ] == {"text": "c"}
    assert "08:20 UTC" in gateway.chat("/cron add in 20m tea", "inbox")["reply"]
    assert "has passed" in gateway.chat("/cron add at 2020-01-01T00:00 tea")["reply"]
    gateway.chat("/task smart", "inbox")
    model.expect('{"type": "reminder", "arguments": {"when": "09:30", "text": "call"}}')
    assert "09:30" in gateway.chat("remind me to call at half past nine", "inbox")["reply"]
    gateway.chat("yes", "inbox")
    assert gateway.cli("cron", "pause", "cli").returncode == 0
    assert gateway.chat("/cron list")["reply"].count("paused") == 2
    before = len(inbox(gateway))
    for hour in ("09:00", "10:00"):
        gateway.set_time(f"2027-03-01T{hour}Z")
        eventually(lambda: statuses(gateway, "http") == ["silent"])
    eventually(lambda: len(inbox(gateway)) == before + 2)
    assert [text.rpartition("] ")[2] for text in inbox(gateway)[before:]] == [
        "tea",
        "Remind the person: call",
    ]
    assert statuses(gateway, "cli") == []


@pytest.mark.fast
def test_heartbeat_costs_nothing_when_idle_speaks_only_when_needed_and_pauses(gateway, model):
    gateway.set_time("2027-03-01T06:00Z")
    hours = {"start": "08:00", "end": "20:00", "timezone": "UTC"}
    gateway.start(
        {"heartbeat": {"every": "1h", "activeHours": hours, "to": "api:inbox", "maxFailures": 2}}
    )
    model.expect(Say(["HEARTBEAT", "_OK"]))
    assert "HEARTBEAT" not in str(list(gateway.stream("hi")))
    checklist = gateway.workspace / "HEARTBEAT.md"

    def beat(hour, text):
        checklist.write_text(text, encoding="utf-16")
        gateway.set_time(f"2027-03-01T{hour:02}:00Z")
        eventually(
            lambda: (
                "60 min" in gateway.chat("/heartbeat")["reply"]
                or "paused" in gateway.chat("/heartbeat")["reply"]
            )
        )
        settle(gateway)

    beat(7, "- check the disk")
    beat(8, "# Checks\n<!-- none yet -->\n- [ ]\n")
    assert len(model.requests) == 1
    model.expect(
        "**HEARTBEAT_OK**",
        Say("Looking.", [bash("true")]),
        "Disk is full. HEARTBEAT_OK",
        "HEARTBEAT_OK",
        "HEARTBEAT_OK",
    )
    gateway.http.post("/api/wake", json={"text": "a deploy finished"}).raise_for_status()
    for hour in range(9, 13):
        beat(hour, "- check the disk")
    assert model.requests[1].said == ["[HEARTBEAT]\n- check the disk\n\na deploy finished"]
    assert inbox(gateway) == ["Disk is full."]
    model.expect(Fail(401, "bad key"), Fail(401, "bad key"))
    beat(13, "- check the disk")
    assert len(model.requests[-1].said) == 1, "its history has started afresh"
    beat(14, "- check the disk")
    eventually(lambda: "is paused" in inbox(gateway)[-1])
    asked_so_far = len(model.requests)
    beat(15, "- check the disk")
    assert len(model.requests) == asked_so_far and len(inbox(gateway)) == 2
    gateway.chat("/heartbeat now")
    asked(model, asked_so_far + 1)


@pytest.mark.fast
def test_daily_beat_finds_its_hours_and_two_tokens_together_are_silence(gateway, model):
    gateway.set_time("2027-03-01T23:00Z")
    hours = {"start": "08:00", "end": "20:00", "timezone": "UTC"}
    pulse = {"every": "1d", "activeHours": hours, "to": "api:inbox", "prompt": "Look."}
    gateway.start({"heartbeat": pulse})
    model.expect("All is well. HEARTBEAT_OK", "[NO_REPLY] HEARTBEAT_OK")
    assert gateway.chat("hi")["messages"] == ["All is well."]
    gateway.set_time("2027-03-02T23:00Z")
    eventually(lambda: "540 min" in gateway.chat("/heartbeat")["reply"])
    gateway.set_time("2027-03-03T08:00Z")
    asked(model, 2)
    settle(gateway)
    assert inbox(gateway) == []


@pytest.mark.fast
def test_guests_job_keeps_their_role_gets_a_fresh_id_and_survives_a_pause(gateway, model):
    gateway.set_time("2027-03-01T08:00Z")
    keys = {
        "cron": {"allowAnyone": True, "guestMaxJobs": 1, "timezone": "UTC"},
        "roles": {"workspaceDirs": {"guest": str(gateway.folder / "guests")}},
        "channels": {"telegram": {"allowFrom": [2002], "role": "guest"}},
    }
    with Telegram() as telegram:
        connect(gateway, telegram, keys)
        model.expect(
            Call("cron", {"action": "add", "id": "old", "expr": "5m", "text": "x"}), "Set."
        )
        telegram.say("remind me", sender="2002")
        telegram.wait_for("Set.", "2002")
        [id] = [each["id"] for each in gateway.http.get(JOBS).json()["jobs"]]
        assert id != "old"
        gateway.chat(f"/cron pause {id}")
        gateway.set_time("2027-03-01T08:10Z")
        model.expect(bash("pwd"), "Tea.")
        gateway.chat(f"/cron resume {id}")
        telegram.wait_for("Tea.", "2002")
        assert model.requests[-1].results[0].strip() == str(gateway.folder / "guests")
        gateway.http.post(JOBS, json=job("owners", "1d", "every", delivery={"to": "telegram:2002"}))
        for command, answer in [
            ("run owners", "There is no job owners"),
            ("add every 1m spam", "every 15 min"),
            ("add every 1h fine", "09:10"),
            ("add every 2h more", "1 jobs already"),
        ]:
            telegram.say(f"/cron {command}", sender="2002")
            telegram.wait_for(answer, "2002")
    gateway.chat("/role set guest")
    gateway.chat("/cron add in 1h mine")
    assert {
        each["payload"]["text"]: each.get("role") for each in gateway.http.get(JOBS).json()["jobs"]
    } == {"owners": None, "fine": "guest", "mine": "guest"}


@pytest.mark.fast
def test_spent_budget_is_told_once_and_background_work_resumes_by_itself(gateway, model):
    gateway.set_time("2027-03-01T12:00")
    jobs = [
        job("often", "10m", "every"),
        job("once", datetime.fromisoformat("2027-03-01T12:05").astimezone().isoformat(), "at"),
        job("astray", "10m", "every", delivery={"to": "telgram:1"}),
    ]
    pulse = {"every": "10m", "to": "api:inbox", "prompt": "Look.", "maxFailures": 1}
    gateway.start({"cron": {"jobs": jobs}, "heartbeat": pulse, "budget": {"dailyTokens": 1}})
    gateway.chat("spend it")
    gateway.http.post("/api/wake", json={"text": "a note"}).raise_for_status()
    for count in (1, 2, 3):
        gateway.set_time(f"2027-03-01T12:{count}0")
        eventually(lambda count=count: statuses(gateway, "often") == ["skipped"] * count)
    assert statuses(gateway, "once") == ["held"] and len(model.requests) == 1
    assert "budget is spent" in gateway.chat("/heartbeat")["reply"]
    assert [text[0] for text in inbox(gateway)] == ["💸"]
    gateway.configure({"budget": {"dailyTokens": 10**9}})
    gateway.set_time("2027-03-02T12:00")
    eventually(lambda: len(inbox(gateway)) == 4)
    assert {text.split()[-1] for text in inbox(gateway)[1:]} == {"often", "once", "note"}
    assert "telgram" in gateway.http.get(f"{JOBS}/astray/runs").json()["runs"][0]["error"]
