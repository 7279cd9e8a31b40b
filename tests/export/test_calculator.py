"""Recalculates workbooks in LibreOffice, and reads back those whose cells were changed."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid.export.workbook import book
from pellucid.export.workbook.sheets import SheetCell, Style, write_sheets
from tests.random_models import OUTPUTS, assert_predict_alike, random_model, random_rows
from tests.readers import frame, read_workbook

pytestmark = pytest.mark.filterwarnings("ignore::pellucid.PellucidWarning")


@pytest.fixture
def sheets_of(monkeypatch):
    """A model's sheets by name, to change before they are written."""

    def sheets_of(model, **options):
        found = {}
        monkeypatch.setattr(
            book, "write_sheets", lambda own, _: found.update((s.name, s) for s in own)
        )
        model.to_excel("unwritten.xlsx", **options)
        return found

    return sheets_of


def as_typed(value):
    if pd.isna(value):
        return SheetCell(None)
    if isinstance(value, pd.Timestamp):
        value = value.tz_localize(None) - pd.Timestamp("1899-12-30")
    if isinstance(value, bool):
        return SheetCell(None, formula=f"{value}()".upper())
    return SheetCell(value / pd.Timedelta(days=1) if isinstance(value, pd.Timedelta) else value)


def fill_right(calculator, X):
    """Copy column B for each row, as a spreadsheet would, and type the rows in."""
    inputs = [str(line[0].value).removesuffix(" (in days)") for line in calculator.lines if line]
    for line, name in zip(filter(None, calculator.lines), inputs, strict=True):
        cell = line.pop()
        for letter, (_, row) in zip("BCDEFGHIJKLMNOPQRSTUVWXYZ", X.iterrows(), strict=False):
            formula = cell.formula and re.sub(r"(?<!\$)B\$", f"{letter}$", cell.formula)
            is_input = cell.style.name.endswith("INPUT")
            line.append(as_typed(row[name]) if is_input else replace(cell, formula=formula))


def change_scores(sheets, rng):
    for sheet in (one for one in sheets.values() if not one.is_locked and one.name != "Risk table"):
        for line in sheet.lines:
            for at, cell in enumerate(line):
                if cell.style in (Style.SCORE, Style.POINTS, Style.AMOUNT) and not cell.formula:
                    line[at] = replace(cell, value=cell.value + rng.choice([0, 0, 1]))


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_the_calculator_and_table_model_follow_changed_numbers(sheets_of, rng, tmp_path):
    X, models = random_rows(25, to_the_last_bit=False), {}
    for seed, kind in enumerate(OUTPUTS):
        sheets = sheets_of(model := random_model(seed, kind))
        fill_right(sheets["Calculator"], X)
        change_scores(sheets, rng)
        write_sheets(list(sheets.values()), path := tmp_path / f"{kind}.xlsx")
        models[path.name] = pellucid.table_model(path)
        assert not np.allclose(models[path.name].predict_score(X), model.predict_score(X))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved"]
    subprocess.run([*command, *models], cwd=tmp_path, check=True, capture_output=True, timeout=300)
    for name, model in models.items():
        assert_predict_alike(pellucid.table_model(tmp_path / "saved" / name), model, X)
        lines = {
            line[0]: line[1:] for line in read_workbook(tmp_path / "saved" / name)["Calculator"]
        }
        if model.classes is None:
            found = [own for title, own in lines.items() if title.startswith(("predi", "quantile"))]
            assert_allclose(np.squeeze(found).T, model.predict(X), 1e-9, 1e-9, err_msg=name)
        else:
            found = [lines[f"probability: {label}"] for label in model.classes]
            assert_allclose(np.transpose(found), model.predict_proba(X), atol=1e-9, err_msg=name)
            assert lines["prediction"] == list(map(str, model.predict(X)))


def test_a_changed_number_is_an_edit_and_any_other_change_is_refused(fitted, sheets_of, tmp_path):
    model, X, _ = fitted["log"]
    sheets = sheets_of(model, base="commonest")

    def read_with(sheet, row, column, value):
        lines = [list(line) for line in sheets[sheet].lines]
        lines[row][column] = SheetCell(value)
        changed = sheets | {sheet: replace(sheets[sheet], lines=lines)}
        write_sheets(list(changed.values()), tmp_path / "tariff.xlsx")
        return pellucid.table_model(tmp_path / "tariff.xlsx")

    dearer = read_with("Rating table", 1, 2, 1.1 * sheets["Rating table"].lines[1][2].value)
    assert_allclose(dearer.predict(X), 1.1 * model.predict(X))
    assert dearer.record.edits[0].words.startswith("Changed 1 number in the workbook tariff.xlsx")
    pd.testing.assert_frame_equal(dearer.table()[1:], model.table()[1:])
    for change, message in [
        (("Rating table", 2, 1, "age < 99"), "cell B3 of the sheet 'Rating table' was"),
        (("Rating table", 2, 2, "1,5"), "cell C3 .* should hold a number"),
        (("Bounds", 1, 9, 5.0), "should only copy 'Rating table'!C2"),
    ]:
        with pytest.raises(pellucid.DataError, match=message):
            read_with(*change)


def test_an_engine_can_score_from_the_bounds_and_the_risk_table(tmp_path):
    lines = {"factor": ["x", "", "", "", ""], "band": ["<=1", "(1, 2)", "2+", "-7", "missing"]}
    card = pellucid.table_model(pd.DataFrame(lines | {"points": range(5)}), points=2, odds=1, pdo=1)
    card.to_excel(tmp_path / "card.xlsx")
    sheets = read_workbook(tmp_path / "card.xlsx")
    assert [line[2:7] + line[9:] for line in sheets["Bounds"][2:]] == [
        ["missing", "", "", "", "", 4],
        ["value", -7, -7, "yes", "yes", 3],
        ["range", "", 1, "", "yes", 0],
        ["range", 1, 2, "no", "no", 1],
        ["range", 2, "", "yes", "", 2],
    ]
    risks = frame(sheets["Risk table"])["risk of y = 1"]
    assert_allclose(risks, 1 / (1 + 2.0 ** np.arange(-2, 3)))
