"""The table from a total of points to its risk."""

from typing import Any

import pandas as pd

from pellucid.forms.fitted import Fitted, is_checklist
from pellucid.inspection.risk_table import risk_sign, risk_table
from pellucid.render.text.layout import aligned, percent, rounded
from pellucid.wording.names import event_name, side_text


def risk_lines(fitted: Fitted, at: float | None = None) -> list[str]:
    cells = risk_cells(risk_table(fitted, at=at))
    lines = [list(cells), *cells.to_numpy().tolist()]
    table = aligned(lines, [True] * cells.shape[1])
    return [*table, risk_words(fitted, at), *(count_notes(fitted) if at is None else ())]


def risk_cells(table: pd.DataFrame) -> pd.DataFrame:
    """As text, without the columns that would say nothing."""
    is_weighted = "rows" in table and ((table["rows"] - table["weight"]).abs() >= 0.5).any()
    cells = pd.DataFrame([_cells(line, is_weighted) for line in table.itertuples()]).fillna("")
    for at, name in enumerate(table.filter(regex="^probability_"), 2):
        cells.insert(at, name, table[name].clip(1e-6, 1 - 1e-6).map(percent).to_numpy())
    return cells.loc[:, (cells != "").any()]


def _cells(line: Any, is_weighted: bool) -> dict[str, str]:
    cells = {"total": str(line.total), "risk": percent(min(max(line.risk, 1e-6), 1 - 1e-6))}
    if hasattr(line, "stratum"):
        return {"stratum": line.stratum} | cells
    if pd.isna(getattr(line, "rows", None)):
        return cells
    cells |= {"rows": f"{line.rows:,}", "weight": rounded(line.weight) if is_weighted else ""}
    if pd.notna(line.events):
        cells |= {"events": rounded(line.events), "observed": percent(line.observed)}
        cells["95% interval"] = f"{percent(line.lower)} to {percent(line.upper)}"
    is_band = line.counted_to > line.total
    return cells | {"counted together": f"{line.total} to {line.counted_to}" if is_band else ""}


def risk_words(fitted: Fitted, at: float | None = None) -> str:
    if at is not None:
        return f"Risks are of {event_name(fitted.output)}, by time {at:.10g}."
    return f"Risks are of {side_text(fitted.output, risk_sign(fitted))}."


def count_notes(fitted: Fitted) -> list[str]:
    """What a reader must know of the counts on the record."""
    if (totals := fitted.record.totals) is None and is_checklist(fitted):
        return [
            "Edits outdated the counts by total. counted_on(X, y) renews them, and",
            "recalibrate(X, y, slope=True) fits the risks to the new points.",
        ]
    if totals is None:
        return ["No rows were counted by total. counted_on(X, y) counts the training rows."]
    if totals.events is None:
        return ["Events are withheld, as they could tell of a few rows. Use risk_table(X, y)."]
    return ["Counts and intervals are of the training rows, which flatter a model chosen on them."]
