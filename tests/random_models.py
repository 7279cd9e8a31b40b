"""Sums of terms drawn at random, with awkward names and levels, and rows beside their cuts."""

import math

import numpy as np
import pandas as pd

import pellucid
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals, LevelGroups
from pellucid.forms.condition import Condition, Conjunction
from pellucid.forms.fitted import Fitted, Record
from pellucid.forms.output import Output, Points
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Piecewise, RuleTerm, Table, offsets_of
from pellucid.losses.classes import LogLoss, MultinomialLoss
from pellucid.losses.deviances import Gamma, Poisson, SquaredError
from pellucid.losses.ordinal import Ordinal
from pellucid.losses.robust import Quantiles

DAY = 86_400.0
LEVELS = ("a", "A", "a*", "?", "18-24", "other", "missing", "x and y", "=1+1", "007", "7", "é, ü")
LEVELS += ('5" nail', " padded ", "it's", "NA", "TRUE", "{b}")
# Each column, with the values from which its cuts or levels are drawn.
COLUMNS = [
    (Feature("amount", Kind.NUMERIC), [-2.5, 0.0, 2e-9, 0.1 + 0.2, math.nextafter(3, 4), 7.25]),
    (Feature("count", Kind.NUMERIC, span=(0, 9), whole=True), [1.0, 2.0, 3.0, 6.0]),
    (Feature("=R & D", Kind.NUMERIC, span=(0, 9), whole=True), [0.5, 1.5, 2.5, 5.5]),
    (Feature("opened", Kind.DATE), [-40 * DAY, 9 * DAY, 20.25 * DAY, 31 * DAY + 1e-6]),
    (Feature("seen at", Kind.DATE, zoned=True), [19_000 * DAY, 19_003.5 * DAY]),
    (Feature("wait", Kind.DURATION), [-3_600.0, 90.5, 2 * DAY]),
    (Feature("terms and größe", Kind.CATEGORICAL), LEVELS),
    (Feature("grade", Kind.CATEGORICAL), (1, 2, 10, 2.5)),
    (Feature("owner", Kind.BOOLEAN), (False, True)),
]
OUTPUTS = {
    "amount": Output(SquaredError(), "y"),
    "counts": Output(Poisson(), "claims"),
    "severity": Output(Gamma()),
    "two": Output(LogLoss(), "y", np.array(["no", "yes"], object)),
    "three": Output(MultinomialLoss(3), "y", np.array([1, 5, 10])),
    "points": Output(LogLoss(), "y", np.array([0, 1]), 0.5, Points(600, -20 / math.log(2))),
    "quantiles": Output(Quantiles((0.1, 0.5, 0.9))),
    "grades": Output(Ordinal((-1.5, 0.0)), "y", np.array(["low", "middle", "high"], object)),
}


def _some(rng, values, least=0):
    chosen = rng.permutation(len(values))[: rng.integers(least, len(values) + 1)]
    return [values[at] for at in sorted(chosen)]


def _axis(rng, at, feature, values):
    if feature.kind.has_levels:
        groups = rng.integers(4, size=len(feature.levels))
        return LevelGroups(at, np.unique(groups, return_inverse=True)[1])
    return Intervals(at, np.array(_some(rng, values)), tuple(_some(rng, [-7.0, 2.0])))


def _basis(rng, axis, feature, values):
    if feature.kind.has_levels:
        return Powers(axis)
    unit = float(rng.choice([4, 10])) * (1 if feature.kind is Kind.NUMERIC else 10 * DAY)
    cycle = (-3.0, 8.0) if feature.name == "amount" and rng.random() < 0.3 else None
    return Powers(axis, int(rng.integers(1, 4)), rng.choice(values, axis.n_regular), unit, cycle)


def _condition(rng, axis):
    bins = axis.conditions()
    one, missing = bins[rng.integers(len(bins) - 1)], bool(rng.integers(2))
    is_open = bool(one.levels) and bool(rng.integers(2))
    return Condition(**vars(one) | {"missing": missing or one.missing, "unseen": is_open})


