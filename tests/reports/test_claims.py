"""A sentence against the source that it quotes. The cases are model-labelled."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pi_gateway.plugins.reports.claims.compare import faults_of_cited
from pi_gateway.plugins.reports.claims.figures import figures_in
from pi_gateway.plugins.reports.claims.quotations import find_quotation, sentences_of
from pi_gateway.plugins.reports.rows import Cell, cells_of, row_text
from pi_gateway.plugins.reports.sources.passage import Passage

PROBES = Path(__file__).with_name("claim-probes.jsonl")
EUROPE = "Region: Europe; 2023 Revenue: 100; 2023 Profit: 10; 2024 Revenue: 120; 2024 Profit: 15"
ASIA = "Region: Asia; 2023 Revenue: 80; 2023 Profit: 8; 2024 Revenue: 60"


def faults(claim, source, *quotations, heading=""):
    passage = Passage(source="s", text=source, heading=heading)
    excerpts = tuple(find_quotation(each, passage, claim) for each in quotations or [source])
    return faults_of_cited(claim, excerpts)


def cases(text):
    """Read lines of sources, each followed by indented claims that are true (+) or false (-)."""
    source = ""
    for line in text.strip().splitlines():
        if line.startswith(" "):
            yield pytest.param(line.strip()[2:], source, line.strip()[0] == "+", id=line.strip())
        else:
            source = line


SENTENCES = """
Revenue fell 12% in 2024 to $4,312 million.
  + Revenue was down 12 percent, at $4.3bn.
  + 2024 saw a 12% drop in revenue.
  + Revenue was 12% lower.
  + Revenue changed by -12%.
  + Revenue was more than $4 billion.
  + 2024年收入下降12%，至43.12亿美元。
  + 收入约43亿美元。
  - Revenue was 12% higher.
  - Revenue saw a 12% increase.
  - Revenue changed by +12%.
  - Revenue grew to $4,312 million.
  - Revenue fell 12 percentage points.
  - Revenue fell 12% in 2023.
  - Revenue was €4,312 million.
  - Revenue was $4,312 thousand.
  - Revenue was $4,312.
  - Revenue was $4.4 billion.
  - Revenue was under $4 billion.
  - 收入增长了12%。
  - 收入为43.12亿元。
  - 收入为4.312亿美元。
Exports rose 5% while imports fell 3%.
  + Imports shrank by 3% as exports grew by 5%.
  - Exports fell 5% while imports rose 3%.
  - Imports rose 3%.
Growth slowed to 3.2% from 4.1%.
  + The economy grew 3.2%.
  + Growth was 0.9 percentage points lower.
  + Growth fell by 90 basis points.
  - Growth accelerated to 3.2%.
  - Growth rose by 0.9 percentage points.
  - Growth went from 3.2% to 4.1%.
Sales rose from 200 to 250 units.
  + Sales grew by 50 units.
  + Sales were up by a quarter.
  + 销量增长25%。
  - Sales fell by 25%.
  - Sales rose by 30%.
  - Sales fell to 250 units.
The company posted an operating loss of €1.2bn.
  + Operating income was -€1.2 billion.
  + It lost 1.2 billion euros.
  + 公司亏损12亿欧元。
  - It posted an operating profit of €1.2bn.
  - 公司盈利12亿欧元。
The temperature reached −15 °C overnight.
  + It was minus 15°C.
  + 气温降至零下15摄氏度。
  - It was 15°C.
  - It was -15°F.
Net income was $(45) million.
  + The net loss was $45 million.
  - Net income was $45 million.
The trade deficit was 8.1 billion dollars in Q2 2023.
  + In the second quarter of 2023 the deficit was $8.1bn.
  + 2023年第二季度逆差为81亿美元。
  - The trade surplus was $8.1 billion.
  - The deficit was $8.1 billion in Q3 2023.
The line is 42 km long and carries 1.2 million passengers a day.
  + It runs for 42 kilometres.
  + It is about 26 miles long.
  + It carries 1.2m passengers daily.
  + 线路全长42公里，每天运送120万人。
  - It is 42 miles long.
  - It is 42 m long.
  - It carries 1.2 million passengers a year.
The plant has a capacity of 1,500 MW.
  + Its capacity is 1.5 GW.
  + 装机容量为150万千瓦。
  - Its capacity is 1,500 MWh.
  - Its capacity is 1,500 kW.
Each disk holds 512 GB and the link runs at 100 Mbps.
  - Each disk holds 512 MB.
  - The link runs at 100 Gbps.
