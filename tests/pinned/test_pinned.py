"""Training and comparing give the numbers that release 0.1.0 gave.

A change that moves them changes what users' recipes mean, so it needs a line in the changelog.
"""

import json
from pathlib import Path

import pytest
import torch
from pinned import cases

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text())
ROUNDING = 2e-4  # Processors round differently, and training carries that along.

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU draws other dropout masks")


@pytest.fixture(scope="module", autouse=True)
def inputs(shared_workspace):
    cases.write_inputs()


@pytest.mark.parametrize("name", cases.TRAININGS)
def test_a_training_has_its_pinned_curves_and_scores(name):
    found, expected = cases.training(name), EXPECTED["trainings"][name]
    for key, curve in expected["curves"].items():
        assert found["curves"][key] == pytest.approx(curve, abs=ROUNDING), key
    scores = {key: found["scores"][key] for key in expected["scores"]}
    assert scores == pytest.approx(expected["scores"], abs=ROUNDING)


def test_a_comparison_has_its_pinned_figures():
    found = cases.comparison()
    for name, figures in EXPECTED["comparison"].items():
        for figure, value in figures.items():
            assert found[name][figure] == pytest.approx(value, abs=ROUNDING), (name, figure)
