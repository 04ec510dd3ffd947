import json

import numpy as np
import pytest
import scenes
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.utils.data import default_collate

from sinospect import InputError, Model, ParallelBeam, fbp
from sinospect.defects import Detections
from sinospect.detection.features import Features
from sinospect.detection.model import PACKAGED
from sinospect.detection.network import Architecture
from sinospect.detection.separation.paths import BLUR_PX, coarse_grid
from sinospect.training.refinement_batches import BatchBackprojection, refinement_example


@pytest.mark.parametrize("stem", [(1, 1), (4, 4), (1, 4)])
@pytest.mark.parametrize("skips", ["add", "concat"])
def test_a_saved_model_predicts_as_it_did(tmp_path, stem, skips):
    torch.manual_seed(0)
    shape = Architecture(
        widths=(4, 6), encoder=(1, 2), decoder=(1,), stem=stem, skips=skips, outputs="mask+paths"
    )
    model = Model(shape, Features(scale=100), trained_for={"radius_px": [3, 9]})
    model.network(torch.randn(2, 2, 32, 32))  # moves the normalisation's statistics
    (tmp_path / "model").write_bytes(model.to_bytes())
    loaded = Model.load(tmp_path / "model")

    scan = scenes.integrals([(5, 0, 20, 1)], scenes.degrees(37), 51), ParallelBeam.evenly(37, 51)
    before, after = model.eval().segment(*scan), loaded.segment(*scan)
    assert after.paths.shape == (2, 37, 51)
    np.testing.assert_allclose(after.paths, before.paths, atol=0.02)
    assert loaded.trained_for == {"radius_px": [3, 9]}


def test_the_packaged_model_is_small_and_says_what_it_was_trained_for():
    assert PACKAGED.stat().st_size <= 3_000_000
    assert Model.load(PACKAGED).trained_for["data"]["family"]["radius_px"] == [3, 60]


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [(None, "not a sinospect model"), ({"sinospect": json.dumps({"format": 99})}, "upgrade")],
)
def test_other_safetensors_files_are_refused(tmp_path, metadata, cause):
    save_file({"weight": torch.zeros(1)}, tmp_path / "other", metadata)
    with pytest.raises(InputError, match=cause):
        Model.load(tmp_path / "other")


def test_a_damaged_model_is_refused(tmp_path):
    with safe_open(PACKAGED, "pt") as file:
        metadata = file.metadata()
    weights, huge = load_file(PACKAGED), json.loads(metadata["sinospect"])
    huge["architecture"]["widths"][0] = 10**6
    save_file(weights, tmp_path / "huge", {"sinospect": json.dumps(huge)})
    weights["network.head.bias"][0] = torch.nan
    save_file(weights, tmp_path / "diverged", metadata)
    for name, cause in (("huge", "widths=.* 1 to 2,048"), ("diverged", "its .* NaN")):
        with pytest.raises(InputError, match=f"{name}: {cause}"):
            Model.load(tmp_path / name)


def test_the_vote_in_training_is_the_vote_in_use():
    geometry, features = (
        ParallelBeam.evenly(16, 96, arc=120, start=17),
        Features(views=16, columns=96),
    )
    paths = np.random.default_rng(0).random((2, *geometry.shape), dtype=np.float32)
    example = refinement_example(
        paths[0], geometry, geometry, Detections(geometry=geometry), features
    )
    batched = BatchBackprojection(96)(torch.from_numpy(paths)[None], default_collate([example]))
    grid, in_view = coarse_grid(geometry)
    expected = [fbp(lengths, geometry, grid, BLUR_PX) * in_view for lengths in paths]
    np.testing.assert_allclose(batched[0, 1:], expected, atol=1e-4)
