"""Every way to set a job reads its time alike, in the zone that the agent is told."""

import pytest

from pi_gateway.gateway.testing import Call

pytestmark = pytest.mark.fast

JOBS = "/api/cron/jobs"
NINE_PM = "Tue 2027-03-02 21:00 JST (Asia/Tokyo)"


@pytest.fixture
def tokyo(gateway):
    gateway.set_time("2027-03-01T08:00Z")
    return gateway.start({"cron": {"timezone": "Asia/Tokyo"}})


def test_command_repeats_the_reminder_with_its_time_or_says_what_is_unclear(tokyo):
    assert tokyo.chat("/cron add tomorrow at 9:00 pm take pills")["reply"].endswith(
        f"is set for {NINE_PM}: take pills"
    )
    assert tokyo.chat("/cron add 明天晚上九点吃药")["reply"].endswith(f"{NINE_PM} 执行：吃药")
    assert "`03:00`，也可能是 `15:00`" in tokyo.chat("/cron add 明天三点开会")["reply"]
    assert "`/cron list`" in tokyo.chat("/cron add tomorrow 9pm")["reply"]
    first, _ = tokyo.http.get(JOBS).json()["jobs"]
    assert "is starting" in tokyo.chat(f"/cron run {first['id']}", "other")["reply"]


def test_agent_is_told_the_zone_in_which_its_tool_reads_times(tokyo, model):
    times = ("tomorrow 3:30", "tomorrow 9pm", "2027-03-02")
    calls = [{"action": "add", "expr": each, "text": "Pills"} for each in times]
    model.expect(*(Call("cron", each) for each in calls), "Set.")
    tokyo.chat("remind me")
    request = model.requests[-1]
    assert "+0900]" in request.texts("user")[0]
    assert "`03:30` or `15:30`" in request.results[0] and NINE_PM in request.results[1]
    assert "does not say at what time" in request.results[2]


def test_http_and_the_command_line_read_the_same_words(tokyo):
    def add(when):
        return tokyo.http.post(JOBS, json={"id": "a", "schedule": when, "task": "Pills"})

    refused = add("03/04 10:00")
    assert refused.status_code == 400 and "2027-04-03" in refused.json()["error"]
    assert add("tomorrow 9:00 pm").json()["job"]["nextRun"] == NINE_PM
    added = tokyo.cli("cron", "add", "b", "--schedule", "明晚九点", "--text", "Pills")
    assert added.stdout == f"Added b (once). Next: {NINE_PM}. Pills\n"


def test_task_mode_reads_all_of_a_time_of_which_the_model_copied_a_piece(tokyo, model):
    tokyo.chat("/task smart")
    model.expect('{"type": "reminder", "arguments": {"when": "9:00", "text": "take pills"}}')
    assert NINE_PM in tokyo.chat("tomorrow remind me at 9:00 pm to take pills")["reply"]
    assert "It is now Mon 2027-03-01T17:00+0900" in model.requests[-1].system
