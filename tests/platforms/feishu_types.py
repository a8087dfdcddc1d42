"""Checks what passed through the stand-in against the types of Feishu's own SDK, lark-oapi.

The SDK's own parser passes over what it does not know, so this walks its classes instead. It takes
seconds to import, so payloads are only collected while a test runs, and checked when it ends.
"""

import json
import re
import typing
from importlib import import_module

EVENTS = {
    "im.message.receive_v1": "api.im.v1.P2ImMessageReceiveV1",
    "im.message.recalled_v1": "api.im.v1.P2ImMessageRecalledV1",
    "im.chat.updated_v1": "api.im.v1.P2ImChatUpdatedV1",
    "card.action.trigger": "event.callback.model.p2_card_action_trigger.P2CardActionTrigger",
    # The SDK has no type for this one. Other bots read it as they read a new message.
    "im.message.updated_v1": "api.im.v1.P2ImMessageReceiveV1",
}
# These are in Feishu's documentation of a message's content, and the SDK does not read them.
UNREAD = {"todo": {"task_id"}}


def sdk(path):
    module, _, name = f"lark_oapi.{path}".rpartition(".")
    return getattr(import_module(module), name)


def check(kind, value, where):
    """Raise AssertionError unless a JSON value is of an SDK type, with no field besides."""
    origin = typing.get_origin(kind)
    if kind in (None, typing.Any):
        return
    if origin is typing.IO:
        assert isinstance(value, bytes), f"{where} is no file"
    elif origin in (list, dict):
        assert isinstance(value, origin), f"{where} is no {origin.__name__}"
        for each in value.values() if origin is dict else value:
            check(typing.get_args(kind)[-1], each, f"{where}[]")
    elif kind is int and where.endswith("_time"):  # The documentation's strings of digits.
        assert isinstance(value, str) and value.isdecimal(), f"{where} is no time"
    elif not hasattr(kind, "_types"):
        assert type(value) is kind, f"{where} is {value!r}, and no {kind.__name__}"
    else:
        assert isinstance(value, dict), f"{where} is no object"
        fields = vars(kind())
        for name, each in value.items():
            assert name in fields, f"{kind.__name__} has no field {name}"
            check(kind._types.get(name), each, f"{where}.{name}")
        type_ = value.get("message_type") or value.get("msg_type")
        if type_ and (content := value.get("body", value).get("content")):
            check_content(type_, content)


class _Watched(dict):
    def __init__(self, fields):
        super().__init__(fields)
        self.asked = set()

    def get(self, name, default=None):
        self.asked.add(name)
        return super().get(name, default)


def check_content(kind, content):
    """A message's type must be one that the SDK reads, and its fields ones that it asks for."""
    registry = "channel.normalize.registry"
    assert kind in sdk(f"{registry}.SUPPORTED_MESSAGE_TYPES"), f"there is no type {kind}"
    if kind not in ("post", "interactive", "merge_forward"):  # It takes any fields in these.
        sdk(f"{registry}.parse_message_content")(kind, fields := _Watched(json.loads(content)))
        unknown = fields.keys() - fields.asked - UNREAD.get(kind, set())
        assert not unknown, f"{kind} has no field {unknown}"


def check_request(name, method, path, query, body):
    request = sdk(f"api.{name}Request").builder().build()
    assert method == request.http_method.name, f"{name} is no {method}"
    assert re.fullmatch(re.sub(r":\w+", "[^/]+", request.uri), path), f"{name} is not at {path}"
    own = vars(request).keys() - vars(sdk("core.model.BaseRequest")()).keys()
    assert query.keys() <= own, f"{name} has no parameter {query.keys() - own}"
    if body:
        check(sdk(f"api.{name}RequestBody"), body, name)


def check_response(name, body):
    check(sdk(f"api.{name}Response"), body, name)


def check_event(body):
    check(sdk(EVENTS[body["header"]["event_type"]]), body, "event")


def check_press_answer(body):
    check(sdk(EVENTS["card.action.trigger"] + "Response"), body, "answer")


def check_endpoint(body):
    check(sdk("ws.model.EndpointResp"), body, "endpoint")


def check_frame(data):
    frame = sdk("ws.pb.pbbp2_pb2.Frame").FromString(data)
    frame.DiscardUnknownFields()
    assert frame.IsInitialized() and frame.ByteSize() == len(data), "the frame is not the SDK's"


class Checks:
    """The checks that are still to be made, and the faults that a stand-in found by itself."""

    def __init__(self):
        self.faults = []
        self._waiting = []

    def later(self, check, *payload):
        self._waiting.append((check, payload))

    def run(self):
        waiting, self._waiting, faults, self.faults = self._waiting, [], self.faults, []
        for check, payload in waiting:
            try:
                check(*payload)
            except AssertionError as fault:
                faults.append(str(fault))
        assert not faults, f"Feishu would disagree: {list(dict.fromkeys(faults))}"
