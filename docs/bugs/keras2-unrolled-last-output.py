# Fails with keras 2.15.0, tensorflow 2.15.1.
import keras
import numpy as np

x_input = keras.Input((2, 1), name="x")
y = keras.layers.Masking()(x_input)
gru_0 = keras.layers.GRU(1, return_state=True, unroll=True, zero_output_for_mask=True)
y, h0 = gru_0(y)
gru_0.set_weights(
    [
        np.array([[1.1, 1.5, -0.65]]),
        np.array([[-0.48, -0.76, -0.79]]),
        np.array([[0.3, -0.18, -0.19], [0.21, 0.23, -0.36]]),
    ]
)
model = keras.Model(x_input, [y, h0])
