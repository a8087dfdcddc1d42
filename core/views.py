"""A page that a plugin adds to the web chat."""

import re
from dataclasses import dataclass
from pathlib import Path

from .language import Phrase

_NAME = r"[a-z][a-z0-9_-]{0,63}"
_RESERVED = ("access", "chat", "conversation", "search", "status")


@dataclass(frozen=True, kw_only=True)
class View:
    """A view of the web chat, at ``#/<name>/``. Give it to ``register_services``.

    Raises ValueError for a name that it cannot have, and TypeError for a field of the wrong type.
    """

    name: str
    label: Phrase
    """The text of its link in the menu."""
    folder: Path
    """Holds its module ``view.js``, and what that loads. These are served without the token."""
    icon: str = ""
    """The data of an SVG path on a grid of 24 units, which is drawn as a line."""
    banner_cue: str = ""
    """A JavaScript regular expression. A chat with a message that matches shows ``banner.js``."""

    def __post_init__(self) -> None:
        # All views are listed in one answer, which a single wrong value would spoil.
        kinds = {"name": str, "label": Phrase, "folder": Path, "icon": str, "banner_cue": str}
        for field, kind in kinds.items():
            if not isinstance(getattr(self, field), kind):
                raise TypeError(f"the {field} of the view {self.name!r} must be a {kind.__name__}")
        if not re.fullmatch(_NAME, self.name):
            raise ValueError(
                f"a view cannot be named {self.name!r}: begin with a lower-case letter, and use at"
                " most 64 of those, digits, - and _"
            )
        if self.name in _RESERVED:
            raise ValueError(f"a view cannot be named {self.name!r}: the page has one of its own")
