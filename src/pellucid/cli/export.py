"""`pellucid export`: writes a saved model in the form that the file's name implies."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.options import flag, repeated
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.writing import replacing

_CODE = (".sql", ".py", ".js", ".mjs")
_SUFFIXES = (*_CODE, ".onnx", ".xlsx")


Dialect = Literal[
    "bigquery", "duckdb", "mysql", "postgresql", "snowflake", "spark", "sqlite", "sqlserver"
]


def export(
    model: options.ModelFile,
    out: Annotated[
        Path | None,
        flag("FILE", "A .sql, .py, .js, .mjs, .onnx or .xlsx file."),
    ] = None,
    table: Annotated[str | None, flag("NAME", "SQL: the table or view to score.")] = None,
    dialect: Annotated[
        Dialect | None, typer.Option(help="SQL: duckdb by default. For MariaDB, mysql.")
    ] = None,
    keep: Annotated[
        list[str] | None, repeated("COL", "SQL: a column to copy, such as an id.")
    ] = None,
    reasons: Annotated[
        int | None,
        flag("K", "SQL, Python and JavaScript: add each row's K strongest reasons.", min=0),
    ] = None,
    toward: options.Toward = None,
    reference: options.ReferenceFlag = None,
    at: options.Horizons = None,
    base: Annotated[
        list[str] | None,
        repeated(
            "COL=VALUE",
            "Workbook: show a shape relative to this value's bin. Or 'commonest', for all.",
        ),
    ] = None,
) -> None:
    """Write a saved model as SQL, Python, JavaScript, ONNX or a workbook.

    The name of --out chooses the form. Without it, SQL goes to standard output. SQL needs --table.
    """
    for_sql = options.given(table=table, dialect=dialect, keep=keep)
    for_code = options.given(reasons=reasons, toward=toward, reference=reference)
    suffix = out.suffix.lower() if out else ".sql"
    _check_flags(suffix, for_sql)
    if for_code and suffix not in _CODE:
        name = next(iter(for_code))
        raise ParameterError(f"--{name} is for SQL, Python or JavaScript, not a {suffix} file.")
    if base and suffix != ".xlsx":
        raise ParameterError(f"--base is for a workbook, not for a {suffix} file.")
    if at and suffix == ".xlsx":
        raise ParameterError("A workbook has the baseline at all times, so it takes no --at.")
    for_code |= options.given(times=at or None)
    destinations.check_outputs([out], [model])
    loaded = pellucid.load(model)
    if out and suffix == ".xlsx":
        loaded.to_excel(out, options.base_of(base, loaded.schema.names))
    elif suffix == ".onnx":
        _write(loaded.to_onnx(**for_code).SerializeToString(), out)
    else:
        spell = loaded.to_python if suffix == ".py" else loaded.to_javascript
        code = loaded.to_sql(**for_sql, **for_code) if for_sql else spell(**for_code)
        _write(code.encode(), out)


def _check_flags(suffix: str, for_sql: dict[str, Any]) -> None:
    if suffix not in _SUFFIXES:
        raise ParameterError(f"The name of --out must end in one of {', '.join(_SUFFIXES)}.")
    if suffix == ".sql" and "table" not in for_sql:
        raise ParameterError("SQL needs --table NAME. For another form, name a file with --out.")
    if suffix != ".sql" and for_sql:
        raise ParameterError(f"--{next(iter(for_sql))} is for SQL, not for a {suffix} file.")


def _write(content: bytes, out: Path | None) -> None:
    if out is None:
        sys.stdout.buffer.write(content)  # UTF-8, whatever the locale
        return
    with replacing(out) as scratch:
        scratch.write_bytes(content)
