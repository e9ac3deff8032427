"""What is computed in pieces, to spare memory, comes out as it would whole."""

import numpy as np
import pytest

from rnnconform.judge.models.recorded.folding import SUMS, folded
from rnnconform.reference.arithmetic import LARGE_MATRIX, Matrix


@pytest.mark.parametrize("function", [np.asarray, np.abs, np.square])
@pytest.mark.parametrize("outputs", [3, 1001])
def test_a_large_matrix_multiplies_in_float64(function, outputs):
    random, inputs = np.random.default_rng(0), LARGE_MATRIX // (2 * outputs) + 1
    values = random.random((2, outputs, inputs), np.float32).swapaxes(1, 2) - np.float32(0.4)
    x = random.random((1, 2, 2, inputs), np.float32) - np.float32(0.4)
    expected = function(x.astype(np.float64)) @ function(values.astype(np.float64))
    np.testing.assert_allclose(Matrix(values).times(x.astype(np.float64), function), expected, rtol=1e-11, atol=1e-11)


def test_each_value_of_a_wide_axis_joins_one_sum():
    random, width = np.random.default_rng(0), 3 * SUMS + 5
    y, factors = random.standard_normal((2, width, 3)), random.standard_normal(width)
    terms = np.arcsinh(y) * factors[:, None]
    expected = np.stack([terms[:, at::SUMS].sum(axis=1) for at in range(SUMS)], axis=1)
    np.testing.assert_allclose(folded(y, [factors]), expected, atol=1e-12)
