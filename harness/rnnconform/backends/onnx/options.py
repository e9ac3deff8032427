"""`options.onnx` in a case."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from rnnconform.suite.fields import BackendOptions, Omitted, typed

OnnxOmission = Literal[
    "activation_alpha", "activation_beta", "direction", "hidden_size", "linear_before_reset", "axis",
    "sequence_output", "final_states",
]  # fmt: skip


class OnnxOptions(BackendOptions):
    opset: Annotated[int, Field(ge=7, le=99, examples=list(range(7, 24)))] | None = None
    """The ONNX opset. By default the exporter's own, or 17 for the graph that `onnx+...` targets build directly."""
    layout: Annotated[Literal[0, 1], BeforeValidator(typed)] = 0
    """The `layout` attribute of the recurrent nodes on `onnx+...` targets. 1 puts the batch axis first."""
    gemm: bool = False
    """On `onnx+...` targets, write a dense layer as `Gemm`, and not as `MatMul` and `Add`."""
    decompose: bool = False
    """On `onnx+...` targets, write layer normalisation with basic operators, as is needed before opset 17."""
    optimize: bool = True
    """Whether PyTorch's exporters and the runtime optimise the graph."""
    omit: Omitted[OnnxOmission] = ()
    """On `onnx+...` targets, attributes and outputs to leave out, so that the runtime's defaults are tested."""


OPTIONS = OnnxOptions
