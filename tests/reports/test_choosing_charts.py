from pi_gateway.plugins.reports.charts import CitedRow, charts_of
from pi_gateway.plugins.reports.sources.passage import Passage


def charts(*rows, heading="", said=""):
    passage = Passage(source="sales.csv", text="\n\n".join(rows), heading=heading)
    return charts_of(
        [CitedRow(row, passage, said or row, number) for number, row in enumerate(rows, 1)]
    )


def test_each_measure_of_the_cited_rows_is_a_chart_with_its_gaps_and_signs():
    revenue, profit = charts(
        "Region: Europe; 2023 Revenue ($m): 1,100; 2024 Revenue ($m): 1,200; Profit: (15)",
        "Region: Asia; 2024 Revenue ($m): 90; Profit: 9",
        "Region: Africa; 2023 Revenue ($m): 5; Profit: -1.5",
        "Region: Total; 2023 Revenue ($m): 1,105; Profit: -7.5",
    )
    assert (revenue.kind, revenue.title) == ("bar", "Revenue ($m)")
    assert (revenue.labels, revenue.references) == (["Europe", "Asia", "Africa"], [1, 2, 3])
    assert [(each.name, each.values, each.written) for each in revenue.series] == [
        ("2023", [1100, None, 5], ["1,100", "", "5"]),
        ("2024", [1200, 90, None], ["1,200", "90", ""]),
    ]
    assert profit.series[0].values == [-15, 9, -1.5]


def test_periods_run_in_order_of_time_down_a_table_or_across_it():
    (down,) = charts(
        *(f"年份: {year}; 收入（万元）: {year % 7}" for year in (2024, 2021, 2023, 2022))
    )
    (across,) = charts(
        "Item: Sales; Q1 2024: 3; Q2 2024: 4; Q3 2023: 1; Q4 2023: 2", heading="In $m"
    )
    assert (down.kind, down.labels) == ("line", ["2021", "2022", "2023", "2024"])
    assert (across.kind, across.series[0].values) == ("line", [1, 2, 3, 4])
    assert across.title == "Sales · In $m"


def test_what_a_chart_would_misrepresent_gets_none():
    assert not charts("Sales were 10, 20 and 30.", "Region: A; Sales: 1", "Region: B; Sales: 2")
    assert not charts("Item: A; Size: 5 GB", "Item: B; Size: 7 MB", "Item: C; Size: 9%")
    assert not charts(*(f"Region: Europe; Product: P{n}; Sales: {n}" for n in range(3)))
    assert not charts(*(f"Service: S{n}; Port: {n}" for n in range(3)))
    assert not charts(
        "A: a; Sales: $900m", "A: b; Sales: $1.2bn", "A: c; Sales: $8m", "A: d; Sales: $7m"
    )
    assert not charts("A: a; Umsatz: 1.250", "A: b; Umsatz: 980", "A: c; Umsatz: 2.400")
    assert not charts(
        "Metric: Sales; Value: 9", "Metric: Staff; Value: 80", "Metric: EPS; Value: 2"
    )


def test_only_a_measure_that_the_text_states_is_drawn_and_undated_labels_keep_their_order():
    rows = (
        f"Month: {month}; Lat: 5{n}.5; Sales: 2{n}" for n, month in enumerate(["Dec", "Jan", "Feb"])
    )
    (chart,) = charts(*rows, said="Sales were 21.")
    assert (chart.title, chart.labels) == ("Sales", ["Dec", "Jan", "Feb"])
