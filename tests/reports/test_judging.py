"""What a report says about its own sentences, through the daemon."""

import pytest
from report_client import TITLES, Report, roles_called, upload
from scripted_team import Team, verdict

pytestmark = pytest.mark.fast

MERGER = "The regulator approved the merger of the backups, storage and network units in March."
RESULTS = [{"title": "News", "content": MERGER, "author": "Staff", "date": "2019-07-31"}]
CITED = '[1: "approved the merger of"]'
TRUE, FALSE = "The regulator cleared the deal", "The shareholders cleared the deal"


def judging(spans):
    """An evaluator that supports the true sentence with each of ``spans`` in turn."""

    def evaluate(brief):
        span = spans[min(len(brief["to_fix"]), len(spans) - 1)]
        verdicts = [
            {"sentence": each["sentence"], "span": span, "verdict": "supported"}
            if TRUE in each["text"]
            else {"sentence": each["sentence"], "verdict": "unsupported"}
            for each in brief["sentences"]
        ]
        return {**verdict(0.9), "verdicts": verdicts}

    return evaluate


def written(gateway, topic="Our systems", **order):
    report = Report(gateway, topic, **(order or {"search_results": RESULTS}))
    list(report.stream())
    return report


def counts(report):
    return {
        each["name"]: each["count"]
        for each in report.now()["document"]["standings"]
        if each["count"]
    }


@pytest.fixture
def team(gateway, model):
    model.script = team = Team(TITLES)
    team.write = lambda brief: f"{TRUE} {CITED}."
    gateway.start({"plugins": {"config": {"reports": {"maxRewrites": 1}}}})
    return team


def test_evaluator_without_verdicts_leaves_sentences_at_quotation_found(gateway, team):
    report = written(gateway)
    assert counts(report) == {"quoted": 3} and "✓](" not in "".join(report.texts())
    assert roles_called(team).count("evaluate") == 3


def test_sentence_that_the_model_refuses_goes_back_to_the_writer(gateway, team):
    team.evaluate = judging(["The regulator approved"])
    team.write = lambda brief: f"{TRUE if brief['to_fix'] else FALSE} {CITED}."
    report = written(gateway)
    assert FALSE in team.briefs("write", "Backups")[1]["to_fix"][0]
    assert team.briefs("write")[0]["available_content"][0]["date"] == "2019-07-31"
    gateway.stop()
    gateway.start()
    assert counts(report) == {"supported": 3}
    (reference,) = report.now()["document"]["references"]
    assert (reference["quotation"], reference["date"]) == (MERGER, "2019-07-31")
    assert "Supported 3 · Quotation found 0" in report.markdown()


@pytest.mark.parametrize(
    ("second", "standing"), [("The regulator approved", "supported"), ("made up again", "quoted")]
)
def test_span_that_is_not_in_the_source_goes_back_once(gateway, team, second, standing):
    team.evaluate = judging(["words made up", second])
    assert counts(written(gateway)) == {standing: 3}
    assert [len(each["to_fix"]) for each in team.briefs("evaluate", "Backups")] == [0, 1]


def test_introduction_and_summary_are_checked_and_never_given_what_failed(gateway, team):
    team.evaluate = judging(["The regulator approved"])
    team.write = lambda brief: f"{TRUE} {CITED}. {FALSE} {CITED}."
    team.frame = lambda brief: {
        "introduction": f"{TRUE} {CITED}. It was a surprise to all.",
        "summary": f"The deal went through {CITED}. It was worth $9 billion.",
    }
    report = written(gateway)
    first, second = team.briefs("frame")
    assert FALSE not in str(first) and CITED in first["sections"][0]["content"]
    assert "$9 billion" in second["to_fix"][0]
    assert counts(report) == {"supported": 4, "quoted": 1, "uncited": 1, "unsupported": 4}
    summary = report.now()["document"]["parts"][-1]
    assert summary["warnings"] and "billion [[unsupported]]" in summary["markdown"]


def test_chart_has_only_the_rows_that_are_cited_and_hold(gateway, team):
    rows = {"Backups": 10, "Storage": 20, "Network": 30, "Power": 40, "Cooling": 50}
    table = "Unit,Cost ($k)\n" + "".join(f"{name},{cost}\n" for name, cost in rows.items())
    said = {"Backups": 10, "Storage": 20, "Network": 30, "Power": 45}
    team.write = lambda brief: " ".join(
        f'{name} cost ${cost},000 [1: "Unit: {name}; Cost ($k)"].' for name, cost in said.items()
    )
    report = written(gateway, files=[upload("costs.csv", table)])
    (chart,) = report.now()["document"]["parts"][1]["charts"]
    assert (chart["labels"], chart["series"][0]["values"]) == (TITLES, [10, 20, 30])


def test_chinese_topic_finds_english_evidence_or_the_report_says_why_not(gateway, team):
    team.titles, team.chinese = ["监管", "合并", "部门"], True
    team.write = lambda brief: f"监管机构于3月批准了合并 {CITED}。"
    team.translate = lambda brief: {"queries": ["regulator merger"] * len(brief["queries"])}
    assert counts(written(gateway, "公司合并")) == {"quoted": 3}
    assert {each["language"] for each in team.briefs("translate")} == {"English"}

    team.translate = lambda brief: {"queries": brief["queries"]}
    assert "模型未能翻译搜索词" in written(gateway, "公司合并").markdown()


def test_sources_in_the_topics_language_cost_no_translation(gateway, team):
    written(gateway)
    assert "translate" not in roles_called(team)
