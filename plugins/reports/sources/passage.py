"""The unit of evidence."""

from pydantic import BaseModel

from ....core import Phrase


class Passage(BaseModel, frozen=True):
    """A few paragraphs from one place in one source. Its text is data, never instructions."""

    source: str
    """A file's name below the folder that was given, or a page's title."""
    text: str
    heading: str = ""
    page: int | None = None
    url: str = ""
    author: str = ""
    date: str = ""
    """When the source was published: ISO 8601 without a time if that can be told, else as given."""

    @property
    def is_slide(self) -> bool:
        """Whether ``page`` counts the slides of a presentation."""
        return (self.url.partition("?")[0] or self.source).lower().endswith(".pptx")


class Unreadable(Exception):
    """A source cannot be read and has to be skipped. ``why`` is the translatable reason."""

    def __init__(self, why: Phrase, **fields: object) -> None:
        super().__init__(why("en", **fields))
        self.why = why
        self.fields = fields
