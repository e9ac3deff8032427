"""An output over a large vocabulary is too much to keep, so it is folded: each value is added into one of a few sums.

The factors are random, so that errors do not cancel, and a sum has as much noise as one of its terms.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import numpy as np

from rnnconform.network.precision import Array
from rnnconform.results.runnable import LayerCall, Runnable

SUMS = 64
_LOWEST = -1e30  # stands for the minus infinity of a masked logit


def factors_for(y: Array, axis: int) -> Array:
    """The noise of probabilities lies in the few large ones, so theirs need not shrink as the terms grow many."""
    width = y.shape[axis]
    random = np.random.default_rng(width)
    factors = random.uniform(0.7, 1.3, width).round(1) * random.choice([-1, 1], width)
    are_probabilities = (y >= 0).all() and np.allclose(y.sum(axis, dtype=np.float64), 1, atol=0.01)
    return (factors if are_probabilities else factors / np.sqrt(width / SUMS)).astype(np.float32)


def folded(y: Array, folds: Sequence[Array]) -> Array:
    """Along the last axis that is as wide as one of the `folds`. With arcsinh, a huge value drowns no other."""
    for axis, factors in _axes(y, folds):
        rows, dtype = np.moveaxis(y, axis, -1), np.promote_types(y.dtype, np.float32)
        sums = np.empty((*rows.shape[:-1], SUMS), dtype)
        terms = np.zeros(len(factors) + -len(factors) % SUMS, dtype)
        for at in np.ndindex(rows.shape[:-1]):  # one row stays in the processor's cache
            terms[: len(factors)] = np.arcsinh(np.maximum(rows[at], _LOWEST, dtype=dtype)) * factors
            sums[at] = terms.reshape(-1, SUMS).sum(0, dtype=np.float64)
        return np.moveaxis(sums, -1, axis)
    return y


def _axes(y: Array, folds: Sequence[Array]) -> Iterator[tuple[int, Array]]:
    axes = reversed(range(y.ndim)) if y.dtype.kind == "f" else ()
    return ((axis, factors) for axis in axes for factors in folds if len(factors) == y.shape[axis])


class FoldedModel(Runnable):
    def __init__(self, model: Runnable, folds: Sequence[Array]) -> None:
        self._model, self._folds = model, folds
        self.interface, self.dtype = model.interface, model.dtype
        self.random, self.masked_layers = model.random, model.masked_layers

    @np.errstate(all="ignore")
    def call(self, inputs: Sequence[Array]) -> list[Array]:
        return [folded(y, self._folds) for y in self._model.call(inputs)]

    def reset(self) -> None:
        self._model.reset()

    def watch(self, inputs: Sequence[Array]) -> dict[str, LayerCall]:
        return self._model.watch(inputs)

    def intermediates(self, inputs: Sequence[Array]) -> list[Array]:
        return self._model.intermediates(inputs)

    def shaken(self, seed: int, size: float) -> AbstractContextManager[bool]:
        return self._model.shaken(seed, size)
