"""Conversions, checked by the real frameworks."""

from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import onnx
import pytest
import torch
from onnx import helper
from torch import nn

from models.by_hand import (
    FEATURES,
    UNITS,
    X,
    model_of,
    module,
    onnx_port,
    onnx_weights,
    run_onnx,
    run_torch,
    saved,
    tensors,
    value,
    written,
)
from rnnconform.backends.onnx import graph_source
from rnnconform.models import conversion
from rnnconform.models.loading import load

pytestmark = pytest.mark.filterwarnings("ignore")


def as_advised(answer):
    """The model that the printed lines make."""
    scope = {"torch": torch}
    exec("\n".join(line.strip() for line in answer.out.splitlines() if line.startswith("  model")), scope)
    return scope["model"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        pytest.param("LSTM", {}, marks=pytest.mark.slow),
        pytest.param("GRU", {}, marks=pytest.mark.slow),
        ("RNN", {"nonlinearity": "relu", "bias": False, "bidirectional": False}),
    ],
)
def test_pytorch_to_keras_to_onnx_and_back_keeps_the_function(command, kind, options):
    source = module(kind, **options)
    expected, told = run_torch(source), ["--assume", "activation=relu"] * (kind == "RNN")
    assert command("convert", saved(source), "m.keras", *told).status == 0
    np.testing.assert_allclose(keras.models.load_model("m.keras", safe_mode=True)(X), expected, atol=1e-5)
    assert command("convert", "m.keras", "m.onnx").status == 0
    np.testing.assert_allclose(run_onnx("m.onnx", X)[0], expected, atol=1e-5)
    np.testing.assert_allclose(run_onnx("m.onnx", X[:1, :4])[0], run_torch(source, X[:1, :4]), atol=1e-5)
    onnx.checker.check_model("m.onnx", full_check=True)
    assert [node.op_type for node in onnx.load("m.onnx").graph.node].count(kind) == 2
    answer = command("convert", "m.onnx", "back.pt")
    plain = module(kind, seed=1, **options)
    plain.load_state_dict(torch.load("back.pt"))
    for model in (plain, as_advised(answer)):
        np.testing.assert_allclose(run_torch(model), expected, atol=1e-5)
    assert command("compare", "back.pt", "m.onnx").status == 0


def test_states_for_streaming(command):
    source = module(bidirectional=False)
    assert command("convert", saved(source), "m.onnx", "--states").status == 0
    states, outputs = [np.zeros((1, 2, UNITS), "float32")] * 4, []
    for chunk in np.split(X, 3, axis=1):
        output, *states = run_onnx("m.onnx", chunk, *states)
        outputs.append(output)
    np.testing.assert_allclose(np.concatenate(outputs, axis=1), run_torch(source), atol=1e-5)


def test_the_user_chooses_among_stacks_and_hears_what_was_left_out(command):
    parts = {"low": module(), "high": nn.GRU(2 * UNITS, 3, batch_first=True), "head": nn.Linear(3, 2)}
    answer = command("convert", saved(nn.ModuleDict(parts)), "m.onnx")
    assert (answer.status, "1. low" in answer.err, "2. high" in answer.err) == (2, True, True)
    assert (
        "left out: low.l0, low.l1, head.weight, head.bias"
        in command("convert", "model.pt", "a.onnx", "--stack", "2").out
    )
    assert "do not fit" in command("convert", "model.pt", "m.onnx", "--stack", "high", "--stack", "low").err

    low, high = as_advised(command("convert", "model.pt", "both.pt", "--stack", "low", "--stack", "high"))
    expected = run_torch(parts["high"], run_torch(parts["low"]))
    np.testing.assert_array_equal(run_torch(high, run_torch(low)), expected)
    assert command("convert", "both.pt", "m.onnx").status == 0
    np.testing.assert_allclose(run_onnx("m.onnx", X)[0], expected, atol=1e-5)


def test_nodes_that_only_seem_to_be_a_stack_are_not_joined(command):
    assert "several separate stacks" in command("convert", written(onnx_port(module(), glue=(0, 2, 3, 1))), "m.pt").err


