"""One case, with every default filled in. The docstrings of its fields are published in the JSON Schema."""

from itertools import accumulate
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, model_validator

from rnnconform.network import Cell, Direction, Merge
from rnnconform.precision import Dtype
from rnnconform.stimulus import Returns
from rnnconform.suite.fields import Model, Natural, OneOrMore, OrOff, Positive, T, Word, lowered
from rnnconform.suite.parts import ActivationField, ActivationSpec, Expect, HeadSpec, Options, Tolerance, TracedAt
from rnnconform.wiring import BatchOrder

PerLayer = Annotated[
    Annotated[T, Tag("one")] | Annotated[tuple[T, ...], Tag("each")],
    Discriminator(lambda value: "each" if isinstance(value, list | tuple) else "one"),
]
# The fields that the weights and the equations depend on.
NETWORK_FIELDS = (
    "cell", "features", "units", "layers", "direction", "merge", "bias", "reset_after", "activation",
    "gate_activation", "projection", "peepholes", "coupled_gates", "clip", "dropout", "head", "dtype", "seed",
    "weight_scale",
)  # fmt: skip


class Case(Model):
    name: Annotated[str, Field(min_length=1)]
    """Unique in a run. A matrix appends `[field:value]` for each of its fields."""
    cell: Word[Cell]
    """The kind of layer."""
    features: Positive = 5
    """The width of the input."""
    units: PerLayer[Positive] = 4
    """The width of the state; a list gives one for each layer."""
    layers: Positive = 1
    """Where `units` or `direction` is a list, its length is the default."""
    direction: PerLayer[Word[Direction]] = "forward"
    """A list gives one for each layer."""
    merge: Word[Merge] = "concat"
    """Joins the two directions after every bidirectional layer."""
    batch_order: Word[BatchOrder] = "batch_first"
    """The axes of the input and the output."""
    bias: bool = True
    """Whether the layers have biases."""
    reset_after: bool = True
    """GRU: the reset gate applies after the recurrent product."""
    activation: ActivationField = ActivationSpec(name="tanh")
    """Of the candidate and the output. A name, or `{name: hard_sigmoid, alpha: 0.2}`."""
    gate_activation: ActivationField = ActivationSpec(name="sigmoid")
    """LSTM and GRU: of the gates."""
    projection: OrOff[Positive] = None
    """LSTM: narrows `h`, but not `c`, to this width."""
    peepholes: bool = False
    """LSTM: the gates see the cell state."""
    coupled_gates: bool = False
    """LSTM: the forget gate is one minus the input gate."""
    clip: OrOff[Annotated[float, Field(gt=0)]] = None
    """Bounds the input of every activation."""
    dropout: OrOff[Annotated[float, Field(ge=0, lt=1)]] = None
    """Between layers. It must be off at inference, and in training touch nothing else."""
    returns: Word[Returns] = "sequence"
    """Every step, or the top layer's final `h`. Final states are compared in both."""
    head: OrOff[HeadSpec] = None
    """A dense layer on what is returned."""
    dtype: Word[Dtype] = "float32"
    """Of the weights, the input and the arithmetic."""
    batch: Positive = 3
    """The rows of the input. The default is 1 when unbatched, and the number of `lengths` where they are given."""
    steps: Natural = 6
    """The length of the input."""
    scale: Annotated[float, Field(ge=0, le=1e30)] = 1.0
    """The root mean square of the input."""
    seed: int = 0
    """Of the weights, the input and the initial state."""
    weight_scale: Annotated[float, Field(ge=0, le=1e30)] = 1.0
    """Multiplies the recurrent weights, to reach the regime of trained networks."""
    initial_state: Word[Literal["zeros", "random"]] = "zeros"
    """With `zeros`, no state is passed, so the framework's default is what is checked."""
    lengths: OrOff[tuple[Natural, ...]] = None
    """The number of real steps in each row."""
    padding: Word[Literal["post", "pre", "holes"]] = "post"
    """Where the other steps are."""
    chunks: Positive = 1
    """Feed the sequence in this many calls."""
    carry: Word[Literal["caller", "layer"]] = "caller"
    """Who keeps the state between calls. `layer` is Keras' `stateful`, whose reset is checked too."""
    traced_at: OrOff[TracedAt] = None
    """Export at this shape with dynamic axes, then run at the case's. Without it the export is static."""
    malformed: OrOff[Word[Literal["state_layers", "state_width", "features"]]] = None
    """After the right call comes one that is wrong in this way, and the target must refuse it."""
    options: Options = Options()
    """How one framework is driven."""
    checks: OneOrMore[Word[Literal["forward", "gradients", "training"]]] = ("forward",)
    """The forward pass is always checked."""
    expect: Expect = Expect()
    """Claims of your own, checked beside the reference's."""
    tolerance: Tolerance | None = None
    """Replaces the measured tolerance."""
    targets: OneOrMore[Word[str]] = ()
    """Run on these alone. A pattern such as `keras*` selects among the targets of the run."""
    tags: OneOrMore[str] = ()
    """For `-k` and the report's filter."""

    @property
    def layer_units(self) -> tuple[int, ...]:
        return self.units if isinstance(self.units, tuple) else (self.units,) * self.layers

    @property
    def layer_directions(self) -> tuple[Direction, ...]:
        return self.direction if isinstance(self.direction, tuple) else (self.direction,) * self.layers

    @property
    def layer_features(self) -> list[int]:
        """The width of each layer's input, then that of the top layer's output."""
        return [self.features] + [
            (self.projection or units) * (2 if direction == "bidirectional" and self.merge == "concat" else 1)
            for units, direction in zip(self.layer_units, self.layer_directions, strict=True)
        ]

    @property
    def chunk_steps(self) -> list[int]:
        size, longer = divmod(self.steps, self.chunks)
        return [size + 1] * longer + [size] * (self.chunks - longer)

    @property
    def cuts(self) -> tuple[int, ...]:
        return tuple(accumulate(self.chunk_steps[:-1]))

    @property
    def network_fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in NETWORK_FIELDS)

    @property
    def number_fields(self) -> tuple[Any, ...]:
        """All that the reference's values and their tolerance depend on."""
        stimulus = self.batch, self.steps, self.scale, self.initial_state, self.lengths, self.padding, self.chunks
        return self.network_fields, stimulus, self.returns, self.tolerance

    @property
    def takes_state(self) -> bool:
        """Is the initial state an input of the model?"""
        needed = self.initial_state == "random" or self.chunks > 1
        return self.carry == "caller" and (needed or self.malformed in ("state_layers", "state_width"))

    @model_validator(mode="before")
    @classmethod
    def _derive_defaults(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        sized = {"units": "layers", "direction": "layers", "lengths": "batch"}
        derived = {sized[key]: len(data[key]) for key in sized if isinstance(data.get(key), list | tuple) and data[key]}
        if lowered(data.get("batch_order")) == "unbatched":
            derived["batch"] = 1
        return data | {key: value for key, value in derived.items() if data.get(key) is None}
