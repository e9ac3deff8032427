# Fails with torch 2.13.0+cpu, onnx 1.24.0, onnxruntime 1.32.0.
# It behaves as if padded steps hold zeros.
import io

import numpy as np
import onnx
import onnxruntime
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru_0 = nn.GRU(1, 1, batch_first=True)

    def forward(self, x, lengths):
        steps = x.size(1)
        x = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        x, h0 = self.gru_0(x)
        x, _ = nn.utils.rnn.pad_packed_sequence(x, batch_first=True, padding_value=-1.0, total_length=steps)
        return x, h0


model = Model().eval()
weights = {
    "gru_0.weight_ih_l0": [[1.5], [1.1], [-0.65]],
    "gru_0.weight_hh_l0": [[-0.76], [-0.48], [-0.79]],
    "gru_0.bias_ih_l0": [-0.18, 0.3, -0.19],
    "gru_0.bias_hh_l0": [0.23, 0.21, -0.36],
}
model.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})

example = (torch.ones(1, 2, 1), torch.tensor([2]))
file = io.BytesIO()
torch.onnx.export(model, example, file, dynamo=False, input_names=["x", "lengths"], output_names=["output", "h0_final"])
exported = onnx.load_from_string(file.getvalue())

session = onnxruntime.InferenceSession(exported.SerializeToString(), providers=["CPUExecutionProvider"])
x = np.array([[[-1.0], [0.0]]], np.float32)
lengths = np.array([1], np.int64)
output, h0_final = session.run(None, {"x": x, "lengths": lengths})

# From the layers' equations in float64, with a tolerance of a few times float32's noise.
expected = [[[0.2398068], [-1.0]]]
np.testing.assert_allclose(output, expected, rtol=0, atol=1e-06)
