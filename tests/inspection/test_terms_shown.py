"""Lines, products, cycles and rules as terms: read, ranked, drawn and saved."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pellucid
from pellucid.algorithms.bins import level_axis
from pellucid.algorithms.finishing.centring import centred_form
from pellucid.algorithms.outliers.lines import line_basis, line_coefficients
from pellucid.data.preparation import Declarations, prepare
from pellucid.forms.axes import Intervals
from pellucid.forms.condition import Condition, Conjunction
from pellucid.forms.fitted import Fitted, Record
from pellucid.forms.output import Output
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Piecewise, RuleTerm, Table
from pellucid.losses.links import Link
from pellucid.losses.registry import usual_loss
from pellucid.render.text.terms import term_text
from tests.by_hand import scores_by_hand

RULE = 'age >= 50 and purpose = "car"'


def written_model(X, y, outputs=1):
    """A term of every kind, with coefficients that were not learned."""
    declared = Declarations(True, special_values={"months_since_arrears": [-7]})
    training, rng = prepare(X, y, None, None, None, declared), np.random.default_rng(0)
    at = {name: position for position, name in enumerate(X)}
    by_class = np.array([1.0, -2.0, 0.5][:outputs])

    def straight(slope, *bases):
        unit, *other = map(line_coefficients, bases)
        unit = np.einsum("ap,bq->abpq", unit, *other) if other else unit
        return Piecewise(bases, slope * unit[..., None] * by_class)

    def random(scale, *bases):
        shape = [one.axis.n_bins for one in bases] + [one.degree + 1 for one in bases]
        return Piecewise(bases, rng.normal(0, scale, (*shape, outputs)))

    used, purpose = line_basis(training, at["utilisation"]), level_axis(training, at["purpose"])[0]
    car = training.schema.features[at["purpose"]].levels.index("car")
    tests = Condition(at["age"], (50.0, np.inf)), Condition(at["purpose"], levels=(car,))
    cycle = Intervals(at["amount"], np.array([400.0])), 3, np.array([0.0, 400]), 1e3, (0.0, 1e3)
    terms = [
        straight(0.05, line_basis(training, at["age"], (25, 60))),
        straight(1e-3, line_basis(training, at["opened"])),
        straight(-1e-5, used, line_basis(training, at["income"])),
        random(0.01, line_basis(training, at["months_since_arrears"])),
        random(0.1, used, Powers(purpose)),
        random(0.1, Powers(*cycle)),
        Table((purpose,), rng.normal(size=(purpose.n_bins, outputs))),
        RuleTerm(Conjunction(training.schema, tests), np.outer([0, -0.7], by_class)),
    ]
    form = centred_form(training, np.zeros(outputs), terms)
    output = Output(usual_loss(Link.LOGIT, max(outputs, 2)), y.name, training.classes)
    return pellucid.Model(Fitted(training.schema, form, output, Record("Written", len(y), {})))


@pytest.fixture(scope="module", params=[1, 3])
def written(request, loans):
    X, y = loans[0].astype({"months_since_arrears": float}), loans[1]
    X.loc[::50, "months_since_arrears"] = np.inf
    y = y if request.param == 1 else y.where(X["age"] < 50, "senior")
    return written_model(X, y, request.param), X, y


def test_the_table_is_enough_to_score_by_hand(written):
    model, X, _ = written
    assert_allclose(scores_by_hand(model, X), model.predict_score(X), atol=1e-12)


def test_importance_is_the_deviation_and_with_rows_the_mean_size(written):
    model, X, _ = written
    explained = model.explain(X)
    trained, given = (model.importances(one).set_index("term") for one in (None, X))
    parts, names = explained.contributions, explained.names
    assert_allclose(trained["importance"][names], parts.std(axis=0).mean(axis=1))
    assert_allclose(
        given["importance"][names], np.abs(parts - parts.mean(axis=0)).mean(axis=(0, 2))
    )
    per_unit = trained["effect_per_unit"][["age", "opened", "utilisation & income", RULE]]
    size = 1 if parts.shape[2] == 1 else 3.5 / 3
    assert_allclose(per_unit, size * np.array([0.05, 1e-3, 1e-5, 0.7]))
    by_feature = model.importances(by="feature").set_index("feature")["importance"]
    assert by_feature["age"] == pytest.approx(trained["importance"][["age", RULE]] @ [1, 0.5])


def test_rules_have_their_effect_and_support(written):
    model, X, y = written
    met = (X["age"] >= 50) & (X["purpose"] == "car")
    for rules, rows in ((model.rules(), len(X)), (model.rules(X[:500], y[:500]), 500)):
        first, scored = rules.iloc[0], model.positive_class or model.classes[0]
        assert first["class"] == scored
        assert (first["rule"], first["rows"]) == (RULE, met[:rows].sum())
        wanted = -0.7, met[:rows].mean(), (y[:rows][met[:rows]] == scored).mean()
        assert first[["effect", "support", "mean"]].tolist() == pytest.approx(wanted)
    assert "mean" not in model.rules(X)
    size = model.complexity()
    assert (size.terms, size.rules, size.conditions) == (8, 1, 2)


def test_reasons_name_the_rows_values_and_measure_from_the_best_row(written):
    model, X, _ = written
    toward = model.classes[-1]
    found = model.reasons(X, k=8, reference="best", toward=toward)
    ages = found[found["term"] == "age"]
    assert ages["condition"].tolist() == [f"age = {age}" for age in X["age"][ages["row"]]]
    line, rule = (one - one.min() for one in model.explain(X).contributions[:, [0, -1], -1].T)
    young, other = (X["age"] < 50).to_numpy(), (X["purpose"] != "car").to_numpy()
    share = np.where(young == other, 0.5, young)
    assert_allclose(ages["effect"], (line + share * rule)[ages["row"]])


def test_a_line_can_be_shown_from_a_base_value(written):
    model = written[0]
    lines = model.table(base={"age": 25}).query("bin == 'age < 25'")
    assert_allclose(lines["effect"], 0, atol=1e-15)


def test_the_printed_model_gives_slopes_and_whole_rules(loans):
    model = written_model(*loans)
    for words in (
        "1 rule, 3 lines, 1 curve, 1 table and 2 pairs",
        "+0.05 per unit",
        "age (clipped to [25, 60])",
        "+0.001 per day",
        "-0.7 if met",
        RULE,
    ):
        assert words in str(model)
    terms = model._fitted.form.terms
    assert "0.05 * (age - " in term_text(model._fitted, terms[0])
    assert "first wraps amount into [0, 1000)" in term_text(model._fitted, terms[5])


def test_every_term_is_drawn_and_a_line_is_drawn_where_it_scores(written):
    model, X, _ = written
    for name in (None, *model.explain(X[:1]).names):
        assert model.plot(name, ax=Figure().subplots()).has_data()
    ages, drawn = model.plot("age", ax=Figure().subplots()).lines[0].get_data()
    rows = X.iloc[[0] * len(ages)].assign(age=ages)
    assert_allclose(drawn, model.explain(rows).contributions[:, 0, 0], atol=1e-9)


def test_saving_and_loading_change_nothing(written, tmp_path):
    model, X, _ = written
    model.save(tmp_path / "first.json")
    loaded = pellucid.load(tmp_path / "first.json")
    assert_array_equal(loaded.predict_score(X), model.predict_score(X))
    pd.testing.assert_frame_equal(loaded.table(), model.table(), check_exact=True)
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "second.json").read_bytes() == (tmp_path / "first.json").read_bytes()
    assert json.loads((tmp_path / "first.json").read_text(), parse_constant=pytest.fail)


def test_terms_without_evidence_still_print_and_plot(written):
    fitted = written[0]._fitted
    bare = [
        replace(term, evidence=None, **{"profile": None} if isinstance(term, Piecewise) else {})
        for term in fitted.form.terms
    ]
    model = pellucid.Model(replace(fitted, form=replace(fitted.form, terms=tuple(bare))))
    assert RULE in str(model) and len(model.table()) and len(model.rules())
    for name in ("age", "utilisation & purpose"):
        assert model.plot(name, ax=Figure().subplots()).has_data()
