"""Predicts rows from nothing but the text of a print, a frame, a workbook or a report.

Each reader gives a `Reading`: what the form says of the rows, and how far its rounding may be off.
"""

import html
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.testing import assert_array_less
from python_calamine import CalamineWorkbook
from scipy.special import expit, softmax

from tests.by_hand import (
    _meets,
    _one_term,
    _value,
    _worked_out,
    _wrapped,
    in_full,
    meets_rule,
    table_scores,
)

FOUR_DIGITS, PER_CENT, EXACT = 5.01e-4, 5.01e-3, 1e-9
NUMBER = r"[-+]?[\d,.]+(?:e[-+]\d+)?"


@dataclass
class Reading:
    values: np.ndarray  # the expected target, or the probability of each row's entry in `labels`
    labels: object = None
    leeway: object = EXACT

    def assert_is_predicted(self, model, X):
        if model.classes is None:
            wanted = model.predict(X)
        else:
            labels = np.broadcast_to(self.labels, len(X))
            places = [model.classes.tolist().index(label) for label in labels]
            wanted = model.predict_proba(X)[np.arange(len(X)), places]
        assert_array_less(np.abs(self.values - wanted), self.leeway + EXACT * (1 + np.abs(wanted)))


def number(text):
    return float(text.replace(",", ""))


def columns_of(lines):
    """Aligned text as a frame, with a mark where the last column is indented."""
    lines = [line.ljust(max(map(len, lines))) for line in lines]
    inked = "".join("x" if "".join(own).strip() else " " for own in zip(*lines, strict=True))
    spans = [found.span() for found in re.finditer(r"x+( x+)*", inked)]
    cells = [[line[slice(*span)].strip() for span in spans] for line in lines]
    frame = pd.DataFrame(cells[1:], columns=cells[0])
    lasts = [line[spans[-1][0] :].rstrip() for line in lines[1:]]
    return frame.assign(is_indented=[last.startswith(" ") for last in lasts])


# Sums of terms


def _through_the_link(heading, scores, leeway, X):
    """`scores` has each class's total, or under None the only one."""
    scale, formula = re.search(r"Predicts the (.+) as (.+)", heading).groups()
    if len(scores) > 1:
        chances = softmax(np.column_stack(list(scores.values())), axis=1)
        return Reading(chances[:, 0], next(iter(scores)), leeway)
    [total] = scores.values()
    if odds := re.search(
        r'= "(.+)" are even at (\S+) points, and double with every (\S+)', heading
    ):
        doublings = (total - number(odds[2])) / number(odds[3])
        return Reading(expit(np.log(2) * doublings), odds[1], FOUR_DIGITS)
    if label := re.fullmatch(r'log-odds of \w+ = "(.+)"', scale):
        return Reading(expit(total), label[1], leeway)
    if not scale.startswith("log of"):
        return Reading(total, None, leeway)
    exposure = re.search(r"log\((\w+)\)", formula)
    mean = np.exp(total) * (X[exposure[1]].to_numpy() if exposure else 1)
    return Reading(mean, None, mean * np.expm1(leeway))


def _intercepts(heading):
    if listed := re.search(r"its intercept \((.*)\)", heading):
        return {label: number(one) for one, label in re.findall(r'(\S+) for "(.+?)"', listed[1])}
    start = re.search(rf"Predicts the .+ as ({NUMBER}|the sum of its items)", heading)[1]
    return {None: 0.0 if start.startswith("the") else number(start)}


def _printed_sum(text, X, term_text):
    """`term_text` prints a term that the model's own print only sums up."""
    heading, body = text.split("\n\n")[:2]
    if "the sum of its items" in heading:
        return _printed_items(heading, body, X)
    lines = [line for line in body.split("\n") if "  " in line]
    terms = columns_of(lines) if lines else pd.DataFrame({"term": [], "is_indented": []})
    scores, size = {}, 0.0
    for label, intercept in _intercepts(heading).items():
        parts = [(intercept, abs(intercept))]
        for _, own in terms.groupby((~terms["is_indented"]).cumsum()):
            title = "effect" if label is None else f'for "{label}"'
            effects = own.get(title, own.get("points"))
            if effects is None or re.fullmatch(rf"{NUMBER} to {NUMBER}", effects.iloc[0]):
                parts.append(_printed_bins(term_text(own["term"].iloc[0]), label, X))
            else:
                parts += _printed_term(in_full(own["term"], body), effects.tolist(), X)
        scores[label] = sum(part for part, _ in parts) + np.zeros(len(X))
        size += sum(own for _, own in parts)
    return _through_the_link(heading, scores, FOUR_DIGITS * size, X)


