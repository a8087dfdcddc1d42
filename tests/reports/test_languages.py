import pytest

from pi_gateway.plugins.reports.languages import are_in, language_in, languages_of
from pi_gateway.plugins.reports.sources.passage import Passage


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Region: Europe; Revenue: 120", "English"),
        (
            "The firm, known at home as 华为, sells phones in most of the world's markets.",
            "English",
        ),
        ("用 apt-get update 更新软件包列表", "Chinese"),
        ("パッケージの管理について説明します", "Japanese"),
        ("Der Umsatz ist im letzten Jahr gestiegen.", "German"),
        ("Les ventes ont augmenté dans tous les pays.", "French"),
        ("La empresa aumentó sus ventas en un 12% durante 2024.", "Spanish"),
        ("Выручка выросла на 12%", "Russian"),
        ("1250; 12.5", ""),
    ],
)
def test_language_of_a_text_is_named(text, language):
    assert language_in(text) == language


def test_one_small_source_counts_but_a_stray_passage_does_not():
    english = [Passage(source="big", text=f"Part {n} of the manual.") for n in range(500)]
    stray, own = (Passage(source=name, text="备份每晚运行。") for name in ("big", "small"))
    assert languages_of([stray, *english]) == ["English"]
    assert languages_of([*english, own]) == ["English", "Chinese"]


def test_translation_has_to_leave_no_query_in_its_old_script():
    assert are_in(["软件包", "Debian"], "Chinese") and not are_in(["packages"], "Chinese")
    assert are_in(["packages"], "English") and not are_in(["packages", "备份"], "English")
