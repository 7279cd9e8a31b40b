"""Files of every released format version keep their meaning. Never rewrite one to pass a test."""

import base64
import json
import zlib
from dataclasses import is_dataclass
from enum import Enum
from pathlib import Path

import msgspec
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid.storage import document, versions

FORMATS = Path(__file__).parent / "formats"


def files_of(version):
    folder = FORMATS / f"version_{version}"
    return [folder / f"{name}.json" for name in json.loads((folder / "expected.json").read_text())]


EVERY = [file for version in range(1, versions.VERSION + 1) for file in files_of(version)]
CURRENT = files_of(versions.VERSION)


@pytest.mark.filterwarnings("ignore::pellucid.UnseenLevelWarning")
@pytest.mark.parametrize("file", EVERY, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_saved_model_still_predicts_the_same(file):
    model = pellucid.load(file)
    rows = pellucid.read_table(file.with_name("synthetic_rows.csv"), schema=model.schema)
    results = json.loads(file.with_name("expected.json").read_text())[file.stem]
    for method, expected in results.items():
        found = getattr(model, method)(rows, *[12] * (method == "predict_survival"))
        if method == "predict" and model.classes is not None:
            assert repr(found.tolist()) == repr(expected)  # which tells True from 1 and 1.0
        else:
            assert_allclose(found, expected, rtol=1e-12, err_msg=method)
    assert str(model)


def content_of(file):
    """Builds of zlib may compress the same bytes differently."""
    content = json.loads(file.read_bytes())
    for tree in content["form"].get("packed", ()):
        tree["arrays"] = zlib.decompress(base64.b64decode(tree["arrays"]))
    return content


@pytest.mark.parametrize("file", CURRENT, ids=lambda file: file.stem)
def test_the_current_version_is_still_written_the_same(file, tmp_path):
    pellucid.load(file).save(tmp_path / "again.json")
    assert content_of(tmp_path / "again.json") == content_of(file)


def declared(kind):
    """The fields and the choices that a type allows."""
    if isinstance(kind, msgspec.inspect.EnumType):
        yield from map(repr, kind.cls)
    for field in getattr(kind, "fields", ()):
        yield f"{kind.cls.__name__}.{field.name}"
        yield from declared(field.type)
    for inner in getattr(kind, "types", [kind.item_type] if hasattr(kind, "item_type") else []):
        yield from declared(inner)


def used(value):
    """The same for a value, without the fields that are empty, null or false."""
    if isinstance(value, Enum):
        yield repr(value)
    elif isinstance(value, list | tuple):
        for one in value:
            yield from used(one)
    elif isinstance(value, msgspec.Struct) or is_dataclass(value):
        for name in type(value).__annotations__:
            if inner := getattr(value, name):
                yield f"{type(value).__name__}.{name}"
                yield from used(inner)


def test_every_field_and_choice_is_in_a_saved_model():
    files = [msgspec.json.decode(file.read_bytes(), type=document.Document) for file in CURRENT]
    assert set(declared(msgspec.inspect.type_info(document.Document))) == set(used(files))


def test_an_older_file_goes_through_each_upgrade_in_turn(monkeypatch):
    def noting(note):
        def upgrade(file):
            file["record"]["notes"].append(note)
            return file

        return upgrade

    now = versions.VERSION
    monkeypatch.setattr(versions, "VERSION", now + 2)
    monkeypatch.setattr(versions, "_UPGRADES", {now + 1: noting("b"), now: noting("a")})
    assert pellucid.load(CURRENT[0]).record.notes[-2:] == ("a", "b")
