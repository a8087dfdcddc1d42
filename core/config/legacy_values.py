"""Values that the TypeScript pi-gateway's example config has, and that would be errors here."""

from .channels import MAX_MEDIA_MB
from .document import Document

_GUILDS = ("channels", "discord", "guilds", "*")
_NO_ID = "is not an id, which is all digits; use the one from Discord's Copy ID"


def lower_file_limits(document: Document) -> None:
    """Take a limit on files that is above the highest as the highest."""
    for block in (("channels", "*"), ("channels", "*", "accounts", "*")):
        for path in document.find((*block, "mediaMaxMb")):
            if isinstance(limit := document.get(path), int | float) and limit > MAX_MEDIA_MB:
                document.warn(path, f"is taken as {MAX_MEDIA_MB}, the most; set that or less")
                document.get(path[:-1])["mediaMaxMb"] = MAX_MEDIA_MB


def drop_placeholder_ids(document: Document) -> None:
    """Drop the rule of a channel that has a name in place of its id, unless it restricts access."""
    for path in document.find(_GUILDS):
        if path[-1] != "*" and not str(path[-1]).isdecimal():
            document.warn(path, f"matches no server; it {_NO_ID}")
    for path in document.find((*_GUILDS, "channels", "*")):
        if str(path[-1]).isdecimal():
            continue
        if isinstance(rule := document.take(path), dict) and rule.keys() <= {"role"}:
            document.warn(path, f"has no effect; it {_NO_ID}")
        else:
            document.error(path, f"this {_NO_ID}", at_key=True)
