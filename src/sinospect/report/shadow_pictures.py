"""A cone-beam scan, drawn: some of its projections, with the defects' shadows outlined."""

import cv2
import numpy as np
from matplotlib.colors import to_rgb

from sinospect.arrays import Floats, Mask
from sinospect.defects import Detections
from sinospect.report.page import COLOURS, encoded
from sinospect.simulation.sample import Sample

_VIEWS_SHOWN, _LEAST_SIDE = 4, 512


def shadow_picture(sample: Sample, found: Detections) -> str:
    """Return a data URI of views from a half turn, with the true shadows outlined in white."""
    views = np.arange(_VIEWS_SHOWN) * sample.geometry.views // (2 * _VIEWS_SHOWN)
    zoom = max(1, _LEAST_SIDE // sample.geometry.columns)

    def side_by_side(projections: Floats) -> Floats:
        return np.hstack(list(projections[views])).repeat(zoom, axis=0).repeat(zoom, axis=1)

    grey = np.interp(shown := side_by_side(sample.sinogram), (0, shown.max()), (0, 215))
    picture = np.dstack([grey.astype(np.uint8)] * 3)
    for k, shadow in enumerate(found.traces):
        colour = 255 * np.array(to_rgb(COLOURS[k % len(COLOURS)]))
        picture[_rim(side_by_side(shadow.mask(sample.geometry.columns)), 3)] = colour
    picture[_rim(side_by_side(sample.mask), 1)] = 255
    return encoded(picture[..., ::-1], ".jpg", cv2.IMWRITE_JPEG_QUALITY, 92)


def _rim(mask: Mask, width: int) -> Mask:
    grown = cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8), iterations=width)
    return grown.view(bool) & ~mask
