"""A model's recurrent stacks as a case file: the same layers, used in the same way, with weights of the cases' own."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import PurePath
from typing import Any

from rnnconform.judge.models.roles import with_roles
from rnnconform.models.assumptions import assumptions
from rnnconform.models.known import blocks_of, fields_of
from rnnconform.models.stacks import LayerStack, stacks, watched
from rnnconform.report.wording import some
from rnnconform.results.contents import Contents, RecurrentLayer
from rnnconform.results.errors import InputError
from rnnconform.results.runnable import CannotRun, Interface
from rnnconform.suite import rules
from rnnconform.suite.case import DECLARED, PER_LAYER, Case
from rnnconform.suite.fields import Misfit
from rnnconform.suite.writing import comment, list_item, set_fields

Fields = dict[str, Any]
LENGTHS = (6, 4, 1)
CHUNKS = 3


@dataclass(frozen=True)
class Part:
    """Layers of one stack that have the same settings, so that one case can hold them."""

    layers: LayerStack
    is_top: bool
    is_whole: bool

    @property
    def name(self) -> str:
        first, last = self.layers[0], self.layers[-1]
        if self.is_whole and first.stack and (first is last or not last.stack):
            return first.stack
        return first.name if first is last else f"{first.name} to {last.name}"


def case_file(contents: Contents) -> str:
    contents, _ = watched(_with_inputs(contents))
    title = PurePath(contents.name).name
    left_out = [f"{name}: {reason}" for name, reason in contents.unread.items()]
    items: list[str] = []
    written: dict[str, str] = {}  # the name of each case, by the text of its other fields
    for part in _parts(contents):
        try:
            cases = [_case(f"{title} {part.name}{suffix}", fields) for suffix, fields in _uses(part, contents)]
        except Misfit as misfit:
            left_out.append(f"{part.name}: {misfit}")
            continue
        fields = list_item(set_fields(cases[-1].model_copy(update={"name": "any"})))
        if fields in written:
            items.append(comment(f"{part.name} has the same cases as {written[fields]}.", "  "))
            continue
        written[fields] = part.name
        items += ["\n", *(comment(text, "  ") for text in _remarks(part, contents))]
        items += [list_item(set_fields(case)) for case in cases]
    if not items:
        reasons = "".join(f"; {text}" for text in left_out) or "; if it is an export, name its original"
        raise InputError(f"{contents.name}: it has no recurrent layer that a case could describe{reasons}")
    return "".join([*map(comment, _header(title, contents, left_out)), "cases:", *items])


def _with_inputs(contents: Contents) -> Contents:
    """Only a call shows how the layers of a module connect, and whether it takes lengths or states."""
    if contents.runnable and contents.layers:
        with suppress(CannotRun):
            return replace(contents, runnable=contents.runnable.fitted(None, contents.examples))
    return contents


def _parts(contents: Contents) -> Iterator[Part]:
    for stack in stacks(contents, across_blocks=True):
        merges = [found.layer.merge for found in stack if found.layer.directions == 2]

        def shared(found: RecurrentLayer, merges: list[Any] = merges) -> object:
            fields = {key: value for key, value in _network(found).items() if key not in (*PER_LAYER, "features")}
            merge = found.layer.merge if found.layer.directions == 2 else next(iter(merges), "concat")
            return fields | {"merge": merge}, _is_masked(found, contents)

        groups = [run for _, layers in groupby(stack, shared) for run in _with_like_blocks(list(layers))]
        yield from (Part(layers, layers is groups[-1], len(groups) == 1) for layers in groups)


def _with_like_blocks(layers: LayerStack) -> list[LayerStack]:
    """A case has the same block, or none, between every two of its layers."""
    runs = [layers[:1]]
    for found in layers[1:]:
        if len(runs[-1]) > 1 and runs[-1][-1].feed.between != found.feed.between:
            runs.append([])
        runs[-1].append(found)
    return runs


def _network(found: RecurrentLayer) -> Fields:
    fields = {**fields_of(found), "dtype": found.computes_in or found.dtype}
    return {
        key: value for key, value in fields.items() if found.layer.cell in (DECLARED[key].cells or [fields["cell"]])
    }


def _uses(part: Part, contents: Contents) -> Iterator[tuple[str, Fields]]:
    """The fields of each case, after what its name ends in."""
    layers = [_network(found) for found in part.layers]
    blocks = blocks_of(part.layers)
    if _needs_layer_below(part, contents):
        layers.insert(0, layers[0] | {"units": layers[0]["features"], "direction": "forward"})
        blocks = {"between": part.layers[0].feed.between}
    fields = layers[0] | blocks
    for key in PER_LAYER:
        values = [layer[key] for layer in layers]
        fields[key] = values if len(set(values)) > 1 else values[0]
    merges = (layer["merge"] for layer in layers if layer["direction"] == "bidirectional")
    fields |= {"layers": len(layers), "merge": next(merges, "concat")} | _driving(part, contents)
    yield "", fields
    if _is_masked(part.layers[0], contents):
        yield " padded", fields | {"lengths": LENGTHS}
        if _interface(contents).pads_anywhere:
            yield " padded at the start", fields | {"lengths": LENGTHS, "padding": "pre"}


def _driving(part: Part, contents: Contents) -> Fields:
    """How the model calls its layers, and who keeps their state."""
    told, interface = contents.provenance.fields, _interface(contents)
    fields = {key: told[key] for key in ("batch_order", "options") if key in told}
    if any(tensor.time_axis == 0 and tensor.batch_axis == 1 for tensor in interface.inputs):
        fields["batch_order"] = "time_first"
    if part.is_top and "returns" in told:
        fields["returns"] = told["returns"]
    takes_state = any(tensor.role == "state" for tensor in interface.inputs)
    if interface.stateful:
        fields["carry"] = "layer"
    elif takes_state or told.get("initial_state") == "random":
        fields["initial_state"] = "random"
    if (interface.stateful or takes_state) and all(found.layer.direction == "forward" for found in part.layers):
        fields["chunks"] = CHUNKS
    return fields


def _interface(contents: Contents) -> Interface:
    return with_roles(contents.runnable.interface if contents.runnable else contents.interface or Interface())


def _is_masked(found: RecurrentLayer, contents: Contents) -> bool:
    if contents.runnable and contents.runnable.masked_layers:
        return found.name in contents.runnable.masked_layers
    return any(one.role in ("lengths", "mask") or one.padding is not None for one in _interface(contents).inputs)


def _needs_layer_below(part: Part, contents: Contents) -> bool:
    """Its mask has come through a recurrent layer that the case cannot hold, and may be lost in doing so."""
    relayed = contents.runnable.relayed_masks if contents.runnable else ()
    return len(part.layers) == 1 and part.layers[0].name in relayed


def _case(name: str, fields: Mapping[str, Any]) -> Case:
    return rules.check(Case.model_validate({"name": name, **fields}))


def _remarks(part: Part, contents: Contents) -> Iterator[str]:
    if not part.is_whole:
        yield f"{part.name} is part of a stack whose layers have other cells or settings, which one case cannot have."
    if _needs_layer_below(part, contents):
        yield "The case's first layer is an extra one, in place of the layer that passes the mask up in the model."
    if any(found.feed.between == "dense" for found in part.layers[1:]):
        yield "A case's dense block keeps the width and ends in tanh, whatever the model's does."


def _header(title: str, contents: Contents, left_out: list[str]) -> Iterator[str]:
    yield f"The recurrent layers of {title}. A case has weights and inputs of its own."
    yield from (f"Left out: {text}" for text in left_out)
    if contents.others:
        weights = some(contents.others)
        yield f"Left out: its other layers (weights {weights}), except those that `vocabulary` or `between` describes."
    if contents.rounding or contents.unmodelled:
        yield "Left out: its quantisation. `quantize: dynamic` in a case applies each route's own."
    if not _interface(contents).inputs:
        cause = contents.why_not_run or ("no input was found for it" if contents.runnable else "it holds weights alone")
        yield f"Its masking, state and batch order are not known: {cause}"
    elif any(tensor.padding is not None for tensor in _interface(contents).inputs):
        yield "A case makes its own padding, whatever value or token marks it in the model."
    yield from (f"Assumed: {text}" for text in assumptions(contents))
