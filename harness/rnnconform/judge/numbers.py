"""Observed numbers against expected ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rnnconform.network.precision import Array
from rnnconform.network.stimulus import Tensors
from rnnconform.reference.expectation import Expectation
from rnnconform.results.findings import Curve, Finding, Kind, Stage, tensor_title

CURVE_POINTS = 32


@dataclass(frozen=True, eq=False)
class TensorComparison:
    """One tensor, element by element."""

    name: str
    errors: Array  # infinite where the observation is not finite, zero where nothing can be judged
    tolerances: Array
    rms_tolerance: float = np.inf

    @property
    def agrees(self) -> bool:
        return not self.bad.any()

    @cached_property
    def bad(self) -> Array:
        return self.errors > (self.rms_tolerance if self.only_on_average else self.tolerances)

    @cached_property
    def rms(self) -> float:
        """Over the elements that can be judged."""
        return float(np.sqrt(np.vdot(self.errors, self.errors) / max(np.isfinite(self.tolerances).sum(), 1)))

    @cached_property
    def only_on_average(self) -> bool:
        """No element is past its tolerance, but together they are further off than rounding takes them."""
        return not (self.errors > self.tolerances).any() and self.rms > self.rms_tolerance

    @property
    def judged(self) -> bool:
        return bool(np.isfinite(self.tolerances).all())

    @property
    def is_sequence(self) -> bool:
        return self.name == "output" and self.errors.ndim == 3

    def but_for(self, elements: Array) -> "TensorComparison":
        return replace(self, errors=np.where(elements, 0, self.errors))

    def states_of(self, rows: Array) -> Array:
        """The elements that hold the final state of these rows: none of a sequence."""
        return rows[:, None] & (not self.is_sequence)

    def worst(self) -> tuple[float, float]:
        """An error and its tolerance."""
        if not self.errors.size:
            return 0.0, 0.0
        if self.only_on_average:
            return self.rms, self.rms_tolerance
        at = _worst_at(self.errors, self.tolerances)
        return float(self.errors[at]), float(self.tolerances[at])


@np.errstate(all="ignore")
def _worst_at(errors: Array, tolerances: Array) -> tuple[np.intp, ...]:
    """Where the largest error past its tolerance is; if none is past, where one that was judged comes nearest."""
    if (past := errors > tolerances).any():
        ranks = np.where(past, errors, -1)
    else:
        ranks = np.where(np.isinf(tolerances), -1, np.nan_to_num(errors / tolerances))
    return np.unravel_index(ranks.argmax(), ranks.shape)


@np.errstate(all="ignore")
def compare(
    name: str, observed: Array, expected: Array, tolerance: Array, rms_tolerance: float = np.inf
) -> TensorComparison:
    errors = np.nan_to_num(np.abs(observed - expected), nan=np.inf, posinf=np.inf)
    tolerances = np.broadcast_to(tolerance, errors.shape)
    return TensorComparison(name, np.where(np.isinf(tolerances), 0, errors), tolerances, rms_tolerance)


def compare_all(observed: Tensors, expectation: Expectation) -> list[TensorComparison]:
    """Each observed tensor that has the expected shape."""
    rms_tolerances = expectation.rms_tolerances
    return [
        compare(name, observed[name], expected, expectation.tolerances[name], rms_tolerances.get(name, np.inf))
        for name, expected in expectation.values.items()
        if name in observed and observed[name].shape == expected.shape
    ]


def first_bad(comparison: TensorComparison) -> tuple[int | None, int]:
    """The first bad step, if the tensor is a sequence, and the first bad row there."""
    at = np.argwhere(comparison.bad.any(axis=-1))[0]
    return int(at[0]) if comparison.is_sequence else None, int(at[-1])


def numeric_findings(comparisons: list[TensorComparison], without_steps: Array | None = None) -> list[Finding]:
    """For each tensor that is off, from the lowest layer up, so that the first says where the error starts.

    No fault reproduces a stray NaN, or the unwritten memory that comes back as the state of a row `without_steps`.
    Those elements get findings of their own, with a stage as errors have, which speak for no other element.
    """
    ordered = sorted(comparisons, key=lambda comparison: comparison.name == "output")
    findings = []
    for comparison in (comparison for comparison in ordered if not comparison.agrees):
        if without_steps is not None and comparison.but_for(comparison.states_of(without_steps)).agrees:
            findings.append(_numeric(comparison, "state-without-steps", "run", "after no steps, "))
            continue
        not_finite = np.isinf(comparison.errors)
        if not_finite.any():
            findings.append(_numeric(comparison.but_for(~not_finite), "not-finite", "run"))
        if not (rest := comparison.but_for(not_finite)).agrees:
            findings.append(_numeric(rest, "wrong-values"))
    if findings and (agreeing := [tensor_title(one.name) for one in ordered if one.agrees and one.judged]):
        findings[0].message += f"; {', '.join(agreeing)} {'agrees' if len(agreeing) == 1 else 'agree'}"
    return findings


def _numeric(comparison: TensorComparison, code: str, stage: Stage | None = None, when: str = "") -> Finding:
    step, row = first_bad(comparison)
    where = f"in row {row}" if step is None else f"at step {step} of row {row}"
    message = f"{when}{tensor_title(comparison.name)} {how_far(comparison)}, first {where}"
    return replace(finding_about(comparison, "numeric", code, message), stage=stage)


def finding_about(comparison: TensorComparison, kind: Kind, code: str, message: str) -> Finding:
    step, row = first_bad(comparison)
    error, bound = map(brief, comparison.worst())
    return Finding(
        kind=kind,
        code=code,
        message=message,
        tensor=comparison.name,
        step=step,
        row=row,
        error=error,
        bound=bound,
        on_average=comparison.only_on_average,
        curve=None if comparison.only_on_average else curve(comparison),
    )


def how_far(comparison: TensorComparison) -> str:
    error, tolerance = comparison.worst()
    how = " in root mean square" if comparison.only_on_average else ""
    return f"is off by {error:.2g}{how} (tolerance {tolerance:.2g})" if np.isfinite(error) else "is NaN or infinite"


def curve(comparison: TensorComparison) -> Curve:
    """Along the steps of a sequence, or else along the rows. It has the point that `worst` gives."""
    axis = 0 if comparison.is_sequence else -2
    errors, tolerances = (np.moveaxis(values, axis, 0) for values in (comparison.errors, comparison.tolerances))
    points = []
    for span in np.array_split(np.arange(len(errors)), min(len(errors), CURVE_POINTS)):
        within = slice(span[0], span[-1] + 1)
        at = _worst_at(errors[within], tolerances[within])
        points.append((int(span[at[0]]), errors[within][at], tolerances[within][at]))
    return Curve(
        along="steps" if comparison.is_sequence else "rows",
        steps=[step for step, _, _ in points],
        error=[brief(error) for _, error, _ in points],
        tolerance=[brief(tolerance) for _, _, tolerance in points],
        over=[step for step, error, tolerance in points if error > tolerance],
    )


def brief(value: float) -> float | None:
    """As results.json holds it: with the two digits that messages give, so that a report shows one figure."""
    return float(f"{value:.2g}") if np.isfinite(value) else None
