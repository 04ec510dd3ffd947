"""PNG, JPEG and BMP files. Pillow is imported only when there is one."""

import io
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from sinospect.arrays import check_size
from sinospect.io.files import formats_of, reading, unreadable

_FORM = "PNG, JPEG or BMP"


def read_photograph(path: Path) -> np.ndarray:
    """Return (rows, columns) or (rows, columns, 3 or 4), upright."""
    from PIL import BmpImagePlugin, ImageOps, JpegImagePlugin, PngImagePlugin

    # Unlike `Image.open`, these leave the limit on size to us.
    openers: dict[str, Any] = {
        "PNG": PngImagePlugin.PngImageFile,
        "JPEG": JpegImagePlugin.JpegImageFile,
        "BMP": BmpImagePlugin.BmpImageFile,
    }
    with reading(path, _FORM):
        form = next((form for form in formats_of(path) if form in openers), None)
        if form is None:
            raise unreadable(path, _FORM, "it starts like none of them")
        with openers[form](path) as picture:
            check_size(picture.size[::-1])
            picture.verify()  # loading passes over a PNG's checksums
        with openers[form](path) as picture:
            if form == "PNG" and picture.mode in ("RGB", "RGBA"):
                pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow would cut 16 bits to 8
                return pixels[..., [0, 0, 0, 1]] if pixels.shape[-1] == 2 else pixels
            upright = ImageOps.exif_transpose(picture)
            if upright.mode not in ("1", "L", "I", "I;16", "F", "RGB", "RGBA"):
                upright = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
            return np.asarray(upright)


def write_photograph(path: Path, pixels: np.ndarray, form: str) -> None:
    from PIL import Image

    if form == "PNG" and pixels.ndim == 3:
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1))
        return
    # Straight into a file, Pillow takes a short write on a full disk for a whole one.
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, form, quality=98, subsampling=0, compress_level=1)
    path.write_bytes(encoded.getbuffer())
