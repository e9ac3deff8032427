"""One case, with every default filled in. The docstrings of its fields are published in the JSON Schema."""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, model_validator

from rnnconform.network.blocks import Cell, Direction, Merge
from rnnconform.network.precision import Dtype
from rnnconform.network.stimulus import Returns
from rnnconform.network.wiring import BatchOrder
from rnnconform.suite.fields import Model, Natural, OneOrMore, OrOff, Positive, T, Word, lowered
from rnnconform.suite.parts import (
    ActivationField,
    ActivationSpec,
    Expect,
    HeadSpec,
    LayerExpectation,
    Options,
    Tolerance,
    TracedAt,
)

PerLayer = Annotated[
    Annotated[T, Tag("one")] | Annotated[tuple[T, ...], Tag("each")],
    Discriminator(lambda value: "each" if isinstance(value, list | tuple) else "one"),
]
Padding = Literal["post", "pre", "holes"]


@dataclass(frozen=True)
class Declared:
    """What the rest of the program must know of a field. The defaults are the safe guess, so it may be left out."""

    # The weights and equations; the reference's input and what it returns; how a target is driven; or none of these.
    decides: Literal["network", "stimulus", "use", "nothing"] = "network"
    cells: tuple[Cell, ...] = ()  # that have the field, if not all do
    per_layer: bool = False  # a list gives one value for each layer

    # The rows that it has in the report's grid: one for each value that is not the default; for each value; for each
    # of 0 and 1; one for all values, once it is on; one for each setting under it; one for each tag; or none.
    rows: Literal["changed", "each", "tiny", "used", "settings", "tags", "none"] = "changed"
    beside: str | None = None  # it has no row while this other field is at its default

    # `shrink` lowers a size as far as `least`, and resets any other field unless it is `kept`.
    least: int | None = None
    sizes: tuple[str, ...] = ()  # where the sizes are under the field, their names
    kept: bool = False


