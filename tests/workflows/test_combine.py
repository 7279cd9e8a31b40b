import os

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_tweedie_deviance

import pellucid
from tests.random_models import random_model, random_rows

pytestmark = pytest.mark.filterwarnings("ignore::pellucid.PellucidWarning")


@pytest.mark.parametrize("seed", range(6 * int(os.environ.get("PELLUCID_TEST_TABLES", "1"))))
def test_the_product_of_any_two_has_one_term_for_each_column(seed, reloaded):
    X = random_rows(120)
    frequency, severity = (
        random_model(seed, "counts", False),
        random_model([seed, 1], "severity", False),
    )
    product = reloaded(pellucid.combine(frequency, severity))
    wanted = frequency.predict_score(X) + severity.predict_score(X)
    assert_allclose(product.predict_score(X), wanted, rtol=1e-9, atol=1e-9)
    terms = [frozenset(term.features) for term in product._fitted.form.terms if not term.rule]
    assert len(set(terms)) == len(terms)


def test_a_pure_premium_is_judged_by_tweedie_deviance(fitted, rng):
    frequency, X, claims = fitted["log"]
    severity = pellucid.GAMRegressor(objective="gamma").fit(X[["age"]], X["amount"]).model_
    premium = pellucid.combine(frequency, severity, target="cost")
    cost, expected = claims * rng.gamma(2, 3000, len(X)), premium.predict(X)
    assert_allclose(expected, frequency.predict(X) * severity.predict(X))
    found = premium.evaluate(X, cost).metrics.set_index("metric")["value"]
    assert found["Tweedie deviance"] == pytest.approx(
        mean_tweedie_deviance(cost, expected, power=1.5)
    )
    assert found["actual / expected"] == pytest.approx(cost.sum() / expected.sum())


def test_what_is_no_product_is_refused(fitted):
    counts = fitted["log"][0]
    with pytest.raises(pellucid.ParameterError, match="Only one model may have an exposure"):
        pellucid.combine(counts, counts)
    with pytest.raises(pellucid.ParameterError, match="Model 2 .* no sum of terms under a log"):
        pellucid.combine(counts, fitted["logit"][0])
    lines = {"factor": ["base rate", "utilisation"], "band": ["", "high"], "relativity": [1, 2]}
    with pytest.raises(pellucid.ParameterError, match="numeric in one model and categorical"):
        pellucid.combine(counts, pellucid.table_model(pd.DataFrame(lines)))


def typed(factor, relativities):
    lines = [("base rate", "", 1), *((factor, *one) for one in relativities.items())]
    return pellucid.table_model(pd.DataFrame(lines, columns=["factor", "band", "relativity"]))


def test_what_a_model_would_warn_of_is_not_lost():
    with pytest.warns(pellucid.UnseenLevelWarning, match="Model 1 has no line for 'c' of 'x'"):
        product = pellucid.combine(typed("x", {"a": 2, "b": 3}), typed("x", {"c": 2, "other": 1}))
    with pytest.warns(pellucid.UnseenLevelWarning, match="'q'"):
        product.predict({"x": "q"})
    X = pd.DataFrame({"age": range(18, 90)})
    severity = pellucid.GAMRegressor(objective="gamma").fit(X, X["age"]).model_
    with pytest.warns(pellucid.OutOfRangeWarning, match="outside the table's bands, such as 70"):
        pellucid.combine(severity, typed("age", {"18-39": 2, "40-69": 1})).predict({"age": 70})


def test_a_constraint_on_which_the_models_agree_holds_in_a_refit():
    X = pd.DataFrame({"age": range(18, 90)})
    falling = typed("age", {"<40": 2, "40+": 1}).counted_on(X, X["age"])
    falling = falling.edit(pellucid.MakeMonotone("age", -1))
    product = pellucid.combine(falling, falling).refit(X, X["age"], shrink=False)
    assert_allclose(product.predict(X), X["age"].mean())
