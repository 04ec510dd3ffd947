"""The files of `sinospect undistort`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import typer
from tqdm import tqdm

from sinospect.classical.distortion.calibration import Calibration
from sinospect.errors import SOME_FAILED, InputError, cause_of
from sinospect.io.files import PICTURE_SUFFIXES, reading
from sinospect.io.folders import files_in
from sinospect.io.results import result_folder
from sinospect.io.rewriting import rewrite
from sinospect.parallel.threads import thread_map

_MOST_BYTES_IN_A_SMALL_FILE = 2**25


def undistort_files(given: Sequence[Path], saved: Path, output: Path, overwrite: bool) -> int:
    """Write the corrected files into `output`, and return the exit status."""
    calibration = Calibration.load(saved)
    paths: list[Path] = []
    refused: list[dict[str, Any]] = []
    for each in given:
        try:
            paths += _images(each)
        except InputError as error:
            refused.append({"image": each, "error": f"{each}: {error}"})
    for name, count in Counter(path.name.casefold() for path in paths).items():
        if count > 1:
            raise InputError(
                f"{name}: {count} inputs have this name; give each its own command and -o"
            )
    with result_folder(output, [path.name for path in paths], overwrite, paths) as staging:

        def correct(path: Path) -> dict[str, Any]:
            target = staging.folder / path.name
            try:
                return {"image": path, "frames": rewrite(path, target, calibration.apply)}
            except OSError:  # from writing, as readers raise InputError
                raise
            except Exception as error:  # however odd a file is, it must not cost the others
                target.unlink(missing_ok=True)
                return {"image": path, "error": f"{path}: {cause_of(error)}"}

        calibration.source_map()  # once, before threads share it
        # Small files go side by side. Stacks go in turn, with their frames side by side, so that
        # Ctrl-C need not wait for a whole one.
        small = list(filter(_is_small, paths))
        done = chain(thread_map(correct, small), map(correct, sorted({*paths} - {*small})))
        by_path = {
            outcome["image"]: outcome
            for outcome in tqdm(done, total=len(paths), unit="file", delay=1, disable=None)
        }
        outcomes = refused + [by_path[path] for path in paths]
        errors = [outcome["error"] for outcome in outcomes if "error" in outcome]
        if len(errors) == len(outcomes):
            raise InputError(errors[0])
        staging.result = {"command": "undistort", "calibration": saved, "images": outcomes}
    for message in errors:
        typer.echo(f"error: {message}", err=True)
    frames = sum(outcome.get("frames", 0) for outcome in outcomes)
    typer.echo(f"Files: {len(outcomes) - len(errors)}, frames: {frames}. See {output}")
    return SOME_FAILED if errors else 0


def _images(path: Path) -> Sequence[Path]:
    with reading(path, "a folder"):
        files = files_in(path, (*PICTURE_SUFFIXES, ".npy", ".dcm")) if path.is_dir() else [path]
    if not files:
        raise InputError("it holds no TIFF, PNG, JPEG, BMP, .npy or .dcm; name the files")
    return files


def _is_small(path: Path) -> bool:
    with suppress(OSError):
        return path.stat().st_size <= _MOST_BYTES_IN_A_SMALL_FILE
    return True
