"""Checks payloads against Slack's own types. Each check raises WrongPayload.

Calls, blocks and envelopes are checked against slack_sdk. It has no types for events, so their
field names are listed here, as Slack's @slack/types and the models of its Java SDK have them.
"""

import inspect
import json
from functools import cache

MESSAGE = {
    *("type", "subtype", "user", "team", "user_team", "text", "ts", "blocks", "attachments"),
    *("files", "edited", "thread_ts", "parent_user_id", "reply_count", "latest_reply", "root"),
    *("bot_id", "bot_profile", "username", "hidden", "streaming_state"),
}
ROUTING = {"type", "channel", "channel_type", "event_ts"}
# By subtype or else by type: the required fields, and the others.
EVENTS = {
    "message": ({"ts", "channel", "channel_type", "event_ts"}, MESSAGE),
    "app_mention": ({"ts", "channel", "event_ts", "text"}, MESSAGE),
    "message_changed": ({*ROUTING, "subtype", "ts", "hidden", "message", "previous_message"}, ()),
    "message_deleted": (
        {*ROUTING, "subtype", "ts", "hidden", "deleted_ts", "previous_message"},
        (),
    ),
    "agent_session_stopped": (
        {"type", "channel", "user", "thread_ts", "event_ts"},
        {"streaming_message_ts"},
    ),
}
ATTACHMENT = {
    *("id", "blocks", "is_msg_unfurl", "is_share", "author_id", "channel_id", "message_blocks"),
    *("from_url", "original_url", "files"),
}
FILE = {
    *("id", "name", "size", "mimetype", "filetype", "subtype", "mode", "file_access", "shares"),
    *("url_private", "url_private_download", "is_public"),
}
SLASH_COMMAND = {"command", "text", "user_id", "channel_id", "trigger_id"}
PRESS = {"type", "user", "container", "message", "actions"}


class WrongPayload(Exception):
    pass


def check_call(method, fields):
    from slack_sdk import WebClient

    if not (function := getattr(WebClient, method.replace(".", "_"), None)):
        raise WrongPayload(f"Slack has no method {method}")
    _check_arguments(method, function, fields, implied={"app_token"})
    for block in json.loads(fields.get("blocks", "[]")):
        check_block(block)


def check_block(node):
    """Check a block or an element, and all that it holds."""
    from slack_sdk.errors import SlackObjectFormationError
    from slack_sdk.models import blocks

    if not (model := _models().get(node.get("type"))):
        raise WrongPayload(f"Slack has no block or element {node.get('type')}")
    fields = {key: value for key, value in node.items() if key != "type"}
    _check_arguments(node["type"], model, fields)
    for key, value in fields.items():
        if key == "style" and isinstance(value, dict):
            _check_arguments(key, blocks.RichTextElementParts.TextStyle, value)
        elif key == "column_settings":
            for column in value:
                _check_arguments(key, blocks.TableBlockColumnSettings, column)
        else:
            _check_nested(value)
    try:
        model(**fields).validate_json()
    except SlackObjectFormationError as error:
        raise WrongPayload(f"{node['type']}: {error}") from None


def check_envelope(envelope):
    from slack_sdk.socket_mode.request import SocketModeRequest

    _check_arguments("an envelope", SocketModeRequest, envelope)
    payload = envelope["payload"]
    if envelope["type"] == "slash_commands":
        _check_names("a slash command", payload, SLASH_COMMAND)
    elif envelope["type"] == "interactive":
        _check_names("a press", payload, PRESS)
        check_message(payload["message"])
    else:
        _check_names("a callback", payload, {"type", "event"})
        event = payload["event"]
        kind = event["subtype"] if event.get("subtype") in EVENTS else event["type"]
        _check_names(kind, event, *EVENTS[kind])
        _check_content(event)
        for key in {"message", "previous_message"} & set(event):
            check_message(event[key])


def check_acknowledgement(ack):
    from slack_sdk.socket_mode.response import SocketModeResponse

    _check_arguments("an acknowledgement", SocketModeResponse, ack)


def check_answer(answer):
    """Check the messages and the file in what a method returns."""
    for message in answer.get("messages", ()):
        check_message(message)
    if "file" in answer:
        _check_names("a file", answer["file"], {"id"}, FILE)


def check_message(message):
    _check_names("a message", message, {"type", "ts"}, MESSAGE)
    _check_content(message)


def _check_content(holder):
    from slack_sdk.models.attachments import Attachment, AttachmentField

    _check_nested(holder.get("blocks"))
    for file in holder.get("files", ()):
        _check_names("a file", file, {"id"}, FILE)
    for each in holder.get("attachments", ()):
        _check_names("an attachment", each, set(), ATTACHMENT | Attachment.attributes)
        _check_content(each)
        for field in each.get("fields", ()):
            _check_arguments("a field", AttachmentField, field)
        for original in each.get("message_blocks", ()):
            _check_names("a shared message", original, {"team", "channel", "ts", "message"})
            _check_content(original["message"])


def _check_nested(value):
    if isinstance(value, dict):
        check_block(value)
    elif isinstance(value, list):
        for each in value:
            _check_nested(each)


def _check_arguments(what, function, fields, implied=()):
    """slack_sdk lets any name through, so compare the names with those that it declares."""
    required, optional = _parameters(function)
    _check_names(what, fields, required - {"self", *implied}, optional)


def _check_names(what, fields, required, optional=()):
    if wrong := (set(fields) - required - set(optional)) | (required - set(fields)):
        raise WrongPayload(f"{what}: unknown or missing {', '.join(sorted(wrong))}")


@cache
def _parameters(function):
    named = [p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD]
    return {p.name for p in named if p.default is p.empty}, {p.name for p in named}


@cache
def _models():
    from slack_sdk.models import blocks

    found = [*vars(blocks).values(), *vars(blocks.RichTextElementParts).values()]
    models = {m.type: m for m in found if isinstance(getattr(m, "type", None), str)}
    return models | {"image": blocks.ImageBlock, "button": blocks.ButtonElement}  # Shared names.
