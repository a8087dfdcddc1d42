"""The shortcuts that long replies take give what the plain, slow way gives."""

import json
import random
import re
from itertools import pairwise

import anyio
import pytest
from starlette.responses import JSONResponse

from pi_gateway.core import Dialect, ReasoningFilter, ends_in_code, without_reasoning
from pi_gateway.core.text import line_rules
from pi_gateway.core.text.code import CodeTracker
from pi_gateway.core.text.media_lines import MediaLineFilter
from pi_gateway.gateway.http import encoding, sse
from pi_gateway.gateway.turns.review import _same_words
from pi_gateway.plugins.heartbeat import token as heartbeat
from pi_gateway.plugins.no_reply import preview, token

CODE = [*"`~ \t\n\na好", "```", "~~~", "\n```\n", "\r\n"]
TAGS = [*"<>/`\n a", "<think>", "</think>", "<THIN\u212a>", "<th\u0131nk>", "<th", "ink>", "```"]
SILENCE = [*'[]【*_`".。!✅N \n\u3000\\', "[NO_REPLY]", "no\\_reply", "_REPLY", "two words", "好"]
BEATS = [*"*.。 \n-_\u00a0", "HEARTBEAT", "OK", "HEARTBEAT_OK", "heartbeat\\_o\u212a", "No", "a b"]
NEVER = re.compile("(?!)")
LONG = 'A "line", 中文 😀\u2028\\\n' * 8000


