"""Speed baseline: cross-framework parity as people write it without a harness.

Every test builds, exports and runs its own model, and compares it with PyTorch
under one fixed tolerance. Run it as `pytest -n 2 test_plain_pytest.py`.
It does the same work as workload.yaml; `-k "scale1.0"` is the distinct-models third.
"""

import io
import os

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import pytest

FEATURES, UNITS, STEPS, BATCH = 10, 20, 20, 3
# Gate blocks of a PyTorch matrix, in the order that each framework wants them.
KERAS_GATES = {"LSTM": [0, 1, 2, 3], "GRU": [1, 0, 2], "RNN": [0]}
ONNX_GATES = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2], "RNN": [0]}


def torch_weights(module, layer, gates):
    """Per direction: input kernel, recurrent kernel and both biases, gates reordered."""
    state = module.state_dict()
    return [
        [
            np.concatenate([np.split(state[f"{name}_l{layer}{side}"].numpy(), len(gates))[g] for g in gates])
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        ]
        for side in ["", "_reverse"][: 1 + module.bidirectional]
    ]


def run_onnx(model, x):
    import onnxruntime

    session = onnxruntime.InferenceSession(model)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def build_keras(module, cell, x):
    import keras

    kind = {"LSTM": keras.layers.LSTM, "GRU": keras.layers.GRU, "RNN": keras.layers.SimpleRNN}[cell]
    inputs = keras.Input(batch_shape=x.shape)
    h = inputs if module.batch_first else keras.ops.transpose(inputs, (1, 0, 2))
    for index in range(module.num_layers):
        layer = kind(UNITS, return_sequences=True)
        if module.bidirectional:
            layer = keras.layers.Bidirectional(layer)
        h = layer(h)
        layer.set_weights(
            [
                array
                for w, r, bi, bh in torch_weights(module, index, KERAS_GATES[cell])
                for array in (w.T, r.T, np.stack([bi, bh]) if cell == "GRU" else bi + bh)
            ]
        )
    return keras.Model(inputs, h if module.batch_first else keras.ops.transpose(h, (1, 0, 2)))


def via_torch(module, cell, x, tmp_path):
    import torch

    with torch.no_grad():
        return module(torch.from_numpy(x))[0].numpy()


def via_keras(module, cell, x, tmp_path):
    return np.asarray(build_keras(module, cell, x)(x))


def via_keras_export(module, cell, x, tmp_path):
    model = build_keras(module, cell, x)
    model(x)
    model.export(tmp_path / "model.onnx", format="onnx", verbose=False)
    return run_onnx(tmp_path / "model.onnx", x)


def via_dynamo(module, cell, x, tmp_path):
    import torch

    program = torch.onnx.export(module, (torch.from_numpy(x),), dynamo=True, verbose=False)
    return run_onnx(program.model_proto.SerializeToString(), x)


def via_torchscript(module, cell, x, tmp_path):
    import torch

    buffer = io.BytesIO()
    torch.onnx.export(module, (torch.from_numpy(x),), buffer, dynamo=False)
    return run_onnx(buffer.getvalue(), x)


def via_onnx_graph(module, cell, x, tmp_path):
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants, name = [], {"merged": np.array([0, 0, -1])}, "x"
    for i in range(module.num_layers):
        w, r, bi, bh = map(np.stack, zip(*torch_weights(module, i, ONNX_GATES[cell]), strict=True))
        constants |= {f"w{i}": w, f"r{i}": r, f"b{i}": np.concatenate([bi, bh], axis=1)}
        nodes += [
            helper.make_node(
                cell,
                [name, f"w{i}", f"r{i}", f"b{i}"],
                [f"y{i}"],
                hidden_size=UNITS,
                direction="bidirectional" if module.bidirectional else "forward",
                **({"linear_before_reset": 1} if cell == "GRU" else {}),
            ),
            helper.make_node("Transpose", [f"y{i}"], [f"t{i}"], perm=[0, 2, 1, 3]),
            helper.make_node("Reshape", [f"t{i}", "merged"], [name := f"h{i}"]),
        ]
    graph = helper.make_graph(
        nodes,
        "rnn",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, None)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, key) for key, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    to_time_first = (1, 0, 2) if module.batch_first else (0, 1, 2)
    return run_onnx(model.SerializeToString(), x.transpose(to_time_first)).transpose(to_time_first)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("via", [via_torch, via_keras, via_onnx_graph, via_keras_export, via_dynamo, via_torchscript])
@pytest.mark.parametrize("scale", [0.1, 1.0, 3.0], ids="scale{}".format)
@pytest.mark.parametrize("batch_first", [False, True], ids=["time_first", "batch_first"])
@pytest.mark.parametrize("bidirectional", [False, True], ids=["forward", "bidirectional"])
@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("cell", ["LSTM", "GRU", "RNN"])
def test_parity(cell, layers, bidirectional, batch_first, scale, via, tmp_path):
    import torch

    torch.manual_seed(0)
    module = getattr(torch.nn, cell)(
        FEATURES, UNITS, layers, bidirectional=bidirectional, batch_first=batch_first
    ).eval()
    shape = (BATCH, STEPS, FEATURES) if batch_first else (STEPS, BATCH, FEATURES)
    x = (torch.randn(shape) * scale).numpy()
    np.testing.assert_allclose(
        via(module, cell, x, tmp_path), via_torch(module, cell, x, tmp_path), rtol=1e-5, atol=1e-5
    )
