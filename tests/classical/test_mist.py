from itertools import product

import numpy as np
import pytest
from pictures import dice
from scipy import ndimage
from scipy.spatial.distance import directed_hausdorff
from skimage import morphology

import sinospect
from sinospect.baselines import box_segmenters
from sinospect.baselines.grabcut import MarkedGrabCut
from sinospect.baselines.slices import SliceDetector
from sinospect.classical.grabcut.box import Box
from sinospect.classical.grabcut.markers import erode, mist_marker, reconstruct
from sinospect.classical.grabcut.mincut import NEIGHBOURS, Graph
from sinospect.errors import InputError
from sinospect.evaluation.matching import match
from sinospect.experiments.studies.organs import METHODS, MistStudy, hausdorff
from sinospect.simulation.abdomens import organ_slice
from sinospect.simulation.parts import PlainParts

BOX = (25, 15, 105, 90)


def disc(x, y, radius):
    rows, columns = np.indices((110, 140))
    return np.hypot(columns - x, rows - y) < radius


OBJECT = disc(62, 50, 27)


def scene(mask=OBJECT, noise=6):
    values = 60 + 110 * mask + np.random.default_rng(0).normal(0, noise, mask.shape)
    return values.astype(np.uint8)


@pytest.mark.parametrize("seed", range(9))
def test_the_marker_is_that_of_scikit_image(seed):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(0, 200, rng.integers(50, 90, 2)), 2) + 128
    image, radius = field.astype(("u1", "i2", "f8")[seed % 3]), int(rng.integers(4, 8))
    element, square = morphology.disk(radius), np.ones((5, 5), bool)
    opened = morphology.reconstruction(morphology.erosion(image, element), image)
    closed = morphology.reconstruction(morphology.dilation(opened, element), opened, "erosion")
    tidy = morphology.erosion(morphology.closing(morphology.local_maxima(closed), square), square)
    labels, _ = ndimage.label(tidy, np.ones((3, 3)))
    expected = tidy & (np.bincount(labels.ravel()) >= 20)[labels]
    np.testing.assert_array_equal(mist_marker(image, radius), expected)
    assert expected.any()


def test_a_disc_larger_than_the_image_erodes_it_to_its_minimum():
    image = np.random.default_rng(0).random((9, 14))
    assert (erode(image, 45) == image.min()).all()


def test_reconstruction_follows_winding_paths():
    ceiling = np.random.default_rng(0).random((80, 70))
    seed = np.zeros_like(ceiling)
    seed[40, 35] = ceiling[40, 35] = 1
    expected = morphology.reconstruction(seed, ceiling)
    np.testing.assert_array_equal(reconstruct(seed, ceiling), expected)


@pytest.mark.parametrize("seed", range(5))
def test_no_labelling_beats_any_of_a_graphs_cuts(seed):
    rng, (free, on) = np.random.default_rng(seed), np.ones((2, 3, 4), bool)
    links = [rng.integers(0, 3, free[a].shape).astype(float) for a, _ in NEIGHBOURS]
    free[0, 0] = free[1, 2] = on[1, 2] = False

    def worth(masks, gain):
        cuts = [
            (masks[:, *a] != masks[:, *b]) * w for (a, b), w in zip(NEIGHBOURS, links, strict=True)
        ]
        return (masks * gain).sum(axis=(1, 2)) - sum(cut.sum(axis=(1, 2)) for cut in cuts)

    graph = Graph(free, on, links)
    every = np.array(list(product((False, True), repeat=12))).reshape(-1, 3, 4)
    for marked in ((2, 0), (0, 3), (1, 1)):
        gain, marker = rng.integers(-9, 10, (3, 4)).astype(float), np.zeros_like(free)
        marker[marked] = True
        allowed = every[every[:, 0, 0] & ~every[:, 1, 2] & every[:, *marked]]
        found = graph.cut(np.where(marker, np.inf, gain))
        assert found[0, 0] and found[marked] and not found[1, 2]
        assert worth(found[None], gain)[0] == worth(allowed, gain).max()


@pytest.mark.parametrize(
    ("box", "settings"),
    [
        (BOX, {}),
        (None, {}),
        (BOX, {"method": "mist", "radius": 10}),
        (None, {"method": "mist", "radius": 10}),
        (BOX, {"method": "plain"}),
    ],
)
def test_every_method_finds_a_disc_and_does_so_again(box, settings):
    first, second = (sinospect.grabcut(scene(), box, **settings).mask for _ in range(2))
    assert dice(first, OBJECT) > 0.97
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("box", [BOX, None, (0, 0, 140, 110)])
@pytest.mark.parametrize(
    "form",
    [
        lambda grey: 255 - grey,
        lambda grey: grey * np.uint16(200),
        lambda grey: grey * 1e-6 - 3e-4,
        lambda grey: np.dstack([grey, 255 - grey, 0 * grey + 90]),
    ],
)
def test_polarity_scale_and_colour_do_not_matter(form, box):
    assert dice(sinospect.grabcut(form(scene()), box).mask, OBJECT) > 0.96


