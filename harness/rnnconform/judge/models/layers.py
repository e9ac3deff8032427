"""One pair of layers: their structure, their weights and their behaviour."""

from dataclasses import replace

import numpy as np

from rnnconform.judge.diagnosis import diagnose, explained
from rnnconform.judge.models import differences
from rnnconform.judge.models.checks import ModelCheck
from rnnconform.judge.models.differences import spelt
from rnnconform.judge.models.pairing import LayerPair
from rnnconform.judge.numbers import compare_all, curve, how_far, numeric_findings
from rnnconform.network.blocks import Layer, Network, Weights
from rnnconform.network.draws import RMS, draw
from rnnconform.network.precision import FORMATS, Array, Dtype, rounded
from rnnconform.network.stimulus import Setup, Stimulus
from rnnconform.reference import restarts
from rnnconform.reference.expectation import expect
from rnnconform.reference.forward import run
from rnnconform.results.contents import RecurrentLayer
from rnnconform.results.findings import Explanation, Finding
from rnnconform.results.runnable import CannotRun

STEPS, BATCH = 6, 2
Names = tuple[str, str]  # of the two models


def check_pair(pair: LayerPair, names: Names, *, whole_agrees: bool, steps: Layer | None = None) -> ModelCheck:
    """`whole_agrees` settles what lies outside a layer: a flip of its input, or a merge of its output.

    `steps` has how far each weight of the port may be off, if it was rounded.
    """
    check = ModelCheck(pair.a.name, compared=["structure", "weights"])
    labels = f"{pair.a.name} in {names[0]}", f"{pair.b.name} in {names[1]}"
    labelled = list(zip((pair.a, pair.b), labels, strict=True))
    if broken := [label for found, label in labelled if not differences.is_finite(found.layer)]:
        message = f"{' and '.join(broken)}: some weights are NaN or infinite"
        if len(broken) == 2:
            check.doubts.append(message)
        else:
            check.findings.append(Finding(kind="numeric", code="weights-not-finite", message=message))
        return check
    a, b = _settled(pair, labels, check, whole_agrees)
    _check_readings(a, b, _storage_eps(pair), steps, labels, check)
    judged = [_check_behaviour(found, label, check) for found, label in labelled]
    if any(judged):
        check.compared.append("behaviour")
    return check


def setup_for(layer: Layer, dtype: Dtype, steps: int = STEPS, scale: float = 1.0) -> Setup:
    """An input whose products are of unit size, where the activations bend the most, and a state that is not zero."""
    block = np.asarray(next(iter(layer.weights[0].input.values()))[:64], np.float64)
    gain = float(np.clip(np.sqrt(np.mean(np.square(block)) * layer.features), 0.1, 100))
    x = rounded(scale * draw((steps, BATCH, layer.features), "layer") / (RMS * gain), dtype)
    shapes = {f"{name}.0": (layer.directions, BATCH, width) for name, width in layer.state_widths.items()}
    state = {name: rounded(draw(shape, name) / 2, dtype) for name, shape in shapes.items()}
    return Setup(Network((replace(layer, merge="concat"),)), Stimulus(x, state=state), dtype=dtype)


def _storage_eps(pair: LayerPair) -> float:
    """One that is stored in fewer bits than float32 has been rounded, which is a difference; so the finer counts."""
    dtypes = pair.a.dtype, pair.b.dtype
    return FORMATS["float32"].eps if "float32" in dtypes else min(FORMATS[dtype].eps for dtype in dtypes)


def _settled(pair: LayerPair, labels: Names, check: ModelCheck, whole_agrees: bool) -> tuple[Layer, Layer]:
    """Where one only assumes what the other records, the record stands, but that is no agreement."""
    layers = [pair.a.for_reference, pair.b.for_reference]
    for field, values in differences.settings(*layers).items():
        if "bidirectional" in values:
            continue
        # A layer that cannot flip reads forwards. Only a whole run, or the user, can show that its input is flipped.
        guessing = [
            field in found.assumed and (field != "direction" or found.traits.flips_and_merges)
            for found in (pair.a, pair.b)
        ]
        outside = whole_agrees and field in ("direction", "merge")
        if outside or any(guessing):
            unsure = guessing.index(True) if any(guessing) else 0
            recorded = values[1 - unsure]
            layers[unsure] = replace(layers[unsure], **{field: recorded})  # type: ignore[arg-type]
            doubt = f"{labels[unsure]} does not record its {field}, and {labels[1 - unsure]} has {recorded}"
            if not whole_agrees:
                check.doubts.append(f"{doubt}; if both have that, assume {field}={spelt(recorded)}")
    return layers[0], layers[1]


