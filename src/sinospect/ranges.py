"""The check that a frozen dataclass of settings makes of its own fields."""

from collections.abc import Collection
from dataclasses import fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from sinospect.errors import InputError

SEEDS = 0, 2**63 - 1
MOST_HELD_VALUES = 2**34
"""The most values of sinograms that a training keeps in memory: 64 GB."""
_KINDS = {int: Integral, float: Real, bool: int, str: str, NoneType: NoneType}


def check_fields(
    settings: Any, ordered: Collection[str] = (), **ranges: tuple[float, float]
) -> None:
    """Refuse a field of the wrong type, or outside its range. Call it in `__post_init__`.

    A list, which is what a config gives, becomes a tuple.

    Args:
        settings: A dataclass. Its numbers, text, flags and tuples of them are checked.
        ordered: The fields that are themselves ranges, with their lower end first.
        ranges: The least and the greatest value of a field, or of each of its items.
    """
    for field in fields(settings):
        name, value = field.name, getattr(settings, field.name)
        if isinstance(value, list):
            object.__setattr__(settings, name, value := as_tuples(value))
        check_value(name, value, field.type, ranges.get(name))
        if name in ordered and isinstance(value, tuple) and list(value) != sorted(value):
            raise InputError(f"{name}={list(value)} is a range; give its lower end first")


def check_value(name: str, value: Any, kind: Any, span: tuple[float, float] | None = None) -> None:
    """Refuse a value that is not of the type `kind`, or that lies outside `span`."""
    shown = f"{name}={list(value) if isinstance(value, tuple) else value!r} does not fit"
    if not _fits(value, kind):
        raise InputError(
            f"{shown}; give a value of type {kind.__name__ if isinstance(kind, type) else kind}"
        )
    numbers = value if isinstance(value, tuple) else [] if value is None else [value]
    if span and not all(span[0] <= number <= span[1] for number in numbers):
        least, most = (format(end, "," if isinstance(end, int) else "g") for end in span)
        raise InputError(f"{shown}; it takes numbers from {least} to {most}")


def check_count(what: str, count: int, most: int = MOST_HELD_VALUES) -> None:
    if count > most:
        raise InputError(f"{what} come to {count:,} values, over the limit of {most:,}; lower them")


def as_tuples(value: Any) -> Any:
    return tuple(map(as_tuples, value)) if isinstance(value, list | tuple) else value


def _fits(value: Any, kind: Any) -> bool:
    parts = get_args(kind)
    if get_origin(kind) is UnionType:
        return any(_fits(value, part) for part in parts)
    if get_origin(kind) is tuple:
        right_length = isinstance(value, tuple) and (... in parts or len(value) == len(parts))
        return right_length and all(
            map(_fits, value, parts[:1] * len(value) if ... in parts else parts)
        )
    return isinstance(value, _KINDS.get(kind, object) if isinstance(kind, type) else object)
