"""Two whole models on the same inputs, so that nothing round their recurrent layers can be wrong unseen."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from rnnconform.formats.contents import CannotRun, Contents, Input, Whole, coarsest
from rnnconform.judge.diagnosis import diagnose
from rnnconform.network import Network
from rnnconform.porting.checks import Check, explained, known_cause
from rnnconform.porting.inputs import LENGTHS, NeedsInputs, feeds
from rnnconform.porting.layers import setup_for
from rnnconform.porting.outputs import TRANSPOSED, Outcome, compare_outputs
from rnnconform.precision import Array
from rnnconform.reference.expectation import expect
from rnnconform.reference.forward import run
from rnnconform.stimulus import Setup, Stimulus

NAME = "end to end"
WINDOW, MOST_WINDOWS = 8, 8
SWAPPED = "One model takes time before batch and the other after, so the input was transposed for the second."

Fed = tuple[list[Array], list[Array]]


@dataclass(frozen=True, eq=False)
class Attempt:
    swap: bool
    fed: Fed
    outcome: Outcome


def check_models(a: Contents, b: Contents, given: Sequence[Array]) -> tuple[Check, int]:
    """And the number of steps that were run. Raises `NeedsInputs`, or `CannotRun` on inputs that were given."""
    ours, theirs = a.whole, b.whole
    assert ours and theirs

    def judge(fed: Fed) -> Outcome:
        return compare_outputs(ours, theirs, fed, (a.name, b.name))

    def attempts(*swaps: bool) -> list[Attempt]:
        guesses = [ours] if given or ours.inputs or theirs.inputs else _guesses(a)
        return _attempts(guesses, theirs, given, swaps, judge)

    declared = ours.time_axis is not None and theirs.time_axis is not None
    # A model that declares nothing may be time-major. But the user's own inputs are meant for both as they are.
    made = attempts(ours.time_axis != theirs.time_axis) if declared else attempts(False, True)
    attempt = made[0] if given else min(made, key=lambda one: not one.outcome.agrees)
    check = _check(attempt, ours, judge, [a, b], given)
    with suppress(CannotRun, NeedsInputs):
        if check.findings and attempts(not attempt.swap)[0].outcome.agrees:
            check.findings[0].message += "; they agree if batch and time are swapped for one of them"
            explained(check.findings[0], [known_cause("batch_and_time_swapped")])
    return check, _steps(attempt.fed[0][0], ours)


def check_against_stack(model: Contents, stack: Contents, given: Sequence[Array]) -> Check:
    """A file that holds one stack and nothing else is a whole model too: the reference runs it."""
    network, ours = Network(tuple(found.layer for found in stack)), model.whole
    assert ours
    dtype = coarsest([ours.dtype, *(found.dtype for found in stack if found.dtype == "float32")])

    def setup(x: Array) -> Setup:
        if x.ndim != 3 or x.shape[-1] != network.layers[0].features:
            raise CannotRun(f"an input of shape {x.shape} does not fit the first layer of {stack.name}")
        return Setup(network, Stimulus(x.swapaxes(0, 1).astype(np.float64)), dtype=dtype)

    def call(inputs: Sequence[Array]) -> list[Array]:
        tensors = run(setup(inputs[0]))
        output, top = tensors.pop("output"), tensors[f"h.{len(stack) - 1}"]
        return [output.swapaxes(0, 1), np.concatenate(list(top), axis=-1), output[-1], *tensors.values()]

    theirs = Whole(call, (Input("x", (None, None, network.layers[0].features)),), dtype, time_axis=1)

    def judge(fed: Fed) -> Outcome:
        return compare_outputs(ours, theirs, fed, (model.name, stack.name), offers=True)

    swaps = [False, True] if ours.time_axis is None else [ours.time_axis == 0]
    checks = []
    for attempt in _attempts([ours], theirs, given, swaps, judge):
        checks.append(check := _check(attempt, ours, judge, [stack], given))
        check.conventions = [text for text in check.conventions if text not in (SWAPPED, TRANSPOSED)]
        if check.findings and (sequence := attempt.outcome.sequence) is not None and sequence.ndim == 3:
            whole = setup(attempt.fed[1][0])
            output = sequence if sequence.shape[:2] == whole.stimulus.x.shape[:2] else sequence.swapaxes(0, 1)
            explained(check.findings[0], diagnose(whole, {"output": output}, expect(whole)).explanations)
    # Where either order of the axes may be meant, the one that leaves least unexplained.
    return min(checks, key=lambda check: (not check.compared, [len(f.causes) or 9 for f in check.findings]))


def _guesses(contents: Contents) -> list[Whole]:
    """One that declares no input is tried on what its first recurrent layer takes, or its first dense layer."""
    assert contents.whole
    dense = next((array.shape for array in contents.others.values() if array.ndim == 2), ())
    widths = dict.fromkeys([*(found.layer.features for found in contents[:1]), *dense])
    return [replace(contents.whole, inputs=(Input("x", (None, None, width)),)) for width in widths] or [contents.whole]


def _attempts(
    guesses: list[Whole], b: Whole, given: Sequence[Array], swaps: Sequence[bool], judge: Callable[[Fed], Outcome]
) -> list[Attempt]:
    """For each order of the axes in which both run, until one agrees."""
    attempts, obstacles = [], []
    for swap in swaps:
        for steps, a in product(LENGTHS[: 1 if given else None], guesses):
            try:
                fed = feeds(a, b, given, swap, steps)
                attempts.append(Attempt(swap, fed, judge(fed)))
                break
            except (CannotRun, NeedsInputs) as obstacle:
                obstacles.append(obstacle)
        if attempts and attempts[-1].outcome.agrees:
            break
    if not attempts:
        raise obstacles[0] if given else NeedsInputs(str(obstacles[0]))
    return attempts


def _check(
    attempt: Attempt, whole: Whole, judge: Callable[[Fed], Outcome], models: list[Contents], given: Sequence[Array]
) -> Check:
    outcome, x = attempt.outcome, attempt.fed[0][0]
    check = Check(NAME, list(outcome.findings), not_compared=list(outcome.unmatched))
    check.conventions = list(dict.fromkeys([SWAPPED] * attempt.swap + outcome.conventions))
    check.record(outcome.comparisons)
    if outcome.comparisons or outcome.findings:
        check.compared = [f"outputs, on {'the given' if given else 'generated'} inputs of shape {x.shape}"]
    if any(not extra.any() for fed in attempt.fed for extra in fed[max(1, len(given)) :]):
        check.not_compared.append("the effect of the inputs after the first, which were zeros")
    steps = _steps(x, whole)
    unmeasured = not outcome.shaken and any(finding.kind == "numeric" for finding in outcome.findings)
    if steps > WINDOW and (outcome.blunt or unmeasured) and _windows_agree(attempt, whole, judge):
        check.findings = []
        if outcome.blunt or any(_amplifies(model, steps) for model in models):
            check.not_compared.append(
                f"the run of {steps} steps, over which the network amplifies rounding noise until right ports drift "
                f"apart; windows of {WINDOW} steps of it agree"
            )
        else:
            check.doubts.append(
                f"{outcome.findings[0].message} over {steps} steps, but windows of {WINDOW} steps agree, and integer "
                "inputs give no measure of the rounding noise; pass shorter inputs"
            )
    elif outcome.blunt and not outcome.findings:
        check.doubts.append("the rounding noise of the output is too near its size to show a fault; pass other inputs")
    return check


def _time_axis(x: Array, whole: Whole) -> int:
    """Where none is declared, the longer of the first two."""
    return int(np.argmax(x.shape[:2])) if whole.time_axis is None else whole.time_axis


def _steps(x: Array, whole: Whole) -> int:
    return int(x.shape[_time_axis(x, whole)]) if x.ndim > 1 else 1


def _windows_agree(attempt: Attempt, whole: Whole, judge: Callable[[Fed], Outcome]) -> bool:
    (x, *ours), (_, *theirs) = attempt.fed
    starts = np.linspace(0, _steps(x, whole) - WINDOW, MOST_WINDOWS).astype(int)
    windows = (x.take(range(start, start + WINDOW), _time_axis(x, whole)) for start in np.unique(starts))
    try:
        outcomes = [judge(([w, *ours], [w.swapaxes(0, 1) if attempt.swap else w, *theirs])) for w in windows]
    except CannotRun:
        return False
    return all(outcome.agrees for outcome in outcomes) and not all(outcome.blunt for outcome in outcomes)


def _amplifies(contents: Contents, steps: int) -> bool:
    """Does the reference's noise grow in any layer, on inputs of either of two sizes?"""
    for found in contents:
        for scale in (1.0, 0.1):
            short, long = (expect(setup_for(found.layer, "float32", n, scale)) for n in (WINDOW, min(steps, 512)))
            if long.tolerances["output"].max() > 8 * short.tolerances["output"].max():
                return True
    return False
