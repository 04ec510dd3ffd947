"""`detect`: from a scan as it was measured to its defects."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from sinospect.arrays import Floats, Mask
from sinospect.defects import DEFAULT_MIN_SCORE, Defect, Detector, Trace, union_mask
from sinospect.defects.bodies import Section, join
from sinospect.detection.detector import default_detector
from sinospect.detection.model import Model, packaged_model
from sinospect.detection.network import side_by_side
from sinospect.errors import InputError
from sinospect.parallel.spreading import spread
from sinospect.scans.rows import Rows, ScanOptions, contrast
from sinospect.scans.sinogram import Scan, Setup, prepare

_LEAST_SECTION_SCORE = 0.2
"""A doubtful section still counts towards a defect that other rows are sure of."""
_EMPTY_CONTRAST = 0.03
MOST_THREADS = 4
"""More only slow each other down, in waiting for Python's lock. A cluster uses processes."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Inspection:
    """The defects of one scan, largest first. In a volume each is a `Body`.

    `sections` holds the outlines of each defect, row by row. `unread_rows` could not be used.
    """

    defects: tuple[Defect, ...]
    sections: tuple[tuple[Section, ...], ...]
    rows: Rows
    unread_rows: tuple[int, ...] = ()

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that was used or estimated."""
        return self.rows.settings | {"unread_rows": list(self.unread_rows)}

    @property
    def complete(self) -> bool:
        """Whether every row of the scan was inspected."""
        return self.rows.complete and not self.unread_rows

    @cached_property
    def traces(self) -> tuple[Trace, ...]:
        """Each defect's trace on the input's own views and columns, whatever the row."""
        return tuple(
            Trace.from_outline(
                defect.kind,
                np.concatenate([section.outline for section in sections]),
                self.rows.reference.geometry,
                defect.score,
            )
            for defect, sections in zip(self.defects, self.sections, strict=True)
        )

    def instances(self) -> Iterator[Mask]:
        """Yield the mask (views, columns) of each defect's trace."""
        return (trace.mask(self.rows.shape[-1]) for trace in self.traces)

    def mask(self) -> Mask:
        """Return the rays that cross any defect, in the shape of the input."""
        return np.stack(list(self.mask_pages())).reshape(self.rows.shape)

    def mask_pages(self) -> Iterator[Mask]:
        """Yield the mask of a sinogram, or of one projection after another."""
        geometry = self.rows.reference.geometry
        if len(self.rows.shape) == 2:
            yield union_mask(self.traces, geometry.shape)
            return
        sections = [section for each in self.sections for section in each]
        points = np.concatenate([np.empty((0, 2)), *(section.outline for section in sections)])
        starts = np.cumsum([0, *(len(section.outline) for section in sections)])[:-1]
        rows = np.array([section.row for section in sections], dtype=int)
        for view in range(geometry.views):
            columns = geometry.select(slice(view, view + 1)).trace(points)[:, 0]
            steps = np.zeros((self.rows.count, geometry.columns + 1), dtype=np.int16)
            enter = np.ceil(np.minimum.reduceat(columns, starts))
            leave = np.floor(np.maximum.reduceat(columns, starts)) + 1
            for edge, step in ((enter, 1), (leave, -1)):
                np.add.at(steps, (rows, edge.clip(0, geometry.columns).astype(int)), step)
            yield steps.cumsum(axis=1, dtype=np.int16)[:, :-1] > 0


def detect(
    scan: Any,
    angles: ArrayLike,
    *,
    model: Model | str | Path | None = None,
    min_score: float = DEFAULT_MIN_SCORE,
    progress: bool = False,
    **options: Unpack[ScanOptions],
) -> Inspection:
    """Find the voids and inclusions in a scan.

    Args:
        scan: A sinogram (views, columns) or projections (views, rows, columns), as counts or as
            line integrals at any scale. Anything that slices like an array will do.
        angles: The angle of each view, in degrees.
        model: A model or its file. The default is the packaged model.
        min_score: The least confidence, in 0..1, at which a defect is reported.
        progress: Whether to show a progress bar over the rows.
        options: `center`, `values`, `flats`, `darks`, `rows`, `pixel_size_mm`, `source_axis_mm`,
            `source_detector_mm` and `calibration`, as `ScanOptions` describes them.

    Raises:
        InputError: The input cannot be used, or leaves a setting in doubt.
    """
    if not 0 <= min_score <= 1:
        raise InputError(f"--min-score lies in 0..1, not {min_score}")
    detector, rows = default_detector(load_model(model)), Rows(scan, angles, **options)
    found: list[tuple[Defect, tuple[Section, ...]]]
    unread: list[int] = []
    if rows.count == 1:
        found = [(s.defect, (s,)) for s in _sections(rows.reference, 0, detector, min_score)]
    else:
        sections, unread = _all_sections(rows, detector, min_score, progress)
        found = [(body, body.sections) for body in join(sections) if body.score >= min_score]
    found.sort(key=lambda each: -each[0].radius_px)
    return Inspection(
        defects=tuple(defect for defect, _ in found),
        sections=tuple(sections for _, sections in found),
        rows=rows,
        unread_rows=tuple(unread),
    )


def load_model(model: Model | str | Path | None) -> Model:
    if model is None:
        return packaged_model()
    return model if isinstance(model, Model) else Model.load(model)


def _sections(scan: Scan, row: int, detector: Detector, min_score: float) -> list[Section]:
    found = detector(scan.parallel, scan.parallel_geometry).above(min_score)
    pairs = zip(found.defects, found.traces, strict=True)
    return [Section(row, defect, trace.border(found.geometry)) for defect, trace in pairs]


def _all_sections(
    rows: Rows, detector: Detector, min_score: float, progress: bool
) -> tuple[list[Section], list[int]]:
    """Return the sections of every row, and the rows that hold no usable values."""
    inspect = partial(
        _row_sections,
        setup=rows.setup,
        detector=detector,
        min_score=min(min_score, _LEAST_SECTION_SCORE),
        least_contrast=_EMPTY_CONTRAST * contrast(rows.reference.integrals),
    )

    def read(row: int) -> tuple[int, Floats | None]:
        try:
            return row, rows.corrected(row)
        except InputError:
            return row, None

    with side_by_side():
        results = spread(inspect, map(read, rows.used), min(rows.most_at_once, MOST_THREADS))
        shown = tqdm(results, total=len(rows.used), unit="row", delay=1, disable=not progress)
        by_row = list(shown)
    unread = [row for row, found in zip(rows.used, by_row, strict=True) if found is None]
    return [section for found in by_row for section in found or ()], unread


def _row_sections(
    numbered: tuple[int, Floats | None],
    setup: Setup,
    detector: Detector,
    min_score: float,
    least_contrast: float,
) -> list[Section] | None:
    row, values = numbered
    if values is None:
        return None
    try:
        scan = prepare(values, setup, checked=False)
    except InputError:
        return None
    if contrast(scan.integrals) < least_contrast:  # the air above or below the part
        return []
    return _sections(scan, row, detector, min_score)
