"""Following and steering an agent's work in the page, with real pi."""

import re
import signal

import pytest
from pages import PHONE, button, double_tap, replies, say
from playwright.sync_api import expect

from pi_gateway.gateway.testing import Call

ASKING = {"agent": {"approvals": {"tools": ["bash", "edit"]}}}


def bash(command):
    return Call("bash", {"command": command})


def test_each_approval_takes_a_tap_of_its_own_and_a_restart_closes_it(
    gateway, open_page, check_accessibility
):
    port = gateway.start(ASKING).http.base_url.port
    page = open_page(**PHONE)
    gateway.model.expect(bash("touch first"), bash("touch second"), bash("touch third"))
    page.get_by_role("textbox").fill("Tidy up")
    button(page, "Send").click()
    expect(page.locator(".question")).to_contain_text("touch first")
    expect(page.locator(".choice")).to_have_text(["Yes", "No", "For this session", "Always"])
    expect(page.locator(".waiting")).to_have_text("Waiting for your approval")
    expect(page.get_by_text("Running")).to_have_count(0)
    check_accessibility(page)

    other = page.context.new_page()
    other.goto(page.url.partition("#")[0] + "#/chat/another")
    expect(other.locator(".elsewhere")).to_contain_text("Waiting for your approvalTidy up")
    other.close()

    double_tap(page, button(page, "Yes"), gap_ms=700)
    expect(page.locator(".question")).to_contain_text("touch second")
    button(page, "Menu").click()
    expect(page.get_by_role("link", name="Status")).to_be_in_viewport()
    page.wait_for_timeout(1000)  # By then, the buttons under the menu would take a press.
    box = button(page, "For this session").bounding_box()
    page.mouse.dblclick(box["x"] + box["width"] - 5, box["y"] + 5, delay=100)
    button(page, "No").click()
    expect(page.locator(".question")).to_contain_text("touch third")
    assert [path.name for path in gateway.workspace.glob("[fst]*")] == ["first"]

    gateway.stop(signal.SIGKILL)
    gateway.start(None, "--port", str(port))
    expect(replies(page).filter(has_text="touch third")).to_contain_text("closed by a restart")
    expect(replies(page).last).to_contain_text("The gateway restarted")
    expect(page.locator(".choice, .waiting, .asking")).to_have_count(0)
    expect(page.locator(".call summary small")).to_contain_text(["s", "Refused", "Cut short"])

    gateway.model.expect(bash("touch second"), "Left alone.")
    page.get_by_role("textbox").fill("/retry")
    button(page, "Send").click()
    expect(replies(page).last).to_have_text("Left alone.")  # The refusal stands, unasked.
    assert not (gateway.workspace / "second").exists()


@pytest.mark.fast
def test_yes_that_was_held_up_answers_no_later_question_and_a_rerun_is_announced(
    gateway, open_page
):
    port = gateway.start(ASKING | {"gateway": {"drainTimeoutMs": 1}}).http.base_url.port
    page = open_page(locale="zh-CN")
    gateway.model.expect(*map(bash, ("touch a", "touch b", "touch a", "touch b")))
    say(page, "npm test")
    expect(button(page, "否")).to_be_visible()
    page.route("**/entries", lambda route: route.abort(), times=1)
    say(page, "yes")
    button(page, "否").click()
    expect(page.locator(".question")).to_contain_text("touch b")
    button(page, "重新发送").click()
    expect(replies(page).last).to_contain_text("可能是针对之前的问题")

    gateway.stop()
    gateway.start({"gateway": {"port": port}})
    expect(replies(page).filter(has_text="助手会重新处理")).to_have_count(1)
    expect(page.locator(".call summary small")).to_have_text(["已拒绝", "已拒绝", "等待中"])
    expect(page.locator(".question")).to_contain_text(["touch b"])
    assert not list(gateway.workspace.glob("[ab]"))


