"""The model file, read and written without torch. Nothing in it is executed or imported."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sinospect.arrays import Floats
from sinospect.detection.scoring import Scorer
from sinospect.errors import InputError, naming
from sinospect.io.results import write_whole

FORMAT_VERSION = 2
"""Format 2 adds scorers and users' own classes."""
PACKAGED = Path(__file__).with_name("parts.safetensors")
NOT_A_MODEL = "not a sinospect model; give the model.safetensors of a run folder"
_SCORERS = "scorers."


@dataclass(frozen=True, eq=False, repr=False)
class ModelFile:
    """What a model file holds: its description as JSON values, the weights, and the scorers.

    Example:
        To store other scorers, `dataclasses.replace(ModelFile.read(a), scorers=new).save(b)`.
    """

    description: dict[str, Any]
    weights: dict[str, Floats]
    scorers: dict[str, Scorer] = field(default_factory=dict)

    def __repr__(self) -> str:
        count = sum(each.size for each in self.weights.values())
        return f"ModelFile({count:,} weights, scorers {list(self.scorers)})"

    @property
    def trained_for(self) -> dict[str, Any]:
        """The training's data and budget."""
        return self.description["trained_for"]

    @classmethod
    def read(cls, path: str | Path = PACKAGED) -> Self:
        """Read a file of any format so far, by default the packaged model's."""
        with naming(path):
            if not Path(path).exists():
                raise InputError("no such file; give the model.safetensors of a run folder")
            try:
                return cls._read(path)
            except InputError:
                raise
            except (OSError, SafetensorError, AttributeError, KeyError, TypeError, ValueError):
                raise InputError(NOT_A_MODEL) from None

    @classmethod
    def _read(cls, path: str | Path) -> Self:
        with safe_open(path, framework="numpy") as file:
            description = json.loads(file.metadata()["sinospect"])
            if (version := description.pop("format")) > FORMAT_VERSION:
                raise InputError(
                    f"this model has format {version}, and this version "
                    f"reads up to {FORMAT_VERSION}; upgrade sinospect"
                )
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if not all(np.isfinite(each).all() for each in weights.values()):
            raise InputError("its weights hold NaN or inf; train again, at a lower learning rate")
        scorers: dict[str, dict[str, Floats]] = defaultdict(dict)
        for key in [key for key in weights if key.startswith(_SCORERS)]:
            name, _, array = key.removeprefix(_SCORERS).rpartition(".")
            scorers[name][array] = weights.pop(key)
        return cls(
            with_current_names(description) | {"trained_for": dict(description["trained_for"])},
            with_current_names(weights),
            {name: Scorer.from_arrays(arrays) for name, arrays in scorers.items()},
        )

    def to_bytes(self) -> bytes:
        arrays = self.weights | {
            f"{_SCORERS}{name}.{key}": array
            for name, scorer in self.scorers.items()
            for key, array in scorer.to_arrays().items()
        }
        description = json.dumps({"format": FORMAT_VERSION, **self.description})
        in_order = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        return save(in_order, metadata={"sinospect": description})

    def save(self, path: str | Path) -> None:
        write_whole(Path(path), self.to_bytes())


def with_current_names(stored: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Rename the keys of the refinement network, which was "referee" up to version 0.2."""
    old, new = f"{prefix}referee", f"{prefix}refinement"
    return {
        new + key.removeprefix(old) if f"{key}.".startswith(f"{old}.") else key: value
        for key, value in stored.items()
    }
