"""A pydicom plugin that decodes lossless JPEG, 12-bit JPEG and JPEG-LS through imagecodecs."""

from typing import Any

import imagecodecs
from pydicom import uid

DECODERS = {
    uid.JPEGExtended12Bit: imagecodecs.jpeg8_decode,
    uid.JPEGLossless: imagecodecs.jpeg8_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
}


def is_available(syntax: str) -> bool:
    return syntax in DECODERS


def decode(frame: bytes, runner: Any) -> bytes:
    """Return a frame's values, of which pydicom then restores the sign."""
    values = DECODERS[runner.transfer_syntax](frame)
    return bytes(values.astype(f"<u{runner.bits_allocated // 8}").tobytes())
