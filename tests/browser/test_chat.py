"""Conversations in the page."""

import re
import signal
import threading

import pytest
from pages import PHONE, button, double_tap, link_of, replies, say
from playwright.sync_api import expect

from pi_gateway.gateway.demo.scripted_model import Call, Say
from pi_gateway.gateway.testing.conformance import PIXEL, settle

DRAWING = b"<svg xmlns='http://www.w3.org/2000/svg' onload='window.ran=1'/>"
HOSTILE = """<script>window.ran=1</script> <img src=x onerror="window.ran=1">

[script](javascript:window.ran=1) [data](data:text/html,x) [relative](/api/status)
![picture]({url}/leak.png) [quoted]({url}/a"onmouseover="window.ran=1) {url}/bare.

```"><img/src=x/onerror=window.ran=1>
</code></pre><script>window.ran=1</script>
```

| n |
|--:|
| 1 |
"""
TRANSFER = """([type, name]) => {
  const data = new DataTransfer();
  data.items.add(new File(["text"], name));
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  const Event = type === "paste" ? ClipboardEvent : DragEvent;
  document.querySelector("textarea").dispatchEvent(new Event(type, options));
}"""


@pytest.mark.fast
def test_signing_in_and_chatting_by_keyboard(gateway, open_page, check_accessibility, release):
    token, urls = gateway.start().config["gateway"]["auth"]["token"], []
    page = open_page(link := link_of(gateway))
    page.on("request", lambda request: urls.append(request.url))
    box = page.get_by_role("textbox")
    expect(box).to_be_focused()
    assert "code=" not in page.url

    box.fill("ni hao")
    for confirming in ({"isComposing": True}, {"keyCode": 229}):
        box.dispatch_event("keydown", {"key": "Enter", **confirming})
    box.press("Shift+Enter")
    expect(box).to_have_value("ni hao\n")

    gateway.model.expect("Run:\n```sh\nls <dir>\n```", "[NO_REPLY]", Say("Half", until=release))
    say(page, "First topic")
    button(page, "Copy the code").click()
    assert page.evaluate("navigator.clipboard.readText()") == "ls <dir>"
    say(page, "thanks")
    expect(page.locator(".person").last).to_contain_text("Seen, no reply needed")
    say(page, "go on")
    expect(replies(page).last).to_have_text("Half")
    page.reload()
    expect(replies(page).last).to_have_text("Half")
    check_accessibility(page)
    double_tap(page, button(page, "Stop"))
    expect(page.get_by_role("log")).to_contain_text("Stopped")
    expect(button(page, "Stop")).to_be_hidden()
    page.reload()
    expect(page.locator(".agent").nth(1)).to_contain_text(re.compile(r"Half\s*Stopped here"))
    expect(replies(page)).to_have_count(3)
    expect(button(page, "Record a voice note")).to_be_hidden()

    button(page, "New conversation").click()
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    box.fill("/st")
    expect(page.get_by_role("option")).to_have_text([re.compile("^/status"), re.compile("^/stop")])
    for key in ("ArrowDown", "Enter", "Enter"):
        box.press(key)
    expect(replies(page)).to_have_text(["Nothing is running."])

    for n in range(55):
        gateway.http.post("/api/send", json={"to": "webchat:通知", "message": f"note {n}"})
    page.get_by_role("link", name="通知 Unread").click()
    expect(replies(page).last).to_be_in_viewport()
    expect(replies(page)).to_have_count(50)
    button(page, "Show earlier messages").click()
    expect(replies(page)).to_have_text([f"note {n}" for n in range(55)])
    expect(page.get_by_text("note 5", exact=True)).to_be_in_viewport()
    assert not [url for url in urls if token in url]

    phone = open_page(link, locale="zh-CN", **PHONE)
    expect(phone.get_by_role("alert").first).to_have_text("这个链接已过期或已被使用。")
    phone.get_by_label("网关令牌").fill("错的")
    button(phone, "登录").click()
    expect(phone.get_by_role("alert").first).to_have_text("这个令牌无效。")
    phone.get_by_label("网关令牌").fill(token)
    button(phone, "登录").click()
    button(phone, "菜单").click()
    phone.get_by_role("link", name="First topic").click()
    expect(phone.get_by_text("已读，无需回复")).to_be_visible()
    expect(phone.get_by_role("navigation")).to_be_hidden()


