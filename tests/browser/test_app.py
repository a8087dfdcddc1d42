"""The service worker of the installed app."""

import shutil

import pytest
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
# Only a person's own click lets a worker focus or open a window, so those two are recorded.
CLICK_NOTIFICATION = """(hash) => new Promise((resolve) => {
  WindowClient.prototype.focus = () => resolve("focused");
  clients.openWindow = resolve;
  const notification = { data: { hash }, close() {} };
  dispatchEvent(Object.assign(new Event("notificationclick"), { notification, waitUntil() {} }));
})"""


@pytest.mark.fast
def test_app_opens_without_the_gateway_and_keeps_nothing_private_or_stale(
    gateway, open_page, tmp_path, monkeypatch
):
    folder = shutil.copytree(static_files._FOLDER, tmp_path / "static")
    monkeypatch.setattr(static_files, "_FOLDER", folder)
    url = str(gateway.start().http.base_url).rstrip("/")
    page = open_page(sign_in_link(url, gateway.config["gateway"]["auth"]["token"]))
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

    gateway.stop()
    page.reload()
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    assert page.evaluate("window.isUpgraded")

    (worker,) = page.context.service_workers
    page.evaluate("void (navigator.serviceWorker.onmessage = ({ data }) => (window.told = data))")
    assert worker.evaluate(CLICK_NOTIFICATION, "#/status/") == "focused"
    assert eventually(lambda: page.evaluate("window.told")) == {"open": "#/status/"}
    page.goto(f"{url}/webchat/icon.svg")
    assert worker.evaluate(CLICK_NOTIFICATION, "#/chat/a") == f"{url}/#/chat/a"
