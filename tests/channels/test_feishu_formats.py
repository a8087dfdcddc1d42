"""Feishu's frames, markup and settings, which need no server."""

from textwrap import indent

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from platforms.feishu_cards import PARSER, read_card
from pydantic import ValidationError

from pi_gateway.core import Address, Outgoing
from pi_gateway.plugins.feishu.cards import card_for
from pi_gateway.plugins.feishu.frames import CONTROL, DATA, Assembler, Frame
from pi_gateway.plugins.feishu.markup import card_markdown
from pi_gateway.plugins.feishu.settings import FeishuSettings

PIECES = [
    *"*_`~\\|<>[]()!&#-+=:.1a字，\n \t\ufdd0\ufdd2",
    *["**", "```", "\n\n", "> ", "- ", "    ", "&lt;", "|a|b|\n|-|-|\n", "](https://e.com/)", "!["],
    *["<at id=all></at>", "at id=all>", "<font color=red>", "https://e.com/a_b", "1. "],
]


def seen(markdown):
    return read_card(card_for(Outgoing(to=Address("feishu", "oc_1"), text=markdown, key="k")))


def test_frames_are_byte_for_byte_those_of_the_official_sdk():
    ping = bytes.fromhex("0800100018f681801020002a0c0a0474797065120470696e67")
    assert Frame(service=33554678, method=CONTROL, headers={"type": "ping"}).encode() == ping
    data = bytes.fromhex(
        "08ac021085808080808080808001180720012a0d0a047479706512056576656e744203e4bda04a014c"
    )
    frame = Frame.decode(data)
    assert (frame.seq_id, frame.log_id, frame.method) == (300, 2**63 + 5, DATA)
    assert (frame.headers, frame.payload.decode()) == ({"type": "event"}, "你")
    assert frame.encode() == data
    with pytest.raises(ValueError):
        Frame.decode(data[:-1])


def test_pieces_of_interleaved_events_are_joined_in_order():
    assembler = Assembler()

    def add(id, seq):
        headers = {"message_id": id, "sum": "2", "seq": str(seq)}
        payload = f"{id}{seq}".encode()
        return assembler.add(Frame(service=1, method=DATA, headers=headers, payload=payload))

    assert [add("a", 1), add("b", 0), add("a", 1)] == [None] * 3
    assert [add("a", 0), add("b", 1)] == [b"a0a1", b"b0b1"]
    for id in range(100):
        add(str(id), 0)
    assert add("0", 1) is None, "what is never finished is not kept for ever"


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
@example("|a|b|\n|-|-|\n|`\\\\|<at id=all></at>`|x|")
@example("\\![a](https://e.com/)")
@example("`<\ufdd0at id=all>`")
@example("!\ufdd0[a](https://e.com/)")
def test_no_text_pings_or_gets_its_card_refused(markdown):
    assert not seen(markdown)["pings"]
    assert "<at" not in card_markdown(markdown)


@given(st.text("*_`~\\|<>[]()!&#-+=:;.1a字$", min_size=1, max_size=20))
def test_escaped_characters_are_shown_as_themselves(text):
    found = seen("".join(c if c.isalnum() else f"&#{ord(c)};" for c in text))
    assert (found["text"], found["styles"]) == (text, [])


@pytest.mark.parametrize(
    ("markdown", "text", "bold"),
    [
        ("**标题：**正文", "标题： 正文", "标题："),
        ("他说**“好”**就走", "他说 “好” 就走", "“好”"),
        ("这是**重点**内容", "这是重点内容", "重点"),
        ("运行**`ls`**即可", "运行 ls 即可", "ls"),
        ("很***重要***的", "很 重要 的", "重要"),
    ],
)
def test_bold_beside_chinese_gets_a_space_only_where_needed(markdown, text, bold):
    found = seen(markdown)
    assert found["text"] == text and ("bold", bold) in found["styles"]


