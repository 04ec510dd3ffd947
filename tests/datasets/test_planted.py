import json
from pathlib import Path

import numpy as np
import pytest
import scenes
import tifffile

from sinospect import InputError
from sinospect.datasets.planted import PlantedDataset
from sinospect.evaluation.matching import match
from sinospect.inspection.detect import DefaultDetector
from sinospect.simulation.sample import SPLITS


def test_defects_are_planted_in_the_scans_that_open(tmp_path, capsys):
    for name in "bcd":
        tifffile.imwrite(tmp_path / f"{name}.tif", scenes.scan(scenes.degrees(48), discs=[]))
    (tmp_path / "a.tif").touch()
    options = {"root": str(tmp_path), "sizes": dict.fromkeys(SPLITS, 1)}
    with pytest.raises(InputError, match=r"b\.tif: .* add data\.angles="):
        next(PlantedDataset(**options).samples("test"))

    dataset = PlantedDataset(angles="0:180", **options)
    samples = [next(dataset.samples(split)) for split in SPLITS]
    assert sorted(sample.background for sample in samples) == ["b.tif", "c.tif", "d.tif"]
    assert capsys.readouterr().err.count("a.tif") == 1
    added = samples[2].sinogram - next(dataset.clean_samples(1)).sinogram
    mass = sum(defect.area_px2 * defect.contrast for defect in samples[2].truth.defects)
    assert np.mean(added.sum(axis=1)) == pytest.approx(mass, rel=0.05)


def test_the_scores_on_a_narrow_scan_are_those_of_detect(cli):
    Path("clean").mkdir()
    angles = scenes.degrees(96)
    np.save("clean/a.npy", scenes.counts(scenes.integrals([(4, 2, 60, 1)], angles, 160)))
    settings = ("data.root=clean", "data.angles=0:180", "data.seed=0", "sizes.test=4")
    assert (
        cli("run", "experiment=finetune", "model_file=packaged", *settings, "output_dir=a").status
        == 0
    )
    hits = 0
    for sample in PlantedDataset(root="clean", angles="0:180", sizes={"test": 4}).samples("test"):
        found = DefaultDetector()(sample.sinogram, sample.geometry)
        hits += len(match(sample.truth.defects, found.above(0.5).defects))
    assert json.loads(Path("a/metrics.json").read_text())["pod"]["hits"] == hits
