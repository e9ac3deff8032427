"""How each framework stores a layer's weights: one table, read by one `pack` and one `unpack`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnnconform.network import Cell, Gates, Head, Layer, Network, Weights
from rnnconform.precision import Array


@dataclass(frozen=True)
class Layout:
    gates: Mapping[str, tuple[str, ...]]  # the order of the blocks, by cell
    transposed: bool = False  # matrices are (inputs, gates × units) and not (gates × units, inputs)
    sums_biases: bool = False  # it keeps one bias wherever one is enough
    peepholes: tuple[str, ...] = ()


LAYOUTS = {
    "torch": Layout(
        {"lstm": ("input", "forget", "cell", "output"), "gru": ("reset", "update", "new"), "rnn": ("hidden",)},
    ),
    "keras": Layout(
        {"lstm": ("input", "forget", "cell", "output"), "gru": ("update", "reset", "new"), "rnn": ("hidden",)},
        transposed=True,
        sums_biases=True,
    ),
    "onnx": Layout(
        {"lstm": ("input", "output", "forget", "cell"), "gru": ("update", "reset", "new"), "rnn": ("hidden",)},
        peepholes=("input", "output", "forget"),
    ),
}
TORCH_PARAMETERS = {
    "input": "weight_ih",
    "recurrent": "weight_hh",
    "input_bias": "bias_ih",
    "recurrent_bias": "bias_hh",
    "projection": "weight_hr",
}


def keeps_two_biases(layer: Layer, layout: str) -> bool:
    # The reset gate of a reset-after GRU multiplies the second bias, so there the two cannot be summed.
    return not LAYOUTS[layout].sums_biases or (layer.cell == "gru" and layer.reset_after)


def pack(layer: Layer, layout: str) -> list[dict[str, Array]]:
    """For each direction, the arrays that the framework stores, under the names of the fields of `Weights`."""
    row = LAYOUTS[layout]
    packed = []
    for weights in layer.weights:
        arrays = {
            part: np.concatenate([gates[gate] for gate in _order(row, layer.cell, part)])
            for part, gates in weights.parts().items()
        }
        if layer.bias:
            second = arrays.pop("recurrent_bias", np.zeros_like(arrays["input_bias"]))
            if keeps_two_biases(layer, layout):
                arrays["recurrent_bias"] = second
            else:
                arrays["input_bias"] = arrays["input_bias"] + second
        packed.append({part: array.T if row.transposed else array for part, array in arrays.items()})
    return packed


def unpack(arrays: Mapping[str, Array], cell: Cell, layout: str) -> Weights:
    """One direction's stored arrays in neutral form. The result holds views of them, not copies."""
    row = LAYOUTS[layout]

    def split(part: str) -> Gates:
        order = _order(row, cell, part)
        return dict(zip(order, np.split(arrays[part].T if row.transposed else arrays[part], len(order)), strict=True))

    return Weights(**{part: split(part) for part in arrays})


def to_variables(layer: Layer, dtype: Any) -> list[Array]:
    """The layer's weights as Keras' `set_weights` takes them."""
    variables = []
    for arrays in pack(layer.map(lambda array: array.astype(dtype, copy=False)), "keras"):
        variables += [arrays["input"], arrays["recurrent"]]
        if "recurrent_bias" in arrays:
            variables.append(np.stack([arrays["input_bias"], arrays["recurrent_bias"]]))
        elif layer.bias:
            variables.append(arrays["input_bias"])
    return variables


def from_variables(kernel: Array, recurrent: Array, bias: Array | None = None) -> dict[str, Array]:
    """One direction's Keras variables, by the names of the fields of `Weights`."""
    biases = () if bias is None else np.atleast_2d(bias)
    return {"input": kernel, "recurrent": recurrent} | dict(zip(("input_bias", "recurrent_bias"), biases, strict=False))


def _order(row: Layout, cell: Cell, part: str) -> Sequence[str]:
    return {"peepholes": row.peepholes, "projection": ("hidden",)}.get(part, row.gates[cell])


def named(
    network: Network, layers: Sequence[Sequence[Mapping[str, Array]]], head: Sequence[Array], layout: str
) -> dict[str, Array]:
    """Arrays that are stored like this network's weights (its gradients, say), by the names of `Network.arrays`."""
    neutral = tuple(
        replace(layer, weights=tuple(unpack(arrays, layer.cell, layout) for arrays in sides))
        for layer, sides in zip(network.layers, layers, strict=True)
    )
    dense = Head(head[0].T if LAYOUTS[layout].transposed else head[0], head[1]) if head else None
    return dict(Network(neutral, dense).arrays())