def test_files_and_questions_work_and_nothing_hostile_runs_or_loads(gateway, open_page):
    audio = {"provider": "openai", "apiKey": "a-key-for-audio", "baseUrl": gateway.model.url}
    limit = {"channels": {"webchat": {"mediaMaxMb": 0.5}}, "media": {"audio": audio}}
    url = str(gateway.start(limit | {"agent": {"approvals": {"tools": ["bash"]}}}).http.base_url)
    page, urls = open_page(), []
    page.on("request", lambda request: urls.append(request.url))
    gateway.model.expect(HOSTILE.format(url=url))
    say(page, "<b onclick=x>mine</b>")
    expect(replies(page).get_by_role("cell")).to_have_css("text-align", "right")
    expect(replies(page)).to_contain_text("<script>window.ran=1</script> <img src=x")
    expect(page.locator(".person .plain")).to_have_text("<b onclick=x>mine</b>")
    expect(links := replies(page).get_by_role("link")).to_have_count(3)
    for n, path in enumerate(("leak.png", "a%22onmouseover=%22window.ran=1", "bare")):
        expect(links.nth(n)).to_have_attribute("href", f"{url}/{path}")
    expect(page.locator("article :is(img, script, b)")).to_have_count(0)

    with page.expect_file_chooser() as choosing:
        button(page, "Add files").click()
    files = {"dot.png": PIXEL, "drawing.svg": DRAWING, "big.bin": bytes(600_000)}
    kinds = {"dot.png": "image/png", "drawing.svg": "image/svg+xml", "big.bin": "text/plain"}
    choosing.value.set_files([{"name": n, "mimeType": kinds[n], "buffer": files[n]} for n in files])
    expect(page.get_by_role("alert")).to_contain_text("big.bin is over the limit of 0.5 MB")
    page.evaluate(TRANSFER, ["paste", "pasted.txt"])
    page.evaluate(TRANSFER, ["drop", "dropped.txt"])
    expect(page.locator(".attachments li")).to_have_count(4)
    expect(page.locator(".attachments img")).to_have_count(1)
    gateway.model.expect(Call("bash", {"command": "cp uploads/*/*.svg ."}), "MEDIA:drawing.svg")
    say(page, "look")
    expect(page.locator(".chats .asking")).to_have_text("Waiting for your approval")
    button(page, "Yes").click()
    expect(page.locator(".chats .asking")).to_have_count(0)
    with page.expect_download() as downloading:
        page.locator(".agent .file").click()
    assert downloading.value.path().read_bytes() == DRAWING
    expect(button(page, "Yes")).to_be_hidden()
    expect(page.locator("article img")).to_have_attribute("alt", "dot.png")
    saved = {path.name for path in gateway.workspace.glob("uploads/*/*")}
    assert saved == {"dot.png", "drawing.svg", "pasted.txt", "dropped.txt"}
    assert page.evaluate("window.ran") is None and not [each for each in urls if "leak" in each]

    button(page, "Record a voice note").click()
    page.wait_for_timeout(2000)  # The length of the note.
    button(page, "Record a voice note").click()
    button(page, "Send").click()
    expect(replies(page).last).to_contain_text("voice.webm")


