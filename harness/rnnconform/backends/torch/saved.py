"""A module that is saved with its code, as TorchScript or as a program of `torch.export`, and loaded again."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnnconform.backends.torch.module_source import at_inference
from rnnconform.backends.torch.quantizing import integer_matrices
from rnnconform.backends.torch.releases import NO_TORCHSCRIPT, kernels, lacks_torchscript
from rnnconform.backends.torch.schemes import of_this_engine
from rnnconform.backends.torch.tracing import ProgramExporter, example
from rnnconform.network.blocks import Network
from rnnconform.network.kernels import Arithmetic
from rnnconform.network.quantization import IntegerMatrix, Scheme
from rnnconform.network.wiring import Port, Wiring
from rnnconform.results.observation import Description
from rnnconform.suite.case import Case
from rnnconform.targets.exports import Export
from rnnconform.targets.source import Caller, Recipe
from rnnconform.targets.steps import HANDED_ON, Converter, Format, Host, Loader, Versions
from rnnconform.targets.text import call
from rnnconform.targets.usage import Usage


class SavedModule(Format):
    is_program = True
    loading: str  # source for the module, with {} for the path

    @abstractmethod
    def parameters(self, path: Path) -> list[Any]: ...

    def describe(self, path: Path, network: Network, source: Description) -> Description:
        """What the file holds beyond the module's own parameters, or lacks of them, counts with the last block."""
        if not source.stored:  # it is quantised
            return source
        total, earlier = sum(tensor.numel() for tensor in self.parameters(path)), source.stored[:-1]
        return replace(source, stored=(*earlier, total - sum(filter(None, earlier))))


class ScriptFile(SavedModule):
    title, files, loading = "a TorchScript file", ("model.pt",), "torch.jit.load({})"

    def parameters(self, path: Path) -> list[Any]:
        import torch

        return list(torch.jit.load(path).parameters())


class ProgramFile(SavedModule):
    title, files, loading = "an exported program", ("model.pt2",), "torch.export.load({}).module()"

    def parameters(self, path: Path) -> list[Any]:
        import torch

        return list(torch.export.load(path).parameters())


SCRIPT, PROGRAM = ScriptFile(), ProgramFile()


class ScriptSaver(Converter):
    """Scripts the module, or traces it if the case has `traced_at`."""

    seconds, seconds_a_step = 0.04, 0.0
    name, title, packages, extra = "jit-save", "TorchScript", ("torch",), "torch"
    label = "TorchScript file"
    gives, supports = SCRIPT, HANDED_ON

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        if lacks_torchscript(versions):
            yield NO_TORCHSCRIPT
        yield from super().lacks(case, versions)

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        usage = replace(usage, quantized=bool(case.quantize))
        # Scripting sees no input, so one file serves every shape.
        return usage if case.traced_at else replace(usage, batch=Usage.batch, steps=Usage.steps)

    def write(self, export: Export) -> list[str]:
        if export.usage.dynamic:
            return [*example(export), f"torch.jit.save(torch.jit.trace(model, example), {SCRIPT.path})"]
        return [f"torch.jit.save(torch.jit.script(model), {SCRIPT.path})"]


class ProgramSaver(ProgramExporter):
    name, title, packages, extra = "pt2-export", "torch.export", ("torch",), "torch"
    gives = PROGRAM

    def write(self, export: Export) -> list[str]:
        return [*self.exporting(export), f"torch.export.save(program, {PROGRAM.path})"]


class ModuleLoader(Loader):
    label = "loaded again"
    takes: SavedModule
    packages, extra, supports = ("torch",), "torch", HANDED_ON
    quantizes_embeddings = False
    host, imports = Host("torch"), ("import torch",)

    def __init__(self, name: str, takes: SavedModule, schemes: tuple[Scheme, ...] = ()) -> None:
        self.name, self.title, self.takes, self.schemes = name, takes.title, takes, schemes

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        if self.takes is SCRIPT and lacks_torchscript(versions):
            yield NO_TORCHSCRIPT
        if set(case.checks) - {"forward"}:
            yield f"{self.title} is checked for inference only; the target torch checks the gradients"
        yield from super().lacks(case, versions)

    def arithmetic(self, case: Case, device: str) -> Arithmetic:
        return kernels(case, device)

    def scheme(self) -> Scheme:
        return of_this_engine()

    def caller(self, recipe: Recipe, wiring: Wiring) -> Caller:
        return LoadedModuleCaller(recipe, wiring, self.takes)


class TensorCaller(Caller):
    """Of what takes and gives PyTorch's tensors, on the CPU."""

    def tensor(self, port: Port, values: str) -> str:
        return call("torch.tensor", values, dtype=f"torch.{port.dtype or self.recipe.usage.dtype}")

    def numpy(self, tensor: str) -> str:
        return f"{tensor}.detach().double().numpy()"


class LoadedModuleCaller(TensorCaller):
    def __init__(self, recipe: Recipe, wiring: Wiring, file: SavedModule) -> None:
        super().__init__(recipe, wiring)
        self.file = file

    def load(self) -> list[str]:
        return [f"loaded = {self.file.loading.format(self.file.path)}"]

    def integer_matrices(self, names: Mapping[str, Any]) -> Iterable[IntegerMatrix]:
        return integer_matrices(names["loaded"])

    def call(self, arguments: Sequence[str], outputs: str) -> list[str]:
        return at_inference(self.recipe.usage, f"{outputs} = {self.returned(call('loaded', *arguments))}")
