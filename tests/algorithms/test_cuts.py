from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pellucid.algorithms.bins import ValueCounts, balanced_starts, readable_cuts
from pellucid.algorithms.folds import grouped_folds, stratified_folds
from pellucid.data.schema import Kind
from pellucid.forms.axes import Intervals


def cut(lower, upper, kind=Kind.NUMERIC):
    return readable_cuts(np.array([lower], float), np.array([upper], float), kind)[0]


@pytest.mark.parametrize(
    "lower, upper, expected",
    [
        (2, 3, 3),
        (0, 1, 1),
        (1999, 2000, 2000),
        (0.5, 12, 6),
        (8, 12, 10),
        (-3, 40, 0),
        (-3, -2, -2),
        (52.2013, 52.2088, 52.205),
        (2e-9, 6e-9, 4e-9),
        (1.1e300, 1.3e300, 1.2e300),
        (0.1, 0.1 + 0.2, 0.2),
    ],
)
def test_known_cuts(lower, upper, expected):
    assert cut(lower, upper) == expected


def neighbours(elements):
    return st.lists(elements, min_size=2, max_size=2, unique=True).map(sorted)


@given(neighbours(st.floats(allow_nan=False)))
def test_a_cut_is_finite_and_separates_its_neighbours(pair):
    lower, upper = pair
    if lower < np.finfo(float).max:
        assert lower < cut(lower, upper) <= upper
    assert np.isfinite(cut(lower, upper))


@given(neighbours(st.integers(1, 10**7)), st.integers(-40, 40), st.sampled_from([1, -1]))
def test_no_shorter_decimal_would_do(pair, power, sign):
    lower, upper = sorted(float(f"{sign * whole}e{power}") for whole in pair)
    digits = len(Decimal(repr(float(cut(lower, upper)))).normalize().as_tuple().digits)
    for rounding in (ROUND_FLOOR, ROUND_CEILING) if digits > 1 else ():
        shorter = Context(digits - 1, rounding).create_decimal(repr(upper))
        assert not lower < float(shorter) <= upper


@given(neighbours(st.integers(-(10**15), 4 * 10**15)), st.sampled_from([Kind.DATE, Kind.DURATION]))
def test_a_cut_in_time_separates_its_neighbours(microseconds, kind):
    lower, upper = np.array(microseconds) / 1e6
    assert lower < cut(lower, upper, kind) <= upper


@given(st.lists(st.integers(1, 1000), max_size=60), st.integers(2, 20))
def test_bins_rise_within_their_limit(weights, max_bins):
    starts = balanced_starts(np.array(weights), max_bins)
    assert len(starts) < max_bins
    assert len(starts) > 0 or len(weights) < 2
    assert (np.diff([0, *starts, max(len(weights), 1)]) > 0).all()


def test_equal_items_are_shared_equally_and_a_heavy_one_stands_alone():
    assert balanced_starts(np.ones(100), 4).tolist() == [25, 50, 75]
    assert {30, 31} <= set(balanced_starts(np.where(np.arange(100) == 30, 40.0, 1.0), 6).tolist())


@given(
    st.lists(st.integers(-40, 40), unique=True),
    st.lists(st.integers(-40, 40), unique=True, max_size=3),
)
def test_the_search_agrees_with_numpy(cuts, special):
    cuts = np.sort(np.array(cuts, float))
    values = np.concatenate([np.linspace(-42, 42, 84 * 32 + 1), [np.inf, -np.inf, np.nan]])
    expected = np.searchsorted(cuts, values, "right")
    for position, code in enumerate(special):
        expected[values == code] = len(cuts) + 1 + position
    expected[-1] = len(cuts) + 1 + len(special)
    assert_array_equal(Intervals(0, cuts, tuple(map(float, special))).bins(values), expected)


def test_folds_share_each_class_and_keep_groups_whole(rng):
    y = rng.permutation(np.arange(800) < 16).astype(float)
    fold = stratified_folds(y, 8, rng)
    assert np.bincount(fold).tolist() == [100] * 8
    assert np.bincount(fold, y).tolist() == [2] * 8
    fold = grouped_folds(y, np.arange(800) // 5, 8, rng)
    assert not np.ptp(fold.reshape(-1, 5), axis=1).any()
    assert np.bincount(fold).tolist() == [100] * 8


@pytest.mark.parametrize("distinct", [1, 50, 200_000])
@pytest.mark.parametrize("gaps", [0, 0.1, 1])
def test_values_are_counted_as_numpy_would(distinct, gaps, rng):
    column = rng.integers(distinct, size=50_000) - 3.0
    column[:2], column[rng.random(len(column)) < gaps] = (np.inf, -np.inf), np.nan
    weight = rng.random(len(column))
    values, which, rows = np.unique(column, return_inverse=True, return_counts=True)
    found = ValueCounts.of(column, weight)
    for own, wanted in zip(found, (values, np.bincount(which, weight), rows), strict=True):
        np.testing.assert_array_equal(own, wanted)
