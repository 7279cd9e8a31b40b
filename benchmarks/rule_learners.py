"""Our rule learners and their peers. Each fits a table, and reports on a test table."""

import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import pellucid
from benchmarks.tables import Table
from pellucid.estimators import bayesian_list

WEKA = Path("/usr/share/java/weka.jar")  # where Debian's weka package puts it
PEER_STEPS = 50_000  # of each of imodels' three chains, which is its default


@dataclass(frozen=True)
class Result:
    error: float
    rules: int
    seconds: float


@dataclass(frozen=True)
class Sampling:
    loss: float
    steps_per_second: float


def ours(estimator, train: Table, test: Table) -> Result:
    start = time.process_time()
    model = estimator.set_params(n_jobs=1).fit(train.X, train.y).model_
    seconds = time.process_time() - start
    return Result(np.mean(model.predict(test.X) != test.y), model.complexity().rules, seconds)


def wittgenstein(train: Table, test: Table) -> Result:
    from wittgenstein import RIPPER

    rare, start = train.y.value_counts().idxmin(), time.process_time()
    peer = RIPPER(random_state=0)
    peer.fit(train.X, train.y, pos_class=rare)
    seconds = time.process_time() - start
    error = np.mean(np.array(peer.predict(test.X)) != (test.y == rare))
    return Result(error, len(peer.ruleset_.rules), seconds)


def jrip(train: Table, test: Table) -> Result:
    """Timed by Weka's own clock, which leaves out starting Java and reading the files."""
    both = pd.concat([one.X.assign(_class=one.y.astype(str)) for one in (train, test)])
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("train.arff", "test.arff")]
        for file, rows in zip(files, (slice(len(train.y)), slice(len(train.y), None)), strict=True):
            file.write_text(_arff(both, rows))
        command = [
            "java",
            "-cp",
            WEKA,
            "weka.classifiers.rules.JRip",
            "-t",
            files[0],
            "-T",
            files[1],
        ]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    wrong = int(re.findall(r"Incorrectly Classified Instances +(\d+)", printed)[-1])
    rules = int(re.search(r"Number of Rules : (\d+)", printed)[1]) - 1
    return Result(
        wrong / len(test.y), rules, float(re.search(r"build model: ([\d.]+)", printed)[1])
    )


def _arff(frame: pd.DataFrame, rows: slice) -> str:
    header, columns = ["@relation table"], {}
    for at, (_, column) in enumerate(frame.items()):
        kind, columns[at] = "numeric", column.to_numpy()
        if column.dtype.kind not in "iuf":
            codes, levels = pd.factorize(column, sort=True)
            kind = "{" + ",".join(map(str, range(len(levels)))) + "}"
            columns[at] = pd.arrays.IntegerArray(codes, codes < 0)
        header.append(f"@attribute c{at} {kind}")
    body = pd.DataFrame(columns)[rows].to_csv(header=False, index=False, na_rep="?")
    return "\n".join([*header, "@data", body])


def binned(train: Table, test: Table) -> tuple[Table, Table]:
    """The same 0/1 columns for both Bayesian learners: quartiles and levels."""
    coder = pellucid.Discretizer(strategy="quantile", n_bins=4, encode="onehot").fit(train.X)
    return tuple(Table(np.asarray(coder.transform(t.X), int), t.y, t.task) for t in (train, test))


def our_lists(train: Table, test: Table) -> Sampling:
    estimator = pellucid.BayesianRuleListClassifier(n_jobs=1)
    steps = estimator.n_chains * estimator.n_steps
    return _sampled(estimator, bayesian_list, "sample_lists", steps, train, test)


def imodels_lists(train: Table, test: Table, steps: int = PEER_STEPS) -> Sampling:
    from imodels.rule_list.bayesian_rule_list import bayesian_rule_list as module

    peer = module.BayesianRuleListClassifier(max_iter=steps, random_state=0)
    return _sampled(peer, module, "run_bdl_multichain_serial", peer.n_chains * steps, train, test)


def _sampled(estimator, module, sampler: str, steps: int, train: Table, test: Table) -> Sampling:
    """Only the named function is timed, so that mining counts for neither side."""
    original, seconds = getattr(module, sampler), []

    def timed(*arguments, **options):
        start = time.process_time()
        result = original(*arguments, **options)
        seconds.append(time.process_time() - start)
        return result

    setattr(module, sampler, timed)
    try:
        estimator.fit(train.X, train.y)
    finally:
        setattr(module, sampler, original)
    return Sampling(log_loss(test.y, estimator.predict_proba(test.X)), steps / seconds[0])
