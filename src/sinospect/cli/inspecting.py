"""One scan of a `detect` command, from its values to all that the command keeps of it."""

import io
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sinospect.errors import InputError, cause_of, naming
from sinospect.inspection.detect import detect
from sinospect.inspection.methods import Method
from sinospect.inspection.result import Inspection
from sinospect.inspection.verdict import Limits, size_px
from sinospect.io.images import write_masks
from sinospect.io.recording import Recording
from sinospect.io.stacks import write_volume
from sinospect.report.inspections import scan_summary
from sinospect.report.summaries import Summary
from sinospect.scans.source import Source
from sinospect.volumes.volume import Volume


@dataclass(frozen=True)
class Task:
    """`room` is the scan's share of the report."""

    name: str
    recording: Recording
    room: float

    def loaded(self) -> Self:
        """Return the task with its files read, so that it can go to another machine."""
        options = {
            name: value[:] if isinstance(value, Volume) else value
            for name, value in self.recording.options.items()
        }
        data = np.asarray(self.recording.data)
        return replace(self, recording=replace(self.recording, data=data, options=options))


@dataclass(frozen=True)
class Done:
    """`tiffs` holds each compressed file that was asked for, by the ending of its name."""

    summary: Summary
    columns: list[str]
    records: list[dict[str, Any]]
    tiffs: dict[str, bytes]


@dataclass(frozen=True)
class Failed:
    cause: str


@dataclass(frozen=True)
class Reference:
    """The options of a reference part, as they were typed."""

    path: Path | None
    angles: str | None
    tolerance: str | None

    def opened(self, source: Source) -> dict[str, Any]:
        """Return the keywords of `detect` that give the reference, if there is one."""
        if self.path is None:
            if self.angles or self.tolerance:
                raise InputError("--reference-angles and --tolerance need --reference")
            return {}
        from sinospect.inspection.reference import good_part  # slow to import

        with naming(self.path):
            recording = self._recording(source, self.path)
            reference = good_part.Reference(recording.data, **recording.options)
        px_mm, typed = reference.instrument.options.px_mm, self.tolerance
        tolerance = None if typed is None else size_px(typed, px_mm, "tolerance")
        return {"reference": reference, "tolerance_px": tolerance}

    def _recording(self, source: Source, path: Path) -> Recording:
        """Its angles are those that were typed for it, or its file's, or else the scans'."""
        if self.angles:
            return replace(source, angles=self.angles).open(path)  # type: ignore[call-arg]
        with suppress(InputError):
            return replace(source, angles=None).open(path)  # type: ignore[call-arg]
        try:
            return source.open(path)
        except InputError as error:
            raise InputError(str(error).replace("--angles", "--reference-angles")) from error


@dataclass(frozen=True)
class Inspector:
    """`saved` names the TIFF files to make: any of "labels", "mask" and "instances"."""

    method: Method
    min_score: float
    limits: Limits
    saved: tuple[str, ...]
    reference: dict[str, Any] = field(default_factory=dict)

    def __call__(self, task: Task | Failed, progress: bool = False) -> Done | Failed:
        if isinstance(task, Failed):
            return task
        recording, method = task.recording, self.method
        try:
            found = detect(
                recording.data,
                **recording.options,
                **self.reference,
                model=method.model,
                network=method.network,
                device=method.device,
                min_score=self.min_score,
                progress=progress,
            )
            verdict = self.limits.judge(found) if self.limits else None
            return Done(
                scan_summary(task.name, found, recording.notes, verdict, task.room),
                list(found.measures.columns),
                found.records(),
                {kind: _tiff(found, kind) for kind in self.saved},
            )
        except Exception as error:  # however odd a scan is, it must not cost the others
            return Failed(cause_of(error))


def _tiff(found: Inspection, kind: str) -> bytes:
    file, shape = io.BytesIO(), found.prepared.geometry.shape
    if kind == "labels":
        write_volume(file, found.defect_labels)
    elif kind == "mask":
        write_masks(file, found.mask_pages(), found.prepared.shape)
    else:  # a TIFF cannot be empty, so a scan without defects gets one blank page
        pages = found.instances() if found.defects else [np.zeros(shape, dtype=bool)]
        write_masks(file, pages, (len(found.defects) or 1, *shape))
    return file.getvalue()
