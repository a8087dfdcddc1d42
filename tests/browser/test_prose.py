"""What a reply is shown as: diffs, code, formulas and links."""

import subprocess

import pytest
from pages import PHONE, button, replies, say
from playwright.sync_api import expect

from pi_gateway.gateway.access.sign_in_codes import sign_in_link

pytestmark = pytest.mark.fast

# Puts a patch in the thread, and returns the milliseconds that it took to draw.
SHOW_PATCH = """async (patch) => {
  const { diffElement } = await import("./webchat/diff.js");
  const start = performance.now();
  document.querySelector(".agent .prose").replaceChildren(diffElement(patch));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""


def started(gateway):
    url = str(gateway.start().http.base_url).rstrip("/")
    return sign_in_link(url, gateway.config["gateway"]["auth"]["token"])


def reply_with(gateway, page, text):
    count = replies(page).count()
    gateway.model.expect(text)
    say(page, "show me")
    expect(replies(page)).to_have_count(count + 1)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    return replies(page).last


def patch_between(folder, before, after):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)

    folder.mkdir()
    git("init")
    trees = []
    for files in (before, after):
        for old in folder.glob("[!.]*"):
            old.unlink()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        git("add", "--all")
        trees.append(git("write-tree").stdout.strip())
    return git("diff-tree", "-p", "-M", *trees).stdout.decode()


def test_a_patch_is_shown_by_file_and_a_diff_without_headers_hides_nothing(
    gateway, open_page, check_accessibility, tmp_path
):
    page = open_page(started(gateway), viewport=PHONE["viewport"])
    lines = ["--- a/x", "+++ b/x", "@@", "+diff --git a/y b/y", "+" + "w" * 300, *["+n"] * 900]
    reply = reply_with(gateway, page, "```diff\n{}\n```".format("\n".join(lines)))
    assert reply.locator("pre").inner_text().split() == "\n".join(lines).split()
    expect(reply.locator("pre .removed")).to_have_text(["--- a/x"])
    expect(reply.locator("details")).to_have_count(0)
    assert reply.locator("pre").evaluate("pre => pre.scrollWidth <= pre.clientWidth")

    before = {"a b.sql": b"-- a/old\n", "dos": b"1\r\n2\r\n", "ends": b"1\r\n", "gone": b"bye\n"}
    after = {"a b.sql": b"++ b/new\n", "dos": b"1\r\n3\r\n", "ends": b"1\n", "big": b"x\n" * 300}
    before |= {"old": b"same\n"}
    after |= {"新名": b"same\n", '图 "1".png': b"\0\1", "说明": "<b>\u202e\n".encode()}
    patch = patch_between(tmp_path / "repository", before, after)
    page.evaluate(SHOW_PATCH, patch)
    expect(reply.locator(".diff-head")).to_have_text(
        [
            "a b.sql +1 −1",
            "big New +300 −0",
            "dos +1 −1",
            "ends +1 −1",
            "gone Deleted +0 −1",
            '图 "1".png New Binary',
            "old → 新名 Renamed",
            "说明 New +1 −0",
        ]
    )
    expect(reply.locator("pre .removed")).to_have_text(["--- a/old", "-2", r"-1\r", "-bye"])
    expect(reply.locator("pre .added")).to_have_text(["+++ b/new", "+3", "+1", r"+<b>\u202e"])
    button(page, "Copy the diff").click()
    assert page.evaluate("navigator.clipboard.readText()") == patch
    check_accessibility(page)
    reply.locator("summary", has_text="big").press("Enter")
    expect(reply.locator("pre .added")).to_have_count(304)

    header = "diff --git a/f b/f\n@@ -0,0 +1 @@\n"
    assert page.evaluate(SHOW_PATCH, f"{header}+{'x' * 200}\n" * 20_000) < 3000
    button(page, "Show more files (19900 left)").click()
    expect(reply.locator("summary").nth(100)).to_be_focused()
    assert page.evaluate(SHOW_PATCH, f"+{'x' * 2_500_000}\n" + "+line\n" * 400_000 + "-end") < 3000
    reply.locator("pre > span").last.scroll_into_view_if_needed()
    expect(reply.locator("pre .removed")).to_have_text(["-end"])
