"""MIST's baselines: k-means, mean shift and DRLSE. Each takes an 8-bit grey crop, the box."""

import cv2
import numpy as np
from scipy import ndimage
from sklearn.cluster import KMeans, MeanShift

from sinospect.arrays import Floats, Ints, Mask


def ellipse(crop: Floats, scale: float = 1.0) -> Mask:
    """Return the ellipse that fills `scale` of the box, whatever the image holds."""
    down, across = ((np.arange(size) + 0.5) / size * 2 - 1 for size in crop.shape)
    return np.hypot(across, down[:, None]) < scale


def _central(classes: Ints) -> Mask:
    """Return the piece of one class that holds most of the box's middle, without its holes."""
    middle = ellipse(classes, 0.5)
    pieces, _ = ndimage.label(classes == np.bincount(classes[middle]).argmax())
    return ndimage.binary_fill_holes(pieces == 1 + np.bincount(pieces[middle])[1:].argmax())


def k_means(crop: Floats) -> Mask:
    """Cluster the grey levels in two classes, as in the paper."""
    levels, where, counts = np.unique(crop, return_inverse=True, return_counts=True)
    model = KMeans(min(2, len(levels)), n_init=3, random_state=0)
    return _central(model.fit_predict(levels[:, None].astype(float), sample_weight=counts)[where])


def mean_shift(crop: Floats) -> Mask:
    """Filter by mean shift in space and grey, then cluster the levels by their modes."""
    width = max(2.0, float(crop.std()) / 3)
    flat = cv2.pyrMeanShiftFiltering(cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR), 5, 3 * width)[..., 0]
    some = np.quantile(flat, np.linspace(0, 1, 300))[:, None]
    modes = MeanShift(bandwidth=width, bin_seeding=True).fit(some)
    return _central(modes.predict(np.arange(256.0)[:, None])[flat])


def drlse(crop: Floats, length: float = 5.0, area: float = 1.5, sigma: float = 1.5) -> Mask:
    """Shrink a level set from the box onto edges (Li, Xu, Gui and Fox, 2010), with a double well.

    It takes three steps for each pixel of the box's shorter side, then ten with no area term.
    """

    def slopes(field: Floats) -> Floats:
        return np.array(np.gradient(field))

    def divergence(field: Floats) -> Floats:
        return np.gradient(field[0], axis=0) + np.gradient(field[1], axis=1)

    smooth = cv2.GaussianBlur(crop.astype(np.float32), (0, 0), sigma)
    edge = 1 / (1 + (slopes(smooth) ** 2).sum(axis=0))
    phi = np.full(crop.shape, 2, np.float32)
    phi[3:-3, 3:-3] = -2
    step, width = 5.0, 1.5
    for pull in [area] * (3 * min(crop.shape)) + [0.0] * 10:
        phi = np.pad(phi[1:-1, 1:-1], 1, mode="reflect")
        slope = slopes(phi)
        size = np.hypot(*slope) + 1e-10
        well = np.where(size < 1, np.sinc(2 * size), 1 - 1 / size)
        regular = divergence((well - 1) * slope) + cv2.Laplacian(phi, -1)
        delta = (np.abs(phi) < width) * (1 + np.cos(np.pi * phi / width)) / (2 * width)
        force = length * divergence(edge * slope / size) + pull * edge
        phi += 0.2 * regular + step * delta * force
    return phi < 0
