"""Views and banners of outside plugins, among them the example in the docs."""

import re
from pathlib import Path

import pytest
from pages import button, double_tap, replies, say
from playwright.sync_api import expect
from support import ROOT, bash, install_plugin, write

from pi_gateway.core import Phrase, View

pytestmark = pytest.mark.fast

DOCS = (ROOT / "docs/plugins.md").read_text()
BROKEN = {
    "unparsed": "export function open( {",
    "rejecting": "export async function open() { throw new Error('no luck'); }",
    "empty": "export const open = () => ({});",
}
FICKLE = """export async function open() {
  await new Promise((resolve) => (window.finishOpening = resolve));
  return { element: document.createElement("p"), title: () => window.held.name };
}"""
REGISTER = """
@hookimpl
def register_services(self):
    from pathlib import Path

    return [
        View(name=name, label=Phrase(label, label), folder=Path({folder!r}, name), banner_cue=cue)
        for name, label, cue in {views!r}
    ]
"""


def test_documented_view_works_and_broken_ones_cost_only_themselves(
    gateway, open_page, check_accessibility
):
    folder = gateway.folder / "plugins"
    for name, source in re.findall(r"```\w+\n(?:#|//) (tally/\S+)\n(.*?)```", DOCS, re.DOTALL):
        write(folder / name, source.replace("folder=folder", "folder=folder, banner_cue='^count'"))
    for name, source in BROKEN.items():
        for file in ("view.js", "banner.js"):
            write(gateway.folder / name / file, source)
    views = [(name, name, ".") for name in BROKEN]
    views += [("missing", "missing", "("), ("tally", "Second tally", ""), ("fickle", "Fickle", "")]
    write(gateway.folder / "fickle" / "view.js", FICKLE)
    write(gateway.folder / "fickle" / "notes.html", "Private")
    install_plugin(gateway, "worse", REGISTER.format(folder=str(gateway.folder), views=views))
    misnamed = [("status", "Another status", "")]
    install_plugin(gateway, "wrong", REGISTER.format(folder="", views=misnamed))
    gateway.start({"agent": {"approvals": {"tools": ["bash"]}}})
    missing = f"is not valid: {gateway.folder / 'missing' / 'view.js'} is missing."
    assert missing in gateway.log and any(missing in each for each in gateway.status()["clashes"])
    assert gateway.http.get("/webchat/fickle/notes.html").status_code == 404
    assert "a view cannot be named 'status'" in gateway.log
    assert "The view tally of the plugin worse is not used, because the plugin tally" in gateway.log
    assert gateway.http.get("/webchat/tally/..%2F__init__.py").status_code == 404

    page, urls = open_page(), []
    page.on("request", lambda request: urls.append(request.url))
    for name in (*BROKEN, "missing"):
        page.get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.get_by_text("This view could not be loaded.")).to_be_visible()
    expect(page.get_by_role("link", name=re.compile("Second|Another"))).to_have_count(0)

    button(page, "New conversation").click()
    say(page, "hello")
    expect(replies(page)).to_have_text(["echo: hello"])
    assert not [url for url in urls if "/tally" in url]
    for number in (1, 2):
        say(page, "Count me")
        expect(page.locator(".banners")).to_have_text(f"Counted: {number}")
    assert not [url for url in urls if url.endswith("/tally/view.js")]

    page.get_by_role("link", name="Fickle").click()
    expect(page.locator(".stage")).to_have_text("Loading…")
    page.wait_for_function("() => window.finishOpening")
    page.evaluate("window.held = { name: 'Held' }; finishOpening()")
    expect(page.get_by_role("heading", level=1)).to_have_text("Held")
    page.evaluate("window.held = null")
    gateway.model.expect(bash("git status"))
    gateway.http.post("/api/webchat/chats/other/entries", json={"key": "k", "text": "go"})
    expect(page.locator(".elsewhere")).to_contain_text("Waiting for your approval")
    expect(page.get_by_role("heading", level=1)).to_have_text("Fickle")
    gateway.http.post("/api/webchat/chats/other/entries", json={"key": "l", "text": "/stop"})
    expect(page.locator(".elsewhere")).to_be_empty()

    page.go_back()
    page.get_by_role("link", name="Counted").click()
    expect(count := page.locator(".sheet").get_by_role("status")).to_have_text("0")
    double_tap(page, button(page, "Add one"))
    expect(count).to_have_text("1")
    assert gateway.http.get("/api/tally").json() == 1
    check_accessibility(page)

    exported = page.evaluate("import('/webchat/toolkit.js').then(Object.keys)")
    table = DOCS.partition("### The toolkit")[2].partition("###")[0]
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE))
    assert set(exported) == set(re.findall(r"`(?:await )?(\w+)[^`]*`", first_cells))


@pytest.mark.parametrize("name", ["", "Jobs", "a/b", "..", "a\n", "x" * 65, "chat", "search"])
def test_view_refuses_a_name_that_is_malformed_or_the_pages_own(name):
    with pytest.raises(ValueError, match="a view cannot be named"):
        View(name=name, label=Phrase("A", "甲"), folder=Path())


def test_view_refuses_a_label_that_would_spoil_the_list_of_all_views():
    with pytest.raises(TypeError, match="the label of the view 'a' must be a Phrase"):
        View(name="a", label="A", folder=Path())


def test_built_in_views_import_only_the_toolkit_and_their_own_files():
    files = [each for each in ROOT.glob("plugins/*/static/*.js") if "webchat" not in each.parts]
    imported = {name for each in files for name in re.findall(r'from "(.+)";', each.read_text())}
    assert {name for name in imported if not name.startswith("./")} == {"../toolkit.js"}
