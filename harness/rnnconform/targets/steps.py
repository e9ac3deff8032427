"""The steps that routes are made of: a builder makes a model, converters make artifacts, a loader runs the last."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from rnnconform.network.blocks import Network
from rnnconform.network.kernels import GENERIC, Arithmetic
from rnnconform.network.quantization import Scheme
from rnnconform.network.wiring import Wiring
from rnnconform.results.contents import Contents
from rnnconform.results.observation import Conventions, Description
from rnnconform.suite.case import Case
from rnnconform.targets.exports import Export
from rnnconform.targets.source import Caller, ModelSource, Recipe
from rnnconform.targets.usage import Usage
from rnnconform.targets.versions import installed

Versions = Mapping[str, str]

# The fields of a case that every framework can express, with some of their values at least.
ORDINARY = frozenset({
    "cell", "features", "units", "layers", "direction", "merge", "batch_order", "bias", "activation", "dropout",
    "returns", "head", "dtype", "batch", "steps", "scale", "seed", "weight_scale", "initial_state", "lengths", "chunks",
    "traced_at", "malformed", "checks", "arithmetic", "quantize", "vocabulary", "between",
})  # fmt: skip
# Those that a step can support by handing on what the builder made of them.
HANDED_ON = ORDINARY | {
    "reset_after", "gate_activation", "projection", "peepholes", "coupled_gates", "clip", "padding", "carry",
}  # fmt: skip


@dataclass(frozen=True)
class Host:
    """A kind of worker process. Frameworks do not share one."""

    module: str  # that it imports as it starts
    environment: tuple[tuple[str, str], ...] = ()


class Format:
    """A kind of artifact."""

    title: str
    files: tuple[str, ...]  # the files or folders that make it up; a step is handed the first
    layout: str | None = None  # of its parameters, unless it is the builder's
    is_program = False  # loading or calling one can run any code
    operators: str = ""  # source for the set of its operators, if it has recurrent ones
    declared_shapes: str = ""  # source for the shape that it declares for each output, with None for a free size

    @property
    def path(self) -> str:
        """As source."""
        return f'f"{{folder}}/{self.files[0]}"'

    def model_in(self, folder: Path) -> Path:
        """What a user would name to open it."""
        return folder / self.files[0]

    def describe(self, path: Path, network: Network, source: Description) -> Description:
        """`source` describes the model that it was made from."""
        note = f"{self.title} gives no honest count."
        return replace(source, stored=None, stored_note=note, frozen=0, layer_shapes=())


class Step(ABC):
    name: str  # in findings and ledgers
    title: str  # in a sentence
    label: str = ""  # in the title of a route, where that differs from `title`
    packages: tuple[str, ...]  # what must be installed, its own first
    # The fields of a case that may leave their defaults. So a new field is unsupported until it is listed.
    supports: frozenset[str]
    extra: str = ""  # of rnnconform, that installs the packages
    helpers: tuple[str, ...] = ()  # packages that shape its artifact without being named in a result
    host: Host | None = None  # None if any worker will do
    imports: tuple[str, ...] = ()  # the statements that its source may need
    preloads: tuple[str, ...] = ()  # slow modules that its framework imports on first use, if this release has them
    takes: Format | None = None  # None for a live model
    gives: Format | None = None
    moves = False  # to a GPU
    # Roughly what it takes for one direction of one layer, and more for each time step. `hunt` budgets by these.
    seconds, seconds_a_step = 0.001, 0.0
    # Of the step that computes: how its kernels may quantise. With none, it has no `quantize`.
    schemes: tuple[Scheme, ...] = ()
    quantizes_embeddings = True  # where it quantises at all
    on_cpu: Arithmetic = GENERIC  # of its kernels, if it computes
    sums_in_16_bits = False  # some of its releases may, so its calibration holds for float32 alone

    def missing(self) -> str:
        """Why it is unavailable, if it is."""
        for package in self.packages:
            if not installed(package):
                way_out = (
                    f"install rnnconform with the extra [{self.extra}]" if self.extra else f"pip install {package}"
                )
                return f"{package} is not installed; {way_out}"
        return ""

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        """Why it cannot take the case, by its own documentation. A bug never belongs here: it goes in the ledger."""
        for field in case.demands:
            if field not in self.supports:
                yield f"{self.title} has no {field.replace('_', ' ')}"
        if case.quantize and case.vocabulary and self.schemes and self.quantizes_embeddings:
            yield f"{self.title} may quantise the embedding too, which the reference does not model"

    def needs_own_process(self, case: Case) -> bool:
        """Does a bug make it write outside its buffers on this case, or keep something from one call to the next?"""
        return False

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        """With what this step needs to know for a call of that many steps, and no more, so that cases share models."""
        return usage

    def conventions(self, case: Case) -> Conventions:
        return Conventions()

    def arithmetic(self, case: Case, device: str) -> Arithmetic:
        """Asked of the step that computes: the last of its route."""
        return self.on_cpu.where_measured(case.dtype, device)

    def gpu_conventions(self, case: Case) -> Conventions:
        """Those that it adds when it computes on a GPU."""
        return Conventions()

    def scheme(self) -> Scheme:
        """The one of `schemes` that it follows on this machine. Asked in a worker."""
        return self.schemes[0]

    def has_gpu(self) -> bool:
        """Asked in a worker."""
        return False

    def running(self, contents: Contents, usage: Usage, device: str) -> Contents:
        """Asked of the step that computes: a user's model or its artifact, as read, made to run in this step."""
        return contents


class Builder(Step):
    """Where it gives no artifact, its source is a `Caller` too."""

    source: type[ModelSource]
    framework = ""  # a user's model of this one can stand in for it
    handed_over_by: "Converter | None" = None  # which saves such a model, so that another process can run it


class Converter(Step):
    gives: Format
    # It keeps something from one dynamic export to the next, so each needs a process that has exported nothing.
    remembers = False

    @abstractmethod
    def write(self, export: Export) -> list[str]:
        """From `model`, or from the artifact that it takes, to the one that it gives."""


class Loader(Step):
    takes: Format
    is_witness = True  # it is asked for a second opinion when another loader of its format gives wrong numbers

    def lacks(self, case: Case, versions: Versions) -> Iterator[str]:
        if set(case.checks) - {"forward"}:
            yield f"{self.takes.title} is for inference: it has no gradients"
        yield from super().lacks(case, versions)

    def quantized(self, folder: Path) -> Path | None:
        """The quantised copy that it makes of a user's artifact. None if the makers quantise."""
        return None

    @abstractmethod
    def caller(self, recipe: Recipe, wiring: Wiring) -> Caller: ...
