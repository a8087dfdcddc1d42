import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scripted_team import verdict as scored

from pi_gateway.core import as_html
from pi_gateway.plugins.reports.citations import check
from pi_gateway.plugins.reports.intents import plain_intent
from pi_gateway.plugins.reports.pieces import without_unfinished_mark
from pi_gateway.plugins.reports.prose import is_in, repeats, word_count
from pi_gateway.plugins.reports.roles import Evaluation, Verdict
from pi_gateway.plugins.reports.sources.passage import Passage

PASSAGES = {
    1: Passage(
        source="a",
        text="Sales were 12% higher in 2024, at 1,500,000 units.\n"
        "A recall is *unlikely to happen* soon. See https://example.com/r.",
    ),
    2: Passage(source="b", text="影像诊断的准确率达到 94.5%，覆盖 3 万名\n患者。不适合儿童使用。"),
}
SALES = '[1: "sales were 12% higher"]'


def shown(text):
    marks = {"unsupported": "[?]", "contradicted": "[?]"}
    return check(text, PASSAGES).body.render(lambda citation: f"[{citation.passage}]", marks.get)


def standings(text, passages=PASSAGES, **verdict):
    keys = [each.key for each in check(text, passages).statements] if verdict else []
    verdicts = {key: Verdict(sentence=1, **verdict) for key in keys}
    return [each.standing for each in check(text, passages, verdicts=verdicts).statements]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Sales rose 12 percent in 2024 {SALES}.", "Sales rose 12 percent in 2024[1]."),
        (f"It sold 1.5 million. {SALES} Next.", "It sold 1.5 million.[1] Next."),
        ("准确率为94.5％，涉及30000人【2：“覆盖3万名患者”】。", "准确率为94.5％，涉及30000人[2]。"),
        ('Safe [1: "A recall is unlikely to happen."]!', "Safe[1]!"),
        (f"## Sources\nThey grew {SALES}.", "### Sources\nThey grew[1]."),
        ("Call `f[x](y)`.", "Call `f[x](y)`."),
        (f"Up!{SALES}", "Up! [1]"),
        ("1. There are 3 reasons, see `a[7]`.", "1. There are 3 reasons, see `a[7]`."),
        ("Read [it](https://example.com/r).", "Read it (<https://example.com/r>)."),
    ],
)
def test_what_the_passages_bear_out_stands(text, expected):
    assert (shown(text), check(text, PASSAGES).faults) == (expected, [])


@pytest.mark.parametrize(
    "text",
    [
        'It fell [1: "sales were much lower"].',
        'It will [1: "likely to happen soon"].',
        'Wrong place [2: "sales were 12% higher"].',
        'No such passage [9: "sales were 12% higher"].',
        "No quotation [1].",
        'Too little [1: "in"].',
        f"Sales rose 21% {SALES}.",
        f"It sold 12 units {SALES}.",
        f"It sold 1.5 billion {SALES}.",
        f"Sales rose forty percent {SALES}.",
        f"Accuracy is 94.5% {SALES}.",
        f"It rose 94.5% in the U.S. market {SALES}.",
        f"It sold five hundred units {SALES}.",
        f"It sold a billion {SALES}.",
        f"It sold forty units {SALES}.",
        f"It took three days {SALES}.",
        "保留七天。",
        '有五百名患者[2: "覆盖 3 万名患者"]。',
        '儿童可用[2: "适合儿童使用"]。',
        'It fell [Passage 1: "sales were much lower"].',
        'It fell [1: "sales were\nmuch lower"].',
        "It fell \\[1\\].",
        "下降了［1］。",
        '增长了百分之五十[2: "覆盖 3 万名患者"]。',
        "Uncited, it rose 77%.",
        f'The chief said "we have never been so happy with our results" {SALES}.',
    ],
)
def test_false_quotation_or_figure_is_marked_and_not_cited(text):
    found = check(text, PASSAGES)
    assert found.faults and not found.citations and shown(text).count("[?]") == 1


