"""Inputs made of the pieces that each parser cares about, with arbitrary text among them."""

import json
from typing import Any

from hypothesis import strategies as st


def made_of(*pieces: str, most: int = 14) -> st.SearchStrategy[str]:
    piece = st.sampled_from(pieces)
    lists = st.lists(piece, max_size=most) | st.lists(piece | st.text(max_size=3), max_size=most)
    return lists.map("".join)


keys = st.sampled_from(["a", "b", "池", "a.b", ""])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
json_scraps = made_of(
    *"{}[]:,\"'\\/*\n\r ", '"a"', "a:", "//", "/*", "*/", "\\u", "d83d", "1", "e9"
)

_gaps = st.sampled_from(
    ["", "", " ", "\n  ", "\r\n", "\r", "\t", "/*§ }, */", ' //§ "x": {\n', "//§ \r\n", "//§\r"]
)


@st.composite
def config_files(draw: st.DrawFn) -> tuple[str, dict[str, Any]]:
    """A text with space or a comment at every joint, and what it means. Comments start with §."""

    def written(value: Any) -> str:
        if isinstance(value, dict):
            members = [f"{written(key)}:{written(inner)}" for key, inner in value.items()]
            text = "{" + joined(members) + "}"
        elif isinstance(value, list):
            text = "[" + joined([written(inner) for inner in value]) + "]"
        else:
            text = json.dumps(value)
        return draw(_gaps) + text + draw(_gaps)

    def joined(members: list[str]) -> str:
        trailing = draw(st.sampled_from(["", ","])) if members else ""
        return ",".join(members) + trailing + draw(_gaps)

    data = draw(st.dictionaries(keys, values, max_size=3))
    return written(data), data


_usage = {"input": 1, "output": 2, "cacheRead": 3, "cacheWrite": 4, "cost": {"total": 0.5}}
_said = {"role": "assistant", "content": [{"type": "text", "text": "a"}], "usage": _usage}
_RECORDS = [
    {"type": "message_update", "assistantMessageEvent": {"type": "text_delta", "delta": "\ud83d"}},
    {"type": "message_update", "assistantMessageEvent": {"type": "text_delta", "delta": "\ude00"}},
    {"type": "message_end", "message": _said | {"stopReason": "stop", "errorMessage": "e"}},
    {"type": "message_end", "message": {"role": "user", "content": "好\u2028"}},
    {"type": "response", "id": "1", "success": False, "error": "e", "data": {}},
    {"type": "tool_execution_start", "toolCallId": "1", "toolName": "bash", "args": {}},
    {"type": "tool_execution_end", "toolCallId": "1", "toolName": "bash", "isError": True},
    {"type": "extension_ui_request", "id": "1", "method": "select", "title": "t"},
    {"type": "extension_ui_request", "method": "notify", "message": "m"},
    {"type": "auto_retry_start", "attempt": 1, "maxAttempts": 3, "delayMs": 5},
    {"type": "compaction_end", "willRetry": True, "result": {"usage": _usage}},
    {"type": "agent_settled", "aborted": False},
]


@st.composite
def pi_lines(draw: st.DrawFn) -> bytes:
    """One of pi's records, perhaps with a value replaced, or else noise."""

    def damaged(value: Any) -> Any:
        if not (isinstance(value, dict) and value):
            return draw(values | st.just(10**400))
        key = draw(st.sampled_from(sorted(value)))
        return value | {key: damaged(value[key])}

    if not (choice := draw(st.integers(0, 4))):
        return draw(st.binary(max_size=12)) + b"\n"
    record = draw(st.sampled_from(_RECORDS))
    line = json.dumps(damaged(record) if choice > 2 else record, ensure_ascii=False)
    return line.encode(errors="backslashreplace") + b"\n"


replies = made_of(
    *'[]【】*_`"“”.。!{}:\\>#~N \n\n\u3000✅',
    *["NO", "_REPLY", "NO_REPLY", "[NO_REPLY]", "\n[no_reply]", "\r\n", "```", "```text\n"],
    *['{"a":', "<think>", "</think>", "<th", "Done", "Done. ", "好", "* "],
)
markdown = made_of(
    *["word ", "句子。", "👨\u200d👩\u200d👧", "🇨🇳", "e\u0301", "\n", "\n\n", "\r\n"],
    *["\n```py\n", "\n```\n", "\n> ~~~\n", "\n| a | b |\n|---|---|\n", "| 1 | 2 |\n"],
    *["[label](https://example.com/a)", "\n> ", "\n- ", "&amp;", "![", "]("],
    *["**bold**", "`code`", "\\", "x" * 70, " " * 40],
    most=50,
)
marks = made_of(
    *"*_~`\\[]()<>#|-+=!&;$^{}\"'.:/ \n",
    *["**", "__", "~~", "](", "\n\n", "C:\\", "\\\\", "https://a", "\\frac", "\\pi", "$$", "```"],
    *["\n- ", "\n> ", "\n1. ", "\n|-|-|\n", "a", "nas", "5", "字", "文"],
    most=24,
)
fast_messages = made_of(
    *":： \n\u3000", "ss", "SS", "Bo", "张三", "12", "30", "//", "a.b", "mailto"
)
