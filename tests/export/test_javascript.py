"""What only JavaScript can get wrong. The other tests of exports run on it too."""

import numpy as np
import pandas as pd
import pytest

import pellucid
from tests.export.agreement import assert_agrees
from tests.export.zoo import specimen
from tests.node import NodeError

WORDS = ["__proto__", "constructor", "Math", "class", "isGap", "</script><!--", "a\u2028*/`${b}`"]


def tree_of(column):
    X = pd.DataFrame({"x": list(column) * 20})
    y = np.tile(np.arange(len(column), dtype=float), 20)
    levels = {} if X["x"].dtype.kind == "M" else {"x": "categorical"}
    return pellucid.TreeRegressor(max_leaf_nodes=9, feature_types=levels).fit(X, y).model_, X


def evaluated(node, model, row):
    """The prediction for a row that is written in JavaScript."""
    source = f"{model.to_javascript()}export const run = () => predict({row}).prediction;"
    return node.call(source, "run", [[]])[0]


def test_the_languages_own_words_are_columns_levels_and_classes(javascript, rng):
    X = pd.DataFrame({word: rng.choice(WORDS, 400) for word in WORDS})
    y = np.where((WORDS[0] == X).sum(axis=1) > 0, WORDS[0], WORDS[5])
    model = pellucid.TreeClassifier(max_leaf_nodes=12).fit(X, y).model_
    assert assert_agrees(javascript, model, X)["prediction"].nunique() == 2
    assert "</script" not in (source := model.to_javascript()) and "<!--" not in source
    with pytest.raises(NodeError, match='lacks the column "__proto__"'):
        evaluated(javascript.node, model, "{}")


def test_codes_and_classes_keep_every_digit(javascript):
    model, X = tree_of([2**53, 2**53 + 1, 2**53 + 2])
    assert assert_agrees(javascript, model, X)["prediction"].nunique() == 3
    with pytest.raises(NodeError, match="needs text or a BigInt"):
        evaluated(javascript.node, model, "{x: 9007199254740993}")
    typed = {"x": "categorical"}
    classes = pellucid.TreeClassifier(feature_types=typed).fit(X, X["x"].clip(2**53 + 1)).model_
    assert_agrees(javascript, classes, X)


def test_fractions_are_spelled_as_python_spells_them(javascript):
    found = assert_agrees(javascript, *tree_of([1e-5, 1.5e-10, 0.0001, -2.5, 3.0]))
    assert found["prediction"].nunique() == 5


def test_a_time_has_its_own_zone_and_never_the_machines(node):
    days = pd.date_range("2024-02-28", periods=3)
    plain, zoned = tree_of(days)[0], tree_of(days.tz_localize("UTC"))[0]
    wanted = zoned.predict(pd.DataFrame({"x": days.tz_localize("UTC")}))[1]
    for time in ['"2024-02-28T12:30-1130"', '"2024-02-29 14:00+14"', "new Date('2024-02-29')"]:
        assert evaluated(node, zoned, f'new Map([["x", {time}]])') == wanted
    assert evaluated(node, plain, '{x: "2024-02-29"}') == wanted
    for model, time, words in [
        (plain, "new Date(0)", "had no time zone"),
        (zoned, '"2024-02-29"', "had a time zone"),
        (plain, '"2023-02-29"', "should hold dates"),
        (plain, "1709164800", "should hold dates"),
    ]:
        with pytest.raises(NodeError, match=words):
            evaluated(node, model, f"{{x: {time}}}")


def test_what_is_no_number_is_not_taken_for_zero(node):
    model, _ = specimen("scikit-learn")
    row = "{{amount: {}, arrears: 1, hour: 1}}".format
    for value in ['""', "[]", '"0x10"', '"1,5"']:
        with pytest.raises(NodeError, match='"amount" should hold numbers'):
            evaluated(node, model, row(value))
    assert evaluated(node, model, row('" 2.5e0"')) == evaluated(node, model, row(2.5))
    assert evaluated(node, model, row("undefined")) == evaluated(node, model, row("null"))
