"""Every family, on every engine, on rows on and next to each cut."""

import pytest

from tests.export.agreement import assert_agrees
from tests.export.zoo import RECIPES, specimen
from tests.random_models import random_model, random_rows


@pytest.mark.parametrize("name", RECIPES)
def test_an_export_scores_as_its_model(name, engine):
    found = assert_agrees(engine, *specimen(name))
    assert found["prediction"].nunique() > 1


@pytest.mark.parametrize("kind", ["three", "points"])
def test_a_triple_does_too(kind, engine):
    assert_agrees(engine, random_model(3, kind), random_rows(200))
