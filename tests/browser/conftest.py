"""Real Chromium. Each test has several steps, because starting a page is the slow part."""

import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from pages import link_of
from playwright.sync_api import Error, Locator, expect, sync_playwright

from pi_gateway.gateway.pi.install import npm_install

HERE = Path(__file__).parent
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
    # The first two are pages that each window would load for its address bar. This flag replaces
    # Playwright's own, so the rest repeat what matters of that.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,AimEnabled,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,LensOverlay,"
    "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,"
    "SpareRendererForSitePerProcess,ThirdPartyStoragePartitioning",
]
FIND_VIOLATIONS = """async () =>
  (await axe.run({ resultTypes: ["violations"] })).violations.flatMap(
  ({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))"""
NOTE_IGNORED_CLICKS = """addEventListener("click", ({ target }) => {
  window.lastClickWasIgnored = Boolean(target.closest?.("[aria-disabled=true]"));
}, { capture: true })"""

expect.set_options(timeout=30_000)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.xdist_group(item.path.stem))  # So that they share a browser.


# While Playwright runs, its thread can run no other event loop, so it cannot last for the session.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=chromium, args=FLAGS))
        browser.close()


@pytest.fixture
def repeat_ignored_clicks(monkeypatch):
    """Makes ``click()`` try again, as a person would, when a guarded button has taken no press.

    That happens when the button shifts just after Playwright has found it enabled.
    """
    click_once = Locator.click

    def was_ignored(page):
        # The page is asked, because an event from it could be a late one about an earlier click.
        with suppress(Error):  # The click was taken if it led away from the page.
            return page.evaluate("window.lastClickWasIgnored")

    def click(locator, **options):
        for _ in range(3):
            click_once(locator, **options)
            if options.get("force") or options.get("trial") or not was_ignored(locator.page):
                return

    monkeypatch.setattr(Locator, "click", click)


@pytest.fixture
def open_page(gateway, browser, repeat_ignored_clicks):
    """Opens an address in a fresh profile. A script error or a policy violation fails the test."""
    faults = []

    def watch(page):
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))

    def open_page(url=None, **options):
        permissions = ["clipboard-read", "clipboard-write", "microphone"]
        # The service worker fetches every file once more, which only the app's tests need.
        usual = {"locale": "en-GB", "permissions": permissions, "service_workers": "block"}
        profile = browser.new_context(**usual | options)
        profile.on("page", watch)
        profile.add_init_script(NOTE_IGNORED_CLICKS)
        page = profile.new_page()
        page.goto(url or link_of(gateway))
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="session")
def check_accessibility():
    """Asserts that axe-core finds nothing wrong with a page as it stands, in either theme."""
    folder, lock = HERE.parent.parent / "build" / "axe", HERE / "axe" / "package-lock.json"
    with lock.open() as wanted:
        fcntl.flock(wanted, fcntl.LOCK_EX)  # Several workers may get here at once.
        stamp = folder / "installed.txt"
        if not stamp.exists() or stamp.read_text() != lock.read_text():
            npm_install("axe-core", lock.parent, folder)
            stamp.write_text(lock.read_text())
    source = (folder / "node_modules" / "axe-core" / "axe.min.js").read_text()

    def check(page):
        if not page.evaluate("Boolean(window.axe)"):
            page.evaluate(source)
        for theme in ("dark", "light"):
            page.emulate_media(color_scheme=theme)
            assert page.evaluate(FIND_VIOLATIONS) == []

    return check
