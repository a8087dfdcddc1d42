import httpx2
import openai
import pytest
from support import asked, bash

from pi_gateway.gateway.testing import Fail, Say, eventually

pytestmark = pytest.mark.fast

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAA"
    "AABJRU5ErkJggg=="
)


def client_of(gateway, key="a-token-for-tests"):
    url = str(gateway.http.base_url.join("/v1"))
    return openai.OpenAI(base_url=url, api_key=key, http_client=httpx2.Client(trust_env=False))


def ask(client, content, **options):
    messages = [{"role": "user", "content": content}]
    return client.chat.completions.create(model="pi-gateway", messages=messages, **options)


def said(client, content, *, stream=False, **options):
    answer = ask(client, content, stream=stream, **options)
    if stream:
        return "".join(chunk.choices[0].delta.content or "" for chunk in answer)
    return answer.choices[0].message.content


def test_completion_continues_the_users_conversation_and_reports_usage(gateway, model):
    client = client_of(gateway.start({"agent": {"localModel": {"images": True}}}))
    assert [each.id for each in client.models.list()] == ["pi-gateway"]
    assert client.models.retrieve("pi-gateway").object == "model"

    model.expect(bash("true"), "12345678")
    first = ask(client, "one", user="ann", temperature=0)
    chunks = list(
        ask(client, "two", user="ann", stream=True, stream_options={"include_usage": True})
    )
    assert model.requests[-1].said == ["one", "two"]
    assert chunks[-2].choices[0].finish_reason == "stop"
    stored = gateway.http.get("/api/session/usage?sessionKey=ann").json()["stats"]["tokens"]
    assert first.usage.completion_tokens == 2
    assert first.usage.prompt_tokens + chunks[-1].usage.prompt_tokens == stored["input"] > 0

    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    said(client, [{"type": "text", "text": "看"}, picture], user="bob")
    assert model.requests[-1].said == ["看"]
    assert "data:image/png;base64," in str(model.requests[-1].body)
    assert "/new" in said(client, "/help")

    with pytest.raises(openai.AuthenticationError) as caught:
        ask(client_of(gateway, "wrong"), "hi")
    assert caught.value.type == "authentication_error"
    link = {"type": "image_url", "image_url": {"url": model.url}}
    for content, options, cause in [
        (" ", {}, "empty"),
        ([link], {}, "data: URL"),
        ([{"type": "input_audio"}], {}, "input_audio"),
        ("hi", {"n": 2}, "n: "),
        ("hi", {"response_format": {"type": "json_object"}}, "response_format"),
    ]:
        with pytest.raises(openai.BadRequestError) as caught:
            ask(client, content, **options)
        assert cause in caught.value.body["message"]


def test_streamed_text_equals_the_whole_and_holds_nothing_withdrawn(gateway, model, release):
    client = client_of(gateway.start())
    for steps, expected in [
        ([Say(["Half an ", "ans"], cut=True), "Whole."], "Whole."),
        ([Say(["Let me ", "look."], [bash("true")]), "Found."], "Let me look.\n\nFound."),
        ([Say(["[NO_", "REPLY]"])], ""),
    ]:
        for stream in (False, True):
            model.expect(*steps)
            assert said(client, "go", stream=stream) == expected

    model.expect(Say("Early.", [bash("true")]), Say("Late.", until=release))
    pieces = (chunk.choices[0].delta.content for chunk in ask(client, "go", stream=True))
    assert next(filter(None, pieces)) == "Early."
    release.set()
    assert "".join(filter(None, pieces)) == "\n\nLate."


def test_retries_never_run_tools_twice(gateway, model, release):
    client, runs = client_of(gateway.start()), gateway.workspace / "runs"
    count = bash("echo x >> runs")
    for stream in (False, True):
        model.expect(count, Fail(400, "no luck"))
        with pytest.raises(openai.APIError, match="no luck"):
            said(client, "go", stream=stream)
    assert (runs.read_text().split(), len(model.requests)) == (["x"] * 2, 4)

    attempts = []

    def answer_once_the_client_has_given_up(request):
        attempts.append(request)
        if len(attempts) == 2:
            asked(model, 6)
            release.set()
            request.extensions["timeout"] = httpx2.Timeout(30).as_dict()

    model.expect(count, Say("Done.", until=release))
    hooks = {"request": [answer_once_the_client_has_given_up]}
    hasty = client.with_options(
        timeout=0.5, http_client=httpx2.Client(trust_env=False, event_hooks=hooks)
    )
    assert said(hasty, "slow") == "Done."
    assert (len(attempts), runs.read_text().split()) == (2, ["x"] * 3)
    assert said(client, "slow") == "echo: slow"

    keyed = [ask(client, "once", extra_headers={"Idempotency-Key": "k"}) for _ in range(2)]
    assert keyed[0].usage == keyed[1].usage
    assert model.requests[-1].said.count("once") == 1


def test_approval_is_asked_in_one_completion_and_given_in_the_next(gateway, model):
    client = client_of(gateway.start({"agent": {"approvals": {"tools": ["bash"]}}}))
    for stream in (False, True):
        model.expect(Say("First.", [bash(f"touch {stream}")]), "Made.")
        question = said(client, "go", stream=stream)
        assert question.startswith("First.\n\n") and f"touch {stream}" in question
        assert not (gateway.workspace / str(stream)).exists()
        assert said(client, "1", stream=stream) == "Made."
        eventually((gateway.workspace / str(stream)).exists)


def test_failed_turn_is_424_only_if_a_tool_had_started(gateway, model):
    client = client_of(gateway.start())
    for steps, status in (([], 502), ([bash("true")], 424)):
        model.expect(*steps, Fail(400, "no luck"))
        for _ in range(2):  # The second is answered from the store.
            with pytest.raises(openai.APIStatusError) as caught:
                ask(client, "go", extra_headers={"Idempotency-Key": str(status)})
            assert (caught.value.status_code, caught.value.type) == (status, "server_error")
            assert caught.value.response.headers["X-Should-Retry"] == "false"


def test_each_question_of_a_turn_is_asked_once_even_with_a_command_in_between(gateway, model):
    client = client_of(gateway.start({"agent": {"approvals": {"tools": ["bash"]}}}))
    model.expect(bash("echo one"), bash("echo two"), "Both.")
    assert "echo one" in said(client, "go")
    assert "/new" in said(client, "/help")
    assert "echo two" in said(client, "1")
    assert said(client, "1") == "Both."