@pytest.mark.parametrize(
    ("seed", "move"), list(enumerate([np.rot90, np.fliplr, np.flipud, np.transpose]))
)
def test_turning_or_mirroring_the_image_moves_the_mask_alike(seed, move):
    image, organ = organ_slice(np.random.default_rng(seed), 200)
    box = Box.around(organ).grown([0.1, 0.15, 0.2, 0.25], organ.shape)
    moved = sinospect.grabcut(move(3.0 * image - 1000), Box.around(move(box.mask(organ.shape))))
    assert dice(moved.mask, move(sinospect.grabcut(image, box).mask)) > 0.995


def test_without_a_box_every_like_object_is_found():
    both = disc(35, 40, 20) | disc(100, 70, 14)
    assert dice(sinospect.grabcut(scene(both)).mask, both) > 0.95


@pytest.mark.parametrize("box", [(5, 15, 135, 100), None])
def test_strokes_remove_and_add_whole_regions(box):
    lobe, apart = disc(100, 50, 14), disc(20, 85, 10)
    image, strokes = scene(OBJECT | lobe | apart), np.zeros(OBJECT.shape, np.uint8)
    strokes[42:58, 100], strokes[85, 17:23] = 2, 1
    mask = sinospect.grabcut(image, box, scribbles=strokes, previous=OBJECT | lobe).mask
    assert mask[lobe].mean() < 0.25
    assert min(mask[apart].mean(), mask[OBJECT].mean()) > 0.9


@pytest.mark.parametrize("settings", [{}, {"method": "mist", "radius": 8}, {"method": "plain"}])
def test_a_stroke_alone_adds_a_second_object(settings):
    other, strokes = disc(120, 90, 9), np.zeros(OBJECT.shape, np.uint8)
    strokes[90, 115:125] = 1
    mask = sinospect.grabcut(scene(OBJECT | other), scribbles=strokes, **settings).mask
    assert dice(mask, OBJECT | other) > 0.95


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"box": (100, 10, 150, 60)}, "outside the image"),
        ({"box": (90, 80, 20, 10)}, "reversed"),
        ({"box": (0, 0, 20, 20), "method": "mist", "radius": 15}, "marker is empty"),
        ({"box": (0, 0, 140, 110), "method": "plain"}, "no background"),
        ({"method": "plain"}, "no foreground"),
        ({"scribbles": np.ones((5, 5))}, "one size"),
        ({"scribbles": np.full((110, 140), 77)}, "green"),
        ({"window": (900, 10)}, "one value"),
        ({"iterations": 0}, "--iterations"),
    ],
)
def test_bad_input_is_named(settings, words):
    with pytest.raises(InputError, match=words):
        sinospect.grabcut(scene(), **settings)


@pytest.mark.parametrize(
    "baseline", [box_segmenters.k_means, box_segmenters.mean_shift, box_segmenters.drlse]
)
def test_each_baseline_finds_a_clear_disc(baseline):
    assert dice(baseline(scene(noise=2)[15:90, 25:105].copy()), OBJECT[15:90, 25:105]) > 0.88


def test_the_metrics_match_their_definitions():
    a, b = OBJECT, disc(70, 55, 12) | disc(120, 20, 4)
    points = np.argwhere(a), np.argwhere(b)
    expected = max(directed_hausdorff(*points)[0], directed_hausdorff(*points[::-1])[0])
    assert hausdorff(a, b) == pytest.approx(expected)
    assert dice(np.arange(4) < 3, np.arange(4) > 1) == 0.4


def test_the_slice_segmenter_tells_voids_from_inclusions():
    void, inclusion = disc(50, 45, 7), disc(90, 65, 9)
    image = disc(70, 55, 52) * 1.0 - void + 1.5 * inclusion
    noise = np.random.default_rng(0).normal(0, 0.05, image.shape)
    fields = MarkedGrabCut()((image + noise).astype(np.float32))
    assert min(dice(fields[0] > 0, void), dice(fields[1] > 0, inclusion)) > 0.85


def test_the_tuned_slice_detector_finds_the_defects_of_a_part():
    geometry = sinospect.ParallelBeam.evenly(256, 512)
    known, new = (PlainParts(defects=(4, 4))(np.random.default_rng(k), geometry) for k in (0, 1))
    detector = SliceDetector(segment=MarkedGrabCut())
    found = SliceDetector(segment=detector.segment.tuned(detector, [known]))(new.sinogram, geometry)
    assert len(match(new.truth.defects, found.defects)) == len(found.defects) == 4


def test_organs_of_patients_that_were_not_tuned_on(measured):
    study = MistStudy(root=str(measured / "organs"), names=("10038_*", "1004*", "102_*"))
    cases = list(study.cases(np.random.default_rng(3)))
    assert np.mean([dice(METHODS["default"](case), case.truth) for case in cases]) > 0.9


def test_a_crescent_that_misses_the_middle_of_its_box():
    plane = np.arange(-80, 80) + 1j * np.arange(-80, 80)[:, None]
    crescent = (np.abs(plane) < 55) & (np.abs(plane - 14) > 50)
    image = 80 + 60 * crescent + 25 * (np.abs(plane + 5) < 25)
    noisy = np.random.default_rng(0).normal(image, 8)
    box = Box.around(crescent).grown(0.15, crescent.shape)
    assert dice(sinospect.grabcut(noisy, box).mask, crescent) > 0.9
