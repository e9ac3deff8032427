"""What a run found: the contents of results.json. Every report is made from this alone.

Layers, steps and rows count from 0 in fields and in tensor names (`h.0`). Prose counts layers from 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from rnnconform.network.quantization import Part
from rnnconform.results.findings import Curve, Finding

FORMAT = 1
SAVED_BY = "saved-by-"  # in `versions`, before a package that saved a model in another release than loaded it

Verdict = Literal["pass", "diverges", "error", "known", "fixed", "unsupported", "unavailable", "inconclusive"]

# Of a ledger entry: a bug, a limit that upstream says is deliberate, or a gap in the specification.
EntryKind = Literal["bug", "limit", "gap"]
KINDS: dict[EntryKind, str] = {"bug": "known bug", "limit": "deliberate limit", "gap": "specification gap"}

FAILING: frozenset[Verdict] = frozenset({"diverges", "error"})
NOT_JUDGED: frozenset[Verdict] = frozenset({"unsupported", "unavailable", "inconclusive"})


@dataclass(slots=True, kw_only=True)
class Tensor:
    """One output or final state, with shapes in the case's batch order."""

    name: str
    shape: list[int]
    expected_shape: list[int]
    agrees: bool | None = None  # None where it could not be judged
    error: float | None = None  # the largest that is past its tolerance, or else the nearest; None if not finite
    tolerance: float | None = None


@dataclass(slots=True, kw_only=True)
class Count:
    """Parameters. `stored` is None where a graph gives no honest count."""

    stored: int | None
    expected: int  # what the target's layout should store
    effective: int  # without the values that are redundant or unused


@dataclass(slots=True, kw_only=True)
class LayerSummary:
    name: str  # "layer 1", "head"
    shape: list[int] | None
    expected_shape: list[int]
    params: Count


@dataclass(slots=True, kw_only=True)
class MatrixSummary:
    layer: int  # the head comes after the last
    part: Part
    quantized: bool
    unrolled: bool = False  # an operator of its own applies it at each step


@dataclass(slots=True, kw_only=True)
class QuantizationSummary:
    """What the quantised model holds, and how far its output is from the float network's."""

    scheme: str
    matrices: list[MatrixSummary]
    left_in_float: list[str]  # "layer 1", "the input matrix of layer 2", "head"
    error: float | None = None  # the largest; None where there is no finite output
    rms_error: float | None = None
    rms_output: float | None = None  # of the float network


@dataclass(slots=True, kw_only=True)
class Result:
    case: str  # the expanded name
    target: str
    environment: str  # the name of an entry of Run.environments
    verdict: Verdict
    findings: list[Finding] = field(default_factory=list)
    reason: str = ""  # why it is unsupported, unavailable or inconclusive
    resolved: dict[str, Any] = field(default_factory=dict)  # every field of the case, defaults included
    file: str = ""
    versions: dict[str, str] = field(default_factory=dict)  # the target's own packages: framework or exporter first
    route: dict[str, str] = field(default_factory=dict)  # the target's steps in order, each with its main package
    device: str = "cpu"  # where the layers ran: "cpu", "cuda", or "cpu+cuda" for some on each
    held_in: str | None = None  # the 16-bit format that the runtime chose under `arithmetic: native`
    arithmetic: str = ""  # that it was judged in; see docs/tolerance.md
    quantization: QuantizationSummary | None = None
    tensors: list[Tensor] = field(default_factory=list)
    curve: Curve | None = None  # of the output; a finding has its own
    params: Count | None = None
    params_note: str = ""  # explains the gap between stored and effective, or why there is no count
    layers: list[LayerSummary] = field(default_factory=list)
    fused: bool | None = None  # for an ONNX graph: does it use the recurrent nodes?
    conventions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how it was judged, and what was not
    known: list[str] = field(default_factory=list)  # ids in Run.ledger that explain it or, if `fixed`, should have
    again: str = ""  # the command that runs it again
    export_again: str = ""  # under `--exports`: the command that fills that folder, where the exporter is installed


@dataclass(slots=True, kw_only=True)
class Environment:
    name: str
    versions: dict[str, str] = field(default_factory=dict)
    python: str = ""
    platform: str = ""
    device: str = "cpu"
    error: str = ""  # why it has no results: it failed to install, say
    interrupted: bool = False  # the run was stopped, so results are missing
    strict: bool = False  # the run took `fixed` for a failure
    shards: list[int] = field(default_factory=list)  # which of `shard_count` shards are here, from 1
    shard_count: int | None = None


@dataclass(slots=True, kw_only=True)
class KnownBug:
    """What a report needs of a ledger entry."""

    id: str
    reason: str
    targets: list[str]
    steps: list[str] = field(default_factory=list)  # of a route, where the entry names those to blame
    versions: dict[str, str]  # package to the range that has the bug
    free: dict[str, str] = field(default_factory=dict)  # package to releases seen to be free of it
    link: str | None = None
    kind: EntryKind = "bug"
    silent: bool | None = None  # can it give wrong numbers or shapes with no error? None where the entry leaves it open


@dataclass(slots=True, kw_only=True)
class Run:
    format: int = FORMAT
    environments: list[Environment]
    ledger: list[KnownBug] = field(default_factory=list)  # the entries that the results name
    results: list[Result]


def exit_status(verdicts: Iterable[Verdict], *, strict: bool = False) -> int:
    """0: all is as expected; 1: something diverges or errs; 3: nothing could be judged."""
    seen = set(verdicts)
    if seen & FAILING or (strict and "fixed" in seen):
        return 1
    return 0 if seen - NOT_JUDGED else 3
