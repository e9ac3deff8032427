"""`.tflite` files as models."""

from pathlib import Path

import numpy as np
import pytest

from commands import Project
from models.deployed import assert_damage_is_refused, assert_reads_what_runs, compared, drawn
from rnnconform.models.loading import load

keras = pytest.importorskip("keras")
tf = pytest.importorskip("tensorflow")
schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
flatbuffers = pytest.importorskip("flatbuffers")

# With a second row, the bidirectional LSTM of LiteRT 2.4 gives other numbers from run to run.
BATCH, STEPS, FEATURES, UNITS = 1, 5, 3, 4


def by_hand(path, operator, options, inputs, outputs):
    """One fused operator. An input is an array, the shape of a state, or None."""
    tensors, buffers = [schema.TensorT(name="x", shape=[BATCH, STEPS, FEATURES])], [schema.BufferT()]
    places = [0]
    for given in inputs:
        places.append(-1 if given is None else len(tensors))
        if isinstance(given, tuple):
            tensors.append(schema.TensorT(shape=list(given), isVariable=True))
        elif given is not None:
            tensors.append(schema.TensorT(shape=list(given.shape), buffer=len(buffers)))
            buffers.append(schema.BufferT(data=given.ravel().view(np.uint8)))
    tensors.append(schema.TensorT(name="y", shape=[BATCH, STEPS, outputs]))
    node = schema.OperatorT(inputs=places, outputs=[len(tensors) - 1], builtinOptions=options)
    node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
    number = getattr(schema.BuiltinOperator, operator)
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=number, builtinCode=number)],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=node.outputs, operators=[node])],
        buffers=buffers,
    )
    return packed(model, path)


def packed(model, path):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path(path).write_bytes(builder.Output())
    return path


def lstm_side(seed, *, peepholes=False, width=UNITS):
    shapes = [(UNITS, FEATURES)] * 4 + [(UNITS, width)] * 4 + [(UNITS,) if peepholes else None] * 3 + [(UNITS,)] * 4
    shapes += [(width, UNITS) if width != UNITS else None, None]
    return [shape and drawn(shape, seed + at) for at, shape in enumerate(shapes)]


def rnn_side(seed):
    return [drawn((UNITS, FEATURES), seed), drawn((UNITS, UNITS), seed + 1), drawn((UNITS,), seed + 2), (BATCH, UNITS)]


def fused_lstm(path, side, width=UNITS, **options):
    options = schema.UnidirectionalSequenceLSTMOptionsT(**{"fusedActivationFunction": TANH} | options)
    return by_hand(path, "UNIDIRECTIONAL_SEQUENCE_LSTM", options, [*side, (BATCH, width), (BATCH, UNITS)], width)


TANH, RELU = schema.ActivationFunctionType.TANH, schema.ActivationFunctionType.RELU
BOTH = {"fusedActivationFunction": TANH, "mergeOutputs": True, "timeMajor": False}
FUSED = {
    "lstm": lambda path: fused_lstm(path, lstm_side(0)),
    "relu": lambda path: fused_lstm(path, lstm_side(0), fusedActivationFunction=RELU),
    "peepholes": lambda path: fused_lstm(path, lstm_side(0, peepholes=True)),
    "projection": lambda path: fused_lstm(path, lstm_side(0, width=2), 2),
    "bidirectional": lambda path: by_hand(
        path,
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        schema.BidirectionalSequenceLSTMOptionsT(**BOTH),
        [*lstm_side(0), *lstm_side(50), *[(BATCH, UNITS)] * 4, *[None] * 9],
        2 * UNITS,
    ),
    "rnn": lambda path: by_hand(
        path, "UNIDIRECTIONAL_SEQUENCE_RNN", schema.SequenceRNNOptionsT(False, TANH), rnn_side(0), UNITS
    ),
    "bidirectional rnn": lambda path: by_hand(
        path,
        "BIDIRECTIONAL_SEQUENCE_RNN",
        schema.BidirectionalSequenceRNNOptionsT(**BOTH),
        [*rnn_side(0), *rnn_side(9), *[None] * 3],
        2 * UNITS,
    ),
}


@pytest.mark.parametrize("kind", FUSED)
def test_a_fused_operator_is_read_as_it_computes(kind, tmp_path):
    assert_reads_what_runs(FUSED[kind](tmp_path / "m.tflite"), drawn((BATCH, STEPS, FEATURES), 99))


def test_an_operator_on_a_reversed_sequence_reads_backwards(tmp_path):
    path = FUSED["lstm"](tmp_path / "m.tflite")
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph, count, number = model.subgraphs[0], len(model.subgraphs[0].tensors), schema.BuiltinOperator.REVERSE_V2
    graph.tensors += [schema.TensorT(shape=[BATCH, STEPS, FEATURES])]
    graph.tensors += [schema.TensorT(shape=[1], type=schema.TensorType.INT32, buffer=len(model.buffers))]
    model.buffers.append(schema.BufferT(data=np.array([1], np.int32).view(np.uint8)))
    model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=number, builtinCode=number))
    graph.operators.insert(0, schema.OperatorT(opcodeIndex=1, inputs=[count, count + 1], outputs=[0]))
    graph.inputs = [count]
    assert_reads_what_runs(packed(model, path), drawn((BATCH, STEPS, FEATURES), 99), returns_from_the_end=True)


def test_a_clipped_cell_state_is_not_read_as_a_plain_layer(command):
    answer = command("inspect", fused_lstm("m.tflite", lstm_side(0), cellClip=0.1), "--json").json
    assert not answer["layers"]
    assert "clips" in answer["unread"][0]["reason"]


