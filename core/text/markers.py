"""The markers with which models set off their reasoning, their tool calls and their turns.

A model's server should consume them. They reach the text when it has the wrong chat template, or
no parser for that model. All are written in lower case here, and match in any case.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal


@dataclass(frozen=True)
class Block:
    """One way to write reasoning or a tool call. Any of its closers ends any of its openers."""

    kind: Literal["reasoning", "call"]
    openers: tuple[str, ...]
    closers: tuple[str, ...]
    first_only: bool = False
    """Whether answers use this name too, so that it counts only at the start of a text."""

    @cached_property
    def end(self) -> re.Pattern[str]:
        return any_of(self.closers)


def any_of(markers: tuple[str, ...]) -> re.Pattern[str]:
    """Return a pattern that finds the longest of some markers."""
    longest_first = sorted(markers, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE | re.ASCII)


def _tags(*names: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return tuple(f"<{name}>" for name in names), tuple(f"</{name}>" for name in names)


def _dsml(*names: str) -> Block:
    # The opener has no ">", because some servers cut the text off before it.
    prefixes = ("｜dsml｜", "｜｜dsml｜｜", "|dsml|", " | dsml | ")
    tags = [prefix + name for prefix in prefixes for name in names]
    return Block("call", tuple(f"<{tag}" for tag in tags), tuple(f"</{tag}>" for tag in tags))


BLOCKS = (
    Block("reasoning", *_tags("think", "thinking", "thought", "mm:think", "seed:think")),
    Block("reasoning", *_tags("reasoning", "reasoning_scratchpad", "scratchpad"), first_only=True),
    Block("reasoning", ("[think]",), ("[/think]",), first_only=True),  # Mistral
    Block("reasoning", ("◁think▷",), ("◁/think▷",)),  # Kimi
    Block("reasoning", ("<|channel>thought",), ("<channel|>",)),  # Gemma
    Block("reasoning", ("<|channel|>analysis",), ("<|channel|>final<|message|>", "<|end|>")),
    Block("reasoning", ("<|start_thinking|>",), ("<|end_thinking|>",)),  # Cohere
    Block("reasoning", ("<|begin_of_thought|>",), ("<|end_of_thought|>",)),
    Block("call", *_tags("tool_call", "toolcall", "minimax:tool_call", "seed:tool_call")),
    Block("call", *_tags("tool_calls", "function_calls")),
    Block("call", *_tags("function_call", "tool_use")),
    Block("call", ("<invoke name=",), ("</invoke>",)),
    Block("call", ("<function=",), ("</function>",)),  # Qwen and Llama
    Block("call", ("<|python_tag|>",), ("<|eom_id|>",)),  # Llama
    Block("call", ("[tool_calls]", "[tool_call]"), ("[/tool_calls]", "[/tool_call]")),
    Block("call", ("[tool_request]",), ("[end_tool_request]",)),  # LM Studio
    Block("call", ("<|tool_call>",), ("<tool_call|>",)),  # Gemma
    Block("call", ("<|tool_calls_section_begin|>",), ("<|tool_calls_section_end|>",)),  # Kimi
    Block("call", ("<|tool_call_begin|>", "<|tool_call_start|>"), ("<|tool_call_end|>",)),
    Block("call", ("<｜tool▁calls▁begin｜>",), ("<｜tool▁calls▁end｜>",)),  # DeepSeek
    _dsml("tool_calls", "function_calls"),
    _dsml("invoke"),
    Block(
        "call",
        ("<|channel|>commentary to=", "<|channel|>analysis to=", "<|start|>assistant to="),
        ("<|call|>",),
    ),
)

CONTROL_TOKENS = (
    "<|start|>assistant",
    "<|channel|>commentary<|message|>",
    "<|end|>",
    "<|return|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|endoftext|>",
    "<end_of_turn>",
    "<｜end▁of▁sentence｜>",
    "<|begin_of_box|>",
    "<|end_of_box|>",
    "<|start_response|>",
    "<|end_response|>",
)
"""Markers that enclose nothing, or that enclose the answer itself."""
