"""The smallest input that each file command accepts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import scenes

from sinospect.classical.distortion.calibration import Calibration

_SINOGRAM = scenes.counts(
    scenes.integrals([(0, 0, 90, 1), (20, 10, 10, -1)], scenes.degrees(48), 224)
)
_GREY = np.full((12, 40, 48), 1000.0)
_GREY[2:-2, 4:-4, 4:-4] = 3000
_GREY[4:8, 10:16, 20:26] = 1000
_VOLUME = np.random.default_rng(0).normal(_GREY, 100).astype(np.uint16)
_DOTS = np.hypot(*(np.indices((96, 96)) % 16 - 7.5)) < 4


@dataclass(frozen=True)
class Job:
    command: str
    values: np.ndarray
    options: tuple[str, ...] = ()

    def on(self, name, output="out"):
        return self.command, name, *self.options, "-o", output

    def saved(self, name="good.npy", output="out"):
        np.save(name, self.values)
        return self.on(name, output)


_JOBS = [
    Job("detect", np.stack([_SINOGRAM] * 2, axis=1), ("--angles", "0:180", "--save-masks")),
    Job("reconstruct", _SINOGRAM, ("--angles", "0:180")),
    Job("segment", _VOLUME, ("--method", "otsu")),
    Job("porosity", _VOLUME, ("--method", "otsu")),
    Job("grabcut", _VOLUME[5], ("--box", "16,6,30,20", "--method", "plain")),
    Job("calibrate", _DOTS * np.uint8(200), ("--method", "polynomial")),
    Job("undistort", _VOLUME, ("--calibration", "none.json")),
]


@pytest.fixture
def jobs(cli):
    parts = {"covered": np.zeros((3, 2)), "pitch_px": 5, "method": "spline"}
    Calibration(shape=_VOLUME.shape[1:], shifts=np.zeros((2, 4, 4)), **parts).save("none.json")
    return {job.command: job for job in _JOBS}


@pytest.fixture(params=[job.command for job in _JOBS])
def job(request, jobs):
    return jobs[request.param]


@pytest.fixture
def contents():
    """Return all that is in a folder, hidden or not."""
    return lambda folder="out": {
        path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()
    }
