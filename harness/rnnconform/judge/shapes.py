"""Shapes, in the case's batch order: what came back, what the model declares, and what the case expects."""

from collections.abc import Iterator, Sequence
from typing import Any

from rnnconform.network.blocks import Dense, Layer
from rnnconform.network.stimulus import Setup, Tensors
from rnnconform.network.wiring import SEQUENCE_AXES
from rnnconform.results.findings import Finding, tensor_title
from rnnconform.results.observation import Observation
from rnnconform.suite.case import Case

Shape = tuple[int, ...]


def in_case_order(case: Case, name: str, shape: Sequence[int]) -> Shape:
    """From the shape of a canonical tensor."""
    have = "sbw" if name != "output" else "tbw"[-len(shape) :]
    want = "s" + SEQUENCE_AXES[case.batch_order]
    return tuple(shape[have.index(axis)] for axis in want if axis in have)


def seen_shapes(case: Case, tensors: Tensors) -> dict[str, Shape]:
    """With `h` and `c` stacked, where their widths agree."""
    shapes = {name: in_case_order(case, name, array.shape) for name, array in tensors.items()}
    for state in "hc":
        parts = [shape for name, shape in shapes.items() if name.startswith(f"{state}.")]
        if len({part[1:] for part in parts}) == 1 and len(parts) == case.layers:
            shapes[state] = (sum(part[0] for part in parts), *parts[0][1:])
    return shapes


def layer_shapes(case: Case, setup: Setup, observation: Observation) -> list[tuple[Shape | None, Shape]]:
    """For each block: the shape of its output as seen, and as it should be."""
    network, tensors = setup.network, observation.tensors
    declared = observation.description.layer_shapes
    pairs, index, width = [], -1, case.features
    for number, block in enumerate(network.blocks):
        if isinstance(block, Layer):
            index, width = index + 1, block.output_width
        elif isinstance(block, Dense):
            width = len(block.bias)
        steps = () if case.returns == "last" and index == case.layers - 1 else (case.steps,)
        right = (*steps, case.batch, width)
        seen: Shape | None = None
        if declared:
            # These are batch-first, and a fixed length is that of one call.
            batch, *time, last = declared[number]
            seen = (*(case.steps if case.cuts else size or case.steps for size in time), batch or case.batch, last or 0)
        elif block is network.blocks[-1] and "output" in tensors:
            seen = tensors["output"].shape
        elif isinstance(block, Layer) and f"h.{index}" in tensors:
            # Where a layer's output stays inside the model, its state shows how wide it is.
            directions, batch, last = tensors[f"h.{index}"].shape
            seen = (*steps, batch, last * (directions if case.merge == "concat" else 1))
        pairs.append((seen and in_case_order(case, "output", seen), in_case_order(case, "output", right)))
    return pairs


def shape_findings(
    case: Case, observation: Observation, names: list[str], by_layer: list[tuple[Shape | None, Shape]]
) -> Iterator[Finding]:
    for name, (seen, right) in observation.misshapen.items():
        message = f"{tensor_title(name)} has shape {seen}; it should be {right}"
        yield _finding("wrong-shape", message, seen, right, stage="run", tensor=name)
    shapes = seen_shapes(case, observation.tensors)
    for name, claim in case.expect.shapes.items():
        if (shape := shapes.get("output" if name == "last" else name, claim)) != claim:
            yield _finding(
                "false-claim", f"{name} has shape {shape}; the case expects {claim}", shape, claim, tensor=name
            )
    claims = {name: block.shape for name, block in zip(names, case.block_expectations, strict=True)}
    for index, (name, (given, right)) in enumerate(zip(names, by_layer, strict=True)):
        if given is not None and given != right:
            message = f"{name} gives shape {given}; it should be {right}"
            yield _finding("layer-shape", message, given, right, stage="build", layer=index)
        elif (claimed := claims.get(name)) is not None and claimed != right:
            message = f"{name} gives shape {right}; the case expects {claimed}"
            yield _finding("false-claim", message, right, claimed, layer=index)


def _finding(code: str, message: str, seen: Shape, expected: Shape, **where: Any) -> Finding:
    return Finding(kind="shape", code=code, message=message, seen=list(seen), expected=list(expected), **where)
