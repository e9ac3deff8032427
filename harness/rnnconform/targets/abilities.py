"""What each framework lacks, by its own documentation. A bug never belongs here: it goes in the ledger.

Each function yields the reasons why a case cannot be expressed.
"""

from collections.abc import Iterator, Mapping

from rnnconform.suite.case import Case
from rnnconform.targets.versions import before

Versions = Mapping[str, str]


def torch(case: Case, versions: Versions) -> Iterator[str]:
    activations = ("tanh", "relu") if case.cell == "rnn" else ("tanh",)
    if case.activation.name not in activations or case.gate_activation.name != "sigmoid":
        yield "PyTorch's activations are fixed, but for tanh or relu in nn.RNN"
    if not case.reset_after:
        yield "PyTorch's GRU always applies the reset gate after the product"
    yield from _fields("PyTorch", case, "peepholes", "coupled_gates", "clip")
    if case.carry == "layer":
        yield "PyTorch's layers keep no state between calls"
    if case.lengths is not None:
        if case.padding != "post" or case.batch_order == "unbatched":
            yield "a packed sequence is a batch that is padded at its end"
        if min(case.lengths) <= max(case.cuts, default=0):
            yield "a packed sequence cannot have an empty row"
        if "reverse" in case.layer_directions:
            yield "PyTorch has no reverse layer, and a packed sequence cannot be flipped"


def keras(case: Case, versions: Versions) -> Iterator[str]:
    yield from _fields("Keras", case, "projection", "peepholes", "coupled_gates", "clip")
    if case.batch_order == "unbatched":
        yield "Keras' layers need a batch axis"
    if case.dtype == "float64" and "tensorflow" not in versions and before(versions, "keras", "3.16"):
        yield "on JAX and PyTorch, Keras computes in 64 bits from 3.16 on"
    if case.options.keras.unroll and case.carry == "layer" and len(set(case.chunk_steps)) > 1:
        yield "an unrolled Keras model takes one length, and these chunks have two"


def keras_export(case: Case, versions: Versions) -> Iterator[str]:
    yield from keras(case, versions)
    yield from _exporter(case, "tf2onnx", range(14, 19))
    if case.dtype != "float32" or case.options.keras.mixed_precision:
        yield "Keras exports only float32 models to ONNX"
    if case.options.onnx.opset and before(versions, "keras", "3.12") and not before(versions, "keras", "3"):
        yield "Keras' export takes an opset from 3.12 on"
    if before(versions, "keras", "3.8") and not before(versions, "keras", "3"):
        yield "Keras 3 exports to ONNX from 3.8 on"
    if case.traced_at and (case.options.keras.unroll or case.carry == "layer"):
        yield "an unrolled Keras model needs a fixed length, and a stateful one a fixed batch"
    if case.carry == "layer" and case.initial_state != "zeros":
        yield "the state of an exported stateful model cannot be set"


def dynamo_export(case: Case, versions: Versions) -> Iterator[str]:
    if before(versions, "torch", "2.6"):
        yield "torch.onnx.export has the dynamo exporter from 2.6 on"
    yield from torch(case, versions)
    yield from _exporter(case, "the dynamo exporter", range(18, 24))


def torchscript_export(case: Case, versions: Versions) -> Iterator[str]:
    yield from torch(case, versions)
    yield from _exporter(case, "the TorchScript exporter", range(11, 21))


def onnx_graph(case: Case, versions: Versions) -> Iterator[str]:
    yield from _inference_only(case)
    yield from _fields("ONNX", case, "projection")
    if case.batch_order == "unbatched":
        yield "ONNX's recurrent operators need a batch axis"
    if case.carry == "layer":
        yield "an ONNX graph keeps no state between calls"
    if case.padding != "post":
        yield "ONNX's sequence_lens describes padding at the end only"
    opset = case.options.onnx.opset
    if case.options.onnx.layout and opset and opset < 14:
        yield "ONNX has the layout attribute from opset 14 on"
    if case.dtype == "bfloat16" and ((opset and opset < 22) or before(versions, "onnx", "1.19")):
        yield "ONNX's recurrent operators take bfloat16 from opset 22 on, and onnx hands it to NumPy from 1.19 on"


def _exporter(case: Case, name: str, opsets: range) -> Iterator[str]:
    yield from _inference_only(case)
    if case.options.onnx.layout:
        yield f"{name} cannot be asked for batch-major nodes"
    if case.options.onnx.opset not in (None, *opsets):
        yield f"{name} writes opsets {opsets[0]} to {opsets[-1]}"


def _inference_only(case: Case) -> Iterator[str]:
    if set(case.checks) - {"forward"}:
        yield "an ONNX graph is for inference: it has no gradients"


def _fields(framework: str, case: Case, *fields: str) -> Iterator[str]:
    return (f"{framework} has no {field.replace('_', ' ')}" for field in fields if getattr(case, field))
