"""Each library as a function that fits on one thread and returns its predict function.

Whatever a library needs done to the raw frame is done inside, so that it is timed.
"""

import numpy as np

from benchmarks.tables import Table


def predictor(model, table: Table):
    return model.predict_proba if table.is_classification else model.predict


def without_exposure(table: Table, X):
    if table.exposure is None:
        return X, np.ones(len(X))
    return X.drop(columns=table.exposure), X[table.exposure].to_numpy()


def pellucid(table: Table):
    from pellucid import EBMClassifier, EBMRegressor

    model = EBMClassifier(n_jobs=1) if table.is_classification else EBMRegressor(n_jobs=1)
    if table.task == "poisson":
        model.set_params(objective="poisson", exposure=table.exposure)
    return predictor(model.fit(table.X, table.y), table)


def interpret(table: Table):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    if table.task != "poisson":
        kind = (
            ExplainableBoostingClassifier
            if table.is_classification
            else ExplainableBoostingRegressor
        )
        return predictor(kind(n_jobs=1).fit(table.X, table.y), table)
    X, exposure = without_exposure(table, table.X)
    model = ExplainableBoostingRegressor(objective="poisson_deviance", n_jobs=1)
    model.fit(X, table.y, init_score=np.log(exposure))

    def predict(X):
        X, exposure = without_exposure(table, X)
        return model.predict(X) * exposure

    return predict


def tboost(table: Table):
    """Held to pairs, so that its model is of the same kind as an EBM."""
    import polars
    from t_boost import TBoostClassifier, TBoostRegressor

    X, exposure = without_exposure(table, table.X)
    options = {"max_interaction_order": 2, "n_jobs": 1}
    if table.is_classification:
        model = TBoostClassifier(**options)
    else:
        model = TBoostRegressor(
            **options, **{"objective": "poisson"} if table.task == "poisson" else {}
        )
    offered = {} if table.exposure is None else {"exposure": exposure}
    model.fit(polars.from_pandas(X), table.y.to_numpy(), **offered)

    def predict(X):
        X, exposure = without_exposure(table, X)
        predicted = predictor(model, table)(polars.from_pandas(X))
        return predicted if table.is_classification else predicted * exposure

    return predict


def lightgbm(table: Table):
    """Rate 0.05, up to 3,000 trees, stopped after 50 idle rounds on the last 15% of the rows."""
    import lightgbm

    X, exposure = without_exposure(table, table.X)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    options = {"learning_rate": 0.05, "n_estimators": 3000, "n_jobs": 1, "verbose": -1}
    if table.is_classification:
        model, y = lightgbm.LGBMClassifier(**options), table.y.to_numpy()
    else:
        objective = "poisson" if table.task == "poisson" else "regression"
        model, y = (
            lightgbm.LGBMRegressor(objective=objective, **options),
            table.y.to_numpy() / exposure,
        )
    cut = int(0.85 * len(y))
    weights = {"sample_weight": exposure[:cut], "eval_sample_weight": [exposure[cut:]]}
    model.fit(
        X.iloc[:cut],
        y[:cut],
        eval_set=[(X.iloc[cut:], y[cut:])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
        **{} if table.exposure is None else weights,
    )
    types = X.dtypes

    def predict(X):
        X, exposure = without_exposure(table, X)
        predicted = predictor(model, table)(X.astype(types))
        return predicted if table.is_classification else predicted * exposure

    return predict


LEARNERS = {"pellucid": pellucid, "interpret": interpret, "t-boost": tboost, "LightGBM": lightgbm}
