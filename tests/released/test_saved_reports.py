"""Reports that 0.1.0 saved open, export and resume. make_reports.py tells how they came about."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from report_client import TITLES, Report, roles_called
from sample_reports import text_of
from scripted_team import Team

SAVED = json.loads((Path(__file__).parent / "0.1.0" / "reports.json").read_text())
TWO_SECTIONS = ["evaluate", "evaluate", "frame", "write", "write"]
# For each topic: its state, what its error says, whether it has a summary, and the calls left.
EXPECTED = {
    "finished": ("completed", None, True, []),
    "interrupted": ("interrupted", None, False, TWO_SECTIONS),
    "failed": ("interrupted", "not written: 2, 3. Cause: 401 the model's", False, TWO_SECTIONS),
    "unjudged": ("interrupted", "not evaluated: 1, 2, 3", True, ["evaluate"] * 3),
    "unframed": ("interrupted", "introduction and summary", False, ["frame"]),
    "unplanned": (
        "outlining",
        "outline could not be made: 401 the model's",
        False,
        sorted([*TWO_SECTIONS, "outline", "write", "evaluate"]),
    ),
    "edited": ("interrupted", "not evaluated: 2", True, ["evaluate"]),
    "stale": ("completed", None, False, []),
}


@pytest.mark.fast
def test_each_says_how_it_stands_and_resumes_with_only_what_is_left(gateway, model):
    model.script = team = Team(TITLES)
    gateway.start().stop()
    with closing(sqlite3.connect(gateway.home / "store" / "gateway.db")) as db, db:
        db.executemany(
            "INSERT INTO storage VALUES ('plugin:reports', ?, ?)", SAVED["storage"].items()
        )
        files = [(key, text.encode()) for key, text in SAVED["files"].items()]
        db.executemany("INSERT INTO files VALUES ('plugin:reports', ?, ?)", files)
    listing = gateway.start().http.get("/api/reports").json()["reports"]
    assert {each["title"] for each in listing} == set(EXPECTED)
    for listed in listing:
        state, error, has_summary, calls = EXPECTED[listed["title"]]
        report = Report(gateway, id=listed["id"])
        assert listed["state"] == state and listed.items() <= report.now().items()
        assert error in listed["error"] if error else listed["error"] is None
        text = report.markdown()
        assert ("Closing words." in text) == has_summary and "Incorrect API key" not in text
        assert report.http.get(f"{report.path}/file.html").is_success
        if listed["title"] == "finished":
            for format in ("docx", "pdf"):
                data = report.http.get(f"{report.path}/file.{format}").raise_for_status().content
                assert "run every night" in text_of(data, format)
        report.resume()
        assert roles_called(team) == calls, listed["title"]
        assert (report.listed()["state"], report.listed()["error"]) == ("completed", None)
        assert "run every night" in report.markdown()
