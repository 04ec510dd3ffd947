from sinospect.report.study import Spread, latex_table, markdown_table

ROWS = [
    {"name": r"50% a_b & \x", "score": Spread(0.98765, 0.0012), "ms": 1234.5},
    {"name": "[c]", "score": Spread(0.5, float("nan")), "ms": 7.0},
]


def test_a_column_has_one_precision():
    assert markdown_table(ROWS).splitlines()[2:] == [
        r"| 50% a_b & \x | 0.9877 ± 0.0012 | 1234 |",
        "| [c] | 0.5000 | 7 |",
    ]


def test_text_stays_text_in_latex():
    lines = latex_table(ROWS).splitlines()
    assert lines[0] == r"\begin{tabular}{lrr}"
    assert lines[4] == r"50\% a\_b \& \textbackslash{}x & 0.9877 $\pm$ 0.0012 & 1234 \\"
    assert lines[5] == r"{[}c{]} & 0.5000 & 7 \\"
