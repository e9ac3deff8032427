# Fails with torch 2.9.1, onnxscript 0.7.2, onnx 1.24.0, onnxruntime 1.32.0.
import numpy as np
import onnxruntime
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm_0 = nn.LSTM(1, 1, batch_first=True)
        self.head = nn.Linear(1, 1)

    def forward(self, x):
        x, (h0, c0) = self.lstm_0(x)
        x = h0[-1]
        x = self.head(x)
        return x, h0, c0


model = Model().eval()
weights = {
    "lstm_0.weight_ih_l0": [[-0.58], [-1.3], [1.3], [1.4]],
    "lstm_0.weight_hh_l0": [[-0.64], [0.38], [0.66], [0.57]],
    "lstm_0.bias_ih_l0": [0.31, -0.44, -0.31, 0.44],
    "lstm_0.bias_hh_l0": [0.34, 0.23, -0.24, 0.17],
    "head.weight": [[-0.52]],
    "head.bias": [0.21],
}
model.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})

example = (torch.ones(2, 1, 1),)
program = torch.onnx.export(
    model, example, dynamo=True, input_names=["x"], output_names=["output", "h0_final", "c0_final"]
)
exported = program.model_proto

session = onnxruntime.InferenceSession(exported.SerializeToString(), providers=["CPUExecutionProvider"])
x = np.array([[[-1.0]], [[1.2]]], np.float32)
output, h0_final, c0_final = session.run(None, {"x": x})
shape = tuple(output.shape)
assert shape == (2, 1), shape
