"""The status page."""

from pages import button
from playwright.sync_api import expect


def test_status_page_switches_capabilities_and_retries_without_a_token(gateway, open_page):
    gateway.start({"gateway": {"auth": {"mode": "off", "allowUnauthenticated": True}}})
    gateway.http.post("/api/send", json={"to": "webchat:no such place", "message": "Stuck"})
    page = open_page()
    page.get_by_role("link", name="Status").click()
    expect(page.get_by_role("listitem").filter(has_text="Last contact")).to_contain_text("webchat")
    page.get_by_role("switch", name="concise-mode").press("Space")
    expect(page.locator("summary", has_text="concise-mode")).to_be_visible()
    expect(page.get_by_role("switch", name="concise-mode")).to_be_focused()
    assert "concise-mode" in gateway.config_path.read_text()
    with page.expect_response("**/outbox/retry") as retrying:
        button(page, "Retry").click()
    assert retrying.value.json()["count"] == 1
    button(page, "Discard").click()
    expect(page.get_by_text("Nothing is stuck.")).to_be_visible()
    gateway.config_path.write_text("{ nonsense")
    expect(page.get_by_text("The last edit was not applied")).to_be_visible()
