import numpy as np
import pytest
from scipy.special import expit

from sinospect import ParallelBeam
from sinospect.defects import Detections
from sinospect.defects.shapes import Ellipse
from sinospect.evaluation.evaluate import evaluate
from sinospect.evaluation.matching import match
from sinospect.evaluation.pod import fit_pod
from sinospect.simulation.sample import Flaw, label

GEOMETRY = ParallelBeam.evenly(8, 200)


def disc(x, radius=10, kind="void"):
    return Ellipse(x, 0, radius, radius).measure(kind)


def scene(*discs, name=""):
    flaws = [Flaw(Ellipse(x, 0, radius, radius), -1) for x, radius in discs]
    return label(np.zeros(GEOMETRY.shape), GEOMETRY, flaws, name)


def test_pairs_are_one_to_one_of_one_kind_and_near():
    assert match([disc(0)], [disc(5.1), disc(0, kind="inclusion")]) == []
    assert match([disc(0, radius=1)], [disc(1.9)]) == [(0, 0)]
    assert match([disc(0)], [disc(3), disc(1)]) == [(0, 1)]
    # Taking the nearest pair first would leave one unmatched.
    assert match([disc(0), disc(5)], [disc(1), disc(-4)]) == [(0, 1), (1, 0)]


def test_metrics_of_a_known_answer():
    samples = [scene((0, 10), name="a"), scene((-40, 10), (40, 10), name="b"), scene(name="c")]
    answers = iter([scene((1, 11)), scene((-43, 10)), scene((0, 5))])
    metrics = evaluate(lambda *_: next(answers).truth, samples).metrics
    assert metrics["correct"] == pytest.approx(1 / 3)
    assert metrics["defect_recall"] == metrics["defect_precision"] == pytest.approx(2 / 3)
    assert metrics["position_px"] == pytest.approx(2)
    assert metrics["position_ratio"] == pytest.approx(0.01)
    assert (metrics["radius_error"], metrics["area_error"]) == pytest.approx((0.05, 0.105))
    assert metrics["false_calls_per_clean_scan"] == 1


@pytest.mark.parametrize(("backgrounds", "width"), [(200, 0.139), (8, 0.7)])
def test_intervals_resample_backgrounds_not_sinograms(backgrounds, width):
    samples = [scene((0, 10), name=str(k % backgrounds)) for k in range(200)]
    answers = iter([scene((0, 10)).truth, Detections(geometry=GEOMETRY)] * 100)
    low, high = evaluate(lambda *_: next(answers), samples).metrics["intervals"]["correct"]
    assert high - low == pytest.approx(width, rel=0.15)


def test_pod_recovers_the_curve_and_its_bound_covers():
    true_a90, covered, fits = 5 * 9 ** (1 / 4), 0, []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        radii = rng.uniform(2, 16, 300)
        fits.append(fit_pod(radii, rng.random(300) < expit(4 * np.log(radii / 5))))
        covered += fits[-1].a90_95 >= true_a90
    assert np.mean([(fit.a50, fit.a90) for fit in fits], 0) == pytest.approx(
        (5, true_a90), rel=0.02
    )
    assert 88 <= covered < 100


@pytest.mark.parametrize(
    ("rule", "note"),
    [
        (lambda r: r > 0, "misses"),
        (lambda r: r > 9, "every miss"),
        (lambda r: r % 2 < 1, "improve"),
    ],
)
def test_pod_says_when_there_can_be_no_fit(rule, note):
    radii = np.arange(2.0, 40)
    pod = fit_pod(radii, rule(radii))
    assert np.isnan(pod.a90)
    assert note in pod.note
