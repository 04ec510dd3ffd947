"""A sweep's jobs, gathered into one table and one plot."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from sinospect.errors import InputError
from sinospect.experiments.folder import METRICS, REPORT, RunFolder
from sinospect.io.results import to_json, write_whole

JOB = "job.json"
SUMMARISED = (
    *("iou", "correct", "defect_recall", "defect_precision", "position_px", "radius_error"),
    *("false_calls_per_clean_scan", "seconds_per_sinogram", "ideal_recall"),
)
_PLOTTED = ("correct", "defect_recall", "defect_precision", "position_px", "iou")
_Groups = dict[tuple[str, ...], list[dict[str, Any]]]
"""The metrics of each seed, by the values of the settings that vary."""


def begin_sweep(folder: Path) -> None:
    """Forget which jobs an earlier sweep had. Their results stay."""
    if (folder / METRICS).exists():
        raise InputError(f"{folder}: it holds a single run; give the sweep another output_dir")
    for earlier in folder.glob(f"*/{JOB}"):
        earlier.unlink()


def peers(job: Path, only_fresh: bool) -> list[RunFolder]:
    """Return the other jobs of a sweep, or only those that this sweep has finished."""
    others = sorted(path for path in job.parent.iterdir() if path != job)
    return [RunFolder(path) for path in others if not only_fresh or _succeeded(path / JOB)]


def _succeeded(note: Path) -> bool:
    return note.exists() and not json.loads(note.read_bytes())["error"]


def note_job(folder: Path, overrides: list[str], error: str | None) -> None:
    write_whole(folder / JOB, to_json({"overrides": overrides, "error": error}))


def summarise_sweep(folder: Path) -> int:
    """Write sweep.csv, sweep.md, sweep.tex, sweep.png and report.html. Count the failed jobs."""
    paths = sorted(folder.glob(f"*/{JOB}"), key=lambda p: (len(p.parent.name), p.parent.name))
    jobs = {path.parent: json.loads(path.read_bytes()) for path in paths}
    failures = [f"{path} failed: {job['error']}" for path, job in jobs.items() if job["error"]]
    settings = {path: dict(map(_setting, job["overrides"])) for path, job in jobs.items()}
    keys = [key for key in dict.fromkeys(k for s in settings.values() for k in s) if key != "seed"]
    varied = [key for key in keys if len({each.get(key) for each in settings.values()}) > 1]
    groups: _Groups = defaultdict(list)
    for path, job in jobs.items():
        runs = groups[tuple(settings[path].get(key, "") for key in varied)]
        if not job["error"] and (path / METRICS).exists():
            runs.append(json.loads((path / METRICS).read_bytes()))
    if any(groups.values()):
        _write_summary(folder, varied, groups, failures)
    return len(failures)


def _setting(override: str) -> tuple[str, str]:
    key, _, value = override.partition("=")
    return key.lstrip("+"), value.strip("'")


def _write_summary(folder: Path, varied: list[str], groups: _Groups, failures: list[str]) -> None:
    from sinospect.io.tables import write_table
    from sinospect.report.plots import sweep_plot
    from sinospect.report.study import (
        Spread,
        StudyResult,
        latex_table,
        markdown_table,
        study_report,
    )

    first = next(runs[0] for runs in groups.values() if runs)
    numbers = [key for key, value in first.items() if isinstance(value, float)]
    metrics = [name for name in SUMMARISED if name in first] or numbers
    if first.get("ideal_recall") is None:  # the instrument is not known
        metrics = [name for name in metrics if name != "ideal_recall"]
    rows, shown = [], []
    for values, runs in groups.items():
        head: dict[str, Any] = {**dict(zip(varied, values, strict=True)), "runs": len(runs)}
        spreads = {name: _mean_and_spread([run.get(name) for run in runs]) for name in metrics}
        rows.append(
            head
            | {k: x for name, (m, s) in spreads.items() for k, x in ((name, m), (f"{name}_sd", s))}
        )
        shown.append(head | {name: Spread(*pair) for name, pair in spreads.items()})
    table = markdown_table(shown) + "".join(f"\n{failure}\n" for failure in failures)
    plot = sweep_plot(rows, varied, [name for name in _PLOTTED if name in metrics] or metrics[:4])
    title = "Mean ± standard deviation over seeds"
    result = StudyResult(metrics={}, tables={title: shown}, plots={"Plot": plot}, notes=failures)
    with RunFolder(folder).scratch() as new:
        write_table(new / "sweep.csv", rows)
        write_whole(new / "sweep.md", table)
        write_whole(new / "sweep.tex", latex_table(shown))
        write_whole(new / "sweep.png", plot)
        write_whole(new / REPORT, study_report("Sweep", result, ""))
        RunFolder(folder).take(new, ("sweep.png", "sweep.md", "sweep.tex", REPORT, "sweep.csv"))
    print(f"{table}See {folder / REPORT}")


def _mean_and_spread(values: list[float | None]) -> tuple[float, float]:
    known = [value for value in values if value is not None]
    spread = float(np.std(known, ddof=1)) if len(known) > 1 else np.nan
    return float(np.mean(known)) if known else np.nan, spread
