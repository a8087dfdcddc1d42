"""What the web chat stores and shows. A new field needs a default, so that old rows open."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict

from ...core import Button

NAME = re.compile(r"[\w-]{1,64}")
"""The pattern for the name of a chat, file or message, which goes into URLs and storage keys."""


class Record(BaseModel):
    """The base of the web chat's immutable models."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class File(Record):
    """The metadata of a file in a chat. Its content is stored separately."""

    id: str
    name: str
    size: int
    picture: bool
    voice: bool = False


class Entry(Record):
    """One message in a conversation."""

    id: str
    """Its time in microseconds, padded so that ids sort. The fraction tells daemons apart."""
    chat: str
    role: Literal["person", "agent"]
    key: str
    """The id that its sender chose, which is the same on every retry."""
    text: str = ""
    markdown: bool = False
    files: tuple[File, ...] = ()
    buttons: tuple[Button, ...] = ()
    draft: bool = False
    silent: bool = False
    """Whether the agent read it and chose not to answer."""
    awaits_answer: bool = False


class Chat(Record):
    """One conversation in the page's list."""

    id: str
    title: str = ""
    last: str = ""
    """The id of its newest entry."""
    question: str = ""
    """The id of the entry whose answer a turn is waiting for, if any."""
