"""A page that a plugin adds to the web chat."""

from dataclasses import dataclass
from pathlib import Path

from .language import Phrase


@dataclass(frozen=True, kw_only=True)
class View:
    """A view of the web chat, at ``#/<name>/``. Give it to ``register_services``."""

    name: str
    label: Phrase
    """The text of its link in the menu."""
    folder: Path
    """Holds its module ``view.js``, and what that loads. These are served without the token."""
    icon: str = ""
    """The data of an SVG path on a grid of 24 units, which is drawn as a line."""
