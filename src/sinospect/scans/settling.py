"""Finding the geometry that a sinogram agrees with: the one given, or one near it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sinospect.errors import InputError
from sinospect.scans.agreement import FEWEST_VIEWS, Misfit, misfit
from sinospect.scans.center import find_center
from sinospect.scans.sinogram import Scan
from sinospect.tomography.fan import FanBeam
from sinospect.tomography.geometry import Geometry

_SEARCHED, _DOUBTED, _REFUSED = 0.25, 1.0, 3.0
"""The scores of a misfit from which other settings are tried, and a scan is doubted or refused."""


class Disagreement(InputError):
    """The data cannot be a scan with the settings that were given."""


@dataclass(frozen=True, kw_only=True)
class Settled:
    """`misfit` is None if the scan could not be checked."""

    geometry: Geometry
    misfit: Misfit | None = None
    corrections: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @property
    def score(self) -> float:
        return self.misfit.score if self.misfit else 0.0


def centred(scan: Scan, geometry: Geometry) -> Geometry:
    """Return `geometry` with the centre that the scan shows in it."""
    # Rebinning a fan needs the centre, but only roughly.
    for _ in range(3 if isinstance(geometry, FanBeam) else 1):
        rays, before = replace(scan, geometry=geometry), geometry.center
        geometry = replace(geometry, center=find_center(rays.parallel, rays.parallel_geometry))
        if abs(geometry.center - before) < 0.5:
            break
    return geometry


def settle(scan: Scan, center_given: bool, checked: bool) -> Settled:
    """Find the centre unless it is given and, if `checked`, see that the data agree.

    The check needs a part that stays within the field.

    Raises:
        InputError: No centre is found, or the data disagree with every setting that was tried.
    """
    if not checked or scan.geometry.views < FEWEST_VIEWS:
        return Settled(geometry=scan.geometry if center_given else centred(scan, scan.geometry))
    try:
        given, failure = _tried(scan, scan.geometry, center_given), None
    except InputError as error:
        if np.ptp(scan.geometry.angles_rad) < np.deg2rad(150):
            raise
        given, failure = _measured(scan, _about_its_mass(scan)), error
    if given.score < _SEARCHED and not failure:
        return given

    others = []
    for geometry, change in _nearby(scan.geometry):
        with suppress(InputError):
            other = _tried(scan, geometry, center_given)
            others.append(replace(other, corrections=(change, *other.corrections)))
    best = min(others, key=lambda each: (each.score, _asymmetry(each)), default=given)
    if best.score < min(_DOUBTED / 2, given.score / 4):
        return best
    if given.score >= _REFUSED or (failure and given.score >= _DOUBTED):
        raise Disagreement(f"the views do not agree with the settings: {_cause(scan, given)}")
    if failure:
        raise failure
    if given.score >= _DOUBTED:
        doubt = f"The views agree poorly with the settings: {_cause(scan, given)}."
        return replace(given, doubts=(doubt,))
    return given


def _asymmetry(settled: Settled) -> float:
    return settled.misfit.asymmetry if settled.misfit else 0.0


def _measured(scan: Scan, geometry: Geometry) -> Settled:
    rays = replace(scan, geometry=geometry)
    enough = rays.parallel_geometry.views >= FEWEST_VIEWS
    return Settled(
        geometry=geometry, misfit=misfit(rays.parallel, rays.parallel_geometry) if enough else None
    )


def _tried(scan: Scan, geometry: Geometry, center_given: bool) -> Settled:
    """Measure a geometry. A given centre gives way only to one that fits far better."""
    if not center_given:
        return _measured(scan, centred(scan, geometry))
    given = _measured(scan, geometry)
    if given.misfit and (given.misfit.off_center_px > 0.4 or given.score > _SEARCHED):
        with suppress(InputError):
            found = _measured(scan, centred(scan, geometry))
            moved = abs(found.geometry.center - geometry.center)
            if moved > 0.75 and _asymmetry(found) < _asymmetry(given) / 3:
                change = (
                    f"the given centre does not fit the data, so one {moved:.1f} px from it "
                    "was used"
                )
                return replace(found, corrections=(change,))
    return given


def _about_its_mass(scan: Scan) -> Geometry:
    profile = np.maximum(scan.integrals.mean(axis=0, dtype=np.float64), 0) + 1e-300
    return replace(scan.geometry, center=np.average(np.arange(len(profile)), weights=profile))


def _over(geometry: Geometry, span_rad: float) -> Geometry:
    """Return the geometry with its angles stretched about the first, which may reverse them."""
    first, turned = geometry.angles_rad[0], geometry.angles_rad - geometry.angles_rad[0]
    return replace(geometry, angles_rad=first + turned * span_rad / np.ptp(turned))


def _nearby(geometry: Geometry) -> Iterator[tuple[Geometry, str]]:
    """Yield the geometries that are commonly mistaken for this one, and what each changes."""
    span, steps = np.ptp(geometry.angles_rad), np.diff(geometry.angles_rad)
    spans = [span]
    if np.ptp(steps) < 0.2 * np.abs(steps).mean():
        usual = np.outer([np.pi, 2 * np.pi], [1 - 1 / geometry.views, 1]).ravel()
        spans += [each for each in usual if abs(each - span) > 0.2 * np.abs(steps).mean()]
    for sign in (1, -1) if isinstance(geometry, FanBeam) else (1,):
        for each in spans[sign > 0 :]:
            other = _over(geometry, sign * each)
            first, last = np.rad2deg(other.angles_rad[[0, -1]])
            how = "the other way" if each == span else f"by {np.rad2deg(each):.0f}°"
            yield (
                other,
                f"the data show that the part turned {how}, so the views were taken to run "
                f"from {first:.4g}° to {last:.4g}°",
            )


def _cause(scan: Scan, given: Settled) -> str:
    """Name a setting that would explain the data or, failing that, the likely causes."""
    geometry, found = given.geometry, given.misfit
    assert found is not None
    trials: list[tuple[Geometry, str]] = []
    for degrees in range(30, 730, 10):
        if 0.45 < np.deg2rad(degrees) / np.ptp(geometry.angles_rad) < 2.2 and degrees > 170:
            other = _over(geometry, np.deg2rad(degrees) * (1 - 1 / geometry.views))
            trials.append((other, f"the part seems to turn by about {degrees}°; check --angles"))
    fan = (
        "they fit a fan or cone beam with the source about {:.0f} px from the axis; "
        "give the right --source-axis, --source-detector and --pixel-size"
    )
    for source in geometry.reach * np.geomspace(1.6, 30, 12):
        beam = FanBeam(
            angles_rad=geometry.angles_rad,
            columns=geometry.columns,
            center=geometry.center,
            source_px=source,
        )
        for other in (beam, _over(beam, -np.ptp(beam.angles_rad))):
            trials.append((other, fan.format(source)))
    scores = []
    for other, cause in trials:
        with suppress(InputError):
            trial = _measured(scan, other)
            if trial.misfit and replace(scan, geometry=other).parallel_geometry.arc_rad > 3:
                scores.append((trial.score, cause))
    if scores and min(scores)[0] < min(_DOUBTED, given.score / 4):
        return min(scores)[1]
    ends = np.abs(geometry.angles_rad[[0, -1]] - found.slip_rad).min() < 0.1
    if found.slip_score > given.score / 3 and not ends:
        return (
            f"the part seems to slip sideways near {np.rad2deg(found.slip_rad):.0f}°; "
            "align the views, or scan it again"
        )
    return (
        f"no fixed part gives these views, least of all near {np.rad2deg(found.angle_rad):.0f}°. "
        "The angles or the order of the views may be wrong, the beam may be a fan, a cone or a "
        "helix, the part may have moved or left the field, or these may be slices; check --angles, --center, "
        "--transpose and the distances"
    )
