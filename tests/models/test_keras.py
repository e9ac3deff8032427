"""Keras' files, against what Keras itself computes."""

import json
import zipfile

import h5py
import keras
import numpy as np
import pytest
from keras import layers

import rnnconform
from models.by_hand import FEATURES, X, run_onnx
from rnnconform.models.loading import load

pytestmark = pytest.mark.filterwarnings("ignore")


def randomised(model, seed=0):
    random = np.random.default_rng(seed)
    model.set_weights([random.normal(0, 0.4, weight.shape) for weight in model.get_weights()])
    return model


def sequential(*stack):
    return randomised(keras.Sequential([keras.Input((None, FEATURES)), *stack]))


@pytest.fixture(scope="module")
def of_every_kind():
    x = keras.Input((None, FEATURES))
    backward = layers.LSTM(4, return_sequences=True, go_backwards=True)
    y = layers.Bidirectional(layers.LSTM(4, return_sequences=True), "sum", backward_layer=backward, name="both")(x)
    inner = [
        keras.Input((None, 4)),
        layers.GRU(5, return_sequences=True, reset_after=False, name="old"),
        layers.Dense(4),
    ]
    y = keras.Sequential(inner, name="inner")(y)
    y = layers.RNN([layers.LSTMCell(3), layers.GRUCell(2)], return_sequences=True, name="cells")(y)
    y = layers.SimpleRNN(6, "relu", return_sequences=True, name="simple")(layers.Dropout(0.5)(y))
    return randomised(keras.Model(x, layers.LSTM(6, use_bias=False, go_backwards=True, name="top")(y)))


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_whole_models(command, of_every_kind, name):
    of_every_kind.save(name)
    listed = command("inspect", name, "--json").json
    fields = ("name", "cell", "units", "direction", "follows")
    assert [tuple(one[field] for field in fields) for one in listed["layers"]] == [
        ("both", "lstm", 4, "bidirectional", None),
        ("inner/old", "gru", 5, "forward", None),
        ("cells.l0", "lstm", 3, "forward", None),
        ("cells.l1", "gru", 2, "forward", "cells.l0"),
        ("simple", "rnn", 6, "forward", "cells.l1"),
        ("top", "lstm", 6, "reverse", "simple"),
    ]
    assert listed["assumptions"] == []
    stored = sum(one["params"]["stored"] for one in listed["layers"])
    assert stored + 24 == of_every_kind.count_params()
    # The live layers are run by Keras against the reference, and the file's must equal them.
    comparison = rnnconform.assert_equivalent(rnnconform.read(name), of_every_kind, recurrent_only=True)
    assert all("behaviour" in check.compared for check in comparison.checks)


def test_weights_alone_say_what_was_assumed(command):
    model = sequential(layers.Bidirectional(layers.GRU(3, return_sequences=True)), layers.LSTM(2), layers.Dense(2))
    model.save_weights("m.weights.h5")
    assumed = " ".join(command("inspect", "m.weights.h5", "--json").json["assumptions"])
    assert all(words in assumed for words in ("tanh", "sigmoid", "forwards", "concatenated"))
    rnnconform.assert_equivalent("m.weights.h5", model, recurrent_only=True)


@pytest.mark.slow
def test_a_stack_converts_to_what_keras_computes(command):
    stack = [
        layers.Bidirectional(layers.LSTM(4, return_sequences=True, recurrent_activation="hard_sigmoid"), "mul"),
        layers.Dropout(0.5),
        layers.GRU(3, "softsign", reset_after=False, return_sequences=True),
        layers.SimpleRNN(2, None, return_sequences=True),
    ]
    (model := sequential(*stack)).save("m.keras")
    assert command("convert", "m.keras", "m.onnx").status == 0
    np.testing.assert_allclose(run_onnx("m.onnx", X)[0], model(X), atol=1e-5)
    assert command("compare", "m.keras", "m.onnx", "--json").json["end_to_end"]["verdict"] == "pass"
    assert command("convert", "m.onnx", "back.keras").status == 0
    np.testing.assert_allclose(keras.models.load_model("back.keras")(X), model(X), atol=1e-5)


def test_go_backwards_converts_to_time_order(command):
    (model := sequential(layers.GRU(3, go_backwards=True, return_sequences=True))).save("m.keras")
    assert "time order" in command("convert", "m.keras", "m.onnx").out
    np.testing.assert_allclose(run_onnx("m.onnx", X)[0], np.array(model(X))[:, ::-1], atol=1e-5)
    answer = command("compare", "m.keras", "m.onnx", "--json")
    assert (answer.status, answer.json["findings"][0]["place"]) == (1, "after")  # Keras returns the steps reversed
    assert command("compare", "m.keras", "m.onnx", "--recurrent-only").status == 0
    assert command("convert", "m.onnx", "back.keras").status == 0
    np.testing.assert_allclose(keras.models.load_model("back.keras")(X), run_onnx("m.onnx", X)[0], atol=1e-5)


