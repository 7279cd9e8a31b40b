"""What the titles of a page's columns, and its metrics, mean."""

import re

from pellucid.render.page.blocks import PageTable, Plot, Section

# By title, or by a section's name and a title that means something else there.
_TITLES: dict[str | tuple[str, str], str] = {
    # Any table
    "rows": "How many rows there are.",
    "weight": "The rows' total weight, times their exposure if there is one.",
    "lower": "The lower end of the 95% interval.",
    "upper": "The upper end of the 95% interval.",
    "95% interval": "The range in which the true figure probably lies, given so many rows.",
    "bin": "A range of the column, or some of its levels. [a, b) holds a but not b.",
    "column": "A column of the table that the model was fitted on.",
    "class": "The class that the line's figures are for.",
    "quantile": "The quantile that the line's figures are for.",
    "series": "The line of the chart that the point is on.",
    "group": "The rows that share this value.",
    "term": "The column, columns or rule that has the effect.",
    "metric": "A measure of how well the model predicts.",
    # How it was learned
    ("learning", "gain"): "How far a split lowers the mean impurity of the node's rows.",
    "split": "The one that the tree made.",
    "cut after": "The split parts this level, and those above it, from the rest.",
    "step": "The order in which the rule was found.",
    "rows left": "The rows that earlier rules had not taken.",
    ("learning", "covered"): "How many of those meet the rule.",
    "right": "How many of the covered rows are of the rule's class.",
    "in model": "The number of the model's rule that takes the same rows, if any does.",
    # The model
    "kind": "How the column is read.",
    "levels": "How many of its levels the model knows by name.",
    "parameter": "A setting of the learner.",
    ("model", "value"): "What it was set to.",
    "importance": "How far the column typically moves a row's score from the average.",
    "typical effect": "How far the term typically moves a row's score from the average.",
    "outdated": "Whether an edit has changed the model since its rows were counted.",
    "withheld": "Whether figures are left out, as they would tell of a few rows.",
    "at": "The column's value.",
    "effect": "What is added to the score.",
    "points": "What is added to the total of points.",
    "relativity": "What the prediction is multiplied by. It is the exponential of the effect.",
    "hazard ratio": "What the rate of the event is multiplied by.",
    "rows nearby": "The training rows in the grey bar at this place.",
    "share nearby": "The share of the training weight in the grey bar at this place.",
    ("ratios", "value"): "The level or value that the ratio is for.",
    "against": "The level or value that it is compared with.",
    "ratio": "What the odds, rate or mean is multiplied by. A ratio of 1 is no difference.",
    "interval": "The ratio's 95% interval.",
    "code": "What is reported as the reason.",
    "text": "The reason in words.",
    "where": "The values that get this code.",
    # Rules, trees and points
    "no.": "The rule's place, by which an edit names it.",
    "number": "The number by which an edit names the rule.",
    "rule": "The conditions, which a row must all meet.",
    "then": "The class that the rule predicts.",
    "branch": "The test that leads here from the line that it stands under.",
    "node": "The number by which an edit names the branch.",
    "prediction": "What the model predicts for these rows.",
    "probability": "The probability that the model gives to these rows.",
    "observed": "The share of these rows that had the outcome.",
    "vote": "The rule's weight among the rules that a row meets.",
    "support": "The share of all rows that meet the rule.",
    "confidence": "The share of the rule's rows that are of the class that it predicts.",
    "mean": "The mean target of the rows that meet the rule.",
    "share of": "The share of this class among the rows that meet the rule.",
    "total": "A row's total of points.",
    "risk": "The probability that the model gives at this total.",
    "events": "How many of the rows had the outcome.",
    "counted together": "Totals of few rows, whose counts are given as one.",
    "stratum": "The level whose baseline hazard applies.",
    "part": "A term, rule or column, with the row's values if it is one row.",
    "so far": "The score, with this part and all those above it.",
    # Evaluation
    "value": "The model's figure on these rows.",
    "constant": "The figure if every row got the same, best, prediction.",
    "actual": "The mean outcome of these rows.",
    "expected": "The mean prediction for these rows.",
    "share": "The share of the rows, or of their weight.",
    "captured": "The share of all the outcomes that those rows have.",
    "threshold": "A row is flagged if its probability is above this.",
    ("evaluation", "points"): "The total of points at which the line is drawn.",
    ("against", "points"): "The total of points at which the line is drawn.",
    "approved": "The share of the rows on the good side of the cut-off.",
    "bad rate": "The share of the approved rows that had the bad outcome.",
    "sensitivity": "The share of the rows with the outcome that are flagged.",
    "1 - specificity": "The share of the rows without the outcome that are flagged.",
    "cut-off": "Where the line is drawn between the rows that are flagged and the others.",
    "ppv": "Positive predictive value: the share of the flagged rows that have the outcome.",
    "npv": "Negative predictive value: the share of the other rows that do not have it.",
    "cost": "The mean cost of the errors, for each row.",
    "best": "Marks the cut-off of the least cost.",
    "net benefit": "True positives for each row, less false ones at the threshold's odds.",
    "flag all": "The net benefit if every row were flagged.",
    "approval ratio": "The group's share approved, over that of the most approved group.",
    "false positive rate": "The share of the rows without the outcome that are flagged.",
    "false negative rate": "The share of the rows with the outcome that are not flagged.",
    "actual over expected": "The total outcome over the total prediction. 1 is right.",
    "psi": "Population stability index: how far the rows have moved from the earlier ones.",
    # The time to an event
    "median": "The time by which half of these rows have had the event.",
    "time": "The time by which the risks are judged.",
    "survival": "The share of these rows that has not had the event by this time.",
    "share without the event": "The share of these rows that has not had it by this time.",
    "at risk": "How many rows were still followed, and had not had the event.",
    "effect, as a multiple of the model's": "1 if the model's effect holds in this period.",
    "chi square": "The evidence that the term's effect changes over time.",
    "df": "The test's degrees of freedom.",
    "p": "The chance of so much evidence if the effect stayed the same.",
    # Old against new
    "old": "The figure of the model that this one is set against.",
    "new": "This model's figure.",
    "difference": "New minus old.",
    ("against", "bin"): "A tenth of the rows, from where new is lowest against old.",
    "change": "By how much new is above old.",
    "rebased change": "The change if the total over all rows stayed as it was.",
    "share up": "The share of the rows whose prediction rises.",
    "p5": "The change that one row in twenty falls below.",
    "p95": "The change that one row in twenty is above.",
    "weight share": "The share of the weight or exposure.",
    "rebased share": "The share of the rows, if the total over all rows stayed as it was.",
    "rebased weight share": "The same, of the weight or exposure.",
    "cutoff": "How the two cut-offs were matched.",
    "approved old": "The share of the rows that the old model approves.",
    "approved new": "The share of the rows that this model approves.",
    "swapped in": "The share of the rows that only this model approves.",
    "swapped out": "The share of the rows that only the old model approves.",
    "bad rate old": "The bad rate of the rows that the old model approves.",
    "bad rate new": "The bad rate of the rows that this model approves.",
    "bad rate in": "The bad rate of the rows that only this model approves.",
    "bad rate out": "The bad rate of the rows that only the old model approves.",
    # Comparison and validation
    "model": "A family of models, with a number if it was held to that size.",
    "role": "Readable models may be chosen. Black boxes and the baseline are there to compare.",
    "standard error": "How far the loss might differ on other rows, by chance.",
    "gain": "What it takes off a constant's loss, as a share of what the best model does.",
    "items": "The lines that a reader has to apply: conditions, slopes, rules or leaves.",
    "seconds": "The time that one fit took.",
    "in Python": "What fits it on all rows, from the result of compare.",
    "on the command line": "What to give pellucid fit, with the same table and options.",
    "apparent": "The figure on the training rows, which flatters the model.",
    "corrected": "The figure on held-out folds, which is what new rows should give.",
    "optimism": "Apparent minus corrected.",
    "uses": "Whether the model of all rows uses the column.",
    "chosen": "The share of the refits, each on half of the rows, that used it.",
    "correlation": "How closely the refits' effects follow the model's. 1 is exactly.",
    ("refits", "lower"): "The lower end of the middle 95% of the refits.",
    ("refits", "upper"): "The upper end of the middle 95% of the refits.",
}
_METRICS = {
    "log loss": "How surprised the model is by the outcomes. Lower is better.",
    "Brier score": "The mean squared error of the probabilities. Lower is better.",
    "AUC": "How often a row with the outcome ranks above one without. 0.5 is chance, 1 perfect.",
    "Harrell's C": "How often the row whose event comes first ranks higher. 0.5 is chance.",
    "Uno's C": "Harrell's C up to the horizon, corrected for how soon rows were censored.",
    "integrated Brier score": "The mean Brier score over the times up to the horizon.",
    "accuracy": "The share of the rows that get the right class.",
    "error rate": "The share of the rows that get the wrong class.",
    "ranked probability score": "The mean Brier score for being above each cut. Lower is better.",
    "mean grades off": "How many grades the predicted one is from the true one, on average.",
    "balanced accuracy": "The mean, over the classes, of the share that is predicted rightly.",
    "Gini": "How well the rows are ranked. 0 is chance, and higher is better.",
    "KS": "The widest gap between the two classes' shares below any score. Higher is better.",
    "precision": "The share of the flagged rows that have the outcome.",
    "recall": "The share of the rows with the outcome that are flagged.",
    "specificity": "The share of the rows without the outcome that are not flagged.",
    "negative predictive value": "The share of the rows not flagged that lack the outcome.",
    "share flagged": "The share of the rows above the model's threshold.",
    "average precision": "The mean precision over all thresholds. Higher is better.",
    "actual / expected": "The total outcome over the total prediction. 1 is right.",
    "calibration slope": "1 is right. Under 1, the predictions are too extreme.",
    "calibration intercept": "0 is right. Over 0, the predictions are too low.",
    "RMSE": "The root of the mean squared error, in the target's units. Lower is better.",
    "MAE": "The mean size of the errors, in the target's units. Lower is better.",
    "MAPE": "The mean size of the errors, as a share of the target. Lower is better.",
    "R²": "The share of the target's variance that is explained. 0 is a constant, 1 perfect.",
    "deviance": "How badly the predictions fit, by the model's own loss. Lower is better.",
    "deviance explained": "The share of a constant's deviance that the model takes off.",
    "pinball loss": "The mean error, weighted to suit the quantile. Lower is better.",
    "coverage": "The share of targets at or below the prediction. It should equal the quantile.",
}
# Titles that hold a number, a class or a distribution, with a group for the part that stays.
_VARYING = re.compile(
    r".+: (lower|upper)|(.+) at [\d.e+-]+|(share of) .+|(cut-off): .+|.+ (deviance)"
)


def meaning(title: str, section: str = "") -> str:
    """Empty if there is none, as for the name of a class."""
    found = _VARYING.fullmatch(title)
    general = found[found.lastindex or 0] if found else title
    return _TITLES.get((section, general)) or _TITLES.get(general) or _METRICS.get(general, "")


def titles_in(section: Section) -> list[str]:
    """Those of its tables and of its charts' figures, and the metrics that nothing explains."""
    titles = []
    for block in (block for card in section.cards for block in card.blocks):
        if isinstance(block, PageTable):
            titles += block.titles
            if block.titles[0] == "metric" and "meaning" not in block.titles:
                titles += [line[0].text for line in block.lines]
        elif isinstance(block, Plot) and block.readings:
            titles += block.readings["names"]
    return list(dict.fromkeys(titles))


def key_of(section: Section) -> list[tuple[str, str]]:
    known = ((title, meaning(title, section.name)) for title in titles_in(section))
    return [(title, words) for title, words in known if words]
