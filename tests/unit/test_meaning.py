"""Formatting never changes what an answer says."""

import html
import io
import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from platforms import discord_markup, feishu_cards, slack_blocks, telegram_markup
from rich.console import Console

from pi_gateway.core import Dialect, as_html, escaped
from pi_gateway.gateway.cli.terminal_markdown import for_terminal
from pi_gateway.plugins.discord.markup import DiscordMarkdown
from pi_gateway.plugins.feishu.markup import card_markdown
from pi_gateway.plugins.slack.markup import render
from pi_gateway.plugins.telegram.markup import TelegramHtml


def in_page(markdown):
    page = re.sub(r'<(?:ol start|li value)="(\d+)">', r"\1", as_html(markdown))
    return html.unescape(re.sub(r"<[^>]*>", "", page))


def in_terminal(markdown):
    console = Console(file=io.StringIO(), width=400, color_system=None)
    console.print(for_terminal(markdown))
    return console.file.getvalue()


def in_telegram(markdown):
    return telegram_markup.Entities(TelegramHtml().render(markdown)).text


def in_discord(markdown):
    return discord_markup.displayed(DiscordMarkdown().render(markdown))[0]


def in_slack(markdown):
    blocks = render(markdown, True, native=True).blocks
    return slack_blocks.read(blocks=json.dumps(blocks))["text"] if markdown else ""


def in_feishu(markdown):
    body = {"elements": [{"tag": "markdown", "content": card_markdown(markdown)}]}
    return feishu_cards.read_card({"schema": "2.0", "body": body})["text"]


RENDERERS = {
    "plain": Dialect().render,
    "page": in_page,
    "terminal": in_terminal,
    "telegram": in_telegram,
    "discord": in_discord,
    "slack": in_slack,
    "feishu": in_feishu,
}
"""Each takes Markdown, and returns the text that a person sees."""

every_renderer = pytest.mark.parametrize("show", RENDERERS.values(), ids=RENDERERS)


class Tagged(Dialect):
    def bold(self, inner):
        return f"<b>{inner}</b>"

    def italic(self, inner):
        return f"<i>{inner}</i>"

    def struck(self, inner):
        return f"<s>{inner}</s>"

    def code(self, text):
        return f"<c>{text}</c>"

    def heading(self, inner, level):
        return f"<h>{inner}</h>"

    def quote(self, inner):
        return f"<q>{inner}</q>"


LITERAL = r"""
2*3*4 = 24
长*宽*高
体积=长*宽*高，面积=长*宽
(a+b)*(c+d)*(e+f)
x**2 + y**2
(a+b)**(n) + (c)**(m)
长**2 + 宽**2
a*b*c and a**b**c
138****5678 和 139****1234
收件人：张**，电话：138**，地址：北京**路
地址：北京**路，电话：138**
张**、李**、王**
张**, 李**
f**k and s**t
*.py and *.js
*.py,*.js,test_*
*.py、*.js和*.ts
*.*
**/*.ts
src/**/*.ts and lib/**/*.js
**/node_modules/**
*args, **kwargs
def f(*args,**kwargs): return g(*args)*2
COUNT(*), SUM(*)
"*" or "*"
/*note*/
a.*b.*c
pkg/__init__.py
__init__
__name__ == "__main__"
obj.__dict__ and __dirname
_private_name_
/_next_/ and a_b_c
^_^ -_- ^_^
¯\_(ツ)_/¯
a~~b~~c
你好呀~~今天过得怎么样~~
好的~~3点见~~
hi~~there~~
1~~5 or 6~~9
~/a and ~/b
C:\Users\ana\.ssh
C:\_build
C:\My Files\_old
C:\फ़ाइल\*.txt
C:\logs\*.txt and D:\x\*.log
C:\Users\<name>\__pycache__\
..\..\src
src\__init__.py
docs\_build and .\_old\_new
logs\*.txt, build\* and logs\*old.txt
src\**\*.cs
%USERPROFILE%\_vimrc and %TEMP%\~a
app\[id] and Users\<name>
grep 'a\|b' f
grep '\(foo\)' f
grep '\(a\)' f
\(foo|bar\)
\\nas\share
\\nas
\\?\C:\x
^\d+\.\d+$
^\[.*\]$
example\.com
s/\(a\)/\1/
\(\d+\)
"say \"hi\""
echo \$HOME
https://example.com/?a=1&copy;=2&amp;b=3
https://example.com/_a_/*b*/c
calls[name](x)
[a-z](foo|bar)
<host:port> and <std::string>
prices: $$ or $$$
$$ to $$, and $$a $$b
$5 and $10
$5-$10, or 20$
$HOME/$USER and $a_$b
${a}/${b} $(x)$(y) $$
$\int_\Omega f_{q} * g_{q} \, \mathcal{D}$
\(\hat{x}_1 * y_1 * z\)
$2^10$
$5 (US$) and $END$
char *a, char** b
""".strip().split("\n")

