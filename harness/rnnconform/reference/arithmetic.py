"""The operations that the equations are written in: exact, or with the rounding noise of a dtype injected.

Every array has a leading axis of copies. Copy 0 is exact; the others are noisy, and their spread about it is
the noise of this network on this input. docs/tolerance.md gives the reason for each term.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rnnconform.network.activations import Activation
from rnnconform.network.kernels import GENERIC, Arithmetic
from rnnconform.network.precision import FORMATS, Array, rounded
from rnnconform.network.stimulus import Setup

NOISY_COPIES, MOST_COPIES = 3, 12
LEANING = 0.3  # the share of an activation's error that is steady, in a calibrated arithmetic
LARGE_MATRIX, PIECE = 4_000_000, 400_000  # values: too many for a processor's cache, and few enough

Elementwise = Callable[[Array], Array]


class Exact:
    copies = 1

    def product(self, x: Array, matrix: "Matrix") -> Array:
        return matrix.times(rounded(x, matrix.operands) if matrix.operands else x) + matrix.bias

    def activate(self, function: Activation, x: Array) -> Array:
        return function(x)

    def round(self, x: Array) -> Array:
        """The result of one elementwise operation."""
        return x

    def added_to(self, x: Array, terms: int) -> Array:
        """A value that a kernel may add that many terms to, one by one."""
        return x

    def variance(self, x: Array) -> Array:
        """Along the last axis."""
        variance: Array = ((x - x.mean(axis=-1, keepdims=True)) ** 2).mean(axis=-1, keepdims=True)
        return variance

    def standardised(self, x: Array, epsilon: float) -> Array:
        """Along the last axis: a layer normalisation without its scale and bias, and before its last rounding."""
        centred = self.round(x - self.round(x.mean(axis=-1, keepdims=True)))
        standardised: Array = centred / self.round(np.sqrt(self.variance(x) + epsilon))
        return standardised


class Matrix:
    """The right-hand side of a product, (..., inputs, outputs), with the bias that is added to the result."""

    def __init__(self, values: Array, bias: Array | float = 0.0, operands: str | None = None) -> None:
        self.operands = operands  # the format that both sides are first rounded to
        self._stored = rounded(values, operands) if operands else values
        self.bias = bias
        self._mapped: dict[Elementwise, Array] = {}

    @cached_property
    def values(self) -> Array:
        return _widened(self._stored)

    def times(self, x: Array, function: Elementwise = np.asarray) -> Array:
        """function(x) @ function(values). A large matrix is widened piece by piece, which spares memory."""
        x, stored = function(x), self._stored
        if stored.size > LARGE_MATRIX:
            pieces = np.array_split(stored, min(stored.size // PIECE, stored.shape[-1]), axis=-1)
            return np.concatenate([x @ function(_widened(piece)) for piece in pieces], axis=-1)
        if function not in self._mapped:
            self._mapped[function] = function(self.values)
        return x @ self._mapped[function]


class Noisy(Exact):
    """Its amplitudes have room to spare, for kernels that nobody has measured."""

    copies = 1 + NOISY_COPIES
    rounding = 1.0  # the amplitude of one rounding, in steps of the format

    def __init__(self, dtype: str, kernels: Arithmetic = GENERIC) -> None:
        self._kernels = kernels
        held, coarsest = kernels.held_in(dtype), kernels.coarsest(dtype)
        self._format = FORMATS[held]
        # The relative error of a product's operands. Tensor cores may cut them short; a cast rounds them to nearest.
        self._operand_error = 0.0 if coarsest == dtype else FORMATS[coarsest].eps / (2 if coarsest == held else 1)
        self._weight_errors: dict[Matrix, Array] = {}
        self.eps = self._format.eps
        # 16-bit kernels accumulate, and evaluate activations, in float32.
        self.inner_eps = min(self.eps, FORMATS["float32"].eps)
        self.underflow = self.eps * self._format.smallest_normal
        self._random = np.random.Generator(np.random.PCG64(0))
        self._leanings: dict[tuple[int, ...], Array] = {}

    def product(self, x: Array, matrix: Matrix) -> Array:
        result = super().product(x, matrix)
        if self._operand_error:
            result = self._with_operands_rounded(result, x, matrix)
        terms, amplitude = self._summing(x[0], matrix, result[0])
        if self.eps > self.inner_eps:
            amplitude += self.rounding * self.eps * (_size(result[0]) + _size(matrix.bias))
        # Where a real kernel may overflow, nothing that follows can be judged.
        return self._shake(result, np.where(terms.real > self._format.largest / 2, np.nan, amplitude))

    def activate(self, function: Activation, x: Array) -> Array:
        result = function(x)
        amplitude = self._activation_error(function, x[0].real, result[0].real)
        if function.name == "sigmoid":
            # Written as 1 / (1 + exp(-x)), it is zero once the exponential overflows. That matters only in float16.
            amplitude = np.maximum(amplitude, 1 / self._format.largest)
        if np.iscomplexobj(x):
            # A slope is computed from the rounded value, as in 1 - tanh², so its error is absolute too.
            amplitude = amplitude + 1j * self.eps * (np.abs(x[0].imag) + np.abs(result[0].imag))
        if function.name == "thresholded_relu" or np.iscomplexobj(x):
            # At a jump or a kink, a right kernel may be on either side though no noisy copy crossed.
            reach = 8 * np.abs(x.real - x[0].real).max(axis=0) + self.underflow
            gap = _size(function(x[0] + reach) - function(x[0] - reach))
            amplitude = amplitude + np.where(gap.real > 4 * reach, gap, gap - gap.real)
        return self._shake(result, amplitude, steady=True)

    def round(self, x: Array) -> Array:
        size = _size(x[0])
        return self._shake(x, np.where(size.real > self._format.largest / 2, np.nan, self.rounding * self.eps * size))

    def variance(self, x: Array) -> Array:
        # Many kernels take one pass, as mean(x²) - mean(x)², and so err in proportion to those two.
        squares = _size(x[0] ** 2).mean(axis=-1, keepdims=True)
        amplitude = self.inner_eps * (2 + math.sqrt(x.shape[-1]) / 4) * squares
        overflows = squares.real * x.shape[-1] > self._format.largest / 2
        return self.round(self._shake(super().variance(x), np.where(overflows, np.nan, amplitude)))

    def standardised(self, x: Array, epsilon: float) -> Array:
        if not self._kernels.standardises_in:
            return super().standardised(x, epsilon)
        shorter = Noisy(self._kernels.standardises_in)
        return shorter.round(shorter.standardised(shorter.round(x), epsilon))

    def _summing(self, x: Array, matrix: Matrix, result: Array) -> tuple[Array, Array]:
        """How large a partial sum of a product may be, and the amplitude of the error of summing."""
        terms = matrix.times(x, _size) + _size(matrix.bias)
        return terms, self.inner_eps * (terms + math.sqrt(x.shape[-1]) / 8 * _size(result))

    def _activation_error(self, function: Activation, x: Array, y: Array) -> Array:
        # Fast approximations of tanh and sigmoid have an absolute error, however small the value.
        amplitude = np.maximum(self.eps * np.abs(y), self.inner_eps)
        if function.name == "sigmoid":
            amplitude += self.inner_eps * (self._kernels.sigmoid_error - 1)
        if function.name in ("tanh", "scaled_tanh"):
            amplitude += self.inner_eps * (self._tanh_error(x) - 1)
        return amplitude

    def _tanh_error(self, x: Array) -> Array:
        return np.interp(np.abs(x), (2, 5), (self._kernels.tanh_error, self._kernels.saturated_tanh_error))

    def _with_operands_rounded(self, result: Array, x: Array, matrix: Matrix) -> Array:
        if matrix not in self._weight_errors:  # a weight is rounded the same way at every step
            self._weight_errors[matrix] = self._rounding_errors(
                matrix.values[(None,) * (x.ndim - 1 - matrix.values.ndim)]
            )
        shifts = self._rounding_errors(x[0]) @ matrix.values + x[0] @ self._weight_errors[matrix]
        return result + np.concatenate([np.zeros_like(shifts[:1]), shifts])

    def _rounding_errors(self, x: Array) -> Array:
        """For each noisy copy. A derivative is rounded apart from its value, in the products of the backward pass."""
        shape, size = (NOISY_COPIES, *x.shape), self._operand_error
        errors: Array = x.real * self._random.uniform(-size, size, shape)
        return errors + 1j * x.imag * self._random.uniform(-size, size, shape) if np.iscomplexobj(x) else errors

    def _shake(self, x: Array, amplitude: Array, *, steady: bool = False) -> Array:
        shaken = np.empty((self.copies, *x.shape[1:]), x.dtype)
        shaken[:] = x
        shaken[1:] += self._draws(x[0], steady) * (amplitude + self.underflow)
        return shaken

    def _draws(self, x: Array, steady: bool) -> Array:
        """Between -1 and 1, for each noisy copy."""
        draws = self._random.uniform(-1, 1, (NOISY_COPIES, *x.shape))
        if steady:
            # An approximation errs the same way while its input stays near one value, as at a gate that holds a long
            # memory. Such errors add up and do not cancel, so one copy leans the same way at every step.
            draws[0] = self._leanings.setdefault(x.shape, np.sign(draws[0]))
        return draws


class Calibrated(Noisy):
    """Noise of the size that measured kernels have, and which repeats where theirs does. It has no derivatives."""

    rounding = 0.5

    def __init__(self, dtype: str, kernels: Arithmetic, noisy_copies: int) -> None:
        super().__init__(dtype, kernels)
        self.copies = 1 + noisy_copies
        self._dropped_bits = FORMATS["float32"].fraction_bits - self._format.fraction_bits
        self._factors, self._offsets = self._random.integers(2**32, size=(2, noisy_copies, 1), dtype=np.uint32) | 1
        self._slope_errors = np.resize([1, -1], noisy_copies) * self.rounding * self.inner_eps * kernels.tanh_error

    def activate(self, function: Activation, x: Array) -> Array:
        result = super().activate(function, x)
        if function.name == "tanh" and self._kernels.relative_tanh:
            # Near zero it is a line of slightly the wrong slope, the same in every unit and layer.
            near_zero = result[0] * np.maximum(1 - 8 * np.abs(result[0]), 0)
            result[1:] += np.multiply.outer(self._slope_errors, near_zero)
        return result

    def added_to(self, x: Array, terms: int) -> Array:
        if not self._kernels.chained:
            return x
        return self._shake(x, self.rounding * self.inner_eps * math.sqrt(terms) * np.abs(x[0]))

    def _summing(self, x: Array, matrix: Matrix, result: Array) -> tuple[Array, Array]:
        # Each partial sum is rounded. Taken in order, they stray like a random walk about the line to the total.
        count, squares, total = x.shape[-1], matrix.times(x, np.square), result - matrix.bias
        rounded_squares = count / 3 * total**2 + (count / 6 + 1) * squares + result**2 + matrix.bias**2
        largest = np.sqrt(count * squares) + np.abs(matrix.bias)
        return largest, self.rounding * self.inner_eps * np.sqrt(rounded_squares)

    def _activation_error(self, function: Activation, x: Array, y: Array) -> Array:
        size = np.abs(y)
        if function.name == "sigmoid":
            return np.maximum(self._kernels.sigmoid_error * self.inner_eps, self.rounding * self.eps * size)
        if function.name == "tanh":
            error = self.inner_eps * self._tanh_error(x)
            return np.maximum(error * size if self._kernels.relative_tanh else error, self.rounding * self.eps * size)
        return super()._activation_error(function, x, y)

    def _draws(self, x: Array, steady: bool) -> Array:
        # A hash of the value: equal values round alike, so the errors of a settled state or of equal rows add up.
        bits = x.astype(np.float32).view(np.uint32).ravel() >> self._dropped_bits
        hashes = (bits ^ (bits >> 11)) * self._factors + self._offsets
        draws: Array = hashes.view(np.int32).reshape(self.copies - 1, *x.shape) * 2.0**-31
        if steady:
            # An approximation also leans one way over a range of inputs: here, for a unit's every step and row.
            if x.shape not in self._leanings:
                shape = self.copies - 1, *x.shape[:-2], 1, x.shape[-1]
                self._leanings[x.shape] = self._random.uniform(-LEANING, LEANING, shape)
            draws += self._leanings[x.shape]
        return draws


def noisy(setup: Setup) -> Noisy:
    kernels = setup.arithmetic
    if not kernels.calibrated or setup.dtype == "float64" or setup.precision != setup.dtype:
        return Noisy(setup.dtype, kernels.cautious())
    # A small network has few samples of its noise, and there more copies cost next to nothing.
    values = setup.stimulus.batch * max(layer.directions * layer.units for layer in setup.network.layers)
    return Calibrated(setup.dtype, kernels, int(np.clip(512 // max(values, 1), NOISY_COPIES, MOST_COPIES)))


def _widened(x: Array) -> Array:
    return x.astype(np.result_type(x, np.float64), copy=False)


def _size(x: Any) -> Array:
    """An imaginary part is a derivative, and has a size of its own."""
    return np.abs(x.real) + 1j * np.abs(x.imag) if np.iscomplexobj(x) else np.abs(x)
