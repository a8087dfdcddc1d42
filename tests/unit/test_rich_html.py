"""Bare addresses and formulas in the HTML of the web chat."""

import html
import re
import time
from urllib.parse import unquote

import pytest

from pi_gateway.core import as_html, escaped
from pi_gateway.plugins.discord.markup import literal
from pi_gateway.plugins.slack.markup import render
from pi_gateway.plugins.webchat.markup import LONGEST_RENDERED, html_of

# Each address is between ⟦ and ⟧.
ADDRESSES = [
    "见⟦https://zh.wikipedia.org/wiki/北京_(消歧义)⟧。",
    "(see ⟦https://en.wikipedia.org/wiki/Python_(programming_language)⟧).",
    "⟦https://zh.wikipedia.org/wiki/C语言⟧，还有⟦https://a.example/卡拉OK机⟧",
    "访问⟦https://a.example/docs⟧了解更多，或⟦https://a.example⟧查看。",
    "⟦https://a.example/x⟧和⟦https://b.example/y⟧,然后",
    "⟦https://a.example/x⟧(官网)、⟦https://a.example/y⟧（备用）“⟦https://a.example/z⟧”",
    "下载⟦https://a.example/2024年1月报告.pdf⟧即可",
    "打开⟦http://localhost:3000/⟧查看效果",
    "⟦https://a.example/s?wd=天气&a[]=1#第一节⟧！",
    "⟦https://例子.example/文档/__init__.py⟧ [⟦http://[::1]:80/a⟧]",
    "⟦https://fr.wikipedia.org/wiki/L'été⟧, '⟦https://a.example/b_⟧'… ⟦https://a.example/c⟧🎉",
    "⟦https://web.archive.org/web/2020/https://a.example/x⟧.",
    "https:// and `https://a.example/code`",
]


@pytest.mark.parametrize("marked", ADDRESSES)
def test_a_bare_address_is_linked_whole_and_without_what_follows(marked):
    text, wanted = re.sub("[⟦⟧]", "", marked), re.findall("⟦(.*?)⟧", marked)
    links = re.findall(r'<a href="(.*?)">(.*?)</a>', html_of(text))
    assert [html.unescape(label) for _, label in links] == wanted
    paths = [unquote(html.unescape(url)).split("/")[3:] for url, _ in links]
    assert paths == [url.split("/")[3:] for url in wanted]
    in_slack = render(text, True).blocks[0]["elements"][0]["elements"]
    assert [unquote(each["url"]) for each in in_slack if each["type"] == "link"] == wanted


def test_discord_is_shown_where_an_address_ends_in_chinese_prose():
    assert literal("见https://a.example/文档/x了解") == "见<https://a.example/文档/x>了解"


def formulas_in(text):
    return [html.unescape(each) for each in re.findall('data-formula="([^"]*)"', html_of(text))]


@pytest.mark.parametrize(
    "formula",
    [
        *("$x$", "$ x^2 $", "$v_{total}$", "$ABC$", r"$\{1, 2\}$", r"\(a_1 * b_1 * c\)"),
        *(r"\[ \frac{a}{b} \]", "$$ 速度 = 路程 / 时间 $$", r'$\text{"<b>" 如果}$'),
        "$$\n\\begin{aligned}\na &= b \\\\\n- c &= d\n\\end{aligned}\n$$",
        "\\begin{align*}\na &= b \\\\\nc &= d\n\\end{align*}",
    ],
)
def test_a_formula_keeps_its_source_unless_it_is_quoted_text(formula):
    assert formulas_in(f"So:\n{formula}\nholds.") == [formula]
    assert formulas_in(escaped(formula)) == []
    assert "<span" not in as_html(formula)


@pytest.mark.parametrize(
    "text",
    [
        *("$5 and $10", "$5-$10", "5 $ or x^2 is 6 $", "价格$5，折后$4", "$$ or $$", "$END$"),
        *("$HOME/$USER", "${a}_${b}", "echo $a $b", "A=$x B=$y", "$ cd a^b $ ls", "`$x^2$`"),
        *(r"see \[1\]", r"grep '\(a^b\)'"),
    ],
)
def test_prices_and_shell_variables_are_no_formulas(text):
    assert html_of(text) == as_html(text)


def test_html_is_remembered_within_a_size_and_very_long_text_stays_plain():
    first = html_of("**a**")
    assert html_of("**a**") is first
    for letter in "bcde":
        html_of(letter * LONGEST_RENDERED)
    assert html_of("**a**") is not first
    long = "**<b>** " * LONGEST_RENDERED
    assert html_of(long) == f'<pre class="plain">{html.escape(long)}</pre>\n'


@pytest.mark.parametrize(
    "piece",
    ["http://a(", "http://a/", "http://a/=http://a)", "http://a/中", r"\begin{align} ", "$ a"],
)
def test_repetitive_text_is_rendered_quickly(piece):
    began = time.process_time()
    html_of(piece * (LONGEST_RENDERED // len(piece)))
    assert time.process_time() - began < 3
