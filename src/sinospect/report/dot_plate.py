"""The report of `sinospect calibrate`."""

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup

from sinospect.arrays import Floats
from sinospect.classical.distortion.calibrate import Calibrated
from sinospect.classical.distortion.lattice import as_xy
from sinospect.classical.grey import as_image, to_grey
from sinospect.report.canvas import GREEN, RED, YELLOW, Canvas
from sinospect.report.charts import Series, chart, colour_bar, heat_map
from sinospect.report.study import StudyResult, Table, study_report


def calibration_report(name: str, result: Calibrated, grid: np.ndarray | None) -> bytes:
    tables, plots = {"Models": model_table(result)}, figures(result, grid)
    page = StudyResult(metrics={}, tables=tables, plots=plots, notes=summary(result))
    return study_report(f"Calibration from {name}", page, "")


def figures(result: Calibrated, grid: np.ndarray | None) -> dict[str, Markup]:
    """`grid` is the image of the plate, if any. The second pair is the paper's Figures 5 and 6."""
    fits = result.fits.items()
    fitted = _histogram({name: fit.residuals for name, fit in fits}, "residual (px)")
    turns = {name: fit.row_angles_deg for name, fit in fits}
    angles = _histogram(turns, "angle between neighbours and the ideal row (°)")
    held_out = _histogram({name: fit.held_out for name, fit in fits}, "held-out residual (px)")
    return {
        "Dots and displacement": _dots(result, grid) + _displacement(result),
        "Residuals and row angles at the fitted dots": fitted + angles,
        "Held-out residuals": held_out + _held_out_map(result),
    }


def summary(result: Calibrated) -> list[str]:
    found = result.settings
    origin = "the large hole" if result.large_hole else "the dot nearest the middle"
    return [
        f"{found['dots']:,} dots at a pitch of {found['pitch_px']:.2f} px, turned "
        f"{found['rotation_deg']:.2f}°; outliers left out: {found['outliers']}. "
        f"The origin is {origin}.",
        f"The {result.method} model moves dots by up to {found['largest_shift_px']:.1f} px, and "
        f"misses held-out dots by {found['held_out_rms_px']:.3f} px RMS.",
        f"The dots cover {found['covered']:.0%} of the image. Beyond them the correction is not "
        "measured, and levels off.",
    ]


def model_table(result: Calibrated) -> Table:
    return [
        {
            "model": name + " (used)" * (name == result.method),
            "held-out RMS (px)": fit.scores["held_out_rms_px"],
            "held-out worst (px)": fit.scores["held_out_max_px"],
            "fitted RMS (px)": fit.scores["fitted_rms_px"],
            "row angle RMS (°)": fit.scores["row_angle_rms_deg"],
            "settings": ", ".join(f"{key} {value:g}" for key, value in fit.settings.items()),
        }
        for name, fit in result.fits.items()
    ]


def _histogram(samples: Mapping[str, Floats], label: str) -> Markup:
    sizes = {name: np.abs(values) for name, values in samples.items()}
    edges = np.linspace(0, max(1e-3, *map(np.max, sizes.values())), 41)
    series = [Series("steps", edges, np.histogram(sizes[name], edges)[0], name) for name in sizes]
    return chart(series, label, "count", log=True)


def _blank(result: Calibrated) -> Canvas:
    return Canvas(np.full((1, 1), 32, np.uint8), result.calibration.shape)


def _dots(result: Calibrated, grid: np.ndarray | None) -> Markup:
    canvas = _blank(result) if grid is None else Canvas(to_grey(as_image(grid)))
    canvas.discs(as_xy(result.dots.points), GREEN, min(6, canvas.zoom * abs(result.step) / 4))
    canvas.discs(as_xy(result.outliers), RED, 8)
    canvas.discs(as_xy(np.array([result.origin])), YELLOW, 10)
    return canvas.figure("Dots (green), outliers (red) and the origin (yellow)")


def _displacement(result: Calibrated) -> Markup:
    calibration = result.calibration
    sizes = np.hypot(*calibration.shifts)
    most = max(sizes.max(), 1e-3)
    canvas = Canvas(heat_map(sizes, 0, most), calibration.shape)
    rows, columns = (np.linspace(0, side, 19)[1:-1] for side in calibration.shape)
    tails = (columns + 1j * rows[:, None]).ravel()
    shifts = calibration.distort_points(as_xy(tails)) @ [1, 1j] - tails
    arrows = shifts * max(calibration.shape) / (20 * most)
    outline = np.array([0, 1, 0.7 + 0.15j, 1, 0.7 - 0.15j, 1])
    canvas.lines(as_xy(tails[:, None] + arrows[:, None] * outline), "#ffffff", 1)
    canvas.lines(calibration.covered[None], RED)
    return canvas.figure("Displacement, and the area covered (red)", colour_bar(0, most, "px"))


def _held_out_map(result: Calibrated) -> Markup:
    canvas, misses = _blank(result), np.abs(result.fits[result.method].held_out)
    colours = heat_map(misses[None], 0, misses.max())[0]
    width = min(24, 0.7 * canvas.zoom * abs(result.step))
    levels = colours @ [2**16, 2**8, 1]
    for level in np.unique(levels):
        canvas.discs(as_xy(result.dots.points[levels == level]), f"#{level:06x}", width)
    caption = f"The {result.method} model, dot by dot"
    return canvas.figure(caption, colour_bar(0, misses.max(), "px"))
