"""A finished report, ready for any format. Every word in it is already in its language."""

import re
from typing import Literal

from pydantic import BaseModel

from ...core import Language
from .standings import Standing


def slug_of(heading: str) -> str:
    """Return the anchor that GitHub gives the first heading with this text."""
    return re.sub(r"[^\w -]", "", " ".join(heading.split()).lower()).replace(" ", "-")


class Series(BaseModel):
    """One colour of a chart, with a value for each of the chart's labels."""

    name: str
    values: list[float | None]
    written: list[str]
    """Each value as its cell gives it, and empty where there is no cell."""


class Chart(BaseModel):
    """A chart of cited table cells. All its series have one unit, which the title names."""

    kind: Literal["bar", "line"]
    title: str
    labels: list[str]
    series: list[Series]
    references: list[int]
    """The numbers of the references that hold its cells."""


class Part(BaseModel):
    """One headed part of a document: a section, the introduction or the summary."""

    anchor: str
    heading: str
    markdown: str
    """The body, in which any HTML is only text.

    Its citations are links to the references' anchors, and its marks to the standings' anchors.
    """
    charts: list[Chart] = []
    warnings: list[str] = []
    section_id: str = ""


class Reference(BaseModel):
    """One entry in a document's list of references."""

    number: int
    source: str
    place: str
    """The page or heading, if known."""
    url: str
    quotation: str
    """The whole sentence or table row that was quoted from."""
    author: str = ""
    date: str = ""

    @property
    def anchor(self) -> str:
        return f"ref-{self.number}"


class StandingCount(BaseModel):
    """How many of a document's sentences have one standing, with the key to its mark."""

    name: Standing
    label: str
    mark: str
    meaning: str
    count: int

    @property
    def anchor(self) -> str:
        return f"standing-{self.name}"


class Document(BaseModel):
    """A report as the exporters take it. Everything but ``Part.markdown`` is plain text."""

    title: str
    language: Language
    notes: list[str]
    """Warnings about the whole report, which are shown before its contents."""
    contents_heading: str
    parts: list[Part]
    references_heading: str
    references: list[Reference]
    standings_heading: str = ""
    standings: list[StandingCount] = []
    tally: str = ""
    """The counts of ``standings`` in one line, which is shown under the title."""
    about_heading: str
    about: list[tuple[str, str]]
    metadata: dict[str, str | int | float | None]
    """The facts of ``about`` in machine-readable form."""
