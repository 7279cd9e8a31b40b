"""Spark SQL, with or without ANSI mode, in any session's time zone."""

import re
from typing import ClassVar

from pellucid.export.sql.dialects.base import FUNCTIONS, UNPRINTABLE, Backslashed, without_idle_ends

_EPOCH = "TIMESTAMP_NTZ '1970-01-01'"
_MICROSECONDS = "CAST(CAST(TIME AS DECIMAL(20, 6)) * 1000000 AS BIGINT)"


class Spark(Backslashed):
    title, advice, quotes = "Spark", ("For Spark 3.4 or later.",), ("`", "`")
    timestamp = "TIMESTAMP_NTZ '{}'"
    array_item = "element_at(from_json('[{values}]', 'array<double>'), {number})"
    most_stages = 80  # its analyzer stops after 100 passes, and takes one a stage and some more
    # It writes out in place a column that is used once, until a long sum overflows its stack.
    subtotal = "nanvl({0}, {0})"
    # It puts a setting's value for ${name} anywhere in a query, before it is parsed.
    unfit_name = re.compile(r"\0|\$\{")
    coded, character = re.compile(f"([{UNPRINTABLE}]|\\$(?={{))"), r"'\u{:04x}'"
    functions: ClassVar = FUNCTIONS | {
        "remainder": "({0} % {1})",
        "seconds": f"({_MICROSECONDS.replace('TIME', '{0} - ' + _EPOCH)} / 1e6)",
        "microseconds": "CAST(round({0} * 1e6) AS BIGINT)",
        "fail": "raise_error({0} || coalesce(CAST({1} AS STRING), 'NULL'))",
        "number text": (
            "CASE WHEN abs({0}) < 1e16 AND {0} = rint({0}) THEN CAST(CAST({0} AS BIGINT) AS STRING)"
            " ELSE replace(CAST({0} AS STRING), 'Infinity', 'inf') END"
        ),
        "time text": without_idle_ends("date_format({0}, 'yyyy-MM-dd HH:mm:ss.SSSSSS')"),
    }
    readers: ClassVar = {
        "text": "CAST({x} AS STRING)",
        # Adding zero turns -0.0 into 0.0, which a long IN would tell apart.
        "number": """nanvl(CASE
  WHEN {x} IS NULL THEN NULL
  WHEN typeof({x}) RLIKE '^(date|time|interval)' OR try_cast({x} AS DOUBLE) IS NULL
  THEN {fail}
  ELSE {double} + 0e0
END, NULL)""",
        "is_number": "typeof({x}) RLIKE '^(float|double|decimal)'",
        "double": "if(typeof({x}) = 'float', CAST({text} AS DOUBLE), CAST({x} AS DOUBLE))",
        "exact double": "CAST({x} AS DOUBLE)",
        "stored": "CAST({x} AS DOUBLE)",
        "is_whole": "{stored} = rint({stored})",
        "is_nan": "{text} = 'NaN'",
        "ends_in_zeros": "{text} RLIKE '^-?[0-9]+[.]0+$'",
        "digits": "CAST(CAST({text} AS DECIMAL(38, 0)) AS STRING)",
        "is_boolean": "typeof({x}) = 'boolean'",
        # A cast counts an interval in its smallest unit.
        "duration": """CASE
  WHEN {x} IS NULL OR typeof({x}) RLIKE 'int$|^(float|double|decimal)|second$' THEN {micros}
  WHEN typeof({x}) LIKE '%minute' THEN {micros} * 60
  WHEN typeof({x}) LIKE '%hour' THEN {micros} * 3600
  WHEN typeof({x}) LIKE '%day' THEN {micros} * 86400
  ELSE {fail}
END / 1e6""",
        "micros": _MICROSECONDS.replace("TIME", "{x}"),
        "time": """CASE
  WHEN {x} IS NULL OR typeof({x}) RLIKE '^(date|timestamp)' THEN CAST({x} AS TIMESTAMP_NTZ)
  ELSE {fail}
END""",
        "zoned_time": """CASE
  WHEN {x} IS NULL OR typeof({x}) = 'timestamp'
  THEN EPOCH + unix_micros(CAST({x} AS TIMESTAMP_LTZ)) * INTERVAL '0.000001' SECOND
  ELSE {fail}
END""".replace("EPOCH", _EPOCH),
    }

    def comment(self, text: str) -> str:
        """After a backslash, a comment would go on to the next line."""
        return super().comment(text.replace("${", "$ {") + "." * text.endswith("\\"))