def test_lists_and_tables_are_the_cards_own():
    html = PARSER.render(card_markdown("1. a\n   - b\n2. c\n\n|x|y|\n|-|-|\n|`p\\|q`|**r**|"))
    assert "<ol><li>a<ul><li>b</li></ul></li><li>c</li></ol>" in html.replace("\n", "")
    assert "<td><code>p|q</code></td>\n<td><strong>r</strong></td>" in html


@pytest.mark.parametrize(
    "text", ["2*3*4 = 24", "pkg/__init__.py", r"C:\Users\ana\.ssh", r"\\nas\share", "a:DONE:b ~5~"]
)
def test_sums_and_paths_are_shown_as_written(text):
    found = seen(text)
    assert (found["text"], found["styles"]) == (text, [])


@pytest.mark.parametrize(
    ("markdown", "text", "links"),
    [
        ("[app](http://localhost:3000)", "app (http://localhost:3000)", []),
        ("[app](http://127.0.0.1/a_b)", "app (http://127.0.0.1/a_b)", []),
        ("[Ann](mailto:ann@example.com)", "Ann (mailto:ann@example.com)", []),
        ("看https://e.com/out_1_2.png。", None, ["https://e.com/out_1_2.png"]),
        ("!https://e.com/~a?b=1&c=2.", None, ["https://e.com/~a?b=1&c=2"]),
        ("(https://e.com/A_(b))", None, ["https://e.com/A_%28b%29"]),
        ("https://e.com/A_中文", None, []),
        ("[https://e.com/a_b](https://e.com/c)", "https://e.com/a_b", ["https://e.com/c"]),
        ("<https://e.com/a_b>", "https://e.com/a_b", ["https://e.com/a_b"]),
    ],
)
def test_address_is_linked_whole_or_written_out(markdown, text, links):
    found = seen(markdown)
    assert (found["text"], [url for _, url in found["styles"]]) == (text or markdown, links)


def test_card_does_not_renumber_a_list():
    def shown(markdown):
        return PARSER.render(card_markdown(markdown)).replace("\n", "")

    assert shown("3. a\n7. b\n8. c") == (
        '<ol start="3"><li>a</li></ol><ol start="7"><li>b</li><li>c</li></ol>'
    )
    assert shown("10. a\n    1. b") == '<ol start="10"><li>a<ol><li>b</li></ol></li></ol>'


@pytest.mark.parametrize(
    ("lead", "block"),
    [
        ("", "```\n- x\n```"),
        ("", "## x"),
        ("", "> x"),
        ("", "|x|\n|-|\n|1|"),
        ("> ", "```\nx\n```"),
    ],
)
def test_list_that_goes_on_after_a_block_is_not_shown_as_code(lead, block):
    inner = indent(f"- b\n\n{indent(block, '  ')}\n\n  **c** 2*3\n- **d**\n  - **e**", "   ")
    markdown = indent(f"1. a\n{inner}\n2. **f**", lead, lambda line: True)
    found = seen(markdown)
    assert [text for style, text in found["styles"] if style == "bold"] == list("cdef")
    assert found["text"].endswith("c 2*3\nd\ne\nf")
    assert '<ol start="2">' in PARSER.render(card_markdown(markdown))


def test_line_break_in_a_cell_is_one_unless_it_is_the_subject():
    html = PARSER.render(card_markdown("|a|b|c|\n|-|-|-|\n|x<br>y<br/>z|`x<br>y`|<br>|"))
    assert "<td>x<br>y<br>z</td>" in html and html.count("&lt;br&gt;") == 2


def test_settings_take_the_original_keys_with_safe_defaults():
    def read(**keys):
        return FeishuSettings.model_validate({"appId": "cli_1", "appSecret": "s"} | keys)

    assert (read().dm_policy, read().domain) == ("pairing", "https://open.feishu.cn")
    assert read(domain="Lark").domain == "https://open.larksuite.com"
    assert read(streamMode="cardkit").stream_mode == "partial"
    assert read(streamingEnabled=False).stream_mode == "off"
    with pytest.raises(ValidationError, match='"feishu", "lark"'):
        read(domain="open.feishu.cn")
    with pytest.raises(ValidationError, match="set appId and appSecret"):
        read(appSecret=None)
