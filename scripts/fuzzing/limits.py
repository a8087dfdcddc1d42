"""The parsers at their stated limits. The numbers are the docs', not the code's constants."""

from collections.abc import Iterator

from pytest import raises

from pi_gateway.core import Dialect, wire
from pi_gateway.core.config import jsonc
from pi_gateway.core.config.edit import with_value
from pi_gateway.core.config.problems import ConfigError
from pi_gateway.plugins.no_reply.preview import SilentPreview
from pi_gateway.plugins.no_reply.token import visible_text
from pi_gateway.plugins.tasks import fast_format

from .properties import parts

MB = 2**20
LONGEST_MESSAGE = 1_000_000


def _long_texts(*units: str) -> Iterator[str]:
    """Repetition is what makes a careless scan quadratic."""
    return (unit * (LONGEST_MESSAGE // len(unit)) for unit in units)


def config_of_1_mb() -> None:
    for unit in ("1,", "[],", "/**/", "//\n", " ", '"\\n",'):
        data = ('{"a":[' + unit * ((MB - 8) // len(unit)) + "]}").ljust(MB).encode()
        assert '"b": 1' in with_value(jsonc.Source.decode("c", data), ("b",), 1).text
        with raises(ConfigError, match="over 1 MB"):
            jsonc.Source.decode("c", data + b" ")


def config_of_1_mb_that_never_closes() -> None:
    for text in _long_texts("/*", '"\\', "9", "-", "\\u"):
        with raises(ConfigError):
            jsonc.parse(jsonc.Source("c", '{"a":' + text))


def config_of_32_levels() -> None:
    def nested(levels: int) -> jsonc.Source:
        return jsonc.Source("c", '{"a":' * levels + "1" + "}" * levels)

    jsonc.parse(nested(32))
    for levels in (33, 100_000):
        with raises(ConfigError, match="32 levels"):
            jsonc.parse(nested(levels))


def pi_line_of_256_mb() -> None:
    def unfinished() -> wire.Decoder:
        decoder = wire.Decoder()
        head = b'{"type":"message_end","message":{"role":"user","content":"'
        decoder.feed(head.ljust(MB, b"a"))
        for _ in range(254):
            decoder.feed(b"a" * MB)
        return decoder

    assert len(unfinished().feed(b'"}}\n')) == 1
    with raises(wire.ProtocolError, match="256 MB"):
        unfinished().feed(b"a" * (MB + 1))


def pi_line_nested_a_million_deep() -> None:
    assert wire.Decoder().feed(b"[" * 10**6 + b'\n{"type":"turn_start"}\n') == [wire.ModelCall()]


def silence_in_a_million_characters() -> None:
    for text in _long_texts("[NO_REPLY]\n", "[", " ", "<think>", "`", "a. [NO_REPLY] ", '{"a":'):
        assert visible_text(f"a {text}NO_REPLY").startswith("a")
        assert visible_text(text).startswith(SilentPreview().feed(text))


def splitting_a_million_characters() -> None:
    for text in _long_texts("a", "\n", " ", "`", "```\n", "|-\n", "[", "\u0301", "🇨🇳", "**a"):
        assert all(len(part.text) <= 2000 for part in parts(text, 2000, len, markdown=True))


def rendering_100_000_characters() -> None:
    spans = ("*a ", "**a ", "\\\\a ", "C:\\a ", "$a ", "\\(", "[a](", "://*")
    for unit in (*spans, "+ a\n", "$$\n", "a|b\n-|-\n"):
        assert Dialect().render(unit * (100_000 // len(unit)) + "end").count("end") == 1


def fast_format_of_a_million_characters() -> None:
    for text in _long_texts(" ", "s", "1", "\n"):
        assert fast_format.parse(f"{text}:hello", lambda name: False) is None


TRIALS = (
    config_of_1_mb,
    config_of_1_mb_that_never_closes,
    config_of_32_levels,
    pi_line_of_256_mb,
    pi_line_nested_a_million_deep,
    silence_in_a_million_characters,
    splitting_a_million_characters,
    rendering_100_000_characters,
    fast_format_of_a_million_characters,
)
