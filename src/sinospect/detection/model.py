"""A trained network with all that is needed to use it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from sinospect.arrays import Floats
from sinospect.detection.devices import choose_device
from sinospect.detection.evidence import Evidence
from sinospect.detection.features import Features
from sinospect.detection.model_file import NOT_A_MODEL, PACKAGED, ModelFile
from sinospect.detection.network import Architecture, Network, OwnNetwork, UNet
from sinospect.detection.own_classes import Named, OwnClass, name_of
from sinospect.detection.scoring import Scorer
from sinospect.detection.separation.paths import PathBackprojection
from sinospect.detection.separation.refinement import Refinement
from sinospect.errors import InputError, naming
from sinospect.tomography.geometry import ParallelBeam


class Model(nn.Module):
    """`model.segment(sinogram, geometry)` gives Evidence, and `model.vote()` separates it.

    Args:
        architecture: The shape of the U-Net. Of a user's own network it sets only the outputs.
        features: What the network is shown.
        refinement: The shape of the refinement network, if there is to be one.
        trained_for: The training's data and budget, as JSON values.
        network: A user's own network, in place of the U-Net.

    Attributes:
        scorers: By name, the small networks that give a candidate's probability.
        settings: The further keywords of a subclass's constructor, which its file then records.

    Example:
        >>> from sinospect.detection.model import PACKAGED
        >>> Model.load(PACKAGED).predicts_paths
        True
    """

    def __init__(
        self,
        architecture: Architecture,
        features: Features,
        refinement: Architecture | None = None,
        trained_for: dict[str, Any] | None = None,
        network: OwnClass | None = None,
    ) -> None:
        super().__init__()
        if refinement and not (architecture.outputs == "mask+paths" and features.views):
            raise InputError(
                "a refinement network needs outputs=mask+paths and a set number of views"
            )
        self.architecture, self.features = architecture, features
        self.trained_for = trained_for or {}
        self.scorers: dict[str, Scorer] = {}
        self.settings: dict[str, Any] = {}
        channels = len(features.channels)
        self.network: Network = (
            OwnNetwork(network, channels, architecture.outputs)
            if network
            else UNet(architecture, channels)
        )
        self.refinement = UNet(refinement, 3) if refinement else None

    def __repr__(self) -> str:
        own = isinstance(self.network, OwnNetwork) and name_of(self.network.own.factory)
        count = sum(weights.numel() for weights in self.parameters())
        return f"{type(self).__name__}({own or 'U-Net'}, {self.network.outputs}, {count:,} weights)"

    @property
    def predicts_paths(self) -> bool:
        return self.network.outputs == "mask+paths"

    def segment(self, sinogram: Floats, geometry: ParallelBeam) -> Evidence:
        if self.features.reads_slices:
            raise InputError("this model segments slices; evaluate it with detector=fbp_unet")
        self.features.check_beam(geometry)
        if self.features.reads_projections:
            images = (self.network.predict(self.features.compute(each)) for each in sinogram)
            output, few = np.stack(list(images), axis=1), geometry
        else:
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
        """Return the separation that backprojects the path lengths, and refines them if it can."""
        return PathBackprojection(self.refinement and Refinement(self.refinement, self.features))

    def _fused(self) -> Self:
        for network in (self.network, self.refinement):
            if isinstance(network, UNet):
                network.fuse()
        return self

    def to_bytes(self) -> bytes:
        """Return the model as a safetensors file. Its U-Nets are fused and in half precision."""
        description = {
            "architecture": asdict(self.architecture),
            "features": asdict(self.features),
            "refinement": self.refinement and asdict(self.refinement.architecture),
            "trained_for": self.trained_for,
        }
        if isinstance(self.network, OwnNetwork):
            description["network"] = self.network.own.to_json()
        if type(self) is not Model:
            description["model"] = OwnClass(type(self), self.settings).to_json()
        fused = deepcopy(self).cpu()._fused().float()
        for network in fused.children():
            if isinstance(network, UNet):
                network.half()
        weights = {name: each.numpy() for name, each in fused.state_dict().items()}
        return ModelFile(description, weights, self.scorers).to_bytes()

    @classmethod
    def load(
        cls,
        path: str | Path,
        network: Named | Sequence[Named] | None = None,
        device: str | None = "cpu",
    ) -> Self:
        """Read a model file. Nothing in it is executed, and it causes no import.

        Args:
            path: The model.safetensors of a run folder.
            network: The user's own class that it was made with, or its name as "module.Class".
                That is a network or a subclass of Model; give both as a list or with a comma.
            device: "cpu", "cuda" or "cuda:N". None or "auto" is CUDA if there is one.
        """
        file, place = ModelFile.read(path), choose_device(device)
        named = network.split(",") if isinstance(network, str) else network or []
        with naming(path):
            try:
                model = cls._of(file, list(named) if isinstance(named, Sequence) else [named])
            except (AttributeError, KeyError, TypeError):
                raise InputError(NOT_A_MODEL) from None
            weights = {name: torch.from_numpy(each) for name, each in file.weights.items()}
            try:
                model._fused().load_state_dict(weights)
            except RuntimeError:
                changed = "its weights do not fit that class; name the code that it was made with"
                raise InputError(changed if network else NOT_A_MODEL) from None
        return model.to(place).eval()

    @classmethod
    def _of(cls, file: ModelFile, named: list[Named]) -> Self:
        saved = file.description
        if named and not {"network", "model"} & set(saved):
            raise InputError("it has the built-in network; name no class of your own for it")
        kind = OwnClass.from_json(saved["model"], [*named, cls]) if "model" in saved else None
        parts: dict[str, Any] = {
            "architecture": Architecture(**saved["architecture"]),
            "features": Features(**saved["features"]),
        }
        if saved["refinement"]:
            parts["refinement"] = Architecture(**saved["refinement"])
        if "network" in saved:
            parts["network"] = OwnClass.from_json(saved["network"], named)
        model = (kind or cls)(**parts)
        model.trained_for, model.scorers = file.trained_for, dict(file.scorers)
        model.settings = kind.settings if kind else {}
        return model


@cache
def packaged_model(device: str | None = "cpu") -> Model:
    """Return the model that ships with sinospect, trained on simulated parts."""
    return Model.load(PACKAGED, device=device)
