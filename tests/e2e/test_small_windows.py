"""Real pi on models whose context windows are small."""

import json
import shutil
from dataclasses import dataclass

import pytest
from support import bash, write

from pi_gateway.gateway.testing import Fail, Say

WINDOWS = {"tiny": 1024, "8k": 8192, "16k": 16_384, "32k": 32_768, "128k": 128_000, "large": 10**6}
ENGLISH = "Please tell me more about the weather in the hills. " * 23
CHINESE = "请再讲一讲山里的天气和路况。" * 50
ANSWER = "It is mild. " * 80 + "The end."
SANDBOX = {"sandbox": {"mode": "all"}} if shutil.which("bwrap") else {}


def is_summary(request):
    return "summarization assistant" in request.system


@dataclass
class Server:
    """A script that obeys a request's limit of tokens, and refuses what exceeds the window."""

    summary: str = "They talked about the weather. " * 20
    refused: int = 0

    def __call__(self, request):
        limit = request.body["max_completion_tokens"]
        size = len(json.dumps(request.body, ensure_ascii=False).encode()) // 4
        if size + limit > WINDOWS[request.body["model"]]:
            self.refused += 1
            return Fail(400, "the request exceeds the available context size")
        last = request.body["messages"][-1]
        if last["role"] == "user" and request.said[-1].startswith("run "):
            return bash(request.said[-1].removeprefix("run "))
        text = self.summary if is_summary(request) else ANSWER
        return Say(text[: 4 * limit], finish="length" if len(text) > 4 * limit else "stop")


@pytest.fixture
def server(gateway, model):
    """The agent's model is a local one of 8k, and pi's own list has one for each window."""
    listed = [{"id": id, "contextWindow": size} for id, size in WINDOWS.items()]
    own = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "x", "models": listed}
    write(gateway.folder / ".pi/agent/models.json", {"providers": {"p": own}})
    gateway.configure({"agent": {"localModel": {"model": "8k", "contextWindow": 8192}}})
    model.script = Server()
    return model.script


def summaries_for(gateway, messages, session="test"):
    """Send messages that must get whole answers, and return the summary requests that it took."""
    gateway.model.requests.clear()
    for text in messages:
        assert gateway.chat(text, session)["reply"] == ANSWER
    return list(filter(is_summary, gateway.model.requests))


def test_small_windows_give_whole_answers_with_few_summaries(gateway, model, server):
    settings = gateway.folder / ".pi/agent/settings.json"
    mine = {"p/32k": {"reserveTokens": 18_000}, "p/16k": {"keepRecentTokens": 10**6}}
    written = write(settings, {"compaction": {"modelOverrides": mine}}).read_text()
    gateway.start()
    assert 2 <= len(summaries_for(gateway, [ENGLISH] * 12 + [CHINESE] * 12)) <= 8
    assert "Compacted from" in gateway.chat("/compact", language="en")["reply"]

    assert not summaries_for(gateway, ["run seq 9000"] * 6, "tools")
    assert min(each.body["max_completion_tokens"] for each in model.requests) > 1400
    [result] = model.requests[-1].results
    assert "\n8999\n" in result and "context window is small" in result
    steps = iter([*(bash(f"seq {count}") for count in range(9001, 9009)), ANSWER])
    model.script = lambda request: server(request) if is_summary(request) else next(steps)
    assert summaries_for(gateway, ["Count the numbers."], "long turn")
    assert "Count the numbers." in model.requests[-1].said[0]
    model.script = server

    gateway.chat("/model p/16k", "unworkable setting")
    assert 1 <= len(summaries_for(gateway, [CHINESE * 3] * 10, "unworkable setting")) <= 3
    gateway.chat("/model p/32k", "workable setting")
    assert len(summaries_for(gateway, [ENGLISH * 4] * 11, "workable setting")) == 1

    server.summary *= 100
    gateway.chat("/model p/large", "switch")
    assert not summaries_for(gateway, [ENGLISH * 15] * 3, "switch")
    gateway.chat("/model p/8k", "switch")
    assert len(summaries_for(gateway, ["And now?"], "switch")) > 1
    assert server.refused == 0 and settings.read_text() == written

    gateway.chat("/model p/tiny", "tiny")
    assert "Raise it in the model's server" in gateway.chat("hello", "tiny")["reply"]
    assert "That message is left out" in gateway.chat(ENGLISH * 40, "long")["reply"]
    assert not summaries_for(gateway, [ENGLISH * 12], "long") and server.refused == 0
    assert "pi: The context window of p/tiny is too small" in gateway.log


def test_small_fallback_takes_over_a_long_history_in_a_process_of_its_own(gateway, model, server):
    agent = {"model": "p/large", "modelFailover": {"fallbacks": ["local/8k"]}}
    gateway.start({"agent": agent | SANDBOX | {"pool": {"isolation": "process", "min": 0}}})
    assert not summaries_for(gateway, [CHINESE * 6] * 3)
    model.expect(Fail(401, "revoked"))
    _, notice, answer = gateway.chat("And now?")["messages"]
    assert "为了适应 `local/8k`" in notice and answer == ANSWER
    replies = [gateway.chat(ENGLISH)["messages"] for _ in range(10)]
    assert {each[-1] for each in replies} == {ANSWER} and sum(map(len, replies)) <= 13
    assert server.refused == 0


def test_hung_summary_fails_over_and_a_message_is_never_summarised_unread(
    gateway, model, server, release
):
    gateway.start({"agent": {"timeoutMs": 1000, "modelFailover": {"fallbacks": ["p/large"]}}})
    model.script = lambda request: Say(until=release) if is_summary(request) else server(request)
    replies = [gateway.chat(ENGLISH * 4)["reply"] for _ in range(4)]
    assert sum("did not respond" in each for each in replies) == 1
    assert all(each.endswith(ANSWER) for each in replies)

    model.script = server
    gateway.configure({"agent": {"timeoutMs": 60_000}})
    gateway.chat("/model p/128k", "huge")
    gateway.chat("hello", "huge")
    assert "That message is left out" in gateway.chat(ENGLISH * 480, "huge")["reply"]
    assert gateway.chat("hello", "huge")["reply"] == ANSWER
