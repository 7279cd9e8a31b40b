"""What each command may import, as that is most of its time on a small table."""

import gc
import importlib
import subprocess
import sys

import pandas as pd
import pytest
import sklearn.utils.fixes

from pellucid.cli import imports

# The last is one of what numba imports in order to compile, which cached kernels do not need.
NOT_FOR_FITTING = (
    "matplotlib",
    "dask",
    "scipy.stats",
    "scipy.optimize",
    "sklearn.metrics",
    "numba.np.linalg",
)
NOT_FOR_SCORING = ("sklearn", "scipy.special", "scipy.linalg", "scipy.sparse", "pellucid.model")


def imported(*arguments):
    """The modules that a command imports in a process of its own, with their packages."""
    command = [sys.executable, "-X", "importtime", "-m", "pellucid", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    paths = [line.rpartition("|")[2].strip().split(".") for line in lines]
    return {".".join(path[: depth + 1]) for path in paths for depth in range(len(path))}


def test_help_imports_no_numerical_library():
    assert imported("fit", "--help") & {"typer", "numpy"} == {"typer"}


def test_fit_and_predict_import_only_what_they_need(run, rng):
    x = rng.normal(size=(300, 2))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x.sum(1) > rng.normal(size=300)})
    table.to_csv("rows.csv", index=False)
    fit = "fit", "rows.csv", "--target", "y"
    assert run(*fit).status == 0  # which fills the kernels' cache
    ours = imported(*fit)
    if hasattr(sklearn.utils.fixes, "line_search_wolfe1"):  # an old release imports it itself
        ours.remove("scipy.optimize")
    assert ours & {"sklearn", *NOT_FOR_FITTING} == {"sklearn"}
    scoring = imported("predict", "model.json", "rows.csv")
    assert scoring & {"pandas", *NOT_FOR_FITTING, *NOT_FOR_SCORING} == {"pandas"}


@pytest.mark.parametrize("is_asked_within", [False, True])
def test_a_module_that_is_put_off_loads_when_it_is_needed(monkeypatch, is_asked_within):
    monkeypatch.setattr(imports, "_PUT_OFF", "colorsys")
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with imports.importing():
        import colorsys

        assert "rgb_to_hsv" not in vars(colorsys)
        if is_asked_within:
            assert colorsys.rgb_to_hsv(1, 0, 0) == (0, 1, 1)
    assert ("colorsys" in sys.modules) == is_asked_within
    assert "rgb_to_hsv" in vars(importlib.import_module("colorsys"))
    assert gc.isenabled()
