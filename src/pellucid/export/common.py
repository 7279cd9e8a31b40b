"""What all targets share: the results' names, the cut between two classes, and safe text."""

import bisect
import re
import struct
from collections.abc import Callable, Iterable

import numpy as np

from pellucid.data.encoding import level_codes
from pellucid.data.schema import Feature, Kind, Level, level_text
from pellucid.forms.fitted import Fitted
from pellucid.forms.output import Output
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.version import __version__
from pellucid.wording.caveats import risk_caveats

PREDICTION, POINTS, RULE = "prediction", "points", "rule"
_FLAGS = ("false", "true", "0", "1")
_INFINITY_BITS = 0x7FF << 52


def refusal(target: str, why: str) -> ParameterError:
    return ParameterError(f"{target} cannot hold this model exactly: {why}")


def prediction_names(output: Output) -> list[str]:
    """Of several quantiles, such as `percentile_97_5`, since not every engine allows a dot."""
    names = (f"percentile_{100 * one:.12g}".replace(".", "_") for one in output.loss.quantiles)
    return list(names) or [PREDICTION]


def probability_names(output: Output) -> dict[str, int]:
    """In the order of `predict_proba`, each with the position of its class."""
    if output.classes is None:
        return {}
    labels = output.classes.tolist()
    return {f"probability_{level_text(labels[at])}": at for at in output.public_order.tolist()}


def flag_levels(feature: Feature) -> dict[str, str] | None:
    """For a column of flags, the level that each spelling in lower case stands for."""
    texts = list(map(level_text, feature.levels))
    words = {text.lower() for text in texts}
    is_flag = words and len(words) == len(texts) and words.issubset(_FLAGS)
    if not is_flag and feature.kind is not Kind.BOOLEAN:
        return None
    codes = level_codes(feature, np.arange(len(_FLAGS)), list[Level](_FLAGS)).tolist()
    return {word: texts[at] for word, at in zip(_FLAGS, codes, strict=True) if at < len(texts)}


def dotted_levels(feature: Feature) -> list[str] | None:
    """If text such as "2.0" stands for the level 2, the levels that are themselves such text."""
    if not any(type(level) is int for level in feature.levels):
        return None
    return [text for text in map(level_text, feature.levels) if re.fullmatch(r"-?\d+\.0+", text)]


def decision_cut(output: Output) -> float:
    """The lowest score whose label is not that of all lower ones.

    Engines round `exp` differently, so a probability next to the threshold could fall either way.
    """

    def chosen(position: int) -> int:
        with np.errstate(over="ignore"):
            return int(output.chosen(np.array([[_nth_float(position)]]))[0])

    lowest = chosen(-_INFINITY_BITS)
    side = 1 if chosen(0) == lowest else -1  # a range of all floats would be too long to index
    half = range(_INFINITY_BITS) if side > 0 else range(-_INFINITY_BITS, 0)
    return _nth_float(half.start + bisect.bisect(half, False, key=lambda at: chosen(at) != lowest))


def _nth_float(position: int) -> float:
    [size] = struct.unpack("d", struct.pack("q", abs(position)))
    return -size if position < 0 else size


def labels_by_score(output: Output) -> list[int]:
    """The positions of the classes below `decision_cut`, and from it up."""
    return output.chosen(np.array([[-np.inf], [np.inf]])).tolist()


def origin_lines(fitted: Fitted) -> list[str]:
    """What a reviewer should know of where an export came from."""
    record, target = fitted.record, fitted.output.target
    subject = "" if target is None else f" of {target}"
    lines = [f"{record.learner}{subject}, exported by pellucid {__version__}."]
    if fitted.output.hazard:
        lines.append("The prediction is a hazard ratio, against a row of the average score.")
    if record.fidelity is not None:
        lines.append(f"Distilled: it follows the predictions of {record.fidelity.teacher}.")
    lines += risk_caveats(record)
    for change in record.edits:
        lines.append(f"Edited: {change.words}" + f" Note: {change.note}" * bool(change.note))
    return lines


def one_line(text: str) -> str:
    """Spell out whatever could end a comment, or hide in one."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def is_unicode(text: str) -> bool:
    """Whether it has no lone surrogate, which only Python can hold."""
    return text == text.encode(errors="ignore").decode()


def check_unicode(target: str, text: str) -> None:
    if not is_unicode(text):
        raise refusal(target, f"{text!r} is not valid Unicode. Respell it, and fit again.")


class Names:
    """Hands out names that differ from each other, and from those that were taken before."""

    def __init__(self, taken: Iterable[str] = (), fold: Callable[[str], str] = str) -> None:
        self._fold = fold
        self._counts = dict.fromkeys(map(fold, taken), 1)

    def new(self, wanted: str) -> str:
        name, key = wanted, self._fold(wanted)
        while self._fold(name) in self._counts:
            self._counts[key] += 1
            name = f"{wanted}_{self._counts[key]}"
        self._counts[self._fold(name)] = 1
        return name