def test_models_own_links_references_and_html_do_not_reach_the_document():
    text = (
        "## Sub\nSee [this](https://evil.example/x), www.evil.example and "
        "![a](https://example.com/r) "
        "[\\[1\\]](#ref-1) <img src=x>\n\n"
        "**References**\n1. Smith (2020)\n\n[1]: https://evil.example"
    )
    html = as_html(shown(text))
    assert html.startswith("<h3>Sub") and not any(
        s in html for s in ("evil", "<a", "<img", "Smith")
    )


@pytest.mark.parametrize(
    "text",
    [
        "`` ` ``[x](//made.example) `a`",
        "\\`[x](https://made.example) [\\[1\\]](#ref-1)`",
        "$a <img src=//made.example> [x](//made.example) \\pi$",
        "|a|b|\n|-|-|\n|`x|<https://made.example>`|",
        "[✓]www.made.example(#standing-supported) and [✓][9](x)(#standing-supported)",
        "See [b].\n\n> [b]: //made.example",
    ],
)
def test_what_only_looks_like_code_hides_no_link(text):
    assert "<a " not in MarkdownIt().enable("table").render(shown(text))


def test_each_factual_sentence_has_one_standing_and_the_rest_have_none():
    text = (
        "### Results in brief\n\nThis section reviews the year. What changed?\n\n"
        f"Sales rose 12% {SALES}. The chief was pleased with that. Sales fell 12% {SALES}. "
        "Costs rose 77%.\n\nThese were the main causes:\n\n- **Prices**\n- The weather was mild."
    )
    assert standings(text) == ["quoted", "uncited", "contradicted", "unsupported", "uncited"]


def test_citation_is_of_the_whole_source_sentence():
    (citation,) = check(f"Sales rose {SALES}.", PASSAGES).citations
    assert citation.sentences == ("Sales were 12% higher in 2024, at 1,500,000 units.",)


def test_table_row_is_one_statement_with_its_headers_unit_and_its_label_inside():
    rows = ["Region: Europe; Sales ($m): 412", "Region: Asia; Sales ($m): 88"]
    passages = {1: Passage(source="a", text="\n\n".join(rows))}
    text = (
        "| Region | Sales ($ billion) |\n|---|--:|\n"
        f'| Europe | 0.41 [1: "{rows[0]}"] |\n| Asia | 0.088 [1: "{rows[1]}"] |\n'
        f'| Total | 0.5 |\n| Africa | 0.3 |\n| Asia | 88 [1: "{rows[1]}"] |'
    )
    found = ["quoted", "quoted", "uncited", "unsupported", "contradicted"]
    assert standings(text, passages) == found
    page = as_html(check(text, passages).body.render(lambda citation: "", lambda name: name))
    assert re.findall(r"\d (\w+)</td>", page) == found


@pytest.mark.parametrize(
    ("verdict", "span", "standing"),
    [
        ("supported", "Sales were 12% higher in 2024", "supported"),
        ("supported", "sales were much higher", "quoted"),
        ("supported", "", "quoted"),
        ("supported", "A recall is", "quoted"),
        ("supported", "准确率达到 94.5%", "quoted"),
        ("supported", "to happen soon", "quoted"),
        ("not_factual", "", "quoted"),
        ("unsupported", "", "unsupported"),
        ("contradicted", "准确率达到 94.5%", "contradicted"),
        ("contradicted", "sales were much lower", "unsupported"),
    ],
)
def test_verdict_counts_only_as_far_as_its_span_is_found(verdict, span, standing):
    assert standings(f"Sales rose {SALES}.", verdict=verdict, span=span) == [standing]


