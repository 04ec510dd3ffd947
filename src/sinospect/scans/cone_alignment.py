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
_WORST_MISFIT, _MOST_NOISE = 0.3, 0.5
_FEWEST_VIEWS = 24


@dataclass(frozen=True, kw_only=True)
class Alignment:
    """The centre and the roll, and whether the part turns against its angles.

    The roll was only `assumed` if no rays were measured from both ends.
    """

    center: float
    roll_rad: float
    backwards: bool = False
    assumed: bool = True
    doubts: tuple[str, ...] = ()


def align(bands: Floats, given: ConeBeam, options: ScanOptions, checked: bool) -> Alignment:
    """Find what `options` leave open, from line integrals (views, bands of rows, columns)."""
    open_center, open_roll = options.center is None, options.roll_deg is None
    if not (checked or open_center):
        return Alignment(center=given.center, roll_rad=given.roll_rad)
    bands = _without_stuck_columns(bands)
    doubts = _check_return(bands, given) if checked else ()
    telling = _telling(bands, given)
    rough = _rough_center(telling, given)
    start = Guess(geometry=given if isinstance(rough, InputError) else replace(given, center=rough))
    center = start.geometry.center if open_center else given.center
    opposites = Opposites(bands, start.geometry)
    if opposites.count(start) < FEWEST_PAIRS or given.views < _FEWEST_VIEWS:
        if checked:
            check_turn(telling[0], given.angles_rad)
        if open_center and isinstance(rough, InputError):
            raise rough
        return Alignment(center=center, roll_rad=given.roll_rad, doubts=doubts)
    if opposites.misfit(start)[1] > _MOST_NOISE:
        faint = "too little stands out from the noise to find or check the centre and the roll"
        return Alignment(center=center, roll_rad=given.roll_rad, doubts=(*doubts, faint))

    best, rolled = _best(opposites, start)
    if checked:
        doubts += _check_fit(opposites, best, options)
    used = best
    if not (open_center and open_roll and rolled):
        center = best.geometry.center if open_center else given.center
        roll = best.geometry.roll_rad if open_roll and rolled else given.roll_rad
        used = replace(best, geometry=replace(given, center=center, roll_rad=roll))
        used, _ = opposites.fit(used, *["center"] * open_center)
        if checked:
            doubts += _check_given(opposites, used, best, options)
    return Alignment(
        center=used.geometry.center,
        roll_rad=used.geometry.roll_rad,
        backwards=used.fan < 0,
        assumed=False,
        doubts=doubts,
    )


def _best(opposites: Opposites, start: Guess) -> tuple[Guess, bool]:
    """Fit the centre, the roll and the direction. Also say whether the roll differs from 0."""
    best, errors = opposites.fit(start, "center", "roll")
    if opposites.gains(best, [replace(best, fan=-1)])[0, 0] > -1:
        other, its_errors = opposites.fit(replace(best, fan=-1), "center", "roll")
        if opposites.gains(best, [other])[0, 1] > _SURE:
            best, errors = other, its_errors
    return best, abs(best.geometry.roll_rad) * lever(best.geometry) > max(3 * errors["roll"], 0.1)


def _telling(bands: Floats, geometry: ConeBeam) -> list[Floats]:
    """Return the sinograms of the few bands nearest the source's plane that show the part."""
    interest = bands[:: max(1, len(bands) // 16)].std(axis=2).mean(axis=0)
    rows = (np.arange(len(interest)) + 0.5) * geometry.rows / len(interest) - 0.5
    away = np.abs(rows - geometry.center_row) + 1e9 * (interest < 0.4 * interest.max())
    return [bands[:, band] for band in np.argsort(away)[:3] if away[band] < 1e9]


def _rough_center(sinograms: list[Floats], geometry: ConeBeam) -> float | InputError:
    centers, errors = [], []
    for sinogram in sinograms:
        for sign in (1, -1):
            try:
                fan = replace(geometry, angles_rad=sign * geometry.angles_rad)
                centers.append(find_center(*to_parallel(sinogram, fan)))
                break
            except InputError as error:
                errors.append(error)
    return float(np.median(centers)) if centers else errors[0]


def _check_fit(opposites: Opposites, best: Guess, options: ScanOptions) -> tuple[str, ...]:
    """Try other distances and other arcs. A large gain is refused, and a small one a doubt."""
    fans = [replace(best, fan=best.fan * each) for each in _FANS]
    others = fans + [replace(best, turn=each) for each in _TURNS]
    gains = opposites.gains(best, others)
    start = others[gains[:, 0].argmax()] if gains[:, 1].max() > _SURE else best
    other, _ = opposites.fit(start, "center", "fan", "turn")
    ((share, errors),) = opposites.gains(best, [other])
    turn, fan = other.turn, other.fan / best.fan
    cause, gross, better = "", False, share > 0.15 and errors > _SURE
    if better and abs(turn - 1) > 0.005:
        span, gross = np.rad2deg(np.ptp(best.geometry.angles_rad)), abs(turn - 1) > 0.04
        cause = (
            f"the part seems to turn by about {span * turn:.0f}°, not the {span:.0f}° of its "
            f"angles; check --angles{', and --horizontal-axis' if turn > 1.8 else ''}"
        )
    elif better and not 0.8 < fan < 1.25:
        gross = not 0.6 < fan < 1.6
        cause = (
            f"the cone seems about {abs(fan):.1f} times as wide as the distances make it; "
            "check --source-detector, and that --pixel-size is that of the saved pixels"
        )
    fits = opposites.misfit(other if cause else best)[0] < _WORST_MISFIT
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
    comparable = opposites.count(given) > opposites.count(best) / 2
    if max(shift, tilt) < 0.6 or (comparable and opposites.gains(given, [best])[0, 1] < _SURE):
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
    if max(shift, tilt) > max(4, used.columns / 40):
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
    wide, tall = int(np.clip(1 / (2 * turned[1]), 2, 32)), 4 * bands.shape[1]
    narrow = (cv2.resize(each, (wide, len(each)), interpolation=cv2.INTER_AREA) for each in views)
    coarse = np.array([cv2.resize(each, (wide, tall)) for each in narrow])
    coarse -= np.median(coarse, axis=1, keepdims=True)
    if _jumps(coarse) and _travel(coarse[0], coarse[3]) * geometry.rows / tall > 3:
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


def _travel(first: Floats, last: Floats) -> int:
    """Return the shift in rows, either way, that makes two views alike, or 0 if none does."""
    misfit, shift = min(
        (np.var(one[k:] - other[:-k]) / (np.var(one[k:]) + np.var(other[:-k]) + 1e-30), k)
        for one, other in ((first, last), (last, first))
        for k in range(1, 3 * len(first) // 4)
    )
    return shift if misfit < 0.5 else 0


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
