"""A trained network with all that is needed to use it, and its file format."""

import json
from copy import deepcopy
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from scipy.special import expit
from torch import nn

from sinospect.arrays import Floats
from sinospect.detection.evidence import Evidence
from sinospect.detection.features import Features
from sinospect.detection.network import Architecture, UNet
from sinospect.detection.separation.paths import PathBackprojection
from sinospect.detection.separation.refinement import Refinement
from sinospect.errors import InputError, naming
from sinospect.tomography.geometry import ParallelBeam

FORMAT_VERSION = 1
PACKAGED = Path(__file__).with_name("parts.safetensors")


class Model(nn.Module):
    """`model.segment(sinogram, geometry)` gives Evidence, and `model.vote()` separates it.

    `referee` is the architecture of the vote's own network, if it has one. `trained_for` records
    the training data and budget as plain JSON values.
    """

    def __init__(
        self,
        architecture: Architecture,
        features: Features,
        referee: Architecture | None = None,
        trained_for: dict[str, Any] | None = None,
        batch_norm: bool = True,
    ) -> None:
        super().__init__()
        if referee and not (architecture.outputs == "mask+paths" and features.views):
            raise InputError("a referee needs outputs=mask+paths and a set number of views")
        self.features, self.trained_for = features, trained_for or {}
        self.network = UNet(architecture, len(features.channels), batch_norm)
        self.referee = UNet(referee, 3, batch_norm) if referee else None
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def predicts_paths(self) -> bool:
        return self.network.architecture.outputs == "mask+paths"

    def segment(self, sinogram: Floats, geometry: ParallelBeam) -> Evidence:
        if self.features.reads_slices:
            raise InputError("this model segments slices; evaluate it with detector=fbp_unet")
        chosen, few = self.features.choose_views(sinogram, geometry)
        output = self.network.predict(self.features.compute(chosen), self.features.views or 0)
        return Evidence(
            scan=sinogram,
            scan_geometry=geometry,
            geometry=few,
            mask=output[0] > 0,
            paths=output[1:] if self.predicts_paths else None,
        )

    def segment_slice(self, image: Floats) -> Floats:
        """Return (2, rows, columns): positive within voids, and within inclusions."""
        if not self.features.reads_slices:
            raise InputError("this model reads sinograms; train one with detector=fbp_unet")
        return expit(self.network.predict(self.features.of_slice(image))) - 0.5

    def vote(self) -> PathBackprojection:
        return PathBackprojection(Refinement(self.referee, self.features) if self.referee else None)

    def to_bytes(self) -> bytes:
        """Return the model as a safetensors file, fused and in half precision."""
        fused = deepcopy(self).cpu()
        for network in filter(None, (fused.network, fused.referee)):
            network.fuse()
        description = {
            "format": FORMAT_VERSION,
            "architecture": asdict(self.network.architecture),
            "features": asdict(self.features),
            "referee": asdict(self.referee.architecture) if self.referee else None,
            "trained_for": self.trained_for,
        }
        weights = {name: w.half().contiguous() for name, w in fused.state_dict().items()}
        return save(weights, metadata={"sinospect": json.dumps(description)})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model file onto the CPU. Nothing in it is executed."""
        try:
            with naming(path):
                return cls._read(path).eval()
        except (OSError, SafetensorError, KeyError, TypeError, RuntimeError, json.JSONDecodeError):
            cause = "not a sinospect model" if Path(path).exists() else "no such file"
            raise InputError(
                f"{path}: {cause}; give the model.safetensors of a run folder"
            ) from None

    @classmethod
    def _read(cls, path: str | Path) -> Self:
        with safe_open(path, framework="pt") as file:
            saved = json.loads((file.metadata() or {})["sinospect"])
            if saved["format"] > FORMAT_VERSION:
                raise InputError(
                    f"this model has format {saved['format']}, and this version "
                    f"reads up to {FORMAT_VERSION}; upgrade sinospect"
                )
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if not all(np.isfinite(each.numpy()).all() for each in weights.values()):
            raise InputError("its weights hold NaN or inf; train again, at a lower learning rate")
        model = cls(
            Architecture(**_with_tuples(saved["architecture"])),
            Features(**_with_tuples(saved["features"])),
            Architecture(**_with_tuples(saved["referee"])) if saved["referee"] else None,
            saved["trained_for"],
            batch_norm=False,
        )
        model.load_state_dict(weights)
        return model


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}


@cache
def packaged_model() -> Model:
    """Return the model that ships with sinospect, trained on simulated parts."""
    return Model.load(PACKAGED)
