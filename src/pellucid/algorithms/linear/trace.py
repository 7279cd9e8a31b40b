"""What is kept of a path once its rows are gone."""

from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.linear.path import Path
from pellucid.forms.fitted import Validation
from pellucid.forms.products import Product
from pellucid.runtime.arrays import Floats


@dataclass(frozen=True, eq=False)
class Trace:
    alphas: Floats
    chosen: int
    losses: Floats | None
    validation: Validation | None
    products: list[Product]  # all that are in the model at some penalty
    coefficients: Floats  # (alphas, products, outputs), for a unit of each product
    deviation: Floats  # of each product


def trace_of(path: Path, renamed: dict[int, Product] | None = None) -> Trace:
    """`renamed` has simpler products for some of the sources, by their ids."""
    candidates = path.candidates
    used = 1 + np.flatnonzero(path.coefficients[:, 1:].any(axis=(0, 2)))
    sources = [candidates.sources[column - 1] for column in used]
    return Trace(
        path.alphas,
        path.chosen,
        path.losses,
        path.validation,
        [(renamed or {}).get(id(source)) or source.product for source in sources],
        path.coefficients[:, used] / candidates.divisor[used, None],
        (candidates.deviation * candidates.divisor)[used],
    )
