# Fails with onnxruntime 1.17.3, onnx 1.16.2.
import numpy as np
import onnx
import onnxruntime
from onnx import helper

nodes = [
    helper.make_node("RNN", ["x", "W0", "R0", "B0", "lengths", "h0_initial"], ["y0", "h0_final"], hidden_size=1),
    helper.make_node("Gather", ["y0", "first"], ["output"], axis=1),
]
constants = {
    "W0": np.array([[[-1.2]]], np.float32),
    "R0": np.array([[[-0.36]]], np.float32),
    "B0": np.array([[-0.15, -0.34]], np.float32),
    "first": np.array(0, np.int64),
}
initializers = [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()]
shapes = {"x": [1, 1, 1], "h0_initial": [1, 1, 1], "output": [1, 1, 1], "h0_final": [1, 1, 1]}
values = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]
inputs, outputs = values[:2], values[2:]
inputs.append(helper.make_tensor_value_info("lengths", onnx.TensorProto.INT32, [1]))
graph = helper.make_graph(nodes, "recurrent", inputs, outputs, initializers)
opsets = [helper.make_opsetid("", 17)]
ir_version = max(helper.find_min_ir_version_for(opsets), 7)
exported = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)

session = onnxruntime.InferenceSession(exported.SerializeToString(), providers=["CPUExecutionProvider"])
x = np.array([[[0.0]]], np.float32)
lengths = np.array([0], np.int32)
h0_initial = np.array([[[-0.94]]], np.float32)
output, h0_final = session.run(None, {"x": x, "lengths": lengths, "h0_initial": h0_initial})

# From the layers' equations in float64, with a tolerance of a few times float32's noise.
expected = [[[-0.94]]]
np.testing.assert_allclose(h0_final, expected, rtol=0, atol=1e-06)