def test_layers_above_go_backwards_read_reversed_time_and_are_another_stack(command):
    sequential(layers.GRU(3, go_backwards=True, return_sequences=True), layers.GRU(2)).save("m.keras")
    assert "several separate stacks" in command("convert", "m.keras", "m.onnx").err


def test_keras_own_export_is_judged_though_it_has_a_loop(command):
    def build(seed):
        x = keras.Input((None, FEATURES))
        return randomised(
            keras.Model(x, layers.Dense(2)(layers.GRU(3)(layers.LSTM(4, return_sequences=True)(x)))), seed
        )

    (model := build(0)).save("m.keras")
    model(X)
    model.export(
        "m.onnx",
        "onnx",
        verbose=False,
        input_signature=[keras.InputSpec(shape=(None, None, FEATURES), dtype="float32")],
    )
    assert command("compare", "m.keras", "m.onnx").status == 0
    model.layers[2].set_weights(build(1).layers[2].get_weights())
    model.save("m.keras")
    assert command("compare", "m.keras", "m.onnx").status == 1


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_lambda_is_never_run(command, tmp_path, name):
    marker = str(tmp_path / "ran")
    spy = layers.Lambda(lambda x, path=marker: open(path, "w").close() or x, output_shape=lambda shape: shape)  # noqa: PTH123
    sequential(layers.LSTM(2), spy).save(name)
    (tmp_path / "ran").unlink(missing_ok=True)
    answer = command("compare", name, name)
    assert (answer.status, "--trust would settle it" in answer.out) == (3, True)
    assert command("compare", name, name, "--recurrent-only").status == 0
    assert not (tmp_path / "ran").exists()


def test_an_unknown_activation_or_cell_is_not_compared(command):
    class Mine(layers.LSTMCell):
        def call(self, inputs, states, training=False):
            return super().call(2 * inputs, states, training)

    model = sequential(layers.LSTM(2, "gelu", return_sequences=True), layers.RNN(Mine(2)))
    assert len(rnnconform.read(model).unread) == 2
    model.save("m.keras")
    assert len(command("inspect", "m.keras", "--json").json["unread"]) == 2
    assert command("compare", "m.keras", "m.keras").status == 3


def test_hard_sigmoid_means_what_the_keras_that_saved_it_meant(command):
    sequential(layers.LSTM(2, recurrent_activation="hard_sigmoid", return_sequences=True)).save("new.keras")
    with zipfile.ZipFile("new.keras") as new, zipfile.ZipFile("old.keras", "w") as old:
        for name in new.namelist():
            old.writestr(name, json.dumps({"keras_version": "2.15.0"}) if name == "metadata.json" else new.read(name))
    assert [rnnconform.read(name)[0].layer.gate_activation.alpha for name in ("old.keras", "new.keras")] == [0.2, 1 / 6]
    assert command("compare", "old.keras", "new.keras").status == 1
    assert "custom object" in command("convert", "old.keras", "port.keras").err


def test_the_config_of_keras_2_with_time_major(command):
    stack = layers.Bidirectional(layers.LSTM(2, return_sequences=True), name="a"), layers.GRU(2, name="b")
    (model := sequential(*stack)).save("m.h5")
    lstm = {"class_name": "LSTM", "config": {"name": "lstm", "return_sequences": True, "time_major": True}}
    specs = [
        {"class_name": "InputLayer", "config": {"name": "x"}, "inbound_nodes": []},
        {"class_name": "Bidirectional", "config": {"name": "a", "layer": lstm, "merge_mode": "concat"}},
        {"class_name": "GRU", "config": {"name": "b", "time_major": True}, "inbound_nodes": [[["a", 0, 0, {}]]]},
    ]
    with h5py.File("m.h5", "a") as file:
        file.attrs.update(
            keras_version="2.4.0", model_config=json.dumps({"class_name": "Model", "config": {"layers": specs}})
        )
    assert [one["follows"] for one in command("inspect", "m.h5", "--json").json["layers"]] == [None, "a"]
    rnnconform.assert_equivalent("m.h5", model, recurrent_only=True)


def save_as_earlier_keras(version, model, weights):
    with h5py.File("m.h5", "w") as file:
        file.attrs.update(keras_version=version, model_config=json.dumps(model))
        file.create_group("model_weights").attrs["layer_names"] = list(weights)
        for layer, variables in weights.items():
            (group := file["model_weights"].create_group(layer)).attrs["weight_names"] = list(variables)
            group.update(variables)


def lstm_by_hand(x, kernel, recurrent, bias, mask=True):
    """Time-major, with Keras 2's hard sigmoid."""
    h = c = np.zeros((x.shape[1], len(recurrent)))
    for step, real in zip(x, np.broadcast_to(mask, (*x.shape[:2], 1)), strict=True):
        i, f, g, o = np.split(step @ kernel + h @ recurrent + bias, 4, axis=1)
        i, f, o = (np.clip(0.2 * gate + 0.5, 0, 1) for gate in (i, f, o))
        c = np.where(real, f * c + i * np.tanh(g), c)
        h = np.where(real, o * np.tanh(c), h)
        yield h