def test_nothing_is_lost_or_doubled_across_a_restart_and_a_reload(gateway, open_page):
    port = gateway.start({"queue": {"mode": "individual"}}).http.base_url.port
    page = open_page()
    gateway.model.expect(Say("Half", until=threading.Event()))
    say(page, "one")
    left_open = page.context.new_page()
    left_open.goto(page.url)
    expect(replies(left_open)).to_have_text(["Half"])
    gateway.stop(signal.SIGKILL)
    expect(page.get_by_role("status")).to_have_text("Reconnecting…")
    page.evaluate(TRANSFER, ["drop", "kept.txt"])
    expect(page.locator(".attachments li")).to_have_count(1)
    say(page, "two")
    expect(button(page, "Send again")).to_be_visible()
    page.get_by_role("textbox").fill("half written")
    page.goto("about:blank")
    gateway.start(None, "--port", str(port))
    page.goto(left_open.url)
    for tab in (left_open, page):
        expect(replies(tab)).to_have_text(["echo: one", re.compile(r"echo: two.*kept\.txt", re.S)])
    expect(page.get_by_role("textbox")).to_have_value("half written")

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    left_open.close()
    # With no stream either, the page cannot know that its message arrived.
    page.route("**/events?*", lambda route: route.abort())
    gateway.configure({"channels": {"webchat": {"mediaMaxMb": 5}}})
    expect(page.get_by_role("status")).to_have_text("Reconnecting…")
    page.route("**/entries", lose_the_answer, times=1)
    say(page, "three")
    button(page, "Send again").click()
    expect(page.locator("[data-unsent]")).to_have_count(0)
    page.unroute("**/events?*")
    expect(replies(page).last).to_have_text("echo: three")
    settle(gateway)
    expect(page.locator(".person .plain")).to_have_text(["one", "two", "three"])
    expect(replies(page)).to_have_count(3)

    gateway.configure({"gateway": {"auth": {"token": "another-token"}}})
    say(page, "four")
    page.get_by_label("Gateway token").fill("another-token")
    button(page, "Sign in").click()
    expect(replies(page).last).to_have_text("echo: four")


@pytest.mark.fast
def test_what_was_written_or_read_is_kept_and_what_was_discarded_is_never_sent(gateway, open_page):
    port = gateway.start().http.base_url.port
    page = open_page()
    box, attached = page.get_by_role("textbox"), page.locator(".attachments li")
    say(page, "Read before")
    expect(replies(page)).to_have_count(1)
    button(page, "New conversation").click()
    expect(replies(page)).to_have_count(0)
    box.fill("Half a thought")
    page.evaluate(TRANSFER, ["drop", "kept.txt"])
    expect(attached).to_have_count(1)
    page.get_by_role("link", name="Read before").click()
    expect(replies(page)).to_have_count(1)
    page.reload()
    expect(replies(page)).to_have_count(1)
    page.get_by_role("link", name="Half a thought Draft").click()
    expect(box).to_have_value("Half a thought")
    expect(attached).to_contain_text(["kept.txt"])

    other = page.context.new_page()
    other.goto(page.url)
    expect(other.get_by_role("textbox")).to_have_value("Half a thought")
    gateway.stop()
    box.press("Enter")
    expect(other.locator("[data-unsent]")).to_contain_text("Half a thought")
    expect(other.get_by_role("textbox")).to_have_value("")
    button(page, "Edit").click()
    expect(box).to_have_value("Half a thought")
    expect(attached).to_have_count(1)
    say(page, "Never mind")
    expect(button(other, "Discard")).to_have_count(1)
    button(page, "Discard").click()
    expect(other.locator("[data-unsent]")).to_have_count(0)

    page.get_by_role("link", name="Read before").click()
    expect(replies(page)).to_have_text(["echo: Read before"])
    say(page, "长" * 350_000)
    expect(page.get_by_text("A message can have 1 MB of text")).to_be_visible()
    assert len(box.input_value()) == 350_000

    gateway.start({"gateway": {"port": port}})
    expect(other.get_by_role("status")).to_be_empty()
    say(other, "After")
    expect(replies(other)).to_have_text(["echo: After"])
    assert [request.said[-1] for request in gateway.model.requests] == ["Read before", "After"]
