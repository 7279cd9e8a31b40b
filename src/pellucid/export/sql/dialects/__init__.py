"""A file for each engine: its literals, its functions, its limits, and how it reads a column.

A translator such as sqlglot converts grammar but not meaning. It would leave 0.1 a decimal, leave
levels to a collation that ignores case, and drop a time's microseconds for MySQL.
"""

from collections.abc import Mapping

from pellucid.export.sql.dialects.base import Dialect
from pellucid.export.sql.dialects.bigquery import BigQuery
from pellucid.export.sql.dialects.duckdb import DuckDB
from pellucid.export.sql.dialects.mysql import MySQL
from pellucid.export.sql.dialects.postgresql import PostgreSQL
from pellucid.export.sql.dialects.snowflake import Snowflake
from pellucid.export.sql.dialects.spark import Spark
from pellucid.export.sql.dialects.sqlite import SQLite
from pellucid.export.sql.dialects.sqlserver import SQLServer

DIALECTS: Mapping[str, Dialect] = {
    kind.__name__.lower(): kind()
    for kind in (BigQuery, DuckDB, MySQL, PostgreSQL, Snowflake, Spark, SQLite, SQLServer)
}
