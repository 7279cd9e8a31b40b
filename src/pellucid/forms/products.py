"""A column that is derived from a table's: a line, a rule, or a product of those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.data.schema import Schema
from pellucid.forms.condition import Condition, Conjunction
from pellucid.forms.powers import Powers
from pellucid.runtime.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Product:
    """Zero where a condition fails, and else the product of the lines' distances, or one."""

    lines: tuple[Powers, ...] = ()
    conditions: tuple[Condition, ...] = ()

    def __mul__(self, other: "Product") -> "Product":
        return Product(self.lines + other.lines, self.conditions + other.conditions)

    def holds(self, schema: Schema, columns: Sequence[Array]) -> Array:
        return Conjunction(schema, self.conditions).holds(columns)

    def values(self, schema: Schema, columns: Sequence[Array]) -> Floats:
        """Lines must be unclipped. A gap or a special value has a distance of zero."""
        values = self.holds(schema, columns).astype(np.float64)
        for line in self.lines:
            values *= line.locate(columns[line.axis.feature])[1]
        return values
