"""The descriptions of parameters that mean the same in every estimator."""

from pellucid.losses.registry import OBJECTIVES

TYPES_AND_CODES = """feature_types : dict or list, optional
        For a column: a kind ("numeric", "categorical", "ordinal", "boolean", "date" or
        "duration"), its levels in order, or your own cuts. A dict goes by name, and a list by
        position. The columns of a bare array are named x0, x1 and so on.
    special_values : list or dict of lists, optional
        Codes that get an effect of their own, outside the column's order. One flat list
        serves all numeric columns."""

MIN_SAMPLES_BIN = """min_samples_bin : int, float or dict, optional
        The fewest rows of which the model may tell: in a bin, a named level, a leaf or a rule.
        By default five, though a teaching table of up to 25 rows gets the textbook's model.
        A float below 1 puts each column in bands that have at least that share of the weight,
        times any exposure. A dict gives either kind of limit to the bands of some columns.
        Bands are runs of values, or groups of levels, that are chosen for `y` before the fit."""

BANDS = "A dict gives some columns, of numbers or levels, at most so many bands, chosen for `y`."

COLUMNS = f"""{TYPES_AND_CODES}
    {MIN_SAMPLES_BIN}
    monotone_constraints : dict or list, optional
        For a column: 1 if the prediction may only rise with it, -1 if only fall, or "auto"
        for whichever fits better beside the other columns. Of two classes, it is the positive one's
        probability that rises or falls."""

OFFSET = """offset : str, optional
        The column of `X` that is added to the score as it is: in the target's units, as a
        logarithm under a log link, or as the log-odds of the positive one of two classes. Every row
        needs a value in it, also when you predict."""

CLASSES = """class_weight : "balanced" or dict, optional
        A weight for each label. Probabilities then describe the weighted classes.
    positive_class : label, optional
        Of two classes, the one that effects, constraints and metrics speak of. By default the
        later one: in an ordered category's order, and else in sorted order."""

CLASS_OBJECTIVE = """objective : "log_loss" or CustomLoss, default "log_loss"
        A loss of your own needs two classes."""

_GRADES = """grades : list, optional
        For "ordinal", the labels from the lowest to the highest. Numbers and an ordered category
        need none. One cut is 0, so the score is the log-odds of the grades above that cut."""

_ORDINAL = '"ordinal" is for grades in order, which share one score, with cuts between them.'

GRADE_OBJECTIVE = f"""objective : {{"log_loss", "ordinal"}}, default "log_loss"
        {_ORDINAL}
    {_GRADES}"""

ANY_CLASS_OBJECTIVE = f"""objective : {{"log_loss", "ordinal"}} or CustomLoss, default "log_loss"
        {_ORDINAL}
        A loss of your own needs two classes.
    {_GRADES}"""

_RATES = """tweedie_power : float, default 1.5
        For objective "tweedie": from 1 (Poisson) to 2 (Gamma).
    exposure : str, optional
        The column of `X` that multiplies the prediction, such as years at risk."""

_TIMES = """strata : str, optional
        For "cox", the column of `X` whose levels each have a baseline hazard of their own. That
        column gets no effect, and hazard ratios compare rows of one level.
    entry : str, optional
        For "cox", the column of `X` with the time from which each row was at risk. A person whose
        columns change can have a row for each period, tied together by `groups`."""

LINEAR_OBJECTIVE = f"""objective : {{"squared_error", "poisson", "negative_binomial", "cox"}}
        The first is the default.
    exposure : str, optional
        For counts, the column of `X` that multiplies the prediction.
    {_TIMES}"""

OBJECTIVE = f"""objective : str, default "squared_error"
        Also "poisson", "gamma", "tweedie", "negative_binomial" and "cox". These use a log link,
        so their effects multiply.
    {_RATES}
    {_TIMES}"""

_OTHER_OBJECTIVES = "Also " + ", ".join(f'"{name}"' for name in list(OBJECTIVES)[1:])

ANY_OBJECTIVE = f"""objective : str or CustomLoss, default "squared_error"
        {_OTHER_OBJECTIVES}.
        The first four use a log link, so that their effects multiply. So does "cox", which is
        for the time to an event. "huber" is squared error up to twice the median error, and
        absolute error beyond.
    quantile : float or list of float, default 0.5
        For objective "quantile": the share of targets that should fall below the prediction.
        With a rising list of up to 25, `predict` has a column for each, and they never cross. Such
        a model has no reasons or counterfactuals.
    {_RATES}
    {_TIMES}"""

SEED_AND_THREADS = """random_state : int, generator or None, default 0
        The seed of any folds and samples. One seed gives one result.
    n_jobs : int, default -1
        Threads; -1 is all usable cores, and None is as in scikit-learn. The result does not depend
        on it."""

RUNNING = f"""{SEED_AND_THREADS}
    verbose : bool, default False
        Report progress on standard error.

    Attributes
    ----------
    model_ : Model
        The fitted model, to read, explain, plot and save."""