def lstm_weights(features, seed):
    return [np.random.default_rng(seed).normal(size=shape).astype("f") for shape in ((features, 8), (2, 8), (8,))]


def test_keras_2_runs_with_its_time_major_its_hard_sigmoid_and_its_masks(command):
    weights = {"a": lstm_weights(FEATURES, 0), "b": lstm_weights(2, 1)}
    options = {"units": 2, "time_major": True, "recurrent_activation": "hard_sigmoid", "implementation": 2}
    specs = [
        {"class_name": "Masking", "config": {"name": "m", "batch_input_shape": [None, None, FEATURES]}},
        *({"class_name": "LSTM", "config": {"name": n, "return_sequences": n == "a", **options}} for n in weights),
    ]
    names = ("kernel:0", "recurrent_kernel:0", "bias:0")
    stored = {n: {f"{n}/{key}": a for key, a in zip(names, own, strict=True)} for n, own in weights.items()}
    save_as_earlier_keras("2.4.0", {"class_name": "Sequential", "config": {"layers": specs}}, stored)
    x = X.swapaxes(0, 1).copy()
    x[1:3, 0] = 0
    mask = x.any(axis=2, keepdims=True)
    *_, expected = lstm_by_hand(np.stack(list(lstm_by_hand(x, *weights["a"], mask))), *weights["b"], mask)
    runnable = load("m.h5", to_run=True).runnable
    np.testing.assert_allclose(runnable.call([x])[0], expected, atol=1e-5)
    np.testing.assert_allclose(runnable.watch([x])["b"].final[0], expected, atol=1e-5)
    assert [(one.time_axis, one.batch_axis) for one in load("m.h5").interface.inputs] == [(0, 1)]


@pytest.mark.parametrize("gate_by_gate", [False, True])
def test_keras_1(command, gate_by_gate):
    weights = lstm_weights(FEATURES, 0)
    stored = {f"r_{part}:0": array for part, array in zip("WUb", weights, strict=True)}
    if gate_by_gate:
        blocks = {part: np.split(array, 4, axis=-1) for part, array in zip("WUb", weights, strict=True)}
        stored = {f"r_{part}_{gate}:0": blocks[part]["ifco".index(gate)] for gate in "icfo" for part in "WUb"}
    options = {"name": "r", "output_dim": 2, "inner_activation": "hard_sigmoid", "inner_init": "orthogonal"}
    spec = {"class_name": "LSTM", "config": options | {"batch_input_shape": [None, None, FEATURES]}}
    save_as_earlier_keras("1.2.2", {"class_name": "Sequential", "config": [spec]}, {"r": stored})
    *_, expected = lstm_by_hand(X.swapaxes(0, 1), *weights)
    assert rnnconform.read("m.h5")[0].layer.gate_activation.alpha == 0.2
    np.testing.assert_allclose(load("m.h5", to_run=True).runnable.call([X])[0], expected, atol=1e-5)


@pytest.mark.parametrize(("function", "runs"), [("math.multiply", True), ("io.write_file", False)])
def test_only_plain_arithmetic_of_keras_2_is_run(command, function, runs):
    specs = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [None, None, FEATURES]}},
        {"class_name": "TFOpLambda", "config": {"name": "f", "function": function}},
    ]
    specs[1]["inbound_nodes"] = [["x", 0, 0, {"y": 2.0, "name": None}]]
    config = {"layers": specs, "input_layers": [["x", 0, 0]], "output_layers": [["f", 0, 0]]}
    save_as_earlier_keras("2.15.0", {"class_name": "Functional", "config": config}, {"f": {}})
    contents = load("m.h5", to_run=True)
    if runs:
        np.testing.assert_allclose(contents.runnable.call([X])[0], 2 * X)
    else:
        assert (contents.runnable, "TFOpLambda" in contents.why_not_run) == (None, True)


def test_shards_are_read_as_a_set_or_refused_by_name(command, tmp_path):
    (model := sequential(layers.LSTM(4), layers.Dense(2))).save_weights("m.weights.json", max_shard_size=4.5e-7)
    first, second, *_ = sorted(tmp_path.glob("m_*.weights.h5"))
    for name in ("m.weights.json", first, second):
        assert rnnconform.read(name)[0].stored == model.layers[0].count_params()
    second.rename("elsewhere")
    assert f"{second.name} is missing" in command("inspect", "m.weights.json").err
    (tmp_path / "m.weights.json").unlink()
    assert "one shard" in command("inspect", first.name).err
    model.save_weights("epoch_00012.weights.h5")
    assert len(rnnconform.read("epoch_00012.weights.h5")) == 1


def test_a_folder_runs_and_a_quantised_model_says_so(command):
    (model := sequential(layers.LSTM(4), layers.Dense(2))).save("folder", zipped=False)
    contents = load("folder", to_run=True)
    np.testing.assert_allclose(contents.runnable.call([X])[0], model(X), atol=1e-6)
    model.quantize("int8")
    model.save("q.keras")
    assert [one.quantised for one in (contents, load("folder"), load("q.keras"), load(model))] == [0, 0, 1, 1]
