import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import pellucid
from pellucid import Complexity, ParameterError
from tests.by_hand import meets_rule, scores_by_hand


def test_the_table_read_by_hand_gives_the_predictions(each_link):
    model, X, _ = each_link
    scores = scores_by_hand(model, X)
    assert_allclose(model.predict_score(X), scores, atol=1e-12)
    if model.classes is None:
        is_log = "relativity" in model.table()
        assert_allclose(model.predict(X), np.exp(scores[:, 0]) if is_log else scores[:, 0])
        with pytest.raises(ParameterError, match="Use predict"):
            model.predict_proba(X)
    else:
        expected = softmax(scores, axis=1) if scores.shape[1] > 1 else expit(scores * [-1, 1])
        assert_allclose(model.predict_proba(X), expected)
        assert_array_equal(model.predict(X), model.classes[expected.argmax(axis=1)])


def test_explanations_add_up_over_many_batches(each_link):
    model, X, _ = each_link
    X = pd.concat([X] * 9)
    explained = model.explain(X)
    assert_allclose(
        explained.baseline + explained.contributions.sum(axis=1), model.predict_score(X)
    )
    assert explained.names == model.table()["term"].unique().tolist()[1:]
    assert_array_equal(explained.to_frame()["age"], explained.contributions[:, 0].ravel())


def test_counts_and_events_are_those_of_the_training_rows(fitted):
    model, X, y = fitted["softmax"]
    lines = model.table().query("term == 'purpose' and rows > 0")
    assert_array_equal(lines["events"], pd.crosstab(X["purpose"], y).to_numpy().ravel())
    assert_array_equal(lines["rows"][::3], X["purpose"].value_counts().sort_index())


def test_importances_are_mean_absolute_contributions(each_link):
    model, X, _ = each_link
    explained = model.explain(X.head(50))
    sizes = pd.Series(np.abs(explained.contributions).mean(axis=(0, 2)), explained.names)
    sizes = sizes.drop("years", errors="ignore").sort_values(ascending=False)
    by_term = model.importances(X.head(50)).set_index("term")["importance"]
    assert_allclose(by_term, sizes)
    by_feature = model.importances(X.head(50), by="feature").set_index("feature")["importance"]
    assert by_feature["income"] == pytest.approx(sizes["income"] + sizes["income & purpose"] / 2)
    assert by_feature.sum() == pytest.approx(sizes.sum())
    if "years" not in X:  # with an exposure, training rows count by it
        pd.testing.assert_frame_equal(model.importances(), model.importances(X))


@pytest.mark.parametrize("base", ["commonest", {"purpose": "car", "utilisation": 0.4}], ids=str)
def test_a_base_moves_effects_into_the_intercept_without_changing_the_model(fitted, base):
    model, X, _ = fitted["log"]
    table = model.table(base=base)
    is_base = (table["term"] == "utilisation") & (table["relativity"] == 1)
    if base == "commonest":
        assert (
            table["weight"][is_base].max() == table["weight"][table["term"] == "utilisation"].max()
        )
    else:
        assert any(
            meets_rule(bin, pd.DataFrame({"utilisation": [0.4]}))[0]
            for bin in table["bin"][is_base]
        )
    rebased = type("Rebased", (), {"table": lambda self: table})()
    assert_allclose(scores_by_hand(rebased, X), model.predict_score(X), atol=1e-12)


@pytest.fixture
def card(tmp_path):
    """A small model written by hand, so that its answers are known."""
    (tmp_path / "card.json").write_text("""{
      "format": "pellucid-model", "format_version": 1,
      "record": {"learner": "hand", "rows": 0, "parameters": {}},
      "schema": {"features": [{"name": "age", "kind": "numeric"},
                              {"name": "job", "kind": "categorical", "levels": ["no", "yes"]}]},
      "output": {"link": "logit", "target": "loan", "classes": ["bad", "good"],
                 "class_type": "text", "threshold": 0.5},
      "form": {"type": "additive", "intercept": [0.25], "terms": [
        {"type": "table", "scores": [-1, 3, 0],
         "axes": [{"type": "intervals", "feature": 0, "cuts": [30], "special": []}]},
        {"type": "table", "scores": [-2, 0.5, 0, 0],
         "axes": [{"type": "levels", "feature": 1, "group_of_level": [0, 1]}]}]}}""")
    return pellucid.load(tmp_path / "card.json")


