"""What Slack shows of an answer, finished or streamed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms.slack_blocks import read, read_markdown
from platforms.slack_types import check_block

from pi_gateway.core import Dialect
from pi_gateway.plugins.slack.markup import render
from pi_gateway.plugins.slack.stream_text import settled_markdown

PIECES = [
    *("**", "*", "_", "~~", "`", "```\n", "\n", "\n\n", "> ", "- ", "1. ", "# ", " ", "\\"),
    *("[", "](https://a.example/?b&c)", "|", "|-|\n", "https://b.example/x", "&lt;", "&#10;", "&"),
    *("<!channel>", "@here", "<bold>", "</code>", "<link x>", "<", ">", "中文：", "👨‍👩‍👧", "WORD"),
    *("\n```py\n", "\n|a|b|\n|-|-|\n", "<@U1>", "<block {}>", "2*3*4", "~", "www.c.example", "="),
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=30).map("".join).filter(str.strip)
LITERAL = r"2*3*4 长*宽*高 pkg/__init__.py C:\Users\ana\.ssh \\nas\share ~/a~b <!here> :x: a&b"
ANSWER = f"""# The plan

It is **bold, with `code` inside**, and 见**标题：**正文 [docs](https://a.example/x) too.
{LITERAL}

1. One thing
2. Another *thing*
   - nested

> Quoted words
> go on

```python
if a < b:

    print("<!channel>")
```

## Last words here
The end. """


def shown(text, markdown=True, native=True):
    rendered = render(text, markdown, native=native)
    for block in rendered.blocks:
        check_block(block)
    return read(rendered.summary, json.dumps(rendered.blocks))


def kinds(text):
    return [block["type"] for block in render(text, True, native=True).blocks]


def squeezed(text):
    return "".join(text.split())


@given(texts)
def test_any_text_is_accepted_and_pings_nobody(text):
    assert not shown(text)["pings"] and not shown(text, native=False)["pings"]
    assert shown(text, False) == {"text": text, "styles": [], "buttons": {}, "pings": False}
    assert shown(f"{text}\n\nEND")["text"].count("END") == 1
    if "table" not in kinds(text):
        assert squeezed(shown(text)["text"]) == squeezed(shown(text, native=False)["text"])


def test_styles_nest_and_need_no_spaces():
    (block,) = render("见**粗[链](https://a.example)`x`**后 <bold>&amp;lt;", True).blocks
    assert block["elements"][0]["elements"] == [
        {"type": "text", "text": "见"},
        {"type": "text", "text": "粗", "style": {"bold": True}},
        {"type": "link", "url": "https://a.example", "text": "链", "style": {"bold": True}},
        {"type": "text", "text": "x", "style": {"bold": True, "code": True}},
        {"type": "text", "text": "后 <bold>&lt;"},
    ]


def test_code_inside_a_quote_is_lifted_out_unchanged():
    (block,) = render("a\n\n> b\n> ```\n>\n>   c\n> ```\n> d\n\ne", True).blocks
    assert [(part["type"][10:], part["elements"][0]["text"]) for part in block["elements"]] == [
        ("section", "a"),
        ("quote", "b"),
        ("preformatted", "\n  c"),
        ("quote", "d"),
        ("section", "e"),
    ]


def test_bare_addresses_become_links_except_in_code():
    urls = ["https://a.example/x", "https://b.example/C_(d)", "https://e.example/__f__.py?g&h"]
    found = shown("见{}。({}). `https://c.example` {}".format(*urls))
    assert [url for style, url in found["styles"] if style == "link"] == urls
    assert found["text"] == "见{}。({}). https://c.example {}".format(*urls)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("中" * 2000, "中" * 1333), ("a" + "<" * 2000, "a" + "&lt;" * 999)],
    ids=["chinese", "escapes"],
)
def test_summary_fits_an_edit_and_ends_between_characters(text, expected):
    assert render(text, False).summary == expected


def test_slack_parses_only_headings_and_code_that_it_cannot_misread():
    assert kinds("## Plan\n\n2*3*4\n\n```py\nx = a * b\n```") == [
        "markdown",
        "rich_text",
        "markdown",
    ]
    for risky in ("# 2*3*4", "# <!here>", "> # Quoted", "```py\n'<@U1>'\n```", "```\nplain\n```"):
        assert kinds(risky) == ["rich_text"], risky
    assert kinds("# Heading\n\ntext\n\n" * 30) == ["rich_text"], "a message has 50 blocks at most"


def test_first_table_that_fits_is_a_table_block_with_its_styles_and_empty_cells():
    table = "| a | b |\n|---|---|\n| **x** | |\n| 2*3*4 <!here> | [y](http://localhost:1) |\n\n"
    assert kinds(f"Before\n\n{table}Between\n\n{table}") == ["rich_text", "table", "rich_text"]
    found = shown(table)
    assert found["text"] == "a\tb\nx\t \n2*3*4 <!here>\ty" and not found["pings"]
    assert found["styles"] == [("bold", "x"), ("link", "http://localhost:1")]
    assert (
        kinds("|a|\n|-|\n" + "|b|\n" * 100) == kinds("|a" * 21 + "\n" + "|-" * 21) == ["rich_text"]
    )


def test_stream_only_grows_and_shows_what_was_written():
    sent = ""
    for end in range(1, len(ANSWER) + 1):
        settled = settled_markdown(ANSWER[:end].strip())
        assert settled.startswith(sent) or sent.startswith(settled), ANSWER[:end]
        sent = max(sent, settled, key=len)
    found = read_markdown(sent)
    assert LITERAL in found["text"] and found["text"].endswith("The")
    assert ("bold", "标题：") in found["styles"] and "docs (https://a.example/x)" in found["text"]


@given(texts)
def test_stream_pings_nobody_links_nothing_and_loses_no_character(text):
    class Unmarked(Dialect):
        def quote(self, inner):
            return inner

    if settled := settled_markdown(text := f"{text}\n\nsome more words"):
        found = read_markdown(settled)
        assert not found["pings"] and "link" not in dict(found["styles"])
        plain = Unmarked().render(text.removesuffix("words"))
        assert squeezed(plain).startswith(squeezed(found["text"]))