def test_no_verdict_overrules_code_or_hides_a_figure():
    yes = {"verdict": "supported", "span": "sales were 12% higher"}
    assert standings(f"Sales fell 12% {SALES}.", **yes) == ["contradicted"]
    assert standings("Sales rose by 12%.", **yes) == ["uncited"]
    assert standings("Sales rose by 12%.", verdict="not_factual") == ["uncited"]
    assert standings("That is worth a look.", verdict="not_factual") == []


@pytest.mark.parametrize("verdicts", [None, "all fine", [7, {"sentence": 1, "verdict": "yes"}]])
def test_malformed_verdicts_leave_the_scores_usable(verdicts):
    answer = Evaluation.model_validate({**scored(0.8), "verdicts": verdicts})
    assert (answer.confidence, answer.verdicts) == (0.8, [])


def test_model_cannot_write_the_mark_of_support_itself():
    assert "✓" not in shown(f"Sales rose {SALES} ✓. They grew {SALES}. **✓** Fraud [**1**]  ✓")
    assert "| ✓ |" in shown("| A | B |\n|-|-|\n| Sync | ✓ |")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f"Sales fell 12%.\n{SALES}", ["contradicted"]),
        (f"Sales at Acme Corp. (the parent)\nrose by 12% {SALES}.", ["quoted"]),
        ('Sales rose [1: "sales were 12% higher"; 1: "at 1,500,000 units"].', ["quoted"]),
        (f"一、区域表现\n\n（1）销售额增长12%{SALES}。", ["quoted"]),
        ("Profits doubled.\n\n公司倒闭。\n\n- **Acme was convicted of fraud**", ["uncited"] * 3),
        ("The sources do not say why, but Acme bribed officials.", ["uncited"]),
        ("### Sources\n\nAcme buys from three mills.", ["uncited"]),
        ("Scores lie in [0, 1] for all of them.", ["uncited"]),
        (f"Churn was `45%` {SALES}. It was $45$ percent {SALES}.", ["unsupported"] * 2),
    ],
)
def test_sentences_are_found_however_they_are_laid_out(text, found):
    assert standings(text) == found


def test_total_of_a_long_and_wide_table_follows_from_its_cited_rows():
    rows = [f"Site: S{n}; A: {n}1; B: {n}2; C: {n}3; D: {n}4; E: {n}5" for n in range(1, 11)]
    text = "| Site | E |\n|-|-|\n" + "".join(
        f'| S{n} | {n}5 [1: "{row}"] |\n' for n, row in enumerate(rows, 1)
    )
    passages = {1: Passage(source="a", text="\n\n".join(rows))}
    assert standings(text + "| Total | 600 |", passages) == ["quoted"] * 10 + ["uncited"]
    assert standings(text + "| Total | 610 |", passages)[-1] == "unsupported"


def test_judge_is_shown_a_sentences_code_so_that_no_verdict_fits_another_command():
    one, other = check(f"Run `ls` {SALES}. Run `rm` {SALES}.", PASSAGES).statements
    assert "`rm`" in other.words and one.key != other.key


def test_row_is_not_taken_for_one_in_another_passage_of_its_table():
    rows = ["Region: Europe; Sales: 120", "Region: Asia; Sales: 60"]
    passages = {n: Passage(source="a", text=row) for n, row in enumerate(rows, 1)}
    text = 'Europe sold 120 [1: "Region: Europe"]. Asia sold 120 [1: "Region: Europe"].'
    assert standings(text, passages) == ["quoted", "unsupported"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("So $x[1] < y^2$ holds.", r"So $x[1] \lt y^2$ holds."),
        ("$$\nr = \\frac{a}{2} \\times 100\n$$", r"$$ r = \frac{a}{2} \times 100 $$"),
        ("CO<sub>2</sub> per m<sup>2</sup> on the 1<sup>st</sup>", "CO₂ per m² on the 1st"),
        ("So $g = 7.7\\%$ holds.", "So $g = 7.7\\%$ holds [?]."),
        (f"It cost $5 {SALES} or $6.", "It cost $5 or $6 [?]."),
        ('```mermaid\npie\n"A": 77\n```', '```mermaid\npie\n"A": 77\n```\n\n [?]'),
    ],
)
def test_formulas_and_diagrams_are_kept_and_their_figures_checked(text, expected):
    assert shown(text) == expected


