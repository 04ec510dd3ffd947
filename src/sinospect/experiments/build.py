"""Turning parts of a config into objects, with a plain error for a value that does not fit."""

import re
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from sinospect.errors import InputError
from sinospect.experiments.upgrade import upgraded


def plain(node: DictConfig) -> Any:
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)


def build(cfg: DictConfig, key: str, **more: Any) -> Any:
    """Call the `_target_` of `cfg[key]` with its other keys, and with `more`."""
    node = OmegaConf.create({key: upgraded(plain(cfg[key]))})[key]
    try:
        return instantiate(node, **more, _convert_="all")
    except InstantiationException as error:
        where = re.findall(r"full_key: (\S+)", str(error)) or [key]
        raise _in_one_line(error, where[-1]) from error.__cause__


def _in_one_line(error: InstantiationException, key: str) -> InputError:
    cause = error.__cause__ or error
    text = " ".join(str(cause).split())
    if isinstance(cause, InputError):
        return InputError(f"{key}.{text}" if re.match(r"\w+=", text) else f"{key}: {text}")
    if missing := re.match(r"Error locating target '(.*?)'", str(error)):
        return InputError(
            f"{key}._target_={missing[1]} cannot be imported ({cause.__cause__ or cause}); write "
            "module.Class, with the module in the working folder, in --config-dir or on PYTHONPATH"
        )
    if unknown := re.search(r"unexpected keyword argument '(\w+)'", text):
        return InputError(f"{key}.{unknown[1]} is not a setting of its class; check the name")
    return InputError(f"{key} cannot be made ({type(cause).__name__}: {text}); check its settings")
