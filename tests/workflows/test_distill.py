import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

import pellucid
from pellucid import DataError, ParameterError, TreeClassifier, TreeRegressor, distill
from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.folds import held_out_weights
from pellucid.data.preparation import Declarations, prepare_unlabelled
from pellucid.data.shares import in_pieces
from pellucid.data.training import Sample, Training
from pellucid.estimators.families import FAMILIES
from pellucid.workflows.distilling import distill as workflow

pytestmark = pytest.mark.filterwarnings("ignore::pellucid.ConvergenceWarning")


@pytest.fixture
def X(rng):
    return pd.DataFrame({"x": rng.random(500), "t": rng.choice(list("ab"), 500)})


@pytest.fixture
def held_out(monkeypatch):
    """The rows of each fold that distill makes."""
    folds, make = [], workflow._held_out
    monkeypatch.setattr(
        workflow, "_held_out", lambda *given: folds.append(make(*given)) or folds[-1]
    )
    return folds


def student_of(family):
    student = FAMILIES[family].classifier()
    quick = {"n_steps": 2000, "n_estimators": 20} if family in ("brl", "forest") else {}
    return student.set_params(**{key: quick[key] for key in quick.keys() & student.get_params()})


def smallest_count(model):
    form = model._fitted.form
    if hasattr(form, "trees"):
        counts = [tree.rows for tree in form.trees]
    elif hasattr(form, "tally"):
        counts = [form.tally.rows.sum(axis=1)]
    else:
        counts = [term.evidence.rows.ravel() for term in form.learned_terms.values()]
        if any(term.evidence.withheld is not None for term in form.rule_terms):
            return 0
    return min((one[one > 0].min() for one in counts), default=np.inf)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_classifier_learns_the_probabilities_and_not_the_labels(X, family):
    def teacher(rows):
        return np.where(rows["t"] == "a", 0.8, 0.1)

    model = distill(teacher, X, student_of(family))
    assert_allclose(model.predict_proba(X)[:, 1], teacher(X), atol=0.06)
    assert (model.record.rows, model.record.fidelity.rows) == (400, 100)
    assert model.record.fidelity.agreement == 1
    assert not any("weights" in note for note in model.record.notes)
    if model._fitted.form.is_listed:
        assert model.rules()["rows"].sum() == 400
    if model.record.totals:
        assert model.risk_table()["rows"].sum() == 400


@pytest.mark.parametrize("family", FAMILIES)
def test_no_part_tells_of_fewer_than_five_real_rows(rng, family, held_out):
    """Four rows stand out, and their pieces are eight."""
    X = pd.DataFrame({"x": rng.random(200) + 50 * (np.arange(200) < 4)})
    X["t"] = np.where(X["x"] > 2, "rare", "usual")
    model = distill(lambda rows: np.where(rows["x"] > 2, 0.999, 0.02), X, student_of(family))
    assert smallest_count(model) >= 5
    if model._fitted.form.is_listed:
        rows = X.iloc[held_out[0].train]
        assert_array_equal(model.rules(rows, rows.index % 2)["rows"], model.rules()["rows"])


@pytest.mark.parametrize("classes", [2, 4, 12])
def test_pieces_are_worth_their_row_and_stay_in_one_fold(rng, classes):
    chances = softmax(2 * rng.normal(size=(3000, classes)), axis=1)
    table = prepare_unlabelled(np.arange(3000.0)[:, None], None, None, Declarations(False))
    sample = Sample(table.sample.columns, table.sample.y, predicted=chances)
    found = in_pieces(Training(table.schema, table.hints, sample, classes=np.arange(classes)), rng)
    row, label = found.sample.columns[0].astype(int), found.sample.y.astype(int)
    assert found.pieces == min(classes, 5)
    assert_array_equal(np.bincount(row, found.sample.counts), 1)
    assert evidence_weights(found).sum() == pytest.approx(3000)
    assert_allclose(np.bincount(label, found.sample.weight), chances.sum(axis=0), rtol=0.05)
    for held in held_out_weights(found, 5, rng):
        assert set(np.bincount(row, held)) == {0, 1}


def test_a_linear_student_recovers_a_linear_teacher_of_three_classes(rng):
    X, slopes = rng.normal(size=(300, 2)), np.array([[1, 0, -1], [0, 0.5, 0]])
    model = distill(
        lambda rows: softmax(rows @ slopes, axis=1), X, pellucid.LassoClassifier(alpha=1e-6)
    )
    assert_allclose(model.predict_proba(X), softmax(X @ slopes, axis=1), atol=0.002)


@pytest.mark.parametrize("search", ["greedy", "optimal"])
def test_a_tree_recovers_a_tree_and_no_more(X, search):
    def teacher(rows):
        return np.where(rows["t"] == "a", 0.6, np.where(rows["x"] < 0.5, 0.1, 0.3))

    model = distill(teacher, X, TreeClassifier(search=search, max_depth=3))
    assert (model.complexity().items, model.rules()["rows"].sum()) == (3, 400)


def test_fidelity_is_that_of_the_returned_model_on_the_held_out_rows(X, rng, held_out):
    def chance(rows):
        return expit(4 * rows["x"] - 2 + (rows["t"] == "a"))

    weight, groups = rng.random(500), rng.integers(50, size=500)
    weight[:20] = 0
    student = TreeClassifier(max_leaf_nodes=3)
    model = distill(chance, X, student, sample_weight=weight, groups=groups)
    train, test = 20 + held_out[0].train, 20 + held_out[0].test
    assert not set(groups[train]) & set(groups[test])
    theirs, ours, weight = chance(X)[test], model.predict_proba(X)[test, 1], weight[test]
    found = model.record.fidelity
    assert (found.rows, model.record.rows) == (len(test), len(train))
    assert found.r_squared == pytest.approx(r2_score(theirs, ours, sample_weight=weight))
    assert found.difference == pytest.approx(np.average(abs(theirs - ours), weights=weight))
    assert found.agreement == pytest.approx(
        np.average((theirs > 0.5) == (ours > 0.5), weights=weight)
    )
    assert not hasattr(student, "model_")