def test_long_chinese_name_in_quotation_marks_is_no_quotation():
    assert standings("该院加入了“国家人工智能医学影像创新联盟”。") == ["uncited"]
    assert standings("院长说：“效果很好，我们都非常满意”。") == ["unsupported"]


def test_bracket_that_is_no_citation_keeps_the_text_after_it():
    text = "Scores lie in [0, 1) for all of them."
    assert without_unfinished_mark(text) == text


@given(
    st.lists(
        st.sampled_from(
            [
                SALES,
                "[1",
                ': "',
                '"]',
                "]",
                "`",
                "```\n",
                ". ",
                "\n",
                "5%",
                "(x)",
                "\U000f0001",
                "好。",
            ]
        )
    ).map("".join)
)
def test_every_citation_that_stands_is_a_real_one(text):
    found = check(text, PASSAGES)
    cited = [citation for each in found.statements for citation in each.citations]
    assert found.body.render(lambda citation: "✓", lambda standing: "").count("✓") == len(cited)
    assert all("Sales were 12% higher" in each.sentences[0] for each in cited)


@given(st.integers(5, 30))
def test_mark_that_is_still_streaming_is_hidden(length):
    assert without_unfinished_mark(f"Up. {SALES}"[: min(length, len(SALES) + 3)]) == "Up."


def test_words_language_and_repetition_are_measured_in_both_languages():
    assert word_count("AI 医疗报告 isn't 1,500 words") == 8
    chinese, english = (
        "人工智能正在改变医疗行业的诊断方式和研发流程",
        "one two three four five six seven eight nine ten",
    )
    assert (
        is_in("zh", f"{chinese} Debian apt")
        and not is_in("zh", english)
        and not is_in("en", chinese)
    )
    assert repeats(chinese, f"如前所述，{chinese}") and not repeats(chinese, english)


@pytest.mark.parametrize(
    ("texts", "meaning"),
    [
        ("确认|开始写|确认，开始写吧|继续|OK|Go on", "continue"),
        ("跳到下一章|skip", "skip"),
        ("回到大纲|整体|结构|back to the outline", "outline"),
        ("先到这里|pause", "pause"),
        ("保存|保存草稿稍后继续|Save for later", "save"),
        ("生成Markdown文件|生成完整Markdown文件|导出当前|export as PDF", "export"),
        ("撤销|undo", "undo"),
        ("这里太长了|这里太长了，精简点|缩短|this is too long", "here condense 0"),
        ("加个案例|增加数据|add an example", "here add 0"),
        ("这段重新写|换个说法|重来|rewrite this", "here rewrite 0"),
        ("第三章写详细点|第3节不够详细|第３章多写点|expand chapter three", "number expand 3"),
        ("删除第十二章|remove section 12", "number remove 12"),
        ("删掉|不要这段", "here remove 0"),
        ("刚才那段精简|上面太长了|shorten the previous part", "previous condense 0"),
        ("开头重写|引言换个说法|rewrite the beginning", "first rewrite 0"),
        ("结论详细点|最后多写点|make the end longer", "last expand 0"),
    ],
)
def test_plain_commands_need_no_model(texts, meaning):
    for text in texts.split("|"):
        intent = plain_intent(text)
        edit = intent and f"{intent.target} {intent.change} {intent.number}"
        assert intent and (edit if intent.action == "edit" else intent.action) == meaning, text


@pytest.mark.parametrize(
    "text", ["不要删掉第三章", "删掉第二章的案例", "don't remove this", "继续吗？", "你好", "👍"]
)
def test_anything_more_is_free_text(text):
    assert plain_intent(text) is None
