# Fails with onnxruntime 1.32.0, onnx 1.24.0.
import numpy as np
import onnx
import onnxruntime
from onnx import helper

nodes = [
    helper.make_node(
        "LSTM",
        ["x", "W0", "R0", "B0"],
        ["y0", "h0_final", "c0_final"],
        hidden_size=2,
        activations=["Sigmoid", "Softplus", "Softplus"],
    ),
    helper.make_node("Gather", ["y0", "first"], ["output"], axis=1),
]
constants = {
    "W0": np.array(
        [[[-0.41, -1.0], [-0.4, -0.88], [1.0, -0.72], [0.67, -0.54], [-0.89, 0.41], [-0.67, -0.75], [0.91, -0.47],
        [-0.45, 1.0]]], np.float32
    ),
    "R0": np.array(
        [[[-0.45, 0.3], [-0.24, -0.52], [0.4, -0.25], [0.54, -0.38], [0.27, -0.61], [-0.35, 0.34], [0.47, -0.23], [0.54,
        0.59]]], np.float32
    ),
    "B0": np.array(
        [[0.31, -0.24, 0.44, 0.41, -0.44, 0.48, -0.31, 0.45, 0.34, -0.47, 0.17, 0.44, 0.23, 0.16, -0.24, -0.49]],
        np.float32
    ),
    "first": np.array(0, np.int64),
}  # fmt: skip
initializers = [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()]
shapes = {"x": [1, 1, 2], "output": [1, 1, 2], "h0_final": [1, 1, 2], "c0_final": [1, 1, 2]}
values = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]
inputs, outputs = values[:1], values[1:]
graph = helper.make_graph(nodes, "recurrent", inputs, outputs, initializers)
opsets = [helper.make_opsetid("", 17)]
ir_version = max(helper.find_min_ir_version_for(opsets), 7)
exported = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)

session = onnxruntime.InferenceSession(exported.SerializeToString(), providers=["CPUExecutionProvider"])
x = np.array([[[-100.0, 120.0]]], np.float32)
output, h0_final, c0_final = session.run(None, {"x": x})

# From the layers' equations in float64, with a tolerance of a few times float32's noise.
expected = [[[0.0, 0.0]]]
np.testing.assert_allclose(output, expected, rtol=0, atol=1e-06)
expected = [[[0.0, 0.0]]]
np.testing.assert_allclose(h0_final, expected, rtol=0, atol=1e-06)
