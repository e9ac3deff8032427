"""The neutral network: layers, and weights keyed by the name of their gate. It belongs to no framework."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from rnnconform.activations import LINEAR, SIGMOID, TANH, Activation
from rnnconform.precision import Array

Cell = Literal["lstm", "gru", "rnn"]
Direction = Literal["forward", "reverse", "bidirectional"]
Merge = Literal["concat", "sum", "mul", "ave"]
Gates = dict[str, Array]
# What the output holds at a padded step: a number; the previous output, or zero before the first; the state that is
# carried; or the previous output, then zeroed by a mask that was not reversed with the sequence.
Fill = float | Literal["previous", "state", "misaligned"]

GATES: dict[str, tuple[str, ...]] = {
    "lstm": ("input", "forget", "output", "cell"),
    "gru": ("reset", "update", "new"),
    "rnn": ("hidden",),
}
PEEPHOLES = ("input", "forget", "output")
STATES: dict[str, tuple[str, ...]] = {"lstm": ("h", "c"), "gru": ("h",), "rnn": ("h",)}


@dataclass(frozen=True, eq=False)
class Weights:
    """One direction of one layer. `width` is that of `h`: the projection's if there is one, else `units`."""

    input: Gates  # (units, features)
    recurrent: Gates  # (units, width)
    input_bias: Gates | None = None  # (units,)
    recurrent_bias: Gates | None = None  # (units,); None where a layout keeps one bias
    peepholes: Gates | None = None  # (units,)
    projection: Gates | None = None  # {"hidden": (width, units)}

    def parts(self) -> dict[str, Gates]:
        """The fields that are present."""
        return {part.name: gates for part in fields(self) if (gates := getattr(self, part.name)) is not None}

    def map(self, change: Callable[[Array], Array]) -> "Weights":
        return Weights(**{part: {g: change(a) for g, a in gates.items()} for part, gates in self.parts().items()})


@dataclass(frozen=True, eq=False)
class Layer:
    cell: Cell
    weights: tuple[Weights, ...]  # one, or forward then backward
    direction: Direction = "forward"
    merge: Merge = "concat"
    reset_after: bool = True  # GRU: the reset gate applies after the recurrent product
    activation: Activation = TANH
    gate_activation: Activation = SIGMOID
    coupled_gates: bool = False  # LSTM: forget = 1 - input
    clip: float | None = None  # bounds the input of every activation
    dropout: float = 0.0  # on this layer's input, in training only

    # How implementations differ. Conventions and faults set these; the defaults are the canonical behaviour.
    clips_cell: bool = True  # `clip` also bounds the cell state on its way into the output's activation
    reads_backward: bool = True  # False: a backward direction runs forwards
    flips_back: bool = True  # a backward direction's output is put back in time order
    operands: str | None = None  # the format that both sides of a product are first rounded to
    reads_padding: bool = False  # the mask is ignored
    fill: Fill = 0.0
    last_from_output: bool = False  # `last` is the output's final step, padded or not, and not the final h

    @property
    def features(self) -> int:
        return int(self._block("input").shape[1])

    @property
    def units(self) -> int:
        return int(self._block("recurrent").shape[0])

    @property
    def width(self) -> int:
        return int(self._block("recurrent").shape[1])

    @property
    def directions(self) -> int:
        return len(self.weights)

    @property
    def backward(self) -> tuple[bool, ...]:
        """For each set of weights: does it read the sequence from its end?"""
        return {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}[self.direction]

    @property
    def output_width(self) -> int:
        return self.width * (self.directions if self.merge == "concat" else 1)

    @property
    def state_widths(self) -> dict[str, int]:
        return {state: self.width if state == "h" else self.units for state in STATES[self.cell]}

    @property
    def bias(self) -> bool:
        return self.weights[0].input_bias is not None

    def map(self, change: Callable[[Array], Array]) -> "Layer":
        return replace(self, weights=tuple(weights.map(change) for weights in self.weights))

    def _block(self, part: str) -> Array:
        gates: Gates = getattr(self.weights[0], part)
        return gates[GATES[self.cell][0]]


@dataclass(frozen=True, eq=False)
class Head:
    """A dense layer on what the stack returns."""

    kernel: Array  # (units, features)
    bias: Array
    activation: Activation = LINEAR


@dataclass(frozen=True, eq=False)
class Network:
    layers: tuple[Layer, ...]
    head: Head | None = None

    def map(self, change: Callable[[Array], Array]) -> "Network":
        """The same network with every array changed."""
        head = self.head and replace(self.head, kernel=change(self.head.kernel), bias=change(self.head.bias))
        return Network(tuple(layer.map(change) for layer in self.layers), head)

    def with_layers(self, **changes: Any) -> "Network":
        """The same network with these fields set on every layer."""
        return replace(self, layers=tuple(replace(layer, **changes) for layer in self.layers))

    def arrays(self) -> Iterator[tuple[str, Array]]:
        """Every array, under a name such as `recurrent.0.backward.forget` that two networks can be paired by."""
        for index, layer in enumerate(self.layers):
            for backward, weights in zip(layer.backward, layer.weights, strict=True):
                for part, gates in weights.parts().items():
                    for gate, array in gates.items():
                        yield f"{part}.{index}.{'backward' if backward else 'forward'}.{gate}", array
        if self.head:
            yield "head.kernel", self.head.kernel
            yield "head.bias", self.head.bias
