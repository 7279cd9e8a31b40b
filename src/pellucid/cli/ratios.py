"""`pellucid ratios`: a saved model's odds ratios or rate ratios, with their intervals."""

from functools import partial
from pathlib import Path
from typing import Annotated

from pellucid.cli import destinations, options
from pellucid.cli.options import flag, repeated

_USAGE = "--between takes COL=FROM..TO"


def ratios(
    model: options.ModelFile,
    base: Annotated[
        list[str] | None,
        repeated("COL=VALUE", "Compare against this value, and not the commonest."),
    ] = None,
    between: Annotated[
        list[str] | None, repeated("COL=FROM..TO", "Compare only these two values of a column.")
    ] = None,
    level: options.Level = 0.95,
    plot: Annotated[Path | None, flag("FILE", "Draw a forest plot as PNG, SVG or PDF.")] = None,
    table: Annotated[Path | None, flag("FILE", "Write the ratios as CSV, TSV or Parquet.")] = None,
) -> None:
    """Print a saved model's odds ratios or rate ratios, or draw them.

    By default each level is compared with the commonest, and a curve's upper quartile with its
    lower.
    """
    destinations.check_outputs([plot, table], [model])
    destinations.check_picture_name(plot)
    destinations.check_table_name(table)
    from pellucid.cli.outputs import write_frames, write_picture
    from pellucid.inspection.ratios import ratios
    from pellucid.render.charts.ratios import ratio_chart
    from pellucid.render.text.layout import aligned, visible
    from pellucid.storage.file import load

    fitted = load(model)
    names = fitted.schema.names
    pairs = options.pairs_by_column(between, names, _USAGE) or None
    found = ratios(fitted, options.base_of(base, names), pairs, level)
    chart = ratio_chart(fitted, found, level)
    if plot:
        from pellucid.render.charts.figure import draw

        write_picture(partial(draw, chart), plot, chart.size)
    if table:
        write_frames([found], table)
    if not (plot or table):
        lines = [list(chart.table), *chart.table.to_numpy().tolist()]
        body = aligned(lines, [title in ("ratio", "interval") for title in lines[0]])
        print("\n".join(map(visible, ["; ".join([chart.title, *chart.notes]), *body])))
