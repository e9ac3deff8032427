"""Keras' own file, from which `load_model` builds the model anew."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rnnconform.backends.keras.call_source import OnTensorFlow, fixed_sizes, host_of
from rnnconform.backends.keras.model_source import built_in_name
from rnnconform.backends.keras.options import KerasOptions
from rnnconform.backends.keras.saved_model import for_every_chunk
from rnnconform.network.activations import Activation
from rnnconform.network.blocks import Layer, Network
from rnnconform.network.kernels import RATIONAL
from rnnconform.network.wiring import Wiring
from rnnconform.results.observation import Description
from rnnconform.suite.case import Case
from rnnconform.targets.exports import Export
from rnnconform.targets.source import Caller, Recipe
from rnnconform.targets.steps import HANDED_ON, Converter, Format, Loader, Versions
from rnnconform.targets.usage import Usage


class KerasFileFolder(Format):
    """It holds one file, whose suffix tells Keras the format."""

    title, files = "a Keras file", ("model",)
    is_program = True

    def file(self, usage: Usage) -> str:
        return f'f"{{folder}}/{self.files[0]}/model.{usage.option(KerasOptions).file}"'

    def model_in(self, folder: Path) -> Path:
        return next(super().model_in(folder).iterdir())

    def describe(self, path: Path, network: Network, source: Description) -> Description:
        from rnnconform.backends.keras.files.reading import read_keras

        contents = read_keras(next(path.iterdir())).contents
        if contents.unread:
            return replace(source, stored=None, stored_note="A file with custom activations is not counted.")
        # What the file holds beyond its recurrent layers, or lacks, counts with the last of the other blocks.
        recurrent, counts = iter(contents.layers), zip(network.blocks, source.stored or (), strict=True)
        stored = [next(recurrent).stored if isinstance(block, Layer) else count or 0 for block, count in counts]
        if others := [number for number, block in enumerate(network.blocks) if not isinstance(block, Layer)]:
            held = sum(array.size for array in contents.others.values())
            stored[others[-1]] = held - sum(stored[number] for number in others[:-1])
        return replace(source, stored=tuple(stored))


KERAS_FILE = KerasFileFolder()


class KerasSave(Converter):
    name, title, packages, extra = "keras-save", "Keras' save", ("keras",), "keras"
    label = "saved to a file"
    gives, supports, helpers = KERAS_FILE, HANDED_ON, ("h5py",)

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        yield from super().lacks(case, versions)
        yield from fixed_sizes(case)

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        return for_every_chunk(usage, case)

    def write(self, export: Export) -> list[str]:
        return [f"Path({KERAS_FILE.path}).mkdir()", f"model.save({KERAS_FILE.file(export.usage)})"]


class KerasLoad(Loader):
    name, title, packages, extra = "reload", "Keras", ("keras", "tensorflow"), "keras"
    label = "loaded again"
    takes, supports, imports = KERAS_FILE, HANDED_ON, ("import keras", "import tensorflow as tf")
    host = host_of("tensorflow")
    on_cpu, sums_in_16_bits = RATIONAL, True

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        if set(case.checks) - {"forward"}:
            yield "gradients are checked before saving, by the target keras"
        yield from super().lacks(case, versions)

    def caller(self, recipe: Recipe, wiring: Wiring) -> Caller:
        return Reloaded(recipe)


class Reloaded(OnTensorFlow):
    def load(self) -> list[str]:
        """A file holds only the names of custom objects, so they are defined again."""
        lines = [*self.custom_objects(), f"model = keras.models.load_model({KERAS_FILE.file(self.usage)})"]
        if self.usage.stateful:
            lines += [f'{name} = model.get_layer("{self.layer_name(at)}")' for at, name in enumerate(self.names)]
        return lines

    def _is_custom(self, function: Activation) -> bool:
        """To the release that saved the file, which may be another."""
        return not all(built_in_name(function, self.usage.dtype, keras_2=keras_2) for keras_2 in (False, True))