APPLICANTS = {"age": [20, 50, 50], "job": ["no", "no", "yes"]}


@pytest.mark.parametrize(
    "options, expected",
    [
        (
            {},
            [
                (0, 'job = "no"', 2),
                (0, "age < 30", 1),
                (1, "age >= 30", 3),
                (2, "age >= 30", 3),
                (2, 'job = "yes"', 0.5),
            ],
        ),
        ({"toward": "bad", "k": 1}, [(0, 'job = "no"', 2), (1, 'job = "no"', 2)]),
        (
            {"toward": "bad", "reference": "best"},
            [(0, "age < 30", 4), (0, 'job = "no"', 2.5), (1, 'job = "no"', 2.5)],
        ),
    ],
)
def test_known_reasons(card, options, expected):
    found = card.reasons(APPLICANTS, **options)
    assert list(zip(found["row"], found["condition"], found["effect"], strict=True)) == expected


def test_a_model_without_evidence_still_reads(card):
    assert card.complexity() == Complexity(terms=2, bins=7)
    assert_allclose(scores_by_hand(card, pd.DataFrame(APPLICANTS))[:, 0], [-2.75, 1.25, 3.75])
    assert 'log-odds of loan = "good" as 0.25' in str(card)
    assert card.plot("age").lines[0].get_xdata().tolist() == [-1, 3, 0]


def test_the_first_reason_is_the_strongest_push_toward_the_prediction(each_link):
    model, X, _ = each_link
    explained = model.explain(X)
    parts = explained.contributions[:, : len(model.importances())]
    if parts.shape[2] > 1:
        pushes = parts[np.arange(len(X)), :, model.predict_proba(X).argmax(axis=1)]
    else:
        upward = parts.sum(axis=1) >= 0 if model.classes is None else model.predict_score(X) > 0
        pushes = np.where(upward, 1, -1) * parts[..., 0]
    terms = [name.split(" & ") for name in explained.names[: parts.shape[1]]]
    pushes = pushes @ np.array([[(name in own) / len(own) for name in X] for own in terms])
    first = model.reasons(X).query("rank == 1")
    assert first["row"].tolist() == np.flatnonzero(pushes.max(axis=1) > 0).tolist()
    assert_allclose(first["effect"], pushes.max(axis=1)[first["row"]], atol=1e-14)
    assert_array_equal(first["term"], X.columns[pushes.argmax(axis=1)][first["row"]])


@pytest.mark.parametrize(
    "ask, message",
    [
        (lambda model: model.reasons(APPLICANTS, toward="ugly"), "'bad', 'good'"),
        (lambda model: model.reasons(APPLICANTS, k=0), "k must"),
        (lambda model: model.reasons(APPLICANTS, reference="worst"), "'mean' or 'best'"),
        (lambda model: model.importances(by="column"), "'term' or 'feature'"),
        (lambda model: model.table(base="first"), "'commonest'"),
        (lambda model: model.table(base={"job": "maybe"}), "not a level"),
        (lambda model: model.plot("Age"), "Did you mean 'age'"),
    ],
)
def test_bad_questions_get_clear_errors(card, ask, message):
    with pytest.raises(ParameterError, match=message):
        ask(card)


def test_print_is_short_and_leads_with_the_main_term(each_link):
    model = each_link[0]
    lines = str(model).splitlines()
    assert len(lines) <= 17
    assert "8 shapes and 2 pairs, fitted on 2,000 rows" in lines[0]
    assert lines[6].startswith(model.importances()["term"][0])


def test_a_model_cannot_be_changed_through_its_results(each_link):
    model, X, _ = each_link
    with pytest.raises(ValueError, match="read-only"):
        model.explain(X).baseline[0] = 9
