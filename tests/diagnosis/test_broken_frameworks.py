"""Real layers, broken from outside the product, get the right cause from `rnnconform run`."""

import pytest

from commands import Project

pytest.importorskip("torch")

# The number of units picks the way in which a layer is broken.
TORCH = """
import torch

def breaking(forward):
    def broken(self, x, state=None):
        kept = {name: value.clone() for name, value in self.state_dict().items()}
        for name, value in self.state_dict().items():
            if self.hidden_size in (7, 12) and "bias_hh" in name:
                value.zero_()
            if self.hidden_size in (8, 12):
                value.copy_(value.half())
        output, final = forward(self, x, None if self.hidden_size == 9 else state)
        self.load_state_dict(kept)
        if self.hidden_size == 10:
            output = output * 1.0001
        if self.hidden_size == 11:
            output[:, 256:] += 1e-4
        return output, final
    return broken

for module in torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN:
    module.forward = breaking(module.forward)
"""
KERAS = """
import keras, numpy

def set_weights(self, weights, original=keras.layers.Layer.set_weights):
    original(self, [array.astype(numpy.float16).astype(array.dtype) for array in weights])

keras.layers.Layer.set_weights = set_weights
"""
CELLS = ("lstm", "gru", "rnn")


@pytest.fixture(scope="module")
def torch_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("torch"))
    project.sabotage(TORCH)
    project.cases(
        "name: a, layers: 2, direction: bidirectional, initial_state: random, "
        "matrix: {cell: [lstm, gru, rnn], units: [6, 7, 8, 9, 10, 12]}",
        "name: late, cell: lstm, units: 11, steps: 300",
    )
    return project.run("my.rnn.yaml", "-t", "torch", "-j", 1)


def result_of(outcome, cell, units):
    return outcome.results[f"a[cell:{cell}][units:{units}]", "torch"]


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(
    ("units", "causes"),
    [
        (7, ["second_bias_dropped"]),
        (8, ["weights_rounded_to_float16"]),
        (9, ["initial_state_ignored"]),
        (10, []),
        (12, ["second_bias_dropped", "weights_rounded_to_float16"]),
    ],
)
def test_the_cause_is_named_and_no_other(torch_run, cell, units, causes):
    result = result_of(torch_run, cell, units)
    assert result["verdict"] == "diverges"
    assert result["findings"][0]["causes"] == causes


@pytest.mark.parametrize("cell", CELLS)
def test_an_untouched_layer_passes(torch_run, cell):
    assert result_of(torch_run, cell, 6)["verdict"] == "pass"


def test_a_small_late_error_has_its_step_and_no_cause(torch_run):
    finding = torch_run.results["late", "torch"]["findings"][0]
    assert (finding["tensor"], finding["step"], finding["causes"]) == ("output", 256, [])


def test_the_terminal_gives_the_cause(torch_run):
    assert torch_run.status == 1
    assert "the second (recurrent) bias is dropped" in torch_run.text


@pytest.mark.slow
def test_keras_rounds_the_sum_of_the_biases(tmp_path):
    pytest.importorskip("keras")
    project = Project(tmp_path)
    project.sabotage(KERAS)
    project.cases("name: a, layers: 2, head: {units: 3}, matrix: {cell: [lstm, gru]}")
    results = project.run("my.rnn.yaml", "-t", "keras", "-j", 1).results
    assert [result["findings"][0]["causes"] for result in results.values()] == [["weights_rounded_to_float16"]] * 2
