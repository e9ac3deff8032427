"""The fields of a case that are mappings of their own."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, create_model, model_serializer, model_validator

from rnnconform.network.activations import DEFINITIONS, Activation, activation
from rnnconform.network.discovery import declarations
from rnnconform.network.layouts import layouts
from rnnconform.suite.fields import BackendOptions, ErrorPattern, Misfit, Model, Natural, Positive, Word

ActivationName = Literal[
    "tanh", "sigmoid", "relu", "affine", "leaky_relu", "thresholded_relu", "scaled_tanh", "hard_sigmoid", "elu",
    "softsign", "softplus",
]  # fmt: skip


class ActivationSpec(Model):
    name: Word[ActivationName]
    alpha: float | None = None
    """By default, that of the ONNX operator of this name."""
    beta: float | None = None
    """By default, that of the ONNX operator of this name."""

    @model_validator(mode="after")
    def _has_these_parameters(self) -> Self:
        for key in self.model_fields_set - {"name", *DEFINITIONS[self.name][1]}:
            raise Misfit(key, f"{key!r} does not apply to {self.name}; remove it")
        if self.name == "thresholded_relu" and (self.alpha or 0) < 0:
            raise Misfit("alpha", "the threshold of thresholded_relu cannot be negative")
        return self

    @model_serializer
    def _shortest(self) -> str | dict[str, Any]:
        parameters = self.function.parameters
        return {"name": self.name, **parameters} if parameters else self.name

    @property
    def function(self) -> Activation:
        return activation(self.name, **{key: getattr(self, key) for key in self.model_fields_set - {"name"}})


ActivationField = Annotated[
    ActivationSpec,
    BeforeValidator(
        lambda value: {"name": value} if isinstance(value, str) else value,
        json_schema_input_type=ActivationName | ActivationSpec,
    ),
]


class HeadSpec(Model):
    units: Positive
    """The number of outputs."""
    activation: Word[Literal["linear", "softmax", "sigmoid", "tanh", "relu"]] = "linear"
    """The activation of the dense layer."""


class TracedAt(Model):
    batch: Positive | None = None
    """The batch size of the input that is exported from. By default, the case's `batch`."""
    steps: Positive | None = None
    """The length of the input that is exported from. By default, the case's `steps`."""


_Own = TypeVar("_Own", bound=BackendOptions)


class _Options(Model):
    def of(self, kind: type[_Own]) -> _Own:
        return next(own for own in vars(self).values() if isinstance(own, kind))


# Each back end declares its own options, and its own layout.
if TYPE_CHECKING:
    Options = _Options
    LayoutName = str
else:
    _OPTIONS = {name: (module.OPTIONS, module.OPTIONS()) for name, module in declarations("options").items()}
    Options = create_model("Options", __base__=_Options, __module__=__name__, **_OPTIONS)
    LayoutName = Literal[*layouts()]

Shape = tuple[Natural, ...]
Counts = dict[Word[LayoutName], Natural]


class LayerExpectation(Model):
    shape: Shape | None = None
    """The shape of the layer's output."""
    params: Counts = {}
    """The layer's number of parameters in each framework, written like `expect.params`."""


class Expect(Model):
    shapes: dict[Word[str], Shape] = {}
    """The shape of each named tensor: `output`, `h.0`, `c.0`, ..., or `h` and `c` for all layers stacked."""
    params: Counts = {}
    """The network's number of parameters as each framework stores them, such as `{keras: 160, torch: 176}`."""
    layers: tuple[LayerExpectation, ...] = ()
    """A list with one entry for each recurrent layer, and optionally one more for the head."""
    fused: bool | None = None
    """Whether an ONNX graph uses the LSTM, GRU or RNN operator, and not a Loop or unrolled matrix products."""
    declared_shapes: bool = False
    """Fail if a graph declares other output shapes than it returns. By default that is only noted."""
    error: ErrorPattern | None = None
    """The case passes only if the target raises this error."""

    def __hash__(self) -> int:
        """Pydantic makes a deep copy, for each case, of a default that has no hash."""
        return hash((tuple(sorted(self.shapes.items())), self.fused, self.error))

    @model_validator(mode="after")
    def _names_tensors(self) -> Self:
        for name in self.shapes:
            if not re.fullmatch(r"output|last|[hc](\.\d+)?", name):
                raise Misfit("shapes", f"there is no tensor {name!r}; write output, h, c, or h.0, c.0, ...")
        return self


class Tolerance(Model):
    atol: Annotated[float, Field(ge=0)] = 0.0
    """The absolute tolerance."""
    rtol: Annotated[float, Field(ge=0)] = 0.0
    """The tolerance relative to the reference's value."""
