"""`experiment=distortion`: every model on the paper's plate, and what it does for defects."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.classical.distortion.calibrate import Calibrated, calibrate, rms
from sinospect.classical.distortion.dots import Dots, find_dots
from sinospect.classical.distortion.lattice import as_xy
from sinospect.defects.shapes import Ellipse
from sinospect.errors import InputError
from sinospect.inspection.detect import detect
from sinospect.ranges import check_fields
from sinospect.report.dot_plate import figures
from sinospect.report.study import StudyResult
from sinospect.simulation.plates import Intensifier, Plate
from sinospect.tomography.geometry import ParallelBeam


def grid_error(points: Floats, cells: Floats) -> float:
    """Return the RMS distance of points (n, 2) from the best square grid of any pitch and turn."""
    terms, plane = np.column_stack([np.ones(len(cells)), cells]), points @ [1, 1j]
    return rms(terms @ np.linalg.lstsq(terms, plane)[0] - plane)


def second_plate(plate: Plate, seen: Floats, rng: np.random.Generator) -> Dots:
    """Return the dots of the plate once it is moved, so that none lies where one was fitted."""
    moved = replace(plate, shift_px=plate.pitch_px * (0.5 + 0.4j), rotation_deg=2.0)
    return find_dots(moved.image(seen, rng))


@dataclass(frozen=True, kw_only=True)
class DistortionStudy:
    size: int = 1024
    pitch_px: float = 34.0
    noise: float = 0.02
    pincushion: float = 0.04
    twist_deg: float = 1.0
    bump_px: float = 3.0
    bump_sigma_px: float = 70.0
    views: int = 240

    def __post_init__(self) -> None:
        check_fields(self, noise=(0.0, 100.0), bump_sigma_px=(0.1, 1e4), views=(32, 8192))
        if not 8 <= self.pitch_px <= self.size / 7 or self.size > 4096:
            raise InputError("study.size lies in 7 pitches..4096, and study.pitch_px is 8 or more")

    def __call__(self, seed: int) -> StudyResult:
        rng, plate = np.random.default_rng(seed), Plate(pitch_px=self.pitch_px, noise=self.noise)
        every = Intensifier(
            size=self.size,
            pincushion=self.pincushion,
            twist_deg=self.twist_deg,
            bump_px=self.bump_px,
            bump_sigma_px=self.bump_sigma_px,
        )
        scenes = {
            "pincushion": replace(every, twist_deg=0, bump_px=0),
            "S": replace(every, pincushion=0, bump_px=0),
            "local": replace(every, pincushion=0, twist_deg=0),
            "all": every,
        }
        errors: dict[str, dict[str, Any]] = {}
        for name, intensifier in scenes.items():
            seen = intensifier.seen()
            result = _every_model(image := plate.image(seen, rng))
            errors[name] = _errors(result, second_plate(plate, seen, rng))
        defects = self._defect_errors(result, seen, rng)
        return StudyResult(
            metrics={"second_plate_rms_px": errors, "defects": defects},
            tables={
                "RMS error on a second, shifted plate (px)": [
                    {"distortion": name, **row} for name, row in errors.items()
                ],
                "Defect positions, with all three distortions": [
                    {"projections": name, **row} for name, row in defects.items()
                ],
            },
            plots={f"{name}, with all three": f for name, f in figures(result, image).items()},
            notes=[
                "Defects are rods, found by `detect` in five rows of the projections. Uncorrected "
                "positions are given the scale that suits them best; corrected ones take theirs "
                "from the plate's pitch."
            ],
        )

    def _defect_errors(
        self, result: Calibrated, seen: Floats, rng: np.random.Generator
    ) -> dict[str, dict[str, float]]:
        size, geometry = self.size, ParallelBeam.evenly(self.views, self.size)
        turns = 2.4 * np.arange(6) + rng.uniform(0, 2 * np.pi)
        rods = size * np.linspace(0.1, 0.33, 6) * np.exp(1j * turns)
        ideal = np.zeros(geometry.shape, np.float32)
        Ellipse(0, 0, 0.41 * size, 0.41 * size).add_chords(ideal, geometry)
        for rod, added in zip(rods, (-1, 1.5) * 3, strict=True):
            Ellipse(rod.real, rod.imag, size / 40, size / 40).add_chords(ideal, geometry, added)
        rows = np.round(size * np.linspace(0.3, 0.7, 5)).astype(int)
        columns = seen.real.astype(np.float32)
        raw, corrected = np.empty((2, len(rows), *geometry.shape), np.float32)
        for view, line in enumerate(ideal):
            frame = cv2.remap(line[None], columns, np.zeros_like(columns), cv2.INTER_LINEAR)
            raw[:, view], corrected[:, view] = frame[rows], result.calibration.apply(frame)[rows]
        scale = self.pitch_px / result.calibration.pitch_px
        return {
            "undistorted": _position_errors(ideal[None], geometry, rods, 1.0),
            "distorted": _position_errors(raw, geometry, rods, None),
            "corrected": _position_errors(corrected, geometry, rods, scale),
        }


def _every_model(image: Floats) -> Calibrated:
    """Return the default's result, with the other models' fits beside its own."""
    result = calibrate(image)
    others = (name for name in ("polynomial", "svr") if name not in result.fits)
    fits = {name: calibrate(image, method=name).fits[name] for name in others}
    return replace(result, fits=result.fits | fits)


def _errors(result: Calibrated, dots: Dots) -> dict[str, Any]:
    points = as_xy(dots.points)
    errors = {
        name: grid_error(fit.calibration.correct_points(points), dots.cells)
        for name, fit in result.fits.items()
    }
    default = {"default": errors[result.method], "chosen": result.method}
    return {"uncorrected": grid_error(points, dots.cells), **errors, **default}


def _position_errors(
    sinograms: Floats, geometry: ParallelBeam, rods: Floats, scale: float | None
) -> dict[str, float]:
    """Pair each rod with the nearest call. With no `scale`, the best one is used."""
    angles, pairs = np.rad2deg(geometry.angles_rad), []
    for sinogram in sinograms:
        found = detect(sinogram, angles, center=geometry.center, values="integrals").defects
        calls = np.array([np.inf, *(complex(each.x_px, each.y_px) for each in found)])
        pairs += [(calls[np.argmin(np.abs(calls - rod))], rod) for rod in rods]
    called, true = np.array(pairs).T
    hit = np.abs(called - true) < geometry.columns / 40
    if not hit.any():
        return {"recall": 0.0}
    called, true = called[hit], true[hit]
    scale = scale or np.vdot(called, true).real / np.vdot(called, called).real
    misses = np.abs(scale * called - true)
    return {"recall": float(hit.mean()), "mean_px": misses.mean(), "worst_px": misses.max()}
