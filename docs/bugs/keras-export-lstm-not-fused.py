# Fails with keras 3.10.0, tensorflow 2.19.1, tf2onnx 1.17.0, onnx 1.18.0, onnxruntime 1.22.1.
import tempfile

import keras
import numpy as np
import onnx
import tensorflow as tf

x_input = keras.Input((1, 1), batch_size=1, name="x")
lstm_0 = keras.layers.LSTM(1, return_sequences=True, return_state=True)
y, h0, c0 = lstm_0(x_input)
lstm_0.set_weights(
    [np.array([[-0.58, -1.3, 1.3, 1.4]]), np.array([[-0.64, 0.38, 0.66, 0.57]]), np.array([0.65, -0.21, -0.55, 0.62])]
)
model = keras.Model(x_input, [y, h0, c0])

signature = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name) for tensor in model.inputs]
model(np.ones((1, 1, 1), np.float32))
with tempfile.TemporaryDirectory() as folder:
    model.export(f"{folder}/model.onnx", "onnx", verbose=False, input_signature=signature)
    exported = onnx.load(f"{folder}/model.onnx")

operators = {node.op_type for node in exported.graph.node}
assert "LSTM" in operators, operators