LITERAL_LINES = [
    "- old\n+ new",
    "10\n- 3\n= 7",
    "+ 5",
    "* * * * * backup",
    "* * * * *",
    "-",
    "#",
    "# of items: 5",
    ">= 3",
    ">5 items",
    ">>> 1 + 1",
    "007. Bond",
    "5. Ana\n5. Bo",
    "x\n=\ny",
    "~~~ hello ~~~",
    "docker run \\\n-it",
    "$$\n\\hat{a}\n- b \\\\\n$$",
]


@pytest.mark.parametrize("text", LITERAL + LITERAL_LINES)
def test_what_only_looks_like_markup_stays(text):
    assert Tagged().render(f"{text}\n\n**b**") == f"{text}\n\n<b>b</b>"


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        (
            "**a** *b* _c_ __d e__ ~~f~~ ***g***",
            "<b>a</b> <i>b</i> <i>c</i> <b>d e</b> <s>f</s> <i><b>g</b></i>",
        ),
        ("这是**重点**内容，共**2**个", "这是<b>重点</b>内容，共<b>2</b>个"),
        ("这是*重点*。*注意*安全", "这是<i>重点</i>。<i>注意</i>安全"),
        ("原价~~100~~现价", "原价<s>100</s>现价"),
        ("นี่คือ**สำคัญ**มาก", "นี่คือ<b>สำคัญ</b>มาก"),
        ("**A**pple, habl**o**, **API**s", "<b>A</b>pple, habl<b>o</b>, <b>API</b>s"),
        ("**yes**/**no**, *a*/*b*", "<b>yes</b>/<b>no</b>, <i>a</i>/<i>b</i>"),
        ("**/help**, **src/**, **.env**", "<b>/help</b>, <b>src/</b>, <b>.env</b>"),
        ("**2*3*4** and **use 2**3 here**", "<b>2*3*4</b> and <b>use 2**3 here</b>"),
        (r"*see *.py,*.js or \s*\d here*", r"<i>see *.py,*.js or \s*\d here</i>"),
        ("**__init__** **C:\\dir\\**", "<b>__init__</b> <b>C:\\dir\\</b>"),
        ("**a *b*** and ***c** d*", "<b>a <i>b</i></b> and <i><b>c</b> d</i>"),
        ("*a* **A* search** **R_*:**", "<i>a</i> <b>A* search</b> <b>R_*:</b>"),
        ("a)**Bold** [1]**Too**", "a)<b>Bold</b> [1]<b>Too</b>"),
        ("⚠️**Note:**text", "⚠️<b>Note:</b>text"),
        ("**https://example.com/a**", "<b>https://example.com/a</b>"),
        (r"\*a\* \_b\_ \$5 \[1\] \# &lt;", "*a* _b_ $5 [1] # <"),
        (r"2\*3\*4 \_\_init\_\_ a\[0\] 5\~9", "2*3*4 __init__ a[0] 5~9"),
        (r"**docs\_build** **src\** **a\***", r"<b>docs\_build</b> <b>src\</b> <b>a*</b>"),
        ("~~周二~~周三，~~旧的~~。", "<s>周二</s>周三，<s>旧的</s>。"),
        ("他说**“好”**，请**先备份，再删除**。", "他说<b>“好”</b>，请<b>先备份，再删除</b>。"),
        (r"$$ a - b $$, $$x$$, \(xy\), \(ABC\), \(sin(x)\)", "a - b, x, xy, ABC, sin(x)"),
        ("1\\. a", "1. a"),
        ("1. a\n1. b\n\t+ c", "1. a\n2. b\n   • c"),
        ("- > 100 ms", "• > 100 ms"),
        ("## Issue #\n## Two ##", "<h>Issue #</h>\n\n<h>Two</h>"),
        ("Title\n===\na\nb\n---", "<h>Title</h>\n\na\nb\n\n———"),
        ("```print(1)\nx\n```", "print(1)\nx"),
        ("[a](/home/安娜/b_c.py)", "a (/home/安娜/b_c.py)"),
        ("[a](<file:///My Files/é.txt>)", "a (file:///My Files/é.txt)"),
        (r"[a](C:\Users\ana\.ssh)", r"a (C:\Users\ana\.ssh)"),
        ("[`a.py`](a.py) [b.py](b.py:12)", "<c>a.py</c> b.py (b.py:12)"),
        ("[a](mailto:安@例子.cn) <a@b.org>", "a (mailto:安@例子.cn) a@b.org"),
        ("[a](https://b.org/文_(c)?d&copy;)", "a (https://b.org/文_(c)?d&copy;)"),
        ('[a](https://b.org "The title")', "a (https://b.org) (The title)"),
        (r"Wash $\rightarrow$ dry", "Wash → dry"),
        (r"\(x^2\), $a \times b$, $n$, $H_2O$", "x², a × b, n, H₂O"),
        (r"$\frac{a+b}{2}$ $\frac{1}{2}x$ $\sqrt{2}$", "(a+b)/2 (1/2)x √2"),
        (r"$90^\circ$, $10^{-3}\,\text{kg}$, $5\%$", "90°, 10⁻³ kg, 5%"),
        ("So:\n\\[\nE = mc^2\n\\]", "So:\n\nE = mc²"),
        (r"`$\pi$` costs $5, $\pi$ $6", r"<c>$\pi$</c> costs $5, π $6"),
    ],
)
def test_real_markup_is_rendered(markdown, shown):
    assert Tagged().render(markdown) == shown


