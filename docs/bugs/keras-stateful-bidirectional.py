# Fails with keras 3.10.0, tensorflow 2.19.1.
import keras
import numpy as np

x_input = keras.Input((None, 1), batch_size=1, name="x")
gru_0 = keras.layers.Bidirectional(keras.layers.GRU(1, return_sequences=True, return_state=True, stateful=True))
y, h0, h0_backward = gru_0(x_input)
gru_0.set_weights(
    [
        np.array([[1.1, 1.5, -0.65]]),
        np.array([[-0.48, -0.76, -0.79]]),
        np.array([[0.3, -0.18, -0.19], [0.21, 0.23, -0.36]]),
        np.array([[-0.97, 0.49, 0.49]]),
        np.array([[-0.46, -0.97, -0.56]]),
        np.array([[-0.41, -0.28, -0.44], [0.47, 0.47, 0.31]]),
    ]
)
model = keras.Model(x_input, [y, h0, h0_backward])
