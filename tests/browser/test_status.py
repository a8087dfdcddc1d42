"""The status page."""

import re
import sqlite3
from contextlib import closing

import pytest
from pages import PHONE, button, double_tap
from playwright.sync_api import expect
from support import asked

from pi_gateway.gateway.testing import Say, eventually

pytestmark = pytest.mark.fast

MARKUP = "<img src=x onerror=window.ran=1>"
NO_TOKEN = {"gateway": {"auth": {"mode": "off", "allowUnauthenticated": True}}}


def open_status(gateway, open_page, **options):
    return open_page(f"{gateway.http.base_url}/#/status", **options)


def refresh(page):
    """Have the page ask at once, as it does when its tab comes to the front."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def figure(page, name):
    return page.locator(".figures div", has_text=name).locator("dd")


def test_switch_edits_the_config_and_a_refused_one_changes_nothing(gateway, open_page):
    page = open_status(gateway.start(NO_TOKEN), open_page)
    expect(page.get_by_role("listitem").filter(has_text="Last contact")).to_contain_text("webchat")
    switch, path = page.get_by_role("switch", name="concise-mode"), gateway.config_path
    dot = page.get_by_role("link", name="Status").get_by_role("img")
    changes = []
    page.on("request", lambda request: request.method == "PUT" and changes.append(request))
    with page.expect_request("**/api/webchat/views"):
        double_tap(page, switch, 400)
    assert len(changes) == 1
    expect(page.locator("summary", has_text="concise-mode")).to_be_visible()
    expect(switch).to_be_focused()
    good = path.read_text()
    assert "concise-mode" in good

    for bad, complaint in ((good.replace('"agent"', '"agnet"'), "unknown key"), ("", "is empty")):
        path.write_text(bad)
        expect(switch).to_be_enabled()
        switch.press("Space")
        expect(page.get_by_role("alert")).to_contain_text(complaint)
        expect(page.locator(".card", has_text="was not applied")).to_contain_text(complaint)
        expect(switch).to_be_checked()
        expect(dot).to_have_accessible_name("An edit of the config was not applied.")
        assert path.read_text() == bad and complaint in gateway.cli("status").stdout
        assert gateway.chat("hi")["reply"] == "echo: hi"

    path.write_text(good)
    expect(switch).to_be_enabled()
    switch.press("Space")
    expect(dot).to_have_count(0)
    expect(page.locator("summary", has_text="concise-mode")).to_be_hidden()
    expect(page.get_by_text("was not applied")).to_be_hidden()


def test_turns_in_line_a_report_and_compacting_all_show_as_what_they_are(
    gateway, model, open_page, release
):
    gateway.start(NO_TOKEN | {"agent": {"pool": {"max": 2}}})
    for word in ("alpha ", "beta ", "gamma "):
        gateway.chat(word * 20_000, "long")
    model.script = lambda request: Say("Long.", until=release)
    gateway.http.post("/api/reports", json={"topic": "Our servers"}).raise_for_status()
    page = open_status(gateway, open_page)
    work = page.locator(".card", has_text="Other work under way")
    asked(model, 4)
    refresh(page)
    expect(work.get_by_role("listitem")).to_have_text(re.compile("reports1 model callBusy", re.I))

    gateway.submit("/compact", "long")
    asked(model, 5)
    refresh(page)
    expect(figure(page, "Turns running")).to_have_text("1")
    for name in "abcd":
        gateway.submit("work", name)
    eventually(lambda: gateway.status()["pool"]["waiting"] == 3)
    refresh(page)
    expect(figure(page, "Turns waiting")).to_have_text("3")
    expect(figure(page, "Turns running")).to_have_text("2")
    shown = gateway.cli("status").stdout
    assert "2 running, 3 waiting" in shown and "reports: 1 model call under way" in shown

    release.set()
    eventually(lambda: not gateway.status()["completions"]["plugins"])
    refresh(page)
    expect(work).to_be_hidden()
    page.route("**/api/status", lambda route: route.abort())
    refresh(page)
    expect(page.get_by_text("These figures may be out of date")).to_be_visible()


def test_undeliverable_message_is_read_discarded_alone_and_brought_back_after_a_restart(
    gateway, open_page, check_accessibility
):
    def listed(kind="failed"):
        return [each["text"][:5] for each in gateway.status()["outbox"][kind]]

    def message(page, start):
        return page.locator(".undelivered-row", has_text=start)

    gateway.start(NO_TOKEN)
    for text in ("First", "Other", f"Third {MARKUP} {'word ' * 400}The end."):
        gateway.http.post("/api/send", json={"to": "webchat:no such place", "message": text})
    page, stale = (open_status(gateway, open_page, **PHONE) for _ in range(2))
    expect(message(stale, "First")).to_be_visible()
    before = gateway.status()
    stale.route("**/api/status", lambda route: route.fulfill(json=before))
    expect(page.locator(".card").first).to_contain_text("3 messages could not be delivered.")
    assert page.locator(".undelivered-row > div").first.bounding_box()["width"] > 300
    button(page, "Show all").tap()
    expect(page.get_by_label("The whole message")).to_contain_text(re.compile("<img.*The end"))

    double_tap(page, button(message(page, "First"), "Discard"))
    expect(page.locator(".undelivered-row").first).to_contain_text("can be brought back until")
    expect(button(page, "Bring back")).to_be_focused()
    button(message(stale, "First"), "Retry").tap()
    expect(stale.get_by_role("alert")).to_contain_text("already been dealt with")
    assert (listed(), listed("discarded")) == (["Other", "Third"], ["First"])
    expect(button(page, "Bring back")).to_be_enabled()
    check_accessibility(page)

    gateway.stop()
    assert gateway.start().http.get("/api/attention").json()["undeliverable"] == 2
    gateway.http.post("/api/outbox/drop", json={})
    page = open_status(gateway, open_page, locale="zh-CN")
    expect(page.locator(".card").last).to_contain_text("没有滞留的消息")
    page.get_by_text("已丢弃的消息").click()
    button(page, "恢复").click()
    expect(page.locator(".card").first).to_contain_text("有 1 条消息无法送达")
    expect(page.locator("#view-status .dot")).to_have_accessible_name("有消息无法送达。")
    expect(button(page, "丢弃")).to_be_focused()
    expect(button(page, "丢弃")).to_be_in_viewport()
    with page.expect_response("**/outbox/retry") as retrying:
        button(page, "重试").click()
    assert retrying.value.json()["count"] == 1


def spend(gateway, rows):
    """Store usage, each row as its conversation, day, model, tokens and cost."""
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db, db:
        db.executemany("INSERT INTO usage VALUES (?, ?, 'main', ?, ?, 0, 0, ?)", rows)


def test_usage_is_charted_by_day_and_model_and_its_conversations_have_names(
    gateway, open_page, check_accessibility
):
    gateway.set_time("2027-03-30T12:00")
    page = open_status(gateway.start(NO_TOKEN), open_page, timezone_id="America/Adak", **PHONE)
    chart = page.locator(".chart-card")
    expect(chart.get_by_text("Nothing yet.")).to_be_visible()
    gateway.http.post("/api/send", json={"to": "webchat:abc", "message": "Hello"})
    named = {"key": "agent:main:webchat:dm:abc", "name": MARKUP}
    gateway.http.post("/api/webchat/label", json=named).raise_for_status()

    spend(gateway, [("agent:main:webchat:dm:abc", "2027-03-30", "local/qwen", 900_000, 0)])
    refresh(page)
    expect(page.get_by_role("radio", name="Tokens")).to_be_checked()
    page.get_by_role("radio", name="Cost").check()
    expect(chart.get_by_text("These models have cost nothing.")).to_be_visible()

    names = {
        "": "Reports and other work outside conversations",
        "cron:backup": "Scheduled job backup",
        "agent:ops:heartbeat": "The heartbeatAgent ops",
        "agent:main:telegram:dm:7": "Telegram chat with 7",
        "agent:main:slack:account:work:group:C1:thread:9": "Slack group C1, a thread",
        "my-script": "my-script",
    }
    spend(gateway, [(key, "2027-03-01", f"paid/{n}", 1000, 6 - n) for n, key in enumerate(names)])
    spend(gateway, [("too-old", "2027-02-28", "paid/0", 1000, 50)])
    refresh(page)
    page.get_by_text("by conversation").tap()
    expect(page.locator("#byConversation li .described")).to_have_text([*names.values(), MARKUP])
    expect(page.get_by_role("link", name=MARKUP)).to_have_attribute("href", "#/chat/abc")

    legend, slider = chart.locator(".legend tbody tr"), page.get_by_role("slider", name="Day")
    models = ["local/qwen", "paid/0", "paid/1", "paid/2", "3 other models", "Total"]
    expect(legend.locator("th")).to_have_text(models)
    chart.locator(".chart-bars > div").first.tap()
    expect(legend.last).to_have_text("Total$21.00$21.00")
    heights = chart.locator(".chosen > div").evaluate_all("all => all.map((e) => e.style.height)")
    assert [round(float(each[:-1])) for each in heights] == [20, 17, 13, 20]  # Of $30.
    slider.press("ArrowRight")
    expect(slider).to_have_attribute("aria-valuetext", "2 Mar: 0 tokens · $0.00")
    slider.press("End")
    expect(slider).to_have_attribute("aria-valuetext", re.compile("^30 Mar.*local/qwen: 900[kK]"))
    page.get_by_text("as a table").tap()
    expect(chart.locator(".by-day tbody tr")).to_have_count(7)
    expect(chart.locator(".by-day tbody tr").first).to_have_text("30 Marlocal/qwen900,000$0.00")
    check_accessibility(page)

    page.route("**/api/webchat/titles?*", lambda route: route.abort())
    page.reload()
    expect(page.locator("#byConversation")).to_contain_text("A conversation in the web chat")