@pytest.mark.parametrize(
    ("make", "destination", "reason"),
    [
        (lambda: written(onnx_port(module("GRU"), linear_before_reset=0)), "m.pt", "reset gate"),
        (lambda: written(onnx_port(module(bidirectional=False), direction="reverse")), "m.pt", "backwards"),
        (lambda: written(onnx_port(module(), activations=["HardSigmoid", "Tanh", "Tanh"] * 2)), "m.pt", "activations"),
        (lambda: written(onnx_port(module(), clip=1.0)), "m.keras", "clip"),
        (lambda: saved(module(proj_size=2)), "m.onnx", "projection"),
        (lambda: saved(module().double()), "m.onnx", "--float32"),
        (lambda: saved(nn.Linear(FEATURES, 2)), "m.onnx", "no recurrent layer"),
        (lambda: saved(module()), "m.tflite", ".onnx"),
        (lambda: saved(module()), "absent/m.onnx", "folder"),
    ],
)
def test_what_cannot_be_expressed_is_refused(command, tmp_path, make, destination, reason):
    answer = command("convert", source := make(), destination)
    assert (answer.status, reason in answer.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == [source]


def test_other_dtypes_and_projections(command):
    assert command("convert", saved(module().half()), "half.onnx").status == 0
    np.testing.assert_allclose(run_onnx("half.onnx", X)[0], run_torch(module().half().float()), atol=1e-5)
    assert command("convert", saved(module().double()), "narrow.onnx", "--float32").status == 0
    source = module(proj_size=2).double()
    model = as_advised(command("convert", saved(source), "wide.pt"))
    np.testing.assert_array_equal(run_torch(model, X.astype(float)), run_torch(source, X.astype(float)))


def test_nothing_is_overwritten_unless_told(command, tmp_path):
    (tmp_path / "m.onnx").write_text("mine")
    assert command("convert", saved(module()), "m.onnx").status == 2
    assert (tmp_path / "m.onnx").read_text() == "mine"
    assert command("convert", "model.pt", "m.onnx", "--force").status == 0
    onnx.checker.check_model("m.onnx")


def test_a_wrong_result_is_not_put_in_place(command, tmp_path, monkeypatch):
    monkeypatch.setattr(graph_source.GraphSource, "_transposed", lambda self, name, have, want: name)
    (tmp_path / "m.onnx").write_text("mine")
    answer = command("convert", saved(module(bidirectional=False)), "m.onnx", "--force")
    assert (answer.status, "was not written" in answer.err) == (1, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "model.pt"]
    assert (tmp_path / "m.onnx").read_text() == "mine"


class Joined(nn.Module):
    """Two bidirectional layers, what is done to the output of each, and a head."""

    def __init__(self, between=None, after=None, start=None):
        super().__init__()
        torch.manual_seed(0)
        self.between, self.after, self.start = between or nn.Identity(), after or nn.Identity(), start
        self.low = nn.GRU(FEATURES, UNITS, bidirectional=True, batch_first=True)
        self.high = nn.GRU(2 * UNITS, UNITS, bidirectional=True, batch_first=True)

    def stack(self, x):
        start = None if self.start is None else self.start.expand(2, x.shape[0], UNITS).contiguous()
        return self.after(self.high(self.between(self.low(x, start)[0]))[0])

    def forward(self, x):
        return self.stack(x).softmax(-1)


def exported(model, **options):
    options = options or {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "batch", 1: "steps"}}}
    torch.onnx.export(model.eval(), (torch.tensor(X),), "source.onnx", verbose=False, **options)
    return "source.onnx"


def swapped(y):
    return torch.cat([y[..., UNITS:], y[..., :UNITS]], -1)


@pytest.mark.parametrize(
    ("after", "options"),
    [
        (None, {}),
        (None, {"dynamo": True}),  # with its sizes written into the reshapes
        (lambda y: y[..., :UNITS] + y[..., UNITS:], {}),
        (lambda y: y[..., :UNITS] * y[..., UNITS:], {}),
        (lambda y: y.unflatten(-1, (2, UNITS)).mean(2), {}),
    ],
)
def test_the_merge_before_a_head_is_taken_from_the_graph(command, after, options):
    model = Joined(after=after)
    answer = command("convert", exported(model, **options), "m.onnx")
    assert (answer.status, "verified" in answer.out, "assumed" in answer.out) == (0, True, False)
    assert "not checked" not in answer.out
    x = X[:1, :5]
    np.testing.assert_allclose(run_onnx("m.onnx", x)[0], model.stack(torch.tensor(x)).detach(), atol=1e-5)