def samples(pieces, count=2000):
    """Yield random texts, each with the chunks that it streams in."""
    chance = random.Random(1)
    for _ in range(count):
        text = "".join(chance.choices(pieces, k=chance.randrange(14)))
        cuts = sorted(chance.choices(range(len(text) + 1), k=chance.randrange(4)))
        yield text, [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


def reasoning_removed(text):
    """Return what a stream shows and what is left for its end, reading a character at a time."""
    code, shown, held = CodeTracker(), "", ""
    for character in text:
        if held.lower().startswith("<think>"):
            held = "" if (held + character).lower().endswith("</think>") else held + character
        elif held and "<think>".startswith((held + character).lower()):
            held += character
        else:
            code.feed(character)
            opens = character == "<" and not code.inside
            shown, held = (shown + held, "<") if opens else (shown + held + character, "")
    return shown, "" if held.lower().startswith("<think>") and not shown.strip() else held


def test_code_is_found_alike_in_runs_and_in_single_characters():
    for text, chunks in samples(CODE):
        slow, fast = CodeTracker(), CodeTracker()
        for character in text:
            slow.feed(character)
        for chunk in chunks:
            fast.feed(chunk)
        assert vars(fast) == vars(slow) and ends_in_code(text) == slow.inside, chunks


def test_reasoning_is_removed_as_if_read_a_character_at_a_time():
    for text, chunks in samples(TAGS):
        stream, expected = ReasoningFilter(), reasoning_removed(text)
        assert ("".join(map(stream.feed, chunks)), stream.finish()) == expected, chunks
        assert without_reasoning(text) == "".join(expected)


@pytest.mark.parametrize(
    ("module", "make", "pieces", "shortcuts"),
    [
        (
            preview,
            preview.SilentPreview,
            [*SILENCE, " \n ", "NO_REPLY", "reply"],
            ["_UP_TO_LAST_WORD", "_MORE_SPACE"],
        ),
        (heartbeat, heartbeat.TokenPreviewFilter, BEATS, ["_REST_OF_SENTENCE"]),
    ],
)
def test_skipping_ahead_changes_no_preview(monkeypatch, module, make, pieces, shortcuts):
    def previews():
        return [list(map(make().feed, chunks)) for _, chunks in samples(pieces)]

    fast = previews()
    for name in shortcuts:
        monkeypatch.setattr(module, name, NEVER)
    assert fast == previews()


@pytest.mark.parametrize(
    "text", ["It is so. Next!\n" * 60, "这是一句话。" * 200, "Hi" + "\n " * 500]
)
def test_silence_preview_reads_only_the_edges_of_a_piece_by_character(monkeypatch, text):
    stream, steps = preview.SilentPreview(), []
    step = stream._step
    monkeypatch.setattr(stream, "_step", lambda each: steps.append(each) or step(each))
    assert stream.feed(text) == text.rstrip() and len(steps) < 10


def test_media_lines_are_hidden_however_the_stream_is_cut():
    for text, chunks in samples([*" \t\n\na", "MEDIA:", "ME", "DIA:"]):
        shown = "".join(map(MediaLineFilter().feed, [*chunks, "\n"]))
        assert shown == re.sub(r"(?m)^[ \t]*MEDIA:.*\n", "", text + "\n"), chunks


@pytest.mark.parametrize("unit", ["a|b\n-|-\n", "a|b\n-|-\n# c\n", "- a\n+ b\n", "\\[\n"])
def test_parser_reads_each_line_a_bounded_number_of_times(monkeypatch, unit):
    reads, read = [], line_rules._line
    monkeypatch.setattr(line_rules, "_line", lambda *place: reads.append(1) or read(*place))
    Dialect().render(unit * 500 + "a|b|c")
    assert len(reads) < 500 * 100


def test_quick_checks_miss_no_silence_token(monkeypatch):
    def is_wrapped_token(text, wrapping):
        rest, tokens = token._TOKEN.subn("", text)
        return tokens > 0 and not rest.strip(wrapping)

    fast = {text: token.visible_text(text) for text, _ in samples(SILENCE)}
    monkeypatch.setattr(token, "_TOKEN_END", token._TOKEN)
    monkeypatch.setattr(token, "_is_wrapped_token", is_wrapped_token)
    assert fast == {text: token.visible_text(text) for text in fast}


def test_quick_check_misses_no_heartbeat_token(monkeypatch):
    fast = {text: heartbeat.without_token(text, anywhere=True) for text, _ in samples(BEATS)}
    monkeypatch.setattr(heartbeat, "_TRACE", re.compile(b""))
    assert fast == {text: heartbeat.without_token(text, anywhere=True) for text in fast}


def test_repeat_is_the_same_words_in_any_spacing():
    for (one, _), (other, _) in pairwise(samples([*"a  \n\x1c\u3000", "b"])):
        assert _same_words(one, other) == (one.split() == other.split())


@pytest.mark.anyio
@pytest.mark.parametrize("value", [{"a": "b"}, {"a": LONG, 1: [None, (LONG, {}), 0.5]}])
async def test_json_in_pieces_is_the_same_json(value):
    response, expected = await encoding.json_response(value, 502), JSONResponse(value, 502)
    assert (response.raw_headers, response.body) == (expected.raw_headers, expected.body)
    assert response.status_code == 502
    events = [{"n": 1}, value, value, "[DONE]"]
    lines = [text async for text in sse.data_lines(events)]
    assert "".join(lines) == "".join(map(sse.data_line, events))


@pytest.mark.anyio
async def test_slow_client_gets_no_comment_inside_a_long_event(monkeypatch):
    monkeypatch.setattr(sse, "_KEEP_ALIVE_SECONDS", 0.001)
    bodies = []

    async def send(message):
        bodies.append(message.get("body", b""))
        await anyio.sleep(0.003)

    await sse.EventStream(sse.data_lines([[LONG]])).stream_response(send)
    assert f"data: {json.dumps([LONG])}\n\n".encode() in b"".join(bodies)


@pytest.mark.fast
def test_long_reply_streams_whole_and_without_its_tokens(gateway, model):
    gateway.start({"heartbeat": {"enabled": True}})
    model.expect(f"<think>{LONG}</think>HEARTBEAT_OK\n{LONG}[NO_REPLY]")
    events = list(gateway.stream("write"))
    previewed = "".join(each["text"] for each in events if each["type"] == "delta")
    assert previewed == events[-1]["reply"] == LONG.strip()
