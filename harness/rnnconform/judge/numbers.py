"""Observed numbers against expected ones."""

from dataclasses import dataclass

import numpy as np

from rnnconform.precision import Array
from rnnconform.reference.expectation import Expectation
from rnnconform.results import Curve, Finding
from rnnconform.stimulus import Tensors

CURVE_POINTS = 32


@dataclass(frozen=True, eq=False)
class Comparison:
    """One tensor, element by element."""

    name: str
    errors: Array  # infinite where the observation is not finite, zero where nothing can be judged
    tolerances: Array

    @property
    def agrees(self) -> bool:
        return not self.bad.any()

    @property
    def bad(self) -> Array:
        return self.errors > self.tolerances

    @property
    def judged(self) -> bool:
        return bool(np.isfinite(self.tolerances).all())

    def worst(self) -> tuple[float, float]:
        """The error that is largest for its tolerance, and that tolerance."""
        if not self.errors.size:
            return 0.0, 0.0
        with np.errstate(all="ignore"):
            at = np.nan_to_num(self.errors / self.tolerances).argmax()
        return float(self.errors.flat[at]), float(self.tolerances.flat[at])


@np.errstate(all="ignore")
def compare(name: str, observed: Array, expected: Array, tolerance: Array) -> Comparison:
    errors = np.nan_to_num(np.abs(observed - expected), nan=np.inf, posinf=np.inf)
    tolerances = np.broadcast_to(tolerance, errors.shape)
    return Comparison(name, np.where(np.isinf(tolerances), 0, errors), tolerances)


def compare_all(observed: Tensors, expectation: Expectation) -> list[Comparison]:
    """Each observed tensor that has the expected shape."""
    return [
        compare(name, observed[name], expected, expectation.tolerances[name])
        for name, expected in expectation.values.items()
        if name in observed and observed[name].shape == expected.shape
    ]


def first_bad(comparison: Comparison) -> tuple[int | None, int]:
    """The first bad step, if the tensor is a sequence, and the first bad row there."""
    at = np.argwhere(comparison.bad.any(axis=-1))[0]
    is_sequence = comparison.name == "output" and len(at) == 2
    return int(at[0]) if is_sequence else None, int(at[-1])


def numeric_findings(comparisons: list[Comparison]) -> list[Finding]:
    """One for each tensor that is off, from the lowest layer up, so that the first says where the error starts."""
    ordered = sorted(comparisons, key=lambda comparison: comparison.name == "output")
    agreeing = [comparison.name for comparison in ordered if comparison.agrees and comparison.judged]
    findings: list[Finding] = []
    for comparison in (comparison for comparison in ordered if not comparison.agrees):
        step, row = first_bad(comparison)
        message = f"{comparison.name} {how_far(comparison)}, first "
        message += f"in row {row}" if step is None else f"at step {step} of row {row}"
        if agreeing and not findings:
            message += f"; {', '.join(agreeing)} agree{'s' * (len(agreeing) == 1)}"
        findings.append(Finding(kind="numeric", message=message, tensor=comparison.name, step=step))
    return findings


def how_far(comparison: Comparison) -> str:
    error, tolerance = comparison.worst()
    return f"is off by {error:.2g} (tolerance {tolerance:.2g})" if np.isfinite(error) else "is NaN or infinite"


def curve(comparison: Comparison) -> Curve:
    """Of a sequence."""
    steps = len(comparison.errors)
    errors, tolerances = (values.reshape(steps, -1) for values in (comparison.errors, comparison.tolerances))
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(errors / tolerances)
    worst = ratios.max(axis=1)
    kept = [int(span[worst[span].argmax()]) for span in np.array_split(np.arange(steps), min(steps, CURVE_POINTS))]
    at = kept, ratios.argmax(axis=1)[kept]
    return Curve(steps=kept, error=list(map(brief, errors[at])), tolerance=list(map(brief, tolerances[at])))


def brief(value: float) -> float | None:
    """As results.json holds it."""
    return float(f"{value:.3g}") if np.isfinite(value) else None
