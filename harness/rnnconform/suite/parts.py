"""The fields of a case that are mappings of their own."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_serializer, model_validator

from rnnconform.activations import DEFINITIONS, Activation, activation
from rnnconform.suite.fields import ErrorPattern, Misfit, Model, Natural, Positive, Word, typed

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
    """Applied to them."""


class TracedAt(Model):
    batch: Positive | None = None
    """By default, the case's."""
    steps: Positive | None = None
    """By default, the case's."""


class KerasOptions(Model):
    unroll: bool = False
    """Unroll the time loop."""
    mask: Word[Literal["implicit", "explicit"]] = "implicit"
    """A Masking layer makes the mask and Keras passes it on, or it is an input that every layer is given."""
    zero_output_for_mask: bool = False
    """Padded steps hold zeros and not the previous output."""
    mixed_precision: Annotated[Literal[False, True, "mixed_float16", "mixed_bfloat16"], BeforeValidator(typed)] = False
    """Keep float32 variables and compute in 16 bits. `true` means the case's 16-bit dtype, or else float16."""


class TorchOptions(Model):
    padding_value: float = 0.0
    """What `pad_packed_sequence` puts at padded steps."""


class OnnxOptions(Model):
    opset: Annotated[int, Field(ge=7, le=99)] | None = None
    """By default, the exporter's own; 17 for the hand-built graph."""
    layout: Annotated[Literal[0, 1], BeforeValidator(typed)] = 0
    """1 makes the nodes of the hand-built graph batch-major."""
    optimize: bool = True
    """The graph optimisations of PyTorch's exporters and of the runtime."""


class Options(Model):
    keras: KerasOptions = KerasOptions()
    torch: TorchOptions = TorchOptions()
    onnx: OnnxOptions = OnnxOptions()


Shape = tuple[Natural, ...]
Counts = dict[Word[Literal["keras", "torch", "onnx"]], Natural]


class LayerExpectation(Model):
    shape: Shape | None = None
    """Of the layer's output."""
    params: Counts = {}
    """What it stores, by layout."""


class Expect(Model):
    shapes: dict[Word[str], Shape] = {}
    """By tensor: `output`, `h.0`, `c.0`, ..., or `h` and `c` for all layers stacked."""
    params: Counts = {}
    """What the whole network stores, by layout."""
    layers: tuple[LayerExpectation, ...] = ()
    """One entry for each layer, and perhaps one more for the head."""
    fused: bool | None = None
    """Whether an ONNX graph uses the recurrent nodes, and not a Loop or unrolled products."""
    error: ErrorPattern | None = None
    """The target must raise this."""

    @model_validator(mode="after")
    def _names_tensors(self) -> Self:
        for name in self.shapes:
            if not re.fullmatch(r"output|last|[hc](\.\d+)?", name):
                raise Misfit("shapes", f"there is no tensor {name!r}; write output, h, c, or h.0, c.0, ...")
        return self


class Tolerance(Model):
    atol: Annotated[float, Field(ge=0)] = 0.0
    """Absolute."""
    rtol: Annotated[float, Field(ge=0)] = 0.0
    """Relative to the reference's value."""
