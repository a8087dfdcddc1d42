"""An answer with buttons, for the gateway's own commands. Plugins pass ``options`` to ``say``."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Choices:
    """A command's answer, and what the person might type next, to be offered as buttons."""

    text: str
    options: tuple[str, ...] = ()
