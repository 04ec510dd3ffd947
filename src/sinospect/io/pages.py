"""What the slices of a volume must be: grey, and alike."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sinospect.arrays import check_size
from sinospect.errors import InputError
from sinospect.volumes.volume import Volume


def without_colour(image: np.ndarray) -> np.ndarray:
    """Drop the last axis of a grey image that was saved as RGB, or with transparency."""
    if image.ndim == 2:
        return image
    if image.shape[-1] >= 3 and (image[..., 1:3] != image[..., :1]).any():
        raise InputError("this is a colour image; save the measured values as a grey TIFF")
    return image[..., 0]


def check_alike(name: str, page: Any, first_name: str, first: Any) -> None:
    if (page.shape, page.dtype) != (first.shape, first.dtype):
        raise InputError(
            f"{name} is {page.shape} of {page.dtype}, and {first_name} is {first.shape} of "
            f"{first.dtype}; give slices of equal size and type"
        )


def is_colour_shape(shape: tuple[int, ...]) -> bool:
    """Whether an array is one image with its channels last, and no volume 3 or 4 px wide."""
    return len(shape) == 3 and shape[2] in (3, 4) and min(shape[:2]) > 4


def as_slices(volume: Volume) -> Volume:
    """Return a volume as it is, or as one slice if it is a grey image saved as (H, W, 3)."""
    if not is_colour_shape(volume.shape):
        return volume
    check_size(volume.shape)
    return Volume.of(without_colour(volume[:]))


def with_each_page(volume: Volume, change: Callable[[np.ndarray], np.ndarray]) -> Volume:
    """Return a volume whose slices are changed as they are read."""
    blank = change(np.zeros(volume.shape[1:], volume.dtype))
    shape = (len(volume), *blank.shape)
    return replace(volume, shape=shape, dtype=blank.dtype, page=lambda z: change(volume[z]))