def _check_readings(a: Layer, b: Layer, eps: float, steps: Layer | None, labels: Names, check: ModelCheck) -> None:
    """Their settings and weights, as they were read."""
    comparable = a.directions == b.directions
    settings, weights = differences.settings(a, b), differences.weights(a, b, eps, steps) if comparable else {}
    if not (settings or weights):
        return
    explanations, effect = _causes(a, _unrounded(a, b, steps), labels, check) if comparable else ([], "")
    said = [f"{field} is {spelt(values[1])}, not {spelt(values[0])}" for field, values in settings.items()]
    if weights:
        parts = ", ".join(f"the {part} by up to {size:.2g}" for part, size in weights.items())
        said.append(f"{'the weights differ' if explanations else 'different weights'} ({parts})")
    check.difference = f"{labels[1]} against {labels[0]}: {'; '.join(said)}"
    finding = Finding(
        kind="numeric" if comparable else "shape",
        code="settings-differ" if settings else "weights-differ",
        message=check.difference + effect,
        tensor="output",
    )
    check.findings.append(explained(finding, explanations))
    check.reformed = comparable and not (settings or explanations or differences.is_slip(a, b, eps, steps))


def _unrounded(a: Layer, b: Layer, steps: Layer | None) -> Layer:
    """`b`, with each block that is a rounded block of `a` made that block again, so that a cause fits it exactly."""
    if not steps:
        return b
    sides = [gates.values() for side in a.weights for gates in side.parts().values()]
    blocks = [one for gates in sides for block in gates for one in (block, block.T)]

    def restored(block: Array, step: Array) -> Array:
        return next((one for one in blocks if one.shape == block.shape and (abs(one - block) <= step).all()), block)

    def side(weights: Weights, own: Weights) -> Weights:
        stepped = weights.parts().keys() & own.parts().keys()
        parts = {p: {g: restored(w, own.parts()[p][g]) for g, w in weights.parts()[p].items()} for p in stepped}
        return replace(weights, **parts)

    return replace(b, weights=tuple(map(side, b.weights, steps.weights)))


def _causes(a: Layer, b: Layer, labels: Names, check: ModelCheck) -> tuple[list[Explanation], str]:
    """Both readings run in the reference, so that no rounding of a 16-bit kernel can blur a cause."""
    ours = restarts.window(setup_for(a, "float32"))
    theirs = replace(ours, network=Network((replace(b, merge="concat"),)))
    observed, expectation = run(theirs), expect(ours)
    comparisons = compare_all(observed, expectation)
    check.record(comparisons)
    check.curve = curve(comparisons[0])
    effect = "" if comparisons[0].agrees else f"; the output {how_far(comparisons[0])}"
    diagnosis = diagnose(ours, observed, expectation)
    if diagnosis.explanations:
        return diagnosis.explanations, effect
    # The user may have named the port first.
    backwards = diagnose(theirs, expectation.values, expect(theirs))
    if diagnosis.stopped_early and not backwards.explanations:
        check.not_compared.append(f"some possible causes in {labels[1]}: the layer is large, and the search stopped")
    return [replace(one, text=f"in {labels[0]}, {one.text}") for one in backwards.explanations], effect


def _check_behaviour(found: RecurrentLayer, label: str, check: ModelCheck) -> bool:
    """The real framework must do what was read. Was that shown?"""
    if not found.run:
        return False
    setup = setup_for(found.for_reference, found.computes_in or found.dtype)
    trials = [(setup, expect(setup))]
    if trials[0][1].amplified and (restart := restarts.restarted(setup)):
        trials = [(one, expect(one)) for one in (restarts.window(setup), restart)]
    for setup, expectation in trials:
        try:
            observed = found.run(setup.stimulus)
        except CannotRun as refusal:
            check.not_compared.append(f"the behaviour of {label}, which its framework cannot run: {refusal}")
            return False
        comparisons = compare_all(observed, expectation)
        if not check.findings:
            check.record(comparisons)
            check.curve = curve(comparisons[0])
        for finding in numeric_findings(comparisons)[:1]:
            finding.message = f"{label} does not follow the equations for its own weights: {finding.message}"
            check.findings.append(explained(finding, diagnose(setup, observed, expectation).explanations))
            return False
    if trials[-1][1].amplified or "output" in trials[-1][1].blunt:
        check.not_compared.append(f"the behaviour of {label}, where rounding noise is too large to judge it")
        return False
    return True
