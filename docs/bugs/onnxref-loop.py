# Fails with keras 3.16.0, tensorflow 2.22.1, tf2onnx 1.17.0, onnx 1.24.0.
import tempfile

import keras
import numpy as np
import onnx
import tensorflow as tf
from onnx.reference import ReferenceEvaluator

x_input = keras.Input((1, 1), batch_size=1, name="x")
gru_0 = keras.layers.GRU(1, return_sequences=True, return_state=True)
y, h0 = gru_0(x_input)
gru_0.set_weights(
    [
        np.array([[1.1, 1.5, -0.65]]),
        np.array([[-0.48, -0.76, -0.79]]),
        np.array([[0.3, -0.18, -0.19], [0.21, 0.23, -0.36]]),
    ]
)
model = keras.Model(x_input, [y, h0])

signature = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name) for tensor in model.inputs]
model(np.ones((1, 1, 1), np.float32))
with tempfile.TemporaryDirectory() as folder:
    model.export(f"{folder}/model.onnx", "onnx", verbose=False, input_signature=signature)
    exported = onnx.load(f"{folder}/model.onnx")

session = ReferenceEvaluator(exported)
x = np.array([[[-1.0]]], np.float32)
output, h0_final = session.run(None, {"x": x})
shape = tuple(output.shape)
assert shape == (1, 1, 1), shape
