import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

from pellucid.algorithms.ebm import gradients, tuning
from pellucid.algorithms.ebm.grids import NO_CELL
from pellucid.algorithms.ebm.pairs import _take_margins
from pellucid.algorithms.ebm.sweeps import NOTHING, Rows, Sweeper
from pellucid.algorithms.ebm.tables import Terms
from pellucid.algorithms.ebm.visits import Pace, Schedule, visit_terms
from pellucid.losses.classes import LogLoss, MultinomialLoss
from pellucid.losses.deviances import Gamma, Poisson, SquaredError, Tweedie
from pellucid.losses.negative_binomial import NegativeBinomial
from pellucid.losses.ordinal import Ordinal
from pellucid.losses.robust import Huber, Quantile, ReweightedLoss
from pellucid.runtime import lanes
from pellucid.runtime.arrays import typical_size
from pellucid.runtime.threads import Workers
from tests.algorithms.ebm import reference

TRAINS = np.vstack([1 - np.eye(8), np.zeros(8)]).astype(np.float32)
HOLDS_OUT = np.vstack([np.eye(8), np.full(8, 1 / 8)]).astype(np.float32)


def singles(values):
    return np.ascontiguousarray(values, np.float32)


def terms_of(layout, updates, members=1.0, table=None):
    table = lanes.zeros(len(updates)) if table is None else table
    boosted = np.array(layout), singles(np.broadcast_to(members, (len(layout), 8))), updates
    has_changed = np.zeros((1, len(layout)), bool)
    return Terms(*boosted, singles(np.zeros(len(updates))), table, 0 * table, has_changed)


def random_rows(rng, rows, sizes):
    cells = np.array([rng.integers(size, size=rows) for size in sizes], np.uint16)
    residual, hessian = singles(rng.normal(size=(rows, 8))), singles(rng.random(rows))
    return Rows(cells, residual, hessian, rng.integers(9, size=rows, dtype=np.uint8), TRAINS)


