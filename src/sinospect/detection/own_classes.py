"""A user's own class, as a model file records it. Only a class that is named is imported."""

import pkgutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from torch import nn

from sinospect.errors import InputError

Named = str | Callable[..., nn.Module]
"""A class, or its name as in "module.Class"."""


class OwnClass:
    """A class and the keywords of its constructor.

    The `settings` are JSON values. Among them, `{"_target_": "torch.nn.GELU"}` stands for that
    module of torch's, as in a config.
    """

    def __init__(self, factory: Callable[..., Any], settings: dict[str, Any]) -> None:
        self.factory, self.settings = factory, settings

    def __call__(self, **more: Any) -> Any:
        try:
            return self.factory(**_built(self.settings) | more)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name_of(self.factory)} cannot be made from {', '.join([*more, *self.settings])} "
                f"({error}); check its constructor and its settings"
            ) from error

    def to_json(self) -> dict[str, Any]:
        return {"class": name_of(self.factory), "settings": self.settings}

    @classmethod
    def from_json(cls, stored: dict[str, Any], named: Sequence[Named]) -> Self:
        """Take the class from those that the caller has `named`. Its module may have moved."""
        wanted = stored["class"]
        for each in map(imported, named):
            if _last_part(name_of(each)) == _last_part(wanted):
                return cls(each, dict(stored["settings"]))
        raise InputError(
            f"it was made with the class {wanted!r}, and a model file imports nothing; "
            f"if you trust that code, name it with --network {wanted} (in Python, network=...)"
        )


def name_of(factory: Any) -> str:
    return f"{factory.__module__}.{getattr(factory, '__qualname__', factory)}"


def imported(named: Named) -> Any:
    """Return the class. Its module may also be in the working folder."""
    if not isinstance(named, str):
        return named
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(named)
    except (AttributeError, ImportError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{named} cannot be imported ({error}); write it as module.Class, "
            "with the module in the working folder or on PYTHONPATH"
        ) from None


def _last_part(name: str) -> str:
    return name.rpartition(".")[2]


def _built(value: Any) -> Any:
    if isinstance(value, list):
        return [_built(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _built(item) for key, item in value.items()}
    if "_target_" not in fields:
        return fields
    name = str(fields.pop("_target_"))
    target = vars(nn).get(name.removeprefix("torch.nn."))
    if not (isinstance(target, type) and issubclass(target, nn.Module)):
        raise InputError(
            f"a model file cannot hold {name}, as it imports nothing; give the class plain "
            "settings or modules of torch.nn, and make the rest in its constructor"
        )
    return partial(target, **fields) if fields.pop("_partial_", False) else target(**fields)
