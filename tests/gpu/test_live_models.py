"""A user's model is called with a GPU's reduced precision off, which a CPU shows in the switches that it meets."""

import subprocess
import sys

import pytest
import torch
from torch import nn

from rnnconform import assert_equivalent
from rnnconform.runner.worker import environment_for

KERAS_MODEL = """
import {backend}, keras, numpy
from rnnconform.backends.keras.running import KerasRunnable

seen = set()

class Noting(keras.layers.Layer):
    def call(self, x):
        seen.add({switch})
        return x

model = keras.Sequential([keras.Input((3, 2), 1), keras.layers.SimpleRNN(2), Noting()])
seen.clear()
KerasRunnable(model).call([numpy.ones((1, 3, 2))])
print(*seen, {switch})
"""


def test_a_module_is_called_without_cudnn_which_is_then_put_back():
    seen = set()

    class Noting(nn.Module):
        def __init__(self):
            super().__init__()
            self.gru = nn.GRU(2, 3)

        def forward(self, x):
            seen.add(torch.backends.cudnn.enabled)
            return self.gru(x)[0]

    model = Noting()
    assert_equivalent(model, model)
    assert seen == {False}
    assert torch.backends.cudnn.enabled


@pytest.mark.parametrize(
    ("backend", "switch", "during_and_after"),
    [
        ("torch", "torch.backends.cudnn.enabled", "False True"),
        ("jax", "jax.config.jax_default_matmul_precision", "highest None"),
    ],
)
def test_a_keras_model_is_called_in_full_precision(backend, switch, during_and_after):
    environment = environment_for(None, "cpu") | {"KERAS_BACKEND": backend}
    source = KERAS_MODEL.format(backend=backend, switch=switch)
    assert (
        subprocess.check_output([sys.executable, "-c", source], env=environment, text=True).strip() == during_and_after
    )
