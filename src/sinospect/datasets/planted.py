"""Simulated defects, planted in the user's own scans of defect-free parts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from sinospect.arrays import Floats
from sinospect.datasets.splits import LeftOut, commonest, share_out
from sinospect.errors import InputError, naming
from sinospect.io.folders import natural_key
from sinospect.io.scans import SCAN_SUFFIXES
from sinospect.io.series import files_named
from sinospect.ranges import SEEDS, check_fields
from sinospect.scans.options import ScanOptions
from sinospect.scans.projections import Projections
from sinospect.scans.rows import Rows, contrast
from sinospect.scans.source import Source
from sinospect.simulation.flaws import STYLE_ODDS, STYLES, FreeSpace, random_shape
from sinospect.simulation.parts import VariedParts, line_integrals, random_acquisition
from sinospect.simulation.sample import SPLITS, Flaw, Sample, Split, generator, label, log_uniform
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.outlines import disc
from sinospect.tomography.rebinning import fold

_MOST_ROWS = 8
_MOST_VIEWS = 512


@dataclass(frozen=True, eq=False)
class CleanPart:
    """Clean line integrals, and a coarse map of the attenuation where there is material."""

    name: str
    sinogram: Floats
    geometry: ParallelBeam
    levels: Floats
    grid: Grid

    @classmethod
    def of(cls, name: str, sinogram: Floats, geometry: ParallelBeam) -> "CleanPart":
        sinogram, geometry = fold(sinogram, geometry, _MOST_VIEWS)
        grid = Grid.centred(int(geometry.reach), int(geometry.reach), step=2.0)
        image = cv2.medianBlur(fbp(sinogram, geometry, grid, blur=2.0), 5)
        typical = np.median(image[image > 0.2 * np.quantile(image, 0.995)])
        material = cv2.erode((image > 0.5 * typical).view(np.uint8), disc(1))
        if not material.any():
            raise InputError("no solid material shows in it; check the angles and the centre")
        return cls(name, sinogram, geometry, image * material, grid)


def _in_settings(fault: InputError) -> InputError:
    """Reword a remedy that names an option of `detect`, such as --angles, for `data.angles`."""
    options = "|".join(each.name.replace("_", "-") for each in fields(Source))

    def setting(option: re.Match[str]) -> str:
        return f"data.{option[1].replace('-', '_')}{'=' * bool(option[2])}"

    return InputError(re.sub(rf"(?<!\S)--({options})\b( (?=[A-Z]{{2}}))?", setting, str(fault)))


@dataclass(frozen=True, kw_only=True)
class PlantedDataset(Source):
    """Splits the scans in `root` by file. With fewer than three files, the splits share some.

    A defect takes away or adds a share, drawn from `contrast`, of the attenuation under it, and
    is blurred by `blur_px`. A share `rehearsal` of the networks' samples are varied parts, so that
    they do not forget them. The other settings say how to open the scans.
    """

    root: str
    sizes: Mapping[Split, int]
    defects: tuple[int, int] = (1, 6)
    radius_px: tuple[float, float] = (1.5, 20)
    contrast: tuple[float, float] = (0.3, 1.0)
    blur_px: float = 0.8
    rehearsal: float = 0.25
    seed: int = 0

    def __post_init__(self) -> None:
        check_fields(
            self,
            ("defects", "radius_px", "contrast"),
            defects=(0, 1000),
            radius_px=(0.1, 4096.0),
            contrast=(0.0, 1000.0),
            blur_px=(0.01, 100.0),
            rehearsal=(0.0, 1.0),
            seed=SEEDS,
        )

    @cached_property
    def _parts(self) -> dict[Split, list[CleanPart]]:
        files, faults = [], []
        for path in self._paths():
            try:
                files.append(self._read(path))
            except InputError as fault:
                faults.append(fault)
        if not files:
            raise _in_settings(commonest(faults))
        LeftOut().tell([_in_settings(fault) for fault in faults])
        chosen = share_out(files, self.seed)
        chosen["train"] = chosen["train"] or chosen["val"] or chosen["test"]
        chosen["val"] = chosen["val"] or chosen["train"]
        return {split: [part for file in chosen[split] for part in file] for split in SPLITS}

    def _paths(self) -> list[Path]:
        root = Path(self.root)
        found = [p for p in root.glob("[!.]*") if p.suffix.lower() in SCAN_SUFFIXES or p.is_dir()]
        patterns = filter(None, (self.flats, self.darks))
        frames = {path.resolve() for each in patterns for path in files_named(each, root)}
        if paths := [path for path in found if path.resolve() not in frames]:
            return sorted(paths, key=natural_key)
        raise InputError(f"{self.root}: it holds no scans; give data.root a folder of them")

    def _read(self, path: Path) -> list[CleanPart]:
        with naming(path):
            recording = self.open(path)
            options = dict(recording.options)
            angles = options.pop("angles")
            rows = Rows(Projections(recording.data, ScanOptions(**options)), angles)
            scans = [rows[row] for row in rows.used[:: -(-len(rows.used) // _MOST_ROWS)]]
            least = 0.3 * max(contrast(scan.integrals) for scan in scans)
            return [
                CleanPart.of(path.name, scan.parallel, scan.parallel_geometry)
                for scan in scans
                if contrast(scan.integrals) > least
            ]

    def _plant(self, part: CleanPart, rng: np.random.Generator, count: int) -> Sample:
        space, flaws = FreeSpace(part.levels, part.grid), []
        for _ in range(count):
            style, radius = rng.choice(STYLES, p=STYLE_ODDS), log_uniform(rng, *self.radius_px)
            for x, y in space.spots(rng, 30):
                shape = random_shape(rng, style, x, y, radius)
                if (level := space.levels_under(shape, gap=3)[0]) > 0:
                    share = rng.choice([-1, 1]) * rng.uniform(*self.contrast)
                    flaws.append(Flaw(shape, max(share, -1) * level))
                    space.occupy(shape)
                    break
        added = gaussian_filter1d(line_integrals([], flaws, part.geometry), self.blur_px, axis=1)
        return label(part.sinogram + added, part.geometry, flaws, part.name)

    def samples(self, split: Split) -> Iterator[Sample]:
        parts = self._parts[split]
        for index in range(self.sizes[split]):
            rng = generator(split, self.seed, index)
            count = int(rng.integers(self.defects[0], self.defects[1] + 1))
            yield self._plant(parts[index % len(parts)], rng, count)

    def clean_samples(self, count: int) -> Iterator[Sample]:
        return (label(p.sinogram, p.geometry, [], p.name) for p in self._parts["test"][:count])

    def training_sample(self, rng: np.random.Generator, views: int | None) -> Sample:
        if views and rng.random() < self.rehearsal:
            return VariedParts()(rng, random_acquisition(rng, views, 512))
        part = self._parts["train"][int(rng.integers(len(self._parts["train"])))]
        # A quarter turn of the part, so that the model does not learn it by heart.
        quarters = int(rng.integers(4))
        angles = part.geometry.angles_rad + quarters * np.pi / 2
        geometry = replace(part.geometry, angles_rad=angles)
        part = replace(part, geometry=geometry, levels=np.rot90(part.levels, quarters).copy())
        return self._plant(part, rng, int(rng.integers(self.defects[1] + 1)))
