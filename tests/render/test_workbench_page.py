"""What if and the editor, in a browser. tests/export/test_workbench.py holds them to Python."""

import json

import pandas as pd
import pytest

import pellucid
from tests.cli.conftest import run  # noqa: F401

CASE = {"age": 140, "utilisation": 0.9, "months_since_arrears": -7, "opened": "2021-05-06"}


def case_on(page, X):
    """The form's values, as a table."""
    row = {}
    for name in X:
        field = page.locator(f"#what-if label:has(span:text-is('{name}')) > :last-child")
        row[name] = field.evaluate("e => e.selectedOptions?.[0].text ?? e.value")
    return pd.DataFrame([row]).astype(X.select_dtypes(["number", "datetime"]).dtypes.to_dict())


def probability_text(model, case):
    return f"{model.predict_proba(case)[0, 1]:.1%}"


def test_a_typed_case_is_scored_flagged_and_never_stale(opened, fitted, tmp_path):
    model, X, _ = fitted["logit"]
    model.report(tmp_path / "report.html")
    page, X = opened(), X[model.schema.needed]
    assert case_on(page, X).merge(X.select_dtypes("number")).empty
    for name in CASE.keys() & set(X):
        page.locator("#what-if").get_by_label(name, exact=True).fill(str(CASE[name]))
    headline = page.inner_text("#what-if .headline")
    assert probability_text(model, case_on(page, X)) in headline
    assert headline.endswith("Outside the training range: age")
    page.locator("#what-if").get_by_label("age", exact=True).fill("4,5")
    assert page.inner_text("#what-if .headline") == "Correct age to see a prediction."
    assert not page.locator(".waterfall").count()
    page.click("text=Back to the typical case")
    assert page.locator(".waterfall").count() and not page.locator("[aria-invalid]").count()
    for slip in "0x5", "0o5", "0b1", "0,5", " ":
        page.locator("#editor").get_by_label("Effect", exact=True).fill(slip)
        page.click("#editor button:text-is('Set to it')")
        assert page.inner_text("#editor .warning").startswith("Not done. Type a number")


@pytest.mark.parametrize("width", [360, 1280])
def test_edits_by_keyboard_and_pointer_are_saved_as_shown(opened, fitted, run, tmp_path, width):  # noqa: F811
    model, X, _ = fitted["logit"]
    model.report(tmp_path / "report.html")
    page, X = opened(), X[model.schema.needed]
    page.set_viewport_size({"width": width, "height": 800})
    page.focus(".area")
    for key in [
        "Home",
        "ArrowRight",
        "Shift+End",
        "Shift+ArrowLeft",
        *["Tab"] * 3,
        "2",
        "Tab",
        "Tab",
        "Enter",
    ]:
        page.keyboard.press(key)
    page.fill("#editor li input", "<b>seen</b> in the files")
    size = page.locator(".area").bounding_box()["width"]
    ends = {"source_position": {"x": 5, "y": 90}, "target_position": {"x": size / 4, "y": 90}}
    page.drag_and_drop(".area", ".area", **ends)
    for action in "Merge", "Drop", "Undo", "Undo", "Redo":
        page.click(f"#editor button:text-is('{action}')")
    leaves = "dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert not page.evaluate(leaves) and page.locator("body.edited").count()
    with page.expect_download() as saving:
        page.click("#editor button.main")
    saving.value.save_as(edits := tmp_path / "edits.json")
    assert page.evaluate(leaves) and page.evaluate("document.documentElement.scrollWidth") <= width
    kinds = [one["type"] for one in json.loads(edits.read_text())]
    assert kinds == ["ShiftEffect", "SetEffect", "MergeBins"]
    model.save(tmp_path / "m.json")
    flags = ["--out", tmp_path / "new.json", "--note", "Agreed."]
    assert run("edit", tmp_path / "m.json", edits, *flags).status == 0
    edited, case = pellucid.load(tmp_path / "new.json"), case_on(page, X)
    notes = [one.note for one in edited.record.edits]
    assert notes == ["<b>seen</b> in the files Agreed.", "Agreed.", "Agreed."]
    old, new = (probability_text(one, case) for one in (model, edited))
    assert f"{new}\nwas {old}" in page.inner_text("#what-if .headline")