def test_calls_and_changes_are_shown_and_undo_takes_back_one_turn(
    gateway, open_page, check_accessibility
):
    token = gateway.start().config["gateway"]["auth"]["token"]
    page, notes = open_page(), gateway.workspace / "notes.txt"
    gateway.model.expect(Call("write", {"path": "notes.txt", "content": "one\n"}), "Written.")
    say(page, "Start the notes")
    expect(page.locator(".changes")).to_contain_text("1 file changed")

    edit = {"path": "notes.txt", "edits": [{"oldText": "one", "newText": "<b>two</b>"}]}
    waits = bash("until [ -e go ]; do sleep 0.05; done; rm go; echo '<i>hi</i>' " + token)
    gateway.model.expect(waits, bash("exit 3"), Call("edit", edit), "Changed.")
    say(page, "Change them")
    calls = page.locator(".calls").last.locator(".call")
    expect(calls.first).to_contain_text("Running…")
    calls.first.locator("summary").click()
    (gateway.workspace / "go").touch()
    expect(calls.first.locator("pre").last).to_contain_text("<i>hi</i>")
    expect(calls.first.locator("summary small")).to_have_text(re.compile(r"^[\d.]+ ?s"))
    expect(calls.nth(1)).to_contain_text("Failed")
    expect(page.locator(".changes").last).to_contain_text("+<b>two</b>")
    expect(page.locator(".setup")).to_contain_text("% of context")
    assert token not in page.content()
    assert [each["role"] for each in gateway.transcript(key_of(gateway))] == [
        "user",
        "assistant",
    ] * 2
    check_accessibility(page)

    second = page.context.new_page()
    second.goto(page.url)
    expect(button(second, "Undo")).to_be_enabled()
    second.route("**/{thread,events}?*", lambda route: route.abort())
    second.evaluate(
        "dispatchEvent(new Event('online'))"
    )  # It reconnects in vain, and falls behind.
    double_tap(page, button(page, "Undo"))
    expect(page.locator(".changes").last).to_contain_text("Undone")
    button(second, "Undo").click()
    expect(replies(page).last).to_contain_text("not this session's last turn")
    assert notes.read_text() == "one\n"

    say(page, "/diff")
    expect(replies(page).last).to_contain_text("+one")
    button(page, "Undo").click()
    expect(replies(page).last).to_contain_text("Took back")
    assert not notes.exists()


def test_edited_message_goes_on_in_a_fork_and_sessions_and_projects_can_be_switched(
    gateway, open_page, check_accessibility, tmp_path
):
    (tmp_path / "code" / "my app").mkdir(parents=True)
    model = gateway.start({"projects": {"roots": [str(tmp_path / "code")]}}).model
    page = open_page()

    def ask(text):
        say(page, text)
        expect(replies(page).last).to_have_text(f"echo: {text}")
        return model.requests[-1].said

    def choose(kind, name):
        page.get_by_role("button", name=re.compile(f"^{kind}: ")).click()
        page.get_by_role("dialog").get_by_role("button", name=re.compile(f"^{name}")).click()

    ask("plan"), ask("go on"), ask("go on")
    button(page, "Edit and send again").nth(1).click()
    page.get_by_role("dialog").get_by_role("textbox").fill("turn back")
    check_accessibility(page)
    double_tap(page, button(page, "Send as a fork"))
    expect(replies(page).last).to_have_text("echo: turn back")
    assert model.requests[-1].said == ["plan", "turn back"] and len(model.requests) == 4
    expect(page.locator(".replaced.person")).to_have_count(2)

    expect(button(page, "Session: Fork of plan")).to_be_visible()
    choose("Session", "plan")
    expect(button(page, "Session: plan")).to_be_visible()
    assert ask("more") == ["plan", "go on", "go on", "more"]
    choose("Session", "Fork$")
    expect(replies(page).last).to_contain_text("Now in a copy")

    choose("Project", "my app")
    expect(button(page, "Project: my app")).to_be_visible()
    assert ask("here") == ["here"]
    button(page, "Edit and send again").first.click()
    button(page, "Send as a fork").click()
    expect(replies(page).last).to_contain_text("sent in another project")
    choose("Model", "Default model")
    expect(replies(page).last).to_contain_text("This chat now uses")
    page.get_by_role("button", name="Project: my app").click()
    expect(page.get_by_role("dialog")).to_contain_text("Workspace")
    check_accessibility(page)


def key_of(gateway):
    return gateway.http.get("/api/transcripts").json()["sessions"][0]
