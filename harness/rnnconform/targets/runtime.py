"""What an ONNX runtime tells rnnconform. docs/how-to.md shows how to add one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from rnnconform.network.kernels import GENERIC, Arithmetic
from rnnconform.network.precision import Array
from rnnconform.network.quantization import Scheme
from rnnconform.results.observation import Conventions
from rnnconform.suite.case import Case

__all__ = ["Arithmetic", "Conventions", "Runtime", "Session"]

# From inputs by name to every output, in the graph's order.
Session = Callable[[Mapping[str, Array]], Sequence[Array]]


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """The module that defines one is imported by every command, so it imports its framework inside `load`."""

    packages: tuple[str, ...]  # what must be installed; results name their versions
    load: Callable[[bytes, str, bool], Session]  # (graph, device, optimize); raises to refuse the graph
    lacks: Callable[[Case, Mapping[str, str]], str] = lambda case, versions: ""  # why a case is unsupported
    needs_own_process: Callable[[Case], bool] = lambda case: False  # since a bug would let it spoil other cases
    conventions: Callable[[Case], Conventions] = lambda case: Conventions()
    arithmetic: Callable[[Case, str], Arithmetic] = lambda case, device: GENERIC  # how its kernels round
    has_gpu: Callable[[], bool] | None = None  # None if it cannot move off the CPU
    # `load` for `arithmetic: native`, if that turns any reduced precision off.
    load_native: Callable[[bytes, str, bool], Session] | None = None
    # With the arguments of `load`: the devices that the recurrent nodes and the products are given to.
    devices: Callable[[bytes, str, bool], Collection[str]] | None = None
    supports: Collection[str] = ()  # the fields of a case, beyond those of format 1, that may leave their defaults
    quantize: Callable[[str, str], None] | None = None  # (graph's path, path of the quantised copy to write)
    schemes: tuple[Scheme, ...] = ()  # by which it may compute that copy
    scheme: Callable[[], Scheme] | None = None  # which of them it follows on this machine, if not the first
    is_witness: bool = False  # it is asked for a second opinion when another runtime gives wrong numbers
    extra: str = ""  # of rnnconform, that installs the packages
    label: str = ""  # in the titles of a report, if not its name
