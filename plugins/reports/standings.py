"""The five standings that a factual sentence can have, and how a report names them."""

from typing import Literal, NamedTuple

from ...core import Phrase

Standing = Literal["supported", "quoted", "uncited", "unsupported", "contradicted"]


class Wording(NamedTuple):
    """What a report calls a standing, the mark that follows such a sentence, and what it means."""

    label: Phrase
    mark: Phrase
    meaning: Phrase


HEADING = Phrase("How the statements were checked", "各项陈述的核对结果")
TALLY = Phrase("Statements: {counts}", "陈述：{counts}")
WORDING: dict[Standing, Wording] = {
    "supported": Wording(
        Phrase("Supported", "有依据"),
        Phrase("✓", "✓"),
        Phrase(
            "Code found its quotation and figures in the source, and the model judged that the "
            "source says the same.",
            "程序在资料中找到了引文和数字，模型也判定资料支持该说法。",
        ),
    ),
    "quoted": Wording(
        Phrase("Quotation found", "仅找到引文"),
        Phrase("", ""),
        Phrase(
            "It has a citation and no mark. Code found its quotation and figures in the source, "
            "but nothing confirmed that the source says the same.",
            "带引用而无标记。程序在资料中找到了引文和数字，但未确认资料支持该说法。",
        ),
    ),
    "uncited": Wording(
        Phrase("Uncited", "未引用"),
        Phrase("[uncited]", "[未引用]"),
        Phrase("It cites no source.", "没有引用任何资料。"),
    ),
    "unsupported": Wording(
        Phrase("Unsupported", "未证实"),
        Phrase("[unsupported]", "[未证实]"),
        Phrase(
            "Code or the model found that the sources do not bear it out.",
            "程序或模型发现资料不能证实该说法。",
        ),
    ),
    "contradicted": Wording(
        Phrase("Contradicted", "与资料矛盾"),
        Phrase("[contradicted]", "[与资料矛盾]"),
        Phrase(
            "Code or the model found that the cited source says otherwise.",
            "程序或模型发现所引资料的说法与此不符。",
        ),
    ),
}
