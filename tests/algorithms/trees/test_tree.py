"""Single trees against rpart's answers, scikit-learn's partitions, and brute force."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn.metrics import mean_poisson_deviance
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.fixes import parse_version

import pellucid
from pellucid import ParameterError, TreeClassifier, TreeRegressor
from pellucid.algorithms.gains import NodeSplits
from pellucid.algorithms.trees.pruning import collapse_prices, pruning_path
from tests.by_hand import meets_rule, scores_by_rules

RPART = {"min_samples_split": 20, "min_samples_leaf": 7}


def test_rparts_kyphosis_tree(public_tables):
    table = pd.read_csv(public_tables / "reference" / "kyphosis.csv")
    X, y = table[["Age", "Number", "Start"]], table["Kyphosis"]
    stump = TreeClassifier(max_depth=1, **RPART).fit(X, y)
    assert stump.model_.rules()[["rule", "rows"]].iloc[0].tolist() == ["Start < 9", 19]
    assert 81 * stump.pruning_path_["ccp_alpha"].iloc[-1] == pytest.approx(6.762330)
    folded = TreeClassifier(fold_leaves=True, **RPART).fit(X, y)
    assert sorted(folded.model_.rules()["rows"]) == [7, 12, 14, 19, 29]
    assert (folded.predict(X) != y).sum() == 13
    [tree] = folded.model_._fitted.form.trees  # rpart prunes by errors, not by impurity
    errors = tree.rows * np.minimum(tree.value[:, 0], 1 - tree.value[:, 0])
    gain = np.where(tree.is_leaf, 0, errors - errors[tree.left] - errors[tree.left + 1]) / 17
    alphas, leaves = pruning_path(tree, collapse_prices(tree, gain))
    assert_allclose(alphas, [0, 0.01960784, 0.17647059], atol=1e-8)
    assert leaves.tolist() == [5, 2, 1]


def test_rparts_mileage_tree(public_tables):
    table = pd.read_csv(public_tables / "reference" / "car_test_frame.csv")
    X, y = table[["Weight"]], table["Mileage"]
    cp = TreeRegressor(**RPART).fit(X, y).pruning_path_["ccp_alpha"] / y.var(ddof=0)
    assert_allclose(cp[::-1][:3], [0.59534912, 0.13452819, 0.01282843], rtol=1e-6)
    three = TreeRegressor(max_leaf_nodes=3, **RPART).fit(X, y).predict(X)
    assert_allclose(three, y.groupby(np.digitize(X["Weight"], [2567.5, 3087.5])).transform("mean"))


@pytest.mark.parametrize(
    "size", [{"max_depth": 4}, {"max_leaf_nodes": 14}, {"ccp_alpha": 0.004}], ids=str
)
@pytest.mark.parametrize(
    "criterion, classes",
    [
        ("gini", 2),
        ("entropy", 2),
        ("gini", 4),
        ("entropy", 4),
        ("squared_error", 0),
        ("poisson", 0),
    ],
)
def test_partitions_equal_scikit_learns(rng, criterion, classes, size):
    X, weight = rng.random((5000, 4), np.float32), rng.uniform(0.5, 2, 5000)
    if parse_version(sklearn.__version__) >= parse_version("1.9"):  # older ones differ on gaps
        X[rng.random(5000) < 0.1, 1] = np.nan
    y = np.exp(X[:, 0] * X[:, 2] + np.nan_to_num(X[:, 1], nan=0.2) + rng.normal(0, 0.3, 5000))
    options = size | {"min_samples_leaf": 30}
    if classes:
        y = pd.qcut(y, classes, labels=False)
        ours = TreeClassifier(criterion=criterion, **options).fit(X, y, weight).predict_proba(X)
        peer = (
            DecisionTreeClassifier(criterion=criterion, **options)
            .fit(X, y, weight)
            .predict_proba(X)
        )
    else:
        ours = TreeRegressor(objective=criterion, **options).fit(X, y, weight).predict(X)
        peer = DecisionTreeRegressor(criterion=criterion, **options).fit(X, y, weight).predict(X)
    assert len(np.unique(peer, axis=0)) > 3
    assert_allclose(ours, peer, atol=1e-9)


def _best_gain(x, y, weight, min_leaf):
    """By trying every threshold, with the gaps on either side."""
    best = 0.0
    for gap in (-np.inf, np.inf):
        filled = np.nan_to_num(x, nan=gap, posinf=np.inf, neginf=-np.inf)
        order = filled.argsort()
        left = weight[order].cumsum()[:-1]
        excess = (weight * (y - np.average(y, weights=weight)))[order].cumsum()[:-1]
        gain = excess**2 * weight.sum() / (left * (weight.sum() - left))
        rows = np.arange(1, len(y))
        is_cut = filled[order][:-1] < filled[order][1:]
        best = gain[is_cut & (np.minimum(rows, rows[::-1]) >= min_leaf)].max(initial=best)
    return best


@pytest.mark.parametrize("min_leaf", [1, 40])
@pytest.mark.parametrize("target", ["noise", "outliers", "rare", "step", "wave"])
def test_every_split_is_the_best_of_all_thresholds(rng, target, min_leaf):
    """Nodes of every size meet columns of few and of many values, as each has its own search."""
    X = np.floor(rng.random((3000, 5)) * [1e9, 1e9, 700, 100, 9])
    X[rng.random(3000) < 0.1, 1] = np.nan
    weight, noise = rng.lognormal(size=3000), rng.normal(size=3000)
    y = {
        "noise": noise,
        "outliers": rng.standard_cauchy(3000),
        "rare": 1.0 * (noise > 2),
        "step": ~(X[:, 1] > 3e8) + noise / 9,
        "wave": np.sin(X[:, 0] / 3e7) + noise,
    }[target]
    fitted = TreeRegressor(max_depth=7, min_samples_leaf=min_leaf).fit(X, y, weight)
    [tree] = fitted.model_._fitted.form.trees
    reaching = {0: np.arange(3000)}
    for node in np.flatnonzero(~tree.is_leaf):
        own, left = reaching[node], tree.left[node]
        x, gaps_left = (
            X[own, tree.feature[node]],
            len(tree.listed_bins(node)) == tree.lists_left[node],
        )
        goes_left = np.where(np.isnan(x), gaps_left, ~(x >= tree.threshold[node]))
        reaching[left], reaching[left + 1] = own[goes_left], own[~goes_left]
        assert goes_left.sum() == tree.rows[left]
        steps = tree.value[left : left + 2, 0] - tree.value[node, 0]
        best = max(_best_gain(column, y[own], weight[own], min_leaf) for column in X[own].T)
        assert tree.weight[left : left + 2] @ steps**2 == pytest.approx(best, rel=1e-7)


def test_huge_targets_leave_no_trace_in_the_splits_of_the_other_rows(rng):
    """A child's histograms are its parent's less its sibling's only while digits are left."""
    X = rng.integers(8, size=(2000, 4)).astype(float)
    y = np.where(X[:, 0] == 0, 1e20, 0.1 * (X[:, 1] > 2) + (X[:, 2] > 4))
    tree = TreeRegressor(max_depth=3, min_samples_leaf=1).fit(X, y, rng.uniform(1, 2, 2000))
    assert_allclose(tree.predict(X), y, atol=1e-9)


