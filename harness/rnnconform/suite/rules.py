"""Which combinations of fields are impossible, or too large."""

from collections.abc import Iterator
from itertools import chain, islice

from rnnconform.network.blocks import GATES
from rnnconform.suite import limits
from rnnconform.suite.case import DECLARED, DEFAULTS, PER_LAYER, Case
from rnnconform.suite.fields import Misfit

_OF_SOME_CELLS = {name: declared.cells for name, declared in DECLARED.items() if declared.cells}


def check(case: Case) -> Case:
    """The case, unless it raises `Misfit`."""
    for misfit in misfits(case):
        raise misfit
    return case


def misfits(case: Case) -> Iterator[Misfit]:
    yield from (of_layers := list(_check_layers(case)))
    yield from chain(_check_cell(case), _check_input(case), _check_checks(case))
    if not of_layers:  # the other rules go through the layers
        yield from chain(_check_network(case), _check_expect(case))
        yield from islice(_check_size(case), 1)  # one size passes several limits


def _check_layers(case: Case) -> Iterator[Misfit]:
    yield from _within("layers", case.layers, limits.LAYERS, "layers", "use fewer")
    for key in PER_LAYER:
        if isinstance(values := getattr(case, key), tuple) and len(values) != case.layers:
            yield Misfit(key, f"{key!r} lists {len(values)} values but 'layers' is {case.layers}; give one each")


def _check_cell(case: Case) -> Iterator[Misfit]:
    for key, cells in _OF_SOME_CELLS.items():
        if case.cell not in cells and getattr(case, key) != DEFAULTS[key]:
            yield not_for_cell(key, case.cell)


def _check_network(case: Case) -> Iterator[Misfit]:
    if case.merge != "concat" and "bidirectional" not in case.layer_directions:
        yield Misfit("merge", "'merge' does not apply without a bidirectional layer; remove it, or set 'direction'")
    if case.between and case.layers == 1:
        yield Misfit("between", "'between' needs two layers to stand between; remove it, or raise 'layers'")
    if case.cell == "lstm" and case.projection and case.projection >= min(case.layer_units):
        yield Misfit("projection", f"a projection narrows h, so it must be under 'units' ({min(case.layer_units)})")
    if case.chunks > 1 and set(case.layer_directions) != {"forward"}:
        yield Misfit("chunks", "a layer that reads backwards needs the whole sequence, so it cannot take 'chunks'")
    for _, options in case.options:
        try:
            options.check(case.dtype)
        except Misfit as misfit:
            yield misfit


def _check_input(case: Case) -> Iterator[Misfit]:
    if case.batch_order == "unbatched" and {case.batch, case.traced_at and case.traced_at.batch} - {1, None}:
        yield Misfit("batch", "an unbatched input has one row; remove 'batch'")
    if case.vocabulary and case.scale != DEFAULTS["scale"]:
        yield Misfit("scale", "with a 'vocabulary' the input is tokens, which have no 'scale'; remove it")
    if case.vocabulary and case.malformed == "features":
        yield Misfit("malformed", "with a 'vocabulary' the input is tokens, which have no features to get wrong")
    if case.lengths is None:
        if case.padding != "post":
            yield Misfit("padding", "'padding' does not apply without 'lengths'; give one length for each row")
    elif len(case.lengths) != case.batch:
        yield Misfit("lengths", f"'lengths' has {len(case.lengths)} values but 'batch' is {case.batch}; give one each")
    elif max(case.lengths) > case.steps:
        yield Misfit("lengths", f"'lengths' holds {max(case.lengths)}, but there are only {case.steps} 'steps'")
    elif case.scale < 1e-6:
        yield Misfit("scale", "with 'lengths', so small a 'scale' makes real steps look like padding; raise it")
    if case.chunks > max(case.steps, 1):
        yield Misfit("chunks", f"{case.chunks} 'chunks' is more than the {case.steps} 'steps'; use fewer")
    if case.carry == "layer" and case.malformed in ("state_layers", "state_width"):
        yield Misfit("malformed", "with 'carry: layer' no state is passed, so none can be malformed")


def _check_checks(case: Case) -> Iterator[Misfit]:
    if set(case.checks) - {"forward"} and (case.chunks > 1 or case.carry == "layer" or not case.steps):
        yield Misfit("checks", "gradients and training need one call of some steps, without 'chunks' or 'carry'")
    if "training" in case.checks:
        if not (case.head and case.head.activation == "softmax" and case.returns == "last"):
            yield Misfit("checks", "training needs a classifier: 'returns: last' and a 'head' with softmax")
        if case.dropout or case.dtype not in ("float32", "float64") or any(own.narrows for _, own in case.options):
            yield Misfit("checks", "training is judged in float32 or float64, and without dropout")


def _check_expect(case: Case) -> Iterator[Misfit]:
    if len(case.expect.layers) not in (0, case.layers, case.layers + bool(case.head)):
        yield Misfit("expect.layers", f"it lists {len(case.expect.layers)} entries but 'layers' is {case.layers}")
    for name in case.expect.shapes:
        state, _, index = name.partition(".")
        if (state == "c" and case.cell != "lstm") or int(index or 0) >= case.layers:
            yield Misfit(f"expect.shapes.{name}", f"this network has no tensor {name!r} (layers count from 0)")
        if name == "last" and case.returns != "last":
            yield Misfit("expect.shapes.last", "there is no tensor 'last' without 'returns: last'")
        if name in ("h", "c") and len(set(case.layer_units)) > 1 and not (name == "h" and case.projection):
            yield Misfit(f"expect.shapes.{name}", f"states of different widths do not stack; write {name}.0, ...")


def _check_size(case: Case) -> Iterator[Misfit]:
    gates = len(GATES[case.cell])
    *inputs, top = case.layer_features
    head = case.head.units if case.head else 0
    parameters, width = head * top + gates * case.weights_a_gate, head + case.total_units
    if case.between == "dense":
        parameters += sum(features**2 for features in inputs[1:])
    if case.vocabulary:
        yield from _within("vocabulary", case.vocabulary, limits.VOCABULARY, "tokens", "use fewer")
        parameters += (table := case.vocabulary * case.features)
        yield from _within("vocabulary", table, limits.PARAMETERS, "parameters", "use fewer tokens or features")
    yield from _within("units", parameters, limits.PARAMETERS, "parameters", "use fewer units, features or layers")
    traced = case.traced_at or case
    for batch, steps in {(case.batch, case.steps), (traced.batch or case.batch, traced.steps or case.steps)}:
        rows = batch * max(steps, 1)
        yield from _within("steps", steps, limits.STEPS, "steps", "use fewer")
        yield from _within("batch", rows * case.features, limits.INPUT_VALUES, "input values", "use a smaller input")
        yield from _within(
            "batch", rows * width, limits.STATE_VALUES, "state values (batch × steps × units)", "use fewer"
        )


def not_for_cell(key: str, cell: str) -> Misfit:
    cells = " or ".join(_OF_SOME_CELLS[key])
    return Misfit(key, f"{key!r} does not apply to cell {cell}, only to {cells}; remove it or change the cell")


def _within(field: str, amount: int, limit: int, what: str, way_out: str) -> Iterator[Misfit]:
    try:
        limits.check(amount, limit, what, way_out)
    except ValueError as error:
        yield Misfit(field, str(error))
