"""What is wrong, as data. A message is for people: no code reads one."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Kind = Literal["shape", "params", "numeric", "identity", "gradient", "export", "crash"]
Stage = Literal["build", "export", "load", "run"]
Place = Literal["before", "in", "between", "after", "interface"]


@dataclass(slots=True, kw_only=True)
class Explanation:
    """One way to account for what was observed: the reference with these faults reproduces it."""

    faults: list[str]
    text: str  # "the mask is ignored from layer 2 on"
    remedy: str
    # The largest difference left between the faulted reference and the observation. None if a probe showed the cause.
    residual: float | None


@dataclass(slots=True, kw_only=True)
class LikelyCause:
    """Reduced precision, going by the size of an error alone. Nothing reproduces what was observed."""

    formats: list[str]  # whose rounding has that size
    text: str
    remedy: str


@dataclass(slots=True, kw_only=True)
class Curve:
    """A tensor's error beside its tolerance. A long one keeps the worst point of each of 32 spans."""

    steps: list[int]  # or rows
    error: list[float | None]  # None where not finite
    tolerance: list[float | None]  # None where the point was not judged
    along: Literal["steps", "rows"] = "steps"  # a final state has only rows
    over: list[int] | None = None  # those of `steps` that are past their tolerance, which rounded figures may not show


@dataclass(slots=True, kw_only=True)
class Finding:
    kind: Kind
    message: str
    code: str = ""  # empty in results from before there were codes
    blame: str | None = None  # the step of the route, where that was shown
    causes: list[str] = field(default_factory=list)  # the fault names in `explanations`
    explanations: list[Explanation] = field(default_factory=list)  # several where they explain it equally
    likely_cause: LikelyCause | None = None  # only where there is no explanation
    search_stopped: bool = False  # the case was too large to try every cause
    stage: Stage | None = None
    run: str | None = None  # which of a case's further runs: "in the tamed twin"
    place: Place | None = None  # of two models: where they first differ, by their recurrent layers
    tensor: str | None = None
    layer: int | None = None  # the head counts as the one after the last
    step: int | None = None  # the first bad one
    row: int | None = None  # the first bad one at that step
    error: float | None = None  # the largest that is past its bound; None if not finite
    bound: float | None = None
    on_average: bool = False  # those two are of the root mean square: no one value is past its own bound
    curve: Curve | None = None
    seen: list[int] | int | None = None  # a shape or a count
    expected: list[int] | int | None = None
    exception: str | None = None  # the class of what was raised
    quote: str | None = None  # the framework's own words
    status: int | None = None  # of a process that died: its exit status, or minus its signal
    citation: str = ""  # the end of `message`, where that quotes a ledger


def tensor_title(name: str) -> str:
    """For prose, which counts layers from 1: `h.0` is "h of layer 1"."""
    stem, _, layer = name.partition(".")
    return f"{stem} of layer {int(layer) + 1}" if stem in ("h", "c") and layer.isdecimal() else name


class Signature(NamedTuple):
    """What stays the same of a failure when its case grows or shrinks."""

    code: str
    stage: Stage | None
    blame: str | None
    exception: str | None
    status: int | None
    gist: str
    causes: frozenset[str]


def signature(finding: Finding) -> Signature:
    """Two findings are the same failure if their signatures are equal."""
    words = finding.quote or ""
    if finding.kind == "shape":
        words = finding.tensor or ""
    if not finding.code and finding.kind not in ("numeric", "identity", "gradient"):
        words = finding.message.partition("\n")[0]  # all that results from before the codes have to go by
    code, causes = finding.code or finding.kind, frozenset(finding.causes)
    return Signature(code, finding.stage, finding.blame, finding.exception, finding.status, gist(words), causes)


def gist(text: str) -> str:
    """A framework's words without what depends on sizes: numbers, addresses, and a list of the call's arguments."""
    text = re.split(r"(?i)(call )?arguments received| … ", text)[0]
    return re.sub(r"(0x[0-9a-f]+|\bany\b|[\d\s,.-])+", " ", text).strip()