def test_copies_are_held_out_together(rng):
    X = rng.random((100, 4)).repeat(5, axis=0)
    model = distill(
        lambda rows: np.sin(1e4 * rows[:, 0]), X, TreeRegressor(min_samples_bin=1, ccp_alpha=0)
    )
    assert model.record.fidelity.r_squared < 0


def test_a_teacher_of_ours_hands_down_its_classes_threshold_and_columns(loans, tmp_path):
    X, y = loans
    options = {"special_values": {"months_since_arrears": [-7]}, "positive_class": "no"}
    teacher = pellucid.EBMClassifier(interactions=0, monotone_constraints={"income": 1}, **options)
    teacher = teacher.fit(X, y).model_.edit(pellucid.DropTerm("age"), pellucid.SetThreshold(0.8))
    model = distill(teacher, X.assign(defaulted=y))
    assert (model.classes.tolist(), model.positive_class) == (["no", "yes"], "no")
    assert model.schema.names == list(X)
    assert "age" not in str(model).split("\n\n")[1].split()
    assert model.record.parameters["monotone_constraints"] == {"income": 1}
    assert model.record.parameters["special_values"] == options["special_values"]
    assert (model.predict(X) == teacher.predict(X)).mean() > 0.93
    assert "Counts and events are of the teacher's predictions" in str(model)
    assert "Validation" not in str(model)
    model.save(tmp_path / "model.json")
    for again in (pellucid.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (again.record.fidelity, str(again)) == (model.record.fidelity, str(model))
    assert "rows, before the edits:" in str(model.edit(pellucid.SetThreshold(0.5)))
    flipped = distill(teacher, X, TreeClassifier(positive_class="yes"))
    assert flipped.record.parameters["monotone_constraints"] == {"income": -1}
    assert (flipped.predict(X) == teacher.predict(X)).mean() > 0.85


def test_rates_are_learned_and_compared_per_unit_of_exposure(fitted, held_out):
    teacher, X, _ = fitted["log"]
    model = distill(teacher, X, TreeRegressor(max_leaf_nodes=4))
    assert_allclose(model.predict(X.assign(years=2 * X["years"])), 2 * model.predict(X))
    rows = X.iloc[held_out[0].test]
    theirs, ours = (one.predict(rows) / rows["years"] for one in (teacher, model))
    expected = r2_score(theirs, ours, sample_weight=rows["years"])
    assert model.record.fidelity.r_squared == pytest.approx(expected)


def test_a_student_takes_the_tweedie_power_of_a_teacher_that_was_not_fitted(X):
    lines = {"factor": ["base rate", "t", "t"], "band": ["", "a", "b"], "relativity": [9, 1, 2]}
    teacher = pellucid.table_model(pd.DataFrame(lines), objective="tweedie", tweedie_power=1.8)
    assert distill(teacher, X).record.parameters["tweedie_power"] == 1.8


def test_foreign_teachers_keep_their_labels(rng):
    X = pl.DataFrame({"a": rng.normal(size=300), "b": rng.normal(size=300)})
    y = np.where(X["a"] + rng.normal(size=300) > 0, "keep", "churn")
    soft = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    ours = make_pipeline(FunctionTransformer(), TreeClassifier(positive_class="churn")).fit(X, y)
    for teacher, positive in [
        (soft, "keep"),
        (soft.predict_proba, "keep"),
        (soft.predict, "keep"),
        (
            lambda rows: pd.DataFrame(soft.predict_proba(rows)[:, ::-1], columns=["keep", "churn"]),
            "keep",
        ),
        (LinearSVC().fit(X, y), "keep"),
        (ours, "churn"),
    ]:
        model = distill(teacher, X, TreeClassifier(max_depth=3))
        assert (model.classes.tolist(), model.positive_class) == (["churn", "keep"], positive)
        assert (model.predict(X) == soft.predict(X)).mean() > 0.8
    line = LinearRegression().fit(X, X["a"].to_numpy())
    for teacher in (line, lambda rows: 1e200 * line.predict(rows)):
        assert distill(teacher, X, pellucid.LassoRegressor()).record.fidelity.r_squared > 0.99


def test_a_class_that_is_never_predicted_and_a_teacher_that_never_varies(X):
    model = distill(lambda rows: np.tile([0.9, 0.1, 0.0], (len(rows), 1)), X)
    assert_allclose(model.predict_proba(X)[0], [0.9, 0.1, 0], atol=0.001)
    assert model.record.fidelity.r_squared is None
    assert "the teacher does not vary" in str(model)


@pytest.mark.parametrize(
    "teacher, student, message",
    [
        (lambda rows: rows["x"], LinearRegression(), "an estimator of ours"),
        ("model.json", None, "must be a Model"),
        (lambda rows: rows["t"], TreeRegressor(), "must be a classifier"),
        (lambda rows: 9 * rows["x"], TreeClassifier(), "must be a regressor"),
        (lambda rows: rows[["x", "x"]], None, "add up to one"),
        (lambda rows: rows["x"][:3], None, "for each of 500 rows"),
        (lambda rows: rows["x"] / 0, None, "finite"),
    ],
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_mistakes_are_refused(X, teacher, student, message):
    with pytest.raises((ParameterError, DataError), match=message):
        distill(teacher, X, student)


def test_too_few_groups_are_refused(X):
    with pytest.raises(DataError, match="at least 5"):
        distill(lambda rows: rows["x"], X, groups=X["t"])
