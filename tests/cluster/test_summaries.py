"""What travels in place of rows, against the rows themselves. No cluster is needed."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pellucid.algorithms.bins import quantile_cuts
from pellucid.algorithms.moments import Moments
from pellucid.algorithms.sketch import WeightedValues, distributions
from pellucid.cluster.blending import blend
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.data.training import Sample, Training
from pellucid.forms.axes import LevelGroups
from pellucid.forms.terms import Evidence, Table
from pellucid.losses.deviances import SquaredError
from pellucid.runtime.parts import Parts, added


class Listed(Parts):
    in_memory = False

    def total(self, function):
        return functools.reduce(added, map(function, self._whole))

    def first(self, function):
        return function(self._whole[0])


def sketched(values, weight, marks=()):
    parts = Listed([WeightedValues(values[at::5], weight[at::5]) for at in range(5)])
    return distributions(parts, lambda part: [part], [marks])[0]


@pytest.mark.parametrize("scale", [1e-300, 1.0, 1e300])
def test_a_sketch_keeps_the_ends_the_mean_and_the_quantiles(scale, rng):
    clustered = np.where(rng.random(100_000) < 0.95, 52 + rng.random(100_000) / 1e6, 0)
    values, weight = (
        scale * np.where(clustered, clustered, rng.lognormal(0, 3, 100_000)),
        rng.random(100_000),
    )
    sketch = sketched(values, weight)
    assert len(sketch.values) < 7000
    assert (sketch.values[0], sketch.values[-1]) == (values.min(), values.max())
    assert sketch.rows.sum() == pytest.approx(100_000)
    means = [one / scale @ own for one, own in ((sketch.values, sketch.weight), (values, weight))]
    assert means[0] == pytest.approx(means[1], rel=1e-7)
    cuts = quantile_cuts(sketch.values, sketch.weight, (), 20, Kind.NUMERIC)
    shares = np.bincount(cuts.searchsorted(values, "right"), weight) / weight.sum()
    assert_allclose(shares, 0.05, rtol=0.03)


def test_few_values_come_out_exactly_with_marks_that_the_first_part_lacks(rng):
    values = rng.choice([-np.inf, 0.0, 1.5, np.inf, np.nan], 1000)
    values[1:4] = -9, -8, -7
    sketch = sketched(values, np.ones(1000), marks=[-8])
    distinct, counts = np.unique(values, return_counts=True)
    assert_array_equal(sketch.values, distinct)
    assert_array_equal(sketch.weight, counts)


@given(st.integers(1, 29), st.sampled_from([1e-200, 1.0, 1e200]))
def test_moments_add_up(cut, scale):
    rng = np.random.default_rng(cut)
    values, weight = 1e6 + rng.normal(size=(2, 30)), rng.random(30)
    both = Moments.of(scale * values[:, :cut], weight[:cut]) + Moments.of(
        scale * values[:, cut:], weight[cut:]
    )
    assert_allclose(both.mean / scale, np.average(values, 1, weight))
    assert_allclose(
        both.deviation / scale, np.cov(values, aweights=weight, ddof=0).diagonal() ** 0.5, 1e-6
    )
    assert_array_equal([both.low, both.high], scale * np.array([values.min(1), values.max(1)]))


def test_a_blend_undoes_the_shrinkage_of_its_parts_and_drops_noise(rng):
    """Each part finds a third of a true effect, and in a second column only its own noise."""
    truth, axes = np.array([-1.0, 0.0, 1.0]), [LevelGroups(at, np.arange(3)) for at in range(2)]
    schema = Schema(tuple(Feature(name, Kind.CATEGORICAL, (0, 1, 2)) for name in "ab"))

    def fit():
        columns = list(rng.integers(3, size=(2, 2000), dtype=np.int32))
        y, terms = 5 + truth[columns[0]] + rng.normal(size=2000), []
        for axis, column in zip(axes, columns, strict=True):
            rows, events = np.bincount(column, minlength=5), np.bincount(column, y, 5)[:, None]
            scores = (events / rows.clip(1)[:, None] - y.mean()) * (rows > 0)[:, None] / 3
            terms.append(Table((axis,), scores, Evidence(1.0 * rows, rows, events, 0 * scores)))
        return Training(schema, (), Sample(columns, y)), terms

    fits = [fit() for _ in range(5)]
    outline = Training(schema, (), Sample([], np.concatenate([one.sample.y for one, _ in fits])))
    form, validation = blend(outline, Listed(fits), SquaredError(), kept=())
    assert_allclose(form.intercept + form.terms[0].scores[:3, 0], 5 + truth, atol=0.05)
    assert not form.terms[1].scores.any()
    assert form.terms[0].evidence.rows.sum() == 10_000
    assert validation.loss == pytest.approx(1, abs=0.02)