def test_rounding_does_not_pass_for_an_event(rng):
    """Subtracted histograms leave a trace in bins whose events all went to the sibling."""
    X = pd.DataFrame(rng.integers(5, size=(3000, 5))).add_prefix("x")
    X["years"] = rng.uniform(0.1, 1, 3000)
    y, weight = rng.poisson(0.2 * X["years"]), rng.uniform(1, 2, 3000)
    tree = TreeRegressor(objective="poisson", exposure="years", min_samples_leaf=5)
    assert tree.fit(X, y, weight).predict(X).min() > 1e-4


def test_a_gap_and_a_special_value_each_take_their_best_side(rng):
    """Neither has the first class, so its shares cannot tell them apart."""

    def purity(y):
        return np.sum(np.bincount(y) ** 2) / max(len(y), 1)

    x = np.repeat([0, 1, 2, -9, np.nan], 20)
    sides = [
        (x >= 0) & (x <= cut) | special & (x == -9) | gaps & np.isnan(x)
        for cut, special, gaps in itertools.product(range(3), [False, True], [False, True])
    ]
    for _ in range(20):
        y = np.concatenate([rng.choice(4, 20, p=rng.dirichlet(np.ones(4))) for _ in range(5)])
        y[0], y[60:] = 0, y[60:].clip(1)
        stump = TreeClassifier(max_depth=1, special_values=[-9])
        course = pellucid.replay(stump, x[:, None], y)._course
        best = max(purity(y[left]) + purity(y[~left]) for left in sides) - purity(y)
        tree = course._tree
        assert tree.weight[1:] @ ((tree.value[1:] - tree.value[0]) ** 2).sum(
            axis=1
        ) == pytest.approx(best)
        assert NodeSplits(course._cart, tree, 0).of(0).best == pytest.approx(best / 100)


