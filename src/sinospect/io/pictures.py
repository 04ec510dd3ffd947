"""Single images, grey or colour, as people look at them."""

from pathlib import Path

import numpy as np
import tifffile

from sinospect.arrays import Mask
from sinospect.errors import InputError
from sinospect.io.files import PICTURE_SUFFIXES, TIFF_SUFFIXES, is_dicom, reading
from sinospect.io.formats import tiff
from sinospect.io.formats.npy import npy_header, read_npy
from sinospect.io.formats.photographs import read_photograph, write_photograph
from sinospect.io.pages import is_colour_shape
from sinospect.io.volumes import open_volume

Window = tuple[float, float]


def open_image(
    path: Path | str, index: int | None = None, window: Window | None = None
) -> np.ndarray:
    """Return (rows, columns) or (rows, columns, channels): the only image, or slice `index`.

    Args:
        path: A picture, or anything that `open_volume` opens.
        index: The slice of a stack.
        window: A level and a width. DICOM comes rescaled, and not clipped. If its low values
            are the white ones, it is mirrored about this level or its own, so that the window
            holds the same pixels.

    Example:
        >>> import numpy as np, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     np.save(f"{folder}/part.npy", np.ones((5, 8, 9)))
        ...     open_image(f"{folder}/part.npy", 2).shape
        (8, 9)
    """
    path = Path(path)
    suffix = path.suffix.lower()
    with reading(path, "an image"):
        if suffix in TIFF_SUFFIXES:
            with reading(path, "TIFF"), tifffile.TiffFile(path) as file:
                if tiff.is_colour(file):
                    return tiff.colour_page(file, _chosen(index, tiff.page_count(file)))
        elif suffix in PICTURE_SUFFIXES:
            return read_photograph(path)
        elif suffix == ".npy" and is_colour_npy(path):
            return read_npy(path)
        volume = open_volume(path)
        image = volume[_chosen(index, len(volume))]
        if is_dicom(path):
            from sinospect.io.formats import dicom  # slow to import

            if dicom.is_negative(path):
                window = window or dicom.window_of(path)
                return (2 * window[0] if window else image.min() + image.max()) - image
        return image


def is_colour_npy(path: Path) -> bool:
    return is_colour_shape(npy_header(path).shape)


def _chosen(index: int | None, count: int) -> int:
    if (index is None and count > 1) or not 0 <= (index or 0) < count:
        raise InputError(f"its slices are 0 to {count - 1}; choose one with --slice")
    return index or 0


def stored_window(path: Path) -> Window | None:
    """Return the level and the width of a DICOM file's first window, if it has one."""
    with reading(path, "an image"):
        if not is_dicom(path):
            return None
        from sinospect.io.formats import dicom  # slow to import

        return dicom.window_of(path)


def read_mask(path: Path) -> Mask:
    """Return the pixels that, in some colour, are over half as bright as the brightest."""
    pixels = open_image(path)
    pixels = pixels[..., :3].max(axis=-1) if pixels.ndim == 3 else pixels
    return pixels > pixels.max() / 2


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Write a PNG."""
    write_photograph(path, pixels, "PNG")
