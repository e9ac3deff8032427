"""Why an observation is wrong: the faults with which the reference reproduces it."""

from dataclasses import dataclass, field

from rnnconform.faults import FAULTS
from rnnconform.judge.numbers import compare_all
from rnnconform.reference.expectation import Expectation, expect
from rnnconform.results import Explanation
from rnnconform.stimulus import Setup, Tensors


@dataclass(frozen=True)
class Diagnosis:
    explanations: list[Explanation] = field(default_factory=list)
    stopped_early: bool = False


def diagnose(setup: Setup, observed: Tensors, expectation: Expectation) -> Diagnosis:
    """`observed` may hold only some of the canonical tensors. `expectation` is that of the setup without a fault."""
    found = []
    for fault in FAULTS.values():
        for variant in fault.variants(setup):
            comparisons = compare_all(observed, expect(variant.apply(setup)))
            if all(comparison.agrees and comparison.judged for comparison in comparisons):
                residual = max(float(comparison.errors.max(initial=0)) for comparison in comparisons)
                found.append(
                    Explanation(faults=[fault.name], text=variant.text, remedy=fault.remedy, residual=residual)
                )
    return Diagnosis(found)
