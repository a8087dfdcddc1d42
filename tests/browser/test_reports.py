"""The page's reports and usage card in real Chromium, with a scripted team."""

import re
import signal
import threading

from pages import button, double_tap, replies, say
from playwright.sync_api import expect
from report_client import NOTES, TITLES
from scripted_team import Team, verdict

from pi_gateway.gateway.testing import Fail, Say

MARKUP = "<img src=x onerror=window.ran=1>"
MAGIC = {"Markdown": b"# ", "HTML": b"<!", "Word": b"PK", "PDF": b"%P"}


def start(gateway, config=None):
    gateway.start(config).model.script = team = Team(TITLES)
    (folder := gateway.workspace / "notes").mkdir(parents=True)
    for name, text in NOTES.items():
        (folder / name).write_text(text)
    return team


def hold(team, title):
    """Has a section stop half way, until the function that this returns is called."""
    whole, half = team.write, Say("Half a thought", until=threading.Event())
    team.write = lambda brief: half if brief["section"]["title"] == title else whole(brief)
    return lambda: setattr(team, "write", whole)


def expect_sections(page, *states):
    expect(page.locator(".outline small")).to_have_text(list(states))


def test_report_is_ordered_interrupted_read_downloaded_and_deleted(
    gateway, open_page, check_accessibility
):
    team = start(gateway)
    mend = hold(team, "Storage")
    team.evaluate = lambda brief: verdict(0.4 if brief["section"]["title"] == "Network" else 0.9)
    page = open_page()
    page.get_by_role("link", name="Reports").click()
    expect(page.get_by_text("Your reports will be listed here.")).to_be_visible()
    page.get_by_role("link", name="New report").click()
    page.get_by_label("Topic").fill(f"Our servers {MARKUP}")
    page.get_by_label("Sources").fill("notes\n" * 201)
    button(page, "Start the report").click()
    expect(page.locator("form").get_by_role("alert")).to_contain_text("at most 200")
    check_accessibility(page)
    page.reload()
    page.get_by_label("Sources").fill(" notes \n\nmissing.md")
    page.get_by_label("Research").check()
    button(page, "Start the report").click()
    button(page, "Go on without them").click()
    expect_sections(page, *["Not started"] * 3)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Our servers {MARKUP}")
    expect(page.get_by_role("note")).to_contain_text("missing.md")
    assert "research" in team.briefs("outline")[0].values()

    button(page, "Confirm, start writing").click()
    expect(page.locator(".document")).to_contain_text("Half a thought")
    expect_sections(page, "Written", "Writing", "Not started")
    say(page, "pause")
    expect_sections(page, "Written", "Unfinished", "Not started")
    expect(page.get_by_role("textbox")).to_be_empty()
    mend()
    button(page, "Continue").click()
    expect_sections(page, "Written", "Written", "Written, with warnings")
    expect(page.get_by_role("note").last).to_contain_text("did not meet the quality threshold")
    expect(page.get_by_role("log")).to_contain_text("The sections are written.")

    address, citation = page.url, button(page, "Citation 1")
    citation.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"every night.*backups\.md"))
    check_accessibility(page)
    page.keyboard.press("Escape")
    expect(citation).to_be_focused()
    check_accessibility(page)
    citation.click()
    button(page, "Show in the references").click()
    expect(page.locator("#ref-1")).to_be_focused()
    expect(page.locator("#ref-1")).to_be_in_viewport()
    button(page, "Back to citation 1").click()
    expect(citation).to_be_focused()
    page.locator(".outline button").last.click()
    expect(page.locator("#part-sec-3")).to_be_focused()
    assert page.url == address and page.evaluate("window.ran") is None

    for label, magic in MAGIC.items():
        with page.expect_download(timeout=90_000) as downloading:
            button(page, label).click()
        assert downloading.value.path().read_bytes().startswith(magic)

    # Work that began elsewhere.
    id = address.rpartition("/")[2]
    gateway.http.post(f"/api/reports/{id}/input", json={"text": "remove section 3"})
    expect_sections(page, "Written", "Written")
    say(page, "save")
    expect(page.locator(".report-question code")).to_have_text(f"/report resume {id}")

    button(page, "Delete the report").click()
    double_tap(page, button(page, "Delete"))
    expect(page.get_by_text("Your reports will be listed here.")).to_be_visible()
    page.goto(address)
    expect(page.get_by_text("There is no such report.")).to_be_visible()


def test_unattended_report_fails_pauses_and_outlasts_a_restart_on_a_phone(gateway, open_page):
    team = start(gateway)
    port, mend, plan = gateway.http.base_url.port, hold(team, "Storage"), team.outline
    team.outline = lambda brief: Fail(400, "no such model")
    page = open_page(locale="zh-CN", viewport={"width": 360, "height": 700}, has_touch=True)
    expect(page.get_by_role("textbox")).to_be_visible()
    button(page, "菜单").click()
    page.get_by_role("link", name="报告").click()
    page.get_by_role("link", name="新报告").click()
    page.get_by_label("主题").fill("Our servers")
    page.get_by_label("资料", exact=True).fill("notes")
    page.get_by_label("全自动").check()
    button(page, "开始写报告").click()
    expect(page.locator(".report > .problem")).to_contain_text("does not offer this model")
    team.outline = plan
    button(page, "继续写作").click()
    expect_sections(page, "已完成", "写作中", "已完成")
    button(page, "暂停").click()
    expect(button(page, "继续写作")).to_be_focused()
    button(page, "继续写作").click()
    expect_sections(page, "已完成", "写作中", "已完成")

    gateway.stop(signal.SIGKILL)
    page.get_by_role("textbox").fill("第二章太长了")
    button(page, "发送").click()
    expect(page.locator(".toasts")).to_contain_text("无法连接到网关")
    expect(page.get_by_role("textbox")).to_have_value("第二章太长了")
    mend()
    gateway.start(None, "--port", str(port))
    expect(page.locator(".document")).to_contain_text("Closing words.")
    assert page.locator("#report").evaluate("(e) => e.scrollWidth <= e.clientWidth")
    page.get_by_role("link", name="全部报告").click()
    expect(page.locator(".report-list a")).to_contain_text("已写 3 / 3 章")


