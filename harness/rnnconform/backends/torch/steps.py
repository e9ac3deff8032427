"""PyTorch's own layers, its two ONNX exporters, and its own files."""

from collections.abc import Iterator
from dataclasses import replace

from rnnconform.backends.onnx.format import FLOAT32_STASH, LAYER_NORM_OPSET, OnnxExporter
from rnnconform.backends.onnx.options import OnnxOptions
from rnnconform.backends.torch.module_source import ModuleSource
from rnnconform.backends.torch.options import TorchOptions
from rnnconform.backends.torch.releases import kernels
from rnnconform.backends.torch.saved import PROGRAM, SCRIPT, ModuleLoader, ProgramSaver, ScriptSaver
from rnnconform.backends.torch.schemes import SCHEMES, of_this_engine
from rnnconform.backends.torch.tracing import AXIS_NAMES, ProgramExporter, example
from rnnconform.network.kernels import Arithmetic
from rnnconform.network.quantization import Scheme
from rnnconform.results.observation import Conventions
from rnnconform.results.runnable import TracedTensor
from rnnconform.suite.case import Case
from rnnconform.targets.exports import Export
from rnnconform.targets.omissions import omissions
from rnnconform.targets.route import Route
from rnnconform.targets.steps import ORDINARY, Builder, Host, Versions
from rnnconform.targets.text import call, literal, tupled
from rnnconform.targets.usage import Usage
from rnnconform.targets.versions import Package, before


class TorchLayers(Builder):
    name, title, packages, extra = "torch", "PyTorch", ("torch",), "torch"
    host, moves, source = Host("torch"), True, ModuleSource
    imports = ("import torch", "from torch import nn", "from torch.nn.utils import rnn")
    supports, schemes = ORDINARY | {"projection"}, SCHEMES
    framework, quantizes_embeddings = "torch", False

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        activations = ("tanh", "relu") if case.cell == "rnn" else ("tanh",)
        if case.activation.name not in activations or case.gate_activation.name != "sigmoid":
            yield "PyTorch's activations are fixed, but for tanh or relu in nn.RNN"
        if not case.reset_after:
            yield "PyTorch's GRU always applies the reset gate after the product"
        if case.carry == "layer":
            yield "PyTorch's layers keep no state between calls"
        if case.quantize and set(case.checks) - {"forward"}:
            yield "a quantised model is for inference: it has no gradients"
        if case.lengths is not None:
            if case.padding != "post" or case.batch_order == "unbatched":
                yield "a packed sequence is a batch that is padded at its end"
            if min(case.lengths) <= max(case.cuts, default=0):
                yield "a packed sequence cannot have an empty row"
            if "reverse" in case.layer_directions:
                yield "PyTorch has no reverse layer, and a packed sequence cannot be flipped"
        yield from super().lacks(case, versions)

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        options, lengths = case.options.of(TorchOptions), list(case.lengths or ())
        claims_shapes = case.expect.shapes or case.expect.layers
        omit = omissions(
            case,
            options.omit,
            total_length=lengths and not (case.quantize or claims_shapes or "gradients" in case.checks),
            enforce_sorted=lengths and lengths == sorted(lengths, reverse=True),
            eval=not case.dropout,
        )
        options = options.model_copy(
            update={"padding_value": options.padding_value if usage.masked else 0, "omit": omit}
        )
        return replace(usage.with_options(options), gives_state="final_states" not in omit)

    def arithmetic(self, case: Case, device: str) -> Arithmetic:
        return kernels(case, device)

    def scheme(self) -> Scheme:
        return of_this_engine()

    def has_gpu(self) -> bool:
        import torch

        return bool(torch.cuda.is_available())


