"""Values from brute-force quadrature and from mpmath, in ``tests/reference``."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import bayeslimits as bl
from bayeslimits import channels, priors

FOLDER = Path(__file__).parents[1] / "reference"
REPLICA = json.loads((FOLDER / "replica.json").read_text())
SPINS = {}
for spin_case in json.loads((FOLDER / "mean_field.json").read_text())["cases"]:
    SPINS.setdefault(spin_case["model"], []).append(spin_case)


@pytest.mark.parametrize("case", REPLICA, ids=lambda case: f"{case['model']}-{case['prior'][0]}")
def test_replica_case(case):
    parts = [
        getattr(module, case[kind][0])(**case[kind][1])
        for kind, module in (("prior", priors), ("channel", channels))
        if kind in case
    ]
    model = getattr(bl, case["model"])(*parts, **case["args"])
    limits = model.solve(**case["at"])
    for field, values in case["expect"].items():
        assert_allclose(getattr(limits, field), values, rtol=1e-9, atol=1e-13, err_msg=field)
    for name, value in case.get("thresholds", {}).items():
        assert getattr(model.thresholds(), name) == pytest.approx(value, rel=1e-9, abs=0)


def field_of(inputs):
    if "h0" in inputs:
        return priors.Discrete([-inputs["h0"], inputs["h0"]], [0.5, 0.5])
    return inputs["h"] if "h" in inputs else priors.Gaussian(inputs["mean"], inputs["std"] ** 2)


@pytest.mark.parametrize(
    "case", SPINS["curie_weiss"] + SPINS["random_field_pm"] + SPINS["random_field_gaussian"]
)
def test_mean_field_case(case):
    inputs = case["inputs"]
    limits = bl.CurieWeiss(inputs["J"], field_of(inputs)).solve(beta=inputs["beta"])
    assert_allclose([limits.free_energy, limits.magnetization], [case["f"], case["m"]], rtol=1e-10)
    if other := case.get("metastable"):
        found = [limits.metastable_free_energy, limits.metastable_magnetization]
        assert_allclose(found, [other["f"], other["m"]], rtol=1e-10)


def test_first_order_point_of_random_fields():
    (case,) = SPINS["random_field_pm_first_order_point"]

    def ordered(strength):
        return bl.CurieWeiss(1, field_of({"h0": strength})).solve(beta=4).magnetization - 0.5

    assert brentq(ordered, 0.49, 0.5, xtol=1e-12) == pytest.approx(case["h0"], rel=1e-10)
    model = bl.CurieWeiss(1, field_of(case))
    assert np.isclose(model.thresholds().transitions, 4, rtol=1e-8).sum() == 1
    assert model.solve(beta=4 + 1e-8).magnetization == pytest.approx(case["m"], rel=1e-8)
