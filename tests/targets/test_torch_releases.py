"""What changes in PyTorch 2.16, which the default stack does not have."""

from dataclasses import replace

import numpy as np
import pytest

from rnnconform.judge.numbers import compare_all
from rnnconform.network.kernels import ACCURATE, CHAINED
from rnnconform.reference.expectation import expect
from rnnconform.suite.case import Case
from rnnconform.suite.setups import setup_of
from rnnconform.targets import all_targets


@pytest.mark.parametrize(("release", "supported"), [("2.15.0", True), ("2.16.0+cu132", False)])
def test_torchscript_files_end_with_2_15(release, supported):
    route, case = all_targets()["torch+jit"], Case(name="plain", cell="gru")
    for steps in (route.makers, route.path[-1:]):
        assert (not route.lacks(case, {"torch": release}, steps)) == supported
    assert not all_targets()["torchscript+ort"].lacks(case, {"torch": release})


def first_step_in_one_sum(setup):
    """An LSTM's cell state, from float32 sums that take one term at a time."""
    (weights,), stimulus = setup.network.layers[0].weights, setup.stimulus
    operands = np.hstack([stimulus.x[0], stimulus.state["h.0"][0]]).astype(float)
    sums = {}
    for gate in weights.input:
        total = np.float32(0)
        for left, right in zip(operands.T, np.hstack([weights.input[gate], weights.recurrent[gate]]).T, strict=True):
            total = (total + np.outer(left, right)).astype(np.float32)
        sums[gate] = total.astype(float)
    i, f = (1 / (1 + np.exp(-sums.pop(gate))) for gate in ("input", "forget"))
    del sums["output"]
    (candidate,) = sums.values()
    return (f * stimulus.state["c.0"][0] + i * np.tanh(candidate))[None]


@pytest.mark.parametrize(("arithmetic", "agrees"), [(CHAINED, True), (ACCURATE, False)])
def test_one_long_sum_is_within_the_noise_of_its_own_arithmetic_alone(arithmetic, agrees):
    case = Case(name="wide", cell="lstm", features=2, units=768, steps=1, batch=4, bias=False, scale=3)
    setup = replace(setup_of(case.model_copy(update={"initial_state": "random"})), arithmetic=arithmetic)
    setup = setup.with_stimulus(state={name: values / 32 for name, values in setup.stimulus.state.items()})
    (comparison,) = compare_all({"c.0": first_step_in_one_sum(setup)}, expect(setup))
    assert comparison.agrees == agrees
