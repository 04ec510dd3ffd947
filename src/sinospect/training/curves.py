"""The CSV log of a training: one file with a row for each stage, however often it was resumed."""

import csv
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sinospect.io.tables import write_table

_LOG = "version_0/metrics.csv"


def _rows(logs: Path) -> dict[int, dict[str, float]]:
    """Return what was logged at each step. Up to 0.2, each resumption began a file of its own."""
    rows: dict[int, dict[str, float]] = defaultdict(dict)
    paths = logs.glob("version_*/metrics.csv")
    for path in sorted(paths, key=lambda log: (len(log.parent.name), log.parent.name)):
        # A log that a kill or a full disk cut short is good as far as it goes.
        with suppress(ValueError, TypeError, KeyError, csv.Error):
            for row in csv.DictReader(path.read_text("utf-8-sig").splitlines()):
                step = int(row.pop("step"))
                rows[step] |= {name: float(value) for name, value in row.items() if value}
    return rows


def log_step(logs: Path, step: int, values: Mapping[str, float]) -> None:
    """Add values to the log in the folder `logs`. A step that is done again replaces its row."""
    rows, path = _rows(logs), logs / _LOG
    rows[step] |= values
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    write_table(partial, [{"step": step, **rows[step]} for step in sorted(rows)])
    partial.replace(path)


def read_curves(logs: Path) -> dict[str, list[tuple[float, float]]]:
    """Return each logged loss and IoU, against the steps done."""
    curves: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for step, row in sorted(_rows(logs).items()):
        for name, value in row.items():
            if str(name).startswith(("train_", "val_")):
                curves[name].append((step + 1, value))
    return dict(curves)
