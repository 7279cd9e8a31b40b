"""The baseline hazard of a time to an event, as a sheet of periods that each have one hazard."""

from collections.abc import Iterator

from pellucid.data.schema import level_text
from pellucid.export.workbook.sheets import Sheet, SheetCell, Style, address, header
from pellucid.forms.fitted import Fitted, survival_tree
from pellucid.forms.hazard import HazardCurve
from pellucid.wording.names import stratum_text

BASELINE = "Baseline hazard"
_STRATUM, _TITLES = "stratum", ("from", "to", "cumulative", "hazard")
_INSTANT = 1e-13  # of its time: a period that a spreadsheet could not tell from none


def baseline_sheet(fitted: Fitted) -> Sheet | None:
    if fitted.output.hazard is None or not fitted.output.hazard.curves:
        return None
    at, lines = fitted.schema.strata, []
    for curve in fitted.output.hazard.curves:
        levels = [] if at is None else [*map(level_text, fitted.schema.features[at].levels), None]
        stratum = [SheetCell(levels[curve.stratum])] if levels else []
        if survival_tree(fitted):
            stratum = [SheetCell(stratum_text(fitted, curve.stratum))]
        for period in _periods(curve):
            lines.append([*(SheetCell(one, Style.NUMBER) for one in period), *stratum])
    titles = [header(one, Style.NUMBER) for one in _TITLES]
    titles += [header(_STRATUM, Style.PLAIN)] * (at is not None)
    titles += [header("leaf", Style.PLAIN)] * bool(survival_tree(fitted))
    return Sheet(BASELINE, [titles, *lines], (1, 0), least_width=14, is_locked=True)


def _periods(curve: HazardCurve) -> Iterator[tuple[float, float, float, float]]:
    """A period lacks its end, so the last time has a line of its own."""
    start, so_far = curve.times[0], 0.0
    for time, cumulative in zip(curve.times, curve.cumulative, strict=True):
        if time - start > _INSTANT * time:
            yield start, time, so_far, (cumulative - so_far) / (time - start)
        start, so_far = time, cumulative
    yield start, start, so_far, 0.0


def baseline_cells(sheet: Sheet) -> list[str]:
    """The address of each of its columns."""
    last = len(sheet.lines) - 1
    return [address(BASELINE, 1, at, (last, at)) for at in range(len(sheet.lines[0]))]


def survival_steps(fitted: Fitted) -> list[str]:
    at, hazard = fitted.schema.strata, fitted.output.hazard
    if hazard is None or not hazard.curves:
        return []
    own = "" if at is None else f" for the row's {fitted.schema.names[at]}"
    own += " for the row's leaf" * bool(survival_tree(fitted))
    return [
        f"For a time t{' in days' * hazard.in_days}, take the line{own} on the sheet {BASELINE} "
        "whose period holds t. The baseline is its cumulative + hazard * (t - from).",
        "The chance of lasting beyond t is EXP(-baseline * hazard ratio). Where no line holds t, "
        "it is unknown.",
    ]
