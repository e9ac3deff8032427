"""What ties a target's own outputs together, whatever the reference says."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rnnconform.judge.numbers import brief, compare, compare_all, finding_about, how_far
from rnnconform.network.precision import FORMATS, Array
from rnnconform.network.stimulus import Setup, Tensors
from rnnconform.reference.expectation import Expectation
from rnnconform.reference.forward import merged, run
from rnnconform.results.findings import Finding, tensor_title
from rnnconform.results.observation import Observation


def identity_findings(setup: Setup, expectation: Expectation, observation: Observation) -> Iterator[Finding]:
    if observation.misshapen:
        return
    yield from _ends(setup, expectation.values, observation.tensors, "")
    if not observation.reset_ignored:
        yield from _after_reset(expectation, observation)
    if observation.in_training:
        yield from _dropout(setup, expectation, observation.tensors, observation.in_training)


def ignored_reset(expectation: Expectation, observation: Observation) -> Iterator[Finding]:
    """It is shown by the target's own runs, so it stands apart from any fault in their values."""
    if observation.reset_ignored:
        for finding in _after_reset(expectation, observation):
            message = f"{finding.message}: the reset does nothing, and the model goes on from its last state"
            yield replace(finding, code="reset-ignored", stage="run", message=message)


def _after_reset(expectation: Expectation, observation: Observation) -> Iterator[Finding]:
    again = compare_all(observation.after_reset or {}, replace(expectation, values=observation.tensors))
    if wrong := next((comparison for comparison in again if not comparison.agrees), None):
        message = (
            f"after a reset the same input should give the same {tensor_title(wrong.name)}, which {how_far(wrong)}"
        )
        yield finding_about(wrong, "identity", "reset-differs", message)


def _ends(setup: Setup, expected: Tensors, observed: Tensors, when: str) -> Iterator[Finding]:
    """The output ends in the top layer's h. Where a convention or a known fault undoes that, it is not asked for."""
    if not (pair := _output_and_h(setup, expected)) or not np.array_equal(*pair):
        return
    output, h = _output_and_h(setup, observed) or pair
    if (np.abs(h) < FORMATS[setup.dtype].largest).all():
        comparison = compare("output", output, h, np.array(2 * FORMATS[setup.dtype].eps * np.abs(h).max(initial=1)))
        if not comparison.agrees:
            message = f"{when}the last step of output should be the top layer's final h, but {how_far(comparison)}"
            error, bound = map(brief, comparison.worst())
            yield Finding(
                kind="identity", code="output-not-state", message=message, tensor="output", error=error, bound=bound
            )


def _output_and_h(setup: Setup, tensors: Tensors) -> tuple[Array, Array] | None:
    layers, stimulus = setup.network.layers, setup.stimulus
    top, output, h = layers[-1], tensors["output"], tensors.get(f"h.{len(layers) - 1}")
    if h is None or setup.network.head or not stimulus.steps:
        return None
    if setup.returns == "last":
        return output, merged(list(h), top)
    if top.directions == 2 and top.merge != "concat":
        return None
    real = stimulus.real
    rows = np.flatnonzero(real.any(axis=0))
    # A backward direction ends at the row's first real step.
    ends = {True: real.argmax(axis=0)[rows], False: stimulus.steps - 1 - real[::-1].argmax(axis=0)[rows]}
    halves = np.split(output, top.directions, axis=-1)
    return np.stack([half[ends[backward], rows] for half, backward in zip(halves, top.backward, strict=True)]), h[
        :, rows
    ]


def _dropout(setup: Setup, expectation: Expectation, inference: Tensors, training: Tensors) -> Iterator[Finding]:
    """In training, dropout acts between layers: not before the first, not after the last, and not nowhere."""
    layers = setup.network.layers
    untouched = {name: values for name, values in training.items() if len(layers) == 1 or name.endswith(".0")}
    for comparison in compare_all(untouched, expectation):
        if not comparison.agrees and compare_all({comparison.name: inference[comparison.name]}, expectation)[0].agrees:
            message = (
                f"in training, dropout should leave {tensor_title(comparison.name)} alone, but it {how_far(comparison)}"
            )
            yield finding_about(comparison, "identity", "dropout-leaks", message)
    yield from _ends(setup, expectation.values, training, "in training, ")
    if len(layers) > 1 and np.array_equal(training["h.1"], inference["h.1"]) and _dropout_shows(setup, expectation):
        yield Finding(
            kind="identity",
            message="in training, dropout between the layers changes nothing",
            code="dropout-idle",
            tensor="h.1",
        )


def _dropout_shows(setup: Setup, expectation: Expectation) -> bool:
    """Even if it drops nothing, it scales what it keeps."""
    first, second, *others = setup.network.layers
    scaled = tuple(
        replace(side, input={gate: matrix / np.float64(1 - second.dropout) for gate, matrix in side.input.items()})
        for side in second.weights
    )
    network = setup.network.with_layers((first, replace(second, weights=scaled), *others))
    return not compare_all({"h.1": run(replace(setup, network=network, after=()))["h.1"]}, expectation)[0].agrees
