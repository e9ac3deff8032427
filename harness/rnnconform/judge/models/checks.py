"""One thing that was compared, and what came of it."""

from dataclasses import dataclass, field
from typing import Any

from rnnconform.faults import FAULTS
from rnnconform.judge.conclusion import summary, verdict_of
from rnnconform.judge.numbers import TensorComparison, brief
from rnnconform.results.findings import Curve, Explanation, Finding
from rnnconform.results.records import Tensor, Verdict


@dataclass(eq=False)
class ModelCheck:
    name: str  # a layer's or a probe's
    findings: list[Finding] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # why agreement would not earn a pass
    compared: list[str] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)
    conventions: list[str] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)
    curve: Curve | None = None
    difference: str = ""  # of a layer: how its settings and weights differ, in words
    # Of a layer: its weights differ in a way that may be another form of the same function.
    reformed: bool = False
    # Of a probe: the fields of a case that would make the calls which failed, for the ledger.
    like: dict[str, Any] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.findings, in_doubt=bool(self.doubts) or not self.compared)

    def record(self, comparisons: list[TensorComparison]) -> None:
        self.tensors = [summary(one, one.errors.shape) for one in comparisons]


def interface_finding(code: str, message: str, tensor: str | None = None) -> Finding:
    """The port cannot be called, or read, as the original can."""
    return Finding(kind="shape", code=code, message=message, blame="port", place="interface", tensor=tensor)


def measured_finding(comparison: TensorComparison, code: str, message: str) -> Finding:
    error, bound = map(brief, comparison.worst())
    return Finding(kind="numeric", code=code, message=message, tensor=comparison.name, error=error, bound=bound)


def known_cause(name: str) -> Explanation:
    """A fault that was shown directly, and not by a search."""
    fault = FAULTS[name]
    return Explanation(faults=[name], text=fault.text, remedy=fault.remedy, residual=None)
