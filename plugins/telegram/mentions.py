"""Finding a message's mentions of the bot, and leaving out those that only call it."""

import re
from dataclasses import dataclass, field

from ...core import utf16_length
from .api import Json

_LITERAL = ("code", "pre", "url", "email")
_AFTER_A_CALL = re.compile(r"\A(?:[,:]\s|[，：、])\s*")


@dataclass(slots=True)
class Mentions:
    """The mentions in one message, collected while it is read."""

    bot_id: str
    username: str
    ours: list[str] = field(default_factory=list)
    """Each mention of the bot, as ``rewrite`` has put it in the text."""
    names_others: bool = False

    def with_unmarked(self, message: Json) -> Json:
        """Add the mentions that Telegram does not mark because they touch a word.

        Chinese and Japanese are written without spaces, so there that is the usual way.
        """
        text = message.get("text") or message.get("caption") or ""
        entities = list(message.get("entities") or message.get("caption_entities") or [])
        name = rf"(?<![\w/])@{re.escape(self.username)}(?!\w)"
        for found in re.finditer(name, text, re.ASCII | re.IGNORECASE):
            before, after = text[: found.start()], text[found.end() :]
            offset = utf16_length(before)
            is_taken = any(
                each["type"] in _LITERAL and 0 <= offset - each["offset"] < each["length"]
                for each in entities
            )
            is_marked = any((it["type"], it["offset"]) == ("mention", offset) for it in entities)
            if (before[-1:].isalnum() or after[:1].isalnum()) and not (is_taken or is_marked):
                entities.append({"type": "mention", "offset": offset, "length": len(found[0])})
        return message | {"entities": entities, "caption_entities": entities}

    def rewrite(self, entity: Json, text: str) -> str | None:
        """Label a mention of the bot, since the agent does not know itself by that name."""
        if entity["type"] not in ("mention", "text_mention"):
            return None
        by_name = entity["type"] == "mention" and text.lower() == f"@{self.username.lower()}"
        if not (by_name or str(entity.get("user", {}).get("id")) == self.bot_id):
            self.names_others = True
            return None
        self.ours.append(f"{text} (you)")
        return self.ours[-1]

    def without_call(self, text: str) -> str:
        """Take the bot's name off a command, or off either end of a text that names nobody else.

        Anywhere else it is part of what is said, as in "is @this_bot faster than @that_bot?".
        """
        if not self.ours:
            return text
        bare = text
        for mention in self.ours:
            bare = bare.replace(mention, "")
        bare = _AFTER_A_CALL.sub("", bare.strip())
        return bare if bare.startswith("/") or (bare in text and not self.names_others) else text
