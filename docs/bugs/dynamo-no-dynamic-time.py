# Fails with torch 2.9.1, onnxscript 0.7.2, onnx 1.24.0, onnxruntime 1.32.0.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm_0 = nn.LSTM(1, 1, batch_first=True)

    def forward(self, x):
        x, (h0, c0) = self.lstm_0(x)
        return x, h0, c0


model = Model().eval()
weights = {
    "lstm_0.weight_ih_l0": [[-0.58], [-1.3], [1.3], [1.4]],
    "lstm_0.weight_hh_l0": [[-0.64], [0.38], [0.66], [0.57]],
    "lstm_0.bias_ih_l0": [0.31, -0.44, -0.31, 0.44],
    "lstm_0.bias_hh_l0": [0.34, 0.23, -0.24, 0.17],
}
model.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})

example = (torch.ones(2, 2, 1),)
free = torch.export.Dim.DYNAMIC
program = torch.onnx.export(
    model,
    example,
    dynamo=True,
    input_names=["x"],
    output_names=["output", "h0_final", "c0_final"],
    dynamic_shapes=({0: free, 1: free},),
)
exported = program.model_proto
