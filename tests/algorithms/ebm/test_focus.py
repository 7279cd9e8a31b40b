"""With many classes, a round sweeps a sample of the rows that are plainly of another class."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss

from pellucid import EBMClassifier
from pellucid.algorithms.ebm import fit, sweeps, tuning
from pellucid.runtime import threads

X, Y = make_blobs(6_000, 3, centers=10, cluster_std=2.0, random_state=0)


def fitted(**parameters):
    return EBMClassifier(interactions=1, **parameters).fit(X[:3_000], Y[:3_000])


@pytest.fixture
def samples(monkeypatch):
    """The size of each sample."""
    sizes, sampled = [], sweeps.Rows.sampled

    def noted(self, chosen, floor):
        sizes.append(len(chosen))
        return sampled(self, chosen, floor)

    monkeypatch.setattr(sweeps.Rows, "sampled", noted)
    return sizes


def test_a_sample_fits_as_well_as_all_rows(monkeypatch, samples):
    sampled = log_loss(Y[3_000:], fitted().predict_proba(X[3_000:]))
    assert np.median(samples) < 3_000 / 4
    monkeypatch.setattr(tuning, "FOCUS_ROWS", np.inf)
    assert sampled == pytest.approx(log_loss(Y[3_000:], fitted().predict_proba(X[3_000:])), 0.02)


def test_rows_outside_the_sample_take_every_step(monkeypatch, samples):
    found = []

    def rescored(bags, _):
        before, tables = bags.held_out_scores()[0], bags.copies(bags.tables)
        bags.restart()
        bags.restore(tables)
        found.append((before, bags.held_out_scores()[0]))

    monkeypatch.setattr(fit, "shrink_levels", rescored)
    fitted()
    assert samples
    assert_allclose(*found[0], atol=2e-3)


def test_samples_do_not_depend_on_threads(monkeypatch, samples):
    monkeypatch.setattr(threads, "BLOCK_ROWS", 1_500)
    one, two = (fitted(n_jobs=count).predict_proba(X[:50]) for count in (1, 2))
    assert samples
    assert_array_equal(one, two)
