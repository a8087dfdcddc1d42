"""A finished report, ready for any format. Every word in it is already in its language."""

from pydantic import BaseModel

from ...core import Language


class Part(BaseModel):
    """One headed part of a document: a section, the introduction or the summary."""

    anchor: str
    heading: str
    markdown: str
    """The body. Its citations are links to the references' anchors, and any HTML is only text."""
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

    @property
    def anchor(self) -> str:
        return f"ref-{self.number}"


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
    about_heading: str
    about: list[tuple[str, str]]
    metadata: dict[str, str | int | float | None]
    """The facts of ``about`` in machine-readable form."""