def test_chat_buttons_links_to_reports_usage_and_turning_reports_off(
    gateway, open_page, check_accessibility
):
    start(gateway)
    page, urls = open_page(), []
    page.on("request", lambda request: urls.append(request.url))
    say(page, "/task")
    button(page, "Fast").click()
    expect(replies(page).last).to_contain_text("Fast mode")
    say(page, "/task exit")
    expect(replies(page).last).to_contain_text("You have left task mode.")
    assert not [url for url in urls if "/reports" in url]

    say(page, "/report Our servers --source notes")
    expect(link := page.get_by_role("link", name="Our servers Outline ready")).to_be_visible()
    assert not [url for url in urls if url.endswith("/reports/view.js")]
    link.click()
    expect_sections(page, *["Not started"] * 3)
    watching = page.context.new_page()
    watching.goto(page.url.rpartition("/")[0] + "/")
    expect(listed := watching.locator(".report-list a")).to_be_visible()
    check_accessibility(watching)
    listed.click()
    page.get_by_role("link", name="Open its conversation").click()
    button(page, "Confirm, start writing").click()
    expect_sections(watching, *["Written"] * 3)
    button(page, "Export the report").click()
    expect(page.locator(".agent .file")).to_contain_text("Our_servers.md")
    expect(page.locator(".chats a")).to_have_text(["/task"])  # And not a button's label.

    usage = {
        "today": {"tokens": 1200, "cost": 0.004},
        "budget": {"dailyUsd": 2, "dailyTokens": None, "spent": False},
        "days": [{"name": "2026-12-25", "tokens": 1200, "cost": 0.004}],
        "agents": [],
        "conversations": [{"name": MARKUP, "tokens": 900, "cost": 1.5}],
    }
    status = gateway.http.get("/api/status").json()
    page.route("**/api/status", lambda route: route.fulfill(json=status | {"usage": usage}))
    page.get_by_role("link", name="Status").click()
    expect(page.locator(".usage dd")).to_have_text(["$0.004of $2.00", re.compile("^1.2[kK]$")])
    page.get_by_text("by conversation").click()
    usage["budget"]["spent"] = True
    expect(page.get_by_text("budget is spent")).to_be_visible()
    expect(page.get_by_text("900 tokens · $1.50")).to_be_visible()
    expect(page.get_by_text(MARKUP)).to_be_visible()
    usage = None
    expect(page.get_by_role("heading", name="Usage")).to_be_hidden()

    gateway.configure({"plugins": {"config": {"reports": {"enabled": False}}}})
    expect(watching).not_to_have_url(re.compile("#/reports/"))
    expect(watching.get_by_role("link", name="Status")).to_be_visible()
    expect(watching.get_by_role("link", name="Reports", exact=True)).to_be_hidden()


DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""


def test_uploads_a_failure_export_and_the_resume_command(gateway, open_page, check_accessibility):
    team = start(gateway)
    page, downloads = open_page(), []
    page.on("download", lambda download: downloads.append(download.suggested_filename))
    page.get_by_role("link", name="Reports").click()
    page.get_by_role("link", name="New report").click()
    page.get_by_label("Topic").fill("Our servers")
    with page.expect_file_chooser() as choosing:
        button(page, "Choose files").click()
    choosing.value.set_files({"name": f"{MARKUP}.exe", "mimeType": "text/plain", "buffer": b"MZ"})
    page.evaluate(DROP, ["wrong.md", "Not this one."])
    button(page, "Remove wrong.md").click()
    expect(page.locator(".chosen-files li")).to_have_text([f"{MARKUP}.exe"])
    check_accessibility(page)
    button(page, "Start the report").click()
    expect(page.locator(".report > .problem")).to_contain_text("None of the sources could be read")
    assert not team.calls

    button(page, "Add sources").click()
    page.get_by_role("dialog").get_by_label("Sources").fill("missing.md")
    button(page, "Add").click()
    expect(page.get_by_role("dialog")).to_contain_text("missing.md: there is no such file")
    page.get_by_role("dialog").get_by_label("Sources").fill("")
    page.evaluate(DROP, ["备份.md", NOTES["backups.md"]])
    check_accessibility(page)
    button(page, "Add").click()
    team.evaluate = lambda brief: Fail(401) if brief["content"] == "On Storage." else verdict(0.9)
    button(page, "Confirm, start writing").click()
    expect(page.locator(".report > .problem")).to_contain_text("Sections not evaluated: 2.")
    expect(page.locator(".report-controls .pill")).to_have_text("Failed")
    del team.evaluate
    button(page, "Resume").click()
    expect(page.locator(".references")).to_contain_text("备份.md")

    with page.expect_download():
        button(page, "Export the report").click()
    page.reload()
    expect(page.locator(".document")).to_contain_text("Closing words.")
    with page.expect_download():
        say(page, "导出 HTML")
    say(page, "save")
    command = page.locator(".report-question code").inner_text()
    say(page, command)
    expect(button(page, "Export the report")).to_be_visible()
    assert downloads == ["Our servers.md", "Our servers.html"] and not team.briefs("interpret")
    button(page, "New conversation").click()
    expect(page.locator(".report")).to_be_hidden()
    say(page, command)
    expect(replies(page).last).to_contain_text("The sections are written.")
