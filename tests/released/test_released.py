"""What a released version stored must open in every later one. Never make these files again.

Version 0.1.0 wrote those in this folder, and results.npz holds what it computed from them.
`stopped` is a training on `set` that was interrupted after 25 of its 40 steps, and
model.safetensors is the end of the same training, unbroken.

The folder 0.2.0 has the same from that version, with a set in format 2, a model that has a
refinement network, and configs whose classes have since moved. `finished` is the unbroken run, and
`study` a study's folder; their reports are left out.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from omegaconf import OmegaConf

from sinospect import Model
from sinospect.classical.distortion.calibration import Calibration
from sinospect.datasets.saved import SavedDataset
from sinospect.experiments.build import build
from sinospect.experiments.folder import RunFolder
from sinospect.experiments.upgrade import MOVED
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


SECOND = HERE / "0.2.0"


@pytest.fixture
def second(cli):
    """What 0.2.0 computed, with its files in the working folder."""
    shutil.copytree(SECOND, ".", dirs_exist_ok=True)
    with np.load("results.npz") as file:
        return dict(file)


def outputs(model_file):
    model, sample = Model.load(model_file), next(SavedDataset("set").samples("test"))
    noise = np.random.default_rng(0).random((3, 32, 32), dtype=np.float32)
    paths = model.segment(sample.sinogram, sample.geometry).paths
    return {
        "predicted_paths": paths[:, ::2, ::4],
        "refined": model.refinement.predict(noise)[:, ::2, ::2],
    }


def overrides_of(folder):
    return json.loads(Path(folder, "run.json").read_text())["overrides"]


def test_the_files_of_0_2_hold_what_they_did(second):
    for name, values in outputs("finished/model.safetensors").items():
        assert_allclose(values, second[name], atol=1e-3)
    samples = [next(SavedDataset("set").samples(split)) for split in SPLITS]
    assert [sample.geometry.center for sample in samples] == list(second["centers"])
    assert [sample.geometry.views for sample in samples] == list(second["views"])
    assert_allclose([sample.sinogram.sum() for sample in samples], second["sums"])
    source_map = np.array(Calibration.load("calibration.json").source_map())
    assert_allclose(source_map[:, ::20, ::20], second["source_map"], atol=1e-3)


def test_a_training_of_0_2_resumes_even_if_a_default_has_changed(cli, second):
    record = json.loads(Path("stopped/run.json").read_text())
    record["recipe"]["training"]["weight_decay"] = 0.011
    Path("stopped/run.json").write_text(json.dumps(record))
    assert cli("run", *record["overrides"], "seed=1", "output_dir=stopped").refused(
        "other settings"
    )
    finished = cli("run", *record["overrides"], "output_dir=stopped")
    assert (finished.status, "20/40" in finished.err, " 0/40" in finished.err) == (0, True, False)
    assert Model.load("stopped/model.safetensors").trained_for["training"]["weight_decay"] == 0.011
    for name, values in outputs("stopped/model.safetensors").items():
        assert_allclose(values, second[name], atol=0.05 * np.ptp(second[name]))


def test_a_run_of_0_2_is_evaluated_with_its_own_settings(cli, second):
    before = json.loads(Path("finished/metrics.json").read_text())
    assert cli("evaluate", "output_dir=finished", "--overwrite").status == 0
    after = json.loads(Path("finished/metrics.json").read_text())
    assert after["trained_for"] == before["trained_for"]
    assert after["config"]["separation"]["_target_"].endswith("PathBackprojection")


@pytest.mark.parametrize("folder", ["finished", "study"])
def test_a_sweep_would_keep_a_finished_job_of_0_2(cli, second, folder):
    shown = cli("run", *overrides_of(folder), "--cfg", "job").out
    cfg = OmegaConf.create(shown)
    assert RunFolder(Path(folder)).holds_result_of(cfg)
    cfg.seed = 1
    assert not RunFolder(Path(folder)).holds_result_of(cfg)


def test_the_stored_configs_of_0_2_build():
    run, study = (OmegaConf.load(SECOND / name / "config.yaml") for name in ("finished", "study"))
    assert build(run, "model").refinement is not None
    assert build(run, "separation").floor == 0.12
    assert build(study, "study").size == 32
    for old, new in MOVED.items():
        cfg = OmegaConf.create({"stage": {"_target_": f"sinospect.{old}", "_partial_": True}})
        assert build(cfg, "stage").func.__name__ == new.rpartition(".")[2]
