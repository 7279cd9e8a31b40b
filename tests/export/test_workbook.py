"""Reads workbooks back with another library, and scores rows by what their cells say."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid import Rule, SetEffect, SetThreshold, Where
from pellucid.export.workbook import sheets
from tests.by_hand import meets_rule
from tests.readers import frame, grid_lines, instructions, read_workbook, spelled_out, total


@pytest.fixture
def written(tmp_path):
    def written(model, **options):
        model.to_excel(tmp_path / "model.xlsx", **options)
        return read_workbook(tmp_path / "model.xlsx")

    return written


def awkward(X):
    """Unseen levels, and gaps where training had none."""
    X = X.head(300).copy()
    X.loc[::7, "purpose"] = "boat"
    X.loc[::11, "purpose"] = None
    return X.assign(age=X["age"].mask(X.index % 5 == 0))


pytestmark = pytest.mark.filterwarnings("ignore::pellucid.UnseenLevelWarning")


def test_every_link_is_scored_by_hand(each_link, written):
    model, X, _ = each_link
    book, X = written(model, base="commonest"), awkward(X)
    if "years" in X:
        assert "Multiply it by the row's years" in instructions(book)
        predicted = np.exp(total(book, "relativity", X)) * X["years"]
        np.testing.assert_allclose(predicted, model.predict(X))
    else:
        many = model.classes is not None and len(model.classes) > 2
        titles = [f"effect: {label}" for label in model.classes] if many else ["effect"]
        totals = np.column_stack([total(book, title, X) for title in titles])
        np.testing.assert_allclose(totals, model.predict_score(X), atol=1e-9)


def test_a_rating_table_has_its_base_exposure_and_claims(fitted, written):
    model, X, claims = fitted["log"]
    book = written(model, base={"utilisation": 0.4})
    lines = frame(book["Rating table"]).query("term == 'utilisation'").set_index("bin")
    [base] = [bin for bin in lines.index if meets_rule(bin, X[:1].assign(utilisation=0.4))[0]]
    own = meets_rule(base, X)
    found = lines.loc[base, ["relativity", "rows", "exposure", "total claims"]].tolist()
    assert found == pytest.approx([1, own.sum(), X["years"][own].sum(), claims[own].sum()])
    grid = book["utilisation & home_owner"]
    assert grid_lines(grid, "exposure")["exposure"].sum() == pytest.approx(X["years"].sum())


@pytest.mark.parametrize("good", ["no", "yes"])
def test_a_scorecards_instructions_give_its_probabilities_and_decisions(good, fitted, written):
    model, X, _ = fitted["logit"]
    edits = SetEffect(Where("age", below=25), -9), SetThreshold(0.2)
    card, X = model.scorecard(good=good).edit(*edits, note="=Policy 7"), awkward(X)
    words = instructions(book := written(card))
    points = total(book, "points", X)
    assert (points == card.predict_score(X)[:, 0]).all()
    formula = re.search(r'The probability of "yes" is (.+)\.', words)[1]
    chances = eval(formula, {"EXP": np.exp, "total": points})
    np.testing.assert_allclose(chances, card.predict_proba(X)[:, 1])
    cutoff = int(re.search(rf'"{good}" is predicted from (\d+) points up', words)[1])
    assert ((points >= cutoff) == (card.predict(X) == good)).all()
    assert ": =Policy 7" in words
    assert all(bin.count("age") for bin in frame(book["Scorecard"]).query("edited == 'yes'")["bin"])


@pytest.mark.parametrize(
    "estimator",
    [
        pellucid.GAMClassifier(interactions=[("age", "home_owner")], cyclic={"amount": (0, 9000)}),
        pellucid.RuleFitClassifier(n_estimators=8),
    ],
    ids=["gam", "rulefit"],
)
def test_curves_and_rule_terms_are_scored_by_hand(estimator, loans, written):
    model, X = estimator.fit(*loans).model_, awkward(loans[0])
    found = total(written(model), "effect", X)
    np.testing.assert_allclose(found, model.predict_score(X)[:, 0], atol=1e-9)


@pytest.mark.parametrize("conflict", ["first", "vote", "tree"])
def test_rules_and_leaves_are_scored_by_hand(conflict, loans, written):
    rules = [Rule(Where("utilisation", at_least=0.6)), Rule(Where("purpose", not_among=["car"]))]
    if conflict == "tree":
        model = pellucid.TreeClassifier(max_leaf_nodes=9).fit(*loans).model_
    else:
        model = pellucid.rule_model(rules, *loans, conflict=conflict)
    lines, X = frame(list(written(model).values())[1]), awkward(loans[0])
    say = np.array([meets_rule(rule, X) for rule in lines["rule"]], float)
    if conflict == "vote":
        say[-1] = ~say[:-1].any(axis=0)
        say *= lines[["vote"]].to_numpy()
    elif conflict == "first":
        say *= say.cumsum(axis=0) == 1
    chances = lines["probability: yes"].to_numpy() @ say / say.sum(axis=0)
    np.testing.assert_allclose(chances, model.predict_proba(X)[:, 1])
    assert lines["rows"].tolist() == model.rules()["rows"].tolist()


def test_long_sets_of_levels_are_listed_on_their_own_sheet(rng, written):
    X = pd.DataFrame({"shop": [f"{'s' * 200}{n}" for n in rng.integers(400, size=4000)]})
    y = X["shop"].str[-1] < "2"
    model = pellucid.EBMRegressor().fit(X, y.astype(float)).model_.simplify(max_bins=2)
    X.loc[0, "shop"] = "new"
    np.testing.assert_allclose(total(written(model), "effect", X), model.predict(X), atol=1e-9)
    book = written(tree := pellucid.TreeClassifier(max_depth=1).fit(X[1:], y[1:]).model_)
    for rule, label in frame(book["Leaves"])[["rule", "prediction"]].to_numpy():
        assert (
            meets_rule(spelled_out(book, [rule])[0], X) == (tree.predict(X).astype(str) == label)
        ).all()


TEXTS = [
    "=1+1",
    "007",
    "http://example.org",
    "+1",
    "@x",
    "{=A1}",
    "<r>&</r>",
    "1e5",
    "_x0041_",
    "é😀",
]


def test_text_stays_text(rng, written, tmp_path):
    levels = ["other", *TEXTS, "TRUE", "1/2", " padded ", "tab\tbed"]
    X = pd.DataFrame({name: rng.choice(levels, 400) for name in TEXTS})
    rules = [Rule(Where(name, among=levels[1:]), then=name) for name in TEXTS]
    book = written(pellucid.rule_model(rules, X, rng.choice(TEXTS, 400), conflict="vote"))
    assert set(frame(book["Rules"])["prediction"]) == set(TEXTS)
    lists = frame(book["Lists"])
    assert set(lists["column"]) == set(TEXTS) and set(lists["level"]) == set(levels[1:])
    with zipfile.ZipFile(tmp_path / "model.xlsx") as parts:
        assert not any(re.search(rb"<f[ >]|<hyperlink", parts.read(n)) for n in parts.namelist())


def test_sheet_names_suit_excel(rng, written):
    names = ["a/b", "A?B", "'x[0]'", "long" * 9 + "1", "long" * 9 + "2"]
    X = pd.DataFrame(rng.integers(2, size=(200, 5)), columns=names)
    pairs = [(names[a], names[b]) for a, b in [(0, 2), (1, 2), (3, 0), (4, 0), (2, 3)]]
    book = written(pellucid.EBMRegressor(interactions=pairs).fit(X, X.prod(axis=1)).model_)
    links = [bin for bin in frame(book["Effects"])["bin"] if bin.startswith("see the sheet")]
    assert [link.removeprefix("see the sheet ") for link in links] == list(book)[4:-1]
    assert len({name.lower() for name in book}) == 10 and max(map(len, book)) == 31


def test_a_refusal_leaves_the_old_file(fitted, loans, tmp_path, monkeypatch):
    model, path = fitted["logit"][0], tmp_path / "old.xlsx"
    path.write_text("old")
    with pytest.raises(pellucid.ParameterError, match="32,767 characters"):
        model.simplify(note="😀" * 17_000).to_excel(path)
    with pytest.raises(pellucid.ParameterError, match="to_sql"):
        pellucid.ForestClassifier(n_estimators=2).fit(*loans).model_.to_excel(path)
    with pytest.raises(pellucid.ParameterError, match="must end in .xlsx"):
        model.to_excel(tmp_path / "model.xls")
    monkeypatch.setattr(sheets, "MAX_ROWS", 50)
    with pytest.raises(pellucid.ParameterError, match="Simplify the model"):
        model.to_excel(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
