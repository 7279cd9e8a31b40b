import pandas as pd

import pellucid
from pellucid import Rule, Where


def test_the_panel_follows_the_case_and_the_limits(opened, tmp_path):
    X = pd.DataFrame({"x": list(range(20)) * 6, "<b>kind": ["<i>a"] * 80 + ["b"] * 40})
    y = ((X["x"] >= 15) & (X["<b>kind"] == "<i>a")).map({True: "yes", False: "no"})
    rule = Rule([Where("x", at_least=15), Where("<b>kind", among=["<i>a"])], then="yes")
    pellucid.rule_model([rule], X, y).report(tmp_path / "report.html")
    page = opened()
    page.set_default_timeout(10_000)
    case, panel = page.locator("#what-if .asked"), page.locator("#counterfactual")

    def answer():
        panel.get_by_text("Searching").wait_for(state="detached")
        return panel.locator("td").all_inner_texts() or panel.locator(".answer").inner_text()

    case.get_by_label("x", exact=True).fill("3")
    case.get_by_label("<b>kind").select_option("b")
    assert answer() == ["x", "3", "15", "<b>kind", "b", "<i>a"]
    panel.locator("summary").click()
    panel.locator("details select").first.select_option("only fall")
    assert answer().startswith("No allowed change")
    panel.locator("details select").first.select_option("only rise")
    panel.get_by_role("button").click()
    assert case.get_by_label("x", exact=True).input_value() == "15"
    assert "yes" in case.locator("strong").all_inner_texts()