At least 30 people were hurt.
  + Thirty or more people were hurt.
  + 至少30人受伤。
  - At most 30 people were hurt.
  - 受伤人数不足30人。
Costs were between 5 and 7 million pounds.
  + Costs were £5m to £7m.
  + Costs were £5-7 million.
  - Costs were £5 billion.
The fee is 0.5% and the bank raised rates by 25 basis points.
  + Rates went up by 0.25 percentage points.
  - The bank cut rates by 25 basis points.
  - The bank raised rates by 25%.
  - The fee is 5%.
Staff numbered 250¹ at the end of the year.
  + It had 250 staff.
  - It had 2,501 staff.
Staff numbered 250 [note 1] and the dish held 10^6 cells.
  + The dish held a million cells.
  - The dish held 106 cells.
Umsatz: 1.234,5 Mio. EUR; Jahr: 2024
  + Revenue was €1,234.5 million in 2024.
The law took effect on 2021-03-03.
  + It took effect on March 3, 2021.
  + 该法于2021年3月生效。
  + 该法于二〇二一年三月三日生效。
  - It took effect on 4 March 2021.
  - It took effect in April 2021.
  - 该法于2021年5月生效。
公司2023年上半年营收为35.6亿元，同比增长12.3%，净利润同比下降4%。
  + Revenue in H1 2023 was RMB 3.56 billion, up 12.3%.
  + 营收超过35亿元。
  + 净利润下滑4%。
  - Revenue in H2 2023 was RMB 3.56 billion.
  - Revenue was RMB 35.6 billion.
  - 营收同比下降12.3%。
  - 净利润增长4%。
  - 营收为35.6万元。
销量由200万辆增至250万辆。
  + 销量增加50万辆。
  + 销量增长了25%。
  - 销量从250万辆降至200万辆。
  - 销量下降25%。
Of 400 patients, 120 recovered.
  + 30% of the patients recovered.
  - 40% of the patients recovered.
Turnout was 49.7% across the region.
  + Nearly half of the voters turned out.
  + Turnout was 50%.
  - Two thirds of the voters turned out.
  - Turnout was more than 50%.
Profit tripled in FY24.
  + Profit rose threefold in 2024.
  - Profit doubled in FY24.
The group runs five plants and employs 118 people.
  + There are 2 reasons why it runs 5 plants.
  - The group runs three plants.
  - It employs 120 people.
Prices rose sharply last year.
  + Prices increased sharply.
  - Prices fell sharply last year.
The board did not approve the plan, and sales rose.
  + The board rejected the plan.
  + Sales rose.
  - The board approved the plan.
It needs Python 3.11.2 or Windows 11.
  + It needs Python 3.11.
  - It needs Python 3.12.
  - It needs Windows 10.
The fund lost 7% in 2022, and GDP contracted by 0.3%.
  + GDP growth was -0.3%.
  - The fund gained 7%.
  - GDP growth was 0.3%.
Emissions were cut by 30% between 2010 and 2020.
  + Emissions dropped by almost a third in ten years.
The bridge opened before 1990, and the hall on Sept. 5, 2022.
  + The hall opened in Q3 2022.
  - The bridge opened after 1990.
Sales grew from 1 100 to 3 300.
  + Sales tripled.
  + 销量增长了2倍。
  - Sales doubled.
Sales doubled in the 1990s, when latency was 20 ms.
  + 20世纪90年代销量增长100%。
  - Latency was 20 s.
Q1: 10; Q2: 12; Q3: 15; Q4: 18
  + Full-year sales were 55.
  - Sales in the fourth quarter were 15.