def _printed_items(heading, body, X):
    """These are exact, so there is no leeway."""
    scores = {label: np.full(len(X), one) for label, one in _intercepts(heading).items()}
    lines = re.sub(r"\n +(and|or) ", r" \1 ", body)
    for effects, kind, item in re.findall(r"^(.*?)  (if|times) (.*)$", lines, re.MULTILINE):
        amount = meets_rule(in_full([item], body)[0], X) if kind == "if" else _run(item, X)
        for label, effect in zip(scores, effects.split(), strict=False):
            scores[label] += number(effect) * amount
    return _through_the_link(heading, scores, EXACT, X)


def _run(text, X):
    run, divisor, name, *ends = re.fullmatch(
        r"(.+?)(?: / (\S+))?, with (\w+) clipped to \[(.+), (.+)\]", text
    ).groups()
    column = X[name] if X[name].dtype.kind in "Mm" else X[name].astype(float)
    column = column.clip(*(_value(column, end) for end in ends))
    if days := re.match(r"\((\w+) from (.+) to", run):
        column = (column - _value(column, days[2])) / pd.Timedelta(**{days[1]: 1})
    elif moved := re.search(r" ([-+]) (\S+)\)", run):
        column = column + float(moved[1] + moved[2])
    return column.fillna(0).to_numpy(float) / number(divisor or "1")


def _printed_term(texts, effects, X):
    if effects[0].endswith(" if met"):
        part = number(effects[0].split()[0]) * meets_rule(texts[0], X)
        return [(part, np.abs(part))]
    parts, is_listed = [], np.zeros(len(X), bool)
    siblings = {clause for text in texts[1:] for clause in text.split(" and ")}
    for text, effect in zip(texts[1:], effects[1:], strict=True):
        rows = np.all([_meets(one, X, siblings) for one in text.split(" and ")], axis=0)
        parts.append(_on_rows(effect, rows, X))
        is_listed |= rows
    return [*parts, _printed_line(texts[0], effects[0], ~is_listed, X)] if effects[0] else parts


def _on_rows(formula, rows, X):
    found = np.zeros((2, len(X)))
    found[0, rows], found[1, rows] = (_worked_out(formula, X[rows], one) for one in (False, True))
    return tuple(found)


def _printed_line(text, effect, rows, X):
    level, origin, slope, unit = re.fullmatch(r"(\S+) at (.+), (\S+) per (\w+)", effect).groups()
    name, *ends = re.fullmatch(r"(\w+)(?: \(clipped to \[(.+), (.+)\]\))?", text).groups()
    column = X[name] if X[name].dtype.kind in "Mm" else X[name].astype(float)
    column = column.clip(*(end and _value(column, end) for end in ends))
    distance = (column - _value(column, origin)) / (pd.Timedelta(days=1) if unit == "day" else 1)
    rise, rows = number(slope) * distance.to_numpy(float), rows & column.notna().to_numpy()
    both = number(level) + rise, abs(number(level)) + np.abs(rise)
    return tuple(np.where(rows, one, 0.0) for one in both)


def _printed_bins(text, label, X):
    """The text of `pellucid show --term`."""
    bins = columns_of([line for line in text.split("\n")[1:] if "  " in line])
    bins = bins[bins["class"] == label] if label else bins
    bins, X = _wrapped(bins.assign(bin=in_full(bins["bin"], text)), X)
    parts = {part for text in bins["bin"] for part in text.split(" and ")}
    met, found = {part: _meets(part, X, parts) for part in parts}, np.zeros((2, len(X)))
    for line in bins.rename(columns={"points": "effect"}).to_dict("records"):
        if (rows := np.all([met[one] for one in line["bin"].split(" and ")], axis=0)).any():
            found += _on_rows(f"{line['effect']} + {line.get('plus') or 0}", rows, X)
    return tuple(found)


def from_table(table, X):
    """A table says nothing of its link, so these are scores, by the class that they speak for."""
    whose = table["points_for"] if "points_for" in table else table.get("class")
    return table_scores(table if whose is None else table.assign(**{"class": whose}), X)


# Rules and leaves


def _says(rules, X, votes=None):
    """(rules, rows): the first that a row meets, or with `votes` all of them."""
    say = np.array([meets_rule(rule, X) for rule in rules], float)
    if rules[-1] != "(default)":
        assert (say.sum(axis=0) == 1).all(), "a row meets no leaf, or two"
    elif votes is None:
        say *= say.cumsum(axis=0) == 1
    else:
        say[-1] = ~say[:-1].any(axis=0)
        say *= np.nan_to_num(np.array(votes, float), nan=1)[:, None]
    return say / say.sum(axis=0)


