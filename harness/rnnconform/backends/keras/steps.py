"""Keras' own layers on each of its backends, and its ONNX export."""

from collections.abc import Iterator
from dataclasses import replace

from rnnconform.backends.keras.call_source import OnJax, OnTensorFlow, OnTorch, UnderXla, host_of
from rnnconform.backends.keras.model_source import MIXED, structure
from rnnconform.backends.keras.options import KerasOptions
from rnnconform.backends.keras.own_file import KerasLoad, KerasSave
from rnnconform.backends.keras.saved_model import (
    TO_SAVED_MODEL,
    SavedModelLoader,
    export_with_signature,
    not_exportable,
    signature,
)
from rnnconform.backends.onnx.format import OnnxExporter
from rnnconform.backends.onnx.options import OnnxOptions
from rnnconform.network.kernels import ACCURATE, RATIONAL
from rnnconform.results.contents import Contents
from rnnconform.results.observation import Conventions
from rnnconform.suite.case import Case
from rnnconform.targets.exports import Export
from rnnconform.targets.omissions import omissions
from rnnconform.targets.route import Route
from rnnconform.targets.steps import ORDINARY, Builder, Versions
from rnnconform.targets.text import call
from rnnconform.targets.usage import Usage
from rnnconform.targets.versions import Package, before, versions_of
from rnnconform.targets.workspace import Workspace

SEES_A_GPU = {
    "tensorflow": 'tf.config.list_physical_devices("GPU")',
    "jax": 'jax.default_backend() == "gpu"',
    "torch": "torch.cuda.is_available()",
}


class KerasLayers(Builder):
    title, moves, framework, handed_over_by = "Keras", True, "keras", KerasSave()
    imports = ("import jax", "import keras", "import tensorflow as tf", "import torch")
    supports = ORDINARY | {"reset_after", "gate_activation", "padding", "carry"}

    def __init__(self, name: str, source: type[OnTensorFlow], extra: str, runs_on: str) -> None:
        self.label = f"Keras on {runs_on}"
        self.name, self.source, self.extra, self.backend = name, source, extra, source.backend
        self.packages = ("keras", self.backend)
        self.host = host_of(self.backend)
        self.on_cpu = ACCURATE if self.backend == "torch" else RATIONAL
        self.seconds, self.seconds_a_step = (0.4, 0.01) if source in (OnJax, UnderXla) else (0.04, 0.003)
        self.sums_in_16_bits = self.backend == "tensorflow"

    def missing(self) -> str:
        if self.backend != "tensorflow" and before(versions_of(["keras"]), "keras", "3"):
            return super().missing() or "Keras 2 runs on TensorFlow alone; install Keras 3"
        return super().missing()

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        yield from super().lacks(case, versions)
        if case.batch_order == "unbatched":
            yield "Keras' layers need a batch axis"
        if case.dtype == "float64" and self.backend != "tensorflow" and before(versions, "keras", "3.16"):
            yield "on JAX and PyTorch, Keras computes in 64 bits from 3.16 on"
        options = case.options.of(KerasOptions)
        if options.sequential and (case.takes_state or (case.lengths is not None and options.mask == "explicit")):
            yield "a Sequential model has one input, so it takes no state and no mask"
        if options.sequential and case.needs_final_state:
            yield "a Sequential model has one output, and this case needs the final states too"
        if options.unroll and case.carry == "layer" and len(set(case.chunk_steps)) > 1:
            yield "an unrolled Keras model takes one length, and these chunks have two"

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        options = case.options.of(KerasOptions)
        if not usage.masked:
            options = options.model_copy(update={"mask": "implicit"})
        if options.mixed_precision is True:
            policy = "mixed_bfloat16" if case.dtype == "bfloat16" else "mixed_float16"
            options = options.model_copy(update={"mixed_precision": policy})
        omit = omissions(case, options.omit, convert_to_tensor=case.checks == ("forward",) and case.carry == "caller")
        return replace(
            usage.with_options(options.model_copy(update={"omit": omit})),
            gives_state="final_states" not in omit and not options.sequential,
            batch_order="batch_first",  # its layers take no other, so users transpose their data
            batch=case.batch if usage.stateful else usage.batch,
            steps=steps if options.unroll else usage.steps,
        )

    def needs_own_process(self, case: Case) -> bool:
        """On a GPU, JAX's LSTM kernel takes any buffer for float32, so it overruns one of a 16-bit type."""
        dtype = MIXED.get(case.options.of(KerasOptions).mixed_precision, case.dtype)
        return self.backend == "jax" and case.cell == "lstm" and _fits_cudnn(case) and dtype in ("float16", "bfloat16")

    def gpu_conventions(self, case: Case) -> Conventions:
        """On TensorFlow, a call goes to cuDNN if its layer is the usual one and all padding is at the end."""
        if not (self.source is OnTensorFlow and _fits_cudnn(case) and case.lengths and case.padding == "post"):
            return Conventions()
        if min(case.lengths) <= max(case.cuts, default=0):  # cuDNN takes no empty row
            return Conventions()
        return Conventions(("On a GPU, cuDNN gives zeros at a padded step instead.",), (0.0,) * case.layers)

    def running(self, contents: Contents, usage: Usage, device: str) -> Contents:
        from rnnconform.backends.keras.running import KerasRunnable

        if isinstance(contents.runnable, KerasRunnable):
            contents.runnable.under_xla = self.source is UnderXla
        return contents

    def has_gpu(self) -> bool:
        """Keras moves to a GPU by itself wherever it sees one."""
        return bool(Workspace(self.imports).evaluate(SEES_A_GPU[self.backend]))


