import numpy as np
import pytest
import scenes

from sinospect import ParallelBeam, fbp
from sinospect.baselines.sirt import Sirt
from sinospect.baselines.slices import SliceDetector
from sinospect.baselines.thresholds import LocalContrast, Otsu
from sinospect.simulation.parts import PlainParts

GEOMETRY = ParallelBeam.evenly(256, 512)
SINOGRAM = scenes.integrals([scenes.HOST, *scenes.DEFECTS], scenes.degrees())


@pytest.mark.parametrize("segment", [Otsu(), LocalContrast()])
@pytest.mark.parametrize("views", [None, 128])
def test_a_threshold_finds_plain_defects(segment, views):
    found = SliceDetector(segment=segment, views=views)(SINOGRAM, GEOMETRY)
    scenes.assert_found(found.defects, radius=0.08)
    assert min(defect.contrast for defect in found.defects) == pytest.approx(-1, abs=0.06)


def test_tuning_lowers_the_threshold_for_faint_defects():
    family = PlainParts(defects=(4, 4), radius_px=(10, 20), contrast=0.3)
    *samples, unseen = (family(np.random.default_rng(k), GEOMETRY) for k in range(3))
    detector = SliceDetector(segment=LocalContrast())
    tuned = SliceDetector(segment=detector.segment.tuned(detector, samples))
    counts = [len(each(unseen.sinogram, GEOMETRY).defects) for each in (detector, tuned)]
    assert counts[0] < counts[1] == 4


def test_sirt_converges_and_beats_fbp_on_a_short_arc():
    discs = [(0, 0, 50, 1.0), (20, 10, 12, 1.0)]
    images = {}
    for arc in (180, 70):
        scan = (
            scenes.integrals(discs, scenes.degrees(64, arc), 128),
            ParallelBeam.evenly(64, 128, arc),
        )
        images[arc] = Sirt(iterations=60)(*scan), fbp(*scan, blur=1)
    truth = images[180][1]
    assert np.abs(images[180][0] - truth).mean() < 0.03
    assert images[70][0].min() >= 0
    assert np.abs(images[70][0] - truth).mean() < 0.5 * np.abs(images[70][1] - truth).mean()
