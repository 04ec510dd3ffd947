"""The scans of one `detect` command, side by side on the cores or on a cluster."""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import typer
from tqdm import tqdm

from sinospect.cli.inputs import distinct_stems, expanded
from sinospect.cli.inspecting import Done, Failed, Inspector, Reference, Task
from sinospect.errors import SOME_FAILED, InputError, cause_of
from sinospect.inspection.row_by_row import MOST_THREADS
from sinospect.inspection.verdict import NOT_PASSED
from sinospect.io.files import PICTURE_SUFFIXES
from sinospect.io.recording import Recording
from sinospect.io.results import result_folder
from sinospect.io.scans import scans_in
from sinospect.io.tables import scan_cell, write_table
from sinospect.parallel.processes import may_fork, process_map
from sinospect.parallel.spreading import cluster, spread
from sinospect.parallel.threads import thread_map
from sinospect.report.inspections import MOST_DRAWN, scans_report
from sinospect.report.summaries import facts
from sinospect.scans.source import Source

_MOST_VALUES_IN_A_STACK, _MOST_COLUMNS_IN_A_PROCESS = 2**21, 2048
_FULL_REPORTS = 1.5
"""A batch's report is at most about so many times as large as that of one crowded volume."""


@dataclass(frozen=True)
class Batch:
    source: Source
    inspector: Inspector
    reference: Reference
    scheduler: str | None

    def run(self, given: Sequence[str], output: Path, overwrite: bool) -> int:
        """Write the results into `output`, and return the exit status."""
        self.source.check()
        self.inspector.method.check()
        given = expanded(given, unless=PICTURE_SUFFIXES)  # a pattern of pictures is one scan
        inputs = [*map(Path, given), *filter(None, [self.reference.path])]
        scans = [scan for each in given for scan in scans_in(each)]
        stems = distinct_stems(scans)
        tiffs = [f"{stem}_{kind}.tif" for stem in stems for kind in self.inspector.saved]
        with (
            result_folder(output, ["defects.csv", "report.html", *tiffs], overwrite, inputs) as out,
            cluster(self.scheduler),
        ):
            by_index: dict[int, Done | Failed] = {}
            finished = self._inspect_all(scans)
            tqdm.monitor_interval = 0  # its thread could hold a lock at the moment of a fork
            for k, each in tqdm(finished, total=len(scans), unit="scan", delay=1, disable=None):
                by_index[k] = each
                while isinstance(each, Done) and each.tiffs:
                    kind, tiff = each.tiffs.popitem()
                    (out.folder / f"{stems[k]}_{kind}.tif").write_bytes(tiff)
            outcomes = list(
                zip(scans, stems, map(by_index.__getitem__, range(len(scans))), strict=True)
            )
            done = [each for *_, each in outcomes if isinstance(each, Done)]
            failures = [f"{s}: {each.cause}" for s, _, each in outcomes if isinstance(each, Failed)]
            if not done:
                more = f" (none of the {len(scans)} scans could be used)" * (len(scans) > 1)
                raise InputError(failures[0] + more)
            count = self._write(out.folder, done, failures)
            out.result = {
                "command": "detect",
                **self._choices,
                "limits": asdict(self.inspector.limits),
                "defects": count,
                "scans": [
                    {
                        "scan": scan,
                        "stem": stem,
                        "defects": len(each.records),
                        **each.summary.record,
                    }
                    if isinstance(each, Done)
                    else {"scan": scan, "error": f"{scan}: {each.cause}"}
                    for scan, stem, each in outcomes
                ],
            }
        for index, each in enumerate(done):
            if index < MOST_DRAWN or each.summary.doubts or not each.summary.passed:
                typer.echo(str(each.summary))
        for message in failures:
            typer.echo(f"error: {message}", err=True)
        typer.echo(f"Scans: {len(done)}, defects: {count}. See {output / 'report.html'}")
        passed = all(each.summary.passed for each in done)
        return SOME_FAILED if failures else 0 if passed else NOT_PASSED

    @property
    def _choices(self) -> dict[str, Any]:
        """What the defects were found with. A reference part takes the model's place."""
        method, reference = self.inspector.method, self.reference.path
        model = {
            "model": method.model or "packaged",
            "network": method.network,
            "device": method.device,
        }
        chosen = {"reference": reference} if reference else model
        given = {name: value for name, value in chosen.items() if value}
        return given | {"min_score": self.inspector.min_score}

    def _write(self, folder: Path, done: Sequence[Done], failures: Sequence[str]) -> int:
        """Write the table and the report, and return the number of defects."""
        rows = [
            {"scan": scan_cell(each.summary.name)} | row for each in done for row in each.records
        ]
        write_table(
            folder / "defects.csv", rows, ["scan", *max((e.columns for e in done), key=len)]
        )
        chosen = {name.replace("_", " ").capitalize(): x for name, x in self._choices.items()}
        said = facts(self.inspector.limits, **chosen)
        report = scans_report([each.summary for each in done], failures, said)
        (folder / "report.html").write_bytes(report)
        return len(rows)

    def _inspect_all(self, scans: Sequence[str]) -> Iterator[tuple[int, Done | Failed]]:
        """Yield each scan's index and outcome, in any order.

        Small scans go side by side, on processes or else on threads. Large volumes go in turn,
        each with its rows side by side.
        """
        inspect = replace(self.inspector, reference=self.reference.opened(self.source))
        room = min(1.0, _FULL_REPORTS / min(len(scans), MOST_DRAWN))

        def opened(index: int, fits: Callable[[Recording], bool] | None) -> Task | Failed | None:
            """Read the scan whole if it `fits`, or else return None. With no test, open it."""
            try:
                recording = self.source.open(Path(scans[index]))
                task = Task(scans[index], recording, room * (index < MOST_DRAWN))
                if fits:
                    return task.loaded() if fits(recording) else None
                return task
            except Exception as error:  # however odd a file is, it must not cost the others
                return Failed(cause_of(error))

        def if_tiny(index: int) -> Done | Failed | None:
            task = opened(index, _is_tiny)
            return inspect(task) if task else None

        left: Sequence[int] = range(len(scans))
        if len(scans) > 2 and not self.scheduler and may_fork():
            outcomes, left = process_map(if_tiny, left, Failed), []
            for index, outcome in enumerate(outcomes):
                if outcome:
                    yield index, outcome
                else:
                    left.append(index)

        under_way, in_turn = deque[int](), list[int]()

        def small_tasks() -> Iterator[Task | Failed]:
            tasks = thread_map(partial(opened, fits=_is_small), left, MOST_THREADS)
            for index, task in zip(left, tasks, strict=True):
                (under_way if task else in_turn).append(index)
                if task:
                    yield task

        if len(left) == 1 and not self.scheduler:
            in_turn += left
        else:
            for outcome in spread(inspect, small_tasks(), MOST_THREADS, lost=Failed):
                yield under_way.popleft(), outcome
        for index in in_turn:
            if task := opened(index, None):
                yield index, inspect(task, progress=sys.stderr.isatty())


def _is_small(recording: Recording) -> bool:
    """Whether the scan, with its flats and darks, may be read whole."""
    shapes = (getattr(each, "shape", ()) for each in (recording.data, *recording.options.values()))
    return all(len(each) < 3 or math.prod(each) <= _MOST_VALUES_IN_A_STACK for each in shapes)


def _is_tiny(recording: Recording) -> bool:
    """Whether every core may hold such a scan. Threads do well on a larger one."""
    return _is_small(recording) and recording.data.shape[-1] <= _MOST_COLUMNS_IN_A_PROCESS