def test_the_pruning_path_equals_scikit_learns(rng):
    X = rng.random((400, 3), np.float32)
    y = X[:, 0] + rng.normal(0, 0.3, 400)
    peer = DecisionTreeRegressor(min_samples_leaf=5).cost_complexity_pruning_path(X, y)
    assert_allclose(
        TreeRegressor(min_samples_leaf=5).fit(X, y).pruning_path_["ccp_alpha"], peer.ccp_alphas
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_split_on_levels_and_gaps_is_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    code = rng.integers(7, size=200)
    y = rng.normal(size=7)[code] + rng.normal(size=200)
    X = {"x": np.array([*"abcdef", None])[code]}
    subsets = (
        np.isin(code, chosen)
        for size in (1, 2, 3)
        for chosen in itertools.combinations(range(7), size)
    )
    least = min(y[side].var() * side.sum() + y[~side].var() * (~side).sum() for side in subsets)
    assert ((TreeRegressor(max_depth=1).fit(X, y).predict(X) - y) ** 2).sum() == pytest.approx(
        least
    )


def test_what_a_node_never_met_follows_its_larger_child():
    X = pd.DataFrame({"n": [1, 1, 1, 2] * 10, "t": list("abbb") * 10})
    assert TreeRegressor().fit(X[["n"]], X["n"]).predict({"n": [np.nan]}) == 1
    assert TreeClassifier().fit(X[["t"]], X["t"]).predict({"t": [None]}) == "b"


def test_cross_validation_finds_the_true_size(rng):
    X = rng.random((3000, 5))
    y = (X[:, 0] > 0.5) * (1 + (X[:, 1] > 0.3)) + rng.normal(size=3000)
    fitted = TreeRegressor().fit(X, y)
    assert fitted.model_.complexity() == pellucid.Complexity(rules=3, conditions=5)
    assert fitted.model_.record.validation.loss == pytest.approx(1, abs=0.05)
    assert_array_equal(
        TreeRegressor(ccp_alpha=fitted.ccp_alpha_).fit(X, y).predict(X), fitted.predict(X)
    )
    assert fitted.plot_pruning().lines[2].get_xdata() == [3]


def test_the_path_on_an_eval_set_has_each_subtrees_loss_and_obeys_the_one_error_rule(rng):
    X = rng.random((400, 2))
    y = np.sin(6 * X[:, 0]) + rng.normal(0, 0.5, 400)
    fitted = TreeRegressor().fit(X[:100], y[:100], eval_set=(X[100:], y[100:]))
    path = fitted.pruning_path_
    subtrees = (TreeRegressor(ccp_alpha=alpha).fit(X[:100], y[:100]) for alpha in path["ccp_alpha"])
    errors = np.array([(tree.predict(X[100:]) - y[100:]) ** 2 for tree in subtrees])
    mean, error = errors.mean(axis=1), errors.std(axis=1) / 300**0.5
    assert_allclose(path["loss"] ** 2, mean)
    assert_allclose((path["loss"] + path["standard_error"]) ** 2, mean + error)
    worse = errors - errors[best := mean.argmin()]
    is_near = worse.mean(axis=1) <= error[best]
    is_clearly_worse = worse.mean(axis=1) > 1.5 * worse.std(axis=1) / 300**0.5
    assert (is_near & is_clearly_worse).any()
    assert fitted.model_.complexity().rules == path["leaves"][is_near & ~is_clearly_worse].min()


def test_known_shrinkage():
    X, y = {"x": [0, 0, 1, 2]}, [0, 0, 8, 12]  # 5 splits into 0 and 10, and that into 8 and 12
    found = TreeRegressor(max_depth=2, shrinkage=4).fit(X, y).predict({"x": [0, 1, 2]})
    assert_allclose(found, [5 - 5 / 2, 5 + 5 / 2 - 2 / 3, 5 + 5 / 2 + 2 / 3])
    counts = TreeRegressor(objective="poisson", max_depth=1, shrinkage=2).fit([[0], [1]], [1, 9])
    assert_allclose(counts.predict([[0], [1]]), [3, 7])
    with pytest.raises(ParameterError, match="shrinkage could undo"):
        TreeRegressor(shrinkage=1, monotone_constraints=[1]).fit(X, y)


def test_leaves_print_with_the_digits_that_tell_them_apart():
    text = str(TreeRegressor(max_depth=1).fit([[0], [1]], [52.201, 52.204]).model_)
    assert "52.201 (" in text and "52.204 (" in text


def test_folding_changes_no_label(loans):
    X, y = loans
    whole, folded = (
        TreeClassifier(max_depth=4, fold_leaves=fold).fit(X, y) for fold in (False, True)
    )
    assert_array_equal(folded.predict(X), whole.predict(X))
    assert folded.model_.complexity().rules < whole.model_.complexity().rules


@pytest.fixture(scope="module")
def deep(loans):
    X, y = loans
    ordered = {"purpose": ["car", "home repair", "education", "holiday", "debts"]}
    estimator = TreeClassifier(
        max_leaf_nodes=120, special_values=[-7, 30, 60], feature_types=ordered
    )
    return (
        estimator.fit(X.assign(group=X["age"].mod(6).astype(str)), y).model_,
        X.assign(group=X["amount"].mod(7).astype(str)),
        y,
    )


@pytest.mark.filterwarnings("ignore::pellucid.UnseenLevelWarning")
def test_rules_test_each_column_once_and_count_any_rows(deep):
    model, X, y = deep
    assert_allclose(scores_by_rules(model, X), model.predict_score(X), atol=1e-12)
    rules = model.rules(X, y, level=0.9)
    assert rules["rule"].str.count(" and ").max() < len(X.columns)
    for rule in rules.query("rows > 0").head(25).itertuples():
        hits = y[meets_rule(rule.rule, X)] == rule.prediction
        interval = binomtest(int(hits.sum()), len(hits)).proportion_ci(0.9, "wilson")
        expected = (
            len(hits),
            len(hits) / len(y),
            hits.mean(),
            *interval,
            hits.mean() / (y == rule.prediction).mean(),
        )
        found = rule.rows, rule.support, rule.confidence, rule.lower, rule.upper, rule.lift
        assert_allclose(found, expected, atol=1e-12)


def test_known_text_explanation_and_reasons():
    X = pd.DataFrame({"age": [20, 20, 50, 50, 50], "job": list("aabcc")})
    model = TreeRegressor(max_depth=2).fit(X, [0, 0, 8, 11, 11]).model_
    assert str(model).splitlines()[3:] == [
        "1  if age < 40: 0 (2 rows)",
        "2  else:",
        '3  |  if job = "b": 8 (1 row)',
        "4  |  else: 11 (2 rows)",
    ]
    explained = model.explain(X)
    assert explained.baseline == 6
    assert explained.to_frame().to_numpy().tolist() == [[-6, 0], [-6, 0], [4, -2], [4, 1], [4, 1]]
    assert_allclose(model.importances()["importance"], [4.8, 0.8])
    assert model.reasons(X.tail(1))["condition"].tolist() == ["age = 50", 'job = "c"']


def test_a_tree_thousands_of_levels_deep_needs_no_recursion(tmp_path):
    x = np.arange(3000)
    model = TreeClassifier(min_samples_leaf=1).fit({"x": x}, x % 2).model_
    assert model.complexity().conditions / 3000 > sys.getrecursionlimit()
    model.save(tmp_path / "deep.json")
    loaded = pellucid.load(tmp_path / "deep.json")
    assert_array_equal(loaded.predict({"x": x}), x % 2)
    assert len(str(loaded).splitlines()) < 70
    assert len(loaded.rules()) == 3000


def test_labels_in_a_drawing_of_thirty_leaves_do_not_overlap(loans):
    ax = TreeClassifier(max_leaf_nodes=30).fit(*loans).model_.plot()
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 58 + 30
    assert min(text.get_fontsize() for text in ax.texts) >= 8
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_a_question_for_another_form_names_the_right_one(deep, fitted):
    with pytest.raises(ParameterError, match=r"Use rules\(\)"):
        deep[0].table()
    with pytest.raises(ParameterError, match=r"Use table\(\)"):
        fitted["logit"][0].rules()


@pytest.mark.parametrize("options", [{}, {"max_depth": 2}, {"shrinkage": 50}], ids=str)
def test_the_final_tree_is_judged_on_an_eval_set(rng, options):
    X = pd.DataFrame({"x": rng.random(600), "years": rng.uniform(1, 3, 600)})
    y = rng.poisson(X["years"] * np.where(X["x"] < 0.5, 1, 3))
    tree = TreeRegressor(objective="poisson", exposure="years", **options)
    found = tree.fit(X[:400], y[:400], eval_set=(X[400:], y[400:])).model_.record.validation
    constant = X["years"][400:] * y[:400].sum() / X["years"][:400].sum()
    assert found.loss == pytest.approx(mean_poisson_deviance(y[400:], tree.predict(X[400:])))
    assert found.constant_loss == pytest.approx(mean_poisson_deviance(y[400:], constant))
    assert tree.plot_pruning().lines
