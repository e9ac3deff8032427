"""The register of faults. A fault is one decorated function in a module of this package, and nothing else."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from rnnconform.network import Layer
from rnnconform.stimulus import Setup


@dataclass(frozen=True, eq=False)
class Variant:
    """One way in which a fault can hit one setup."""

    fault: "Fault"
    where: str  # "from layer 2 on", "in layer 1"; empty where it hits everything
    apply: Callable[[Setup], Setup]

    @property
    def text(self) -> str:
        return f"{self.fault.text} {self.where}".strip()


@dataclass(frozen=True, eq=False)
class Fault:
    name: str
    text: str  # a clause for users: "the mask is ignored"
    remedy: str
    ways: Callable[[Setup], Iterable[tuple[str, Callable[[Setup], Setup]]]]

    def variants(self, setup: Setup) -> list[Variant]:
        """The ways in which it applies to this setup, the broadest first."""
        return [Variant(self, where, apply) for where, apply in self.ways(setup)]


FAULTS: dict[str, Fault] = {}

SetupChange = Callable[[Setup], Setup | None]
LayerChange = Callable[[Layer, Setup], Layer | None]


def setup_fault(text: str, *, remedy: str) -> Callable[[SetupChange], SetupChange]:
    """Register a fault of the whole setup. The function returns None where it does not apply."""

    def register(change: SetupChange) -> SetupChange:
        def ways(setup: Setup) -> Iterator[tuple[str, Callable[[Setup], Setup]]]:
            if change(setup):
                yield "", lambda other: change(other) or other

        FAULTS[change.__name__] = Fault(change.__name__, text, remedy, ways)
        return change

    return register


def layer_fault(text: str, *, remedy: str) -> Callable[[LayerChange], LayerChange]:
    """Register a fault that may hit every layer, those from one on, or one alone."""

    def register(change: LayerChange) -> LayerChange:
        def apply(hit: Iterable[int], setup: Setup) -> Setup:
            layers = list(setup.network.layers)
            for index in hit:
                layers[index] = change(layers[index], setup) or layers[index]
            return replace(setup, network=replace(setup.network, layers=tuple(layers)))

        def ways(setup: Setup) -> Iterator[tuple[str, Callable[[Setup], Setup]]]:
            hit = [index for index, layer in enumerate(setup.network.layers) if change(layer, setup)]
            for start, index in enumerate(hit):
                yield f"from layer {index + 1} on" if start else "", partial(apply, hit[start:])
            for index in hit[:-1]:
                yield f"in layer {index + 1}", partial(apply, [index])

        FAULTS[change.__name__] = Fault(change.__name__, text, remedy, ways)
        return change

    return register
