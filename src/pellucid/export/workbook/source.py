"""The hidden sheet that holds a workbook's model file, so that nothing is lost on the way back."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.export.workbook.sheets import Sheet, SheetCell
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.inspection.shown import shifted
from pellucid.runtime.errors import DataError
from pellucid.runtime.limits import MAX_MODEL_BYTES
from pellucid.storage import file
from pellucid.wording.conditions import worded_schema

SOURCE = "Model file"
_CHARACTERS = 30_000  # in a cell


def source_sheet(fitted: Fitted, shown: Fitted) -> Sheet:
    """Beside the model, it keeps what the sheets moved from each term into the intercept."""
    pairs = zip(fitted.form.learned_terms.values(), shown.form.learned_terms.values(), strict=True)
    shifts = [(a.scores - b.scores).reshape(-1, a.scores.shape[-1])[0].tolist() for a, b in pairs]
    content = json.dumps(shifts).encode() + b"\n" + file.to_bytes(fitted)
    text = base64.b64encode(zlib.compress(content)).decode()
    cells = (text[start : start + _CHARACTERS] for start in range(0, len(text), _CHARACTERS))
    return Sheet(SOURCE, [[SheetCell(one)] for one in cells], is_locked=True, is_hidden=True)


def read_source(rows: Sequence[Sequence[Any]]) -> tuple[Fitted, Fitted]:
    """The model, and the model as the sheets showed it."""
    try:
        packed = base64.b64decode("".join(row[0] for row in rows))
        start, _, rest = zlib.decompressobj().decompress(packed, MAX_MODEL_BYTES).partition(b"\n")
        shifts = np.array(json.loads(start), float)
    except (TypeError, ValueError, zlib.error):
        raise DataError(f"the hidden sheet {SOURCE!r} is damaged.") from None
    fitted = file.from_bytes(rest, f"The hidden sheet {SOURCE!r}")
    form = additive_form(fitted, "table of bins")
    if shifts.size != len(form.learned) * len(form.intercept):
        raise DataError(f"the hidden sheet {SOURCE!r} is damaged.")
    form = shifted(form, dict(zip(form.learned_terms.values(), shifts, strict=False)))
    return fitted, replace(fitted, schema=worded_schema(fitted), form=form)
