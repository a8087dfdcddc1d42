import re

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from platforms.telegram import Entities

from pi_gateway.core import Dialect, as_html, utf16_length
from pi_gateway.core.files import safe_name
from pi_gateway.core.text.media_lines import MediaLineFilter, take_media
from pi_gateway.core.text.quoting import fenced
from pi_gateway.core.text.splitting import Splitter
from pi_gateway.plugins.telegram.markup import TelegramHtml

PIECES = [
    *[
        "word ",
        "句子。",
        "👨‍👩‍👧‍👦",
        "🇨🇳",
        "e\u0301",
        "\n",
        "\n\n",
        "\r\n",
        "**bold**",
        "`code`",
        "*",
        "_",
    ],
    *["\n```py\n", "\n```\n", "\n~~~\n", "\n| a | b |\n|---|---|\n", "| 1 | 2 |\n", "x" * 70],
    *["[label](https://example.com/a)", "\n> ", "\n- ", "\n# ", "<b>", "&amp;", "~~", "![", "]("],
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=60).map("".join)
measures = st.sampled_from([len, utf16_length, lambda text: len(text.encode())])


def parts_of(text, limit, measure=len, **options):
    splitter, parts = Splitter(text, limit, measure, **options), []
    while (start := parts[-1].end if parts else 0) < len(text):
        parts.append(splitter.part_at(start))
    return parts


def split(text, limit, **options):
    return [part.text for part in parts_of(text, limit, **options)]


@settings(max_examples=150)
@given(texts, st.integers(120, 300), measures)
def test_parts_fit_lose_nothing_and_end_between_characters(text, limit, measure):
    boundaries = {match.end() for match in regex.finditer(r"\X", text)}
    start = 0
    for part in parts_of(text, limit, measure):
        assert measure(part.text) <= limit
        assert text[start : part.end].removesuffix("\n") in part.text
        assert part.end in boundaries
        start = part.end


@given(texts, st.integers(30, 200))
def test_literal_parts_add_up_to_the_text(text, limit):
    assert "".join(split(text, limit, markdown=False)) == text


def test_code_fence_is_closed_and_reopened_with_its_language():
    parts = split("````py\n" + "print(1)\n" * 30 + "````\nafter", 100)
    assert all(re.fullmatch(r"````py\n(print\(1\)\n)+````(\nafter)?", part) for part in parts)


def test_table_repeats_its_head():
    parts = split("| a | b |\n|---|---|\n" + "| 1 | 2 |\n" * 30, 100)
    assert len(parts) > 3 and all(part.startswith("| a | b |\n|---|---|\n| 1") for part in parts)


def test_cut_prefers_a_paragraph_and_spares_a_link():
    assert split("a" * 60 + "\n\n" + "b " * 40, 100)[0] == "a" * 60 + "\n\n"
    link = "[two words](https://example.com)"
    assert split("x" * 90 + link, 100) == ["x" * 90, link]


@pytest.mark.parametrize("rest", ["- 3", "+ 3", "> 3", "# 3", "~~a b~~", r"$a \times b$"])
def test_cut_neither_makes_a_sign_markup_nor_splits_a_span(rest):
    text = f"{'x ' * 47}10 {rest}{'y' * 20}".replace("$y", "$ y")
    for limit in range(95, 104):
        shown = "".join(map(Dialect().render, split(text, limit)))
        assert shown.replace(" ", "") == Dialect().render(text).replace(" ", "")


def test_character_larger_than_a_message_is_cut_rather_than_lost():
    text = "e" + "\u0301" * 500
    assert "".join(split(text, 100)) == text


