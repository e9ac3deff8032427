# Fails with onnx 1.24.0.
import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

nodes = [
    helper.make_node("Transpose", ["x"], ["transpose0"], perm=[1, 0, 2]),
    helper.make_node(
        "RNN",
        ["transpose0", "W0", "R0", "B0"],
        ["y0", "h0_final"],
        hidden_size=1,
        activations=["Affine"],
        activation_alpha=[0.5],
        activation_beta=[0.0],
    ),
    helper.make_node("Gather", ["h0_final", "first"], ["gather2"], axis=0),
    helper.make_node("MatMul", ["gather2", "kernel"], ["matmul3"]),
    helper.make_node("Add", ["matmul3", "bias"], ["output"]),
]
constants = {
    "W0": np.array([[[-1.2]]], np.float16),
    "R0": np.array([[[-0.36]]], np.float16),
    "B0": np.array([[-0.15, -0.34]], np.float16),
    "first": np.array(0, np.int64),
    "kernel": np.array(np.transpose([[-0.52]]), np.float16),
    "bias": np.array([0.21], np.float16),
}
initializers = [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()]
shapes = {"x": [1, 1, 1], "output": [1, 1], "h0_final": [1, 1, 1]}
values = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT16, shape) for name, shape in shapes.items()]
inputs, outputs = values[:1], values[1:]
graph = helper.make_graph(nodes, "recurrent", inputs, outputs, initializers)
opsets = [helper.make_opsetid("", 17)]
ir_version = max(helper.find_min_ir_version_for(opsets), 7)
exported = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)

session = ReferenceEvaluator(exported)
x = np.array([[[-1.0]]], np.float16)
output, h0_final = session.run(None, {"x": x})
