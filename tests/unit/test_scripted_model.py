"""The scripted model's three APIs agree with the vendors' own SDKs and their types."""

import json
from dataclasses import dataclass

import anthropic
import httpx2
import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from pi_gateway.gateway.testing import Call, Fail, ModelRequest, Say

LIMIT = 777
ASKED = [{"role": "user", "content": "hi"}]
EVERYTHING = Say(
    ["Found ", "it."],
    [Call("read", {"path": "a"}), Call("bash")],
    commentary="Checking.",
    thinking="Let me think.",
    cache_read=500,
    cache_write=40,
)


@dataclass
class Api:
    path: str
    event_type: object
    error_type: type[BaseModel]

    def post(self, model):
        body = {"model": "m", "messages": ASKED, "stream": True}
        return httpx2.stream("POST", model.url + self.path, json=body, trust_env=False)


class OpenAIError(BaseModel):
    error: openai.types.ErrorObject


CHAT = Api("/chat/completions", ChatCompletionChunk, OpenAIError)
RESPONSES = Api("/responses", ResponseStreamEvent, OpenAIError)
MESSAGES = Api(
    "/messages?beta=true", anthropic.types.RawMessageStreamEvent, anthropic.types.ErrorResponse
)
on_every_api = pytest.mark.parametrize("api", [CHAT, RESPONSES, MESSAGES], ids=lambda api: api.path)


def client(sdk, url):
    return sdk(base_url=url, api_key="x", max_retries=0, http_client=httpx2.Client(trust_env=False))


def chat(model):
    state = ChatCompletionStreamState()
    with client(openai.OpenAI, model.url) as sdk:
        for chunk in sdk.chat.completions.create(
            model="m", messages=ASKED, max_completion_tokens=LIMIT, stream=True
        ):
            state.handle_chunk(chunk)
    return state.current_completion_snapshot


def response(model):
    with (
        client(openai.OpenAI, model.url) as sdk,
        sdk.responses.stream(model="m", input="hi", max_output_tokens=LIMIT) as stream,
    ):
        return [*stream][-1].response


def message(model):
    with (
        client(anthropic.Anthropic, model.url.removesuffix("/v1")) as sdk,
        sdk.messages.stream(model="m", messages=ASKED, max_tokens=LIMIT) as stream,
    ):
        return stream.get_final_message()


def unknown_fields(value):
    """Return the names of the fields, at any depth, that the SDK's types do not declare."""
    if isinstance(value, BaseModel):
        return {*(value.model_extra or ())} | unknown_fields([each for _, each in value])
    return set().union(*map(unknown_fields, value)) if isinstance(value, list) else set()


@on_every_api
def test_every_event_has_the_sdks_type(model, api):
    events = TypeAdapter(api.event_type)
    steps = [EVERYTHING, Say(), Say("Half", finish="length"), Say(finish="refusal")]
    if api is RESPONSES:
        steps += [Say("Half", error=Fail(status)) for status in (400, 429, 500)]
    for step in steps:
        model.expect(step)
        with api.post(model) as reply:
            data = [line[6:] for line in reply.iter_lines() if line.startswith("data: ")]
        typed = [events.validate_json(d) for d in data if d not in ("[DONE]", '{"type": "ping"}')]
        assert typed and unknown_fields(typed) <= {"reasoning_content"}


@on_every_api
def test_every_error_has_the_sdks_type_and_a_request_id(model, api):
    for status in (400, 401, 402, 403, 404, 429, 500, 503, 504, 529):
        model.expect(Fail(status, "no luck"))
        with api.post(model) as reply:
            error = api.error_type.model_validate_json(reply.read())
        assert (reply.status_code, error.error.message) == (status, "no luck")
        assert not unknown_fields(error)
        header = "request-id" if api is MESSAGES else "x-request-id"
        assert reply.headers[header].startswith("req_")


def test_chat_completions_have_one_text(model):
    model.expect(EVERYTHING)
    whole = chat(model)
    [choice] = whole.choices
    assert choice.message.content == "Checking.\n\nFound it."
    assert choice.message.reasoning_content == "Let me think."
    calls = [(call.function.name, call.function.arguments) for call in choice.message.tool_calls]
    assert calls == [("read", '{"path": "a"}'), ("bash", "{}")]
    assert choice.finish_reason == "tool_calls"
    cache = whole.usage.prompt_tokens_details
    assert (cache.cached_tokens, cache.cache_write_tokens) == (500, 40)
    assert whole.usage.prompt_tokens > 540