def _listed(say, values, labels, leeway):
    labels = None if labels is None else np.broadcast_to(labels, len(values))[say.argmax(axis=0)]
    return Reading(np.array(values, float) @ say, labels, leeway)


def _share(text):
    return number(text.strip("<>%")) / 100


def _with_exposure(reading, heading, X):
    if exposure := re.search(r"log\((\w+)\)|Multiply it by the row's (\w+)", heading):
        times = X[exposure[1] or exposure[2]].to_numpy()
        return Reading(reading.values * times, None, reading.leeway * times)
    return reading


def _printed_rules(text, X):
    body = text.split("\n\n")[1]
    header, *lines = body[: body.index("\nCounts and")].split("\n")
    entries = re.split(
        r"^ *\d+  (?:ELSE IF|IF|ELSE|OTHERWISE) ", "\n".join(lines), flags=re.MULTILINE
    )[1:]
    entries = entries or [lines[0].partition("ALWAYS")[2]]
    pattern = r'(?:(.*) THEN)? ?"([^"]+)" (\S+%)'
    found = [re.match(pattern, " ".join(one.split())).groups() for one in entries]
    votes = [*(one.split()[-1] for one in entries[:-1]), 1] if header.endswith("vote") else None
    say = _says(in_full([rule or "(default)" for rule, _, _ in found], body), X, votes)
    named = re.search(r'P\("(.+)"\)', header)
    labels = named[1] if named else [label for _, label, _ in found]
    return _listed(
        say, [_share(share) for *_, share in found], labels, PER_CENT * (1 + bool(votes))
    )


def _outline(branches, notes, X):
    """Each branch has its depth, its test, and an outcome if it is a leaf."""
    reached, tested, say, outcomes = {-1: np.ones(len(X), bool)}, {}, [], []
    for depth, test, outcome in branches:
        if test != "else":
            tested[depth] = meets_rule(in_full([test.removeprefix("if ")], notes)[0], X)
        reached[depth] = reached[depth - 1] & (tested[depth] != (test == "else"))
        if outcome:
            say.append(reached[depth])
            outcomes.append(outcome)
    say = np.array(say, float)
    if not outcomes[0].startswith('"'):
        values = np.array([number(one.split()[0]) for one in outcomes])
        return _with_exposure(
            _listed(say, values, None, FOUR_DIGITS * np.abs(values) @ say), notes, X
        )
    found = [re.match(r'"(.+?)" \((?:P\("(.+)"\) = )?(\S+%)', one) for one in outcomes]
    return _listed(say, [_share(m[3]) for m in found], [m[2] or m[1] for m in found], PER_CENT)