class Case(Model):
    name: Annotated[str, Field(min_length=1), Declared("nothing", rows="none")]
    """The case's name, which must be unique in a run. A matrix appends `[field:value]` for each of its fields."""
    cell: Annotated[Word[Cell], Declared(rows="each")]
    """The kind of recurrent layer. `rnn` is the plain (Elman) layer, which Keras calls `SimpleRNN`."""
    features: Annotated[Positive, Declared(rows="none", least=1)] = 5
    """The number of input features at each step (PyTorch's `input_size`)."""
    vocabulary: Annotated[OrOff[Annotated[int, Field(ge=2)]], Declared(rows="used", least=2)] = None
    """Makes the input integer tokens below this number, which go through an embedding `features` wide."""
    units: Annotated[PerLayer[Positive], Declared(per_layer=True, rows="none", least=1)] = 4
    """The width of the hidden state (PyTorch's `hidden_size`). A list gives one width for each layer."""
    layers: Annotated[Positive, Declared(rows="each", least=1)] = 1
    """The number of stacked recurrent layers. If `units` or `direction` is a list, the default is its length."""
    direction: Annotated[PerLayer[Word[Direction]], Declared(per_layer=True, rows="each")] = "forward"
    """The direction in which the layers read the sequence. A list gives one for each layer."""
    merge: Word[Merge] = "concat"
    """How the outputs of the two directions are joined after each bidirectional layer (Keras' `merge_mode`)."""
    between: OrOff[Word[Literal["dense", "layer_norm"]]] = None
    """Puts this block between each two recurrent layers. It keeps the width, and `dense` ends in tanh."""
    batch_order: Annotated[Word[BatchOrder], Declared("use", rows="each")] = "batch_first"
    """Whether the input and the output have the batch axis first, the time axis first, or no batch axis."""
    bias: bool = True
    """Whether the layers have biases."""
    reset_after: Annotated[bool, Declared(cells=("gru",))] = True
    """Apply the reset gate after the recurrent product, as PyTorch does. `false` applies it before."""
    activation: ActivationField = ActivationSpec(name="tanh")
    """The activation of the candidate state and of the output: a name, or `{name: hard_sigmoid, alpha: 0.2}`."""
    gate_activation: Annotated[ActivationField, Declared(cells=("lstm", "gru"))] = ActivationSpec(name="sigmoid")
    """The activation of the gates (Keras' `recurrent_activation`), written like `activation`."""
    projection: Annotated[OrOff[Positive], Declared(cells=("lstm",), rows="used", least=1)] = None
    """Projects `h` down to this width, while `c` stays `units` wide (PyTorch's `proj_size`)."""
    peepholes: Annotated[bool, Declared(cells=("lstm",), rows="used")] = False
    """Adds peephole connections, through which the gates also read the cell state."""
    coupled_gates: Annotated[bool, Declared(cells=("lstm",), rows="used")] = False
    """The forget gate is one minus the input gate."""
    clip: Annotated[OrOff[Annotated[float, Field(gt=0)]], Declared(rows="used")] = None
    """Clips the input of every activation to plus or minus this value, as ONNX's `clip` does."""
    dropout: Annotated[OrOff[Annotated[float, Field(ge=0, lt=1)]], Declared(rows="used")] = None
    """The dropout rate between layers. Dropout must do nothing at inference, and act nowhere else in training."""
    returns: Annotated[Word[Returns], Declared("stimulus", rows="each")] = "sequence"
    """The output is every step, or only the top layer's final `h`. The final states are compared either way."""
    head: Annotated[OrOff[HeadSpec], Declared(rows="used", least=1, sizes=("units",))] = None
    """Adds a dense layer on top, such as a classifier. It is applied to what `returns` selects."""
    dtype: Annotated[Word[Dtype], Declared(rows="each")] = "float32"
    """The floating-point type of the weights, the input and the computation."""
    arithmetic: Annotated[Word[Literal["full", "native"]], Declared("use")] = "full"
    """`full` tells the framework not to use reduced precision (TF32, bfloat16). `native` keeps its default."""
    quantize: Annotated[OrOff[Word[Literal["dynamic"]]], Declared("use")] = None
    """`dynamic` quantises the model to int8, with the target's own tool for dynamic quantisation."""
    batch: Annotated[Positive, Declared("stimulus", rows="none", least=1)] = 3
    """The number of sequences (rows) in the input. By default 1 if unbatched, or as many as there are `lengths`."""
    # No steps at all is another matter than few, so it is not shrunk to that.
    steps: Annotated[Natural, Declared("stimulus", rows="tiny", least=1)] = 6
    """The number of time steps in the input."""
    scale: Annotated[float, Field(ge=0, le=1e30), Declared("stimulus", rows="none")] = 1.0
    """How large the random input is, as its root mean square."""
    seed: Annotated[int, Declared(rows="none")] = 0
    """The seed from which the weights, the input and the initial state are drawn."""
    weight_scale: Annotated[float, Field(ge=0, le=1e30)] = 1.0
    """Multiplies the recurrent weights. Trained networks often have larger ones than the default gives."""
    initial_state: Annotated[Word[Literal["zeros", "random"]], Declared("stimulus", rows="each")] = "zeros"
    """`random` passes a random initial state. `zeros` passes none, and so checks the framework's default."""
    lengths: Annotated[OrOff[tuple[Natural, ...]], Declared("stimulus", rows="none")] = None
    """The number of real steps in each row. The other steps are padding, which the layers must skip."""
    padding: Annotated[Word[Padding], Declared("stimulus", rows="each", beside="lengths")] = "post"
    """With `lengths`, whether the padding comes after the real steps, before them, or in gaps among them."""
    chunks: Annotated[Positive, Declared("stimulus", rows="none", least=1)] = 1
    """Streams the sequence in this many calls, with the state carried from each call to the next."""
    carry: Annotated[Word[Literal["caller", "layer"]], Declared("use", rows="each", beside="chunks")] = "caller"
    """Who keeps the state between calls. `layer` means Keras' `stateful=True`, and resetting is checked too."""
    # An exporter takes an axis of size 1 for a constant.
    traced_at: Annotated[OrOff[TracedAt], Declared("use", rows="used", least=2, sizes=("batch", "steps"))] = None
    """Export with dynamic axes from an input of this size, then run at the case's size. Otherwise axes are fixed."""
    malformed: Annotated[OrOff[Word[Literal["state_layers", "state_width", "features"]]], Declared("use")] = None
    """Adds a call whose state has the wrong layers or width, or whose input has the wrong width. It must raise."""
    options: Annotated[Options, Declared("use", rows="settings")] = Options()
    """Settings that apply to one framework only, listed under its name."""
    checks: Annotated[OneOrMore[Word[Literal["forward", "gradients", "training"]]], Declared("use")] = ("forward",)
    """Also check the gradients, or some steps of training. The forward pass is always checked."""
    expect: Annotated[Expect, Declared("nothing", rows="none")] = Expect()
    """What you expect of the shapes, parameter counts or errors. It is checked as well as the numbers."""
    tolerance: Annotated[Tolerance | None, Declared("nothing", rows="none")] = None
    """A fixed tolerance, `atol + rtol * abs(reference)`, in place of the one that rnnconform measures."""
    targets: Annotated[OneOrMore[Word[str]], Declared("nothing", rows="none", kept=True)] = ()
    """Run the case only on these targets. A pattern such as `keras*` selects among the targets of the run."""
    tags: Annotated[OneOrMore[str], Declared("nothing", rows="tags", kept=True)] = ()
    """Words of your choice, by which `-k` and the report can select the case."""

    @property
    def layer_units(self) -> tuple[int, ...]:
        return self.units if isinstance(self.units, tuple) else (self.units,) * self.layers

    @property
    def layer_directions(self) -> tuple[Direction, ...]:
        return self.direction if isinstance(self.direction, tuple) else (self.direction,) * self.layers

    @property
    def layer_sides(self) -> list[int]:
        """How many directions each layer has."""
        return [2 if direction == "bidirectional" else 1 for direction in self.layer_directions]

    @property
    def total_units(self) -> int:
        """Of all layers and directions."""
        return sum(sides * units for sides, units in zip(self.layer_sides, self.layer_units, strict=True))

    @property
    def weights_a_gate(self) -> int:
        """In the input and recurrent matrices of all layers and directions, as if none had a projection."""
        layers = zip(self.layer_sides, self.layer_units, self.layer_features, strict=False)
        return sum(sides * units * (units + features) for sides, units, features in layers)

    @property
    def layer_features(self) -> list[int]:
        """The width of each layer's input, then that of the top layer's output."""
        return [self.features] + [
            (self.projection or units) * (2 if direction == "bidirectional" and self.merge == "concat" else 1)
            for units, direction in zip(self.layer_units, self.layer_directions, strict=True)
        ]

    @property
    def layer_names(self) -> list[str]:
        """Of the recurrent layers, then the head."""
        return [*(f"layer {index + 1}" for index in range(self.layers)), *(["head"] if self.head else [])]

    @property
    def block_names(self) -> list[str]:
        """The same with the embedding and the blocks between layers, in the network's order."""
        names = ["embedding"] if self.vocabulary else []
        for index, name in enumerate(self.layer_names):
            if self.between and 0 < index < self.layers:
                names.append(f"{self.between.replace('_', ' ')} {index}")
            names.append(name)
        return names

    @property
    def block_expectations(self) -> list[LayerExpectation]:
        """`expect.layers` has entries for the recurrent layers and the head alone."""
        claims = dict(zip(self.layer_names, self.expect.layers, strict=False))
        return [claims.get(name, LayerExpectation()) for name in self.block_names]

    @property
    def chunk_steps(self) -> list[int]:
        size, longer = divmod(self.steps, self.chunks)
        return [size + 1] * longer + [size] * (self.chunks - longer)

    @property
    def cuts(self) -> tuple[int, ...]:
        return tuple(accumulate(self.chunk_steps[:-1]))

    @property
    def network_fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in deciding("network"))

    @property
    def number_fields(self) -> tuple[Any, ...]:
        """All that the reference's values and their tolerance depend on."""
        return *(getattr(self, name) for name in deciding("network", "stimulus")), self.tolerance

    @property
    def demands(self) -> list[str]:
        """The fields that a target must support to run it. Each back end answers for its own options."""
        written = self.model_fields_set
        names = [name for name in deciding("network", "stimulus", "use") if name in written]
        return [name for name in names if name != "options" and getattr(self, name) != DEFAULTS.get(name)]

    @property
    def takes_state(self) -> bool:
        """Is the initial state an input of the model?"""
        needed = self.initial_state == "random" or self.chunks > 1
        return self.carry == "caller" and (needed or self.malformed in ("state_layers", "state_width"))

    @property
    def needs_final_state(self) -> bool:
        """Is it handed to the next call, or does a check look at it?"""
        claimed = set(self.expect.shapes) - {"output", "last"}
        return (self.chunks > 1 and self.carry == "caller") or bool(self.dropout or claimed)

    @model_validator(mode="before")
    @classmethod
    def _derive_defaults(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        sized = dict.fromkeys(PER_LAYER, "layers") | {"lengths": "batch"}
        derived = {sized[key]: len(data[key]) for key in sized if isinstance(data.get(key), list | tuple) and data[key]}
        if lowered(data.get("batch_order")) == "unbatched":
            derived["batch"] = 1
        return data | {key: value for key, value in derived.items() if data.get(key) is None}


DECLARED = {
    name: next((mark for mark in field.metadata if isinstance(mark, Declared)), Declared())
    for name, field in Case.model_fields.items()
}
DEFAULTS = {name: field.default for name, field in Case.model_fields.items() if not field.is_required()}
PER_LAYER = tuple(name for name, declared in DECLARED.items() if declared.per_layer)


@cache
def deciding(*what: str) -> tuple[str, ...]:
    return tuple(name for name, declared in DECLARED.items() if declared.decides in what)
