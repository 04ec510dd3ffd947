"""Taking a measured distortion out of images."""

from os import PathLike
from pathlib import Path

import numpy as np

from sinospect.classical.distortion.calibrate import Calibrated
from sinospect.classical.distortion.calibration import Calibration
from sinospect.classical.grey import is_colour
from sinospect.parallel.threads import thread_map


def undistort(images: np.ndarray, calibration: Calibration | Calibrated | str | Path) -> np.ndarray:
    """Return an image, or a stack of them along the first axes, corrected and of the same type.

    Args:
        images: (rows, columns), with any axes of a stack before them and any colours after.
        calibration: The result of `calibrate`, or the path of a calibration.json.

    Raises:
        InputError: The calibration is for another image size.

    Example:
        >>> import numpy as np, sinospect
        >>> centres = 10.0 + 20 * np.argwhere(np.ones((5, 5)))
        >>> undistort(np.ones((3, 101, 101)), sinospect.calibrate(centres)).shape
        (3, 101, 101)
    """
    if isinstance(calibration, str | PathLike):
        calibration = Calibration.load(calibration)
    elif not isinstance(calibration, Calibration):
        calibration = calibration.calibration
    shape = np.shape(images)
    stack = shape[: -3 if is_colour(shape) else -2]
    calibration.check(shape[len(stack) :][:2])
    if not stack:
        return calibration.apply(np.asarray(images))
    out = np.empty(shape, images.dtype)
    calibration.source_map()  # once, before threads share it

    def correct(index: tuple[int, ...]) -> None:
        out[index] = calibration.apply(np.asarray(images[index]))

    list(thread_map(correct, np.ndindex(*stack)))
    return out
