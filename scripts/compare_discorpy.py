"""Compare `calibrate` with Discorpy's radial model, on dots that neither has seen.

    python scripts/compare_discorpy.py [GRID_IMAGE...]

Both get the same centres, those that sinospect finds. A fifth of each image's dots is held
out; the simulated plate is scored on a second, shifted one. Discorpy gets its best of four ways to
find the centre and four orders, and then a homography for the plate's tilt.
"""

import sys
import warnings
from contextlib import suppress
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from discorpy.proc import processing

from sinospect.classical.distortion.calibrate import calibrate, rms
from sinospect.classical.distortion.dots import find_dots
from sinospect.classical.distortion.lattice import as_xy
from sinospect.classical.grey import as_image, to_grey
from sinospect.experiments.studies.dot_plates import grid_error, second_plate
from sinospect.io.pictures import open_image
from sinospect.report.study import markdown_table
from sinospect.simulation.plates import Intensifier, Plate


def lines(dots, key):
    """Return the rows or the columns of dots, each as (y, x) in order."""
    groups = (dots[key(dots.cells) == k] for k in np.unique(key(dots.cells)))
    return [as_xy(g.points[np.argsort(g.cells)])[:, ::-1] for g in groups if len(g) >= 3]


def radial_corrections(dots, shape):
    """Yield Discorpy's corrections, each a function of complex points."""
    measured, radii = (lines(dots, np.imag), lines(dots, np.real)), np.arange(np.hypot(*shape))
    finders = (
        lambda *_: (shape[1] / 2, shape[0] / 2),
        processing.find_cod_coarse,
        processing.find_cod_bailey,
        processing.find_center_based_vanishing_points,
    )
    for finder, flatten in product(finders, (False, True)):
        # Some of its ways fail on some grids, and the rest compete.
        with (
            suppress(ValueError, IndexError, FloatingPointError),
            np.errstate(invalid="raise", divide="raise"),
        ):
            x, y = finder(*measured)
            grid = processing.correct_perspective_effect(*measured, x, y) if flatten else measured
            for order in (2, 3, 4, 5):
                factors = processing.calc_coef_backward(*grid, x, y, order)
                distorted = np.maximum.accumulate(radii * np.polyval(factors[::-1], radii))

                def correct(points, middle=complex(x, y), distorted=distorted):
                    radius = np.interp(np.abs(points - middle), distorted, radii)
                    return middle + radius * np.exp(1j * np.angle(points - middle))

                yield correct


def homography_error(fitted, fitted_cells, points, cells):
    matrix, _ = cv2.findHomography(as_xy(fitted_cells), as_xy(fitted))
    if matrix is None:
        return np.inf
    return rms(cv2.perspectiveTransform(as_xy(cells)[None], matrix)[0] @ [1, 1j] - points)


def simulated_row():
    rng, seen = np.random.default_rng(0), Intensifier().seen()
    result = calibrate(Plate().image(seen, rng))
    other = second_plate(Plate(), seen, rng)
    corrected = [correct(other.points) for correct in radial_corrections(result.dots, seen.shape)]
    return {
        "grid": "simulated, second plate",
        "dots": len(result.dots),
        "model": result.method,
        "sinospect": grid_error(
            result.calibration.correct_points(as_xy(other.points)), other.cells
        ),
        "Discorpy": min(homography_error(p, other.cells, p, other.cells) for p in corrected),
    }


def measured_row(path):
    image = to_grey(as_image(open_image(path)))
    dots, ours, theirs = find_dots(image), [], []
    fold = np.random.default_rng(1).permutation(len(dots)) % 5
    # A few dots need every fold, and are held out one at a time so that they still form a grid.
    for out in np.eye(len(dots), dtype=bool) if len(dots) < 50 else [fold == 0]:
        seen, unseen = dots[~out], dots[out]
        result = calibrate(as_xy(seen.points), shape=image.shape)
        zero = seen.cells[np.argmin(np.abs(seen.points - result.origin))]
        ideal = as_xy(result.origin + result.step * (unseen.cells - zero))
        ours.append(rms(result.calibration.distort_points(ideal) @ [1, 1j] - unseen.points))
        corrections = list(radial_corrections(seen, image.shape))
        trials = [(c(seen.points), seen.cells, c(unseen.points), unseen.cells) for c in corrections]
        best = min(trials, key=lambda trial: homography_error(*trial[:2], *trial[:2]))
        theirs.append(homography_error(*best))
    errors = {"sinospect": rms(np.array(ours)), "Discorpy": rms(np.array(theirs))}
    return {"grid": path.name, "dots": len(dots), "model": result.method, **errors}


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Discorpy's, about short lines
    print("Held-out RMS error (px)\n")
    print(markdown_table([simulated_row(), *(measured_row(Path(p)) for p in sys.argv[1:])]))
