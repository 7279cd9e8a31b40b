import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pellucid
from pellucid import ModelFileError, PellucidError

FORMATS = Path(__file__).parent / "formats"
GOOD = FORMATS / "version_1" / "logit.json"
TREE, VOTE = GOOD.with_name("tree.json"), GOOD.with_name("vote.json")
TERMS, CARD = GOOD.with_name("terms.json"), GOOD.with_name("scorecard.json")


def test_saving_and_loading_change_nothing(each_link, tmp_path):
    model, X, _ = each_link
    model.save(tmp_path / "first.json")
    loaded = pellucid.load(tmp_path / "first.json")
    assert_array_equal(loaded.predict_score(X), model.predict_score(X))
    pd.testing.assert_frame_equal(loaded.table(), model.table(), check_exact=True)
    assert (str(loaded), loaded.record) == (str(model), model.record)
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "second.json").read_bytes() == (tmp_path / "first.json").read_bytes()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_sums_that_overflow_do_not_spoil_the_file(tmp_path):
    X, y = {"x": [0, 1] * 50}, pd.Series([1e300, 5e300] * 50, name=np.str_("y"))
    model = pellucid.EBMRegressor().fit(X, y, sample_weight=[1e9] * 100).model_
    model.save(tmp_path / "model.json")
    assert_allclose(pellucid.load(tmp_path / "model.json").predict(X), y, rtol=0.01)


def with_change(path, value, folder, file=GOOD):
    content = json.loads(file.read_text())
    reduce(getitem, path[:-1], content)[path[-1]] = value
    (folder / "changed.json").write_text(json.dumps(content))
    return folder / "changed.json"


AXIS = ("form", "terms", 0, "axes", 0)


@pytest.mark.parametrize(
    "path, value, message",
    [
        (("format",), "other", "not a pellucid model"),
        (("format_version",), 99, "version 99, which is newer"),
        (("form", "twist"), 1, "unknown field `twist`"),
        (("form", "intercept"), [], "intercept should be 1"),
        (("form", "terms", 0, "scores"), [1.0], "scores should be"),
        (("form", "terms", 0, "scores", 0), float("nan"), "damaged"),
        (("form", "terms", 0), {"type": "offset", "feature": 0}, "exposure"),
        ((*AXIS, "feature"), 99, "no column 99"),
        ((*AXIS, "feature"), -1, "damaged"),
        ((*AXIS, "cuts", 0), 1e9, "do not rise"),
        (("schema", "features", 0, "kind"), "categorical", "not its kind"),
        (("schema", "features", 1, "name"), "age", "repeated"),
        (("schema", "twist"), 1, "unknown field `twist`"),
        (("schema", "features", 0, "twist"), 1, "unknown field `twist`"),
        (("schema", "features", 0, "levels"), ["a"], "levels of 'age' are not its kind"),
        (("schema", "features", 6, "levels"), ["a", "b"], "are not its kind"),
        (("schema", "features", 0, "zoned"), True, "no dates"),
        (("form", "terms", 0, "scores", 0), 1e308, "could add up to more than 2e"),
        (("output", "classes"), ["a", "b", "c"], "classes do not suit"),
        (("output", "class_type"), "int8", "damaged"),
    ],
)
def test_a_damaged_file_names_its_fault(path, value, message, tmp_path):
    with pytest.raises(ModelFileError, match=message):
        pellucid.load(with_change(path, value, tmp_path))


@pytest.mark.parametrize(
    "field, at, value, message",
    [
        ("left", 1, 1, "do not form a tree"),
        ("left", 0, 10**6, "do not form a tree"),
        ("feature", 0, 99, "no column 99"),
        ("feature", -1, 0, "do not form a tree"),
        ("value", 0, 1.5, "not shares"),
        ("listed", 0, 99, "out of range"),
        ("list_start", 1, 10**6, "overlap"),
    ],
)
def test_no_index_in_a_tree_is_taken_on_trust(field, at, value, message, tmp_path):
    with pytest.raises(ModelFileError, match=message):
        pellucid.load(with_change(("form", "trees", 0, field, at), value, tmp_path, TREE))


