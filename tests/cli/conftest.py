import sys
import warnings
from typing import NamedTuple

import pytest

from pellucid.cli.app import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pellucid", *map(str, arguments)])
        with warnings.catch_warnings(action="default"), pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        said = [line for line in err.splitlines(True) if line.startswith(("Error", "Warning"))]
        return Run(stopped.value.code or 0, out, err if "Traceback" in err else "".join(said))

    return run
