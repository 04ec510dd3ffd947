"""Labelled sinograms or cone-beam scans in a folder. docs/datasets.md describes the format."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sinospect.datasets.saved_solids import (
    CONE_KEYS,
    cone_entry,
    read_cone,
    read_solid_flaw,
    solid_text,
)
from sinospect.defects import KINDS, Defect, Trace
from sinospect.defects.shapes import Ellipse, Polygon, Shape
from sinospect.errors import InputError, naming
from sinospect.io.angles import Angles
from sinospect.io.files import reading
from sinospect.io.images import ARRAY_SUFFIXES, read_array, write_masks
from sinospect.io.results import to_json, write_whole
from sinospect.io.tables import COLUMNS, defect_row, number_in, read_table, write_table
from sinospect.ranges import check_fields
from sinospect.scans.checks import MOST_COLUMNS, check_angles, check_sinogram
from sinospect.simulation.cone_samples import ConeSample, label_projections
from sinospect.simulation.sample import Flaw, Sample, Split, label
from sinospect.simulation.solid_flaws import SolidFlaw
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import Geometry, ParallelBeam
from sinospect.tomography.outlines import area

FORMAT_VERSION = 3
"""Format 2 adds `geometries`, and 3 cone beams. A set is written in the lowest that holds it."""
DESCRIPTION = "dataset.json"
_Labels = list[tuple[Any, Defect]]
"""Each defect as a Flaw or a SolidFlaw, and as its table gives it."""


def save_dataset(folder: Path, splits: Mapping[Split, Iterable[Sample]]) -> None:
    """Write samples with their truth. dataset.json comes last, and marks a whole set."""
    backgrounds, geometries, counts, first = {}, {}, {}, None
    for split, samples in splits.items():
        (folder / split).mkdir(parents=True, exist_ok=True)
        rows = []
        for index, sample in enumerate(samples):
            path = folder / split / f"{index:05d}.npy"
            np.save(path, sample.sinogram)
            pages = sample.mask.reshape(-1, *sample.mask.shape[-2:])
            write_masks(path.with_name(f"{path.stem}_mask.tif"), pages, sample.mask.shape)
            pairs = zip(sample.truth.defects, _shapes(sample), strict=True)
            for number, (defect, shape) in enumerate(pairs, 1):
                rows.append(defect_row(path.name, number, defect) | shape)
            backgrounds[f"{split}/{path.name}"] = sample.background
            first = first or sample.geometry
            if sample.geometry != first:
                geometries[f"{split}/{path.name}"] = _entry(sample.geometry)
        write_table(folder / split / "defects.csv", rows, COLUMNS)
        counts[split] = len(rows)
    if first is None:
        raise InputError("there is nothing to save; set sizes.train, .val or .test above 0")
    description = {"format": 1, **_entry(first), "defects": counts, "backgrounds": backgrounds}
    if geometries:
        description |= {"format": 2, "geometries": geometries}
    if isinstance(first, ConeBeam):
        description["format"] = 3
    write_whole(folder / DESCRIPTION, to_json(description))


def _entry(geometry: Geometry) -> dict[str, Any]:
    cone = cone_entry(geometry) if isinstance(geometry, ConeBeam) else {}
    return {"angles": np.rad2deg(geometry.angles_rad), "center": geometry.center, **cone}


def _check_entry(entry: dict[str, Any]) -> None:
    angles = entry.get("angles")
    if isinstance(angles, str):
        Angles.parse(angles, False)
    elif not (isinstance(angles, list) and all(map(_is_number, angles))):
        raise InputError('it gives no angles; add for instance "angles": "0:180"')
    for key in ("center", *CONE_KEYS):
        if not (entry.get(key) is None or _is_number(entry[key])):
            raise InputError(f"its {key} is {entry[key]!r}; write a number")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and bool(np.isfinite(value))


def _shapes(sample: Sample) -> Iterable[dict[str, str]]:
    if isinstance(sample, ConeSample):
        return ({"solid": solid_text(solid)} for solid in sample.solids)
    return map(_outline, sample.truth.defects, sample.truth.traces)


def _outline(defect: Defect, trace: Trace) -> dict[str, str]:
    """An ellipse is wholly described by the other columns."""
    assert trace.outline is not None
    is_ellipse = np.allclose(trace.outline, defect.ellipse(len(trace.outline)))
    return {"outline": "" if is_ellipse else json.dumps(trace.outline.round(4).tolist())}


@dataclass(frozen=True)
class SavedDataset:
    root: str

    def __post_init__(self) -> None:
        check_fields(self)

    @cached_property
    def _folder(self) -> Path:
        folder = Path(self.root)
        return folder / "data" if (folder / "data" / DESCRIPTION).exists() else folder

    @cached_property
    def _description(self) -> dict[str, Any]:
        path = self._folder / DESCRIPTION
        with naming(path), reading(path, "JSON"):
            description = dict(json.loads(path.read_bytes()))
            if description.get("format", FORMAT_VERSION) > FORMAT_VERSION:
                raise InputError(f"its format {description['format']} is newer; upgrade sinospect")
            for entry in (description, *description.setdefault("geometries", {}).values()):
                _check_entry(entry)
            for key, kind in (("backgrounds", str), ("defects", int)):
                description[key] = {k: kind(v) for k, v in description.get(key, {}).items()}
        return description

    @property
    def _cone(self) -> bool:
        return self._description.get("source_px") is not None

    def _scans(self, split: Split) -> list[tuple[Path, _Labels]]:
        folder = self._folder / split
        paths = sorted(
            path
            for path in folder.glob("[!.]*")
            if path.suffix.lower() in ARRAY_SUFFIXES
            and not path.stem.endswith(("_mask", "_instances"))
        )
        if self._description and not paths:
            if split == "val":
                return []
            raise InputError(f"{folder}: it holds no sinograms; put .npy or TIFF files there")
        names = {name: path for path in paths for name in (path.stem, path.name)}
        flaws = defaultdict(list)
        with naming(folder / "defects.csv"):
            needed = ("scan", "kind", "x_px", "y_px", *["z_px"] * self._cone, "radius_px")
            rows = read_table(folder / "defects.csv", needed)
            if len(rows) < (count := self._description["defects"].get(split, 0)):
                raise InputError(
                    f"it has {len(rows)} rows, not the {count} that were saved; copy it again, "
                    f'or if that is meant, take "defects" out of {DESCRIPTION}'
                )
            for line, row in rows:
                name = row["scan"].replace("\\", "/").rpartition("/")[2]
                if name not in names:
                    raise InputError(f"line {line} names {name!r}, which is not in this folder")
                flaws[names[name]].append(_read_flaw(row, line, self._cone))
        return [(path, flaws[path]) for path in paths]

    def _load(self, path: Path, flaws: _Labels) -> Sample:
        key = f"{path.parent.name}/{path.name}"
        entry = self._description["geometries"].get(key, self._description)
        with naming(path):
            sinogram = read_array(path)
            if self._cone and sinogram.ndim != 3:
                raise InputError(f"projections are (views, rows, columns), not {sinogram.shape}")
            check_sinogram(sinogram[:, 0] if self._cone else sinogram)
            if not np.isfinite(sinogram).all():
                raise InputError("it holds NaN or infinite values; fill them in")
            angles = entry["angles"]
            if isinstance(angles, str):
                angles = Angles.parse(angles, entry.get("include_endpoint", False)).of(
                    len(sinogram)
                )
            if len(angles) != len(sinogram):
                raise InputError(
                    f"it has {len(sinogram)} views, and {DESCRIPTION} {len(angles)} angles; "
                    "save it as (views, columns), with an angle for each view"
                )
            degrees = check_angles(angles, sinogram.shape)
            geometry = ParallelBeam.from_degrees(degrees, sinogram.shape[-1], entry.get("center"))
            cone = self._cone and read_cone(self._description | entry, geometry, sinogram.shape[1])
        background = self._description["backgrounds"].get(key, key)
        values, shapes = np.array(sinogram), [flaw for flaw, _ in flaws]
        sample = (
            label_projections(values, cone, shapes, background)
            if cone
            else label(values, geometry, shapes, background)
        )
        truth = replace(sample.truth, defects=tuple(defect for _, defect in flaws))
        sample, mask_path = replace(sample, truth=truth), path.with_name(f"{path.stem}_mask.tif")
        if not mask_path.exists():
            return sample
        with naming(mask_path):
            mask = read_array(mask_path) > 0
            if mask.shape != values.shape:
                raise InputError(f"its shape {mask.shape} is not the sinogram's {values.shape}")
        return replace(sample, mask=mask)

    def samples(self, split: Split) -> Iterator[Sample]:
        return (self._load(*scan) for scan in self._scans(split))

    def clean_samples(self, count: int) -> Iterator[Sample]:
        return iter(())

    @cached_property
    def _training_scans(self) -> list[tuple[Path, _Labels]]:
        return self._scans("train")

    def training_sample(self, rng: np.random.Generator, views: int | None) -> Sample:
        return self._load(*self._training_scans[rng.integers(len(self._training_scans))])


def _read_outline(text: str, line: int) -> Polygon:
    with suppress(ValueError, TypeError):
        corners = np.array(json.loads(text), dtype=float).reshape(-1, 2)
        if len(corners) >= 3 and np.abs(corners).max() <= MOST_COLUMNS and area(corners):
            return Polygon(corners)
    raise InputError(f"line {line} has an outline that is no polygon; write [[x, y], ...]")


def _read_flaw(row: dict[str, str], line: int, cone: bool) -> tuple[Flaw | SolidFlaw, Defect]:
    kind = next((kind for kind in KINDS if kind == row.get("kind", "").lower()), None)
    if kind is None:
        raise InputError(f"line {line} has the kind {row.get('kind')!r}; write void or inclusion")
    contrast = number_in(row, "contrast", line, np.nan)
    if cone:
        solid_flaw = read_solid_flaw(kind, row, line)
        return solid_flaw, replace(solid_flaw.measure(), contrast=contrast)
    x, y, radius = (number_in(row, name, line) for name in ("x_px", "y_px", "radius_px"))
    length, width = (number_in(row, name, line, 2 * radius) for name in ("length_px", "width_px"))
    if min(radius, length, width) <= 0:
        raise InputError(f"line {line} has a size that is not positive; mend it")
    if max(abs(x), abs(y), radius, length, width) > MOST_COLUMNS:
        raise InputError(f"line {line} has a place or a size over {MOST_COLUMNS} px; mend it")
    stretch, turn = np.sqrt(length / width), np.deg2rad(number_in(row, "orientation_deg", line, 0))
    shape: Shape = Ellipse(x, y, radius * stretch, radius / stretch, turn)
    if row.get("outline"):
        shape = _read_outline(row["outline"], line)
    flaw = Flaw(shape, 1.0 if kind == "inclusion" else -1.0)
    return flaw, shape.measure(kind, contrast)
