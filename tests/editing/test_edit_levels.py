"""Edits that name a level which the model did not keep."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid import AddRule, DropRule, DropTerm, ParameterError, Rule, ShiftEffect, Where

ROWS = np.arange(400)
TOWNS = np.where(ROWS < 24, np.char.add("hamlet ", (ROWS // 2).astype(str)), "Leeds")
X = pd.DataFrame({"town": np.where(ROWS > 200, "Bristol", TOWNS), "x": ROWS % 7})
X.loc[190:200, "town"] = None
Y = 2.0 * (X["town"] == "Bristol") + X["x"] * (1 + (X["town"] == "Leeds")) + np.sin(ROWS)
IS_NAMED = X["town"] == "hamlet 3"


@pytest.fixture(scope="module")
def models():
    pair = {"interactions": [("town", "x")]}
    learners = {
        "ebm": pellucid.EBMRegressor(**pair),
        "gam": pellucid.GAMRegressor(**pair),
        "rulefit": pellucid.RuleFitRegressor(n_estimators=10),
    }
    return {name: one.fit(X, Y).model_ for name, one in learners.items()}


@pytest.mark.parametrize("name", ["ebm", "gam", "rulefit"])
def test_only_the_rows_of_a_rare_level_move(models, name, reloaded):
    model, where = models[name], Where("town", among="hamlet 3")
    assert "hamlet 3" not in model.schema.features[0].levels
    for edit in ShiftEffect(where, 1), AddRule(Rule(where), effect=1):
        new = reloaded(model.edit(edit))
        assert_allclose(new.predict(X) - model.predict(X), IS_NAMED, atol=1e-12)
        assert new.evaluate(X, Y).is_training and "hamlet 3" in str(new)


def test_rules_keep_their_numbers_and_their_rows():
    rules = [Rule(Where("x", below=1), "b"), Rule(Where("town", not_among="Leeds"), "b")]
    model = pellucid.OneRClassifier().fit(X, np.where(X["town"] == "Leeds", "a", "b")).model_
    model = model.edit(*(AddRule(one, before=1) for one in rules))
    new = model.edit(AddRule(Rule(Where("town", among="hamlet 3"), "a"), before=1), DropRule(1))
    wanted = np.where(IS_NAMED, "a", model.edit(DropRule(1)).predict(X))
    assert new.predict(X).tolist() == wanted.tolist()
    later = model.edit(AddRule(Rule(Where("town", among="hamlet 3"), "a")))
    assert later.predict(X).tolist() == model.predict(X).tolist()


def test_a_dropped_column_can_come_back_level_by_level(models):
    model = new = models["ebm"].edit(DropTerm("town"))
    for level in "Leeds", "Bristol":
        new = new.edit(ShiftEffect(Where("town", among=level), len(level)))
    wanted = 5 * (X["town"] == "Leeds") + 7 * (X["town"] == "Bristol")
    assert_allclose(new.predict(X) - model.predict(X), wanted, atol=1e-12)


@pytest.mark.parametrize("typed", ["leeds", "Leds", "Brsitol", "Bristol "])
def test_a_slip_is_not_taken_for_a_rare_level(models, typed):
    with pytest.raises(ParameterError, match="must be levels of that column"):
        models["ebm"].edit(ShiftEffect(Where("town", among=typed), 1))


def test_a_reason_for_a_rare_level_keeps_the_prediction_intervals():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": [*rng.choice(["north", "south"], 598), "isle", "isle"]})
    y = (X["town"] == "north") * (5 + 4 * rng.normal(size=600)) + rng.normal(size=600)
    model = pellucid.EBMRegressor().fit(X, y).model_
    coded = model.edit(pellucid.SetReason(pellucid.Where("town", among="isle"), "R1", "Remote"))
    assert coded.schema.features[0].levels != model.schema.features[0].levels
    np.testing.assert_array_equal(coded.predict_interval(X), model.predict_interval(X))
