"""A file's cells as text, before anything is known of headers or types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pellucid.data.files.limits import check_width

Record = tuple[int, Sequence[str]]  # the line on which a row starts, and its cells

HEAD_ROWS = 200  # enough to find the separator and the header
_BATCH_ROWS = 20_000


@dataclass(frozen=True)
class Grid:
    """Rows padded with nulls to one width."""

    cells: pa.Table
    lines: NDArray[np.int64]
    widths: NDArray[np.int64]  # cells in each row before padding
    unit: str = "line"  # what messages call a row

    @classmethod
    def from_records(cls, records: Iterable[Record], unit: str = "line") -> "Grid":
        """Batches keep only a few rows at a time as Python strings."""
        records, parts = iter(records), []
        while batch := list(islice(records, _BATCH_ROWS)):
            lines, rows = zip(*batch, strict=True)
            widths = np.array([len(row) for row in rows])
            check_width(widths.max())
            columns = zip_longest(*(row or [""] for row in rows))
            cells = pa.table({str(i): pa.array(c, pa.string()) for i, c in enumerate(columns)})
            parts.append(cls(cells, np.array(lines), widths, unit))
        return cls.stacked(parts)

    @classmethod
    def stacked(cls, parts: Sequence["Grid"]) -> "Grid":
        return cls(
            pa.concat_tables([part.cells for part in parts], promote_options="default"),
            np.concatenate([part.lines for part in parts]),
            np.concatenate([part.widths for part in parts]),
            parts[0].unit,
        )

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, start: int, stop: int) -> list[list[str]]:
        """A few rows, trimmed, with "" for a blank."""
        columns = (column.to_pylist() for column in self.cells[start:stop].columns)
        return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]

    def select(self, rows: slice | NDArray[np.bool_]) -> "Grid":
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.filter(rows)
        return Grid(cells, self.lines[rows], self.widths[rows], self.unit)

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"