@pytest.mark.parametrize(
    "count, height, width", [(1, 1, 1), (101, 5, 7), (3001, 2, 3), (999, 62, 62), (70_000, 4, 2)]
)
@pytest.mark.parametrize("is_pending", [True, False])
def test_sweep(rng, count, height, width, is_pending):
    rows, cells = random_rows(rng, count, (height, width, 8)), height * width
    rows.cells[2, ::7] = NO_CELL  # and so take the spare
    layout = [(0, width, 1, cells, 2, 0, 0, 9), (2, 0, 2, 8, 1, 0, 0, 0)]
    terms = terms_of(layout, singles(rng.normal(size=(9, 8))))
    old, new = np.minimum(rows.cells[2], 8), rows.cells[0] * width + rows.cells[1]
    update, trains = terms.updates * is_pending, TRAINS[rows.fold]
    left, expected = reference.sweep(old, new, cells, update, *rows[1:3], trains)
    step, held_out = update[old], (1 - trains) * rows.hessian[:, None]
    sweeper = Sweeper(count, cells, Workers())
    sweeper.histogram[:] = 5  # whatever the last term left
    sums = sweeper.sweep(rows, terms, 0, 1 if is_pending else NOTHING)
    assert_allclose(sums, [(held_out * step * by).sum() for by in (left, step)], rtol=1e-4)
    assert_allclose(rows.residual, left, atol=1e-6)
    found = sweeper.histogram[: 2 * cells].reshape(cells, 2, 8)
    assert_allclose(found, expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("moved", [[3], [0, 1, 2, 3], [5, 0, 4, 1, 2, 3]])
def test_rows_follow_any_number_of_updates(rng, moved):
    rows, updates = random_rows(rng, 1500, [3] * 7), singles(rng.normal(size=(6, 10, 8)))
    layout = [(at, 3, at + 1, 9, 2, 0, 0, 10 * at) for at in range(6)]
    steps = sum(updates[at, 3 * rows.cells[at] + rows.cells[at + 1]] for at in moved)
    expected, terms = rows.residual - steps, terms_of(layout, updates.reshape(-1, 8))
    Sweeper(1500, 9, Workers()).apply(rows, terms, np.array(moved))
    assert_allclose(rows.residual, expected, atol=1e-5)


LOSSES = [
    *(SquaredError(), Poisson(), Tweedie(1.3), Gamma()),
    *(LogLoss(), MultinomialLoss(4), Quantile(0.8), Huber()),
    *(NegativeBinomial(0.7), Ordinal((-1.0, 0.0, 1.5))),
]


def test_every_kernel_is_compared_with_its_loss():
    assert set(map(type, LOSSES)) == set(gradients.KERNELS)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_refresh_agrees_with_the_loss(rng, loss):
    rows, outputs, is_robust = 200, loss.outputs, isinstance(loss, ReweightedLoss)
    classes = max(loss.predictions, 2)
    y = rng.integers(classes, size=rows) if loss.link.has_classes else rng.gamma(1, 2, rows)
    weight, fold = rng.uniform(0.5, 2, rows), rng.integers(8, size=rows, dtype=np.uint8)
    anchor, residual = singles(rng.normal(size=(2, outputs, rows, 8)))
    if is_robust:  # all bags take their widths from the first
        anchor[:], residual[:] = anchor[..., :1], residual[..., :1]
    scores = anchor.astype(float) - residual
    state = gradients.RowState(anchor, residual, singles(np.zeros((outputs, rows))))
    targets = gradients.FoldedTargets(singles(y), singles(weight), fold, TRAINS, HOLDS_OUT)

    refresh, parameters = gradients.KERNELS[type(loss)]
    last = parameters(loss, targets.y, state, np.zeros(1))
    flat = gradients.RowState(*(np.zeros_like(one) for one in state))
    found, squares = refresh(targets, state, 0, rows, *last)
    scale = 1 + getattr(loss, "dispersion", 0)  # by which that kernel brings hessians near one

    # A kernel leaves out what does not depend on the scores, and its Huber's loss is halved.
    found -= refresh(targets, flat, 0, rows, *last)[0]
    losses = np.array([loss.losses(y, own) - loss.losses(y, 0 * own) for own in scores.T]).T
    expected = np.sum(losses * HOLDS_OUT[fold] * weight[:, None]) / (1 + isinstance(loss, Huber))
    assert found == pytest.approx(scale * expected, rel=1e-5)
    derivatives = loss.fisher_derivatives if scale > 1 else loss.derivatives
    by_bag = [derivatives(y, own) for own in scores.T]
    gradient, hessian = (scale * np.array(one).T for one in zip(*by_bag, strict=True))
    if is_robust:
        unit = typical_size(y - scores[0, :, 0])
        gradient, hessian = gradient / unit, hessian / unit
    if not loss.link.has_units:
        damping = outputs / (outputs - 1) if outputs > 1 else 1
        hessian = np.maximum(damping * hessian, np.abs(gradient) / tuning.LONGEST_STEP)
    gradient *= weight[:, None]
    assert squares == pytest.approx(np.sum(gradient**2 * TRAINS[fold]), rel=1e-4)
    assert_allclose(state.anchor - state.residual, scores, atol=1e-4)
    assert_allclose(state.hessian, hessian.mean(axis=2) * weight, rtol=1e-3)
    assert_allclose(state.residual * state.hessian[..., None], -gradient, rtol=1e-3, atol=1e-5)


def histogram_of(rng, *shape):
    hessian = rng.uniform(1, 40, (*shape, 8))
    gradient = hessian * rng.normal(size=(*shape, 1)) + rng.normal(size=(*shape, 8))
    return gradient, hessian, singles(np.stack([gradient, hessian], axis=-2).reshape(-1, 8))


def boosted(histogram, table, layout, pace, rate, members=1.0):
    """Boost a term on this histogram, and return its update and each bag's gain."""
    terms = terms_of([(0, *layout, 0)], lanes.zeros(len(table) + 1) + 5, members, table)
    schedule = Schedule.of(due := np.array([0]), np.ones(1), np.array([rate]))
    rows, entries = random_rows(np.random.default_rng(0), 1, [1]), np.zeros((1, 1), np.uint16)
    scratch = entries, histogram, lanes.zeros(3 * len(table))
    visit_terms(due, NOTHING, True, 0.0, 0.0, schedule, pace, rows, terms, *scratch)
    return terms.updates[:-1], schedule.gains[0]


@pytest.mark.parametrize(
    "cells, ordered, direction",
    [(12, 12, 0), (12, 9, 1), (12, 9, -1), (5, 0, 0), (3, 2, 0), (2, 1, 1)],
)
@pytest.mark.parametrize("jump", [0, 30])
def test_boost_shape(rng, cells, ordered, direction, jump):
    G, H, histogram = histogram_of(rng, cells)
    G += (direction or 1) * jump * H * (np.arange(cells) > 4)[:, None]
    histogram[::2] = G
    before = singles(direction * rng.uniform(0, 0.2, (cells, 8)).cumsum(axis=0))
    table, settings = before.copy(), (ordered, direction, 0.1, 0.3, 2.0, 0.2, 0.25)
    pace = Pace(output=0, threshold=2.0, smoothing=0.3, noise=0.1, row_hessian=0.25)
    update, _ = boosted(histogram, table, (0, 0, cells, 1, ordered, direction), pace, 0.2)
    for bag in range(8):
        expected = reference.boost_shape(G[:, bag], H[:, bag], before[:, bag], *settings)
        assert_allclose(update[:, bag], expected, atol=1e-4)
    assert update.any()
    assert_array_equal(table, before + update)
    assert (direction * np.diff(table[:ordered], axis=0) > -1e-6).all()


@pytest.mark.parametrize("height, width", [(2, 2), (3, 7), (6, 4)])
def test_boost_pair(rng, height, width):
    G, H, histogram = histogram_of(rng, height, width)
    cells, members = height * width, singles([1, 1, 0, 1, 1, 1, 0, 1])
    table, layout = lanes.zeros(cells), (width, 0, cells, 2, 0, 0)
    expected = [reference.boost_pair(G[..., bag], H[..., bag], 3.0, 0.5, 0.25) for bag in range(8)]
    _, gains = boosted(histogram, table, layout, Pace(0, np.inf, 0.0, 0.0, 0.25), 0.5)
    assert_allclose(gains, [gain for _, gain in expected], rtol=1e-4)
    assert not table.any()
    update, _ = boosted(histogram, table, layout, Pace(0, 3.0, 0.0, 0.0, 0.25), 0.5, members)
    assert_allclose(
        table, np.array([steps.ravel() for steps, _ in expected]).T * members, atol=1e-4
    )
    assert table.any()
    assert_array_equal(table, update)


@pytest.mark.parametrize("dependence", [0, 0.9])
def test_margins_move_whole_or_as_far_as_they_fit_the_rows(rng, dependence):
    apart = np.outer(rng.dirichlet(np.ones(5)), rng.dirichlet(np.ones(5)))
    shares = singles((1 - dependence) * apart + dependence * np.eye(5) / 5)
    before = singles(rng.normal(size=(5, 5, 8)))
    table, (down, across) = before.copy(), lanes.zeros(2, 5)
    sides = shares.sum(axis=1), shares.sum(axis=0)
    _take_margins(table.reshape(25, 8), shares, *sides, down, across, lanes.zeros(10))
    assert_allclose(table + down[:, None] + across, before, atol=1e-5)
    for bag in range(8):
        own = before[..., bag].astype(float)
        own -= sides[0] @ own @ sides[1]
        margins = np.broadcast_arrays((own @ sides[1])[:, None], sides[0] @ own)
        root = np.sqrt(shares).ravel()
        design = np.reshape(margins, (2, 25)).T * root[:, None]
        best = lsq_linear(design, own.ravel() * root, (0, 1)).x if dependence else (1, 1)
        assert_allclose(down[:, bag], best[0] * margins[0][:, 0], atol=0.02)
        assert_allclose(across[:, bag], best[1] * margins[1][0], atol=0.02)
