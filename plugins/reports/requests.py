"""How a report is asked for: by a tool, over HTTP, or in a chat. Nothing heavy is imported here."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ...core import find_urls
from .settings import Format, ReportType

MAX_SOURCES = 200
MAX_UPLOAD_MB = 50

_OPTION = re.compile(
    r'(?:^|\s)(?:--|—|–)(?:(auto)\b|(source|type|format)[ =]("[^"]+"|“[^”]+”|\S+))'
)


class Topic(BaseModel, defer_build=True):
    """The arguments of task mode's report task."""

    topic: str = Field(pattern=r"\S", max_length=4000)


# A request for a report. This is a comment because a docstring would become part of the tool's
# schema, which the model is given.
class Order(Topic, extra="forbid"):
    sources: list[str] = Field(
        [], max_length=MAX_SOURCES, description="Paths in the workspace, and URLs."
    )
    type: ReportType = "analysis"
    format: Format | None = None


def parse_order(text: str) -> tuple[Order, bool]:
    """Parse the argument of ``/report``. Return the order, and whether it says ``--auto``.

    Raise ValueError if it is invalid. A dash is accepted for two hyphens, since phones substitute
    one.
    """
    fields: dict[str, Any] = {"sources": []}
    auto = False
    for is_auto, name, value in _OPTION.findall(text):
        auto = auto or bool(is_auto)
        if name == "source":
            fields["sources"].append(value.strip('"“”'))
        elif name:
            fields[name] = value.lower()
    rest = _OPTION.sub(" ", text)
    topic, links = split_links(rest)
    fields["sources"] += links
    return Order(topic=topic or rest.strip(), **fields), auto


def located(sources: list[str], root: Path) -> list[str]:
    """Return sources with their paths made absolute, starting from a workspace's root."""
    return [each if "://" in each else str(root / each) for each in sources]


def split_links(text: str) -> tuple[str, list[str]]:
    """Return a text's words without its URLs, and those URLs."""
    words, spans = text, list(find_urls(text))
    for start, end in reversed(spans):
        words = f"{words[:start]} {words[end:]}"
    return " ".join(words.split()), [text[start:end] for start, end in spans]
