"""What is left of a damaged history, read as pi reads one."""

import io
import json
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pi_gateway.gateway.conversations import history
from pi_gateway.gateway.conversations.salvage import Salvage

HEADER = b'{"type":"session","version":3,"id":"s","cwd":"/"}\n'


def line(number, parent=..., type="message", **fields):
    parent = number - 1 if parent is ... else parent
    ids = {"id": f"{number:x}" * 8, "parentId": f"{parent:x}" * 8 if parent else None}
    text = json.dumps({"type": type, **ids, **fields}, separators=(",", ":"), ensure_ascii=False)
    return text.encode() + b"\n"


def said(number, role, text, parent=..., blocks=(), **fields):
    content = [{"type": "text", "text": text}, *blocks]
    return line(number, parent, message={"role": role, "content": content, **fields})


LINES = [
    said(1, "system", "prompt"),
    said(2, "user", "一"),
    said(3, "assistant", "call", blocks=[{"type": "toolCall", "id": "c", "name": "ls"}]),
    said(4, "toolResult", "result", toolCallId="c"),
    said(5, "assistant", "answer"),
    said(6, "user", "two"),
    said(7, "assistant", "last"),
]
BODY = b"".join(LINES)
TEXTS = ["一", "call", "result", "answer", "two", "last"]


def salvage(data, expected=None, mark=0):
    found = Salvage(len(BODY) if expected is None else expected, mark)
    return found, b"".join(found.lines(io.BytesIO(data)))


def remembered(body):
    """Follow the parents back from the last entry, and return what was said on the way."""
    entries = [json.loads(each.decode(errors="replace")) for each in body.split(b"\n")[:-1]]
    by_id, texts = {each["id"]: each for each in entries}, []
    entry = entries[-1] if entries else None
    while entry:
        match entry:
            case {"type": "message", "message": {"role": role, "content": [{"text": text}, *_]}}:
                texts += [text] if role in ("user", "assistant", "toolResult") else []
        entry = by_id.get(entry["parentId"])
    return texts[::-1]


def test_what_pi_may_write_in_a_terminal_is_no_damage():
    body = BODY + b"".join(
        [
            said(8, "user", "a branch", parent=5),
            said(9, "user", "another root", parent=None),
            line(10, type="compaction", summary="s", firstKeptEntryId="a" * 8),
            line(11, type="of_a_later_pi", data={"typo": 1}),
            line(12, message={"role": "bashExecution", "command": "ls"}),
        ]
    )
    found, mended = salvage(HEADER + body)
    assert (found.is_damaged, found.loss, mended) == (False, None, body)


@pytest.mark.parametrize(
    "data",
    [
        BODY,
        b"?" + HEADER[1:] + BODY,
        HEADER.replace(b"version", b"versi0n") + BODY,
        HEADER[:-1] + b"?" + BODY,
        HEADER + BODY[:-1],
        HEADER + BODY[:-1] + b"?",
        HEADER + BODY + bytes(5000),
        HEADER + BODY + said(8, "user", "of no turn")[:-9],
        HEADER + BODY + LINES[-1],
        HEADER + BODY.replace(b"\n", b"\n" + bytes(99), 2),
        HEADER + BODY.replace(b"\n", b"?", 3),
        HEADER + BODY.replace(b"prompt", b'pr"mpt'),
        HEADER + BODY.replace(b"55555555", b"5555555?", 1),
        HEADER + BODY.replace(b'"user"', b'"us\xffr"').replace(b'"parentId"', b'"pareNtId"'),
    ],
    ids=range(14),
)
def test_damage_that_costs_no_words_is_mended_and_is_no_loss(data):
    found, mended = salvage(data)
    assert (found.is_damaged, found.loss, remembered(mended)) == (True, None, TEXTS)


@pytest.mark.parametrize(
    ("body", "loss", "lost"),
    [
        (BODY[:-9], "latest", ["last"]),
        (b"".join(LINES[:-1]), "latest", ["last"]),
        (BODY.replace(LINES[6], bytes(len(LINES[6]))), "latest", ["last"]),
        (BODY.replace(LINES[4], b""), "some", ["answer"]),
        (BODY.replace(b"call", b'c"ll'), "some", ["call", "result"]),
        (BODY[:90] + bytes(len(LINES[1])) + BODY[90 + len(LINES[1]) :], "some", ["一"]),
        (BODY.replace(LINES[5], said(9, "user", "torn", 5)[:-9] + LINES[5]), "some", []),
        (bytes(len(BODY)), "everything", TEXTS),
    ],
    ids=["torn", "cut", "zeros at the end", "line gone", "call", "zeros", "glued", "only zeros"],
)
def test_loss_is_noticed_and_all_else_is_remembered(body, loss, lost):
    found, mended = salvage(HEADER + body)
    assert found.loss == loss
    assert remembered(mended) == [each for each in TEXTS if each not in lost]