def test_page_and_terminal_keep_the_writers_numbers():
    assert '<li value="7">b' in as_html("3. a\n7. b")
    assert in_terminal("3. a\n7. b").split() == ["3", "a", "7", "b"]


def test_terminal_keeps_line_breaks_addresses_and_long_cells():
    lines = in_terminal("a\n[b](https://c.org/文) <d@e.org> ![f](https://g.org)").splitlines()
    assert list(map(str.strip, lines)) == ["a", "b (https://c.org/文) d@e.org f (https://g.org)"]
    assert in_terminal(f"|a|b|\n|-|-|\n|{'x' * 900}|y|").count("x") == 900


# The oracle: an answer is built from pieces, each a pair of its Markdown and what it says.

names = st.sampled_from(["a", "n", "src", "Ana", "x1", "42", "长", "数量", "é", "फ़ाइल"])
ascii_names = st.sampled_from(["a", "src", "init", "x1"])


def shaped(parts, *shapes):
    return st.builds(str.format, st.sampled_from(shapes), parts, parts, parts)


literals = st.one_of(
    shaped(names, "{}*{}*{}", "({}+{})*({}-1)*2", "{}_{}_{}", "{} * {} * {}", "*.{},*.{}"),
    shaped(names, r"C:\{}\.{}", r"C:\_{}\*.{}", r"\\{}\{}", r"..\{}\_{}", "~/{}/~{}"),
    shaped(names, r"{}\_{}", r"{}\__{}__.py", r"{}\*.{}", r"%{}%\_{}"),
    shaped(ascii_names, "{}**2+{}**2", "**/*.{}", "{}/**/{}/**/*.{}", "{}~~{}~~{}", "*args"),
    shaped(ascii_names, "__{}__", "{}/__{}__.py", "{}.__{}__()", "{}[{}]({})", "<{}:{}>", "${}"),
    shaped(ascii_names, r"^{}\.\d+$", r"\[{}\]\s*\*", "https://{}.org/_{}_/?b&copy;={}", "$5"),
)
words = names.map(lambda name: (name, name))
pieces = words | literals.map(lambda text: (text, text))


