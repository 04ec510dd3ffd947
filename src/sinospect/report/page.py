"""Rendering a template, and embedding pictures in it."""

import base64
import math
from functools import cache
from typing import Any

import cv2
import jinja2
import numpy as np

from sinospect import __version__
from sinospect.arrays import Floats

COLOURS = (
    *("#ff6b57", "#35c4f0", "#ffc933", "#52d681", "#c98bff", "#ff8fc7"),
    *("#2fe0c8", "#ff9d3c", "#8aa2ff", "#c3e04a", "#e8b58a", "#f25cf0"),
)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sinospect.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def number(value: float | None, form: str = ".3g") -> str:
    """Format a number, or a dash where there is none."""
    return "–" if value is None or not math.isfinite(value) else format(value, form)


def render(template: str, **context: Any) -> bytes:
    page = _environment().get_template(template).render(version=__version__, **context)
    return page.encode(errors="replace")


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def encoded(image: np.ndarray, suffix: str, *options: int) -> str:
    """Return a uint8 image as a data URI. `suffix` is ".jpg" or ".png", with OpenCV's options."""
    content = cv2.imencode(suffix, image, options)[1].tobytes()
    return data_uri(content, "image/png" if suffix == ".png" else "image/jpeg")


def picture(
    image: Floats, limits: tuple[float, float] | None = None, most: int = 512, quality: int = 88
) -> str:
    """Return a grey JPEG of at most `most` pixels a side, as a data URI."""
    low, high = limits or np.quantile(image[::4, ::4], [0.002, 0.998])
    grey = np.clip((image - np.float32(low)) * np.float32(255 / (high - low or 1)), 0, 255)
    size = min(most, image.shape[1]), min(most, image.shape[0])
    small = cv2.resize(grey.astype(np.uint8), size, interpolation=cv2.INTER_AREA)
    return encoded(small, ".jpg", cv2.IMWRITE_JPEG_QUALITY, quality)


def svg_points(points: Floats) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