def test_history_that_is_shorter_but_ends_as_a_turn_does_is_not_said_to_have_lost_its_end():
    assert salvage(HEADER + BODY.replace(b"answer", b"a"))[0].loss is None
    assert salvage(HEADER + BODY, expected=len(BODY) + 5000)[0].loss == "some"
    assert salvage(HEADER + b"".join(LINES[:-2]))[0].loss == "some"


@pytest.mark.parametrize("first", [2, 6])
def test_replies_that_pi_added_to_a_deleted_history_are_not_the_rest_of_it(first):
    assert salvage(b"".join(LINES[first:5] or LINES[first:]))[0].loss == "everything"


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(history, "_SOUND_PART_BYTES", 200)


def test_only_what_is_new_is_searched(tmp_path, monkeypatch, small_parts):
    def searched(body):
        parsed.clear()
        path.write_bytes(HEADER + body)
        assert not history.examine(path).is_damaged
        return parsed

    path, parsed = tmp_path / "one.jsonl", []
    monkeypatch.setattr(
        "pi_gateway.gateway.conversations.salvage._parse",
        lambda line: parsed.append(line) or json.loads(line),
    )
    assert searched(b"".join(LINES[:3])) == LINES[:3]
    assert searched(BODY) == LINES[3:]
    assert searched(BODY) == searched(b"".join(LINES[:5])) == []
    summary = line(8, type="compaction", summary="s", firstKeptEntryId="2" * 8)
    assert searched(BODY + summary) and searched(BODY + summary) == []


def test_search_that_remembers_finds_what_a_whole_one_does(tmp_path, small_parts):
    path, chance = tmp_path / "one.jsonl", random.Random(0)
    for _ in range(500):
        path.write_bytes(HEADER + b"".join(LINES[: chance.randrange(8)]))
        history.examine(path)
        data, mark = HEADER + BODY, len(b"".join(LINES[: chance.randrange(8)]))
        at = chance.randrange(len(data))
        flipped = data[:at] + b'"' + data[at + 1 :]
        path.write_bytes(
            data := chance.choice([data, data[:at], flipped, data + chance.choice(LINES)])
        )
        found, whole = history.examine(path, len(BODY), mark), salvage(data, mark=mark)[0]
        for fact in ("is_damaged", "loss", "moved_mark"):
            assert getattr(found, fact) == getattr(whole, fact)


def test_summary_whose_first_kept_entry_is_lost_keeps_the_next():
    summary = line(8, type="compaction", summary="s", firstKeptEntryId="5" * 8)
    _, mended = salvage(HEADER + BODY.replace(LINES[4], b"?\n") + summary)
    assert json.loads(mended.splitlines()[-1])["firstKeptEntryId"] == "6" * 8


def test_reply_whose_usage_is_garbled_gets_an_empty_one():
    reply = said(8, "assistant", "more", provider="p", usage={}).replace(b"usage", b"us??e")
    found, mended = salvage(HEADER + BODY + reply)
    assert found.is_damaged and not found.loss
    assert json.loads(mended.splitlines()[-1])["message"]["usage"]["totalTokens"] == 0


def test_mark_stays_between_the_same_entries():
    before = b"".join(LINES[:5]) + b'{"type":"mess'
    found, mended = salvage(HEADER + before + b"".join(LINES[5:]), mark=len(before))
    assert mended[found.moved_mark :] == b"".join(LINES[5:])


RUNS = st.builds(bytes.__mul__, st.sampled_from([b"\0", b"\xff", b"\n"]), st.integers(1, 300))


@given(st.integers(0, len(BODY) - 1), st.binary(min_size=1, max_size=1) | RUNS)
def test_any_overwritten_stretch_costs_only_the_entries_that_it_touches(at, junk):
    found, mended = salvage(HEADER + BODY[:at] + junk + BODY[at + len(junk) :])
    texts, end = remembered(mended), 0
    for each, text in zip(LINES, ["", *TEXTS], strict=True):
        start, end = end, end + len(each)
        if text not in ("", "result") and not start - len(junk) < at < end:
            assert text in texts
    assert found.loss or len(texts) == len(TEXTS)
    assert not salvage(HEADER + mended)[0].is_damaged


def test_large_history_is_mended_in_little_memory(tmp_path):
    lines = [said(number, "user", "x" * 500_000) for number in range(1, 16)]
    path = tmp_path / "large.jsonl"
    path.write_bytes(HEADER + b"".join([*lines[:5], bytes(12_000_000), *lines[6:]]))
    tracemalloc.start()
    try:
        assert history.mend(path, tmp_path, 0, 0).loss == "some"
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    assert len(remembered(path.read_bytes().partition(b"\n")[2])) == 14
