"""Exports of a model of the time to an event give its survival."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from examples.make_cohort import cohort
from pellucid.export.workbook.sheets import write_sheets
from tests.export.agreement import awkward_rows
from tests.export.test_calculator import fill_right, sheets_of  # noqa: F401

ROWS = cohort()
X, Y = ROWS[["age", "dose", "site"]], ROWS[["time", "event"]]


@pytest.fixture(scope="module", params=["lines", "card", "tree"])
def model(request):
    if request.param == "tree":
        return pellucid.TreeRegressor(objective="cox", max_leaf_nodes=5).fit(X, Y).model_
    strata = "site" if request.param == "lines" else None
    found = pellucid.LassoRegressor(objective="cox", strata=strata, alpha=0).fit(X, Y).model_
    return found if strata else found.simplify(max_bins=4).scorecard()


@pytest.mark.filterwarnings("ignore::pellucid.OutOfRangeWarning")
def test_engines_agree(engine, model):
    """The second stratum's follow-up ends before the last time."""
    rows, times = awkward_rows(model, X, 20).replace([np.inf, -np.inf], np.nan), [0, 2.5, 35]
    rows = rows[(rows[["age", "dose"]].fillna(0).abs() < 1000).all(axis=1)]
    found = engine.run(model, rows, times=times)
    assert_allclose(found["prediction"], model.predict(rows), rtol=1e-10)
    chances = found[["survival_0", "survival_2_5", "survival_35"]].astype(float)
    assert_allclose(chances, model.predict_survival(rows, times), rtol=1e-9, atol=1e-300)


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
@pytest.mark.filterwarnings("ignore::pellucid.OutOfRangeWarning")
def test_the_calculator_agrees(sheets_of, tmp_path):  # noqa: F811
    fit = pellucid.LassoRegressor(objective="cox", strata="site", alpha=0).fit(X, Y)
    card, times = fit.model_.simplify(max_bins=4).scorecard(), [0, 2.5, 7, 29, 35, 38] * 3
    sheets = sheets_of(card)
    fill_right(sheets["Calculator"], rows := X[:18].assign(time=times))
    write_sheets([sheets.pop("Calculator"), *sheets.values()], path := tmp_path / "card.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--convert-to", "xlsx", "--outdir", tmp_path / "done", path]
    subprocess.run(command, check=True, capture_output=True)
    found = pd.read_excel(tmp_path / "done" / path.name, index_col=0, engine="calamine")
    wanted = card.predict_survival(rows, times).diagonal()
    assert np.isnan(wanted).any()
    assert_allclose(found.loc["chance of lasting"].astype(float), wanted, rtol=1e-9)
    assert_allclose(pellucid.table_model(path).predict(rows), card.predict(rows))
