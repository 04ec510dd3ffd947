"""PYRO-NN 1.1's CUDA projector, as a replacement for the built-in one."""

from functools import cache
from importlib import import_module

import numpy as np

from sinospect.arrays import Floats
from sinospect.errors import InputError
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.projection import project

_WORST_DIFFERENCE = 0.02


def project_with_pyronn(slices: Floats, geometry: ParallelBeam) -> Floats:
    """Project a stack, once PYRO-NN has been seen to agree with the built-in projector."""
    _check_agreement()
    return _project(slices, geometry)


def _project(slices: Floats, geometry: ParallelBeam) -> Floats:
    import torch

    try:
        geometries = import_module("pyronn.ct_reconstruction.geometry.geometry_base")
        paths = import_module("pyronn.ct_reconstruction.helpers.trajectories.circular_trajectory")
        layers = import_module("pyronn.ct_reconstruction.layers.projection_2d")
    except ImportError as error:
        raise InputError(
            f"projector=pyronn needs PYRO-NN 1.1, built from its source for a CUDA GPU ({error}); "
            "install it, or use projector=builtin"
        ) from None
    arc = 180 * geometry.views * float(np.diff(geometry.angles_rad).mean()) / np.pi
    even = ParallelBeam.evenly(geometry.views, geometry.columns, arc)
    if geometry.center != even.center or not np.allclose(geometry.angles_rad, even.angles_rad):
        raise InputError(f"PYRO-NN needs even steps from 0° and a central axis, not {geometry}")
    views, span = geometry.views, [0.0, float(np.deg2rad(arc))]
    theirs = geometries.GeometryParallel2D(
        list(slices.shape[1:]), [1, 1], [geometry.columns], [1], views, span
    )
    theirs.set_trajectory(paths.circular_trajectory_2d(views, span, True))
    # With its axes swapped, a point falls on column · sin θ + row · cos θ.
    turned = np.ascontiguousarray(slices.transpose(0, 2, 1)[:, :, ::-1], dtype=np.float32)
    # It moves a tensor to the GPU, but would hand an array to its kernel from main memory.
    try:
        sinograms = layers.ParallelProjectionFor2D().forward(torch.from_numpy(turned), theirs)
    except (AssertionError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"PYRO-NN cannot project here ({cause}); it needs torch and a GPU with CUDA, "
            "or else use projector=builtin"
        ) from error
    return np.asarray(sinograms, dtype=np.float32)


@cache
def _check_agreement() -> None:
    """Any mirroring, turn, scale or half-pixel shift shows on these two slices."""
    grid, geometry = Grid.centred(96, 96), ParallelBeam.evenly(60, 96)
    blobs = ((21, 9, 4, 1.0), (-12, 27, 3, 0.6), (-5, -18, 6, 0.3))
    phantom = sum(
        height * np.exp(-((grid.x - x) ** 2 + (grid.y - y) ** 2) / (2 * size**2))
        for x, y, size, height in blobs
    )
    stack = np.stack([phantom, np.rot90(phantom)])
    ours, theirs = project(stack, geometry), _project(stack, geometry)
    difference = np.abs(theirs - ours).max() / ours.max() if theirs.shape == ours.shape else np.inf
    if not difference <= _WORST_DIFFERENCE:
        raise InputError(
            f"PYRO-NN differs from the built-in projector by {difference:.0%} on a test phantom, "
            "so this version follows other conventions; use projector=builtin"
        )