def random_model(seed, kind, has_cycles=True):
    rng, output = np.random.default_rng(seed), OUTPUTS[kind]
    columns = [COLUMNS[at] for at in rng.permutation(len(COLUMNS))[:6]]
    features = [
        Feature(one.name, one.kind, tuple(_some(rng, own, 2))) if one.kind.has_levels else one
        for one, own in columns
    ]
    outputs, given = (
        output.loss.outputs,
        [Feature(name, Kind.NUMERIC) for name in ("years", "prior")],
    )
    exposure, offset = 6 if kind == "counts" else None, 7 if kind in ("severity", "two") else None
    schema = Schema((*features, *given), exposure=exposure, offset=offset)

    def scores(*shape, source=rng):
        drawn = source.normal(0, 0.3, (*shape, outputs))
        return drawn if output.points is None else (100 * drawn).round()

    terms = []
    for places in [[0], [1], [2], [3], [4], [0, 1], [3, 2]]:
        axes = tuple(_axis(rng, at, features[at], columns[at][1]) for at in places)
        bases = tuple(_basis(rng, a, features[a.feature], columns[a.feature][1]) for a in axes)
        shape, powers = [axis.n_bins for axis in axes], [basis.degree + 1 for basis in bases]
        is_curve = max(powers) > 1 and output.points is None and rng.random() < 0.4
        if is_curve and (has_cycles or not any(basis.cycle for basis in bases)):
            terms.append(Piecewise(bases, scores(*shape, *powers)))
        else:
            terms.append(Table(axes, scores(*shape)))
    for places in [[5], [5, 0, 2]]:
        axes = [_axis(rng, at, features[at], columns[at][1]) for at in places]
        rule = Conjunction(schema, tuple(_condition(rng, axis) for axis in axes))
        terms.append(RuleTerm(rule, scores(2)))
    own = np.random.default_rng(np.append(seed, 3))
    axes = tuple(_axis(own, at, features[at], columns[at][1]) for at in (2, 0, 4))
    terms.insert(7, Table(axes, scores(*(axis.n_bins for axis in axes), source=own)))
    terms += offsets_of(schema)
    form = Additive(scores() + 600 * (kind == "points"), tuple(terms))
    return pellucid.Model(Fitted(schema, form, output, Record("Built", 0, {})))


def random_rows(count, to_the_last_bit=True):
    """A spreadsheet compares only 15 digits, and so cannot tell a cut from the float beside it."""
    rng, columns = np.random.default_rng(0), {}
    for feature, values in COLUMNS:
        if feature.kind.has_levels:
            new = {Kind.BOOLEAN: []}.get(feature.kind, ["ab" if values is LEVELS else 99])
            column = pd.Series([*values, *new, None], dtype=object)
        elif feature.kind is Kind.NUMERIC:
            near = np.nextafter(values, -np.inf) if to_the_last_bit else [3]
            values = values if to_the_last_bit else [v for v in values if v == float(f"{v:.15g}")]
            column = pd.Series([*values, *near, *np.add(values, 0.3), -7, 2, -4, 12, np.nan])
        else:
            ticks = np.rint(np.multiply(values, 1e6)).astype(np.int64)
            ticks = [*ticks, *ticks - 1] if to_the_last_bit else ticks // 1000 * 1000
            ticks = np.array([*ticks, *np.add(ticks, 7_200_000_000), np.iinfo(np.int64).min])
            column = pd.Series(ticks.view("M8[us]" if feature.kind is Kind.DATE else "m8[us]"))
            column = column.dt.tz_localize("UTC") if feature.zoned else column
        order = rng.permutation(max(count, len(column)))[:count] % len(column)
        columns[feature.name] = column.iloc[order].reset_index(drop=True)
    return pd.DataFrame(columns).assign(
        years=rng.uniform(0.1, 2, count), prior=rng.normal(size=count)
    )


def assert_predict_alike(found, wanted, X):
    np.testing.assert_allclose(found.predict_score(X), wanted.predict_score(X), 1e-9, 1e-9)
    if wanted.classes is None:
        np.testing.assert_allclose(found.predict(X), wanted.predict(X), 1e-9, 1e-9)
    else:
        np.testing.assert_allclose(found.predict_proba(X), wanted.predict_proba(X), atol=1e-9)
        assert found.predict(X).tolist() == wanted.predict(X).tolist()