Segment: Cloud; Sales (£'000): 2,500; Output, GWh: 45
  + Cloud sales were £2.5m.
  - Cloud sales were £2,500.
  - Cloud made 45 MWh.
Costs fell 8%, helping net income rise 15%, and imports fell 1.5%.
  + Lower costs lifted net income by 15%.
  + 成本下降带动净利润改善15%。
  + Rising exports offset a 1.5% import decline.
Unemployment fell to 3.9% in April from 4.2% in March.
  + Unemployment was 0.3 points lower in April.
  + It was 30 basis points higher in March than in April.
  - Unemployment fell by 3.9%.
Emissions must not exceed 95 g/km, and packs cost $115 per kWh.
  + The cap is 95 g/km.
  + 排放不得超过95克/公里。
  - Packs cost $115 per MWh.
  - Packs cost R$115.
Remote workers reported higher satisfaction than office workers.
  + Office workers reported lower satisfaction than remote workers.
Rates rose by 50 basis points in 2023, from 4% a year earlier.
  + Rates rose by half a percentage point, from 4% in 2022.
Segment: Cloud; Change (%): 30; Margin (%): -2.5
  + Cloud grew by 30%, and its margin was negative at 2.5%.
  - Cloud fell 30%.
Region: Europe; 2021: 100; 2022: 130; 2023: 160; 2024: 168
  + Sales rose 5% in 2024.
  + Sales have risen 68% since 2021.
  + Sales rose 60% from 2021 to 2023.
  - Sales rose 30% from 2023 to 2024.
  - Sales rose 68% in 2024.
Item: Revenue ($m); 2023: 100; 2024: 120
  + Revenue was $120 million in 2024.
  + Revenue rose 20%, from $100m to $120m.
  - Revenue was $120 billion in 2024.
  - Revenue was $120 million in 2023.
  - Revenue fell 20%.
Region: Europe; Revenue (€ thousands): 412; Change (%): -3.5; Staff: 2010
  + Europe took €412,000, down 3.5%.
  + Europe had 2,010 staff.
  - Europe took €412 million.
  - Europe took $412,000.
  - Europe grew 3.5%.
Ore: Iron; Price per tonne: 95; Fee/kg: 2.5; Price (Class B): 12; Cases per million: 31; Size (m): 7
  + Iron costs $95 a tonne, with a fee of $2.50.
  + Class B sells at $12.
  + Iron had 31 cases.
  + Its size is 7 metres.
Firm: Acme; Users (m): 4.2; Response times: 30
  + Acme has 4.2 million users, and answers in 30 ms.
Item: Cost of sales; 2024: (120)
  + The cost of sales was 120.
地区: 华东; 营业收入（万元）: 3200; 同比增长率: 8.5
  + 华东收入为0.32亿元，增长8.5%。
  + East China took 32 million yuan.
  - 华东收入为3200亿元。
  - 华东收入为3200元。
  - 华东收入下降8.5%。
region: north; revenue_usd: 1250; margin: 0.125
  + The north took $1,250 at a margin of 12.5%.
  - The north took €1,250.
"""


@pytest.mark.parametrize(("claim", "source", "is_true"), list(cases(SENTENCES)))
def test_figure_is_held_to_its_sign_direction_unit_and_period(claim, source, is_true):
    assert (not faults(claim, source)) == is_true, faults(claim, source)


@pytest.mark.parametrize(
    ("claim", "rows", "is_true"),
    [
        ("Europe's revenue was 120 in 2024.", [EUROPE], True),
        ("Europe's revenue rose from 100 in 2023 to 120 in 2024.", [EUROPE], True),
        ("Europe's revenue grew by 20% and its profit by 50%.", [EUROPE], True),
        ("Europe's margin was 12.5% in 2024.", [EUROPE], True),
        ("Asia's revenue fell by a quarter.", [ASIA], True),
        ("Together they took 180 in 2024.", [EUROPE, ASIA], True),
        ("Europe took 60 more than Asia in 2024.", [EUROPE, ASIA], True),
        ("Asia and Europe took 60 and 120 respectively in 2024.", [EUROPE, ASIA], True),
        ("On average they made 9 in 2023.", [EUROPE, ASIA], True),
        ("Region: Asia; 2023 Revenue: 80; 2024 Revenue: 60; Change: -25%", [ASIA], True),
        ("Asia's revenue was 120 in 2024.", [ASIA], False),
        ("Asia's revenue was 120 in 2024.", [EUROPE], False),
        ("Asia took 120 in 2024, and Europe took 60.", [EUROPE, ASIA], False),
        ("Europe's profit was 120 in 2024.", [EUROPE], False),
        ("Europe's revenue was 100 in 2024.", [EUROPE], False),
        ("Europe's revenue was 120 in 2023 and 100 in 2024.", [EUROPE], False),
        ("Asia's profit was 8 in 2024.", [ASIA], False),
        ("Asia's revenue rose by 25%.", [ASIA], False),
        ("Asia's revenue rose to 60.", [ASIA], False),
        ("Together they took 190 in 2024.", [EUROPE, ASIA], False),
        ("Region: Asia; 2023 Revenue: 60; 2024 Revenue: 80", [ASIA], False),
    ],
)
def test_figure_is_held_to_its_row_and_column(claim, rows, is_true):
    found = faults(claim, f"{EUROPE}\n\n{ASIA}", *rows)
    assert (not found) == is_true, found


@pytest.mark.parametrize(
    ("claim", "is_true"),
    [
        ("Europe took $412 million.", True),
        ("Europe had 90 staff.", True),
        ("Europe took $412.", False),
        ("Europe took $412 billion.", False),
    ],
)
def test_cell_takes_its_unit_from_the_caption(claim, is_true):
    row = "Region: Europe; Revenue: 412; Staff: 90"
    assert (not faults(claim, row, heading="Results (in millions of dollars)")) == is_true


def test_figure_from_another_sentence_of_the_passage_is_no_support():
    source = "Revenue grew in every market. Costs rose 12%."
    assert faults("Revenue rose 12%.", source, "Revenue grew in every market")


@pytest.mark.parametrize(
    ("source", "quotation", "is_cut"),
    [
        ("The regulator did not approve the merger.", "approve the merger", True),
        ("The regulator didn't, in the end.  It will never back the deal.", "back the deal", True),
        ("There is no evidence that the drug lowers risk.", "the drug lowers risk", True),
        ("Approval of the merger was not granted.", "Approval of the merger", True),
        ("It failed to meet its targets.", "meet its targets", True),
        ("监管机构没有批准这项并购。", "批准这项并购", True),
        ("该药不适合儿童使用。", "适合儿童使用", True),
        ("It did not expand, but profit was strong.", "profit was strong", False),
        ("It not only cut costs sharply but also grew.", "cut costs sharply", False),
        ("Despite no new products revenue grew well.", "revenue grew well", False),
        ("It works in adults not children.", "works in adults", False),
        ("不考虑并购因素产量增长。", "产量增长", False),
        ("Nobody came. The hall was shut.", "The hall was shut", False),
        ("公司不断扩大海外业务。", "扩大海外业务", False),
        ("未来将扩大海外业务。", "扩大海外业务", False),
    ],
)
def test_quotation_cut_from_its_negation_contradicts_the_source(source, quotation, is_cut):
    found = faults("It went ahead in the United States, 非常顺利.", source, quotation)
    assert [each.standing for each in found] == ["contradicted"] * is_cut
    assert not faults("It was not so.", source, quotation)


def test_excerpt_is_the_whole_sentence_that_fits_the_claim():
    text = "Dr. Lee says U.S. sales were 12% higher. In Asia, sales were 12% higher too."
    found = find_quotation("sales were 12% higher", Passage(source="s", text=text), "Asia grew")
    assert found.sentences == ("In Asia, sales were 12% higher too.",)


def test_probes_of_sign_unit_and_direction_and_hard_true_claims_are_all_right():
    probes = [json.loads(line) for line in PROBES.read_text().splitlines()]
    wrong = [
        each["claim"]
        for each in probes
        if bool(faults(each["claim"], each["evidence"])) == (each["label"] == "supported")
    ]
    # Code does not know who did what. That is for the model to judge.
    assert wrong == [
        "Activision acquired Microsoft for $69 billion",
        "Moderna reported revenue of $58 billion in 2023",
    ]


@pytest.mark.parametrize(
    ("words", "digits"),
    [
        ("two hundred and fifty-one", "251"),
        ("three hundred thousand", "300,000"),
        ("a million", "100万"),
        ("一千二百零五", "1205"),
        ("三万五", "35000"),
        ("两亿三千万", "230 million"),
        ("十五千克", "15 kg"),
        ("百分之三点五", "3,5 %"),
        ("1.5 × 10⁶", "1 500 000"),
    ],
)
def test_figure_is_the_same_however_it_is_written(words, digits):
    (one,), (other,) = figures_in(words), figures_in(digits)
    assert (one.value, one.unit) == (other.value, other.unit)


PIECES = (
    "1|0|12|2024|,|.|-|(|)|%|$|m| |: |; |^|e|万|十|点|年|月|Q3|May |to |from |rose |fell |total |"
    "half|²|½|٣|ſecond|one thırd|million|FY|/|average |of |。"
)
TEXTS = st.lists(st.sampled_from(PIECES.split("|")), min_size=1, max_size=14).map("".join)


@given(TEXTS, TEXTS)
def test_any_text_can_be_compared_and_agrees_with_itself(text, other):
    passage = Passage(source="s", text=text)
    for sentence in sentences_of(passage):
        if excerpt := find_quotation(sentence, passage, sentence):
            faults_of_cited(other, (excerpt,))
            assert faults_of_cited(" ".join(excerpt.sentences), (excerpt,)) == ()


@given(st.lists(st.tuples(st.text("ab:; 收", min_size=1), st.text("1:; 入")), min_size=2))
def test_row_keeps_each_value_with_its_column(pairs):
    cells = [Cell(f"x{name}x", f"1{value}1") for name, value in pairs]
    read = cells_of(row_text(cells))
    assert [each.value.count("1") for each in read] == [each.value.count("1") for each in cells]
