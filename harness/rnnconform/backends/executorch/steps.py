"""A module that is exported, lowered to a .pte file, and run by ExecuTorch's runtime."""

from collections.abc import Sequence

from rnnconform.backends.executorch.options import ExecuTorchOptions
from rnnconform.backends.torch.saved import TensorCaller
from rnnconform.backends.torch.steps import TORCH
from rnnconform.backends.torch.tracing import ProgramExporter
from rnnconform.network.wiring import Port, Wiring
from rnnconform.suite.case import Case
from rnnconform.targets.exports import Export
from rnnconform.targets.route import Route
from rnnconform.targets.source import Caller, Recipe
from rnnconform.targets.steps import HANDED_ON, Format, Loader
from rnnconform.targets.text import call, listed
from rnnconform.targets.usage import Usage


class PteFile(Format):
    title, files = "an ExecuTorch program", ("model.pte",)


PTE = PteFile()


class Lowering(ProgramExporter):
    seconds, seconds_a_step = 0.5, 0.15
    name, title, packages, extra = "executorch-export", "ExecuTorch's lowering", ("executorch", "torch"), "executorch"
    label = ".pte file"
    gives, bounded = PTE, True  # memory is planned ahead
    preloads = (*ProgramExporter.preloads, "executorch.backends.xnnpack.partition.xnnpack_partitioner")
    imports = (
        "from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner",
        "from executorch.exir import to_edge_transform_and_lower",
    )

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        return super().adapt(usage, case, steps).with_options(case.options.of(ExecuTorchOptions))

    def write(self, export: Export) -> list[str]:
        delegates = export.usage.option(ExecuTorchOptions).backend == "xnnpack"
        partitioner = "[XnnpackPartitioner()]" if delegates else None
        return [
            *self.exporting(export),
            f"lowered = {call('to_edge_transform_and_lower', 'program', partitioner=partitioner)}",
            f"Path({PTE.path}).write_bytes(lowered.to_executorch().buffer)",
        ]


class PteLoader(Loader):
    name, title, packages, extra = "executorch", "ExecuTorch", ("executorch", "torch"), "executorch"
    takes, supports, host = PTE, HANDED_ON, TORCH.host
    imports = (
        "import torch",
        "from executorch.extension.pybindings import portable_lib",
        "from executorch.runtime import Runtime",
    )

    def caller(self, recipe: Recipe, wiring: Wiring) -> Caller:
        return MethodCaller(recipe, wiring)


class MethodCaller(TensorCaller):
    def load(self) -> list[str]:
        return [
            "portable_lib._unsafe_reset_threadpool(1)",  # it reads no variable, and has no public switch
            f"loaded = Runtime.get().load_program({PTE.path})",
            'forward = loaded.load_method("forward")',
        ]

    def tensor(self, port: Port, values: str) -> str:
        # The runtime's tensors have no strides of their own.
        return f"{super().tensor(port, values)}.contiguous()"

    def call(self, arguments: Sequence[str], outputs: str) -> list[str]:
        return [f"{outputs} = forward.execute({listed(arguments)})"]


ROUTES = [Route("torch", TORCH, (Lowering(),))]
LOADERS = [PteLoader()]
