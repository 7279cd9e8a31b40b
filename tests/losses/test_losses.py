"""Every loss against its own definition, and against scikit-learn's metrics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn import metrics

from pellucid.losses.base import Loss
from pellucid.losses.classes import BrierScore, LogLoss, MultinomialLoss
from pellucid.losses.deviances import Gamma, Poisson, SquaredError, Tweedie
from pellucid.losses.links import Link
from pellucid.losses.registry import OBJECTIVES
from pellucid.losses.robust import Quantile

SMOOTH = [SquaredError(), Poisson(), Gamma(), Tweedie(1.3), LogLoss(), MultinomialLoss(4)]


def rows_for(loss, rng):
    y = rng.uniform(0.5, 3, 200)
    if loss.link.has_classes:
        y = rng.integers(max(loss.outputs, 2), size=200).astype(float)
    return y, rng.uniform(0.1, 0.9, (200, loss.outputs)), rng.uniform(0.5, 2, 200)


@pytest.mark.parametrize("loss", SMOOTH, ids=repr)
def test_derivatives_are_those_of_the_loss(loss, rng):
    y, scores, _ = rows_for(loss, rng)
    gradient, hessian = loss.derivatives(y, scores)
    for output, move in enumerate(1e-4 * np.eye(loss.outputs)):
        down, here, up = (loss.losses(y, scores + sign * move) for sign in (-1, 0, 1))
        assert_allclose(gradient[:, output], (up - down) / 2e-4, atol=1e-6)
        assert_allclose(hessian[:, output], (up + down - 2 * here) / 1e-8, rtol=1e-4)


@pytest.mark.parametrize("loss", SMOOTH[:5], ids=repr)
def test_the_expected_hessian_is_the_hessian_at_the_expected_target(loss, rng):
    y, scores, _ = rows_for(loss, rng)
    gradient, hessian = loss.fisher_derivatives(y, scores)
    assert_allclose(gradient, loss.derivatives(y, scores)[0])
    assert_allclose(hessian, loss.derivatives(loss.link.mean(scores)[:, 0], scores)[1])


@pytest.mark.parametrize("loss", SMOOTH, ids=repr)
def test_a_model_of_a_mean_is_shifted_until_its_total_is_right(loss, rng):
    y, scores, weight = rows_for(loss, rng)
    actual = y[:, None] if loss.outputs == 1 else np.eye(loss.outputs)[y.astype(int)]
    expected = loss.link.mean(scores + loss.best_shift(y, scores, weight))
    assert_allclose(weight @ expected, weight @ actual, rtol=1e-6)


@pytest.mark.parametrize("loss", SMOOTH[:5], ids=repr)
def test_the_general_best_shift_has_the_least_loss(loss, rng):
    y, scores, weight = rows_for(loss, rng)
    best = optimize.minimize_scalar(lambda shift: loss.evaluate(y, scores + shift, weight))
    assert_allclose(Loss.least_loss_shift(loss, y, scores, weight), best.x, atol=1e-6)


@pytest.mark.parametrize(
    "loss, metric, options",
    [
        (SquaredError(), metrics.root_mean_squared_error, {}),
        (Poisson(), metrics.mean_poisson_deviance, {}),
        (Gamma(), metrics.mean_gamma_deviance, {}),
        (Tweedie(1.3), metrics.mean_tweedie_deviance, {"power": 1.3}),
        (Quantile(0.8), metrics.mean_pinball_loss, {"alpha": 0.8}),
        (LogLoss(), metrics.log_loss, {}),
        (MultinomialLoss(4), metrics.log_loss, {}),
        (BrierScore(), metrics.brier_score_loss, {}),
    ],
)
def test_metrics_are_scikit_learns(loss, metric, options, rng):
    y, scores, weight = rows_for(loss, rng)
    expected = metric(y, loss.link.mean(scores).squeeze(), sample_weight=weight, **options)
    assert loss.evaluate(y, scores, weight) == pytest.approx(expected)


@pytest.mark.parametrize("name", [name for name in OBJECTIVES if not OBJECTIVES[name].is_timed])
def test_newton_steps_lead_to_the_best_constant(name, rng):
    loss = OBJECTIVES[name]()
    y, scores = rng.gamma(4, size=2000), np.zeros((2000, 1))
    for _ in range(100):
        steps, hessians = loss.newton_steps(y, scores, np.ones(2000))
        scores += np.average(steps[0], weights=hessians[0])
    assert abs(loss.best_shift(y, scores, np.ones(2000))[0]) < 0.03


@pytest.mark.parametrize("link", Link)
def test_a_link_has_an_inverse(link, rng):
    means = rng.dirichlet(np.ones(3), 10)
    means = np.sort(means)  # as quantiles are
    assert_allclose(link.mean(link.scores(means)), means)
