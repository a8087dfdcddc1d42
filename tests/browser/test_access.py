"""Signing in and out, and the Access view."""

import json
import re

import pytest
from pages import PHONE, button, double_tap, replies, say
from playwright.sync_api import expect
from support import bash

from pi_gateway.gateway.access.sign_in_codes import sign_in_link
from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.conformance import connect

pytestmark = pytest.mark.fast

TOKEN = "a-token-for-tests"
HIDE = """() => {
  Object.defineProperty(document, "hidden", { value: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""
KEPT = """async () => [
  ...Object.keys(localStorage), ...Object.keys(sessionStorage), ...(await indexedDB.databases()),
]"""


def url_of(gateway):
    return str(gateway.http.base_url).rstrip("/")


def listing(gateway):
    return gateway.http.get("/api/access").json()


def second_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return tab


def leave_private_things(page):
    page.route("**/entries", lambda route: route.abort(), times=1)
    say(page, "Secret unsent")
    expect(button(page, "Send again")).to_be_visible()
    page.get_by_role("textbox").fill("Secret draft")
    page.evaluate("sessionStorage.note = window.note = 'Secret'")


def assert_locked_and_empty(page):
    expect(page.get_by_label("Gateway token")).to_be_visible()
    assert page.title() == "pi-gateway" and "#" not in page.url and "Secret" not in page.content()
    eventually(lambda: page.evaluate(KEPT) == [])


def test_signing_out_ends_access_in_every_tab_and_leaves_nothing(gateway, open_page):
    page = open_page(sign_in_link(url_of(gateway.start()), TOKEN), service_workers="allow")
    say(page, "Secret topic")
    expect(replies(page)).to_have_count(1)
    hidden = second_tab(page)
    expect(replies(hidden)).to_have_count(1)
    hidden.evaluate(HIDE)
    leave_private_things(hidden)
    credential = page.evaluate("localStorage['pi-gateway:token']")
    page.get_by_role("link", name="Access").click()
    page.get_by_role("button", name="Sign out: Chrome").click()
    with page.expect_event("load"), hidden.expect_event("load"):
        button(page, "Erase and sign out").click()
    for tab in (page, hidden):
        assert_locked_and_empty(tab)
        assert tab.evaluate("window.note") is None
    signed = {"Authorization": f"Bearer {credential}"}
    assert gateway.http.get("/api/status", headers=signed).status_code == 401

    page.get_by_label("Gateway token").fill(TOKEN)
    button(page, "Sign in").click()
    hidden.get_by_role("link", name="Secret topic").click()
    expect(replies(hidden)).to_have_count(1)
    leave_private_things(hidden)
    hidden.evaluate("import('./webchat/dialogs.js').then((m) => m.showDialog('Secret dialog'))")
    hidden.evaluate("import('./webchat/notices.js').then((m) => m.toast('Secret toast'))")
    port = gateway.http.base_url.port
    gateway.stop()
    button(page, "Sign out").click()
    button(page, "Erase and sign out").click()
    for tab in (page, hidden):
        expect(tab.get_by_role("alert")).to_contain_text("The gateway has not confirmed it")
        assert_locked_and_empty(tab)
    with page.expect_event("load"):
        gateway.start({"gateway": {"port": port}})
    assert listing(gateway)["browsers"] == []


def test_kept_token_is_traded_once_and_a_revoked_browser_is_wiped(gateway, open_page):
    url = url_of(gateway.start())
    old = open_page(f"{url}/health")
    old.evaluate(f"localStorage['pi-gateway:token'] = '{TOKEN}'")
    trades = []
    old.context.route("**/access/browsers", lambda route: trades.append(route))
    old.goto(url)
    tab = second_tab(old)
    eventually(lambda: old.evaluate("1") and len(trades) == 2)
    for route in trades:
        with route.request.frame.page.expect_response(route.request.url):
            route.continue_()
    say(tab, "hello")
    expect(replies(tab)).to_have_count(1)
    eventually(lambda: old.evaluate("1") and len(listing(gateway)["browsers"]) == 1)
    assert TOKEN not in old.evaluate("JSON.stringify(localStorage)")
    leave_private_things(tab)

    page = open_page(sign_in_link(url, TOKEN))
    page.get_by_role("link", name="Access").click()
    expect(page.get_by_role("listitem").filter(has_text="This browser")).to_contain_text("Chrome")
    page.get_by_role("button", name="Revoke: Chrome").click()
    expect(page.get_by_role("dialog")).to_have_accessible_name(re.compile(r", signed in .*\d"))
    with old.expect_event("load"), tab.expect_event("load"):
        button(page, "Revoke").click()
    assert_locked_and_empty(tab)
    expect(page.get_by_role("button", name="Revoke: Chrome")).to_have_count(0)


def test_people_and_approvals_are_changed_only_as_they_were_shown(
    gateway, telegram, open_page, check_accessibility
):
    connect(gateway, telegram, {"agent": {"approvals": {"tools": ["bash"], "allow": ["ls *"]}}})
    for sender in ("2002", "3003", "4004"):
        telegram.say("hello", sender=sender)
        telegram.wait_for("pairing approve", sender)
    gateway.model.expect(bash("git status"), "Done.")
    id = gateway.submit("go")
    eventually(lambda: gateway.http.get(f"/api/messages/{id}").json().get("question"))
    gateway.submit("always")
    gateway.result(id)
    page = open_page(sign_in_link(url_of(gateway), TOKEN), **PHONE)
    expect(page.get_by_role("textbox")).to_be_visible()
    button(page, "Menu").click()
    page.get_by_role("link", name="Access Someone is waiting to be paired.").click()

    double_tap(page, button(page, "Refuse: telegram:2002"))
    expect(page.get_by_text("telegram:2002 is refused")).to_be_visible()
    standings = [each["standing"] for each in listing(gateway)["people"]]
    assert standings == ["waiting", "waiting", "refused"]

    button(page, "Owner: telegram:3003").click()
    check_accessibility(page)
    gateway.chat("/pairing revoke telegram:3003")
    telegram.say("again", sender="3003")
    eventually(lambda: len(listing(gateway)["people"]) == 3)
    button(page, "Make owner").click()
    expect(page.get_by_text("Nothing was changed")).to_be_visible()
    assert "owners" not in gateway.config_path.read_text()

    button(page, "Owner: telegram:4004").click()
    button(page, "Make owner").click()
    telegram.wait_for("You are approved", "4004")
    assert json.loads(gateway.config_path.read_text())["owners"] == ["telegram:4004"]
    button(page, "Guest: telegram:4004").click()
    expect(page.get_by_text("What they set up as an owner stays")).to_be_visible()
    check_accessibility(page)
    button(page, "Refuse: telegram:3003").click()
    expect(page.locator("#view-access .dot")).to_have_count(0)

    from_config = page.get_by_role("listitem").filter(has_text="From the config")
    expect(from_config).to_contain_text("ls *")
    expect(from_config.get_by_role("button")).to_have_count(0)
    page.get_by_role("button", name=re.compile("^Revoke: git status")).click()
    expect(page.get_by_role("heading", name="Standing approvals")).to_be_focused()
    assert listing(gateway)["approvals"] == []
