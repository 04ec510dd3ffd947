"""The report of anything that comes down to tables and plots: a study, or a sweep."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from markupsafe import Markup

from sinospect.report.page import data_uri, number, render

Table = Sequence[Mapping[str, Any]]

_LATEX = {
    **{sign: rf"\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"},
    **{"±": r"$\pm$", "×": r"$\times$", "°": r"$^\circ$", "–": "--"},
}


class Spread(NamedTuple):
    """A table's cell that shows as mean ± deviation."""

    mean: float
    deviation: float


@dataclass(frozen=True, kw_only=True, repr=False)
class StudyResult:
    """`metrics` goes into metrics.json. `tables` and `plots` (PNG or HTML) are keyed by title."""

    metrics: dict[str, Any]
    tables: dict[str, Table]
    plots: Mapping[str, bytes | Markup] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"StudyResult(tables {list(self.tables)}, {len(self.plots)} plots)"


def _cells(rows: Table) -> list[list[str]]:
    """Return the header, then each row as text."""
    names = list(dict.fromkeys(key for row in rows for key in row))
    columns = [_column([row.get(name) for row in rows]) for name in names]
    return [names, *map(list, zip(*columns, strict=True))]


def _column(values: list[Any]) -> list[str]:
    """Give all the numbers the decimals that show four digits of the largest."""
    means = [each.mean if isinstance(each, Spread) else each for each in values]
    sizes = [abs(each) for each in means if isinstance(each, float) and math.isfinite(each)]
    form = f".{min(max(3 - math.floor(math.log10(max(sizes, default=0) or 1)), 0), 8)}f"

    def text(value: Any) -> str:
        if isinstance(value, Spread):
            known = value if math.isfinite(value.deviation) else value[:1]
            return " ± ".join(number(each, form) for each in known)
        return number(value, form) if value is None or isinstance(value, float) else str(value)

    return list(map(text, values))


def markdown_table(rows: Table) -> str:
    header, *body = ([cell.replace("|", r"\|") for cell in line] for line in _cells(rows))
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *body))


def latex_table(rows: Table) -> str:
    """Return a tabular for the booktabs package. Columns of numbers are set to the right."""
    cells = _cells(rows)
    sides = "".join(
        "r" if all(re.match(r"-?\d|–", cell) for cell in column[1:]) else "l"
        for column in zip(*cells, strict=True)
    )
    signs = str.maketrans(_LATEX)
    header, *body = (" & ".join(cell.translate(signs) for cell in line) + r" \\" for line in cells)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def study_report(name: str, result: StudyResult, config: str) -> bytes:
    return render(
        "study.html",
        name=name,
        notes=result.notes,
        tables={title: _cells(rows) for title, rows in result.tables.items()},
        plots={
            title: plot if isinstance(plot, Markup) else data_uri(plot, "image/png")
            for title, plot in result.plots.items()
        },
        config=config,
    )