def test_a_response_has_an_item_for_each_block_and_only_a_last_word_is_the_final_answer(model):
    model.expect(EVERYTHING, Say("Found it.", commentary="Checking."))
    whole = response(model)
    thought, first, second, read, bash = whole.output
    assert thought.summary[0].text == "Let me think."
    assert (first.phase, second.phase) == ("commentary", "commentary")
    assert (read.name, json.loads(read.arguments), bash.name) == ("read", {"path": "a"}, "bash")
    cache = whole.usage.input_tokens_details
    assert (cache.cached_tokens, cache.cache_write_tokens) == (500, 40)
    assert whole.usage.input_tokens > 540
    assert [(item.phase, item.content[0].text) for item in response(model).output] == [
        ("commentary", "Checking."),
        ("final_answer", "Found it."),
    ]


def test_a_message_has_its_blocks_in_order(model):
    model.expect(EVERYTHING)
    whole = message(model)
    thought, first, second, read, bash = whole.content
    assert thought.thinking == "Let me think." and thought.signature
    assert (first.text, second.text) == ("Checking.", "Found it.")
    assert (read.name, read.input, bash.name) == ("read", {"path": "a"}, "bash")
    assert whole.stop_reason == "tool_use"
    usage = whole.usage
    assert (usage.cache_read_input_tokens, usage.cache_creation_input_tokens) == (500, 40)
    assert usage.input_tokens < 500


def test_a_reply_cut_at_the_limit_has_used_all_of_it(model):
    model.script = lambda request: Say("Half", finish="length")
    one, two, three = chat(model), response(model), message(model)
    assert (one.choices[0].finish_reason, one.usage.completion_tokens) == ("length", LIMIT)
    assert (two.incomplete_details.reason, two.usage.output_tokens) == ("max_output_tokens", LIMIT)
    assert (three.stop_reason, three.usage.output_tokens) == ("max_tokens", LIMIT)


def test_a_refusal_is_each_apis_own_stop(model):
    model.script = lambda request: Say(finish="refusal")
    assert chat(model).choices[0].finish_reason == "content_filter"
    assert response(model).incomplete_details.reason == "content_filter"
    assert message(model).stop_reason == "refusal"


def test_an_error_in_mid_stream_reaches_each_sdk(model):
    model.script = lambda request: Say("Half", error=Fail(529, "Overloaded"))
    with pytest.raises(openai.APIError, match="Overloaded"):
        chat(model)
    failed = response(model)
    assert (failed.status, failed.error.code) == ("failed", "server_error")
    with pytest.raises(anthropic.APIStatusError, match="overloaded_error"):
        message(model)


@on_every_api
def test_a_raw_body_is_sent_as_it_is(model, api):
    model.expect(Fail(502, body="<html>网关</html>"), Say(error=Fail(500, body='{"a":\n1}')))
    with api.post(model) as reply:
        assert (reply.status_code, reply.read().decode()) == (502, "<html>网关</html>")
        assert reply.headers["content-type"] == "text/html"
    with api.post(model) as reply:
        assert reply.read().endswith(b'data: {"a":\ndata: 1}\n\n')


@on_every_api
def test_a_hanging_model_has_accepted_the_request_and_can_then_be_cut_off(model, api, release):
    model.expect(Say(until=release, cut=True))
    with api.post(model) as reply:
        lines = reply.iter_lines()
        assert reply.status_code == 200 and next(lines)
        release.set()
        with pytest.raises(httpx2.RemoteProtocolError):
            list(lines)


def test_requests_that_pi_does_not_write_are_read_too():
    assert ModelRequest({"instructions": "Be brief.", "input": "hi"}).system == "Be brief."
    assert ModelRequest({"input": "hi"}).said == ["hi"]
    blocks = [{"type": "tool_result", "content": "42"}, {"type": "text", "text": "and now?"}]
    both = ModelRequest({"system": "Be brief.", "messages": [{"role": "user", "content": blocks}]})
    assert both.texts("system", "tool", "user") == ["Be brief.", "42", "and now?"]
