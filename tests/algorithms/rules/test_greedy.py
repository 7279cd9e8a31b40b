"""RIPPER and sequential covering, and the search that they share."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from pellucid import ParameterError, RipperClassifier, SequentialCoveringClassifier
from pellucid.algorithms.rules.pruning import tidy_list
from pellucid.algorithms.rules.ripper import error_bits, rule_bits
from pellucid.algorithms.rules.search import RuleSearch
from pellucid.data.preparation import Declarations, prepare
from pellucid.forms.rules import first_match
from pellucid.runtime.threads import Workers

LEARNERS = {
    "ripper": RipperClassifier,
    "beam": SequentialCoveringClassifier,
    "tree": partial(SequentialCoveringClassifier, search="tree"),
    "set": partial(SequentialCoveringClassifier, conflict="confidence"),
}
each_learner = pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)


def search_of(X, y):
    training = prepare(X, y, None, None, None, Declarations(True, special_values=[-7]))
    return RuleSearch(training, Workers())


def messy_rows(rng, rows):
    x = rng.choice([*range(12), -7, np.nan], rows)
    X = {"x": x, "z": rng.random(rows), "t": rng.choice(["a", "b", "c", None], rows)}
    return pd.DataFrame(X), np.append([0, 1], rng.random(rows - 2) < 0.3 + 0.4 * (x[2:] > 5))


def every_test(column):
    if column.dtype != float:
        return [column.isna(), *(column == level for level in column.dropna().unique())]
    column = column.to_numpy()
    regular = ~np.isnan(column) & (column != -7)
    sides = [regular & side for at in column[regular] for side in (column < at, column >= at)]
    return [np.isnan(column), column == -7, *sides]


@given(st.integers(0, 10**6), st.integers(8, 60), st.sampled_from([0, 6]))
def test_each_columns_best_test_is_that_of_brute_force(seed, size, least):
    rng = np.random.default_rng(seed)
    X, y = messy_rows(rng, size)
    weight = rng.integers(4, size=size) / 2
    signed, rows, search = np.where(y, weight, -weight), np.flatnonzero(weight), search_of(X, y)

    def gain(met):
        before, after = (((weight * y) @ one + 1) / (weight @ one + 1) for one in (weight > 0, met))
        return (weight * y) @ met * np.log(after / before) * (weight @ met >= least)

    found = np.zeros(3)
    for step in search.refinements(rows, signed[rows], least):
        met = search.conjunction([step.test]).holds(search.training.sample.columns)
        assert_array_equal(search.passing([step.test], np.arange(size)), np.flatnonzero(met))
        assert (step.positive, step.negative) == ((weight * y) @ met, (weight * (1 - y)) @ met)
        found[step.test.column] = gain(met)
    expected = [max(0, *(gain(np.asarray(met)) for met in every_test(X[name]))) for name in X]
    assert_allclose(found, expected, atol=1e-4)
    allowed = rng.random(3) < 0.7
    best = search.refinements(rows, signed[rows], least, allowed, only_best=True)
    assert sum(step.gain for step in best) == pytest.approx(max(allowed * expected), abs=1e-4)


@given(st.integers(0, 10**6))
def test_tidying_moves_no_row_to_another_rule(seed):
    rng = np.random.default_rng(seed)
    search = search_of(*messy_rows(rng, 60))
    steps = [search.refinements(np.arange(60), rng.normal(size=60)) for _ in range(5)]
    rules = [search.conjunction([step.test for step in some[:2]]) for some in steps if some]
    before, after = (
        np.unique(first_match(one, search.training.sample.columns), return_inverse=True)[1]
        for one in (rules, tidy_list(search.training, rules, recut=True))
    )
    assert_array_equal(before, after)


def test_wekas_description_lengths():
    assert search_of(*load_iris(return_X_y=True)).size == 246
    assert rule_bits(1, 246) == pytest.approx(4.691137)
    assert error_bits(1 / 3, 0, 150, 0, 50) == pytest.approx(151.991663)
    assert error_bits(1 / 3, 52, 98, 3, 1) == pytest.approx(32.845970)
    assert error_bits(1 / 2, 60, 40, 5, 2) == pytest.approx(43.380908)


def test_ripper_on_iris_is_within_jrips_range():
    X, y = load_iris(return_X_y=True)
    for seed in range(20):
        fitted = RipperClassifier(random_state=seed).fit(X, y)
        assert 2 <= fitted.model_.complexity().rules <= 3
        assert 143 <= (fitted.predict(X) == y).sum() <= 148


def planted(rng, rows=4000, noise=0.03):
    X = pd.DataFrame(rng.integers(100, size=(rows, 6)), columns=list("abcdef"))
    X["t"] = rng.choice(list("pqrs"), rows)
    truth = ((X["a"] >= 60) & (X["t"] == "p")) | (X["b"].between(20, 49) & (X["c"] < 50))
    return X, truth ^ (rng.random(rows) < noise), truth


@each_learner
def test_planted_rules_are_found_through_noise(make, rng):
    (X, y, _), (fresh, _, truth) = planted(rng), planted(rng)
    model = make().fit(X, y).model_
    assert (model.predict(fresh) == truth).mean() > 0.99
    assert 2 <= (model.rules()["prediction"]).sum() <= 3


def test_optimising_shortens_the_list(rng):
    X, y, _ = planted(rng, noise=0.1)
    first, last = (RipperClassifier(n_passes=n).fit(X, y).model_.complexity() for n in (0, 2))
    assert (last.rules, last.conditions) == (2, 4)
    assert first.conditions > 4


@each_learner
def test_noise_seldom_gives_a_rule(make, rng):
    models = [make().fit(rng.random((500, 10)), rng.random(500) < 0.3).model_ for _ in range(10)]
    empty = [model for model in models if not model.complexity().rules]
    assert len(empty) >= (3 if make is RipperClassifier else 8)  # JRip leaves 6 empty
    assert sum(model.complexity().rules for model in models) <= 8
    assert "No rule has enough evidence" in str(empty[0])


@pytest.mark.parametrize("search", ["beam", "tree"])
def test_without_the_test_of_significance_a_toy_table_is_covered(plants, search):
    fitted = SequentialCoveringClassifier(search=search, significance=None).fit(*plants)
    assert fitted.score(*plants) == 1


@each_learner
@pytest.mark.parametrize("most_rules, most_conditions", [(1, 1), (3, 2), (6, 3)])
def test_limits_hold_with_many_classes(make, most_rules, most_conditions, rng):
    X = rng.random((1500, 5))
    y = (X[:, :3].sum(axis=1) * 1.3).astype(int)
    model = make(max_rules=most_rules, max_conditions=most_conditions).fit(X, y).model_
    assert 1 <= model.complexity().rules <= most_rules
    assert model.rules()["rule"].str.count(" and ").max() < most_conditions
    assert (model.predict(X) == y).mean() > np.bincount(y).max() / len(y) + 0.02


@each_learner
def test_whole_numbers_give_one_plain_interval(make):
    x = np.tile(np.arange(10), 30)
    model = make().fit({"x": x}, (x >= 3) & (x < 6)).model_
    assert "3 <= x < 6" in model.rules()["rule"].tolist()


@pytest.mark.parametrize("search", ["beam", "tree"])
def test_the_quality_thresholds_stop_covering(search, loans):
    def lines(**options):
        fitted = SequentialCoveringClassifier(search=search, **options).fit(*loans)
        found = fitted.model_.rules()[:-1]
        return found["confidence"].where(found["prediction"] == "yes", 1 - found["confidence"])

    low, high = lines(min_confidence=0.2), lines(min_confidence=0.5)
    assert 0.2 <= low.min() < 0.5 <= high.min()
    fitted = SequentialCoveringClassifier(search=search, min_confidence=0.2, min_support=0.1)
    assert fitted.fit(*loans).model_.rules()["support"][:-1].min() >= 0.1


def test_a_wider_beam_finds_what_greed_misses(rng):
    X = pd.DataFrame(rng.random((4000, 4)) < 0.5, columns=["a", "b", "c", "lure"])
    y = X["a"] & X["b"]
    X["lure"] = np.where(y, rng.random(4000) < 0.8, rng.random(4000) < 0.1)
    options = {"max_conditions": 2, "max_rules": 1}
    greedy, wide = (SequentialCoveringClassifier(beam_width=w, **options).fit(X, y) for w in (1, 3))
    assert greedy.score(X, y) < wide.score(X, y) == 1


def test_rippers_weights_decide_between_two_stories(rng):
    X = pd.DataFrame(rng.random((1200, 2)), columns=["a", "b"])
    is_first = np.arange(1200) % 2 == 0
    y = np.where(is_first, X["a"] > 0.7, X["b"] > 0.7)
    for name, weight in (("a", is_first + 0.01), ("b", ~is_first + 0.01)):
        assert RipperClassifier().fit(X, y, weight).score(X, X[name] > 0.7) > 0.98


@pytest.mark.parametrize(
    "options, message",
    [
        ({"search": "deep"}, "Unknown search"),
        ({"conflict": "confidense"}, "Did you mean 'confidence'"),
        ({"min_confidence": 80}, "from 0 to 1"),
        ({"max_rules": 0}, "max_rules"),
        ({"max_conditions": 11}, "max_conditions"),
    ],
)
def test_bad_parameters_are_refused(plants, options, message):
    with pytest.raises(ParameterError, match=message):
        SequentialCoveringClassifier(**options).fit(*plants)


@pytest.mark.parametrize("make", [RipperClassifier, SequentialCoveringClassifier])
def test_balanced_classes_keep_the_rare_one_in_the_rules_and_their_real_counts(make, rng):
    for rows in range(1000, 1006):
        x = np.arange(rows)
        y = (x >= rows - 200) & (x % 4 == 0)
        model = make(class_weight="balanced").fit({"x": x}, y).model_
        assert model.predict({"x": [np.nan]}).tolist() == [False]
    pd.testing.assert_frame_equal(model.rules(), model.rules({"x": x}, y))
    assert model.rules()["confidence"][0] < 0.3 < 0.8 < model.rules()["probability"][0]
    assert "not real risks" in str(model)


def test_whole_survey_weights_prove_no_more_than_their_rows(rng):
    X = pd.DataFrame({name: rng.choice(list("abc"), 400) for name in "pqrs"})
    y, weight = rng.integers(2, size=400), np.append(1, rng.integers(500, 2000, 399))
    model = SequentialCoveringClassifier().fit(X, y, weight).model_
    assert model.complexity().rules == 0
    assert f"worth {weight.sum() ** 2 / (weight**2).sum():.0f}" in str(model)


def test_weights_too_large_to_be_repeats_still_work():
    x, weight = np.arange(100), np.where(np.arange(100) % 2, 1e39, 1)
    assert RipperClassifier().fit({"x": x}, x > 60, weight).score({"x": x}, x > 60) >= 0.99