@settings(max_examples=150)
@given(texts)
def test_any_markdown_becomes_html_that_telegram_accepts(text):
    shown = Entities(TelegramHtml().render(text)).text
    # Markdown itself drops a fence's label, a row's surplus cells and a link's title.
    if not any(mark in text for mark in ("|", "~~~", "```", "](")):
        assert shown.count("句子") == text.count("句子")


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**标题：**正文", "<b>标题：</b>正文"),
        ("见**「重点」**一节", "见<b>「重点」</b>一节"),
        ("2 * 3 * 4 and a_b_c", "2 * 3 * 4 and a_b_c"),
        ("**unfinished", "**unfinished"),
        ("[me](tg://user?id=1)", "me (tg://user?id=1)"),
        ("[注意]: 不要删除", "[注意]: 不要删除"),
        ("3. a\n7. b", "3. a\n7. b"),
        ("|a|b|\n|-|-|\n|`x | y`|kept|", "|a|b|\n|-|-|\n|<code>x | y</code>|kept|"),
        ("1. a\n   - b\n2. c", "1. a\n   • b\n2. c"),
        ("|名|n|\n|-|-|\n|a|12|", "<pre><code>名  n\n--  --\na   12</code></pre>"),
        (f"|k|v|\n|-|-|\n|a|{'w' * 70}|", f"<b>k</b>: a\n<b>v</b>: {'w' * 70}"),
    ],
)
def test_markdown_is_rendered(markdown, html):
    assert TelegramHtml().render(markdown) == html


@pytest.mark.parametrize("opening", ["> " * 50, "- " * 50, "**a " * 2000, "[" * 3000])
def test_deep_nesting_keeps_its_text(opening):
    assert "deep" in Dialect().render(opening + "deep" + " a**" * 2000)


def test_html_carries_no_script():
    html = as_html("<script>x</script> [a](javascript:alert(1))")
    assert "<script" not in html and "href" not in html


def test_media_lines_are_taken_outside_code_only():
    text = "Here.\nMEDIA: `a b.png`\n```\nMEDIA:b\n```\nsay MEDIA:c"
    assert take_media(text) == ("Here.\n```\nMEDIA:b\n```\nsay MEDIA:c", ["a b.png"])


def test_quoted_text_cannot_close_its_fence_or_hide_anything():
    assert fenced("a```\u202eb\r") == "````\na```\\u202eb\\r\n````"


@given(st.text())
def test_any_file_name_becomes_one_harmless_part(name):
    safe = safe_name(name)
    assert regex.fullmatch(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\u200c\u200d\u180e་・׳״_.-]*", safe)
    assert len(safe.encode()) < 255


@pytest.mark.parametrize(
    "name",
    [
        "रिपोर्ट.pdf",
        "รายงานที่สำคัญ.pdf",
        "அறிக்கை.txt",
        "བོད་ཡིག.txt",
        "نامه\u200cها.doc",
        "ශ්\u200dරී.png",
        "שָׁלוֹם.md",
    ],
)
def test_file_name_in_any_script_is_kept(name):
    assert safe_name(name) == name


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("..\\..\\a b.PDF", "a_b.PDF"),
        (".bashrc", "bashrc"),
        ("$(rm).txt", "rm_.txt"),
        ("..", "file"),
        ("a\u202egpj.e\u200dxe", "a_gpj.e_xe"),
        ("e\u0301 \u0301x", "é_x"),
    ],
)
def test_file_name_keeps_its_words_and_extension(name, safe):
    assert safe_name(name) == safe


@pytest.mark.parametrize("markdown", [">" * 30 + " <deep>", "- " * 30 + "<deep>"])
def test_text_nested_too_deeply_for_the_parser_is_still_in_the_html(markdown):
    assert "&lt;deep&gt;" in as_html(markdown)


@given(st.integers(1, 9))
def test_preview_leaves_out_media_lines_however_the_stream_is_cut(size):
    text, lines = "a\n MEDIA:x y\nMEDIUM\n\nsay MEDIA:b\nMEDIA:z", MediaLineFilter()
    shown = "".join(lines.feed(text[at : at + size]) for at in range(0, len(text), size))
    assert shown == "a\nMEDIUM\n\nsay MEDIA:b\n"
