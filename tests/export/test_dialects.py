"""The dialects whose engines do not run here, as sqlglot understands them.

It parses each query whole, and translates all but the first stage for DuckDB. That checks the
grammar, the literals, the lists and the arithmetic, but not how the engine reads a column.
"""

import re
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

import pellucid
from pellucid.cli.export import Dialect
from pellucid.data.schema import Feature, Kind
from pellucid.export.sql.dialects import DIALECTS
from pellucid.forms.axes import Intervals
from pellucid.losses.links import Link
from tests.export.agreement import assert_agrees
from tests.export.built import additive, counting, forest, steps, tree_over
from tests.export.conftest import WAREHOUSES
from tests.export.engines import ROW, DuckDB
from tests.export.test_size import grid
from tests.export.zoo import specimen

PARSED = ["bigquery", "mysql", "snowflake", "spark", "sqlserver"]
UNRUN = ["bigquery", "snowflake", "sqlserver"]


def parsed(model, dialect, **options):
    sql = model.to_sql(table="rows", dialect=dialect, **options)
    return sqlglot.parse_one(sql, read=dialect.replace("sqlserver", "tsql"))


class Translated(DuckDB):
    def __init__(self, name):
        super().__init__()
        self.name = name

    def run(self, model, X):
        self.load("rows", X.assign(**{ROW: np.arange(len(X))}))
        query = parsed(model, self.name, keep=ROW)
        own = model.to_sql(table="rows", keep=ROW)
        inputs = own[own.index("WITH inputs AS") : own.index("), stage_1")] + ") FROM inputs"
        read = self.connection.sql(inputs)
        end = " || '|'" * (self.name == "sqlserver")
        columns = [
            f"{self.quoted(name)}{end * (kind == 'VARCHAR')} AS {self.quoted(name)}"
            for name, kind in zip(read.columns, read.types, strict=True)
        ]
        self.execute(f"CREATE OR REPLACE TABLE read AS SELECT {', '.join(columns)} FROM ({inputs})")
        query.ctes[0].set("this", sqlglot.parse_one("SELECT * FROM read"))
        found = self.query(query.transform(self.as_meant).sql("duckdb", comments=False))
        return found.set_index(ROW).sort_index().reset_index(drop=True)

    def as_meant(self, node):
        """What sqlglot leaves to mean something else in DuckDB."""
        if isinstance(node, exp.DataType) and node.this == exp.DataType.Type.FLOAT:
            return exp.DataType.build("DOUBLE")
        if isinstance(node, exp.Literal) and node.is_number and self.name == "bigquery":
            return exp.Literal.number(re.sub(r"^(\d+\.\d+)$", r"\1e0", node.this))
        if isinstance(node, exp.Round) and node.args.get("truncate"):
            return exp.Anonymous(this="trunc", expressions=[node.this.transform(self.as_meant)])
        if isinstance(node, exp.Anonymous) and node.name == "nchar":
            return exp.func("chr", *node.expressions)
        return node


@pytest.fixture(scope="module", params=UNRUN)
def translated(request):
    return Translated(request.param)


def test_the_command_offers_every_dialect():
    assert list(get_args(Dialect)) == list(DIALECTS)


@pytest.mark.parametrize(
    "name",
    ["rules-vote", *["EBMClassifier-three", "GAMRegressor-counts", "scorecard"] * bool(WAREHOUSES)],
)
def test_a_translation_scores_as_its_model(translated, name):
    model, X = specimen(name)
    assert_agrees(translated, model, X[~np.isinf(X["hour"])])  # a stand-in is too far to wrap


def test_a_translation_keeps_lists_and_text(translated, rng):
    levels = ("it's", "back\\", "a\nb", "a ", "a", "é", "${x}", "\\'")
    model = counting(Feature("x", Kind.CATEGORICAL, levels))
    assert_agrees(translated, model, pd.DataFrame({"x": [*levels, "A", None]}))
    table = grid(rng, Intervals(0, np.arange(1.0, 3)), Intervals(1, np.arange(1.0, 130)))
    model, X = additive("xy", [table]), pd.DataFrame({"x": 1.0, "y": np.arange(130.0)})
    assert translated.run(model, X)["prediction"].tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("dialect", PARSED)
def test_every_reader_parses(dialect):
    features = [
        *(Feature(kind.name, kind) for kind in (Kind.NUMERIC, Kind.DATE, Kind.DURATION)),
        Feature("zoned", Kind.DATE, zoned=True),
        Feature("flag", Kind.BOOLEAN, (False, True)),
        Feature("mixed", Kind.CATEGORICAL, (1, 2.5, "True")),
        Feature("day", Kind.CATEGORICAL, ("2024-01-31",)),
    ]
    for feature in features:
        query = parsed(counting(feature), dialect)
        assert {one.name for one in query.ctes[0].find_all(exp.Column)} >= {feature.name}


def test_sql_server_gets_no_case_deeper_than_ten_and_no_bare_boolean():
    deep = forest([tree_over(2**11, lambda low, high: (low + high) // 2)])
    sql = deep.to_sql(table="t", dialect="sqlserver")
    depths = np.cumsum([1 if word == "CASE" else -1 for word in re.findall(r"CASE|END\b", sql)])
    assert 8 < depths.max() <= 10
    model = additive("x", [steps(0, [1], [-1, 1])], link=Link.LOGIT, classes=[False, True])
    assert not re.search("TRUE|FALSE", model.to_sql(table="t", dialect="sqlserver"))


@pytest.mark.parametrize(
    ("dialect", "name", "label", "message"),
    [
        ("bigquery", "x", "2.5", "can be named 'probability_2.5'"),
        ("bigquery", "a`b", "b", "can be named"),
        ("mysql", "x ", "b", "can be named"),
        ("mysql", "x", "b" * 53, "over 64 characters"),
        ("spark", "${env:HOME}", "b", "can be named"),
        ("sqlserver", "x", "a ", "for one"),
    ],
)
def test_a_name_that_an_engine_cannot_hold_is_refused(dialect, name, label, message):
    model = additive([name], [steps(0, [1], [0, 1])], link=Link.LOGIT, classes=["a", label])
    with pytest.raises(pellucid.ParameterError, match=message):
        model.to_sql(table="t", dialect=dialect)
