"""Keras' LiteRT export, and LiteRT's interpreter."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnnconform.backends.keras.options import KerasOptions
from rnnconform.backends.keras.saved_model import export_with_signature, for_every_chunk
from rnnconform.backends.keras.steps import KERAS
from rnnconform.backends.litert.options import LiteRtOptions
from rnnconform.backends.litert.schemes import SCHEMES
from rnnconform.network.quantization import IntegerMatrix
from rnnconform.network.wiring import Wiring
from rnnconform.results.observation import Conventions
from rnnconform.suite.case import Case
from rnnconform.targets.exports import Export
from rnnconform.targets.route import Route
from rnnconform.targets.source import Caller, Recipe
from rnnconform.targets.steps import HANDED_ON, Converter, Format, Loader, Versions
from rnnconform.targets.text import call
from rnnconform.targets.usage import Usage
from rnnconform.targets.versions import Package, before


class LiteRtFile(Format):
    title, files = "a LiteRT file", ("model.tflite",)


LITERT = LiteRtFile()
# With no sample of inputs, this is dynamic quantisation.
OPTIMIZATIONS = "[tf.lite.Optimize.DEFAULT]"


class KerasLiteRt(Converter):
    """`model.export`, which hands a SavedModel to TensorFlow's converter."""

    seconds, seconds_a_step = 0.3, 0.02
    name, title, packages, extra = "keras-litert", "Keras' LiteRT export", ("keras", "tensorflow"), "litert"
    label = ".tflite file"
    gives, supports = LITERT, HANDED_ON

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        options = case.options.of(KerasOptions)
        yield from super().lacks(case, versions)
        if before(versions, "keras", "3.13"):
            yield "Keras exports to LiteRT from 3.13 on"
        if case.dtype != "float32" or options.mixed_precision:
            yield "float32 is the only floating-point type that LiteRT's operators are documented to take"
        if options.unroll and case.traced_at and case.traced_at.steps not in (None, case.steps):
            yield "an unrolled Keras model needs a fixed length"
        if case.carry == "layer" and needs_dynamic_batch(case):
            yield "a stateful Keras model needs a fixed batch"

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        if case.options.of(KerasOptions).unroll:
            usage = replace(usage, steps=steps)
        usage = for_every_chunk(usage, case)
        usage = replace(usage, fixed_batch=not needs_dynamic_batch(case), quantized=bool(case.quantize))
        return usage.with_options(case.options.of(LiteRtOptions))

    def conventions(self, case: Case) -> Conventions:
        has_signature = case.options.of(LiteRtOptions).signature
        has_signature &= "input_signature" not in case.options.of(KerasOptions).omit
        if case.traced_at and has_signature and not needs_dynamic_batch(case):
            return Conventions(("The LiteRT file takes this batch size only.",))
        return Conventions()

    def write(self, export: Export) -> list[str]:
        optimizations = OPTIMIZATIONS if export.usage.quantized else None
        if not export.usage.option(LiteRtOptions).signature:
            return [call("model.export", LITERT.path, '"litert"', verbose=False, optimizations=optimizations)]
        return export_with_signature(export, LITERT.path, '"litert"', optimizations=optimizations)


def needs_dynamic_batch(case: Case) -> bool:
    """A loop over a dynamic batch cannot run, so one is asked for only where the case is traced at another batch."""
    return case.traced_at is not None and case.traced_at.batch not in (None, case.batch)


class LiteRtInterpreter(Loader):
    name, title, packages, extra = "litert", "LiteRT", ("ai-edge-litert",), "litert"
    takes, supports, schemes = LITERT, HANDED_ON, SCHEMES
    imports = ("from ai_edge_litert.interpreter import Interpreter",)

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        yield from super().lacks(case, versions)
        if case.carry == "layer" and case.initial_state != "zeros":
            yield "LiteRT's interpreter cannot set the state of a stateful model"

    def caller(self, recipe: Recipe, wiring: Wiring) -> Caller:
        return SignatureCaller(recipe, wiring)


class SignatureCaller(Caller):
    """By name, since the file does not keep the order of the model's inputs and outputs."""

    def load(self) -> list[str]:
        return [
            f"interpreter = {call('Interpreter', LITERT.path, num_threads=1)}",
            'serve = interpreter.get_signature_runner("serving_default")',
        ]

    def call(self, arguments: Sequence[str], outputs: str) -> list[str]:
        named = {port.name: argument for port, argument in zip(self.wiring.inputs, arguments, strict=True)}
        return [
            f"served = {call('serve', **named)}",
            f'{outputs} = [served[f"output_{{index}}"] for index in range(len(served))]',
        ]

    def integer_matrices(self, names: Mapping[str, Any]) -> Iterable[IntegerMatrix]:
        from rnnconform.backends.litert.integers import integer_matrices

        return integer_matrices(Path(names["folder"], LITERT.files[0]))

    def reset(self, with_state: bool) -> list[str]:
        return ["interpreter.reset_all_variables()"]


PACKAGES = [Package("ai-edge-litert", ("ai-edge-litert-nightly",))]
ROUTES = [Route("keras", KERAS, (KerasLiteRt(),))]
LOADERS = [LiteRtInterpreter()]
