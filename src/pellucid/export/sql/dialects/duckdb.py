"""DuckDB."""

import math
from typing import ClassVar

from pellucid.export.sql.dialects.base import FUNCTIONS, Dialect, without_idle_ends


class DuckDB(Dialect):
    title, advice = "DuckDB", ("For DuckDB.",)
    array_item = "('[{values}]'::DOUBLE[])[{number}]"
    functions: ClassVar = FUNCTIONS | {
        "remainder": "({0} % {1})",
        "seconds": "(epoch_us({0}) / 1e6)",
        "microseconds": "CAST({0} * 1e6 AS BIGINT)",
        "fail": "error({0} || coalesce(({1})::VARCHAR, 'NULL'))",
        "number text": r"regexp_replace(({0} + 0e0)::VARCHAR, '\.0$', '')",
        "time text": without_idle_ends("strftime({0}, '%Y-%m-%d %H:%M:%S.%f')"),
    }
    # By way of text, a float32 is the decimal that it prints as, and a DECIMAL is rounded once.
    readers: ClassVar = {
        "number": """nullif(CASE
  WHEN typeof({x}) SIMILAR TO '{printed}' THEN {x}::VARCHAR::DOUBLE
  ELSE {x}::DOUBLE
END, 'NaN')""",
        "printed": "FLOAT|DECIMAL.*",
        "exact printed": "DECIMAL.*",
        "duration": "epoch_us({x}::VARCHAR::INTERVAL) / 1e6",
        "text": '{x}::VARCHAR COLLATE "binary"',
        "double": "nullif({x}::VARCHAR::DOUBLE, 'NaN')",
        "exact double": "{number}",
        "level": r"""CASE
  WHEN typeof({x}) LIKE 'DECIMAL%' AND {x}::VARCHAR SIMILAR TO '-?\d+(\.0*)?'
  THEN split_part({x}::VARCHAR, '.', 1)
  WHEN typeof({x}) SIMILAR TO 'DOUBLE|FLOAT|DECIMAL.*'
  THEN {spelled}
  ELSE {code}
END""",
        "ends_in_zeros": r"{x}::VARCHAR SIMILAR TO '-?\d+\.0+'",
        "is_boolean": "typeof({x}) = 'BOOLEAN'",
        "time": """CASE
  WHEN typeof({x}) = 'TIMESTAMP_NS' THEN {x}::VARCHAR::TIMESTAMP
  WHEN {x} IS NULL OR typeof({x}) SIMILAR TO 'DATE|TIMESTAMP(_M?S)?' THEN {x}::TIMESTAMP
  ELSE {fail}
END""",
        "zoned_time": """CASE
  WHEN typeof({x}) = 'TIMESTAMPTZ_NS' THEN make_timestamp(epoch_us({x}::VARCHAR::TIMESTAMPTZ))
  WHEN {x} IS NULL OR typeof({x}) = 'TIMESTAMP WITH TIME ZONE'
  THEN make_timestamp(epoch_us({x}::TIMESTAMPTZ))
  ELSE {fail}
END""",
    }

    def beside_double(self, value: float, is_compared: bool) -> str:
        """Without an exponent it is a DECIMAL, which DuckDB 1.4 converts exactly only if short."""
        if math.isinf(value) or len(repr(value)) > 16:
            return self.double(value)
        return repr(value).removesuffix(".0" * is_compared)

    def folded(self, name: str) -> str | bytes:
        return name.encode().lower()
