"""Saving a report while its other sections are still being written."""

import json
from types import SimpleNamespace

import pytest

from pi_gateway.plugins.reports.job import ReportJob
from pi_gateway.plugins.reports.settings import ReportSettings
from pi_gateway.plugins.reports.state import Report, Section


@pytest.mark.anyio
async def test_list_counts_no_section_that_the_stored_report_lacks():
    plan = {"title": "Backups"}
    report, stored = Report(id="r", topic="Ours", sections=[Section(id=1, plan=plan)]), {}

    async def put(key, value):
        stored[key] = value
        report.sections[0].status = "done"  # Its writer finishes during the write.

    storage = SimpleNamespace(put=put, put_bytes=put)
    context = SimpleNamespace(storage=storage, tell_peers=lambda id: None)
    await ReportJob(context, ReportSettings(), None, report).save()
    assert json.loads(stored["report/r"])["sections"][0]["status"] == "pending"
    assert stored["summary/r"]["written"] == 0
