"""The list of conversations, search, and what several tabs agree on."""

import re
import sqlite3
from contextlib import closing

import pytest
from pages import PHONE, button, double_tap, replies, say
from platforms.telegram import Telegram
from playwright.sync_api import expect

from pi_gateway.gateway.testing import Call, Say
from pi_gateway.gateway.testing._channel_steps import connect
from pi_gateway.gateway.testing.conformance import settle
from pi_gateway.gateway.testing.harness import eventually

pytestmark = pytest.mark.fast

FAKE_NOTIFICATIONS = """
  window.shown = [];
  const worker = {
    showNotification: async (title, { body }) => shown.push([title, body]),
    getNotifications: async () => [],
  };
  Object.defineProperty(Notification, "permission", { value: "granted" });
  Notification.requestPermission = async () => "granted";
  const ready = { value: Promise.resolve(worker) };
  Object.defineProperty(navigator.serviceWorker ?? {}, "ready", ready);
  window.hide = () => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };
"""


def write(gateway, chat, text, key="k"):
    path = f"/api/webchat/chats/{chat}/entries"
    gateway.http.post(path, json={"key": key, "text": text}).raise_for_status()


def tell(gateway, chat, text):
    gateway.http.post("/api/send", json={"to": f"webchat:{chat}", "message": text})


def titles(page):
    return page.locator(".chats .row-words > .clipped")


def second_tab(page, fragment=None):
    tab = page.context.new_page()
    tab.goto(page.url if fragment is None else page.url.partition("#")[0] + fragment)
    return tab


def manage(page, title):
    page.get_by_role("navigation").get_by_label(f"Rename, pin or delete “{title}”").click()


