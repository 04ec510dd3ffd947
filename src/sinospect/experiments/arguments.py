"""A command line as people type it, turned into one that Hydra takes."""

import os
from argparse import ArgumentError, ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from sinospect.errors import InputError
from sinospect.experiments.folder import RunFolder
from sinospect.experiments.upgrade import upgraded_override

_NEVER_SWEPT = ("output_dir", "name")
_NAMES = (
    *_NEVER_SWEPT,
    *("model_file", "model.file", "data.root"),
    *("data.angles", "data.flats", "data.darks", "data.calibration"),
)
"""Settings whose values may hold any sign that a file's name can."""
_OPEN = ("network.", "loss.", "separation.", "analysis.", "detector.", "data.family.")
"""Groups whose class holds the defaults and refuses an unknown key, so that none needs a +."""
_SEARCH_PATH = "hydra.searchpath="
_NOT_REPEATED = ("output_dir=", "overwrite=", "step=", "hydra.mode=")


def hydra_arguments(step: str, arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the overrides, and the flags that are left for Hydra."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--overwrite", action="store_true")
    parser.add_argument("--config-dir", "-cd", type=Path)
    parser.add_argument("--network")
    try:
        ours, arguments = parser.parse_known_args(arguments)
    except ArgumentError as error:
        raise InputError(f"{error}; check it") from None
    overrides = [each for each in arguments if _is_override(each)]
    overrides += ["overwrite=true"] * ours.overwrite
    overrides += [f"network._target_={literal(ours.network)}"] if ours.network else []
    if ours.config_dir:
        if not ours.config_dir.is_dir():
            raise InputError(f"{ours.config_dir}: no such folder; give --config-dir one")
        overrides.append(f"{_SEARCH_PATH}[{literal(f'file://{ours.config_dir.resolve()}')}]")
    overrides = [_quoted(_opened(upgraded_override(each))) for each in overrides]
    flags = [each for each in arguments if not _is_override(each)]
    earlier = _earlier_overrides(overrides) if step == "evaluate" else []
    if earlier and not {"-m", "--multirun"} & set(flags):
        earlier.append("hydra.mode=RUN")  # one job of a sweep is not that sweep again
    return [*earlier, *overrides, f"step={step}"], flags


def repeatable(overrides: Sequence[str]) -> list[str]:
    """Return the overrides that a later step in the same folder starts from."""
    return [each for each in overrides if not each.startswith(_NOT_REPEATED)]


def config_folders(overrides: Sequence[str]) -> list[str]:
    """Return the folders of the user's own configs."""
    given = [each for each in overrides if each.startswith(_SEARCH_PATH)]
    lists: list[Any] = [each.value() for each in OverridesParser.create().parse_overrides(given)]
    return [str(path).removeprefix("file://") for paths in lists for path in paths]


def literal(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _opened(override: str) -> str:
    return f"++{override.lstrip('+')}" if override.lstrip("+").startswith(_OPEN) else override


def _is_override(argument: str) -> bool:
    return not argument.startswith("-") and ("=" in argument or argument.startswith("~"))


def _quoted(override: str) -> str:
    """Quote a name that Hydra's grammar would refuse, or take for a number, a list or a sweep."""
    key, _, text = override.partition("=")
    setting = key.lstrip("+")
    if setting not in _NAMES:
        return override
    if not text:
        raise InputError(f"{override} has no value; give one, or leave it out")
    may_sweep = setting not in _NEVER_SWEPT and not os.path.exists(text)  # noqa: PTH110
    try:
        parsed = OverridesParser.create().parse_override(override)
        if may_sweep if parsed.is_sweep_override() else _is_name(parsed.value(), setting):
            return override
    except HydraException:
        pass
    names = map(os.path.expanduser, text.split(",") if may_sweep else [text])
    return f"{key}={','.join(map(literal, names))}"


def _is_name(value: object, setting: str) -> bool:
    return isinstance(value, str) or (value is None and setting not in _NEVER_SWEPT)


def _earlier_overrides(overrides: Sequence[str]) -> list[str]:
    """Evaluating a run folder starts from that run's settings, unless an experiment is named."""
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    given = {each.key_or_group: each for each in parsed}
    if "output_dir" not in given or "experiment" in given:
        return []
    record = RunFolder(Path(str(given["output_dir"].value()))).record
    earlier = [_opened(upgraded_override(each)) for each in record.get("overrides", [])]
    replaced = tuple(f"{key}{sign}" for key in given for sign in "=.")
    return [each for each in earlier if not each.lstrip("+").startswith(replaced)]
