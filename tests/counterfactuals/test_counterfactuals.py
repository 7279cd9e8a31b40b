"""Counterfactuals against brute force through `predict`, and the values that they propose."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid import ParameterError, Rule, Where
from pellucid.counterfactuals import search
from pellucid.counterfactuals.moves import allowed_moves
from pellucid.inspection.cells import in_own_units
from tests.counterfactuals.small_models import GRID, MODELS, PLACES, changed, size, small_model
from tests.random_models import random_model, random_rows


@pytest.mark.parametrize(("seed", "name"), list(enumerate(MODELS)))
def test_the_least_of_all_changes(name, seed):
    model, rng = small_model(name), np.random.default_rng(seed)
    predicted, rows = model.predict(GRID), rng.choice(len(GRID), 10, replace=False)
    if model.classes is None:
        low, high = np.sort(predicted)[[300, 320]]
        goal, is_met = {"at_least": low, "at_most": high}, (low <= predicted) & (predicted <= high)
    else:
        goal = {"toward": None if seed % 2 else rng.choice(model.classes)}
        is_met = predicted == goal["toward"]
    frozen, rising, most = rng.choice(["b", "kind"]), rng.choice(["a", "grade"]), 2 + seed % 2
    options = {"frozen": [frozen], "directions": {rising: 1}, "max_columns": most}
    found = model.counterfactuals(GRID.iloc[rows], **goal, **options)
    answers = changed(GRID.iloc[rows], found).merge(GRID.astype(object).reset_index(), "left")
    statuses = found.groupby("row")["status"].first()
    for row, answer, status in zip(rows, answers["index"], statuses, strict=True):
        serves = predicted != predicted[row] if goal == {"toward": None} else is_met
        allowed = (GRID[frozen] == GRID[frozen][row]) & (PLACES[rising] >= PLACES[rising][row])
        sizes = size(PLACES.loc[row], PLACES)
        least = min(itertools.compress(sizes, serves & allowed), default=(math.inf, 0))
        assert status == ("none" if least[0] > most else "least" if least[0] else "already")
        if status == "least":
            assert (sizes[answer], serves[answer], allowed[answer]) == (least, True, True)
    assert found.groupby("row")["prediction"].first().tolist() == list(predicted[answers["index"]])


@pytest.mark.filterwarnings("ignore::pellucid.PellucidWarning")
@pytest.mark.parametrize(("seed", "kind"), list(enumerate(["two", "three", "points", "counts"])))
def test_no_one_allowed_move_is_missed_on_awkward_models(seed, kind):
    """They have gaps, codes, dates, cycles, cuts between adjacent floats, and given columns."""
    model, X = random_model(seed, kind), random_rows(12)
    ranges = {"amount": (-5, 9), "wait": ("-1 days", "3 days")}
    ranges["opened"] = "1969-11-01", "1970-03-01"
    ranges["seen at"] = "2022-01-01T00:00Z", "2022-02-01T00:00Z"
    ranges = {name: own for name, own in ranges.items() if name in model.schema.names}
    before = model.predict(X)
    goal = {"at_most": np.sort(before)[2]} if model.classes is None else {}

    def serves(rows):
        after = model.predict(rows).reshape(-1, len(X))
        return (after <= goal["at_most"] if goal else after != before).any(axis=0)

    tries = [
        X.assign(**{one.feature.name: value})
        for one in allowed_moves(model._fitted, ranges=ranges).values()
        for value in in_own_units(one.feature, one.values)
    ]
    found = model.counterfactuals(X, ranges=ranges, max_columns=1, **goal)
    expected = serves(pd.concat([X, *tries]).astype(object))
    assert (
        (found["status"] != "none").tolist() == expected.tolist() == list(serves(changed(X, found)))
    )
    assert (found["status"] == "least").any()
    assert not {"years", "prior"} & set(found["column"])


@pytest.fixture(scope="module")
def steps():
    """Each column turns the decision by itself, and so do a gap, a code and a rare level."""
    rng, rows = np.random.default_rng(0), 300
    X = pd.DataFrame(
        {
            "count": rng.choice([-7, *range(40)], rows),
            "share": rng.uniform(0, 10, rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(90, size=rows), "D"),
            "rank": pd.Categorical(rng.choice(["a", "c"], rows), ["a", "b", "c"], ordered=True),
        }
    )
    rules = [
        Where("count", below=10.5),
        Where("share", below=2.5),
        Where("day", at_least="2020-03-01 12:00"),
        Where("rank", among=["b", "c"]),
    ]
    y = (X["count"] < 10.5) | (X["share"] < 2.5) | (X["day"] > "2020-03-01") | (X["rank"] == "c")
    return pellucid.rule_model([Rule([one], then=True) for one in rules], X, y)


ROW = {"count": 30, "share": 7.123, "day": pd.Timestamp("2020-01-05"), "rank": "a"}


@pytest.mark.parametrize(
    ("column", "to"),
    [("count", 10), ("share", 2.49), ("day", pd.Timestamp("2020-03-02")), ("rank", "c")],
)
def test_values_are_round_and_past_the_cut_and_were_seen(steps, column, to):
    [line] = steps.counterfactuals(ROW, frozen=set(ROW) - {column}).to_dict("records")
    assert (line["column"], line["value"], line["to"]) == (column, ROW[column], to)
    assert type(line["to"]) is type(to)


def test_a_gap_is_filled_only_where_no_direction_is_asked(steps):
    row, options = ROW | {"share": None}, {"frozen": ["count", "day", "rank"]}
    assert steps.counterfactuals(row, **options).loc[0, ["value", "to"]].tolist() == [None, 2.49]
    assert steps.counterfactuals(row, directions={"share": -1}, **options)["status"][0] == "none"
    assert steps.counterfactuals(row, ranges={"share": (None, 1)}, **options)["to"][0] == 1


def test_a_range_may_name_the_levels_of_a_column_that_the_model_does_not_use():
    ranks = pd.Categorical(["a"] * 20 + ["b"] * 20, ordered=True)
    X = pd.DataFrame({"x": np.tile([1, 2], 20), "rank": ranks})
    model = pellucid.TreeClassifier().fit(X, X["x"] > 1).model_
    assert model.counterfactuals(X[:1], ranges={"rank": ("a", "b")})["to"].tolist() == [2]


def test_neither_a_code_nor_a_gap_is_proposed():
    x = np.tile([-7, np.nan, 1, 2, 3], 30)
    X = pd.DataFrame({"x": x})
    model = pellucid.TreeClassifier(special_values=[-7]).fit(X, ~(x > 0)).model_
    found = model.counterfactuals(X.head(3))
    assert found["status"].tolist() == ["least", "least", "none"]
    assert set(found["to"]) <= {1, 2, 3, None}
    assert model.counterfactuals(X.head(0)).columns.tolist() == found.columns.tolist()


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    model, X = MODELS["boosting"](0), GRID[::5]
    whole = model.counterfactuals(X, toward=2).drop_duplicates("row").set_index("row")["status"]
    seen = set()
    for most in (1, 5_000, 15_000, 45_000):
        monkeypatch.setattr(search, "MOST_STEPS", most)
        found = model.counterfactuals(X, toward=2)
        statuses = found.drop_duplicates("row").set_index("row")["status"]
        is_reached = model.predict(changed(X, found)) == 2
        assert is_reached.tolist() == (~statuses.isin(["none", "cut short"])).tolist()
        assert set(statuses[statuses != whole]) <= {"cut short", "not proved least"}
        seen |= set(statuses)
    assert {"cut short", "not proved least"} <= seen


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("two", {"toward": "maybe"}, "no class 'maybe'"),
        ("two", {"at_least": 0.5}, "SetThreshold"),
        ("two", {"frozen": ["nothing"]}, "not a column"),
        ("two", {"max_columns": 0}, "at least 1"),
        ("two", {"directions": {"years": "up"}}, "only up"),
        ("two", {"ranges": {"years": (2, 1)}}, "lowest, highest"),
        ("amount", {}, "at_least or at_most"),
        ("amount", {"at_least": 2, "at_most": 1}, "Nothing is"),
        ("amount", {"at_most": math.nan}, "finite"),
        ("quantiles", {"at_most": 1}, "several quantiles"),
    ],
)
def test_a_question_without_sense_is_refused(kind, options, words):
    with pytest.raises(ParameterError, match=words):
        random_model(0, kind).counterfactuals(random_rows(1), **options)


@pytest.mark.parametrize("family", ["lasso", "gam"])
def test_a_line_or_curve_is_not_followed_past_the_training_rows(additive, loans, family):
    X, frozen = loans[0], ["utilisation", "amount"]
    found = additive[family].counterfactuals(X.head(100), frozen=frozen)
    moved = {name: found.loc[found["column"] == name, "to"] for name in ("age", "income", "opened")}
    assert len(moved["income"]) > 5
    for name, values in moved.items():
        assert all(X[name].min() <= one <= X[name].max() for one in values)