def from_print(text, X, term_text):
    if "and a default" in (first := text.partition("\n")[0]):
        return _printed_rules(text, X)
    if not re.search(r"leaf|leaves", first):
        return _printed_sum(text, X, term_text)
    found = re.findall(r"^ *\d+  ((?:\|  )*)(.+?):(?: (.+))?$", text, re.MULTILINE)
    return _outline([(len(bars) // 3, *rest) for bars, *rest in found], text, X)


def from_rules(frame, X):
    """For a regression with an exposure these are rates."""
    say = _says(in_full(frame["rule"], frame.attrs["legend"]), X)
    if "probability" not in frame:
        return _listed(say, frame["prediction"], None, EXACT)
    return _listed(say, frame["probability"], frame["prediction"].to_numpy(), EXACT)


# Workbooks


def read_workbook(path):
    book = CalamineWorkbook.from_path(path)
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    return {sheet.name: sheet.to_python() for sheet in sheets}


def frame(cells):
    return pd.DataFrame(cells[1:], columns=cells[0])


def instructions(book):
    return "\n".join(line[0] for line in book["How to use"])


def spelled_out(book, texts):
    def levels(match):
        listed = frame(book["Lists"]).query("list == @match[0]")["level"]
        return "{" + ", ".join(f'"{level}"' for level in listed) + "}"

    return in_full([re.sub(r"list \d+", levels, text) for text in texts], instructions(book))


def total(book, title, X):
    """A column summed over the lines and cells that each row meets. Relativities add as logs."""
    lines, scale = frame(list(book.values())[1]), np.log if title == "relativity" else np.asarray
    found = np.full(len(X), scale(lines[title][0]))
    lines = lines.rename(columns={title.replace("effect", "plus"): "plus"} if ":" in title else {})
    for term, bins in lines[1:].groupby("term", sort=False):
        if bins["bin"].iloc[0].startswith("see the sheet"):
            bins = grid_lines(book[bins["bin"].iloc[0].removeprefix("see the sheet ")], title)
        bins, rows = _wrapped(bins.assign(bin=spelled_out(book, bins["bin"])), X)
        bins = bins.assign(effect=scale(bins[title].to_numpy(float)))
        if term == "(rule)":
            for rule, (unmet, met) in zip(
                bins["bin"][1::2], bins["effect"].to_numpy().reshape(-1, 2), strict=True
            ):
                found += np.where(meets_rule(rule, X), met, unmet)
        else:
            found += _one_term(term, bins, rows)
    return found


def grid_lines(cells, title):
    firsts = [line[0] for line in cells] + [""]
    start = firsts.index(title)
    grid = frame(cells[start : firsts.index("", start)]).set_index(title).stack()
    return pd.DataFrame(
        {"bin": [" and ".join(cell) for cell in grid.index], title: grid.to_numpy()}
    )


def from_workbook(book, X):
    """By the steps on its first sheet."""
    steps, lines = instructions(book), frame(list(book.values())[1])
    if "rule" in lines:
        say = _says(spelled_out(book, lines["rule"]), X, lines.get("vote"))
        title = [one for one in lines if one.startswith(("prediction", "probability", "rate"))][-1]
        label = title.partition(": ")[2] or None
        return _with_exposure(_listed(say, lines[title], label, EXACT), steps, X)
    if "Multiply the relativities" in steps:
        return _with_exposure(Reading(np.exp(total(book, "relativity", X))), steps, X)
    if titles := [one for one in lines if one.startswith("effect: ")]:
        chances = softmax(np.column_stack([total(book, one, X) for one in titles]), axis=1)
        return Reading(chances[:, 0], titles[0].removeprefix("effect: "))
    summed = total(book, "points" if "points" in lines else "effect", X)
    if not (chance := re.search(r'The probability of "(.+)" is (.+)\.', steps)):
        return Reading(summed)
    with np.errstate(over="ignore"):
        return Reading(eval(chance[2], {"EXP": np.exp, "total": summed}), chance[1])


# Reports


def page_words(page, section):
    part = re.search(rf'<section id="{section}">(.*?)</section>', page, re.DOTALL)[1]
    return part, "\n".join(map(html.unescape, re.findall(r"<p>(.*?)</p>", part)))


def page_tables(part):
    """The cells' text as it is seen, and under "depth" each line's indent."""
    frames = []
    for table in re.findall(r"<table.*?</table>", part, re.DOTALL):
        lines = re.findall(r"<tr>(.*?)</tr>", table, re.DOTALL)
        cells = [
            [
                html.unescape(re.sub("<.*?>", "", one))
                for one in re.findall(r"<t[hd].*?</t[hd]>", line)
            ]
            for line in lines
        ]
        depths = [int([*re.findall(r"--depth:(\d+)", line), 0][0]) for line in lines[1:]]
        frames.append(frame(cells).assign(depth=depths))
    return frames


def from_report(page, X):
    """None for a sum with terms that are only drawn."""
    (part, words), heading = page_words(page, "terms"), page_words(page, "model")[1]
    lines, *_ = page_tables(part) or [pd.DataFrame()]
    if "branch" in lines:
        branches = lines[["depth", "branch", "prediction"]].to_numpy().tolist()
        return _outline(branches, f"{heading}\n{words}", X)
    if "then" in lines:
        rules = [
            re.sub("^(ELSE IF|IF|ELSE|ALWAYS) ?", "", one) or "(default)" for one in lines["rule"]
        ]
        named = re.search(r'Shares are of \w+ = "(.+?)"', words)
        labels = named[1] if named else lines["then"].str.strip('"').to_numpy()
        shares = list(map(_share, lines["probability"]))
        return _listed(_says(in_full(rules, words), X), shares, labels, PER_CENT)
    if "rule" not in lines or part.count("<article") > 1:
        return None
    scores, title = _intercepts(heading), "points" if "points" in lines else "effect"
    unit = 0.5 * 10.0 ** -len(lines[title][0].partition(".")[2])
    leeway = FOUR_DIGITS * sum(map(abs, scores.values()))
    for rule, line in zip(in_full(lines["rule"], words), lines.to_dict("records"), strict=True):
        met = meets_rule(rule, X)
        scores[line.get("class")] += number(line[title]) * met
        leeway += unit * met
    return _through_the_link(heading, scores, leeway, X)
