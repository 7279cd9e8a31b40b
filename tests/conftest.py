import gc
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import pellucid
from tests.node import Node

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


def pytest_collection_finish():
    """Or a fifteenth of the run goes to searching the imports and the tests for garbage."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def one_thread_for_the_peers():
    """Their threads spin while they wait, which is ruinous beside another test process."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def one_seed_for_the_peers():
    """Those without a `random_state` draw from NumPy's global generator."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def public_tables():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the folder of public tables, ../shared/data, is absent")
    return folder


@pytest.fixture(scope="session")
def loans_file():
    return ROOT / "examples" / "synthetic_loans.csv"


@pytest.fixture(scope="session")
def loans(loans_file):
    X = pd.read_csv(loans_file, parse_dates=["opened"]).head(2000)
    return X, X.pop("defaulted")


@pytest.fixture(scope="session")
def fitted(loans):
    """A model for each link, with the rows that it was fitted on."""
    X, y = loans
    rng = np.random.default_rng(0)
    options = {
        "special_values": {"months_since_arrears": [-7]},
        "interactions": [("utilisation", "home_owner"), ("income", "purpose")],
        "max_bins": 16,
    }
    exposed = X.assign(years=rng.uniform(0.2, 2, len(X)))
    claims = pd.Series(rng.poisson(exposed["years"] * (0.3 + X["utilisation"])), name="claims")
    grade = y.where(X["age"] < 50, "senior")
    counts = pellucid.EBMRegressor(objective="poisson", exposure="years", **options)
    fits = {
        "logit": (pellucid.EBMClassifier(**options), X, y),
        "softmax": (pellucid.EBMClassifier(**options), X, grade),
        "identity": (pellucid.EBMRegressor(**options), X, X["age"] + 20 * (y == "yes")),
        "log": (counts, exposed, claims),
    }
    return {link: (one.fit(X, y).model_, X, y) for link, (one, X, y) in fits.items()}


@pytest.fixture(params=["logit", "softmax", "identity", "log"])
def each_link(request, fitted):
    return fitted[request.param]


@pytest.fixture(scope="session")
def node():
    if (program := shutil.which("node")) is None:
        pytest.skip("JavaScript is tested on Node, which is not on the PATH")
    with Node(program) as running:
        yield running


@pytest.fixture
def reloaded(tmp_path):
    """A model after saving and loading, which must read just as it did."""

    def reloaded(model):
        model.save(tmp_path / "reloaded.json")
        loaded = pellucid.load(tmp_path / "reloaded.json")
        assert (str(loaded), loaded.record) == (str(model), model.record)
        return loaded

    return reloaded


@pytest.fixture(scope="session")
def additive(fitted, loans):
    """Models of one output, with every kind of term."""
    X, y = loans
    codes = {"special_values": {"months_since_arrears": [-7]}}
    learners = {
        "gam": pellucid.GAMClassifier(interactions=[("age", "utilisation")], **codes),
        "lasso": pellucid.LassoClassifier(alpha=0.002, **codes),
        "rulefit": pellucid.RuleFitClassifier(max_rules=8, **codes),
    }
    return {"ebm": fitted["logit"][0]} | {n: one.fit(X, y).model_ for n, one in learners.items()}
