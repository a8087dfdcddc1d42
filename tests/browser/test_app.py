"""The service worker of the installed app."""

import shutil

import pytest
from pages import button
from playwright.sync_api import expect

from pi_gateway.gateway.access.sign_in_codes import sign_in_link
from pi_gateway.gateway.testing import eventually
from pi_gateway.plugins.webchat import page as static_files

KEPT = """async () => {
  const kept = {};
  for (const name of await caches.keys()) {
    const cache = await caches.open(name);
    for (const key of await cache.keys()) kept[key.url] = await (await cache.match(key))?.text();
  }
  return kept;
}"""
LOADED = """() => performance.getEntriesByType("resource").map(({ name }) => name)
  .filter((name) => /\\.(js|css)$/.test(name))"""
STORED = "JSON.stringify(localStorage)"
NOTIFICATIONS = "registration.getNotifications().then((all) => all.length)"
# Only a person's own click lets a worker focus or open a window, so those two are recorded.
CLICK_NOTIFICATION = """(hash) => new Promise((resolve) => {
  WindowClient.prototype.focus = () => resolve("focused");
  clients.openWindow = resolve;
  const notification = { data: { hash }, close() {} };
  dispatchEvent(Object.assign(new Event("notificationclick"), { notification, waitUntil() {} }));
})"""


@pytest.mark.fast
def test_app_opens_without_the_gateway_and_keeps_nothing_private_or_stale(
    gateway, open_page, check_accessibility, tmp_path, monkeypatch
):
    folder = shutil.copytree(static_files._FOLDER, tmp_path / "static")
    monkeypatch.setattr(static_files, "_FOLDER", folder)
    url = str(gateway.start().http.base_url).rstrip("/")
    link = sign_in_link(url, gateway.config["gateway"]["auth"]["token"])
    page = open_page(link, permissions=["notifications"], service_workers="allow")
    expect(page.get_by_text("New conversation").first).to_be_visible()

    def all_kept():
        kept = page.evaluate(KEPT)
        return kept if {f"{url}/", *page.evaluate(LOADED)} <= kept.keys() else None

    eventually(all_kept)
    with (folder / "install.js").open("a") as file:
        file.write("window.isUpgraded = true;")
    page.reload()
    assert page.evaluate("window.isUpgraded")
    eventually(lambda: "isUpgraded" in (all_kept() or {}).get(f"{url}/webchat/install.js", ""))
    names = {each.removeprefix(f"{url}/").removeprefix("webchat/") for each in page.evaluate(KEPT)}
    assert names <= {"", *(file.name for file in folder.iterdir())}

    page.get_by_role("textbox").fill("Secret draft")
    chat, port = page.url, gateway.http.base_url.port
    page.get_by_role("link", name="Reports").click()
    expect(page.get_by_role("link", name="New report")).to_be_visible()
    gateway.stop()
    page.reload()
    expect(page.locator(".stage")).to_have_text("The gateway cannot be reached.")
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    assert page.evaluate("window.isUpgraded")

    (worker,) = page.context.service_workers
    page.evaluate("void (navigator.serviceWorker.onmessage = ({ data }) => (window.told = data))")
    assert worker.evaluate(CLICK_NOTIFICATION, "#/status/") == "focused"
    assert eventually(lambda: page.evaluate("window.told")) == {"open": "#/status/"}
    page.goto(f"{url}/webchat/icon.svg")
    assert worker.evaluate(CLICK_NOTIFICATION, "#/chat/a") == f"{url}/#/chat/a"

    # Another token locks the page, which keeps what was typed until it is asked to erase that.
    page.goto(chat)
    form = page.get_by_label("Gateway token")
    worker.evaluate("registration.showNotification('Secret title')")
    eventually(lambda: worker.evaluate(NOTIFICATIONS) == 1)
    gateway.start({"gateway": {"port": port, "auth": {"token": "another"}}})
    expect(form).to_be_visible()
    eventually(lambda: worker.evaluate(NOTIFICATIONS) == 0)
    form.fill("another")
    form.press("Enter")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("Secret draft")
    gateway.configure({"gateway": {"auth": {"token": "a third"}}})
    expect(form).to_be_visible()
    gateway.stop()
    page.reload()
    expect(page.get_by_text("unsent messages stay in this browser")).to_be_visible()
    assert "Secret" not in page.content() and "Secret" in page.evaluate(STORED)
    check_accessibility(page)
    button(page, "Erase them").click()
    button(page, "Erase").click()
    expect(button(page, "Erase them")).to_have_count(0)
    assert page.evaluate(STORED) == "{}"
