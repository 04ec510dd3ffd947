"""A place for Numba's compiled kernels, where neither the install nor the home can be written."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def provide_kernel_cache() -> None:
    """Fall back on the temporary folder, as Numba refuses to work with no place for its cache."""
    given, home = os.environ.get("NUMBA_CACHE_DIR"), os.environ.get("XDG_CACHE_HOME")
    places = (given, Path(__file__).with_name("__pycache__"), Path(home or "~/.cache", "numba"))
    if any(_writable(place) for place in places if place):
        return
    with suppress(OSError):
        os.environ["NUMBA_CACHE_DIR"] = _private_folder()
        if "numba" in sys.modules:
            sys.modules["numba"].config.reload_config()


def _writable(place: str | Path) -> bool:
    with suppress(OSError, RuntimeError):
        folder = Path(place).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False


def _private_folder() -> str:
    """The cache holds code that is run, so no other user may be able to write there."""
    import tempfile

    user = os.getuid() if os.name == "posix" else 0  # on Windows each has a temporary folder
    folder = Path(tempfile.gettempdir(), f"sinospect-kernels-{user}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    private = status.st_uid == user and not status.st_mode & 0o077
    return str(folder) if private or os.name != "posix" else tempfile.mkdtemp(prefix=folder.name)