def test_old_conversation_is_found_named_and_pinned_among_thousands(
    gateway, open_page, check_accessibility
):
    gateway.start()
    write(gateway, "trip", "Packing list")
    settle(gateway)
    for n in range(130):
        tell(gateway, "trip", "带上登山靴 and <b>gaiters</b>" if n == 60 else f"note {n}")
    write(gateway, "commands", "/status")
    settle(gateway)
    gateway.stop()
    with closing(sqlite3.connect(next(gateway.folder.rglob("gateway.db")))) as db, db:
        db.executemany(
            "INSERT INTO summaries (key, messages, last_active, chat, name) VALUES (?, 1, ?, ?, ?)",
            [
                (f"agent:main:webchat:dm:c{n}", 10**9 - n // 7, f"webchat:c{n}", f"Old {n}")
                for n in range(5000)
            ],
        )
    gateway.start()
    page = open_page()
    expect(titles(page)).to_have_count(50)
    expect(titles(page).nth(0)).to_have_text("/status")
    expect(page.locator(".chats .heading")).to_have_text(["Today", "September 2001"])
    titles(page).last.scroll_into_view_if_needed()
    expect(titles(page)).to_have_count(100)
    assert len(set(titles(page).all_inner_texts())) == 100

    page.get_by_role("link", name="Search").click()
    page.get_by_role("searchbox").fill("old 4999")
    expect(page.locator(".hits b")).to_have_text(["Old 4999"])
    page.get_by_role("searchbox").fill("登山靴")
    expect(page.locator(".hits a")).to_contain_text(["<b>gaiters</b>"])
    check_accessibility(page)
    page.locator(".hits a").click()
    expect(page.locator(".found")).to_contain_text("带上登山靴")
    expect(page.locator(".found")).to_be_in_viewport()
    button(page, "Show later messages").click()
    button(page, "Show earlier messages").click()
    expect(replies(page)).to_have_count(131)
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("登山靴")

    other = second_tab(page, "#/chat/commands")
    manage(page, "Packing list")
    page.get_by_label("Name", exact=True).fill("<i>Alps</i>")
    check_accessibility(page)
    page.keyboard.press("Enter")
    manage(page, "<i>Alps</i>")
    double_tap(page, button(page, "Pin"))
    expect(titles(other).first).to_have_text("<i>Alps</i>")
    expect(other.locator(".chats .heading").first).to_have_text("Pinned")


def test_other_channels_can_be_read_and_deleted_means_deleted(
    gateway, open_page, check_accessibility, release
):
    with Telegram() as telegram:
        connect(gateway, telegram)
        gateway.model.expect("[NO_REPLY]", Say("Slowly", until=release))
        telegram.say("<b>from my phone</b>")
        settle(gateway)
        page = open_page()
        button(page, "All channels").click()
        page.get_by_role("link", name=re.compile("from my phone.*Telegram")).click()
        telegram.say("and more")
        expect(page.locator(".person .plain")).to_have_text(["<b>from my phone</b>", "and more"])
        expect(page.get_by_role("textbox")).to_have_count(0)
        check_accessibility(page)
        button(page, "Stop").click()
        telegram.wait_for("Stopped")
        assert "NO_REPLY" not in page.content()

    button(page, "New conversation").click()
    say(page, "The zeppelin plan")
    expect(replies(page)).to_have_text(["echo: The zeppelin plan"])
    chat, address = page.url.rpartition("/")[2], page.url
    key = f"agent:main:webchat:dm:{chat}"
    gateway.chat("From a program", key)
    expect(replies(page).last).to_have_text("echo: From a program")

    def confirm_deletion():
        manage(page, "The zeppelin plan")
        button(page, "Delete…").click()
        return button(page, "Delete")

    confirming = confirm_deletion()
    gateway.chat("Not seen yet", key)
    confirming.click()
    expect(page.get_by_role("alert")).to_contain_text("has gone on meanwhile")
    other = second_tab(page)
    expect(replies(other)).to_have_count(3)
    double_tap(page, confirm_deletion())
    expect(replies(other)).to_have_count(0)
    expect(titles(page)).to_have_text(["<b>from my phone</b>"])
    assert gateway.transcript(key) == []
    assert gateway.http.get("/api/webchat/search?q=zeppelin").json()["messages"] == []

    page.goto(address)
    say(page, "What was the plan?")
    expect(replies(page)).to_have_count(1)
    assert gateway.model.requests[-1].said == ["What was the plan?"]
    gateway.http.delete(f"/api/sessions/{key}").raise_for_status()
    expect(page.locator("article")).to_have_count(0)


def test_unread_marks_hold_in_every_tab_and_a_hidden_page_notifies(gateway, open_page):
    gateway.start({"agent": {"approvals": {"tools": ["bash"]}}})
    page = open_page()
    expect(page.get_by_role("textbox")).to_be_visible()
    tell(gateway, "news", "Morning")
    unread = page.get_by_role("img", name="Unread")
    expect(unread).to_have_count(1)
    page.context.add_init_script(FAKE_NOTIFICATIONS)
    page.reload()
    expect(unread).to_have_count(1)
    second_tab(page, "#/chat/news").get_by_text("Morning").wait_for()
    expect(unread).to_have_count(0)

    button(page, "Notifications").click()
    expect(button(page, "Notifications")).to_have_attribute("aria-pressed", "true")
    with page.expect_response("**/conversations?*"):
        page.evaluate("hide()")
    gateway.model.expect(Call("bash", {"command": "true"}))
    write(gateway, "deploy", "Deploy it")
    write(gateway, "count", "Count them")
    eventually(lambda: len(page.evaluate("shown")) == 2)
    assert sorted(body for _, body in page.evaluate("shown")) == [
        "There is a new reply.",
        "Waiting for your approval",
    ]


def test_chats_that_share_one_conversation_are_shown_as_one(gateway, open_page):
    gateway.start({"session": {"dmScope": "main"}})
    gateway.http.post("/api/chat", json={"message": "From the terminal"})
    page = open_page()
    say(page, "From the page")
    expect(replies(page)).to_have_text(["echo: From the terminal", "echo: From the page"])
    expect(page.locator(".chats a")).to_have_text(["From the terminalShared by all direct chats"])


def test_menu_holds_all_its_buttons_with_large_text_on_a_phone(gateway, open_page):
    gateway.start()
    page = open_page(**PHONE, locale="zh-CN")
    page.evaluate("document.documentElement.style.fontSize = '200%'")
    button(page, "菜单").click()
    (leave := button(page, "退出登录")).scroll_into_view_if_needed()
    expect(leave).to_be_in_viewport(ratio=0.99)
    menu, box = page.get_by_role("navigation").bounding_box(), leave.bounding_box()
    assert box["x"] + box["width"] <= menu["x"] + menu["width"]
