"""What has to hold for any input."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from itertools import pairwise
from typing import Any, TypeVar
from urllib.parse import unquote

import pyjson5
from hypothesis import given
from hypothesis import strategies as st

from pi_gateway.core import Dialect, as_html, escaped, utf16_length, wire
from pi_gateway.core.config import jsonc
from pi_gateway.core.config.edit import with_value
from pi_gateway.core.config.problems import ConfigError, KeyPath, Problem
from pi_gateway.core.text.splitting import Part, Splitter
from pi_gateway.plugins.no_reply.preview import SilentPreview
from pi_gateway.plugins.no_reply.token import visible_text
from pi_gateway.plugins.tasks import fast_format

from . import inputs

S = TypeVar("S", str, bytes)

_cuts = st.lists(st.integers(0, 400), max_size=8)


def _pieces(whole: S, cuts: Sequence[int]) -> list[S]:
    edges = sorted([0, len(whole), *(cut % (len(whole) + 1) for cut in cuts)])
    return [whole[start:end] for start, end in pairwise(edges)]


def parts(text: str, limit: int, measure: Callable[[str], int], markdown: bool) -> Iterator[Part]:
    splitter, start = Splitter(text, limit, measure, markdown=markdown), 0
    while start < len(text):
        yield (part := splitter.part_at(start))
        assert part.end > start
        start = part.end


@given(inputs.json_scraps)
def config_is_read_as_json5_or_refused_with_a_position(scrap: str) -> None:
    text = '{"k":' + scrap + "}"
    try:
        ours = jsonc.parse(jsonc.Source("c", text)).value
    except ConfigError as error:
        assert isinstance(problem := error.problems[0], Problem)
        assert 1 <= problem.line <= len(text.splitlines())
    else:
        assert ours == pyjson5.decode(text)


@given(
    inputs.config_files(),
    st.lists(inputs.keys | st.integers(0, 1), min_size=1, max_size=3).map(tuple),
    inputs.values,
)
def config_edit_changes_one_value_and_nothing_else(
    file: tuple[str, dict[str, Any]], path: KeyPath, value: Any
) -> None:
    source, expected = jsonc.Source("c", file[0]), copy.deepcopy(file[1])
    root = jsonc.parse(source)
    assert root.value == expected
    node, missing = jsonc.nearest(root, path)
    try:
        edited = with_value(source, path, value)
    except ConfigError:
        assert missing and not (isinstance(node.value, dict) and int not in map(type, missing))
        return
    parent: Any = expected
    for part in path[:-1]:
        parent = parent.setdefault(part, {}) if isinstance(parent, dict) else parent[part]
    parent[path[-1]] = value
    assert jsonc.parse(edited).value == pyjson5.decode(edited.text) == expected
    before, after = source.text[: node.start], source.text[node.end :]
    assert edited.text.startswith(before) and edited.text.endswith(after)
    if missing:  # Only insertions: every character of the file is still there, in order.
        rest = iter(edited.text)
        assert all(character in rest for character in source.text)


@given(st.lists(inputs.pi_lines(), max_size=5), _cuts)
def pi_stream_survives_noise_and_any_cuts(lines: list[bytes], cuts: list[int]) -> None:
    data, decoder = b"".join(lines) + b'{"type":"agent_settled"}\n', wire.Decoder()
    events = [event for piece in _pieces(data, cuts) for event in decoder.feed(piece)]
    assert events == wire.Decoder().feed(data)
    assert events[-1] == wire.Settled(aborted=False)
    for event in events:
        for field in fields(event):
            if field.name in ("text", "error", "name", "title"):
                # What may be shown or stored is text, with no half of a character in it.
                (getattr(event, field.name) or "").encode()


@given(inputs.replies, _cuts)
def preview_shows_only_what_the_reply_will(text: str, cuts: list[int]) -> None:
    preview = SilentPreview()
    shown = "".join(preview.feed(piece) for piece in _pieces(text, cuts))
    assert shown == SilentPreview().feed(text)
    assert visible_text(text).startswith(shown)


@given(inputs.replies)
def silence_takes_the_token_and_never_the_answer(text: str) -> None:
    rest = iter(text)
    assert all(character in rest for character in visible_text(text))
    if "<think>" not in text.lower():
        assert visible_text(f"Yes {text} yes") == f"Yes {text} yes"
        if "`" not in text and "~~~" not in text:
            assert visible_text(f"Yes {text} yes\n[NO_REPLY]") == f"Yes {text} yes"


@given(
    inputs.markdown,
    st.integers(20, 300),
    st.sampled_from([len, utf16_length, lambda text: len(text.encode())]),
    st.booleans(),
)
def parts_fit_and_lose_nothing(
    text: str, limit: int, measure: Callable[[str], int], markdown: bool
) -> None:
    start = 0
    for part in parts(text, limit, measure, markdown):
        own, start = text[start : part.end], part.end
        assert measure(part.text) <= limit
        assert own.removesuffix("\n") in part.text if markdown else own == part.text


@given(inputs.marks)
def rendering_loses_no_word(text: str) -> None:
    for shown in (Dialect().render(text), unquote(as_html(text))):
        assert {"字", "文"} & set(text) <= set(shown)


@given(inputs.marks)
def escaped_text_is_shown_as_it_was(text: str) -> None:
    line = " ".join(text.split()).replace("\0", "\ufffd")  # As CommonMark requires.
    assert Dialect().render(f"**Job:** ({escaped(text)})") == f"Job: ({line})"
    if not line[:1].isdigit():  # A numbered line is meant to be a list.
        assert Dialect().render(escaped(text)) == line


@given(inputs.fast_messages, st.sets(st.sampled_from(["Bo", "ss", "12", "张三"])))
def fast_format_keeps_the_message_as_typed(text: str, contacts: set[str]) -> None:
    if found := fast_format.parse(text, contacts.__contains__):
        name, message = found
        assert name == name.strip() != "" and not {":", "："} & set(name)
        assert message.strip() and text.endswith(message)
        head = text.removesuffix(message).rstrip(" \u3000")
        assert head[-1] in ":：" and head[:-1].rstrip().endswith(name)
    if text.strip() and text[0] not in " \u3000":
        assert fast_format.parse(f"Al:{text}", {"Al"}.__contains__) == ("Al", text)


PROPERTIES = (
    config_is_read_as_json5_or_refused_with_a_position,
    config_edit_changes_one_value_and_nothing_else,
    pi_stream_survives_noise_and_any_cuts,
    preview_shows_only_what_the_reply_will,
    silence_takes_the_token_and_never_the_answer,
    parts_fit_and_lose_nothing,
    rendering_loses_no_word,
    escaped_text_is_shown_as_it_was,
    fast_format_keeps_the_message_as_typed,
)
