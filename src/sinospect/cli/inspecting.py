"""One scan of a `detect` command, from its values to all that the command keeps of it."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sinospect.arrays import Mask
from sinospect.detection.model import Model
from sinospect.errors import cause_of
from sinospect.inspection.detect import Inspection, detect
from sinospect.inspection.verdict import Limits
from sinospect.io.images import write_masks
from sinospect.io.recording import Recording
from sinospect.report.scans import ScanEntry
from sinospect.volumes.volume import Volume

MASKS = ("mask", "instances")


@dataclass(frozen=True)
class Task:
    name: str
    recording: Recording
    drawn: bool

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
    """`masks` holds a TIFF file for each of MASKS, if they were asked for."""

    entry: ScanEntry
    masks: dict[str, bytes]


@dataclass(frozen=True)
class Failed:
    cause: str


@dataclass(frozen=True)
class Inspector:
    model: Model
    min_score: float
    save_masks: bool
    limits: Limits

    def __call__(self, task: Task | Failed, progress: bool = False) -> Done | Failed:
        if isinstance(task, Failed):
            return task
        recording = task.recording
        try:
            found = detect(
                recording.data,
                **recording.options,
                model=self.model,
                min_score=self.min_score,
                progress=progress,
            )
            verdict = self.limits.judge(found) if self.limits else None
            entry = ScanEntry.of(task.name, found, recording.notes, verdict, task.drawn)
            return Done(entry, _masks(found) if self.save_masks else {})
        except Exception as error:  # however odd a scan is, it must not cost the others
            return Failed(cause_of(error))


def _masks(found: Inspection) -> dict[str, bytes]:
    shape = found.rows.reference.geometry.shape
    # A TIFF cannot be empty, so a scan without defects gets one blank page.
    pages = found.instances() if found.defects else [np.zeros(shape, dtype=bool)]
    return {
        "mask": _tiff(found.mask_pages(), found.rows.shape),
        "instances": _tiff(pages, (len(found.defects) or 1, *shape)),
    }


def _tiff(pages: Iterable[Mask], shape: tuple[int, ...]) -> bytes:
    write_masks(file := io.BytesIO(), pages, shape)
    return file.getvalue()
