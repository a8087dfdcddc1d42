"""Building message cards.

All text is sent as cards, since only they have tables and buttons and can be edited freely.
"""

import json

from ...core import Button, Dialect, Outgoing
from .api import Json
from .markup import card_markdown

TEXT_ELEMENT = "text"

_SUMMARY_CHARACTERS = 60


def card_for(message: Outgoing) -> Json:
    """Build the card for a message. Rendering is slow, so call this in a thread."""
    text: Json = {"tag": "div", "text": _plain(message.text)}
    opening = message.text[: 10 * _SUMMARY_CHARACTERS]
    if message.markdown:
        text = {"tag": "markdown", "content": card_markdown(message.text)}
        opening = Dialect().render(opening)
    # The summary is what the chat list shows.
    summary = " ".join(opening.replace("<", "‹").split())[:_SUMMARY_CHARACTERS]
    buttons = (_button(each, message.to.thread) for each in message.buttons)
    return {
        "schema": "2.0",
        "config": {"update_multi": True, "summary": {"content": summary}},
        "body": {"elements": [text | {"element_id": TEXT_ELEMENT}, *buttons]},
    }


def compact_json(content: Json | str) -> str:
    """Serialize content for the API, which takes it as a JSON string inside JSON."""
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))


def request_bytes(text: str, markdown: bool) -> int:
    """Return how many bytes a text adds to a request, in which it is escaped twice."""
    return len(compact_json(compact_json(card_markdown(text) if markdown else text)).encode())


def _button(button: Button, thread: str) -> Json:
    # The event for a press names only the chat, so the button has to carry its thread.
    callback = {"type": "callback", "value": {"answer": button.value, "thread": thread}}
    return {"tag": "button", "text": _plain(button.label), "width": "fill", "behaviors": [callback]}


def _plain(text: str) -> Json:
    return {"tag": "plain_text", "content": text}