class KerasOnnx(OnnxExporter):
    """`model.export` in Keras 3, and tf2onnx called directly in Keras 2."""

    seconds, seconds_a_step = 0.5, 0.03
    name, title, packages, extra = "keras-onnx", "tf2onnx", ("keras", "tf2onnx", "onnx"), "keras"
    label = "ONNX export"
    imports, opsets = ("import onnx", "import tf2onnx"), range(7, 19)
    preloads = ("tf2onnx",)

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        keras_3 = not before(versions, "keras", "3")
        yield from super().lacks(case, versions)
        if MIXED.get(case.options.of(KerasOptions).mixed_precision, case.dtype) not in ("float32", "float16"):
            yield "rnnconform exports Keras models to ONNX in float32 and float16 only"
        if case.options.of(OnnxOptions).opset and keras_3 and before(versions, "keras", "3.12"):
            yield "Keras' export takes an opset from 3.12 on"
        if keras_3 and before(versions, "keras", "3.8"):
            yield "Keras 3 exports to ONNX from 3.8 on"
        yield from not_exportable(case)

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        """Under mixed precision the graph takes 16-bit inputs, which a runtime will not convert to."""
        dtype = MIXED.get(usage.option(KerasOptions).mixed_precision, usage.dtype)
        return super().adapt(replace(usage, dtype=dtype), case, steps)

    def write(self, export: Export) -> list[str]:
        opset, path = export.usage.option(OnnxOptions).opset, self.gives.path
        if before(export.versions, "keras", "3"):
            convert = call("tf2onnx.convert.from_keras", "model, signature", opset=opset, output_path=path)
            return [*signature(export), convert]
        exporting = export_with_signature(export, path, '"onnx"', opset_version=opset)
        if "input_signature" not in export.usage.option(KerasOptions).omit:
            return exporting
        # Without a signature, the export refuses a model that was never called.
        example = structure([f"np.ones({tensor.shape})" for tensor in export.inputs])
        return [f"model({example})", *exporting]


def _fits_cudnn(case: Case) -> bool:
    usual = (case.activation.name, case.gate_activation.name) == ("tanh", "sigmoid") and case.reset_after
    return usual and case.cell != "rnn" and case.bias and not case.options.of(KerasOptions).unroll


KERAS = KerasLayers("keras", OnTensorFlow, "keras", "TensorFlow")
PACKAGES = [
    Package(
        "keras",
        ("keras-nightly",),
        short="keras",
        environment={
            "any": {"KERAS_BACKEND": "tensorflow"},
            "cpu": {"KERAS_TORCH_DEVICE": "cpu"},  # or it takes the GPU of Apple silicon
            "cuda": {"KERAS_TORCH_DEVICE": "cuda"},
        },
    ),
    Package(
        "tensorflow",
        ("tensorflow-cpu", "tensorflow-macos", "tensorflow-aarch64", "tf-nightly"),
        numpy_2_from="2.18",
        environment={
            "any": {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"},
            "cuda": {"TF_FORCE_GPU_ALLOW_GROWTH": "true"},  # workers share the GPU, so none may claim all of it
        },
    ),
    Package("jax", environment={"cpu": {"JAX_PLATFORMS": "cpu"}, "cuda": {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}}),
]
ROUTES = [
    Route("keras", KERAS),
    Route("keras-jax", KerasLayers("keras-jax", OnJax, "jax", "JAX")),
    Route("keras-torch", KerasLayers("keras-torch", OnTorch, "keras,torch", "PyTorch")),
    Route("keras-xla", KerasLayers("keras-xla", UnderXla, "keras", "TensorFlow with XLA")),
    Route("keras", KERAS, (KerasOnnx(),)),
    Route("keras", KERAS, (TO_SAVED_MODEL,)),
    Route("keras", KERAS, (KerasSave(),)),
]
LOADERS = [SavedModelLoader(), KerasLoad()]
