"""What a model writes around its answer is removed, and an answer about such things is not."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_gateway.core import Address, Message
from pi_gateway.core.header import with_header
from pi_gateway.core.text.markers import BLOCKS, CONTROL_TOKENS
from pi_gateway.core.text.scaffolding import (
    ScaffoldingFilter,
    read_answer,
    without_scaffolding,
)

HEADER = "[telegram group chat | from Ana (7) | Tue 2026-12-29 23:32 +0000]"
CALL = '{"name": "bash", "arguments": {"command": "ls"}}'
DSML = '<｜DSML｜invoke name="bash">\nls\n</｜DSML｜invoke>'

AROUND_THE_ANSWER = [
    "<thinking>They want a number.</thinking>It is 4.",
    "<Thought> They want a number. </Thought>\n\nIt is 4.",
    "<think>...</think>It is 4.",
    "<think></think>It is 4.",
    "<think>one</think>\n<thinking>two</think>It is 4.",
    "<mm:think>Add.</mm:think>It is 4.",
    "<reasoning>Add.</reasoning>It is 4.",
    "[THINK]Add.[/THINK]It is 4.",
    "◁think▷Add.◁/think▷It is 4.",
    "<|channel>thought\nAdd.<channel|>It is 4.",
    "<|channel|>analysis<|message|>Add.<|end|><|start|>assistant<|channel|>final<|message|>"
    "It is 4.<|return|>",
    "<|channel|>final<|message|>It is 4.",
    "They want a number, so add.</think>It is 4.",
    "They want a number, so add.\n</think>\n\nIt is 4.",
    "They want a number, so add. </think> It is 4.",
    "so add `2 + 2`</think>It is 4.",
    "他们要一个数。</think>It is 4.",
    "</think>It is 4.",
    "<think>Add.</think>It is 4.</think>",
    "It is 4.\n<thinking>Was that right",
    "It is 4. <thinking>Right.</thinking>",
    "It is <|begin_of_box|>4<|end_of_box|>.<|im_end|>",
    f"<think><tool_call>{CALL}</tool_call></think>It is 4.",
    f"I could write\n<tool_call>{CALL}</tool_call>\nbut no.</think>It is 4.",
    f"{HEADER}\nIt is 4.",
    f"\n{HEADER} It is 4.",
    f"<think>Add.</think>\n{HEADER}\n{HEADER}\n\nIt is 4.",
    f"{HEADER}\n<thinking>Add.</thinking>It is 4.",
]
CALLS = [
    f"<tool_call>{CALL}</tool_call>",
    f"<tool_call>\n{CALL}\n</tool_call>\n<tool_call>\n{CALL}",
    "<tool_call>bash\n<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
    "<function=bash>\n<parameter=command>ls</parameter>\n</function>\n</tool_call>",
    '<function_calls>\n<invoke name="bash"></invoke>\n</function_calls>',
    '<minimax:tool_call>\n<invoke name="bash"></invoke>\n</minimax:tool_call>',
    f"<｜DSML｜tool_calls>\n{DSML}\n</｜DSML｜tool_calls>",
    DSML,
    "<｜DSML｜function_calls",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash<｜tool▁sep｜>{}<｜tool▁calls▁end｜>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.bash:0<|tool_calls_section_end|>",
    '<|tool_call>call:bash{command:<|"|>ls<|"|>}<tool_call|>',
    "<|start|>assistant<|channel|>commentary to=functions.bash<|message|>{}<|call|>",
    f"[TOOL_CALLS][{CALL}]",
    '[TOOL_CALLS]bash[ARGS]{"command": "ls"}',
    f"<|python_tag|>{CALL}",
]
HONEST = [
    "Write `<thinking>x</thinking>` or `</think>`.",
    f"```xml\n<tool_call>{CALL}</tool_call>\n</think>\n```",
    f"Like this:\n\n    <tool_call>{CALL}</tool_call>",
    "Models reason between <think> and </think>, and then answer.",
    "It goes in <think>...</think> tags.",
    "Ask for <thinking>your steps</thinking> in the prompt.",
    "<thinking> tags hold a model's reasoning.",
    "The tag </think> ends it.",
    'Split the text at "</think>" and keep the rest.',
    "The closing tag is </think>",
    "1. <think>: opens\n2. </think>: closes",
    "模型把推理写在<think>和</think>之间。",
    "结束标签是</think>，后面是答案。",
    "Use this template:\n<thinking>\nsteps\n</thinking>\n<answer>4</answer>",
    "<note>\n<thought>Buy milk.</thought>\n</note>",
    '<note><thought id="1">Buy milk.</thought></note>',
    '<tools>\n<function name="f">Adds.</function>\n</tools>',
    "It is 4.\n<reasoning>Two and two.</reasoning>",
    "Qwen wraps a call in <tool_call> and </tool_call>.",
    f"Qwen writes <tool_call>{CALL}</tool_call> to call a tool.",
    "<tool_call> marks a call.",
    "ChatML ends a turn with <|im_end|>.",
    "Qwen 的结束符是<|im_end|>，Llama 的是<|eot_id|>。",
    "- <|im_end|>\n- Llama: <|eot_id|>\n\n| Qwen | <|im_end|> |",
    "The bug is in line 3. The model emits answer</think> with no opener, so strip it.",
    "The log says:\n[tool_call] bash: ls\nand then nothing.",
    "The <|im_end|> token ends a turn.",
    CALL,
    f"Your message came with this line:\n{HEADER}",
    "[1] is a note, and [the group chat](https://example.org) a link.",
    "In reply to:\n> your letter",
    "  a < b, and a <t",
]
PIECES = [
    *'<>[]`\n .:"a好',
    *("```", " tag", "{", "<th", "ink>", "<|channel|>", " to=", HEADER, "In reply to:\n>"),
    *("<think>", "</think>", "<tool_call>", "</tool_call>") * 4,
    *(marker for block in BLOCKS for marker in (block.openers[0], block.closers[0])),
    *CONTROL_TOKENS[:3],
]


def writes_tool_call(text):
    return read_answer(text)[1]


def streamed(chunks):
    stream, shown = ScaffoldingFilter(), ""
    for chunk in [*chunks, None]:
        took_back = stream.took_back
        more = stream.finish() if chunk is None else stream.feed(chunk)
        shown = shown + more if stream.took_back == took_back else more
    return shown, stream.saw_tool_call


@pytest.mark.parametrize("text", AROUND_THE_ANSWER)
def test_only_the_answer_is_left(text):
    assert without_scaffolding(text).strip() == streamed(text)[0].strip() == "It is 4."
    assert not writes_tool_call(text)


@pytest.mark.parametrize("call", CALLS)
def test_tool_call_written_as_text_is_removed_and_reported(call):
    for before in ("", "Let me look. ", "I will run this:\n\n", "我来看看"):
        assert without_scaffolding(before + call).strip() == before.strip()
        assert writes_tool_call(before + call)


@pytest.mark.parametrize("text", HONEST)
def test_answer_that_shows_or_names_a_marker_is_whole(text):
    assert without_scaffolding(text) == text
    assert streamed(text) == (text, False)


@pytest.mark.parametrize("text", ["<thinking>Cut off", "Run it.</think>", HEADER])
def test_scaffolding_alone_leaves_nothing(text):
    assert without_scaffolding(text) == ""


def test_all_that_the_gateway_puts_above_a_message_is_an_echo():
    message = Message(
        address=Address("my-chat", "1"),
        text="It is 4.",
        sender="7",
        sender_name="[Ana]" * 40,
        quote="one\n\ntwo",
        overheard=("Bo: hi",),
    )
    echo = with_header(message, ["Tea time"])
    assert without_scaffolding(echo) == streamed(echo)[0] == "It is 4."


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.data())
def test_result_is_the_same_however_the_stream_is_cut(text, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=4)))
    chunks = [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
    assert streamed(chunks) == streamed(text) == (without_scaffolding(text), writes_tool_call(text))


@pytest.mark.parametrize("start", ["", "[", "<think>", "A <think>a", "A <tool_call>", HEADER])
@pytest.mark.parametrize("piece", [" ", "a", "<", "[", "</think>", "In reply to:\n> a\n"])
def test_little_is_ever_read_twice(start, piece):
    stream = ScaffoldingFilter()
    for chunk in (start, *[piece * 50] * 20):
        stream.feed(chunk)
        assert len(stream._undecided + stream._echo._undecided) < 600
