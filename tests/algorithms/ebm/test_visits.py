"""Many visits are made in one kernel, and those that cannot step are saved."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.ablation import counting_visits
from pellucid import EBMRegressor
from pellucid.algorithms.ebm import fit, sweeps, visits

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1_500, 5))
Y = 3 * X.sum(axis=1) + X[:, 0] * X[:, 1] / 2 + 3 * RNG.normal(size=len(X))


def predictions():
    return EBMRegressor().fit(X, Y).predict(X)


@pytest.mark.parametrize(
    "owner, name, value",
    [(visits, "_WORK_PER_CALL", 1), (sweeps.Sweeper, "is_shared", lambda *_: True)],
)
def test_terms_that_go_one_by_one_give_the_same_model(monkeypatch, owner, name, value):
    together = predictions()
    monkeypatch.setattr(owner, name, value)
    assert_array_equal(predictions(), together)


def test_weak_pairs_cost_no_pass_before_their_turn(monkeypatch):
    with counting_visits() as waiting:
        found = predictions()
    start = fit._Rounds.__init__
    monkeypatch.setattr(
        fit._Rounds,
        "__init__",
        lambda *given: start(*given[:2], dict.fromkeys(given[2]), *given[3:]),
    )
    with counting_visits() as eager:
        expected = predictions()
    assert sum(waiting) < 0.95 * sum(eager)
    assert_allclose(np.std(Y - found), np.std(Y - expected), rtol=0.02)
