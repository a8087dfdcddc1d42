"""The Jobs view in real Chromium, and the routes that it relies on."""

import pytest
from pages import PHONE, button, double_tap, replies, say
from playwright.sync_api import expect

from pi_gateway.gateway.testing import Fail

pytestmark = pytest.mark.fast

JOBS = "/api/cron/jobs"
MARKUP = "<img src=x onerror=window.ran=1>"
BACKUPS = {
    "id": "backups",
    "schedule": {"kind": "cron", "expr": "30 2 * * *"},
    "payload": {"text": "Check the backups"},
}


def start(gateway, *jobs):
    return gateway.start({"cron": {"timezone": "Asia/Tokyo", "jobs": jobs}}).http


def card(page, id):
    return page.locator(".job").filter(has=page.get_by_role("heading", name=id, exact=True))


def add(http, id, task, **more):
    body = {"id": id, "schedule": "in 5h", "task": task, **more}
    return http.post(JOBS, json=body).raise_for_status().json()["job"]


def test_job_is_added_run_once_paused_edited_and_removed(
    gateway, model, open_page, check_accessibility
):
    http = start(gateway, BACKUPS)
    page = open_page(timezone_id="Europe/Berlin")
    say(page, "Plans for the week")
    expect(replies(page)).to_have_count(1)
    page.get_by_role("link", name="Jobs").click()
    backups, standup = card(page, "backups"), card(page, "standup")
    expect(backups).to_contain_text("From the config")
    expect(backups.get_by_role("button")).to_have_text(["Run now", "Pause"])

    button(page, "New job").dblclick()
    page.get_by_label("What the agent is to do").fill(f"List commits {MARKUP}")
    understood = page.get_by_role("dialog").get_by_role("status")
    page.get_by_label("When").fill("Friday 3:30")
    expect(understood).to_contain_text("can mean")
    page.get_by_label("When").fill("every weekday at 8:30am")
    expect(understood).to_contain_text("Every Mon–Fri at 08:30 (Asia/Tokyo)")
    expect(understood.get_by_role("listitem")).to_contain_text(["8:30 GMT+9"] * 3)
    page.get_by_label("Result goes to").select_option(label="Web chat · Plans for the week")
    page.get_by_role("textbox", name="Name").fill("backups")
    button(page, "Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("already a job")
    check_accessibility(page)
    page.get_by_role("textbox", name="Name").fill("standup")
    page.get_by_role("textbox", name="Name").press("Enter")
    expect(standup).to_contain_text(MARKUP)

    model.expect("Three commits.")
    double_tap(page, button(standup, "Run now"))
    expect(standup.locator("dl")).to_contain_text("Answered")
    standup.get_by_text("Runs").click()
    expect(standup.locator("ol li")).to_contain_text(["Answered"])
    assert len(http.get(f"{JOBS}/standup/runs").json()["runs"]) == 1
    double_tap(page, button(standup, "Pause"))
    expect(button(standup, "Resume")).to_be_focused()
    check_accessibility(page)

    button(standup, "Edit").click()
    page.get_by_label("When").fill("every 2h")
    button(page, "Save").click()
    expect(standup).to_contain_text("Every 2h")
    button(standup, "Resume").click()
    expect(standup).not_to_contain_text("Paused")
    standup.get_by_role("link", name="Web chat").click()
    expect(replies(page).last).to_have_text("Three commits.")

    page.go_back()
    button(standup, "Remove").click()
    button(page.get_by_role("dialog"), "Remove").click()
    expect(page.locator(".job h2")).to_have_text(["backups"])
    expect(button(page, "New job")).to_be_focused()
    assert page.evaluate("window.ran") is None

    def lose_answer(route):
        if route.request.method != "POST":
            return route.fallback()
        route.fetch()
        return route.abort()

    add(http, "Water-the-plants", "Another job")
    button(page, "New job").click()
    page.get_by_label("When").fill("every 2h")
    (text := page.get_by_label("What the agent is to do")).fill("  ")
    button(page, "Save").click()
    expect(text).to_be_focused()
    text.fill("Water the plants!")
    page.route("**/cron/jobs?language=en", lose_answer)
    button(page, "Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("cannot be reached")
    page.get_by_label("When").fill("every 3h")
    button(page, "Save").click()
    expect(plants := card(page, "Water-the-plants-2")).to_contain_text("Every 3h")
    expect(plants.get_by_role("link")).to_have_attribute("href", "#/chat/job-Water-the-plants-2")
    assert len(http.get(JOBS).json()["jobs"]) == 3


def test_stale_dialogs_leave_a_changed_job_alone_on_a_phone(gateway, model, open_page):
    http = start(gateway)
    add(http, "tea", "x" * 300, deleteAfterRun=True)
    page = open_page(locale="zh-CN", **PHONE)
    expect(page.get_by_role("textbox")).to_be_visible()
    button(page, "菜单").click()
    page.get_by_role("link", name="定时任务").click()
    dialog = page.get_by_role("dialog")

    button(page, "修改").click()
    page.get_by_label("要助手做什么").fill("过时的修改")
    assert page.locator(".scroller").evaluate("(e) => e.scrollWidth <= e.clientWidth")
    http.patch(f"{JOBS}/tea", json={"action": "update", "task": "Green tea"}).raise_for_status()
    button(page, "保存").click()
    expect(dialog.get_by_role("alert")).to_contain_text("已在别处被修改")
    button(page, "取消").click()
    expect(page.locator(".job-text")).to_have_text("Green tea")

    button(page, "删除").click()
    http.delete(f"{JOBS}/tea").raise_for_status()
    add(http, "tea", "Black tea", deleteAfterRun=True)
    button(dialog, "删除").click()
    expect(page.locator(".toasts")).to_contain_text("已在别处被修改")
    expect(page.locator(".job-text")).to_have_text("Black tea")

    # A reminder that comes to repeat must outlast its first run.
    button(page, "修改").click()
    page.get_by_label("时间", exact=True).fill("每天早上七点")
    page.get_by_label("结果发送到").select_option(label="新的网页对话")
    button(page, "保存").click()
    expect(card(page, "tea")).to_contain_text("每天 07:00")
    (job,) = http.get(JOBS).json()["jobs"]
    assert not job["deleteAfterRun"] and job["delivery"]["to"] == "webchat:job-tea"
    model.expect(Fail(400, "no luck"))
    button(page, "立即执行").click()
    expect(page.locator(".job-run .pill")).to_have_text("失败")
    page.get_by_role("link", name="网页对话").click()
    expect(page.locator(".agent").first).to_contain_text("Black tea")


def test_revision_and_last_message_make_requests_safe_to_repeat_after_a_restart(gateway):
    http = start(gateway)
    first = add(http, "a", "Water the plants", schedule="2h")
    http.delete(f"{JOBS}/a").raise_for_status()
    second = add(http, "a", "Water the plants", schedule="2h")
    stale = {"revision": first["revision"]}
    answers = [
        http.delete(f"{JOBS}/a", params=stale),
        http.post(f"{JOBS}/a/run", params=stale),
        http.patch(f"{JOBS}/a", params=stale, json={"action": "pause"}),
        http.patch(f"{JOBS}/a", params=stale, json={"action": "update", "task": "No"}),
    ]
    assert [each.status_code for each in answers] == [409] * 4

    seen = {"revision": second["revision"], "after": second["lastMessageId"]}
    gateway.result(http.post(f"{JOBS}/a/run", params=seen).json()["messageId"])
    gateway.stop()
    http = gateway.start().http
    assert "has just run" in http.post(f"{JOBS}/a/run", params=seen).json()["error"]
    (job,) = http.get(JOBS, params={"lastRun": True}).json()["jobs"]
    assert job["lastRun"]["status"] == "answered"

    for query, complaint in [
        ({}, "1 to 200"),
        ({"text": "2001-01-01 09:00"}, "has passed"),
        ({"text": "61 * * * *"}, "five fields"),
        ({"text": "9am", "timezone": "Mars/Base"}, "timezone"),
    ]:
        answer = http.get("/api/cron/schedule", params=query)
        assert answer.status_code == 400 and complaint in answer.json()["error"]
