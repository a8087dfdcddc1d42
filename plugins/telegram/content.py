"""What a message holds: its words, its files, and a description of whatever is neither."""

from collections.abc import Callable
from dataclasses import dataclass

from ...core import Attachment
from . import markdown
from .api import Json
from .entities import Rewrite, with_entities
from .rich_reading import RichReader

UNREADABLE = "(a message that cannot be read here)"

SERVICE_FIELDS = frozenset(
    """
    boost_added channel_chat_created chat_background_set chat_owner_changed chat_owner_left
    chat_shared checklist_tasks_added checklist_tasks_done community_chat_added
    community_chat_joined community_chat_removed connected_website delete_chat_photo
    direct_message_price_changed forum_topic_closed forum_topic_created forum_topic_edited
    forum_topic_reopened general_forum_topic_hidden general_forum_topic_unhidden gift
    gift_upgrade_sent giveaway_completed giveaway_created group_chat_created left_chat_member
    managed_bot_created message_auto_delete_timer_changed migrate_from_chat_id migrate_to_chat_id
    new_chat_members new_chat_photo new_chat_title paid_message_price_changed pinned_message
    poll_option_added poll_option_deleted proximity_alert_triggered refunded_payment
    successful_payment suggested_post_approval_failed suggested_post_approved
    suggested_post_declined suggested_post_paid suggested_post_refunded supergroup_chat_created
    unique_gift user_shared users_shared video_chat_ended video_chat_participants_invited
    video_chat_scheduled video_chat_started web_app_data write_access_allowed
    """.split()  # noqa: SIM905
)
"""The fields that make a message Telegram's report of an event, not something a person wrote."""

_FILE_NAMES = {
    "voice": "voice.ogg",
    "voice_note": "voice.ogg",
    "audio": "audio.mp3",
    "video_note": "video.mp4",
    "video": "video.mp4",
    "animation": "animation.mp4",
    "document": "file",
    "photo": "photo.jpg",
    "live_photo": "video.mp4",
}


@dataclass(frozen=True, slots=True)
class Content:
    """A message's text, as Markdown with notes in round brackets, and its files."""

    text: str
    files: tuple[Attachment, ...]


def content_of(message: Json, rewrite: Rewrite = lambda entity, text: None) -> Content:
    """Read a message, or what Telegram tells of one in another chat."""
    files = _files(message) + _files(message.get("poll", {}).get("media", {}))

    def read_media(block: Json) -> str:
        files.extend(found := _files(block))
        return "\n".join([*_notes(block), *(f"(file: {each.name})" for each in found)])

    words = with_entities(
        message.get("text") or message.get("caption") or "",
        message.get("entities") or message.get("caption_entities") or [],
        rewrite,
    )
    blocks = message.get("rich_message", {}).get("blocks", [])
    rich, notes = RichReader(rewrite, read_media).blocks(blocks), _notes(message)
    if "caption" in message and not (files or notes):
        notes = ["(with something that cannot be read here)"]
    lines = (rich or words, *notes, *_link_buttons(message))
    return Content("\n".join(filter(None, lines)).strip(), tuple(files))


def name_of(who: Json) -> str:
    """Return the name of a user, a chat or a contact."""
    return _joined(" ", who.get("first_name"), who.get("last_name"), who.get("title"))


def _files(holder: Json) -> list[Attachment]:
    found = {kind: holder[kind] for kind in _FILE_NAMES if holder.get(kind)}
    if sizes := found.get("photo") or found.get("live_photo", {}).get("photo"):
        found["photo"] = max(sizes, key=lambda size: size["width"])
        found.pop("live_photo", None)
    if "animation" in found:  # It is repeated as a document.
        found.pop("document", None)
    return [
        Attachment(
            ref=file["file_id"],
            name=file.get("file_name") or _FILE_NAMES[kind],
            size=file.get("file_size", 0),
            voice=kind in ("voice", "voice_note"),
        )
        for kind, file in found.items()
    ]


def _notes(holder: Json) -> list[str]:
    """Describe what has neither words nor a file. A venue is repeated as a location."""
    kind = next((each for each in _DESCRIPTIONS if each in holder), None)
    if kind is None:
        return []
    return [f"({_joined(': ', kind.replace('_', ' '), _DESCRIPTIONS[kind](holder[kind]))})"]


def _link_buttons(message: Json) -> list[str]:
    """Describe the buttons that open a link. A channel's post often has its only link in one."""
    rows = message.get("reply_markup", {}).get("inline_keyboard", [])
    return [markdown.button(key["text"], key["url"]) for row in rows for key in row if "url" in key]


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))


def _place(place: Json) -> str:
    return f"{place['latitude']}, {place['longitude']}"


def _poll(poll: Json) -> str:
    options = [
        each["text"] + (f", votes: {each['voter_count']}" if each.get("voter_count") else "")
        for each in poll["options"]
    ]
    return _joined(" ", poll["question"], poll.get("description"), "Options: " + "; ".join(options))


def _checklist(checklist: Json) -> str:
    tasks = [
        f"[{'x' if each.get('completion_date') else ' '}] {each['text']}"
        for each in checklist["tasks"]
    ]
    return "; ".join([checklist["title"], *tasks])


def _unreadable(_: Json) -> str:
    return "its content cannot be read here"


_DESCRIPTIONS: dict[str, Callable[[Json], str | None]] = {
    "venue": lambda it: _joined(", ", it["title"], it["address"], _place(it["location"])),
    "location": _place,
    "contact": lambda it: _joined(", ", name_of(it), it["phone_number"]),
    "poll": _poll,
    "checklist": _checklist,
    "sticker": lambda it: it.get("emoji"),
    "dice": lambda it: f"{it['emoji']} {it['value']}",
    "game": lambda it: _joined(", ", it["title"], it["description"], it.get("text")),
    "invoice": lambda it: _joined(", ", it["title"], it["description"]),
    "giveaway": lambda it: it.get("prize_description"),
    "giveaway_winners": lambda it: ", ".join(map(name_of, it["winners"])),
    "story": _unreadable,
    "paid_media": _unreadable,
    "passport_data": _unreadable,
}
