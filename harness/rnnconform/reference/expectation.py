"""What a right implementation returns, and how far from it rounding can take one."""

from dataclasses import dataclass

import numpy as np

from rnnconform.precision import Array
from rnnconform.reference.arithmetic import Noisy
from rnnconform.reference.forward import LayerRun, collect, run_layers
from rnnconform.stimulus import Setup, Tensors

# The tolerance is this many times the noise.
MULTIPLE = 8
# Noise past this share of max(1, |state|) means that the network amplifies it: a few samples no longer bound it.
CUT_OFF = {"float64": 1e-9, "float32": 1e-3, "float16": 3e-2, "bfloat16": 1e-1}
# A tolerance past this share of a tensor's largest value could pass a tensor that is plainly wrong.
BLUNT = {"float64": 0.05, "float32": 0.05, "float16": 0.5, "bfloat16": 0.5}


@dataclass(frozen=True, eq=False)
class Expectation:
    values: Tensors
    # Each broadcasts against its tensor. It is infinite where the noise has passed the cut-off.
    tolerances: Tensors
    blunt: tuple[str, ...] = ()  # the tensors whose tolerance is too near their signal to earn a pass

    @property
    def amplified(self) -> bool:
        """Is anything left unjudged because the noise passed the cut-off?"""
        return any(np.isinf(tolerance).any() for tolerance in self.tolerances.values())


@np.errstate(all="ignore")
def expect(setup: Setup) -> Expectation:
    arithmetic = Noisy(setup.dtype)
    runs = run_layers(setup, arithmetic)
    causal = all(layer.direction == "forward" for layer in setup.network.layers)
    # By layer: for how many steps the noise of this layer, and of those below it, stays under the cut-off.
    calm = np.minimum.accumulate([_calm_steps(layer, CUT_OFF[setup.dtype]) for layer in runs])

    values, tolerances, blunt = {}, {}, []
    for name, copies in collect(setup, runs, arithmetic).items():
        exact = values[name] = copies[0].copy()
        spread = np.maximum(np.abs(copies - exact).max(axis=0), arithmetic.eps * np.abs(exact))
        floor = arithmetic.inner_eps
        if name == "output":
            steps = calm[-1]
            by_step = causal and setup.returns == "sequence"
        else:
            kind, index = name.split(".")
            steps, by_step = calm[int(index)], False
            # A final state has few elements, and so few samples of its noise: take those of the earlier steps too.
            floor = max(floor, _spread(runs[int(index)].history[kind]).max())
        if by_step:
            noise = np.maximum.accumulate(spread.max(axis=(1, 2), initial=floor))[:, None, None]
            noise[steps:] = np.inf
        else:
            noise = np.array(spread.max(initial=floor) if steps == setup.stimulus.steps else np.inf)
        tolerance = tolerances[name] = np.where(np.isnan(noise), np.inf, MULTIPLE * noise)
        signal = np.abs(exact).max(initial=0)
        if 0 < signal * BLUNT[setup.dtype] < tolerance.max(initial=0, where=np.isfinite(tolerance)):
            blunt.append(name)
    return Expectation(values, tolerances, tuple(blunt))


def _spread(history: Array) -> Array:
    """The noise of a state at each step."""
    return np.abs(history - history[0]).max(axis=(0, 2, 3, 4))


def _calm_steps(layer: LayerRun, cut_off: float) -> int:
    calm = np.logical_and.reduce(
        [
            _spread(history) <= cut_off * np.abs(history[0]).max(axis=(1, 2, 3), initial=1)
            for history in layer.history.values()
        ]
    )
    return int(np.logical_and.accumulate(calm)[1:].sum())
