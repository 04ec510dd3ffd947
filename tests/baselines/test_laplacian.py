import numpy as np
import pytest

from sinospect.baselines.laplacian import BlobDetector
from sinospect.evaluation.matching import match
from sinospect.simulation.castings import Castings
from sinospect.tomography.geometry import ParallelBeam

GEOMETRY = ParallelBeam.evenly(256, 256)


@pytest.mark.parametrize("kind", ["tiny", "faint"])
def test_it_finds_small_and_faint_defects(kind):
    family = Castings(kinds=[kind], hosts=["round"], instrument="plain", defects=(3, 3))
    *tuning, sample = (family(np.random.default_rng(seed), GEOMETRY) for seed in range(3))
    found = BlobDetector().tuned(tuning)(sample.sinogram, GEOMETRY).defects
    pairs = match(sample.truth.defects, found)
    assert len(pairs) == 3
    assert len(found) <= 4
    for i, j in pairs:
        assert found[j].radius_px == pytest.approx(
            sample.truth.defects[i].radius_px, rel=0.3, abs=1
        )


def test_an_empty_scan_has_no_blobs():
    assert not BlobDetector()(np.zeros(GEOMETRY.shape, np.float32), GEOMETRY).defects
