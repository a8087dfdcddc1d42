"""A reminder's own words arrive when the agent cannot word it, and only once when it can."""

import sqlite3
from contextlib import closing

import pytest
from support import asked, bash

from pi_gateway.gateway.testing import Call, Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import settle

pytestmark = pytest.mark.fast

JOBS = "/api/cron/jobs"


@pytest.fixture(autouse=True)
def started(gateway):
    gateway.set_time("2027-03-01T08:00Z")
    gateway.start({"cron": {"timezone": "UTC"}})


def add(gateway, text, kind="at"):
    schedule = {"kind": kind, "expr": "1h"}
    job = {"id": "job", "schedule": schedule, "task": text, "delivery": {"to": "api:inbox"}}
    gateway.http.post(JOBS, json=job).raise_for_status()


def told(gateway):
    entries = gateway.transcript("inbox")
    return [each["text"] for each in entries if each["role"] != "user" and "suppressed" not in each]


def runs(gateway):
    return [run["status"] for run in gateway.http.get(f"{JOBS}/job/runs").json()["runs"]]


def test_words_arrive_from_a_refusing_model_however_the_reminder_was_made(gateway, model):
    gateway.chat("/cron add in 1h Call mum", "inbox")
    model.expect(Call("cron", {"action": "add", "expr": "1h", "text": "给妈妈打电话"}), "Set.")
    gateway.chat("remind me", "inbox")
    gateway.cli("cron", "add", "cli", "--schedule", "1h", "--text", "Tea", "--to", "api:inbox")
    add(gateway, "Stretch")
    model.script = lambda request: Fail(400, "no")
    gateway.set_time("2027-03-01T09:00Z")
    eventually(lambda: len(told(gateway)) == 6)
    firsts = {text.partition("\n")[0] for text in told(gateway)[2:]}
    assert firsts == {"⏰ Call mum", "⏰ 给妈妈打电话", "⏰ Tea", "⏰ Stretch"}
    assert sum("did not finish" in text for text in told(gateway)) == 3


def test_scripted_demo_does_not_answer_in_a_reminders_place(gateway, monkeypatch):
    async def has_no_model(host, snapshot):
        return True

    gateway.stop()
    monkeypatch.setattr("pi_gateway.gateway.app.has_no_model", has_no_model)
    gateway.start({"agent": {"localModel": None}})
    add(gateway, "Call mum")
    gateway.set_time("2027-03-01T09:00Z")
    (text,) = eventually(lambda: told(gateway))
    assert text.startswith("⏰ Call mum") and "no model is set up" in text


def test_working_model_words_the_reminder_once(gateway, model):
    add(gateway, "Call mum")
    model.expect("⏰ Time to ring your mother.")
    gateway.set_time("2027-03-01T09:00Z")
    eventually(lambda: runs(gateway) == ["answered"])
    gateway.advance(60)
    gateway.stop()
    assert told(gateway.start()) == ["⏰ Time to ring your mother."]


@pytest.mark.parametrize(
    ("late", "delivered"),
    [("⏰ Ring your mother.", False), ("Time to call mum!", False), ("She is away.", True)],
)
def test_slow_model_is_not_waited_for_and_adds_only_news(gateway, model, release, late, delivered):
    add(gateway, "Call mum")
    model.expect(Say(late, until=release))
    gateway.set_time("2027-03-01T09:00Z")
    asked(model)
    gateway.advance_until(lambda: told(gateway), step=4)
    release.set()
    settle(gateway)
    assert told(gateway) == ["⏰ Call mum", *[late] * delivered]


def test_repeating_reminder_goes_on_while_its_first_run_hangs_and_across_a_restart(
    gateway, model, release
):
    gateway.configure({"gateway": {"drainTimeoutMs": 1}})
    add(gateway, "Drink", "every")
    model.expect(Say(until=release), "⏰ Drink up.")
    gateway.set_time("2027-03-01T09:00Z")
    asked(model)
    gateway.advance_until(lambda: told(gateway), step=4)
    gateway.set_time("2027-03-01T10:00Z")
    eventually(lambda: runs(gateway) == ["skipped", "running"])
    gateway.stop()
    settle(gateway.start())
    assert told(gateway) == ["⏰ Drink"] * 2


def test_spent_budget_holds_the_run_but_not_the_words(gateway, model):
    gateway.configure({"budget": {"dailyTokens": 1}})
    gateway.chat("spend it")
    add(gateway, "Call mum")
    for minute in ("00", "05"):
        gateway.set_time(f"2027-03-01T09:{minute}Z")
        eventually(lambda: runs(gateway) == ["held"])
    gateway.set_time("2027-03-02T12:00Z")
    eventually(lambda: runs(gateway) == ["silent"])
    assert [text for text in told(gateway) if "mum" in text] == ["⏰ Call mum"]


