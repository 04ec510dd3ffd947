"""Finding a cone beam's centre, roll and direction, and checking the rest of its geometry."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.scans.blemishes import fill_gaps
from sinospect.scans.center import find_center
from sinospect.scans.checks import check_turn
from sinospect.scans.cone_opposites import FEWEST_PAIRS, Guess, Opposites, lever
from sinospect.scans.options import ScanOptions
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fan import to_parallel

_SURE = 5
"""The standard errors by which another geometry must suit better."""
_FANS, _TURNS = (0.25, 0.5, 2.0, 4.0), (0.8, 1.25, 1.5, 2.0)
_WORST_MISFIT = 0.3
_FEWEST_VIEWS = 24


@dataclass(frozen=True, kw_only=True)
class Alignment:
    geometry: ConeBeam
    roll_found: bool = False
    corrections: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()


def align(bands: Floats, geometry: ConeBeam, options: ScanOptions, checked: bool) -> Alignment:
    """Find what `options` leave open, from line integrals (views, bands of rows, columns)."""
    open_center, open_roll = options.center is None, options.roll_deg is None
    if not (checked or open_center):
        return Alignment(geometry=geometry)
    bands = _without_stuck_columns(bands)
    doubts = _check_return(bands, geometry) if checked else ()
    telling = _telling(bands, geometry)
    failure = None
    if open_center:
        try:
            geometry = replace(geometry, center=_rough_center(telling, geometry))
        except InputError as error:
            failure = error
    opposites, guess = Opposites(bands, geometry), Guess(geometry=geometry)
    if opposites.count(guess) < FEWEST_PAIRS or geometry.views < _FEWEST_VIEWS:
        if checked:
            check_turn(telling[0], geometry.angles_rad)
        if failure:
            raise failure
        return Alignment(geometry=geometry, doubts=doubts)

    best, errors = opposites.fit(guess, "center", "roll")
    corrections: tuple[str, ...] = ()
    if opposites.gains(best, [replace(best, fan=-1)])[0, 0] > -1:
        other, its_errors = opposites.fit(replace(best, fan=-1), "center", "roll")
        if opposites.gains(best, [other])[0, 1] > _SURE:
            best, errors = other, its_errors
            corrections = ("the part turns the other way than its angles say; they were negated",)
    if checked:
        doubts += _check_fit(opposites, best, options)

    rolled = abs(best.geometry.roll_rad) * lever(geometry) > max(3 * errors["roll"], 0.1)
    guess = best
    if not (open_center and open_roll and rolled):
        center = best.geometry.center if open_center else geometry.center
        roll = best.geometry.roll_rad if open_roll and rolled else geometry.roll_rad
        guess = replace(best, geometry=replace(geometry, center=center, roll_rad=roll))
        guess, _ = opposites.fit(guess, *["center"] * open_center)
        if checked:
            doubts += _check_given(opposites, guess, best, options)
    found = replace(guess.geometry, angles_rad=geometry.angles_rad * guess.fan + 0.0)
    return Alignment(geometry=found, roll_found=open_roll, corrections=corrections, doubts=doubts)


def _telling(bands: Floats, geometry: ConeBeam) -> list[Floats]:
    """Return the sinograms of the few bands nearest the source's plane that show the part."""
    interest = bands[:: max(1, len(bands) // 16)].std(axis=2).mean(axis=0)
    rows = (np.arange(len(interest)) + 0.5) * geometry.rows / len(interest) - 0.5
    away = np.abs(rows - geometry.center_row) + 1e9 * (interest < 0.4 * interest.max())
    return [bands[:, band] for band in np.argsort(away)[:3] if away[band] < 1e9]


def _rough_center(sinograms: list[Floats], geometry: ConeBeam) -> float:
    centers, errors = [], []
    for sinogram in sinograms:
        for sign in (1, -1):
            try:
                fan = replace(geometry, angles_rad=sign * geometry.angles_rad)
                centers.append(find_center(*to_parallel(sinogram, fan)))
                break
            except InputError as error:
                errors.append(error)
    if not centers:
        raise errors[0]
    return float(np.median(centers))


def _check_fit(opposites: Opposites, best: Guess, options: ScanOptions) -> tuple[str, ...]:
    """Try other distances and other arcs. A large gain is refused, and a small one a doubt."""
    fans = [replace(best, fan=best.fan * each) for each in _FANS]
    others = fans + [replace(best, turn=each) for each in _TURNS]
    gains = opposites.gains(best, others)
    start = others[gains[:, 0].argmax()] if gains[:, 1].max() > _SURE else best
    other, _ = opposites.fit(start, "center", "fan", "turn")
    ((share, errors),) = opposites.gains(best, [other])
    turn, fan = other.turn, other.fan / best.fan
    cause, gross = "", False
    if share > 0.15 and errors > _SURE and abs(turn - 1) > 0.005:
        span = np.rad2deg(np.ptp(best.geometry.angles_rad))
        cause, gross = (
            (
                f"the part seems to turn by about {span * turn:.0f}°, not the {span:.0f}° of its "
                f"angles; check --angles{', and --horizontal-axis' * bool(turn > 1.8)}"
            ),
            abs(turn - 1) > 0.04,
        )
    elif share > 0.15 and errors > _SURE and not 0.8 < fan < 1.25:
        cause, gross = (
            (
                f"the cone seems about {abs(fan):.1f} times as wide as the distances make it; "
                "check --source-detector, and that --pixel-size is that of the saved pixels"
            ),
            not 0.6 < fan < 1.6,
        )
    fits = opposites.misfit(other if cause else best) < _WORST_MISFIT
    if fits and gross:
        raise InputError(cause)
    if not fits:
        swap = "leave out" if options.horizontal_axis else "add"
        raise InputError(
            "opposite views do not show the same part; check --angles and the distances, "
            f"{swap} --horizontal-axis if the axis runs the other way across the images, "
            "and note that a helical scan cannot be used"
        )
    return (cause,) if cause else ()


def _check_given(
    opposites: Opposites, given: Guess, best: Guess, options: ScanOptions
) -> tuple[str, ...]:
    """Compare the centre and the roll that were given with those that suit best."""
    used, found = given.geometry, best.geometry
    shift, tilt = (
        abs(used.center - found.center),
        abs(used.roll_rad - found.roll_rad) * used.rows / 2,
    )
    if max(shift, tilt) < 0.6 or opposites.gains(given, [best])[0, 1] < _SURE:
        return ()
    if options.center is not None and (shift > tilt or options.roll_deg is None):
        cause = (
            f"the data put the rotation axis on column {options.unbinned(found.center):.1f}, "
            f"not {options.center:g}; correct --center, or leave it out"
        )
    else:
        cause = (
            f"the data give a roll of {np.rad2deg(found.roll_rad):.2f}°, "
            f"not {np.rad2deg(used.roll_rad):g}°; correct --roll, or leave it out"
        )
    if max(shift, tilt) > 2:
        raise InputError(cause)
    return (cause,)


def _check_return(bands: Floats, geometry: ConeBeam) -> tuple[str, ...]:
    """After a whole turn, the part must be back where it began."""
    turned = np.abs(geometry.angles_rad - geometry.angles_rad[0])
    last = int(np.abs(turned - 2 * np.pi).argmin())
    if geometry.views < _FEWEST_VIEWS or not abs(turned[last] - 2 * np.pi) < 1.5 * turned[1] < 0.5:
        return ()
    views = bands[[0, 1, last - 1, last]]
    views -= views.mean(axis=(1, 2), keepdims=True)
    # Travel along the axis shows best without what is upright, and blurred beyond a view's step.
    size = int(np.clip(1 / (2 * turned[1]), 2, 32)), 4 * bands.shape[1]
    coarse = np.array(
        [
            cv2.resize(cv2.resize(each, (size[0], len(each)), interpolation=cv2.INTER_AREA), size)
            for each in views
        ]
    )
    coarse -= np.median(coarse, axis=1, keepdims=True)
    if _jumps(coarse):
        misfit, shift = min(
            (
                np.var(one[shift:] - other[:-shift])
                / (np.var(one[shift:]) + np.var(other[:-shift]) + 1e-30),
                shift,
            )
            for one, other in (coarse[[0, 3]], coarse[[3, 0]])
            for shift in range(1, 3 * size[1] // 4)
        )
        if misfit < 0.5 and shift * geometry.rows / size[1] > 3:
            raise InputError(
                "the part has moved along the axis after one turn, as in a helical scan; "
                "only a circular orbit can be used"
            )
    if _jumps(coarse) or _jumps(views):
        return (
            "the last view of the turn does not lead back to the first, so the part moved or the "
            "angles are wrong",
        )
    return ()


def _jumps(views: Floats) -> bool:
    """Say whether the first of four views differs from the last more than each from its next."""
    first, second, before, last = views
    usual = max(np.var(first - second), np.var(before - last))
    return bool(np.var(first - last) > 6 * usual + 1e-4 * np.var(first))


def _without_stuck_columns(bands: Floats) -> Floats:
    """Bridge what would pass for the part's strongest edges. `bands` is changed in place."""
    means = bands.mean(axis=0)
    excess = np.abs(means - ndimage.median_filter(means, (1, 5), mode="nearest"))
    stuck = excess > 0.03 * np.ptp(np.quantile(means, [0.01, 0.99])) + 5 * np.median(excess)
    for band in np.flatnonzero(stuck.any(axis=1)):
        bands[:, band] = fill_gaps(bands[:, band], np.tile(stuck[band], (len(bands), 1)))
    return bands
