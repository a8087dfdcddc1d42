import json
import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

from pi_gateway.core.text.scaffolding import ScaffoldingFilter, without_scaffolding
from pi_gateway.plugins.no_reply import token
from pi_gateway.plugins.no_reply.preview import SilentPreview

CASES = json.loads((ROOT / "tests/data/silence.json").read_text())
PIECES = [
    *'[]【】*_`"“”.。!{}:\\>#~N \n\n\n',
    *["NO", "_REPLY", "NO_REPLY", "[NO_REPLY]", "[no_reply]", "\r\n", "\u3000", "```", "```text\n"],
    *[
        '{"a":',
        "<think>",
        "</think>",
        "<th",
        "Done",
        "好",
        "✅",
        "No",
        "* ",
        "Done. ",
        "\n[NO_REPLY]",
    ],
]
texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


def visible_text(text):
    return token.visible_text(without_scaffolding(text))


def previewed(chunks):
    scaffolding, preview, shown = ScaffoldingFilter(), SilentPreview(), ""
    for chunk in chunks:
        took_back = scaffolding.took_back
        words = scaffolding.feed(chunk)
        if scaffolding.took_back != took_back:
            preview, shown = SilentPreview(), ""
        shown += preview.feed(words)
    return shown


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_person_sees_exactly_the_expected_text(case):
    expected = case["visible"] or ""
    assert visible_text("".join(case["chunks"])) == expected
    assert expected.startswith(previewed(case["chunks"]))


@pytest.mark.parametrize(
    "text",
    [
        "［NO_REPLY］。",
        "\u00a0\u200b[NO_REPLY]\u3000",
        r"\[NO\_REPLY\]",
        "> [NO_REPLY]",
        "```text\n[NO_REPLY]\n```",
        '```json\n{"reply": "[NO_REPLY]"}\n```',
        "NO_REPLY]",
        "[NO_REPLY]!",
        "[NO_REPLY]\n\n[NO_REPLY]",
        "<think>never closed",
        "<thinking>Nothing to add.</thinking>[NO_REPLY]",
        "Nothing to add.</think>\n\n[NO_REPLY]",
        "[api direct chat | Tue 2026-12-29 23:32 +0000]\n[NO_REPLY]",
    ],
)
def test_token_alone_is_silent_however_it_is_dressed(text):
    assert (visible_text(text), previewed(text)) == ("", "")


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("完成了。【NO_REPLY】", "完成了。"),
        ("**Done.** [NO_REPLY]", "**Done.**"),
        ("Done. **[NO_REPLY]**", "Done."),
        ("Done.\n**[NO_REPLY]**\n[NO_REPLY]", "Done."),
        ("[NO_REPLY]\nWait.\n[NO_REPLY]", "Wait."),
        ("Done ✅ [NO_REPLY]", "Done ✅"),
        ("A <THINK>hidden</THINK>B", "A B"),
    ],
)
def test_token_and_reasoning_at_the_edges_are_removed(text, visible):
    assert visible_text(text) == visible


@pytest.mark.parametrize(
    "text",
    [
        "The marker is [NO_REPLY]",
        "It worked. NO_REPLY",
        "Use:\n`[NO_REPLY]`",
        "Output:\n```\n[NO_REPLY]",
        "Markers:\n* NO_REPLY",
        '{"a": "NO_REPLY", "b": 1}',
        "Write `<think>x</think>` to reason.",
        "```\n<think>x</think>\n```",
        "The tag <think> opens it.",
    ],
)
def test_real_answers_are_untouched(text):
    assert visible_text(text) == text


@pytest.mark.parametrize("text", ["Hello wor", "No, ", "Done. N", "a\nNot", "[link", "好的"])
def test_preview_does_not_hold_what_cannot_be_the_token(text):
    assert SilentPreview().feed(text) == text.rstrip()


@settings(max_examples=400)
@given(texts, st.lists(st.integers(0, 80)))
def test_result_does_not_depend_on_how_the_stream_is_cut(text, cuts):
    edges = [0, *sorted(cuts), len(text) + 80]
    chunks = [text[start:end] for start, end in pairwise(edges)]
    assert previewed(chunks) == previewed([text]) == previewed(text)
    # A closing tag at the very end takes the preview back only when the message is finished.
    if not re.search(r"</think>\s*[\w.]*\s?\Z", text):
        assert visible_text(text).startswith(previewed(chunks))
