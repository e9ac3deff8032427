# Fails with onnxruntime 1.32.0, onnx 1.24.0.
import numpy as np
import onnx
import onnxruntime
from onnx import helper

nodes = [
    helper.make_node("LSTM", ["x", "W0", "R0", "B0"], ["y0", "h0_final", "c0_final"], hidden_size=1, layout=1),
    helper.make_node("Gather", ["y0", "first"], ["output"], axis=2),
]
constants = {
    "W0": np.array([[[-0.58], [1.4], [-1.3], [1.3]]], np.float32),
    "R0": np.array([[[-0.64], [0.57], [0.38], [0.66]]], np.float32),
    "B0": np.array([[0.31, 0.44, -0.44, -0.31, 0.34, 0.17, 0.23, -0.24]], np.float32),
    "first": np.array(0, np.int64),
}
initializers = [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()]
shapes = {"x": [1, 1, 1], "output": [1, 1, 1], "h0_final": [1, 1, 1], "c0_final": [1, 1, 1]}
values = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]
inputs, outputs = values[:1], values[1:]
graph = helper.make_graph(nodes, "recurrent", inputs, outputs, initializers)
opsets = [helper.make_opsetid("", 17)]
ir_version = max(helper.find_min_ir_version_for(opsets), 7)
exported = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)

session = onnxruntime.InferenceSession(exported.SerializeToString(), providers=["CPUExecutionProvider"])
