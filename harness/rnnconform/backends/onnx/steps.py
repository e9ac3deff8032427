"""The graph that is built by hand, and a loader for each ONNX runtime."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from rnnconform.backends.onnx.format import ONNX
from rnnconform.backends.onnx.graph_source import GraphSource
from rnnconform.backends.onnx.options import OnnxOptions
from rnnconform.network.discovery import one_file_backends
from rnnconform.network.kernels import Arithmetic
from rnnconform.network.quantization import IntegerMatrix, Scheme
from rnnconform.network.wiring import Wiring
from rnnconform.results.contents import Contents
from rnnconform.results.errors import InputError
from rnnconform.results.observation import Conventions, Ran
from rnnconform.suite.case import Case
from rnnconform.targets.omissions import omissions
from rnnconform.targets.route import Route
from rnnconform.targets.runtime import Runtime
from rnnconform.targets.source import Caller, Recipe
from rnnconform.targets.steps import HANDED_ON, ORDINARY, Builder, Loader, Versions
from rnnconform.targets.text import call, literal
from rnnconform.targets.usage import Usage
from rnnconform.targets.versions import Package, before

QUANTIZED = "quantized.onnx"  # the copy that a runtime makes of the graph


class OnnxNodes(Builder):
    name, title, packages, extra = "onnx", "ONNX", ("onnx",), "onnx"
    label = "Plain ONNX graph"
    source, gives, imports, helpers = GraphSource, ONNX, ("import onnx",), ("protobuf",)
    framework, preloads = "onnx", ("onnx",)
    supports = ORDINARY | {"reset_after", "gate_activation", "peepholes", "coupled_gates", "clip"}

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        options = case.options.of(OnnxOptions)
        if case.carry == "layer":
            yield "an ONNX graph keeps no state between calls"
        if case.padding != "post":
            yield "ONNX's sequence_lens describes padding at the end only"
        yield from super().lacks(case, versions)
        if case.batch_order == "unbatched":
            yield "ONNX's recurrent operators need a batch axis"
        if options.gemm and not case.steps:
            yield "a sequence of no steps cannot be reshaped after Gemm: Reshape reads a size of 0 as 'unchanged'"
        if options.layout and options.opset and options.opset < 14:
            yield "ONNX has the layout attribute from opset 14 on"
        if case.dtype == "bfloat16" and ((options.opset and options.opset < 22) or before(versions, "onnx", "1.19")):
            yield "ONNX's recurrent operators take bfloat16 from opset 22 on, and onnx hands it to NumPy from 1.19 on"

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        options = case.options.of(OnnxOptions)
        omit = omissions(case, options.omit)
        options = options.model_copy(update={"optimize": True, "omit": omit})
        return replace(usage.with_options(options), gives_state="final_states" not in omit)


class RuntimeLoader(Loader):
    takes = ONNX

    def __init__(self, name: str, runtime: Runtime) -> None:
        self.name, self.title, self.runtime = name, f"the runtime {name}", runtime
        self.label = runtime.label or name
        self.packages, self.extra, self.moves = tuple(runtime.packages), runtime.extra, runtime.has_gpu is not None
        self.supports, self.is_witness = HANDED_ON.union(runtime.supports), runtime.is_witness
        self.schemes = runtime.schemes if runtime.quantize else ()

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        yield from super().lacks(case, versions)
        yield from filter(None, [self.runtime.lacks(case, versions)])

    def needs_own_process(self, case: Case) -> bool:
        return self.runtime.needs_own_process(case)

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        usage = replace(usage, native=case.arithmetic == "native", quantized=bool(case.quantize))
        return usage.with_options(case.options.of(OnnxOptions))

    def conventions(self, case: Case) -> Conventions:
        return self.runtime.conventions(case)

    def arithmetic(self, case: Case, device: str) -> Arithmetic:
        return self.runtime.arithmetic(case, device)

    def scheme(self) -> Scheme:
        return self.runtime.scheme() if self.runtime.scheme else super().scheme()

    def has_gpu(self) -> bool:
        return bool(self.runtime.has_gpu and self.runtime.has_gpu())

    def quantized(self, folder: Path) -> Path | None:
        assert self.runtime.quantize
        self.runtime.quantize(str(ONNX.model_in(folder)), str(folder / QUANTIZED))
        return folder / QUANTIZED

    def running(self, contents: Contents, usage: Usage, device: str) -> Contents:
        from rnnconform.backends.onnx.runtimes import in_runtime

        native = self.runtime.load_native if usage.native else None
        load = native or self.runtime.load
        return in_runtime(
            contents, lambda graph: load(graph, device, True), "tf32" if native and device == "cuda" else None
        )

    def caller(self, recipe: Recipe, wiring: Wiring) -> Caller:
        return SessionCaller(recipe, wiring, self.runtime)


class SessionCaller(Caller):
    def __init__(self, recipe: Recipe, wiring: Wiring, runtime: Runtime) -> None:
        super().__init__(recipe, wiring)
        self.runtime = runtime

    def load(self) -> list[str]:
        device, optimize = self.recipe.device, self.recipe.usage.option(OnnxOptions).optimize
        function = (self.recipe.usage.native and self.runtime.load_native) or self.runtime.load
        load = self.recipe.scope.function(function, device=device, optimize=optimize)
        lines, path = [], ONNX.path
        if self.recipe.usage.quantized and self.runtime.quantize:
            path = f'f"{{folder}}/{QUANTIZED}"'
            lines.append(call(self.recipe.scope.function(self.runtime.quantize), ONNX.path, path))
        return [*lines, f"session = {call(load, f'Path({path}).read_bytes()', literal(device), optimize)}"]

    def integer_matrices(self, names: Mapping[str, Any]) -> Iterable[IntegerMatrix]:
        from rnnconform.backends.onnx.integers import integer_matrices

        return integer_matrices(Path(names["folder"], QUANTIZED))

    def ran(self, names: Mapping[str, Any]) -> Ran:
        device, optimize = self.recipe.device, self.recipe.usage.option(OnnxOptions).optimize
        if device == "cpu" or not self.runtime.devices:
            return Ran(device)
        used = self.runtime.devices(Path(names["folder"], ONNX.files[0]).read_bytes(), device, optimize)
        return Ran("+".join(sorted(used or {"cpu", device})))

    def call(self, arguments: Sequence[str], outputs: str) -> list[str]:
        return [f"{outputs} = session({self.by_name(arguments)})"]


def _runtimes() -> dict[str, Runtime]:
    """Each back end that is one file, and each entry point of the group."""
    found = {name: module.runtime for name, module in one_file_backends().items() if hasattr(module, "runtime")}
    for point in entry_points(group="rnnconform.runtimes"):
        try:
            found[point.name] = point.load()
        except Exception as error:
            raise InputError(f"the runtime {point.name!r} cannot be loaded ({error}); mend or uninstall it") from None
    return found


NODES = OnnxNodes()
PACKAGES = [Package("onnx", ("onnx-weekly",), numpy_2_from="1.17")]
ROUTES = [Route("onnx", NODES)]
LOADERS = [RuntimeLoader(name, runtime) for name, runtime in _runtimes().items()]
