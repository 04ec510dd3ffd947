import json
from dataclasses import astuple

import numpy as np
import pytest

from sinospect import InputError
from sinospect.datasets.projections import ConeDataset
from sinospect.datasets.saved import SavedDataset, save_dataset
from sinospect.simulation.magic_volume import MagicVolumes
from sinospect.simulation.solid_castings import SolidCastings

SIZES = "sizes={train:2,val:1,test:2,clean:1}"
SMALL = ("experiment=cone", "data.size=64", "data.views=12", "data.family.radius_px=[3,4]", SIZES)
BRIEF = ("training.steps=2", "training.stages=1", "training.strip=[32,32]")


def cones(family):
    return ConeDataset(family=family, sizes={"test": 2}, views=8, size=64)


def test_the_texture_is_all_that_departs_from_the_exact_chords():
    def first(**settings):
        family = MagicVolumes(defects=(1, 1), radius_px=(6, 6), **settings)
        return next(cones(family).samples("test"))

    smooth, rough = first(texture=0.0), first()
    clean = next(cones(MagicVolumes()).clean_samples(1))
    (defect,), thick = smooth.truth.defects, smooth.paths[1] > 6
    added = (smooth.sinogram - clean.sinogram)[thick] / smooth.paths[1][thick]
    assert added.mean() == pytest.approx(defect.contrast, rel=0.02)
    noise = (rough.sinogram - smooth.sinogram)[thick] / np.sqrt(smooth.paths[1][thick])
    # Interpolation between voxels smooths the noise by about a third.
    assert 0.5 < noise.std() / (0.25 * defect.contrast) < 1


def test_a_saved_set_comes_back_whole(tmp_path):
    family = SolidCastings(kinds=["surface_crack"], hosts=["pinned"], radius_px=(5, 7))
    samples = list(cones(family).samples("test"))
    save_dataset(tmp_path, {"test": samples})
    assert any(solid.within for sample in samples for solid in sample.solids)
    for saved, sample in zip(SavedDataset(str(tmp_path)).samples("test"), samples, strict=True):
        assert repr(saved.geometry) == repr(sample.geometry)
        assert np.array_equal(saved.sinogram, sample.sinogram)
        assert np.array_equal(saved.mask, sample.mask)
        assert saved.paths == pytest.approx(sample.paths, abs=0.01)
        for one, other in zip(saved.truth.defects, sample.truth.defects, strict=True):
            assert astuple(one) == pytest.approx(astuple(other), abs=1e-3, nan_ok=True)


def test_a_place_and_a_radius_describe_a_ball(tmp_path):
    (tmp_path / "test").mkdir()
    (tmp_path / "dataset.json").write_text('{"angles": "0:360", "source_px": 1e6}')
    np.save(tmp_path / "test/a.npy", np.zeros((8, 41, 41)))
    table, header = tmp_path / "test/defects.csv", "scan,kind,x_px,y_px,z_px,radius_px,solid\n"
    table.write_text(f"{header}a,void,0,0,12,5,\n")
    (sample,) = SavedDataset(str(tmp_path)).samples("test")
    assert sample.paths[0, :, 12, 20] == pytest.approx(10)
    for damaged in ("-5,", "5,[1]", '5,"{""form"": ""star""}"'):
        table.write_text(f"{header}a,void,0,0,12,{damaged}\n")
        with pytest.raises(InputError, match="line 2 describes no solid"):
            SavedDataset(str(tmp_path)).samples("test")


def test_it_trains_on_a_saved_set_and_reports(cli, tmp_path):
    assert cli("simulate", *SMALL, "output_dir=set").status == 0
    saved = ("experiment=cone", "data=saved", "data.root=set", "evaluation.true_evidence=true")
    assert cli("run", *saved, *BRIEF, "output_dir=a").status == 0
    alone = json.loads((tmp_path / "a/metrics.json").read_text())["from_true_evidence"]["own"]
    assert alone["correct"] == 1
    assert alone["position_px"] < 0.2
    assert "Four projections" in (tmp_path / "a/report.html").read_text()
    other = ("experiment=smoke", "model_file=a/model.safetensors", "output_dir=b")
    assert cli("evaluate", *other).refused("cone-beam projections")


def test_the_baseline_needs_no_training(cli, tmp_path):
    settings = ("detector=fdk_threshold", "data.views=48", "output_dir=a")
    assert cli("run", *SMALL, *settings).status == 0
    assert json.loads((tmp_path / "a/metrics.json").read_text())["defect_recall"] > 0.6


def test_a_model_for_sinograms_is_refused(cli):
    assert cli("train", *SMALL, *BRIEF, "model=fast", "output_dir=a").refused("experiment=cone")