def test_job_that_uses_tools_may_take_its_time_and_then_begin_late(gateway, model, release):
    add(gateway, "Check the backups", "every")
    model.expect(bash("true"), Say("Fine.", until=release))
    for hour, requests in (("09", 2), ("10", 3)):
        gateway.set_time(f"2027-03-01T{hour}:00Z")
        asked(model, requests)
        for _ in range(3):
            gateway.advance(10)
            assert runs(gateway)[0] == "running"
        release.set()
        settle(gateway)
        gateway.advance(1)
        release.clear()
        model.expect(Say("Still fine.", until=release))
    assert told(gateway) == ["Fine.", "Still fine."]


def run_at(gateway, hour):
    """Let the job fall due, and return its run's status once the plugin has dealt with its end."""
    count = len(runs(gateway))
    gateway.set_time(f"2027-03-01T{hour:02}:00Z")
    eventually(lambda: len(runs(gateway)) > count and runs(gateway)[0] != "running")
    watched = "SELECT 1 FROM storage WHERE key LIKE 'reminder/%'"
    gateway.advance_until(lambda: not sql(gateway, watched), step=0.25)
    return runs(gateway)[0]


def sql(gateway, statement):
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db, db:
        return db.execute(statement).fetchall()


@pytest.mark.parametrize(
    ("text", "earlier", "last"),
    [
        ("Check hunter2", [bash("true"), "Fine.", "Fine, as before."], []),
        ("Check hunter2", ["[NO_REPLY]", "⏰ It changed."], []),
        ("Check hunter2", [], [bash("true")]),
        ("Check hunter2, or else NO_REPLY", [], []),
    ],
    ids=["used a tool", "was silent", "starts a tool", "names the token"],
)
def test_work_never_sends_its_words(gateway, model, text, earlier, last):
    add(gateway, text, "every")
    model.expect(*earlier, *last)
    model.script = lambda request: Fail(400, "no")
    hours = iter(range(9, 20))
    while run_at(gateway, next(hours)) != "failed":
        pass
    gateway.configure({"budget": {"dailyTokens": 1}})
    model.expect("Spent.")
    gateway.chat("spend it")
    assert run_at(gateway, next(hours)) == "skipped"
    assert "did not finish" in str(told(gateway)) and "hunter2" not in str(told(gateway))


def test_job_that_ran_under_the_first_release_is_work_until_a_run_shows_otherwise(gateway, model):
    add(gateway, "Drink", "every")
    model.script = lambda request: Fail(400, "no")
    model.expect("⏰ Drink up.")
    run_at(gateway, 9)
    gateway.stop()
    old = "json_remove(value, '$.is_work', '$.was_silent', '$.is_kept', '$.reminded_of')"
    sql(gateway, f"UPDATE storage SET value = {old} WHERE key = 'job/job'")
    gateway.start()
    assert run_at(gateway, 10) == "failed"
    model.expect("⏰ Drink up.")
    assert [run_at(gateway, hour) for hour in (11, 12)] == ["answered", "failed"]
    assert [text.startswith("⏰") for text in told(gateway)] == [True, False, True, True]


@pytest.mark.parametrize("is_missed", [False, True])
def test_one_time_work_is_kept_until_it_has_been_done(gateway, model, is_missed):
    gateway.chat("/cron add in 1h Rotate hunter2" + ", then NO_REPLY" * is_missed, "inbox")
    (id,) = [job["id"] for job in gateway.http.get(JOBS).json()["jobs"]]
    model.script = lambda request: Fail(400, "no") if request.results else bash("true")
    gateway.set_time(f"2027-03-01T{12 if is_missed else 9:02}:00Z")
    gateway.advance_until(lambda: f"/cron run {id}" in told(gateway)[-1], step=0.25)
    assert "hunter2" not in str(told(gateway)[1:]), "only the confirmation repeats it"
    gateway.stop()
    assert "hunter2" in gateway.start().chat("/cron list", "inbox")["reply"]
    model.expect("Rotated.")
    gateway.set_time("2027-03-01T13:00Z")
    gateway.chat(f"/cron run {id}", "inbox")
    gateway.advance_until(lambda: not gateway.http.get(JOBS).json()["jobs"], step=0.25)
    assert "Rotated." in told(gateway)