def two_nodes(order):
    """A node for each direction, joined in this order, and then squashed."""
    nodes, constants = [], tensors(axis=[1])
    for side, direction in enumerate(("forward", "reverse")):
        weights = zip("WRB", onnx_weights(module(), 0), strict=True)
        arrays = {f"{letter}{side}": array[side : side + 1] for letter, array in weights}
        constants += tensors(**arrays)
        nodes.append(helper.make_node("LSTM", ["x", *arrays], [f"y{side}"], hidden_size=UNITS, direction=direction))
        nodes.append(helper.make_node("Squeeze", [f"y{side}", "axis"], [direction]))
    nodes += [helper.make_node("Concat", order, ["both"], axis=2), helper.make_node("Sigmoid", ["both"], ["y"])]
    return written(model_of(nodes, [value("x", ["steps", 1, FEATURES])], [value("y", None)], constants))


def test_a_node_for_each_direction(command):
    assert command("convert", two_nodes(["forward", "reverse"]), "m.onnx").status == 0
    np.testing.assert_allclose(run_onnx("m.onnx", X)[0], run_torch(module(num_layers=1)), atol=1e-5)


@pytest.mark.parametrize(
    ("make", "stacks", "cause"),
    [
        (lambda: two_nodes(["reverse", "forward"]), "", "backward half first"),
        (lambda: exported(Joined(after=swapped)), "", "backward half first"),
        (lambda: exported(Joined(between=swapped)), "12", "backward half first"),
        (lambda: written(onnx_port(module(num_layers=1), glue=(0, 2, 3, 1))), "", "joins its directions by none"),
        (lambda: exported(Joined(between=torch.relu)), "12", "unchanged"),
        # Ordinary inputs do not reach this bound.
        (lambda: exported(Joined(between=lambda y: y.clamp(-0.99, 0.99))), "", "unchanged"),
        (lambda: exported(Joined(start=torch.full((2, 1, UNITS), 0.5))), "", "stored state"),
    ],
)
def test_what_the_graph_does_and_the_result_would_not_is_refused(command, tmp_path, make, stacks, cause):
    answer = command("convert", make(), "m.onnx", *(f"--stack={number}" for number in stacks))
    assert (answer.status, cause in answer.err) == (2, True)
    assert not (tmp_path / "m.onnx").exists()


def test_a_stored_state_can_be_given_to_a_result_that_takes_states(command):
    model = Joined(start=torch.full((2, 1, UNITS), 0.5))
    assert command("convert", exported(model), "m.onnx", "--states").status == 0
    start = np.full((2, len(X), UNITS), 0.5, "float32")
    np.testing.assert_allclose(
        run_onnx("m.onnx", X, start, 0 * start)[0], model.stack(torch.tensor(X)).detach(), atol=1e-5
    )


def test_the_published_model_that_joins_its_backward_half_first(command, published):
    answer = command("convert", published / "cntk" / "lstm.onnx", "m.onnx")
    assert (answer.status, "backward half first" in answer.err) == (2, True)


def test_a_layer_that_goes_backwards_is_written_in_time_order(command):
    source = keras.Sequential(
        [keras.Input((None, FEATURES)), keras.layers.GRU(UNITS, go_backwards=True, return_sequences=True)]
    )
    source.save("source.keras")
    answer = command("convert", "source.keras", "m.onnx")
    assert (answer.status, "verified" in answer.out, "in time order" in answer.out) == (0, True, True)
    np.testing.assert_allclose(run_onnx("m.onnx", X)[0], np.asarray(source(X))[:, ::-1], atol=1e-5)


def test_a_source_that_cannot_run_is_not_called_verified(command):
    source = keras.Sequential([keras.Input((None, FEATURES)), keras.layers.LSTM(UNITS, return_sequences=True)])
    source.save_weights("source.weights.h5")
    answer = command("convert", "source.weights.h5", "m.onnx")
    assert (answer.status, "weights as read" in answer.out, "verified" in answer.out) == (0, True, False)
    np.testing.assert_allclose(run_onnx("m.onnx", X)[0], source(X), atol=1e-5)


@pytest.mark.parametrize("kind", ["pt", "onnx", "keras"])
def test_a_source_that_is_misread_fails_against_its_own_framework(command, tmp_path, monkeypatch, kind):
    """The reference would agree with the result, since both are made from what was read."""
    source = saved(module())
    if kind != "pt":
        assert command("convert", source, f"source.{kind}").status == 0
        source = f"source.{kind}"

    def misreading(model, **options):
        read = load(model, **options)
        if model != Path(source):
            return read
        return replace(read, layers=tuple(replace(one, layer=one.layer.map(lambda w: 1.01 * w)) for one in read))

    monkeypatch.setattr(conversion, "load", misreading)
    answer = command("convert", source, "m.onnx")
    assert (answer.status, (tmp_path / "m.onnx").exists()) == (1, False)
