"""Each strategy's cuts against known answers, naive versions and scikit-learn."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from pellucid.algorithms.discretize import class_cuts
from pellucid.algorithms.discretize.kmeans import kmeans_starts
from pellucid.algorithms.discretize.strategies import STRATEGIES, find_cuts, nearest_steps
from pellucid.data.preparation import Declarations, prepare
from pellucid.runtime.threads import Workers


def cuts_of(x, y, strategy, max_bins=None, weight=None, classify=True, **options):
    y = np.arange(len(x)) % 2 if y is None else y
    X = x if isinstance(x, pd.DataFrame) else {"x": x}
    training = prepare(X, y, weight, None, None, Declarations(classify, **options))
    rng = np.random.default_rng(0)
    return find_cuts(training, [0], strategy, max_bins, rng, Workers())[0]


def assert_same_bins(x, cuts, expected):
    assert len(cuts) == len(expected)
    assert_array_equal(np.digitize(x, cuts), np.digitize(x, expected))


def squared_error(values, weight, starts):
    groups = zip(np.split(values, starts), np.split(weight, starts), strict=True)
    return sum(np.sum(w * ((v - np.average(v, 0, w)) ** 2).T) for v, w in groups)


def least_squared_error(values, weight, groups):
    every = itertools.combinations(range(1, len(values)), groups - 1)
    return min(squared_error(values, weight, list(starts)) for starts in every)


def errors(x, y, cuts):
    return len(y) - pd.crosstab(np.digitize(x, cuts), y).max(axis=1).sum()


def noisy_classes(seed, rows=150):
    rng = np.random.default_rng(seed)
    x, classes = rng.integers(0, 60, rows), 2 + seed % 3
    return x, np.where(rng.random(rows) < 0.25, rng.integers(0, classes, rows), x // 11 % classes)


def test_mdlp_and_oner_give_wekas_answers_on_iris():
    X, y = load_iris(return_X_y=True)
    known = [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]
    for x, expected in zip(X.T, known, strict=True):
        assert_same_bins(x, cuts_of(x, y, "mdlp"), expected)
    assert_same_bins(X[:, 3], cuts_of(X[:, 3], y, "oner"), [0.8, 1.75])


def naive_mdlp(x, y):
    def bits(labels):
        counts = np.unique(labels, return_counts=True)[1]
        return entropy(counts, base=2), len(counts)

    def left_over(cut):
        return round(sum(len(part) * bits(part)[0] for part in (y[x < cut], y[x >= cut])), 8)

    if len(np.unique(x)) < 2:
        return []
    cut = min(np.unique(x)[1:], key=left_over)
    left = x < cut
    (e, k), (e1, k1), (e2, k2) = bits(y), bits(y[left]), bits(y[~left])
    price = math.log2(len(y) - 1) + math.log2(3**k - 2) - (k * e - k1 * e1 - k2 * e2)
    if len(y) * e - left_over(cut) <= price:
        return []
    return [*naive_mdlp(x[left], y[left]), cut, *naive_mdlp(x[~left], y[~left])]


@pytest.mark.parametrize("seed", range(6))
def test_mdlp_equals_the_plain_recursion(seed):
    x, y = noisy_classes(seed, 300)
    assert_same_bins(x, cuts_of(x, y, "mdlp"), naive_mdlp(x, y))


def test_a_limit_keeps_the_mdlp_cut_that_gains_most():
    x = np.arange(400)
    assert cuts_of(x, (x < 30) | (x >= 200), "mdlp").tolist() == [30, 200]
    assert cuts_of(x, (x < 30) | (x >= 200), "mdlp", 2).tolist() == [200]


@pytest.mark.parametrize("seed", range(9))
def test_oner_equals_the_plain_sweep(seed):
    x, y = noisy_classes(seed)
    bins = []
    for value, counts in pd.crosstab(x, y).iterrows():
        if bins and (bins[-1][1].max() < 6 or bins[-1][1].argmax() == counts.argmax()):
            bins[-1][1] += counts
        else:
            bins.append([value, counts.copy()])
    expected = [b[0] for a, b in itertools.pairwise(bins) if a[1].argmax() != b[1].argmax()]
    assert_same_bins(x, cuts_of(x, y, "oner"), expected)


@pytest.mark.parametrize(("seed", "max_bins"), [(0, 2), (1, 3), (2, 3), (3, 4)])
def test_a_limit_keeps_the_oner_cuts_with_fewest_errors(seed, max_bins):
    x, y = noisy_classes(seed)
    every, kept = cuts_of(x, y, "oner"), cuts_of(x, y, "oner", max_bins)
    assert len(kept) < max_bins <= len(every)
    subsets = itertools.combinations(every, max_bins - 1)
    assert errors(x, y, kept) == min(errors(x, y, subset) for subset in subsets)


@pytest.mark.parametrize("first", [2, 4, 5, 8])
def test_oner_cuts_a_table_of_ten_rows(first):
    assert cuts_of(np.arange(10), np.arange(10) >= first, "oner").tolist() == [first]


@given(
    st.dictionaries(st.integers(0, 14), st.sampled_from([1, 1, 1, 2, 30]), min_size=6, max_size=9),
    st.integers(2, 5),
)
def test_kmeans_equals_brute_force(weight_of, groups):
    values, weight = np.array(sorted(weight_of.items()), float).T
    starts = kmeans_starts(values, weight, groups)
    assert len(starts) == groups - 1
    best = least_squared_error(values, weight, groups)
    assert_allclose(squared_error(values, weight, starts), best)


@pytest.mark.parametrize("groups", [7, 60, 130])
@pytest.mark.parametrize("evenly_spaced", [False, True])
def test_kmeans_equals_the_full_table(rng, groups, evenly_spaced):
    values = np.arange(200.0) if evenly_spaced else np.sort(rng.lognormal(size=200))
    cost = np.full((201, 201), np.inf)
    for start in range(200):
        rest = values[start:] - values[start]
        cost[start, start + 1 :] = (rest**2).cumsum() - rest.cumsum() ** 2 / np.arange(
            1, 201 - start
        )
    best = cost[0]
    for _ in range(groups - 1):
        best = (best[:, None] + cost).min(axis=0)
    starts = kmeans_starts(values, np.ones(200), groups)
    assert len(starts) == groups - 1
    assert_allclose(squared_error(values, np.ones(200), starts), best[-1])


def test_kmeans_divides_evenly_across_blocks_of_work():
    starts = kmeans_starts(np.arange(70_000.0), np.ones(70_000), 7)
    assert starts.tolist() == list(range(10_000, 70_000, 10_000))


@pytest.mark.parametrize("groups", [2, 9, 150])
def test_a_guessed_price_leads_kmeans_to_the_same_optimum(rng, monkeypatch, groups):
    values, weight = np.sort(rng.standard_t(2, 30_000)), rng.uniform(0.1, 2, 30_000)
    guided = kmeans_starts(values, weight, groups)
    monkeypatch.setattr("pellucid.algorithms.discretize.kmeans._COARSE_BOUNDS", len(values))
    assert_array_equal(guided, kmeans_starts(values, weight, groups))


@pytest.mark.parametrize("far", [1e12, 1e300])
def test_far_values_do_not_drown_kmeans(rng, far):
    x = rng.normal(size=300)
    with_far = cuts_of(np.append(x, [-far, far]), None, "kmeans", 6)
    assert_array_equal(with_far[1:-1], cuts_of(x, None, "kmeans", 4))


@given(st.lists(st.integers(0, 1000), min_size=2, max_size=30, unique=True), st.integers(2, 12))
def test_rounding_equal_widths_moves_no_row(whole, bins):
    whole = np.array(whole)
    x, cuts = whole / 100, cuts_of(whole / 100, None, "uniform", bins)
    exact = np.minimum((whole - whole.min()) * bins // np.ptp(whole), bins - 1)
    assert_array_equal(np.digitize(x, cuts), exact)
    assert_allclose(cuts, np.linspace(x.min(), x.max(), bins + 1)[1:-1], 0, np.ptp(x) / bins / 49)


def test_equal_widths_are_short_decimals():
    assert cuts_of([*range(1, 31), 9000], None, "uniform", 4).tolist() == [2250, 4500, 6750]
    assert cuts_of([0, 0.3, 1], None, "uniform", 10).tolist() == [n / 10 for n in range(1, 10)]
    assert cuts_of([0, 100], None, "uniform", 3).tolist() == [33, 67]


def test_quantiles_are_even_and_a_heavy_value_gets_its_own_bin(rng):
    x = rng.lognormal(size=1000)
    assert np.bincount(np.digitize(x, cuts_of(x, None, "quantile", 8))).tolist() == [125] * 8
    x = [0] * 90 + list(range(1, 11))
    assert np.bincount(np.digitize(x, cuts_of(x, None, "quantile", 4))).tolist() == [90, 3, 4, 3]


@pytest.mark.parametrize("classes", [None, 2, 3])
def test_tree_cuts_are_scikit_learns(rng, classes):
    x, weight = rng.integers(0, 200, 600), rng.uniform(0.5, 2, 600)
    y = np.sin(x / 20) + rng.normal(0, 0.4, 600)
    y = y if classes is None else pd.qcut(y, classes, labels=False)
    peer = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_leaf_nodes=6)
    tree = peer.fit(x[:, None], y, weight).tree_
    cuts = cuts_of(x, y, "tree", 6, weight, classify=bool(classes))
    assert_same_bins(x, cuts, np.sort(tree.threshold[tree.feature == 0]))


def test_ebm_cuts_allow_for_the_other_columns(rng):
    x = rng.integers(0, 20, 2000)
    other = rng.random(2000) < np.where(x < 14, 0.2, 0.8)
    X, y = pd.DataFrame({"x": x, "other": other}), (x >= 6) + 9 * other + rng.normal(0, 0.3, 2000)
    assert cuts_of(X, y, "ebm", 2, classify=False).tolist() == [6]
    assert cuts_of(X, y, "tree", 2, classify=False).tolist() == [14]


@pytest.mark.parametrize("steps", [2, 3, 5])
def test_an_effect_is_merged_with_least_squared_error(rng, steps):
    scores, weight = rng.normal(size=(10, 3)), rng.uniform(0.1, 3, 10)
    found = squared_error(scores, weight, nearest_steps(scores, weight, steps))
    assert_allclose(found, least_squared_error(scores, weight, steps))


@pytest.mark.parametrize("strategy", sorted(set(STRATEGIES) - {"ebm"}))
def test_whole_weights_are_repeats_and_gaps_and_codes_shape_nothing(rng, strategy):
    x, y = noisy_classes(1)
    weight = rng.integers(0, 4, len(x))
    expected = cuts_of(x.repeat(weight), y.repeat(weight), strategy, 4)
    assert len(expected) == 3
    x, y = np.append(x, [np.nan, -7, 999] * 20), np.append(y, [0] * 60)
    found = cuts_of(x, y, strategy, 4, np.append(weight, [1] * 60), special_values=[-7, 999])
    assert_array_equal(found, expected)


@pytest.mark.parametrize("strategy", ["mdlp", "oner"])
def test_weights_that_sum_to_one_are_not_taken_for_one_row(strategy):
    x, y = noisy_classes(0)
    shares = np.full(len(x), 1 / len(x))
    assert_array_equal(cuts_of(x, y, strategy, weight=shares), cuts_of(x, y, strategy))


def test_oner_cuts_that_all_fit_once_coarsened_need_no_search(rng, monkeypatch):
    monkeypatch.delattr(class_cuts, "_fewest_errors")
    x, y = rng.random(60_000), rng.integers(2, size=60_000)
    assert len(cuts_of(x, y, "oner")) > 2048 > len(cuts_of(x, y, "oner", 2048)) > 500
