import base64
import json
import struct
import zlib
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pellucid
from pellucid import ModelFileError
from pellucid.storage import packing

PACKED = Path(__file__).parent / "formats" / "version_2" / "packed.json"


def test_packed_trees_are_the_listed_ones_in_less_room(tmp_path, monkeypatch):
    model = pellucid.load(PACKED)
    model.save(tmp_path / "packed.json")
    monkeypatch.setattr(packing, "_MOST_PLAIN_VALUES", np.inf)
    model.save(tmp_path / "listed.json")
    sizes = [(tmp_path / name).stat().st_size for name in ("packed.json", "listed.json")]
    assert sizes[0] < sizes[1]
    listed = pellucid.load(tmp_path / "listed.json")._fitted.form.trees
    again = pellucid.load(tmp_path / "packed.json")._fitted.form.trees
    for first, second in zip(listed, again, strict=True):
        for field in fields(first):
            assert_array_equal(getattr(first, field.name), getattr(second, field.name), strict=True)


def load_changed(folder, change):
    content = json.loads(PACKED.read_text())
    change(content["form"])
    (folder / "changed.json").write_text(json.dumps(content))
    pellucid.load(folder / "changed.json")


@pytest.mark.parametrize(
    "field, value, message",
    [
        ("nodes", 3, "should unpack to"),
        ("nodes", 10**6, "should unpack to"),
        ("nodes", 10**9, "unpack to more than"),
        ("width", 0, "damaged"),
        ("output", 9, "do not suit the outputs"),
        ("arrays", "AAAA", "cannot be unpacked"),
        ("arrays", "", "should unpack to"),
        ("arrays", "?", "damaged"),
    ],
)
def test_a_packed_tree_must_be_as_it_states(field, value, message, tmp_path):
    with pytest.raises(ModelFileError, match=message):
        load_changed(tmp_path, lambda form: form["packed"][0].update({field: value}))


@pytest.mark.parametrize("change", [{"trees": []}, {"packed": []}])
def test_trees_are_stored_in_just_one_way(change, tmp_path):
    with pytest.raises(ModelFileError, match="either lists or packed"):
        load_changed(tmp_path, lambda form: form.update(change))


@pytest.mark.parametrize(
    "field, value, message",
    [
        ("feature", -2, "out of range"),
        ("feature", 99, "no column 99"),
        ("threshold", np.inf, "out of range"),
        ("left", 10**6, "do not form a tree"),
        ("listed", -1, "out of range"),
        ("value", np.nan, "out of range"),
        ("weight", np.inf, "out of range"),
        ("rows", -1, "out of range"),
    ],
)
def test_no_packed_number_is_taken_on_trust(field, value, message, tmp_path):
    def change(form):
        """By the layout in docs/model-format.md."""
        tree = form["packed"][0]
        nodes, at = tree["nodes"], 0
        content = bytearray(zlib.decompress(base64.b64decode(tree["arrays"])))
        for name, code, length in [
            ("feature", "<i", nodes),
            ("threshold", "<d", nodes),
            ("left", "<i", nodes),
            ("lists_left", "<B", nodes),
            ("list_start", "<i", nodes + 1),
            ("listed", "<i", tree["listed"]),
            ("value", "<d", nodes * tree["width"]),
            ("weight", "<d", nodes),
            ("rows", "<i", nodes),
        ]:
            if name == field:
                struct.pack_into(code, content, at, value)
            at += length * struct.calcsize(code)
        assert at == len(content)
        tree["arrays"] = base64.b64encode(zlib.compress(content)).decode()

    with pytest.raises(ModelFileError, match=message):
        load_changed(tmp_path, change)
