"""Cards with buttons. A card holds little text, so it follows the message that it belongs to."""

from dataclasses import dataclass
from urllib.parse import quote, unquote

from ...core import Outgoing, Phrase, Press, language_of
from .connection import Json
from .content import sender_of

MAX_BUTTONS = 6

_CHOOSE = Phrase("Choose an answer", "请选择")
_LONGEST_LABEL = 10
_LONGEST_TITLE = 26
_LONGEST_NOTE = 112
# WeCom refuses a card that has neither a button nor a link.
_LINK = {"type": 1, "url": "https://work.weixin.qq.com"}


@dataclass(frozen=True, slots=True)
class CardPress:
    """A press, with what is needed to update its card."""

    press: Press
    label: str
    task_id: str


def long_labels(message: Outgoing) -> str:
    """Return a list of the labels if a button would cut one short, and otherwise ""."""
    labels = [button.label for button in message.buttons]
    is_whole = all(len(each) <= _LONGEST_LABEL for each in labels)
    return "" if is_whole else "\n".join(f"{n}. {each}" for n, each in enumerate(labels, 1))


def card_for(message: Outgoing) -> Json:
    """Return the message that carries the buttons. Each one's key holds its value and its label."""
    is_listed = bool(long_labels(message))
    buttons = [
        {
            "text": _cut(f"{n}. {each.label}" if is_listed else each.label, _LONGEST_LABEL),
            "key": f"{quote(each.value, safe=':')}|{_cut(each.label, _LONGEST_TITLE - 2)}",
        }
        for n, each in enumerate(message.buttons, 1)
    ]
    card = {
        "card_type": "button_interaction",
        "main_title": {"title": _CHOOSE(language_of(message.text))},
        "button_list": buttons,
        "task_id": message.key,
    }
    return {"msgtype": "template_card", "template_card": card}


def press_in(body: Json) -> CardPress | None:
    """Read a press in either shape: the one in the SDK's types, or that of WeCom's own plugin."""
    match body.get("event"):
        case {"template_card_event": {"event_key": str(key), "task_id": str(task_id)}} | {
            "eventtype": "template_card_event",
            "event_key": str(key),
            "task_id": str(task_id),
        } if sender := sender_of(body):
            value, _, label = key.partition("|")
            return CardPress(Press(sender, unquote(value)), label, task_id)
    return None


def update_for(pressed: CardPress, note: str) -> Json:
    """Return the update that shows everyone the choice, or only the one who pressed a note."""
    card = {"card_type": "text_notice", "card_action": _LINK, "task_id": pressed.task_id}
    update = {"response_type": "update_template_card", "template_card": card}
    if not note:
        card["main_title"] = {"title": _cut(f"→ {pressed.label}", _LONGEST_TITLE)}
        return update
    card["sub_title_text"] = _cut(note, _LONGEST_NOTE)
    return update | {"userids": [pressed.press.sender.id]}


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
