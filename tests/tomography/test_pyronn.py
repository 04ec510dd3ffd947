"""The adapter, against a stand-in that is as strict as PYRO-NN 1.1's source."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sinospect import InputError, ParallelBeam, project
from sinospect.tomography import pyronn


class Geometry:
    def __init__(self, shape, spacing, detector, detector_spacing, views, span):
        self.shape, self.columns, self.views = tuple(shape), detector[0], views
        self.span = span if isinstance(span, list) else [0, span]

    def set_trajectory(self, trajectory):
        self.trajectory = np.array(trajectory, np.float32)


def install(monkeypatch, shift=0.0, gpu=True):
    def trajectory(views, span, swap):
        """Give each ray's direction. `span` must be a pair."""
        theta = span[0] + np.arange(views) * (span[1] - span[0]) / views
        return np.c_[np.cos(theta), np.sin(theta) * (-1 if swap else 1)]

    def forward(volume, geometry):
        # Only a tensor is moved to the GPU, where the kernel reads it as packed float32.
        assert isinstance(volume, torch.Tensor), "input must be a CUDA tensor"
        assert gpu, "Torch not compiled with CUDA enabled"
        assert volume.dtype == torch.float32
        assert volume.is_contiguous()
        assert volume.shape[1:] == geometry.shape
        assert geometry.trajectory.shape == (geometry.views, 2)
        # Its detector runs along (−ray y, ray x), with a y that grows with the row. Ours falls.
        angles = np.arctan2(-geometry.trajectory[:, 0], -geometry.trajectory[:, 1])
        center = (geometry.columns - 1) / 2 + shift
        beam = ParallelBeam(
            angles_rad=angles.astype(float), columns=geometry.columns, center=center
        )
        return project(volume.numpy(), beam)

    module = SimpleNamespace(
        GeometryParallel2D=Geometry,
        circular_trajectory_2d=trajectory,
        ParallelProjectionFor2D=lambda: SimpleNamespace(forward=forward),
    )
    monkeypatch.setattr(pyronn, "import_module", lambda _: module)


@pytest.fixture(autouse=True)
def first_use():
    pyronn._check_agreement.cache_clear()


SLICES, GEOMETRY = np.random.default_rng(0).random((2, 30, 30)), ParallelBeam.evenly(12, 30)


def test_it_gives_the_built_in_projectors_result(monkeypatch):
    install(monkeypatch)
    theirs = pyronn.project_with_pyronn(SLICES, GEOMETRY)
    np.testing.assert_allclose(theirs, project(SLICES, GEOMETRY), atol=1e-3)


def test_half_a_pixel_of_difference_is_refused(monkeypatch):
    install(monkeypatch, shift=0.5)
    with pytest.raises(InputError, match="differs from the built-in"):
        pyronn.project_with_pyronn(SLICES, GEOMETRY)


def test_without_a_gpu_the_message_says_so(monkeypatch):
    install(monkeypatch, gpu=False)
    with pytest.raises(InputError, match="GPU with CUDA"):
        pyronn.project_with_pyronn(SLICES, GEOMETRY)


def test_without_it_the_message_says_what_is_needed(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyronn", None)
    finished = cli("simulate", "experiment=smoke", "projector=pyronn", "output_dir=a")
    assert finished.refused("PYRO-NN 1.1", "CUDA")
