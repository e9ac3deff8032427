"""What a recurrent layer did in a whole run, against the reference on the very input that the layer had."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rnnconform.judge.diagnosis import diagnose, explained
from rnnconform.judge.models.checks import known_cause, measured_finding
from rnnconform.judge.numbers import TensorComparison, compare_all, how_far
from rnnconform.network.blocks import Network
from rnnconform.network.precision import Array, Dtype
from rnnconform.network.stimulus import Setup, Stimulus, Tensors
from rnnconform.reference.expectation import expect
from rnnconform.results.contents import Contents, RecurrentLayer
from rnnconform.results.findings import Finding
from rnnconform.results.runnable import CannotRun, LayerCall

MOST_WORK = 2e10  # products, in the reference's run of one layer


def completed(model: Contents, calls: Mapping[str, LayerCall]) -> dict[str, LayerCall]:
    """With the sequences that a layer keeps to itself, from running it alone.

    That counts only if it ends in the state that was seen, which in a chaotic run no other path would.
    """
    whole: dict[str, LayerCall] = {}
    layers = {found.name: found for found in model}
    for name, call in ((name, call) for name, call in calls.items() if name in layers):
        found = layers[name]
        if call.x is None and (below := whole.get(found.follows or "")):
            call = replace(call, x=below.output)
        if call.output is None and call.x is not None and call.final is not None and call.real is None and found.run:
            shapes = {f"{kind}.0": (*call.final.shape[:2], n) for kind, n in found.layer.state_widths.items()}
            state = {key: call.initial.get(key, np.zeros(shape)) for key, shape in shapes.items()}
            with suppress(CannotRun):
                alone = found.run(Stimulus(call.x, state=state))
                if np.allclose(alone["h.0"], call.final, rtol=1e-4, atol=1e-5):
                    call = replace(call, output=alone["output"])
        whole[name] = call
    return whole


def layer_findings(
    model: Contents, calls: Mapping[str, LayerCall], masks: Mapping[str, Array] | None = None
) -> Iterator[tuple[RecurrentLayer, Finding | None, bool]]:
    """For each layer whose input was seen: what is wrong with it, and whether all of its steps were judged.

    `masks` has, by layer, the (steps, batch) that it should take for real. By default, those that it was handed.
    """
    assert model.runnable
    for index, found in enumerate(model):
        call = calls.get(found.name)
        if not call or call.x is None or found.steps or (masks is not None and found.name not in masks):
            continue
        real = call.real if masks is None else masks[found.name]
        if call.x.size * found.stored / call.x.shape[-1] > MOST_WORK or (
            real is not None and real.shape != call.x.shape[:2]
        ):
            continue
        dtype = model.runnable.dtype
        comparisons = _against_reference(found, call, real, dtype)
        finding = None
        if bad := next((one for one in comparisons if not one.agrees), None):
            what = "final state" if bad.name == "h.0" else "output"
            said = f"{found.name} in {model.name} is wrong: on the input that it received, its {what} {how_far(bad)}"
            finding = replace(measured_finding(bad, "layer-wrong", said), layer=index, place="in")
            _explain(finding, found, call, real, dtype)
        yield found, finding, call.output is not None and all(one.judged for one in comparisons)


def _setup(found: RecurrentLayer, call: LayerCall, real: Array | None, dtype: Dtype) -> Setup:
    assert call.x is not None
    network = Network((replace(found.for_reference, merge="concat"),))
    return Setup(network, Stimulus(call.x.astype(np.float64), real, call.initial), dtype=dtype)


def _observed(call: LayerCall, real: Array | None) -> Tensors:
    """What a padded step holds is a convention."""
    observed = {} if call.final is None else {"h.0": call.final}
    if call.output is not None:
        observed["output"] = call.output if real is None else np.where(real[..., None], call.output, 0)
    return observed


def _against_reference(
    found: RecurrentLayer, call: LayerCall, real: Array | None, dtype: Dtype
) -> list[TensorComparison]:
    """Each step starts from the layer's own `h`, where that was seen, so that no noise can build up."""
    return compare_all(_observed(call, real), expect(_setup(found, call, real, dtype).with_stimulus(guide=call.output)))


def _explain(finding: Finding, found: RecurrentLayer, call: LayerCall, real: Array | None, dtype: Dtype) -> None:
    if real is not None and all(one.agrees for one in _against_reference(found, call, None, dtype)):
        explained(finding, [known_cause("mask_ignored")])
    else:
        setup = _setup(found, call, real, dtype)
        explained(finding, diagnose(setup, _observed(call, real), expect(setup)).explanations)
