"""What every estimator does with real input. A family joins as soon as it is registered."""

import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.base import is_classifier

import pellucid
from pellucid.estimators.families import FAMILIES

ADDITIVE = (pellucid.EBMClassifier, pellucid.EBMRegressor)  # whose models have a table of bins
SMOOTH = (pellucid.GAMClassifier, pellucid.GAMRegressor)  # whose numbers have curves, not cuts
STRAIGHT = (pellucid.LassoClassifier, pellucid.LassoRegressor)  # whose numbers have only a line
RULE_SUMS = (pellucid.RuleFitClassifier, pellucid.RuleFitRegressor)  # with a table of rules
COMPACT = (pellucid.CompactClassifier, pellucid.CompactRegressor)  # with a table, and round numbers
CHECKLIST = (pellucid.RiskScoreClassifier,)  # with a table of rules, for two classes only
RULES = (  # which have no validation of their own, and end in a default
    pellucid.OneRClassifier,
    pellucid.SequentialCoveringClassifier,
    pellucid.RipperClassifier,
    pellucid.BayesianRuleListClassifier,
)
QUICK = {  # by the start of a name. What is promised of input does not depend on a fit's length.
    "Bayesian": {"n_steps": 4000},
    "Boosting": {"n_estimators": 12, "learning_rate": 0.6},
    "Forest": {"n_estimators": 15},
    "RuleFit": {"n_estimators": 12},
}
ESTIMATORS = [kind for family in FAMILIES.values() for kind in family if kind is not None]


@dataclass
class Learner:
    """Lets one test serve classifiers and regressors, by learning a target of zeros and ones."""

    kind: type

    @property
    def learns_rules(self):
        return self.kind in RULES

    @property
    def is_smooth(self):
        return self.kind in SMOOTH + STRAIGHT

    @property
    def is_straight(self):
        """It can follow no step, wave or interaction, and so can memorise nothing."""
        return self.kind in STRAIGHT

    @property
    def rounding(self):
        """The share by which a round intercept may miss the total."""
        return 1e-4 if self.kind in COMPACT else 0

    @property
    def most_classes(self):
        return 2 if self.kind in CHECKLIST else np.inf

    def needs_classes(self, count):
        if count > self.most_classes:
            pytest.skip(f"{self.kind.__name__} takes only two classes")

    def takes(self, **options):
        """Those of the options that this learner has."""
        return {name: value for name, value in options.items() if name in self.kind().get_params()}

    def make(self, **options):
        if lacking := options.keys() - self.kind().get_params().keys():
            pytest.skip(f"{self.kind.__name__} does not take {sorted(lacking)}")
        quick = next((own for n, own in QUICK.items() if self.kind.__name__.startswith(n)), {})
        return self.kind(**quick | options)

    def fit(self, X, y, sample_weight=None, groups=None, eval_set=None, **options):
        y = np.asarray(y).astype(int)
        return self.make(**options).fit(X, y, sample_weight, groups, eval_set).model_

    @staticmethod
    def mean(model, X):
        return model.predict(X) if model.classes is None else model.predict_proba(X)[:, 1]

    def shown(self, model):
        """The printed conditions, or None for an ensemble, which prints none."""
        if self.kind in ADDITIVE + SMOOTH + STRAIGHT + RULE_SUMS + COMPACT + CHECKLIST:
            return model.table()["bin"].tolist()
        return None if "n_estimators" in model.record.parameters else model.rules()["rule"].tolist()

    def assert_shows(self, model, text):
        """A cut may be shown from either side."""
        shown = self.shown(model)
        assert shown is None or any(text in line.replace(">=", "<") for line in shown)

    def assert_learns(self, model, X, y):
        near = 0.35 if self.is_straight else 0.25  # the best line through 0, 0, 1, 1 is 0.3 off
        np.testing.assert_allclose(self.mean(model, X), np.asarray(y, float), atol=near)


@pytest.fixture(autouse=True)
def short_chains_need_not_converge():
    warnings.filterwarnings("ignore", "R-hat", pellucid.ConvergenceWarning)


def _over(kinds):
    return pytest.fixture(params=kinds, ids=lambda kind: kind.__name__)


@_over(ESTIMATORS)
def learner(request):
    return Learner(request.param)


@_over([kinds[at % 2] or kinds[0] for at, kinds in enumerate(FAMILIES.values())])
def each_family(request):
    """For what a family's classifier and regressor do by the same code. They take turns."""
    return Learner(request.param)


@_over(
    [
        pellucid.EBMClassifier,
        pellucid.GAMRegressor,
        pellucid.TreeRegressor,
        pellucid.RipperClassifier,
    ]
)
def each_form(request):
    """For what the data layer settles before any learner runs."""
    return Learner(request.param)


@_over(ADDITIVE + SMOOTH)
def additive(request):
    return Learner(request.param)


@_over([kind for kind in ESTIMATORS if is_classifier(kind())])
def classifier(request):
    return Learner(request.param)


@_over([kind for kind in ESTIMATORS if not is_classifier(kind())])
def regressor(request):
    return Learner(request.param)
