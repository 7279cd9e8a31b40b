import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import psycopg
import pytest

import pellucid
from tests.cli.conftest import run  # noqa: F401
from tests.export import engines, warehouses

# Of mariadb, mysql and spark, which are too slow to start for every run.
WAREHOUSES = os.environ.get("PELLUCID_TEST_WAREHOUSES", "").split()
DATABASES = ["sqlite", "duckdb", "postgresql", *WAREHOUSES]


@pytest.fixture(autouse=True)
def unseen_levels_are_meant():
    warnings.filterwarnings("ignore", category=pellucid.UnseenLevelWarning)


@pytest.fixture(scope="session")
def postgresql():
    """A server of this process's own, which listens only on a socket in a private folder."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        pytest.skip("PostgreSQL's server is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    def call(program, *arguments):
        command = [Path(found[0]).with_name(program), "-D", f"{folder}/data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as folder:  # pytest's own is too long for a socket
        if user:
            shutil.chown(folder, user)
        call("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "tests")
        settings = f"-k {folder} -p 5432 -c listen_addresses= -c fsync=off -c jit=off"
        call("pg_ctl", "start", "-l", "log", "-o", f"{settings} -c timezone=Asia/Kolkata")
        try:
            place = {"host": folder, "port": 5432, "user": "tests", "dbname": "postgres"}
            with psycopg.connect(**place, autocommit=True) as connection:
                yield engines.PostgreSQL(connection)
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


def server_program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.fail(
        f"{name} is not installed"
    )


@pytest.fixture(scope="session")
def mariadb():
    with warehouses.mysql_server(server_program("mariadbd"), "--skip-grant-tables") as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with warehouses.mysql_server(server_program("mysqld"), "--mysqlx=OFF") as server:
        yield server


@pytest.fixture(scope="session")
def spark():
    with warehouses.spark_session() as session:
        yield session


@pytest.fixture(scope="session")
def sqlite():
    return engines.SQLite()


@pytest.fixture(scope="session")
def duckdb():
    return engines.DuckDB()


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    return engines.Python(tmp_path_factory.mktemp("python"))


@pytest.fixture(scope="session")
def javascript(node):
    return engines.JavaScript(node)


@pytest.fixture(scope="session")
def onnx():
    return engines.Onnx()


@pytest.fixture(params=DATABASES)
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[*DATABASES, "python", "javascript", "onnx"])
def engine(request):
    return request.getfixturevalue(request.param)
