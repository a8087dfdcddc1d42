"""Markdown, dates and excerpts."""

from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pi_gateway.plugins.memory.dates import BadDate, span_between, split_dates
from pi_gateway.plugins.memory.excerpts import excerpt
from pi_gateway.plugins.memory.markdown import TooMuch, from_markdown, to_markdown
from pi_gateway.plugins.memory.notebook import LONGEST_NOTE, SavedNote, one_line

LIKE = SavedNote("", datetime(2026, 3, 29, 12, tzinfo=UTC).timestamp(), "imported")
NOW = datetime(2026, 3, 29, 15, tzinfo=ZoneInfo("Europe/Berlin"))
MARKUP = st.text("#*-|>`[]()<!:§\n 1.a安")


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("\ufeff# Memory\r\n\r\n* One\r\n  goes on\r\n1. Two", ["One goes on", "Two"]),
        ("First entry\n§\nSecond entry\n", ["First entry", "Second entry"]),
        ("---\ntitle: x\ntags:\n - a\n---\nBody <!-- hint -->", ["title: x", "tags: a", "Body"]),
        (
            "## Ann\n### Health\n- Fit\n## Bob\n### Health\n- Ill",
            ["Ann: Health: Fit", "Bob: Health: Ill"],
        ),
        ("## Empty\n## Never deploy on a Friday", ["Never deploy on a Friday"]),
        ("Tea\n---\nCats\n---\n[wiki]: http://a", ["Tea", "Cats", "[wiki]: http://a"]),
        ("Likes tea\nUses pnpm\n• cats\n1、喝茶", ["Likes tea", "Uses pnpm", "cats", "喝茶"]),
        ("Intro.\n- `<!--` opens one", ["Intro.", "`<!--` opens one"]),
        ("Run:\n```\n# first\nmake\n```", ["Run: # first ⏎ make"]),
        (
            "## Work\n- Tools:\n  - pnpm\n- **Editor:** vim",
            ["Work: Tools: pnpm", "Work: Editor: vim"],
        ),
        ("|Host|Port|\n|-|-|\n|db|5544|\n\n```\nmake\n```", ["Host: db; Port: 5544", "make"]),
        (
            "# 偏好\n- 用 `src/**/*.py`\n# 家庭\n> 有一只猫",
            ["偏好: 用 `src/**/*.py`", "家庭: 有一只猫"],
        ),
        ("Never do these:\n- force push\n\nOther", ["Never do these: force push", "Other"]),
    ],
)
def test_markdown_from_other_gateways_becomes_notes_that_make_sense_alone(text, notes):
    assert [each.text for each in from_markdown(text, LIKE, UTC)] == notes


@pytest.mark.parametrize(
    "text",
    ["- a\n" * 250_000, "a " * 250_000, "".join(" " * 2 * n + "- a\n" for n in range(60))],
    ids=["items", "words", "depth"],
)
def test_file_past_a_limit_is_refused_whole(text):
    with pytest.raises(TooMuch):
        from_markdown(text, LIKE, UTC)


def test_long_paragraph_is_split_and_loses_no_word():
    words = [f"word{number}" for number in range(300)]
    notes = from_markdown(" ".join(words), LIKE, UTC)
    assert " ".join(each.text for each in notes).split() == words


@given(MARKUP | st.text())
def test_any_text_imports_as_notes_of_one_short_line(text):
    for note in from_markdown(text, LIKE, UTC):
        assert 0 < len(note.text) <= LONGEST_NOTE and len(note.text.splitlines()) == 1


@given(st.lists((MARKUP | st.text()).map(one_line).filter(bool)), st.sampled_from(["", "/a_b/c d"]))
def test_exported_notes_come_back_as_they_were(texts, project):
    notes = [SavedNote(text, LIKE.time - 86_400, "typed on red", project) for text in texts]
    assert from_markdown(to_markdown(notes, UTC), replace(LIKE, source="x"), UTC) == notes


@pytest.mark.parametrize(
    ("typed", "words", "since", "until"),
    [
        ("a since:2026-03-01 until:2026-03", "a", "2026-03-01", "2026-04-01"),
        ("On: 2026/3/29 b", "b", "2026-03-29", "2026-03-30"),
        ("数据库 on：2025年12月", "数据库", "2025-12-01", "2026-01-01"),
        ("数据库on:前天。", "数据库 。", "2026-03-27", "2026-03-28"),
        ("after:1w before:today", "", "2026-03-23", "2026-03-29"),
        ("on:昨天 before:each", "before:each", "2026-03-28", "2026-03-29"),
    ],
)
def test_typed_dates_are_whole_days_in_the_gateways_zone(typed, words, since, until):
    days = (datetime.fromisoformat(each).replace(tzinfo=NOW.tzinfo) for each in (since, until))
    assert split_dates(typed, NOW) == (words, tuple(each.timestamp() for each in days))


@pytest.mark.parametrize("text", ["01/02/2026", "2026-13", "9999-12-31", "0000", "soon"])
def test_date_that_is_ambiguous_or_impossible_is_refused(text):
    with pytest.raises(BadDate):
        span_between(text, "", NOW)
    with pytest.raises(BadDate):
        split_dates(f"words since:{text}", NOW)


@given(st.integers(0, 500), st.integers(0, 500))
def test_excerpt_is_short_and_shows_the_words_that_were_found(before, after):
    shown = excerpt("lorem " * before + "Painted 数据库" + " ipsum" * after, "painting 数据库", 100)
    assert len(shown) <= 100 and "Painted 数据库" in shown