def joined(pairs, separator):
    return tuple(separator.join(each) for each in zip(*pairs, strict=True))


@st.composite
def styled(draw):
    mark = draw(st.sampled_from(["**", "*", "_", "~~", "***"]))
    markdown, says = joined([draw(words), *draw(st.lists(pieces, max_size=2)), draw(words)], " ")
    return mark + markdown + mark, says


spans = st.one_of(
    pieces,
    styled(),
    literals.map(lambda text: (f"`{text}`", text)),
    names.map(lambda name: (f"这是**{name}**内容", f"这是{name}内容")),
    names.map(lambda name: (f"[{name}](/home/{name}/_b_.md)", f"{name} (/home/{name}/_b_.md)")),
)
lines = st.lists(spans, min_size=1, max_size=4).map(lambda pairs: joined(pairs, " "))
BLOCKS = ["{}", "{}", "## {}", "- {}", "1. {}", "> {}", "| {} |\n|---|\n| . |"]
blocks = st.builds(
    lambda form, line: (form.format(line[0]), line[1]), st.sampled_from(BLOCKS), lines
)
answers = st.lists(blocks, min_size=1, max_size=3).map(lambda pairs: joined(pairs, "\n\n"))


def holds_in_order(shown, wanted):
    rest = iter(shown)
    return all(character in rest for character in wanted if not character.isspace())


@every_renderer
@settings(max_examples=120)
@given(answers)
def test_markup_goes_and_every_other_character_stays(show, answer):
    markdown, says = answer
    shown = show(markdown)
    assert holds_in_order(shown, says)
    assert [shown.count(mark) for mark in "*_~`\\"] == [says.count(mark) for mark in "*_~`\\"]


MARKS = [*"*_~`\\[]()<>#|-+=!&;$^{}\"'.:/ \n", "**", "__", "~~", "](", "\n\n", "C:\\", "\\\\"]
scraps = st.lists(st.sampled_from([*MARKS, "a", "nas", "5", "字", "文"]), max_size=20).map("".join)


@every_renderer
@settings(max_examples=120)
@given(scraps)
@example('[a](/文 "字")')
@example("~~~ 文 字")
def test_no_arrangement_of_marks_loses_a_word(show, markdown):
    assert holds_in_order(show(markdown), re.findall("[字文]", markdown))


HARD_TO_ESCAPE = [r"\nas", "C:_a", "$x^2$", "[ x ]", "- a", "-- -", "# a", "a_b", "a__b", "*a b*"]


@every_renderer
@settings(max_examples=120)
@given(scraps | st.sampled_from(LITERAL + HARD_TO_ESCAPE))
def test_escaped_text_is_shown_as_it_was(show, text):
    if not re.match(r"\s*\d+[.)]", text):  # An outline's numbered line is meant to be a list.
        assert show(escaped(text)).split() == text.split()
    assert show(f"**Job:** ({escaped(text)})").split() == f"Job: ({' '.join(text.split())})".split()


def test_escaping_leaves_an_ordinary_name_readable():
    assert escaped("my_file_2.py") == "my_file_2.py"
