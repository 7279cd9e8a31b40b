"""`pellucid combine`: the product of saved models, as one rating table."""

from pathlib import Path
from typing import Annotated

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.options import argument, flag
from pellucid.cli.terminal import print_result


def combine(
    models: Annotated[
        list[Path], argument("MODEL...", "Two or more saved models with a log link.")
    ],
    out: options.NewModel,
    target: Annotated[str | None, flag("COL", "The column that the product predicts.")] = None,
    tweedie_power: Annotated[
        float | None,
        flag(
            "POWER",
            "Of the deviance that judges the product. By default 1.5, unless the models share an "
            "objective.",
        ),
    ] = None,
) -> None:
    """Multiply saved models, such as a frequency and a severity, into one."""
    destinations.check_outputs([out], models)
    product = pellucid.combine(
        *map(pellucid.load, models), tweedie_power=tweedie_power, target=target
    )
    product.save(out)
    print_result(product, out)
