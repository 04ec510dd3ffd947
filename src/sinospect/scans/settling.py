"""Finding the geometry that a sinogram agrees with: the one given, or one near it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sinospect.errors import InputError
from sinospect.scans.agreement import FEWEST_VIEWS, Misfit, misfit, without_drift
from sinospect.scans.center import find_center
from sinospect.scans.sinogram import Scan, without_stripes
from sinospect.tomography.backprojection import fbp
from sinospect.tomography.fan import FanBeam
from sinospect.tomography.geometry import Geometry
from sinospect.tomography.rebinning import rescale

_SEARCHED, _DOUBTED, _REFUSED = 0.25, 1.0, 10.0
"""The scores of a misfit from which other settings are tried, and a scan is doubted or refused."""
_LEAST_EVIDENCE = 3
"""What moves in a sinogram says little unless it is this many times the noise."""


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


def settle(scan: Scan, raw: Scan, center_given: bool, checked: bool) -> Settled:
    """Find the centre unless it is given and, if `checked`, see that the data agree.

    `raw` is the row with its stripes, and `scan` with its faulty columns mended. The check needs
    a part that stays within the field.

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
    if given.score >= _SEARCHED:  # stripes are told from the part better once the centre is known
        scan = without_stripes(raw, scan.geometry, given.geometry.center)
        given = replace(given, misfit=_measured(scan, given.geometry).misfit)
    telling = given.misfit and (
        given.misfit.evidence > _LEAST_EVIDENCE or given.misfit.slip_px or given.score > 4
    )
    if failure and not telling:
        raise failure
    if not failure and (given.score < _SEARCHED or not telling):
        return _sharper_way(scan, given)

    others = []
    for geometry, change in _nearby(scan.geometry):
        with suppress(InputError):
            other = _tried(scan, geometry, center_given)
            others.append(replace(other, corrections=(change, *other.corrections)))
    best = min(others, key=lambda each: (each.score, _asymmetry(each)), default=given)
    if best.score < min(_DOUBTED, given.score / 4) and given.score >= _needed(given, best):
        # A fan's full turn may pass for a half turn, which has no opposite views to belie it.
        halved = np.ptp(best.geometry.angles_rad) < 0.6 * np.ptp(given.geometry.angles_rad)
        if not (halved and _explanation(scan, given, arcs=())):
            return best
    named = _explanation(scan, given) if given.score >= 0.6 * _DOUBTED else None
    cause = named or _likely_causes(given)
    gross = given.score >= (_REFUSED / 3 if named else _REFUSED)
    # Among few views, one flat face or one zinger weighs as much as a wrong setting.
    if (gross and scan.geometry.views >= 64) or (failure and given.score >= _DOUBTED):
        raise Disagreement(f"the views do not agree with the settings: {cause}")
    if failure:
        raise failure
    if named or given.score >= _DOUBTED:
        return replace(given, doubts=(f"The views agree poorly with the settings: {cause}.",))
    return _sharper_way(scan, given)


def _needed(given: Settled, other: Settled) -> float:
    """Return the score from which a geometry gives way to another that fits.

    A symmetric part fits a longer arc too, and a shorter one has fewer opposite views to disagree.
    """
    ratio = np.ptp(other.geometry.angles_rad) / np.ptp(given.geometry.angles_rad)
    if ratio < 0.98:
        return _REFUSED / 2
    return _SEARCHED if np.isclose(ratio, 1) else _DOUBTED


def _sharper_way(scan: Scan, given: Settled) -> Settled:
    """Reverse a fan that has few opposite rays to say which way it turned, if that is sharper."""
    geometry, span = given.geometry, np.ptp(given.geometry.angles_rad)
    if not isinstance(geometry, FanBeam) or not np.deg2rad(100) < span < np.deg2rad(250):
        return given
    if not given.misfit or given.misfit.evidence < 4:
        return given
    reverse, change = next(each for each in _nearby(geometry) if "other way" in each[1])
    other = _measured(scan, reverse)
    if other.score < max(given.score, _SEARCHED) and _focus(scan, reverse) > 1.1 * _focus(
        scan, geometry
    ):
        return replace(other, corrections=(*given.corrections, change))
    return given


def _focus(scan: Scan, geometry: Geometry) -> float:
    """Return how few pixels hold the edges of a coarse slice of what moves."""
    rays = replace(scan, geometry=geometry)
    views = rays.parallel - np.median(rays.parallel[:: max(1, geometry.views // 32)], axis=0)
    coarse = rescale(views, rays.parallel_geometry, max(1, geometry.columns // 200))
    edges = np.square(np.gradient(fbp(*coarse, blur=0.8))).sum(axis=0, dtype=np.float64)
    return float(np.square(edges).mean() / edges.mean() ** 2)


def _asymmetry(settled: Settled) -> float:
    return settled.misfit.asymmetry if settled.misfit else 0.0


def _measured(scan: Scan, geometry: Geometry) -> Settled:
    rays = Scan(integrals=without_drift(scan.integrals, geometry.angles_rad), geometry=geometry)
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
            turn = "half a turn" if each < 4 else "a full turn"
            how = "the other way" if each == span else f"by {turn}"
            yield (
                other,
                f"the data show that the part turned {how}, so the views were taken to run "
                f"from {first:.4g}° to {last:.4g}°",
            )


def _explanation(
    scan: Scan, given: Settled, arcs: Iterable[int] = range(180, 361, 10)
) -> str | None:
    """Name an arc or a fan that explains the data, though not exactly enough to be used."""
    geometry, scores = given.geometry, []
    span = np.ptp(geometry.angles_rad)
    trials = [
        (
            _over(geometry, np.deg2rad(degrees) * (1 - 1 / geometry.views)),
            f"the part seems to turn by about {degrees}°; check --angles",
        )
        for degrees in arcs
    ]
    shared = {name: getattr(geometry, name) for name in ("angles_rad", "columns", "center")}
    for source in geometry.reach * np.geomspace(1.6, 30, 12):
        fan = FanBeam(**shared, source_px=source)
        cause = (
            f"they fit a fan or cone beam with the source about {source:.0f} px from the axis; "
            "give the right --source-axis, --source-detector and --pixel-size"
        )
        if span > np.pi + 2 * np.arcsin(geometry.reach / source):
            trials += [(fan, cause), (_over(fan, -span), cause)]
    for other, cause in trials:
        with suppress(InputError):
            scores.append((_measured(scan, other).score, cause))
    score, cause = min(scores, default=(np.inf, ""))
    return cause if score < min(_DOUBTED, given.score / 5) else None


def _likely_causes(given: Settled) -> str:
    geometry, found = given.geometry, given.misfit
    assert found is not None
    ends = np.abs(geometry.angles_rad[[0, -1]] - found.slip_rad).min() < 0.1
    if found.slip_score > given.score / 3 and not ends:
        return (
            f"the part seems to slip sideways near {np.rad2deg(found.slip_rad):.0f}°; "
            "align the views, or scan it again"
        )
    return (
        f"no fixed part gives these views, least of all near {np.rad2deg(found.angle_rad):.0f}°. "
        "The angles or the order of the views may be wrong, the beam may be a fan, a cone or a "
        "helix, the part may have moved or left the field, or these may be slices; check "
        "--angles, --center, --transpose and the distances"
    )
