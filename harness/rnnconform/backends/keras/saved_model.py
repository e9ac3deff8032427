"""TensorFlow's SavedModel as an artifact, and Keras' export to it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rnnconform.backends.keras.call_source import fixed_sizes, host_of
from rnnconform.backends.keras.model_source import structure
from rnnconform.backends.keras.options import KerasOptions
from rnnconform.network.kernels import RATIONAL
from rnnconform.network.wiring import Wiring
from rnnconform.suite.case import Case
from rnnconform.targets.exports import Export
from rnnconform.targets.source import Caller, Recipe
from rnnconform.targets.steps import HANDED_ON, Converter, Format, Loader, Versions
from rnnconform.targets.text import call
from rnnconform.targets.usage import Usage
from rnnconform.targets.versions import before


def signature(export: Export) -> list[str]:
    """Sets `signature`."""
    if export.has_example:
        return []
    return ["signature = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name) for tensor in model.inputs]"]


def export_with_signature(export: Export, *arguments: str, **options: object) -> list[str]:
    """Keras 3's `model.export`, to any format. Several inputs are one argument of the model."""
    if "input_signature" in export.usage.option(KerasOptions).omit:
        return [call("model.export", *arguments, verbose=False, **options)]
    given = "[signature]" if export.inputs[1:] and not export.has_example else "signature"
    return [*signature(export), call("model.export", *arguments, verbose=False, input_signature=given, **options)]


def not_exportable(case: Case) -> Iterator[str]:
    yield from fixed_sizes(case)
    if case.carry == "layer" and case.initial_state != "zeros":
        yield "the state of an exported stateful model cannot be set"


def for_every_chunk(usage: Usage, case: Case) -> Usage:
    """A stateful model keeps the state in itself, so one model must take chunks of every length."""
    if usage.stateful and len(set(case.chunk_steps)) > 1:
        return replace(usage, dynamic=True, steps=case.steps)
    return usage


class SavedModelFolder(Format):
    """Its inputs have the names of their ports. Its default signature names the outputs `output_0`, `output_1`..."""

    title, files = "a SavedModel", ("model",)
    is_program = True


SAVED_MODEL = SavedModelFolder()


class SavedModelExport(Converter):
    seconds, seconds_a_step = 0.25, 0.02
    name, title, packages, extra = "keras-savedmodel", "Keras' export", ("keras", "tensorflow"), "keras"
    label = "SavedModel"
    gives, supports = SAVED_MODEL, HANDED_ON

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        yield from super().lacks(case, versions)
        yield from not_exportable(case)

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        return for_every_chunk(usage, case)

    def write(self, export: Export) -> list[str]:
        if before(export.versions, "keras", "3") or not export.usage.option(KerasOptions).signature:
            return [call("model.export", self.gives.path)]
        return export_with_signature(export, self.gives.path)


TO_SAVED_MODEL = SavedModelExport()


class SavedModelLoader(Loader):
    name, title, packages, extra = "savedmodel", "TensorFlow", ("tensorflow",), "keras"
    takes, supports, imports = SAVED_MODEL, HANDED_ON, ("import tensorflow as tf",)
    host, on_cpu, sums_in_16_bits = host_of("tensorflow"), RATIONAL, True

    def caller(self, recipe: Recipe, wiring: Wiring) -> Caller:
        return Serving(recipe, wiring)


class Serving(Caller):
    def load(self) -> list[str]:
        return [f"loaded = tf.saved_model.load({SAVED_MODEL.path})"]

    def call(self, arguments: Sequence[str], outputs: str) -> list[str]:
        return [f"{outputs} = {self.returned(call('loaded.serve', structure(arguments)))}"]

    def numpy(self, tensor: str) -> str:
        return f"np.array({tensor}, float)"

    def reset(self, with_state: bool) -> list[str]:
        """It has no reset, so it is loaded afresh."""
        return self.load()