class _TorchExporter(OnnxExporter):
    extra, optimizes = "torch", True

    def conventions(self, case: Case) -> Conventions:
        opset = case.options.of(OnnxOptions).opset or LAYER_NORM_OPSET
        has_node = case.between == "layer_norm" and opset >= LAYER_NORM_OPSET
        return FLOAT32_STASH if has_node and case.dtype == "float64" else Conventions()

    def exporting(self, export: Export, **arguments: object) -> list[str]:
        output_names = [tensor.name for tensor in _named_outputs(export)]
        exporting = call(
            "torch.onnx.export",
            f"model, example, {self.gives.path}",
            input_names=literal([tensor.name for tensor in export.inputs]),
            output_names=literal(output_names) if output_names else None,
            opset_version=export.usage.option(OnnxOptions).opset,
            **arguments,
        )
        return [*example(export), exporting]


class Dynamo(_TorchExporter):
    seconds, seconds_a_step = 1.0, 0.03
    name, title, packages = "dynamo", "the dynamo exporter", ("torch", "onnxscript", "onnx")
    label = "dynamo exporter"
    opsets, remembers = range(18, 24), True
    preloads = (
        *ProgramExporter.preloads,
        "torch.onnx._internal.exporter._compat",
        "torch.onnx._internal.exporter._torchlib.ops",
        "onnxscript.function_libs.torch_lib.ops",
    )

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        if before(versions, "torch", "2.6"):
            yield "torch.onnx.export has the dynamo exporter from 2.6 on"
        yield from super().lacks(case, versions)

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        if case.options.of(TorchOptions).export_twice:
            usage = usage.with_options(usage.option(TorchOptions).model_copy(update={"export_twice": True}))
        return super().adapt(usage, case, steps)

    def write(self, export: Export) -> list[str]:
        shapes = dynamic_shapes(export) if export.usage.dynamic else None
        optimize = export.usage.option(OnnxOptions).optimize
        *setting_up, exporting = self.exporting(
            export, dynamo=True, dynamic_shapes=shapes, optimize=optimize, external_data=False, verbose=False
        )
        if export.usage.option(TorchOptions).export_twice:
            return [*setting_up, exporting, "# The same export once more.", exporting]
        return [*setting_up, exporting]


class TorchScript(_TorchExporter):
    seconds, seconds_a_step = 0.03, 0.0
    name, title, packages = "torchscript", "the TorchScript exporter", ("torch", "onnx")
    label = "TorchScript exporter"
    opsets, preloads = range(7, 21), ("onnx", "torch.onnx")

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        opset = case.options.of(OnnxOptions).opset
        if opset and opset < 10 and "reverse" in case.layer_directions:
            yield "a reverse layer needs torch.flip, which the TorchScript exporter has from opset 10 on"
        yield from super().lacks(case, versions)

    def write(self, export: Export) -> list[str]:
        axes = {tensor.name: _free_axes(tensor) for tensor in (*export.inputs, *_named_outputs(export))}
        return self.exporting(
            export,
            # Releases before 2.5 have no other exporter, and no argument to choose it.
            dynamo=None if before(export.versions, "torch", "2.5") else False,
            dynamic_axes=literal(axes) if export.usage.dynamic else None,
            do_constant_folding=None if export.usage.option(OnnxOptions).optimize else False,
        )


def dynamic_shapes(export: Export) -> str:
    free = (", ".join(f"{axis}: torch.export.Dim.DYNAMIC" for axis in _free_axes(one)) for one in export.inputs)
    return tupled(f"{{{axes}}}" for axes in free)


def _named_outputs(export: Export) -> tuple[TracedTensor, ...]:
    return () if "output_names" in export.usage.option(TorchOptions).omit else export.outputs


def _free_axes(tensor: TracedTensor) -> dict[int, str]:
    return {index: AXIS_NAMES[axis] for index, axis in enumerate(tensor.axes) if axis in AXIS_NAMES}


TORCH = TorchLayers()
PACKAGES = [Package("torch", short="torch")]
ROUTES = [
    Route("torch", TORCH),
    Route("torch", TORCH, (Dynamo(),)),
    Route("torchscript", TORCH, (TorchScript(),)),
    Route("torch", TORCH, (ScriptSaver(),)),
    Route("torch", TORCH, (ProgramSaver(),)),
]
LOADERS = [ModuleLoader("jit", SCRIPT, SCHEMES), ModuleLoader("pt2", PROGRAM)]
