"""Reads the formulas under `plus` back into a piecewise polynomial."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pellucid.forms.axes import Axis
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Piecewise, constants
from pellucid.runtime.arrays import Floats
from pellucid.runtime.errors import DataError
from pellucid.workflows.tariffs.bands import NUMBER, VALUE, Value, value_of


class Factor(NamedTuple):
    """((column - origin) / unit) ^ power"""

    side: int
    origin: Value
    unit: float
    power: int


Formula = list[tuple[float, list[Factor]]]  # a sum of products, each with its coefficient


def formula(text: str, names: Sequence[str]) -> Formula:
    name = "|".join(map(re.escape, names))
    factor = re.compile(
        rf" \* (\()?\((?P<name>{name}) (?P<sign>[-+]) (?P<origin>{VALUE})\)"
        rf"(?(1) / (?P<unit>{VALUE})\))(?:\^(?P<power>[123]))?"
    )
    products: Formula = []
    rest = text.strip()
    while rest:
        start = re.match(rf" ?([-+] {'?' * (not products)}){'?' * (not products)}({NUMBER})", rest)
        factors, rest = [], rest[start.end() :] if start else rest
        while found := factor.match(rest):
            origin = value_of("-" * (found["sign"] == "+") + found["origin"].lstrip("+"))
            unit, power = value_of(found["unit"] or "1").number, int(found["power"] or 1)
            factors.append(Factor(names.index(found["name"]), origin, unit, power))
            rest = rest[found.end() :]
        if not start or not 0 < len(factors) == len({one.side for one in factors}):
            raise DataError(f"the formula {text!r} is not written as table() writes them")
        products.append((float(start[2]) * (-1 if "-" in (start[1] or "") else 1), factors))
    return products


def cycle(text: str, names: Sequence[str]) -> tuple[int, Value, Value] | None:
    """The side and the ends that a line such as "first wraps hour into [0, 24)" gives."""
    found = re.fullmatch(rf"(?s)first wraps (.+) into \[({VALUE}), ({VALUE})\)", text)
    if not found or found[1] not in names:
        return None
    return names.index(found[1]), value_of(found[2]), value_of(found[3])


def piecewise(
    axes: Sequence[Axis],
    scores: Floats,
    formulas: dict[tuple[int, ...], Formula],
    cycles: dict[int, tuple[float, float]],
) -> Piecewise:
    """`formulas` are by cell and output."""
    bases = tuple(_basis(side, axis, formulas, cycles.get(side)) for side, axis in enumerate(axes))
    powers = [basis.degree + 1 for basis in bases]
    coefficients = np.zeros((*scores.shape[:-1], *powers, scores.shape[-1]))
    constants(coefficients, len(axes))[...] = scores
    for (*cell, output), products in formulas.items():
        for coefficient, factors in products:
            own = {one.side: one.power for one in factors}
            coefficients[*cell, *(own.get(side, 0) for side in range(len(axes))), output] += (
                coefficient
            )
    return Piecewise(bases, coefficients)


def _basis(
    side: int,
    axis: Axis,
    formulas: dict[tuple[int, ...], Formula],
    ends: tuple[float, float] | None,
) -> Powers:
    found = [
        (cell[side], one)
        for cell, products in formulas.items()
        for _, factors in products
        for one in factors
        if one.side == side
    ]
    if not found and ends is None:
        return Powers(axis)
    origins, unit = {at: one.origin.number for at, one in found}, found[0][1].unit if found else 1.0
    for at, one in found:
        if (
            at >= axis.n_regular
            or (one.origin.number, one.unit) != (origins[at], unit)
            or not 0 < unit < math.inf
        ):
            raise DataError("its formulas need a range, one origin in each bin, and one unit")
    degree = max((one.power for _, one in found), default=1)
    # A level piece names no origin, and any would do. Its edge is near its values.
    edges = getattr(axis, "cuts", np.empty(0)).tolist() or [0.0]
    every = [origins.get(at, edges[max(at - 1, 0)]) for at in range(axis.n_regular)]
    return Powers(axis, degree, np.array(every), unit, ends)
