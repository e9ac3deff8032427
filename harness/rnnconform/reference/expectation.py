"""What a right implementation returns, and how far from it rounding can take one."""

from dataclasses import dataclass, replace

import numpy as np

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
    measured: bool = False  # False where the tolerances are the user's own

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

    tensors = collect(setup, runs, arithmetic)
    # A final value has few elements, and so few samples of noise and signal: those of the earlier steps count too.
    histories = {f"{kind}.{index}": states for index, run in enumerate(runs) for kind, states in run.history.items()}
    if setup.returns == "last":
        histories["output"] = collect(replace(setup, returns="sequence", after=()), runs, arithmetic)["output"]
    has_steps = setup.stimulus.steps > 0 and (setup.stimulus.mask is None or setup.stimulus.mask.any())

    tolerances, blunt = {}, []
    for name, copies in tensors.items():
        steps = calm[-1 if name == "output" else int(name.split(".")[1])]
        samples = [copies, histories[name]] if name in histories else [copies]
        spreads = [np.maximum(np.abs(one - one[0]).max(axis=0), arithmetic.eps * np.abs(one[0])) for one in samples]
        if causal and name not in histories and copies.ndim == 4:
            noise = np.maximum.accumulate(spreads[0].max(axis=(1, 2), initial=arithmetic.inner_eps))[:, None, None]
            noise[steps : setup.stimulus.steps] = np.inf
        elif steps == setup.stimulus.steps:
            noise = np.max([spread.max(initial=arithmetic.inner_eps) for spread in spreads])
        else:
            noise = np.array(np.inf)
        tolerance = tolerances[name] = np.where(np.isnan(noise), np.inf, MULTIPLE * noise)
        signal = max(np.abs(one[0]).max(initial=0) for one in samples)
        if has_steps and signal * BLUNT[setup.dtype] < tolerance.max(initial=0, where=np.isfinite(tolerance)):
            blunt.append(name)
    return Expectation({name: copies[0].copy() for name, copies in tensors.items()}, tolerances, tuple(blunt), True)


def _calm_steps(layer: LayerRun, cut_off: float) -> int:
    calm = np.logical_and.reduce(
        [
            np.abs(history - history[0]).max(axis=(0, 2, 3, 4))
            <= cut_off * np.abs(history[0]).max(axis=(1, 2, 3), initial=1)
            for history in layer.history.values()
        ]
    )
    return int(np.logical_and.accumulate(calm)[1:].sum())
