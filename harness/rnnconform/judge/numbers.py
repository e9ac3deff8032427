"""Observed numbers against expected ones."""

from dataclasses import dataclass

import numpy as np

from rnnconform.precision import Array
from rnnconform.reference.expectation import Expectation
from rnnconform.stimulus import Tensors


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


