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


CODE = "def greet(name):\n\treturn f\"<b>{name}</b> & 你好\"  # 'x'\n"
FORMULAS = r"""It costs $5 and $10, and $x^2$ grows by 50%. See https://a.example/北京_(市)。

$$
\begin{aligned} a &= \begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} \\[4pt]
b &= \begin{cases} 1 & \text{如果 } x > 0 \\ 0 & \text{否则} \end{cases} \end{aligned}
$$

```math
\boxed{50% + 1} \tag{7}
```"""
REFUSED = [
    r"\(\href{javascript:window.ran=1}{x}\)",
    r"\(\style{position:fixed}{x}\)",
    r"\(\def\aa{\aa\aa}\aa\)",
    r"\(\def\aa#1{\aa{#1#1}}\aa{x}\)",
    r"\(\begin{alignedat}{999999999}a\end{alignedat}\)",
    r"\(\eqref{a}\)",
]
TAMED = r"\(\text{<script>window.ran=1</script>}\kern-99em\color{white}x\label{thread}\)"

FAULTY_HIGHLIGHTER = """self.hljs = { getLanguage: () => true, highlight(text) {
  while (text === "endless");
  const tag = '<span class="hljs-string choice" id="x" onclick="x" style="position:fixed">';
  return { value: { tag: "<img>tag", changed: "other" }[text] ?? `${tag}${text}</span>` };
} };"""


def test_code_is_coloured_and_formulas_are_typeset_and_both_copy_as_their_source(
    gateway, open_page, check_accessibility
):
    page = open_page(started(gateway))
    reply = reply_with(gateway, page, f"```python\n{CODE}\n```\n```unknown\nif\n```\n{FORMULAS}")
    expect(reply.locator(".hljs-keyword")).to_have_text(["def", "return"])
    button(page, "Copy the code").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == CODE
    expect(reply.locator("math")).to_have_count(3)
    expect(reply.locator("math").last).to_have_text("50%+1(7)")
    expect(reply.locator("mtd").first).to_have_css("padding-right", "0px")
    expect(reply.get_by_role("link")).to_have_text("https://a.example/北京_(市)")
    reply.locator("p").first.select_text()
    page.keyboard.press("ControlOrMeta+c")
    assert page.evaluate("navigator.clipboard.readText()").strip() == FORMULAS.split("\n")[0]
    expect(reply.locator("math")).to_have_count(3)
    check_accessibility(page)

    reply = reply_with(gateway, page, "\n\n".join([*REFUSED, TAMED]))
    expect(reply.locator("math")).to_contain_text("<script>window.ran=1</script>")
    expect(reply.locator("[data-formula]:not(.formula)")).to_have_text(REFUSED)
    expect(reply.locator("a, script, [id], [style*=color], [style*=margin]")).to_have_count(0)
    assert page.evaluate("window.ran") is None

    page.context.route(
        "**/vendor-highlight.js",
        lambda route: route.fulfill(body=FAULTY_HIGHLIGHTER, content_type="text/javascript"),
    )
    texts = ["endless", "tag", "changed", "fine"]
    page = page.context.new_page()
    page.goto(f"{gateway.http.base_url.join('/')}#/chat/another")
    expect(page.get_by_role("textbox")).to_be_focused()
    reply = reply_with(gateway, page, "\n".join(f"```c\n{text}\n```" for text in texts))
    expect(reply.locator("code *")).to_have_count(1)
    assert [code.inner_html().strip() for code in reply.locator("code").all()] == [
        *texts[:3],
        '<span class="hljs-string">fine</span>',
    ]
