"""The scans of one `detect` command, side by side on the cores or on a cluster."""

import math
import os
import sys
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import typer
from tqdm import tqdm

from sinospect.cli.inspecting import MASKS, Done, Failed, Inspector, Task
from sinospect.detection.network import side_by_side
from sinospect.errors import SOME_FAILED, InputError, cause_of
from sinospect.inspection.detect import MOST_THREADS, load_model
from sinospect.inspection.verdict import Limits
from sinospect.io.recording import Recording
from sinospect.io.results import result_folder
from sinospect.io.tables import COLUMNS, defect_row, write_table
from sinospect.parallel.spreading import cluster, spread
from sinospect.parallel.threads import thread_map
from sinospect.report.scans import MOST_DRAWN, ScanEntry, scans_report
from sinospect.scans.source import Source

NOT_PASSED = 4
_MOST_VALUES_IN_A_STACK = 2**21


@dataclass(frozen=True)
class Batch:
    source: Source
    model_file: Path | None
    min_score: float
    save_masks: bool
    limits: Limits
    scheduler: str | None

    def run(self, scans: Sequence[str], output: Path, overwrite: bool) -> int:
        """Write the results into `output`, and return the exit status."""
        self.source.check()
        stems = distinct_stems(scans)
        masks = [f"{stem}_{kind}.tif" for stem in stems for kind in MASKS]
        names = ["defects.csv", "report.html", *(masks if self.save_masks else [])]
        with (
            result_folder(output, names, overwrite, map(Path, scans)) as staging,
            cluster(self.scheduler),
            side_by_side(),  # even for one scan, whose last digits would depend on the cores
        ):
            by_index: dict[int, ScanEntry | str] = {}
            finished = self._inspect_all(scans)
            for k, each in tqdm(finished, total=len(scans), unit="scan", delay=1, disable=None):
                if isinstance(each, Failed):
                    by_index[k] = f"{scans[k]}: {each.cause}"
                    continue
                by_index[k] = each.entry
                for kind, tiff in each.masks.items():
                    (staging.folder / f"{stems[k]}_{kind}.tif").write_bytes(tiff)
            outcomes = [by_index[k] for k in range(len(scans))]
            entries = [each for each in outcomes if isinstance(each, ScanEntry)]
            failures = [each for each in outcomes if isinstance(each, str)]
            if not entries:
                more = f" (none of the {len(scans)} scans could be used)" * (len(scans) > 1)
                raise InputError(failures[0] + more)
            rows = [
                defect_row(entry.name, number, defect, entry.settings["px_mm"])
                for entry in entries
                for number, defect in enumerate(entry.defects, 1)
            ]
            write_table(staging.folder / "defects.csv", rows, COLUMNS)
            (staging.folder / "report.html").write_bytes(scans_report(entries, failures))
            staging.result = {
                "command": "detect",
                "model": self.model_file or "packaged",
                "min_score": self.min_score,
                "limits": asdict(self.limits),
                "defects": len(rows),
                "scans": [
                    {"scan": scan, "error": each}
                    if isinstance(each, str)
                    else {"scan": scan, "stem": stem, "defects": len(each.defects), **each.record}
                    for scan, stem, each in zip(scans, stems, outcomes, strict=True)
                ],
            }
        for index, entry in enumerate(entries):
            verdict = f"\n  {entry.verdict}" if entry.verdict else ""
            if index < MOST_DRAWN or (entry.verdict and entry.verdict.outcome != "pass"):
                typer.echo(f"{entry.name}: {entry.summary}{verdict}")
        for message in failures:
            typer.echo(f"error: {message}", err=True)
        typer.echo(f"Scans: {len(entries)}, defects: {len(rows)}. See {output / 'report.html'}")
        passed = all(not entry.verdict or entry.verdict.outcome == "pass" for entry in entries)
        return SOME_FAILED if failures else 0 if passed else NOT_PASSED

    def _inspect_all(self, scans: Sequence[str]) -> Iterator[tuple[int, Done | Failed]]:
        """Yield each scan's index and outcome, in any order.

        Sinograms go side by side. Large volumes go in turn, each with its rows side by side.
        """
        model = load_model(self.model_file)
        inspect = Inspector(model, self.min_score, self.save_masks, self.limits)

        def opened(index: int, only_if_small: bool = True) -> Task | Failed | None:
            try:
                task = Task(scans[index], self.source.open(Path(scans[index])), index < MOST_DRAWN)
                if only_if_small:
                    return task.loaded() if _is_small(task.recording) else None
                return task
            except Exception as error:  # however odd a file is, it must not cost the others
                return Failed(cause_of(error))

        under_way, in_turn = deque[int](), list[int]()

        def small_tasks() -> Iterator[Task | Failed]:
            for index, task in enumerate(thread_map(opened, range(len(scans)), MOST_THREADS)):
                (under_way if task else in_turn).append(index)
                if task:
                    yield task

        if len(scans) == 1 and not self.scheduler:
            in_turn.append(0)
        else:
            for outcome in spread(inspect, small_tasks(), MOST_THREADS, lost=Failed):
                yield under_way.popleft(), outcome
        for index in in_turn:
            if task := opened(index, only_if_small=False):
                yield index, inspect(task, progress=sys.stderr.isatty())


def _is_small(recording: Recording) -> bool:
    """Whether the scan, with its flats and darks, may be read whole."""
    shapes = (getattr(each, "shape", ()) for each in (recording.data, *recording.options.values()))
    return all(len(each) < 3 or math.prod(each) <= _MOST_VALUES_IN_A_STACK for each in shapes)


def distinct_stems(scans: Sequence[str]) -> list[str]:
    """Return each file's stem. Of files that share one, the later get -2, -3 and so on."""
    stems = [Path(scan).absolute().stem for scan in scans]
    # A file's name has at most 255 bytes, of which the masks' endings need some.
    stems = [stem if len(os.fsencode(stem)) <= 230 else stem[:57] for stem in stems]
    taken, seen = {stem.casefold() for stem in stems}, Counter[str]()
    for index, stem in enumerate(stems):
        seen[stem.casefold()] += 1
        if (number := seen[stem.casefold()]) > 1:
            while f"{stem}-{number}".casefold() in taken:
                number += 1
            stems[index] = f"{stem}-{number}"
            taken.add(stems[index].casefold())
    return stems
