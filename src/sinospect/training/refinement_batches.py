"""Training the refinement network: a whole batch's backprojection, on the training device."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from sinospect.arrays import Floats
from sinospect.defects import KINDS, Detections
from sinospect.detection.features import Features
from sinospect.detection.separation.paths import BLUR_PX, coarse_grid
from sinospect.detection.separation.refinement import refinement_input
from sinospect.tomography.backprojection import ramp_filter
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.outlines import paint

_SUBCELLS = 4


def about_axis(layers: Floats, geometry: ParallelBeam, columns: int) -> tuple[Floats, ParallelBeam]:
    """Crop or extend (n, views, any) to `columns` columns with the axis in their middle."""
    shift = round(geometry.center - (columns - 1) / 2)
    if not shift and geometry.columns == columns:
        return layers, geometry
    moved = replace(geometry, columns=columns, center=geometry.center - shift)
    return layers.take(shift + np.arange(columns), axis=-1, mode="clip"), moved


def _view_table(geometry: ParallelBeam, views: int) -> Floats:
    """(views, 4): cos, sin, centre and weight. Rows past the geometry's own weigh nothing."""
    table = np.zeros((views, 4), dtype=np.float32)
    centers = np.full(geometry.views, geometry.center)
    table[: geometry.views] = np.c_[geometry.normals, centers, geometry.view_weights_rad]
    return table


def true_shares(truth: Detections, grid: Grid) -> Floats:
    """Return each cell's share of each kind, with a gap carved between defects that touch."""
    step = grid.step / _SUBCELLS
    left, top = grid.left - (grid.step - step) / 2, grid.top + (grid.step - step) / 2
    rows, columns = grid.rows * _SUBCELLS, grid.columns * _SUBCELLS
    fine = Grid(left=left, top=top, rows=rows, columns=columns, step=step)
    shares = np.zeros((2, *grid.shape), dtype=np.float32)
    for kind in {trace.kind for trace in truth.traces}:
        numbers = np.zeros(fine.shape, dtype=np.uint8)
        for number, trace in enumerate(truth.traces):
            if trace.kind == kind:
                paint(numbers, fine, trace.border(truth.geometry), 1 + number % 254)
        near = np.ones((5, 5), dtype=np.uint8)
        # Less one, the background wraps round to 255 and drops out of the minimum.
        alone = cv2.dilate(numbers, near) == cv2.erode(numbers - 1, near) + 1
        kept = (alone & (numbers > 0)).view(np.uint8) * 255
        shares[KINDS.index(kind)] = (
            cv2.resize(kept, grid.shape[::-1], interpolation=cv2.INTER_AREA) / 255
        )
    return shares


def refinement_example(
    sinogram: Floats,
    geometry: ParallelBeam,
    few: ParallelBeam,
    truth: Detections,
    features: Features,
) -> dict[str, Floats]:
    """Return what the refinement network learns from. `few` holds the first network's views."""
    assert features.views is not None
    chosen, more = features.choose_views(sinogram, geometry, times=2)
    scan = np.zeros((2 * features.views, features.columns), dtype=np.float32)
    scan[: more.views] = features.normalise(chosen)
    return {
        "views": _view_table(few, features.views),
        "scan": scan,
        "scan_views": _view_table(more, len(scan)),
        "shares": true_shares(truth, coarse_grid(ParallelBeam.evenly(1, features.columns))[0]),
    }


class BatchBackprojection(nn.Module):
    """Gives the refinement network the input that PathBackprojection would, for a whole batch."""

    ramp: Tensor
    points: Tensor
    in_view: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        grid, in_view = coarse_grid(ParallelBeam.evenly(1, columns))
        points = np.stack(np.broadcast_arrays(grid.x, grid.y, 1.0)).reshape(3, -1)
        ramp = ramp_filter(np.eye(columns), BLUR_PX)
        for name, array in {"ramp": ramp, "points": points, "in_view": in_view}.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32), persistent=False)

    def forward(self, paths: Tensor, batch: dict[str, Tensor]) -> Tensor:
        with torch.autocast(paths.device.type, enabled=False):
            measured = self._fbp(batch["scan"][:, None], batch["scan_views"])
            channels = refinement_input(measured, self._fbp(paths, batch["views"]), self.in_view)
        return channels.contiguous(memory_format=torch.channels_last)

    def _fbp(self, layers: Tensor, views: Tensor) -> Tensor:
        if layers.is_cpu and len(layers) > 1:  # the memory for a whole batch is slow to get
            return torch.cat(list(map(self._fbp, layers.split(1), views.split(1))))
        filtered = layers @ self.ramp * views[:, None, :, 3:]
        position = (views[..., :3] @ self.points).clamp_(0, len(self.ramp) - 1.001)[:, None]
        index = position.long().expand(-1, layers.shape[1], -1, -1)
        low, high = filtered.gather(3, index), filtered[..., 1:].gather(3, index)
        return low.lerp_(high, position.frac_()).sum(2).unflatten(2, self.in_view.shape)
