"""What every reader shares: knowing a file's format, and saying why it cannot be read."""

import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sinospect.errors import InputError

TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".bmp", ".jpg", ".jpeg")
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".nxs", ".nx")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
MOST_TEXT_BYTES = 2**26

_FORMATS = {
    ".npy": (rb"\x93NUMPY", (".npy",)),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", TIFF_SUFFIXES),
    "PNG": (rb"\x89PNG", (".png",)),
    "JPEG": (rb"\xff\xd8\xff", (".jpg", ".jpeg")),
    "BMP": (rb"BM.{13}\0{3}", (".bmp",)),
    "HDF5": (rb"\x89HDF", HDF5_SUFFIXES),
    "MATLAB": (rb"MATLAB ", (".mat",)),
    "NIfTI": (rb".{344}n\+1\0|.{4}n\+2\0", (".nii",)),
    "DICOM": (rb".{128}DICM", (".dcm", ".ima", "")),
}
"""How each format's files start, and how their names end."""


def formats_of(path: Path) -> list[str]:
    """Return what a file's first bytes say it is. DICOM may be TIFF as well."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        start = file.read(352)
    return [name for name, (magic, _) in _FORMATS.items() if re.match(magic, start, re.DOTALL)]


def is_dicom(path: Path) -> bool:
    named_otherwise = path.suffix.lower() in PICTURE_SUFFIXES or path.name == "DICOMDIR"
    return not named_otherwise and "DICOM" in formats_of(path)


@contextmanager
def reading(path: Path, form: str) -> Iterator[None]:
    """Turn whatever a library raises on a missing or damaged file into an InputError."""
    try:
        status = path.stat()
    except FileNotFoundError:
        raise InputError("no such file; check the path") from None
    except OSError as error:
        raise _unopened(error) from error
    if not stat.S_ISDIR(status.st_mode):
        if not stat.S_ISREG(status.st_mode):
            raise InputError("this is a pipe or a device; save its content as a file")
        if status.st_size == 0:
            raise InputError("the file is empty; save or copy it again")
    try:
        yield
    except InputError:
        raise
    except (PermissionError, IsADirectoryError) as error:
        raise _unopened(error) from error
    except MemoryError as error:
        raise InputError("it does not fit in memory; bin or crop it") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise unreadable(path, form, cause) from error


def _unopened(error: OSError) -> InputError:
    return InputError(f"it cannot be opened ({error.strerror}); check the path and its permissions")


def unreadable(path: Path, form: str, cause: str) -> InputError:
    """Return the error for a file that is not `form`, naming its true format if that is known."""
    for name in formats_of(path)[:1]:
        if path.suffix.lower() not in (suffixes := _FORMATS[name][1]):
            return InputError(
                f"it cannot be read as {form}, as its content is {name}; "
                f"give another file, or end its name in {suffixes[0]}"
            )
    return InputError(
        f"it cannot be read as {form} ({cause}); "
        "it may be cut short or misnamed, so save or copy it again"
    )


def check_not_cut(path: Path, needed: int) -> None:
    if (size := path.stat().st_size) < needed:
        raise InputError(
            f"it is cut short: its header promises {needed:,} bytes, and it has {size:,}; "
            "copy it again"
        )


def check_bytes(path: Path, most: int) -> None:
    """Refuse a file that would be read whole, and is too long for that."""
    if (size := path.stat().st_size) > most:
        raise InputError(
            f"its {size:,} bytes are over the limit of {most:,} for this type of file; "
            "check that it is the right one"
        )


def read_text(path: Path) -> str:
    with reading(path, "text"):
        check_bytes(path, MOST_TEXT_BYTES)
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("it is not UTF-8 text; check the file, or save it as UTF-8") from None
