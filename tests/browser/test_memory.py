"""The Memory view in real Chromium, and the routes that it relies on."""

import pytest
from pages import PHONE, button, double_tap
from playwright.sync_api import expect
from remembering import Chats, found, memory, remember

from pi_gateway.gateway.testing import eventually

pytestmark = pytest.mark.fast

NOTES = "/api/memory/notes"
MARKUP = "<img src=x onerror=window.ran=1>"


def texts(gateway):
    groups = gateway.http.get(NOTES).json()["groups"]
    return [note["text"] for group in groups for note in group["notes"]]


def test_own_and_linked_notes_are_listed_added_edited_and_forgotten(
    gateway, model, open_page, check_accessibility
):
    chats = Chats(gateway, memory(links=[["token", "red:ann"]]))
    chats.say("red:ann", "I only drink rooibos", remember("Drinks rooibos"))
    chats.say("red:bob", "/memory add Bob's secret")
    chats.say("red:ann", "/memory add The team's note", group="team")
    (shop := gateway.folder / "shop").mkdir()
    gateway.chat(f"/project {shop}")
    model.expect(remember("Deploys with make"), "ok")
    gateway.chat("go")
    eventually(lambda: found(gateway, "rooibos"))

    page = open_page()
    page.get_by_role("link", name="Memory").click()
    notes, headings = page.locator(".note-groups li p"), page.locator(".note-groups h2")
    expect(notes).to_have_text(["Drinks rooibos", "Deploys with make"])
    expect(headings).to_have_text(["In every project", "Only in shop"])
    for fact in ("Shared with red:ann.", "the agent on red", "45 of 4,000 characters"):
        expect(page.locator(".sheet")).to_contain_text(fact)
    check_accessibility(page)

    button(page, "New note").click()
    page.get_by_role("textbox").fill("drinks rooibos")
    button(page, "Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_have_text("That is already noted.")
    page.get_by_role("textbox").fill(MARKUP)
    button(page, "Save").click()
    expect(notes.first).to_have_text(MARKUP)

    button(page, "Edit note 2").click()
    page.get_by_role("textbox").fill("Deploys with just")
    page.get_by_label("Apply it in every project").check()
    check_accessibility(page)
    button(page, "Save").click()
    expect(headings).to_have_text(["In every project"])
    assert "Deploys with just" in chats.notes("red:ann")

    button(page, "Forget note 1").click()
    double_tap(page, button(page, "Forget"))
    expect(notes).to_have_text(["Deploys with just", MARKUP])
    assert not [each for each in found(gateway, "rooibos") if "I only drink" in each["text"]]
    assert page.evaluate("window.ran") is None


def test_stale_dialogs_never_reach_the_note_that_took_a_number_on_a_phone(gateway, open_page):
    gateway.start(memory(budgetCharacters=1000)).chat("/memory add First")
    page = open_page(locale="zh-CN", **PHONE)
    expect(page.get_by_role("textbox")).to_be_visible()
    button(page, "菜单").click()
    page.get_by_role("link", name="记忆").click()

    button(page, "忘记笔记 1").click()
    gateway.chat("/memory forget 1")
    gateway.chat("/memory add Second")
    button(page, "忘记").click()
    expect(page.locator(".toasts")).to_contain_text("已被修改或删除")
    expect(page.locator("#note-1")).to_have_text("Second")

    button(page, "修改笔记 1").click()
    page.get_by_role("textbox").fill("过时的修改")
    gateway.chat("/memory edit 1 Third")
    long = [letter * 400 for letter in "abc"]
    for text in long:
        gateway.http.post(NOTES, json={"text": text}).raise_for_status()
    button(page, "保存").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("已被修改或删除")
    button(page, "取消").click()
    expect(page.get_by_text("不会给助手看", exact=True)).to_have_count(2)
    assert page.locator(".scroller").evaluate("(e) => e.scrollWidth <= e.clientWidth")

    for body in ({"text": " \u200b"}, {"text": "x" * 401}, {"text": 1}, []):
        assert gateway.http.post(NOTES, json=body).status_code == 400
    assert gateway.http.get(NOTES, headers={"Authorization": ""}).status_code == 401
    assert texts(gateway) == ["Third", *long]
