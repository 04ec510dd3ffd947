import numpy as np
from scipy.special import expit

from sinospect.detection.scoring import Scorer


def test_a_fitted_score_is_the_true_probability_and_survives_storing():
    rng = np.random.default_rng(0)
    features = {"depth": rng.normal(5, 2, 20_000), "noise": rng.normal(size=20_000)}
    true = expit(features["depth"] - 5)
    scorer = Scorer.fit(features, rng.random(20_000) < true, widths=(8,), steps=1000)
    assert np.abs(scorer(features) - true).mean() < 0.02
    assert np.array_equal(Scorer.from_arrays(scorer.to_arrays())(features), scorer(features))
    assert scorer({"depth": [], "noise": []}).shape == (0,)
