import itertools

import numpy as np
import pandas as pd
import pytest

from pellucid import EBMClassifier, EBMRegressor, GAMRegressor
from pellucid.algorithms.ebm import triples
from pellucid.runtime.errors import ParameterError

TRIPLE = ("a", "b", "c")


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (3000, 5)), columns=list("abcde"))
    truth = 3 * X.a * X.b * X.c + 2 * X.a * X.c + X.d * X.e + X.b
    return X, truth + rng.normal(0, 0.3, len(X)), truth


@pytest.fixture(scope="module")
def fit(rows):
    return EBMRegressor(interactions=["auto", TRIPLE], min_samples_bin=1).fit(*rows[:2])


def terms(estimator):
    return {term.features: term for term in estimator.model_._fitted.form.terms}


def test_a_triple_finds_what_pairs_cannot_and_auto_keeps_the_pairs(rows, fit):
    X, _, truth = rows
    assert np.std(fit.predict(X) - truth) < 0.2  # pairs alone must leave 3 / sqrt(27), or 0.58
    assert {(0, 1), (0, 2), (1, 2), (3, 4), (0, 1, 2)} <= terms(fit).keys()


def test_it_holds_only_what_its_pairs_cannot(fit):
    triple = terms(fit)[0, 1, 2]
    scores, weight = triple.scores[..., 0], triple.evidence.weight
    assert np.sqrt(np.average(scores**2, weights=weight)) == pytest.approx(27**-0.5 * 3, rel=0.15)
    for side in range(3):
        means = np.average(scores, side, weight + 1e-9)[:-1, :-1]
        assert np.sqrt(np.mean(means**2)) < 0.05
    pair = terms(fit)[0, 2]
    size = np.sqrt(np.average(pair.scores[..., 0] ** 2, weights=pair.evidence.weight))
    assert size == pytest.approx(2 / 3, rel=0.1)


@pytest.mark.parametrize(
    ("sizes", "is_ordered", "count", "limits"),
    [
        ([24, 2, 50], [True, True, True], 20_000, [24, 2, 24]),
        ([62, 62, 62], [True, True, True], 20_000, [8, 12, 12]),
        ([62, 62, 62], [True, True, True], 100, [4, 4, 4]),
        ([62, 14, 62], [True, False, True], 20_000, [9, 14, 9]),
        ([62, 62, 62], [False, False, False], 20_000, [8, 12, 12]),
    ],
)
def test_its_grid_is_small(sizes, is_ordered, count, limits):
    assert triples.side_limits(sizes, is_ordered, count) == limits


def test_its_cuts_go_to_a_clear_jump_of_the_shape():
    weight, jump = np.ones(40), np.arange(40) >= 17
    assert triples.wider_starts(weight, 100.0 * jump, 4).tolist() == [10, 17, 30]
    for unclear in (5.0 * jump, 100.0 * np.arange(40)):
        assert triples.wider_starts(weight, unclear, 4).tolist() == [10, 20, 30]


def test_a_step_blends_the_octants_of_all_cuts():
    rng, shape = np.random.default_rng(1), (3, 2, 4)
    gradient, hessian = rng.normal(size=shape), rng.uniform(1, 9, shape)
    fits, gains = [], []
    for cuts in itertools.product(*(range(1, size) for size in shape)):
        octant = np.tensordot([4, 2, 1], np.indices(shape) >= np.reshape(cuts, (3, 1, 1, 1)), 1)
        sums, weights = (np.bincount(octant.ravel(), one.ravel()) for one in (gradient, hessian))
        values = sums / (weights + triples.tuning.PAIR_RIDGE_ROWS)
        fits.append(values[octant].ravel())
        gains.append(values @ sums)
    blend = np.exp((np.array(gains) / max(gains) - 1) / triples.tuning.SOFTNESS)
    histogram = np.stack([gradient, hessian], axis=-1).reshape(-1, 1).repeat(8, axis=1)
    update = np.zeros((24, 8))
    triples.boost_triple(histogram, update, shape, 0.999 * max(gains), 0.5, 1.0)
    np.testing.assert_allclose(update[:, 5], 0.5 * np.average(fits, axis=0, weights=blend))


def test_classes_levels_gaps_and_an_eval_set(rows):
    X = rows[0]
    y = np.digitize(X.a * X.b * X.c, [-0.04, 0.04])
    X = X.assign(a=pd.cut(X.a, 3).astype(str), b=X.b.mask(X.index % 20 == 0))[list(TRIPLE)]
    losses = [
        EBMClassifier(interactions=named)
        .fit(X[:1500], y[:1500], eval_set=(X[1500:2000], y[1500:2000]))
        .predict_proba(X[2000:])[np.arange(1000), y[2000:]]
        for named in (list(itertools.combinations(TRIPLE, 2)), [TRIPLE])
    ]
    assert -np.log(losses[1]).mean() < -0.9 * np.log(losses[0]).mean()


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (EBMRegressor(interactions=[tuple("abcd")]), "at most three columns"),
        (EBMRegressor(interactions=[tuple("aba")]), "three different columns"),
        (EBMRegressor(interactions=[TRIPLE], monotone_constraints={"b": 1}), "can be in pairs"),
        (GAMRegressor(interactions=[TRIPLE]), "Only an EBM"),
    ],
)
def test_what_cannot_be_a_triple(rows, estimator, words):
    with pytest.raises(ParameterError, match=words):
        estimator.fit(*rows[:2])
