"""`screen`, against sums by hand and tables whose truths are planted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import pellucid
from pellucid.algorithms.univariate.codes import likely_codes
from pellucid.render.charts.screening import evidence_chart, information_chart

ROWS = 4000


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    up, down, bowl = rng.normal(size=(3, ROWS))
    region, is_none = rng.integers(0, 5, ROWS), rng.random(ROWS) < 0.2
    debt = rng.exponential(size=ROWS) * ~is_none
    y = rng.random(ROWS) < expit(up - down + bowl**2 / 2 + region / 3 + debt + 3 * is_none - 4)
    X = {
        "client_id": np.arange(ROWS),
        "up": np.where(rng.random(ROWS) < 0.02, 999, up),
        "down": np.where(rng.random(ROWS) < 0.1, np.nan, down),
        "bowl": bowl,
        "bowl_again": -np.exp(bowl + rng.normal(0, 0.05, ROWS)),
        "region": np.array(list("abcde"))[region],
        "region_again": np.array(list("qzmbx"))[region],
        "debt": debt,
        "postcode": rng.integers(0, 1000, ROWS).astype(str).astype(object) + "x",
        "recovered": y * rng.uniform(1, 2, ROWS),
        "same": 1,
        "empty": np.nan,
    }
    return pd.DataFrame(X), y, pellucid.screen(pd.DataFrame(X), y)


def test_what_was_planted_is_found(planted):
    lines = planted[2].columns.set_index("column")
    wanted = {"client_id": "id", "recovered": "leak", "postcode": "no signal", "empty": "constant"}
    assert wanted.items() <= lines["verdict"].to_dict().items()
    for name in ("bowl", "region"):
        assert set(lines["verdict"][[name, f"{name}_again"]]) == {"keep", "duplicate"}
    assert lines["trend"]["bowl"] == "valley"
    assert_allclose(lines["gaps"]["down"], planted[0]["down"].isna().mean())
    assert planted[2].special_values == {"up": [999], "debt": [0]}
    assert planted[2].monotone_constraints == {"up": 1, "down": -1, "debt": 1}


def test_the_findings_pass_into_a_fit(planted):
    X, y, found = planted
    options = {name: getattr(found, name) for name in ("special_values", "monotone_constraints")}
    model = pellucid.TreeClassifier(max_depth=2, **options).fit(X[found.keep], y).model_
    assert len(model.schema.names) == 5


def test_weights_of_evidence_are_the_textbooks(planted):
    X, y, found = planted
    good, bad = pd.crosstab(X["region"], y, normalize="columns").to_numpy().T
    assert_allclose(found.table("region")["woe"], np.log(good / bad))
    line = found.columns.set_index("column").loc["region"]
    assert_allclose(line["raw_information"], (good - bad) @ np.log(good / bad))
    noise = 4 * (1 / y.sum() + 1 / (~y).sum())  # what five bins add, in large samples
    assert_allclose(line["raw_information"] - line["information"], noise, rtol=0.4)


def test_rates_quantities_and_many_classes_are_as_by_hand(rng):
    X = pd.DataFrame({"zone": rng.choice(list("abc"), 900), "years": rng.uniform(0.1, 1, 900)})
    y = pd.Series(rng.poisson(X["years"] * (1 + (X["zone"] == "a"))))
    claims, years = (one.groupby(X["zone"]).sum() for one in (y, X["years"]))
    found = pellucid.screen(X, y, exposure="years")
    assert_allclose(found.table("zone")["mean"], claims / years)
    claims, years = claims / claims.sum(), years / years.sum()
    assert_allclose(found.columns["raw_information"], (claims - years) @ np.log(claims / years))
    assert found.keep == ["zone", "years"]

    def raw(target, **options):
        found = pellucid.screen(
            X[["zone"]], target, feature_types={"zone": "categorical"}, **options
        )
        assert evidence_chart("zone", found.table("zone"), found.positive_class).marks
        assert information_chart(found.columns, "").marks
        return found.columns["raw_information"][0]

    y = y.clip(0, 2)
    assert_allclose(raw(y * 1e300), y.groupby(X["zone"]).transform("mean").var() / y.var())
    against_the_rest = sum((y == one).mean() * raw(y == one) for one in range(3))
    assert_allclose(raw(y, task="classification"), against_the_rest)


def test_many_levels_keep_their_signal_but_groups_give_none(rng):
    level = rng.integers(0, 400, ROWS)
    X = pd.DataFrame({"town": level.astype(str).astype(object) + "x", "x": rng.random(ROWS)})
    y = rng.normal(size=400)[level] + rng.normal(size=ROWS)
    assert 0.35 < pellucid.screen(X, y).columns["information"][0] < 0.55  # the truth is a half
    assert "town" not in pellucid.screen(X, y, groups=level).keep


def test_copies_and_the_unit_of_weights_change_nothing(planted):
    X, y, found = planted
    names = ["up", "down", "postcode"]
    twice = pd.concat([X[names]] * 2)
    again = pellucid.screen(twice, np.tile(y, 2), sample_weight=np.full(2 * ROWS, 0.3))
    told = [one.columns.set_index("column")["information"][names] for one in (found, again)]
    assert_allclose(*told)


@pytest.mark.parametrize(
    ("ordinary", "extra", "codes"),
    [
        (range(60), [-9, -8, -7], [-9, -8, -7]),
        (range(60), [-1] * 4, [-1]),
        (range(60), [-1], []),
        (range(18, 90), [998, 999], [998, 999]),
        (range(-40, 40), [-999], [-999]),
        (range(70, 130), [0], [0]),
        (range(99), [99] * 4, []),  # a cap is in its place
        (range(-3, 30), [], []),
        (range(2000), [9999.5], []),
        ([0, 5, 10], [-5], []),
    ],
)
def test_a_code_stands_apart(ordinary, extra, codes):
    values, rows = np.unique(np.array([*ordinary, *extra], float), return_counts=True)
    assert likely_codes(values, 10 * rows) == codes


def test_amounts_that_are_only_zero_together_are_no_duplicates(rng):
    has_any = rng.random(ROWS) < 0.05
    X = pd.DataFrame(rng.exponential(size=(ROWS, 2)) * has_any[:, None])
    assert pellucid.screen(X, X.sum(axis=1) + rng.normal(size=ROWS)).keep == [0, 1]


def test_what_makes_no_sense_is_refused(planted):
    X, y, found = planted
    for call, words in [
        (lambda: pellucid.screen(X, None), "needs the target"),
        (lambda: pellucid.screen(X, y, exposure="same", task="classification"), "for a quantity"),
        (lambda: pellucid.screen(X[["up"]], X["same"], task="regression"), "1 in every row"),
        (lambda: found.table("regoin"), "region"),
    ]:
        with pytest.raises(pellucid.PellucidError, match=words):
            call()


@pytest.mark.parametrize(("lowest", "codes"), [(2, {"late": [-2, -1]}), (-2, {})])
def test_negative_numbers_below_a_count_are_codes_if_they_break_its_trend(lowest, codes, rng):
    late = rng.choice(range(-2, 7), ROWS, p=[0.15, 0.15, 0.4] + [0.05] * 6)
    y = rng.random(ROWS) < expit(np.where(late == -2, lowest, late) / 2 - 1)
    assert pellucid.screen(pd.DataFrame({"late": late}), y).special_values == codes


@pytest.mark.filterwarnings("error")
def test_the_largest_numbers_are_screened_quietly(rng):
    X = pd.DataFrame({"a": rng.uniform(-1, 1, 200) * 1.7e308, "b": rng.normal(size=200)})
    assert pellucid.screen(X, X["b"] + rng.normal(size=200) > 0).keep == ["b"]