@pytest.mark.parametrize(
    "path, value, message",
    [
        ((0, "coefficients"), [1.0], "coefficients should be"),
        ((0, "bases", 0, "origins"), [1.0], "origins should be 3"),
        ((0, "bases", 0, "degree"), 4, "damaged"),
        ((0, "bases", 0, "unit"), 0, "damaged"),
        ((0, "bases", 0, "cycle"), [2, 2], "has no length"),
        ((0, "profile", "spans"), [2, 1], "span falls"),
        ((0, "profile", "covariance"), [1], "covariance should be"),
        ((1, "bases", 0, "origins"), [1e300], "out of range"),
        ((4, "bases", 1, "degree"), 1, "does not suit its levels"),
        ((7, "rule", 0, "feature"), 99, "no column 99"),
        ((7, "scores"), [1.0], "scores should be 2"),
    ],
)
def test_a_damaged_line_or_rule_names_its_fault(path, value, message, tmp_path):
    with pytest.raises(ModelFileError, match=message):
        pellucid.load(with_change(("form", "terms", *path), value, tmp_path, TERMS))


@pytest.mark.parametrize(
    "path, value, message",
    [
        (("output", "points", "factor"), 0, "no scale"),
        (("output", "points", "twist"), 0, "unknown field"),
        (("form", "intercept"), [1e19], "could add up"),
        (("form", "intercept"), [500.5], "not whole"),
        (("form", "terms", 0, "scores", 0), 0.5, "not whole"),
        (("form", "terms", 0, "evidence", "edited"), [True], "edited should be"),
    ],
)
def test_a_damaged_scorecard_names_its_fault(path, value, message, tmp_path):
    with pytest.raises(ModelFileError, match=message):
        pellucid.load(with_change(path, value, tmp_path, CARD))


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "not a pellucid model"),
        (b"[1, 2]", "not a pellucid model"),
        (b"\x80\x04\x95cos\nsystem\n", "not a pellucid model"),
        (b'{"a":' * 100_000, "not a pellucid model"),
        (GOOD.read_bytes()[:900], "damaged"),
    ],
    ids=["empty", "other JSON", "pickle", "deeply nested", "cut short"],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(ModelFileError, match=message):
        pellucid.load(tmp_path / "model.json")


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("pellucid.storage.file.MAX_MODEL_BYTES", 100)
    with pytest.raises(ModelFileError, match="limit of 100 bytes"):
        pellucid.load(GOOD)


def paths_in(node, path=()):
    children = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node[:10])
        if isinstance(node, list)
        else ()
    )
    for key, child in children:
        if isinstance(key, str) or key == 0 or isinstance(child, dict):
            yield (*path, key)
            yield from paths_in(child, (*path, key))


@pytest.mark.filterwarnings("ignore::pellucid.PellucidWarning")
@settings(max_examples=400)
@given(
    st.sampled_from(
        [
            (file, path)
            for file in (GOOD, TREE, VOTE, TERMS, CARD)
            for path in paths_in(json.loads(file.read_text()))
        ]
    ),
    st.sampled_from(
        [None, True, -1, 0, 1, 5, 2**31 - 1, 2**70, 0.5, "", "date", "log", [], [0], {}]
    ),
)
def test_any_one_change_is_refused_or_leaves_a_model_that_adds_up(
    tmp_path_factory, loans, place, value
):
    X = loans[0].head(50)
    try:
        model = pellucid.load(
            with_change(place[1], value, tmp_path_factory.getbasetemp(), place[0])
        )
        explained = model.explain(X)
    except PellucidError:
        return
    assert_allclose(
        explained.baseline + explained.contributions.sum(axis=1),
        model.predict_score(X),
        atol=1e-15 * np.abs(explained.baseline).max(),  # a huge root cancels
    )
    lines = model.table() if model.complexity().terms else model.importances()
    assert str(model) and len(lines) and len(model.predict(X)) == 50