def test_swapped_gates_in_a_fused_operator_are_named(command):
    side = lstm_side(0)
    swapped = list(side)
    for first in (0, 4, 11):
        swapped[first], swapped[first + 1] = side[first + 1], side[first]
    answer = command("compare", fused_lstm("a.tflite", side), fused_lstm("b.tflite", swapped), "--json")
    assert answer.status == 1
    assert any("gate" in cause for cause in answer.causes)


def seeded(model):
    model.set_weights([drawn(w.shape, at) / 2 for at, w in enumerate(model.get_weights())])
    return model


def exported(model, path, signature, **options):
    model.export(str(path), "litert", input_signature=signature, verbose=False, **options)
    return str(path)


def with_states():
    inputs = [keras.Input((None, 32), name="x"), keras.Input((32,), name="h"), keras.Input((32,), name="c")]
    y, h, c = keras.layers.LSTM(32, return_sequences=True, return_state=True)(inputs[0], initial_state=inputs[1:])
    return seeded(keras.Model(inputs, [keras.layers.Dense(5)(y), h, c]))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("litert"), with_states()
    signature = [[tf.TensorSpec((2, *one.shape[1:]), name=one.name) for one in model.inputs]]
    default = [tf.lite.Optimize.DEFAULT]
    in_16_bits = {"optimizations": default, "target_spec": {"supported_types": [tf.float16]}}
    return {
        "float32": exported(model, folder / "float32.tflite", signature),
        "int8": exported(model, folder / "int8.tflite", signature, optimizations=default),
        "float16": exported(model, folder / "float16.tflite", signature, **in_16_bits),
    }


def test_the_signature_gives_names_shapes_and_order(command, files):
    interface = command("inspect", files["float32"], "--json").json["interface"]
    assert [(one["name"], one["shape"], one["role"]) for one in interface["inputs"]] == [
        ("x", [2, None, 32], "values"),
        ("c", [2, 32], "state"),
        ("h", [2, 32], "state"),
    ]
    assert [one["shape"] for one in interface["outputs"]] == [[2, None, 5], [2, 32], [2, 32]]


@pytest.mark.parametrize(
    ("kind", "rounding"), [("float32", None), ("float16", "float16"), ("int8", "dynamic 8-bit quantisation")]
)
def test_an_export_passes_against_its_model_and_against_the_float_file(files, kind, rounding):
    for original in (with_states(), files["float32"]):
        result = compared(original, files[kind])
        assert (result.verdict, result.rounding) == ("pass", rounding)


@pytest.mark.parametrize("kind", ["float32", "float16", "int8"])
@pytest.mark.parametrize("fault", ["gates", "head", "one weight"])
def test_a_wrong_port_fails(files, kind, fault):
    model = with_states()
    weights = model.get_weights()
    if fault == "gates":
        weights[:3] = [np.roll(array, 32, -1) for array in weights[:3]]
    elif fault == "head":
        weights[3] = drawn(weights[3].shape, 77) / 2
    else:
        weights[1][3, 7] += 0.05
    model.set_weights(weights)
    assert compared(model, files[kind]).verdict == "diverges"


def test_tokens_and_their_mask_are_found_and_a_quantised_table_is_a_weight(command):
    layers = keras.layers.Embedding(40, 32, mask_zero=True), keras.layers.GRU(8)
    model = seeded(keras.Sequential([keras.Input((None,), dtype="int32"), *layers]))
    path = exported(model, "m.tflite", [tf.TensorSpec((2, None), "int32")], optimizations=[tf.lite.Optimize.DEFAULT])
    (tokens,) = command("inspect", path, "--json").json["interface"]["inputs"]
    assert (tokens["role"], tokens["vocabulary"], tokens["padding"]) == ("tokens", 40, 0)
    assert compared(model, path).verdict == "pass"


def recurrent(batch, *, stateful=False):
    layer = keras.layers.LSTM(UNITS, stateful=stateful)
    return seeded(keras.Sequential([keras.Input(batch_shape=(batch, None, FEATURES)), layer]))


def test_a_state_is_kept_between_calls_until_a_reset(tmp_path):
    path = exported(recurrent(2, stateful=True), tmp_path / "m.tflite", [tf.TensorSpec((2, None, FEATURES))])
    model, x = load(path, to_run=True).runnable, [drawn((2, STEPS, FEATURES), 1)]
    first, second = model.call(x)[0], model.call(x)[0]
    model.reset()
    assert np.abs(first - second).max() > 1e-3
    assert (model.call(x)[0] == first).all()
    assert compared(recurrent(2, stateful=True), path).verdict == "pass"
    assert compared(path, recurrent(2)).verdict == "diverges"


@pytest.mark.slow
def test_flex_operators_are_named_with_the_known_bug(tmp_path):
    project = Project(tmp_path)
    recurrent(None).save(project.folder / "m.keras")
    exported(recurrent(None), project.folder / "m.tflite", None)
    outcome = project.command("compare", "m.keras", "m.tflite")
    assert outcome.status == 1
    assert "input_signature" in outcome.text
    assert "litert-plainest-call-cannot-run" in outcome.text


def test_a_damaged_file_is_refused(command, files):
    assert_damage_is_refused(command, files["float32"])


@pytest.mark.parametrize("order", [("onnx", "tflite"), ("tflite", "onnx")])
def test_dtln_passes_against_its_onnx_file(command, published, order):
    assert command("compare", *(published / f"dtln/model_1.{suffix}" for suffix in order)).status == 0
