"""What version 0.1.0 stored must open in every later one. Never make these files again.

That version wrote all of them, and results.npz holds what it computed from them. `stopped` is a
training on `set` that was interrupted after 25 of its 40 steps, and model.safetensors is the end
of the same training, unbroken.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sinospect import Model
from sinospect.classical.distortion.calibration import Calibration
from sinospect.datasets.saved import SavedDataset
from sinospect.simulation.sample import SPLITS

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def then():
    with np.load(HERE / "results.npz") as file:
        return dict(file)


def predicted_paths(model_file):
    sample = next(SavedDataset(str(HERE / "set")).samples("test"))
    return Model.load(model_file).segment(sample.sinogram, sample.geometry).paths[:, ::4, ::8]


def test_a_model_predicts_what_it_did(then):
    assert_allclose(predicted_paths(HERE / "model.safetensors"), then["predicted_paths"], atol=1e-3)


def test_a_saved_set_holds_what_it_did(then):
    samples = [next(SavedDataset(str(HERE / "set")).samples(split)) for split in SPLITS]
    assert_array_equal([sample.sinogram[::4, ::8] for sample in samples], then["sinograms"])
    assert_array_equal([sample.mask for sample in samples], then["masks"])
    assert_allclose([sample.paths for sample in samples], then["paths"], atol=1e-2)
    defects = [defect for sample in samples for defect in sample.truth.defects]
    table = [(d.kind == "void", d.x_px, d.y_px, d.radius_px, d.contrast) for d in defects]
    assert_allclose(table, then["defects"], rtol=1e-5)


def test_a_calibration_corrects_as_it_did(then):
    source_map = np.array(Calibration.load(HERE / "calibration.json").source_map())
    assert_allclose(source_map[:, ::20, ::20], then["source_map"], atol=1e-3)


def test_a_stopped_training_resumes_to_the_model_that_it_would_have_reached(cli, then):
    for name in ("set", "stopped"):
        shutil.copytree(HERE / name, name)
    overrides = json.loads(Path("stopped/run.json").read_text())["overrides"]
    finished = cli("train", *overrides, "output_dir=stopped")
    assert finished.status == 0
    assert "20/40" in finished.err
    assert " 0/40" not in finished.err
    paths = predicted_paths("stopped/model.safetensors")
    assert_allclose(paths, then["predicted_paths"], atol=0.05 * np.ptp(then["predicted_paths"]))
