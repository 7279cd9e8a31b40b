"""Runs an export on the real engine. Each `run` gives a frame with a line for each row of `X`."""

import json
import pickle
import sqlite3
import subprocess
import sys

import duckdb
import numpy as np
import onnx
import pandas as pd
import pyarrow as pa
import pytest

from tests.node import NodeError

ROW = "row id"


def plain_values(column):
    """Python's own types, with None for a gap."""
    values = column.astype(object).where(column.notna(), None).tolist()
    plain = {pd.Timestamp: pd.Timestamp.to_pydatetime, pd.Timedelta: pd.Timedelta.to_pytimedelta}
    return [plain.get(type(value), lambda same: same)(value) for value in values]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    quoted = staticmethod(quoted)

    def execute(self, sql):
        return self.connection.execute(sql)

    def run(self, model, X, **options):
        self.load("rows", X.assign(**{ROW: np.arange(len(X))}))
        found = self.query(model.to_sql(table="rows", dialect=self.name, keep=[ROW], **options))
        return found.set_index(ROW).sort_index().reset_index(drop=True)

    def query(self, sql):
        cursor = self.execute(sql)
        return pd.DataFrame(cursor.fetchall(), columns=[one[0] for one in cursor.description])

    def store(self, kind, literals):
        """A table `typed` of an id and a column `x` of this type."""
        self.create("typed", ["id INTEGER", f"x {kind}"])
        rows = ", ".join(f"({at}, {value})" for at, value in enumerate(literals))
        self.execute(f"INSERT INTO typed VALUES {rows}")

    def create(self, table, columns):
        self.execute(f"DROP TABLE IF EXISTS {self.quoted(table)}")
        self.execute(f"CREATE TABLE {self.quoted(table)} ({', '.join(columns)})")


class SQLite(Database):
    name, error = "sqlite", sqlite3.Error

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def load(self, table, X):
        self.create(table, map(quoted, X))
        rows = zip(*(self.stored(X[name]) for name in X), strict=True)
        slots = ", ".join("?" * X.shape[1])
        self.connection.executemany(f"INSERT INTO {quoted(table)} VALUES ({slots})", rows)

    @staticmethod
    def stored(column):
        if column.dtype == np.float32:
            return [float(str(value)) for value in column.to_numpy()]
        change = {"M": str, "m": lambda value: value.total_seconds()}.get(column.dtype.kind)
        return [change(one) if change and one is not None else one for one in plain_values(column)]


class DuckDB(Database):
    name, error = "duckdb", duckdb.Error

    def __init__(self):
        self.connection = duckdb.connect(
            config={"threads": 1, "autoinstall_known_extensions": False}
        )

    def load(self, table, X):
        self.connection.register("given", pa.Table.from_pandas(X, preserve_index=False))
        self.connection.execute(f"CREATE OR REPLACE TABLE {quoted(table)} AS FROM given")


class PostgreSQL(Database):
    name = "postgresql"

    def __init__(self, connection):
        self.connection, self.error = connection, connection.Error

    def load(self, table, X):
        self.create(table, [f"{quoted(name)} {self.type_of(X[name])}" for name in X])
        with self.connection.cursor().copy(f"COPY {quoted(table)} FROM STDIN") as copy:
            for row in zip(*(plain_values(X[name]) for name in X), strict=True):
                copy.write_row(row)

    @staticmethod
    def type_of(column):
        if column.dtype == np.float32:
            return "real"
        time = "timestamptz" if getattr(column.dtype, "tz", None) else "timestamp"
        types = {"f": "float8", "i": "bigint", "b": "boolean", "M": time, "m": "interval"}
        return types.get(column.dtype.kind, "text")


class Python:
    name, error = "python", subprocess.CalledProcessError
    SCRIPT = (
        "import json, pickle, runpy, sys; predict = runpy.run_path(sys.argv[1])['predict']; "
        "print(json.dumps([predict(row) for row in pickle.load(sys.stdin.buffer)]))"
    )

    def __init__(self, folder):
        self.path = folder / "exported.py"

    def run(self, model, X, **options):
        self.path.write_text(model.to_python(**options), "utf-8")
        columns = [
            SQLite.stored(c) if c.dtype == np.float32 else plain_values(c) for _, c in X.items()
        ]
        rows = [dict(zip(X, row, strict=True)) for row in zip(*columns, strict=True)]
        command = [sys.executable, "-I", "-S", "-c", self.SCRIPT, self.path]
        done = subprocess.run(command, input=pickle.dumps(rows), stdout=subprocess.PIPE, check=True)
        return pd.DataFrame(json.loads(done.stdout))


class JavaScript:
    name, error = "javascript", NodeError

    def __init__(self, node):
        self.node = node

    def run(self, model, X, **options):
        columns = [map(self.stored, SQLite.stored(column)) for _, column in X.items()]
        rows = [dict(zip(map(str, X), row, strict=True)) for row in zip(*columns, strict=True)]
        found = self.node.call(model.to_javascript(**options), "predict", [[row] for row in rows])
        # JavaScript has one kind of number.
        floats = ("probability_", "percentile_", "survival_")
        floats += ("prediction",) * (model.classes is None)
        found = pd.DataFrame(found)
        return found.astype({name: float for name in found if name.startswith(floats)})

    @staticmethod
    def stored(value):
        return value if isinstance(value, str | int | float | None) else str(value)


class Onnx:
    name = "onnx"

    def run(self, model, X, **options):
        exported = model.to_onnx(**options)
        onnx.checker.check_model(exported, full_check=True)
        onnxruntime = pytest.importorskip("onnxruntime")  # which comes late to a new Python
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(
            exported.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        feed = {one.name: self.tensor(X[one.name], one.type) for one in session.get_inputs()}
        names = [one.name for one in session.get_outputs()]
        return pd.DataFrame(dict(zip(names, session.run(None, feed), strict=True)))

    @staticmethod
    def tensor(column, kind):
        if kind == "tensor(string)":
            return np.array(
                ["" if one is None else str(one) for one in plain_values(column)], object
            )
        if column.dtype.kind in "Mm":
            micros = column.dt.as_unit("us").array.asi8
            return np.where(column.isna(), np.nan, micros / 1e6)
        return np.array(SQLite.stored(column), float)
