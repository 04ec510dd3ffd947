"""Finding a cone beam's centre, roll and direction, and checking the rest of its geometry."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.scans.center import find_center
from sinospect.scans.checks import check_turn
from sinospect.scans.cone_opposites import FEWEST_PAIRS, Guess, Opposites
from sinospect.scans.options import ScanOptions
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.fan import to_parallel

_SURE = 5
"""The standard errors by which another geometry must suit better."""
_FANS = (0.1, 0.25, 0.5, 0.7, 1.4, 2.0, 4.0)
_TURNS = (0.8, 0.9, 0.95, 0.98, 1.02, 1.05, 1.1, 1.25, 1.5, 2.0)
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
    doubts = _check_return(bands, geometry) if checked else ()
    telling = _telling(bands, geometry)
    if checked:
        check_turn(telling[0], geometry.angles_rad)
    failure = None
    if open_center:
        try:
            geometry = replace(geometry, center=_rough_center(telling, geometry))
        except InputError as error:
            failure = error
    opposites, guess = Opposites(bands, geometry), Guess(geometry=geometry)
    if opposites.count(guess) < FEWEST_PAIRS or geometry.views < _FEWEST_VIEWS:
        if failure:
            raise failure
        return Alignment(geometry=geometry, doubts=doubts)

    best, errors = opposites.fit(guess, center=True, roll=True)
    corrections: tuple[str, ...] = ()
    if opposites.gains(best, [replace(best, fan=-1)])[0, 1] > _SURE:
        best, errors = opposites.fit(replace(best, fan=-1), center=True, roll=True)
        corrections = ("the part turns the other way than its angles say, so they were negated",)
    if checked:
        doubts += _check_fit(opposites, best, options)

    lever = max(geometry.rows, geometry.columns) / 2
    rolled = abs(best.geometry.roll_rad) * lever > max(3 * errors[1], 0.1)
    guess = best
    if not (open_center and open_roll and rolled):
        center = best.geometry.center if open_center else geometry.center
        roll = best.geometry.roll_rad if open_roll and rolled else geometry.roll_rad
        guess = replace(best, geometry=replace(geometry, center=center, roll_rad=roll))
        guess, _ = opposites.fit(guess, center=open_center, roll=False)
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
    shares = gains[:, 0] * (gains[:, 1] > _SURE)
    other, cause = others[shares.argmax()], ""
    if shares.max() > 0.1 and other.turn != 1:
        span = np.rad2deg(np.ptp(best.geometry.angles_rad))
        cause = (
            f"the part seems to turn by about {span * other.turn:.0f}°, "
            f"not the {span:.0f}° of its angles; check --angles"
        )
    elif shares.max() > 0.1:
        cause = (
            f"the cone seems about {abs(other.fan):g} times as wide as the distances make it; "
            "check --source-detector, and that --pixel-size is that of the saved pixels"
        )
    if cause and (abs(np.log(other.turn)) > 0.04 or abs(np.log(abs(other.fan))) > 0.5):
        raise InputError(cause)
    if opposites.misfit(best) > _WORST_MISFIT:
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
    tall = 4 * bands.shape[1]
    first, second, before, end = (
        cv2.resize(
            each - each.mean(), (min(geometry.columns, 128), tall), interpolation=cv2.INTER_AREA
        )
        for each in bands[[0, 1, last - 1, last]]
    )
    usual, apart = max(np.var(first - second), np.var(before - end)), np.var(first - end)
    if apart <= 6 * usual + 1e-5 * np.var(first):
        return ()
    misfit, shift = min(
        (np.var(one[shift:] - other[:-shift]), shift)
        for one, other in ((first, end), (end, first))
        for shift in range(1, 3 * tall // 4)
    )
    if misfit < apart / 4 and (travel := shift * geometry.rows / tall) > 3:
        raise InputError(
            f"the part moves along the axis by about {travel:.0f} rows in a turn, as in a helical "
            "scan; only a circular orbit can be used"
        )
    return (
        "the last view of the turn does not lead back to the first, so the part moved or the "
        "angles are wrong",
    )
