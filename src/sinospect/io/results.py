"""Writing results so that nothing is lost, and nothing half-written looks complete."""

import json
import math
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sinospect import __version__
from sinospect.errors import InputError

RESULT = "result.json"


def to_json(value: Any) -> str:
    """Return strict JSON, in which a number that is not finite is null."""

    def plain(item: Any) -> Any:
        if hasattr(item, "tolist"):
            item = item.tolist()
        if isinstance(item, dict):
            return {key: plain(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return [plain(each) for each in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(plain(value), indent=2, default=str) + "\n"


def write_whole(path: Path, content: str | bytes) -> None:
    """Write a file that appears all at once or not at all."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


@dataclass
class Staging:
    """Write files into `folder`, and what result.json should say into `result`."""

    folder: Path
    result: dict[str, Any] = field(default_factory=dict)


def refuse_existing(folder: Path, names: Iterable[str], overwrite: bool) -> list[Path]:
    """Return the results that would be replaced, if that is allowed."""
    taken = [folder / name for name in (RESULT, *names) if os.path.lexists(folder / name)]
    for path in taken:
        if not overwrite:
            raise InputError(f"{path}: it exists already; add --overwrite, or choose another -o")
        if path.is_dir():
            raise InputError(f"{path}: a result would replace this folder; choose another -o")
    return taken


@contextmanager
def result_folder(
    folder: Path, names: Iterable[str], overwrite: bool, inputs: Iterable[Path] = ()
) -> Iterator[Staging]:
    """Collect a command's files out of sight, and move them into `folder` if it succeeds.

    `names` are the files that the command may write. result.json arrives last, so it marks a
    whole result. Overwriting also removes the other files of the same command's earlier result.
    """
    sources = set(map(os.path.realpath, inputs))
    for path in refuse_existing(folder, names, overwrite):
        if os.path.realpath(path) in sources:
            raise InputError(f"{path}: a result would replace this input; choose another -o")
    with hidden_in(folder) as hidden:
        staging = Staging(hidden)
        yield staging
        files = sorted(path.name for path in staging.folder.iterdir())
        result = {"sinospect": __version__, **staging.result, "files": files}
        (staging.folder / RESULT).write_text(to_json(result), encoding="utf-8")
        earlier = refuse_existing(folder, files, overwrite)  # another command may have been quicker
        for path in _files_of_result(folder, result.get("command")):
            if os.path.realpath(path) not in sources:
                earlier.append(path)
        exchange(folder, hidden, [*(path.name for path in earlier[::-1]), *files, RESULT])


@contextmanager
def made_if_used(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and at the end remove those that have stayed empty."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder}: this is not a folder; choose one for the results")
    made = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    try:
        with _named_in_errors(folder, lambda path: path in made):
            folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for each in made:
            with suppress(OSError):
                each.rmdir()


@contextmanager
def hidden_in(folder: Path) -> Iterator[Path]:
    """Lend a hidden folder within `folder`, in which to collect results."""
    hidden = folder / f".partial-{os.urandom(6).hex()}"
    with made_if_used(folder), _named_in_errors(folder, lambda path: hidden.name in path.parts):
        try:
            hidden.mkdir()
            yield hidden
        finally:
            shutil.rmtree(hidden, ignore_errors=True)


@contextmanager
def _named_in_errors(folder: Path, unseen: Callable[[Path], bool]) -> Iterator[None]:
    """A failed write names no file, or one that the user never sees."""
    try:
        yield
    except OSError as error:
        if not (unseen(Path(str(error.filename))) if error.filename else error.errno):
            raise
        raise InputError(
            f"{folder}: {error.strerror}, so the results cannot be written; "
            "check the folder's free space and permissions, or choose another"
        ) from error


def exchange(folder: Path, source: Path, names: Sequence[str]) -> None:
    """Replace the entries `names` of `folder` with those of `source`: all, or after an error none.

    The last name leaves first and arrives last. An entry that `source` lacks is removed.
    """
    last_first, begun = list(dict.fromkeys(reversed(names))), []
    with hidden_in(folder) as old:
        moves = [(folder / name, old / str(index)) for index, name in enumerate(last_first)]
        moves += [(source / name, folder / name) for name in reversed(last_first)]
        try:
            for start, end in [move for move in moves if os.path.lexists(move[0])]:
                end.parent.mkdir(exist_ok=True)
                begun.append((start, end))
                shutil.move(start, end)
        except BaseException:
            for start, end in reversed(begun):
                if not os.path.lexists(start):
                    shutil.move(end, start)
            raise


def _files_of_result(folder: Path, command: str | None) -> list[Path]:
    """Another command's files are left alone: they may be this one's calibration, or its scan."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        earlier = json.loads((folder / RESULT).read_bytes())
        if earlier.get("command") == command:
            paths = [folder / name for name in earlier["files"] if Path(name).name == name]
            return [path for path in paths if path.is_file()]
    return []
