"""Full disks, odd names, and a kernel cache that fails."""

import errno
import gzip
import os
import shutil
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from pellucid.cli.app import main
from pellucid.runtime import jit
from pellucid.runtime.writing import replacing
from tests.faults.damage import SAVED

resource = pytest.importorskip("resource")


@contextmanager
def full_disk():
    """No file can grow past 200 bytes. Python ignores SIGXFSZ, so a write gives an error."""
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


ROWS = str(SAVED / "synthetic_rows.csv")


@pytest.mark.parametrize(
    "command, name, more",
    [
        ("simplify", "new.json", []),
        *(("predict", name, [ROWS]) for name in ("p.csv", "p.csv.gz", "p.parquet")),
        ("report", "report.html", []),
        *(("export", name, []) for name in ("m.xlsx", "m.py", "m.onnx")),
        ("export", "m.sql", ["--table", "t"]),
    ],
)
def test_a_full_disk_gets_one_line_and_spoils_nothing(
    command, name, more, tmp_path, monkeypatch, capsys
):
    (out := tmp_path / name).write_text("old")
    arguments = [command, str(SAVED / "identity.json"), *more, "--out", str(out)]
    monkeypatch.setattr(sys, "argv", ["pellucid", *arguments])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("warnings.showwarning", None)  # so that what `main` sets is undone
    with pytest.raises(SystemExit, match="1"), full_disk():
        main()
    assert capsys.readouterr().err.endswith(f"Error: {out}: {os.strerror(errno.EFBIG)}.\n")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(out, "old")]


def test_a_file_is_written_under_its_own_name_however_long(tmp_path):
    with replacing(out := tmp_path / f"{'n' * 248}.csv.gz") as scratch, gzip.open(scratch, "w"):
        pass
    assert out.read_bytes()[10:].startswith(out.stem.encode() + b"\0")
    assert list(tmp_path.iterdir()) == [out]


def test_a_kernel_runs_whatever_befalls_its_cache(new_kernel, caplog):
    jit._say_unsaved.cache_clear()
    with full_disk():
        assert new_kernel()(21) == new_kernel()(21) == 42
    assert caplog.text.count("Set NUMBA_CACHE_DIR") == 1
    (first := new_kernel())(21)
    (again := new_kernel())(21)
    assert again.stats.cache_hits and not first.stats.cache_hits

    for file in (folder := Path(first.stats.cache_path)).iterdir():
        os.truncate(file, 30)
    assert new_kernel()(21) == (mended := new_kernel())(21) == 42
    assert mended.stats.cache_hits

    homeless = new_kernel()
    shutil.rmtree(folder)
    folder.touch()
    assert homeless(21) == 42


def test_a_file_that_holds_another_signature_is_not_run(new_kernel):
    (first := new_kernel())(21)
    first(0.25)
    whole, fraction = sorted(Path(first.stats.cache_path).glob("*.nbc"))
    shutil.copy(whole, fraction)
    assert new_kernel()(0.25) == 0.5


def test_a_change_to_a_neighbouring_file_outdates_the_cache(new_kernel, tmp_path):
    new_kernel()(21)
    (tmp_path / "helpers.py").write_text("STEP = 2")
    jit._digest.cache_clear()
    assert (later := new_kernel())(21) == 42 and not later.stats.cache_hits
