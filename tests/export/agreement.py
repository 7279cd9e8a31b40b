"""Rows on and next to a model's cuts, and the check that an export scores them as it does."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from pellucid.data.schema import Kind, level_text
from pellucid.forms.fitted import rule_conditions, special_values
from pellucid.forms.rules import Rules

FINITE = ("mysql", "sqlserver")  # which have no infinity
EXTREMES = [np.inf, -np.inf, 1.7e308, -1.7e308, 5e-324, -5e-324, 0.0]


def cuts_of(form, at):
    cuts = [end for one in rule_conditions(form, at) for end in one.interval or ()]
    for tree in getattr(form, "trees", ()):
        cuts += tree.threshold[tree.feature == at].tolist()
    for term in getattr(form, "terms", ()):
        cuts += [
            cut for axis in getattr(term, "axes", ()) if axis.feature == at for cut in axis.cuts
        ]
        for basis in getattr(term, "bases", ()):
            cuts += (basis.cycle or ()) if basis.axis.feature == at else ()
    cuts = np.unique([*cuts, *special_values(form, at)])
    return cuts[np.isfinite(cuts)]


def awkward_values(fitted, at, column):
    feature = fitted.schema.features[at]
    if at == fitted.schema.exposure:
        return pd.Series([0.0, 1e-200, 1e200])
    if feature.kind.has_levels:
        is_text = isinstance((*feature.levels, column.dropna().iloc[0])[0], str)
        unseen = [] if feature.kind is Kind.BOOLEAN else ["new" if is_text else 99]
        return pd.Series(
            [*feature.levels, *unseen, None], dtype=column.dtype if not unseen else None
        )
    cuts = cuts_of(fitted.form, at)
    if feature.kind is Kind.NUMERIC:
        cycles = [
            b.cycle
            for t in getattr(fitted.form, "terms", ())
            for b in getattr(t, "bases", ())
            if b.axis.feature == at and b.cycle
        ]
        far = [np.inf, -np.inf, -5e-324, -1234.5, 98765.4321] if cycles else EXTREMES
        return pd.Series(
            [*cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf), *far, np.nan]
        )
    ticks = (np.rint(cuts * 1e6).astype(np.int64)[:, None] + [-1, 0, 1]).ravel()
    times = pd.Series([*ticks, np.iinfo(np.int64).min]).to_numpy().view(f"{column.dtype.kind}8[us]")
    times = pd.Series(times)
    return times.dt.tz_localize("UTC").dt.tz_convert(column.dt.tz) if feature.zoned else times


def awkward_rows(model, X, least=120):
    """Every awkward value of each column, among as many ordinary ones, in random company."""
    rng, fitted = np.random.default_rng(0), model._fitted
    awkward = {
        name: awkward_values(fitted, at, X[name]) for at, name in enumerate(model.schema.names)
    }
    count = max(least, *map(len, awkward.values()))
    columns = {}
    for name, values in awkward.items():
        ordinary = X[name].astype(values.dtype) if X[name].dtype == "category" else X[name]
        parts = [
            values.iloc[np.arange(count) % len(values)],
            ordinary.iloc[rng.integers(len(X), size=2 * count)],
        ]
        columns[name] = pd.concat(parts).iloc[rng.permutation(3 * count)].reset_index(drop=True)
    return pd.DataFrame(columns)


def expected(model, X):
    with np.errstate(over="ignore"):
        columns = {"prediction": model.predict(X)}
    if model.quantiles:
        names = [f"percentile_{100 * one:g}".replace(".", "_") for one in model.quantiles]
        columns = dict(zip(names, columns["prediction"].T, strict=True))
    if model.classes is not None:
        names = [f"probability_{level_text(label)}" for label in model.classes.tolist()]
        columns |= zip(names, model.predict_proba(X).T, strict=True)
    if model._fitted.output.points is not None:
        columns["points"] = model.predict_score(X)[:, 0].astype(int)
    if isinstance(model._fitted.form, Rules):
        columns["rule"] = model.explain(X).fired
    return pd.DataFrame(columns)


def storable(engine, X):
    return X.replace([np.inf, -np.inf], [1e300, -1e300]) if engine.name in FINITE else X


def assert_agrees(engine, model, X):
    """A relative bound on every probability is an absolute one on the log-odds."""
    X = storable(engine, X)
    if engine.name in FINITE and model.classes is None and not model.quantiles:
        X = X[np.isfinite(expected(model, X)["prediction"].to_numpy())]
    found, wanted = engine.run(model, X), expected(model, X)
    assert list(found) == list(wanted)
    for name, column in wanted.items():
        if name.startswith("probability_") or (model.classes is None and name != "rule"):
            assert found[name].dtype == float
            assert_allclose(found[name], column, rtol=1e-10, atol=1e-300, err_msg=name)
        else:
            assert found[name].tolist() == column.tolist(), name
    return found
