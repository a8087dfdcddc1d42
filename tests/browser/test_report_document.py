"""A report's marks, charts, formulas and tables in real Chromium, on the page and as HTML."""

import pytest
from pages import PHONE, button
from playwright.sync_api import expect
from sample_reports import sample
from scripted_team import Team

from pi_gateway.plugins.reports.export.page import as_page
from pi_gateway.plugins.reports.handle import ReportHandle

FITS = "element => element.scrollWidth <= element.clientWidth"
RIGHT_EDGES = """cells => cells.slice(0, 3).map(cell => {
    const range = new Range();
    range.selectNodeContents(cell);
    return Math.round(range.getBoundingClientRect().right);
})"""


def open_report(gateway, open_page, monkeypatch, document, **options):
    async def fixed(self):
        return document

    monkeypatch.setattr(ReportHandle, "document", fixed)
    gateway.start().model.script = Team(["Market", "Method", "Outlook"])
    gateway.http.post("/api/reports", json={"topic": "Storage", "interactive": True})
    page = open_page(**options)
    page.evaluate("location.hash = '#/reports/'")
    page.locator(".report-list a").click()
    return page


@pytest.mark.fast
def test_the_page_explains_marks_and_shows_charts_formulas_and_tables_on_a_phone(
    gateway, open_page, monkeypatch, check_accessibility
):
    document = sample("en")
    document.parts[1].markdown += "\n\n| a | b |\n|:-:|--:|\n| x | y |"
    page = open_report(gateway, open_page, monkeypatch, document, **PHONE)
    expect(page.locator(".tally")).to_have_text(document.tally)
    expect(page.get_by_role("img", name="Margin (%). 2023 — Europe: 12.5%")).to_be_visible()
    expect(page.locator(".formula math mfrac").first).to_be_visible()
    expect(page.locator(".references")).to_contain_text("page 3 · Energy Agency · 2024-05-01")
    assert page.locator("#report").evaluate(FITS)
    assert len(set(page.locator("td.number").evaluate_all(RIGHT_EDGES))) == 1
    check_accessibility(page)

    button(page, "Contradicted").tap()
    expect(page.get_by_role("dialog")).to_contain_text("the cited source says otherwise")
    button(page, "Show all marks").tap()
    expect(page.locator("#standing-contradicted")).to_be_focused()
    page.locator(".chart").first.get_by_role("button", name="Citation 2").tap()
    expect(page.get_by_role("dialog")).to_contain_text("Region: Europe")


def test_the_html_export_scrolls_only_its_tables_on_a_phone(browser):
    with browser.new_context(**PHONE) as profile:
        page = profile.new_page()
        page.set_content(as_page(sample("zh")))
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert not page.locator(".scroll").nth(1).evaluate(FITS)
        assert len(set(page.locator("td.number").evaluate_all(RIGHT_EDGES))) == 1
        expect(page.get_by_role("img")).to_have_count(3)
