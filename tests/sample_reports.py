"""A report with everything that is hard to lay out, in English and in Chinese."""

from io import BytesIO

import docx
import pypdfium2

from pi_gateway.plugins.reports.document import (
    Chart,
    Document,
    Part,
    Reference,
    Series,
    StandingCount,
)
from pi_gateway.plugins.reports.standings import HEADING, WORDING

ADDRESS = "https://example.org/" + "storage-market/" * 7 + "report?year=2024&format=full"
FORMULAS = [
    r"\mathrm{LCOS} = \frac{C_0 + \sum_{t=1}^{n} O_t (1+r)^{-t}}{\sum_{t=1}^{n} E_t}",
    r"\hat\sigma = \sqrt{\frac{1}{n}\left(\bar x - \mu\right)^2} + \sqrt[3]{y} + f'(x) - \vec v",
    r"p(x) = \begin{cases} 0 & x<a \\ 5% & \text{otherwise 否则} \end{cases}",
    r"\begin{align} a &= \int_0^\infty e^{-x}\,dx \\ &= \lim_{n\to\infty} \sin x \end{align}",
    r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} \binom{n}{k} \underbrace{a+b}_{\mathbb{R}}"
    r" \overline{AB} \boxed{x=1} \cancel{y} \left. g \right|_0^1 {}^{14}C",
    r"增长率 = \frac{收入}{成本} \times 100\%",
]


def series(name, *written):
    values = [float(each.replace(",", "").rstrip("%")) if each else None for each in written]
    return Series(name=name, values=values, written=list(written))


def cite(number):
    return rf"[\[{number}\]](#ref-{number})"


def table(*rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in lines)


def sample(language):
    def say(english, chinese):
        return chinese if language == "zh" else english

    good, _, uncited, unsupported, contradicted = (
        f"[{wording.mark(language)}](#standing-{name})" for name, wording in WORDING.items()
    )
    regions = say(
        ["Europe", "Americas", "Middle East, North Africa and Central Asia", "China"],
        ["欧洲", "美洲", "中东、北非及中亚地区（不含土耳其）", "中国"],
    )
    months = [
        say(f"{name} 2024", f"2024年{n}月")
        for n, name in enumerate(
            ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"], 1
        )
    ]
    prose = say(
        f"Storage grew by **42%** in *one year*.{cite(1)}{good} Cells cost between $5 and $10 less "
        f"than before.{cite(2)} Buyers expect more.{uncited} Prices will halve. {unsupported} "
        f"Europe's margin rose.{cite(2)} {contradicted} Each m² saves CO₂ at 10⁻³ of the cost.",
        f"**要点：**储能装机一年内增长了 42%。{cite(1)}{good}电芯价格下降了 $5 到 $10。{cite(2)}"
        f"买方“期待”更多。{uncited}价格还会*减半*。{unsupported}欧洲的利润率上升。{cite(2)}"
        f"{contradicted}每 m² 减少的 CO₂ 成本为 10⁻³。",
    )
    revenue = table(
        say(["Region", "Revenue ($ million)", "Note"], ["地区", "收入（百万美元）", "说明"]),
        [regions[0], f"412.5{cite(2)}{good}", say("Grid projects led. ", "电网项目领先。") * 7],
        [regions[1], f"1,098.0 {unsupported}", ADDRESS],
        [regions[2], "-7.2", r"$\Delta < 0$"],
    )
    wide = table(
        [say("Site", "站点"), *months[:11]],
        *([f"S{row}", *(f"{row * 104_729 * n:,}" for n in range(1, 12))] for row in range(1, 4)),
    )
    lists = say(
        "### Costs\n\n3. Cells, at `$78/kWh`\n   - Cathodes\n4. Installation\n\n> It is missing.",
        "### 成本\n\n3. 电芯，`$78/kWh`\n   - 正极\n4. 安装\n\n> 储能是缺失的一环。",
    )
    inline = say(r"With $E = mc^2$ and \(a_i < b\), but ", r"其中 $E = mc^2$，\(a_i < b\)，而 ")
    maths = [inline + r"$\unknown{x}$", *(f"$${each}$$" for each in FORMULAS)]
    margins = [
        series("2023", "12.5%", "8.0%", "-3.1%", "21%"),
        series("2024", "9.9%", "", "-7.2%", "24%"),
    ]
    output = [
        series(
            name, *("" if n == 5 + row else f"{900 + row * 310 + n * n * 9:,}" for n in range(12))
        )
        for row, name in enumerate(regions)
    ]
    prices = [series(say("Price", "价格"), "137", "151", "139", "115")]
    charts = [
        Chart(kind=kind, title=title, labels=labels, series=values, references=[1, 2])
        for kind, title, labels, values in [
            ("bar", say("Margin (%)", "利润率（%）"), regions, margins),
            (
                "line",
                say("Price ($/kWh)", "价格（美元/千瓦时）"),
                ["2021", "2022", "2023", "2024"],
                prices,
            ),
            ("line", say("Output (MWh)", "产量（兆瓦时）"), months, output),
        ]
    ]
    return Document(
        title=say("Grid storage in 2024", "2024 年电网储能"),
        language=language,
        notes=[say("One file was skipped.", "跳过了一个文件。")],
        tally=say("1 supported · 1 uncited · 1 contradicted", "有依据 1 · 未引用 1 · 与资料矛盾 1"),
        contents_heading=say("Contents", "目录"),
        parts=[
            Part(
                anchor="market",
                heading=say("1. Market", "1. 市场"),
                markdown="\n\n".join([prose, revenue, lists, wide]),
                warnings=[say("One statement is unsupported.", "有一项陈述未证实。")],
                charts=charts,
            ),
            Part(anchor="method", heading=say("2. Method", "2. 方法"), markdown="\n\n".join(maths)),
        ],
        references_heading=say("References", "参考来源"),
        references=[
            Reference(
                number=1,
                source="outlook.pdf",
                place=say("page 3", "第 3 页"),
                author="Energy Agency",
                date="2024-05-01",
                url=ADDRESS,
                quotation="Installed storage grew by 42% in one year, led by grid projects.",
            ),
            Reference(
                number=2,
                source="sales.xlsx",
                place="",
                url="",
                quotation="Region: Europe; Revenue ($ million): 412.5",
            ),
        ],
        standings_heading=HEADING(language),
        standings=[
            StandingCount(name=name, count=1, **{k: v(language) for k, v in each._asdict().items()})
            for name, each in WORDING.items()
        ],
        about_heading=say("About this report", "关于本报告"),
        about=[(say("Words", "字数"), "1,204")],
        metadata={},
    )


def text_of(data, format):
    if format == "pdf":
        return "\n".join(
            page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(data)
        )
    if format == "docx":
        return "".join(docx.Document(BytesIO(data)).element.xpath("//w:t/text()"))
    return data.decode()
