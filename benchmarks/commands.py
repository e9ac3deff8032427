"""Each command and API function, at a usual size and at ten times that: python benchmarks/commands.py [WORD]...

It runs the rows whose names hold one of the words, or all. `speed.py` has `run`, and `report.py` has the reports.
"""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import RNNCONFORM, cost_of

# {n} is 1, and then 10.
COMMANDS = {
    "`inspect`, a layer of 2 million weights in PyTorch": "inspect wide{n}.pt",
    "`inspect`, the same in ONNX": "inspect wide{n}.onnx",
    "`cases`, the same": "cases wide{n}.onnx",
    "`compare` of those two": "compare wide{n}.pt wide{n}.onnx",
    "`convert` from PyTorch to ONNX": "convert wide{n}.pt converted{n}.onnx",
    "`compare`, 2 layers": "compare deep{n}.onnx deep{n}.onnx",
    "`compare`, 2 layers, with a wrong port": "compare deep{n}.onnx wrong{n}.onnx",
    "`compare` with an input of 1,000 steps": "compare deep1.onnx deep1.onnx --inputs steps{n}.npy",
    "`check` on `torchscript+ort`, 2 layers": "check networks.py:deep{n} -t torchscript+ort",
    "`record`, a language model of 5,000 words": "record words{n}.onnx --out words{n}.npz",
    "`export`, 100 cases for `onnx+ort`": "export many{n}.rnn.yaml -t onnx+ort --out exports{n}",
    "`selfcheck`, 10 cases": "selfcheck few{n}.rnn.yaml",
    "`shrink` on `onnx+ort`, 100 steps": "shrink failing{n}.rnn.yaml -t onnx+ort --out shrunk{n}",
    "`hunt` on `onnx+ort`, 50 cases": "hunt -t onnx+ort --cases {hunted} --out hunt{n}",
}
# Each is a whole script, which imports PyTorch and makes its module.
CALLS = {
    "Python: only making a module of 2 million weights": "wide({n})",
    "Python: `read` of it": "rnnconform.read(wide({n}))",
    "Python: `copy_weights` into it": "rnnconform.copy_weights('wide{n}.onnx', wide({n}))",
    "Python: `assert_equivalent` with its export": "rnnconform.assert_equivalent(wide({n}), 'wide{n}.onnx')",
    "Python: `record` of it": "rnnconform.record(wide({n}), 'wide{n}.npz')",
    "Python: `check`, 2 layers": "assert rnnconform.check(deep({n}), targets='torchscript+ort')",
}
NETWORKS = """
from functools import partial
import numpy, torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width, layers=1, words=0):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(words, width) if words else nn.Identity()
        self.lstm = nn.LSTM(width, width, layers, batch_first=True)
        self.head = nn.Linear(width, words) if words else nn.Identity()

    def forward(self, x):
        return self.head(self.lstm(self.embedding(x))[0])

def wide(n):
    return Net(round(500 * n**0.5))

def deep(n):
    return Net(64, layers=2 * n)

deep1, deep10 = partial(deep, 1), partial(deep, 10)

def export(net, name, x=None):
    x = torch.zeros(1, 5, net.lstm.input_size) if x is None else x
    axes = {"x": {0: "batch", 1: "steps"}}
    torch.onnx.export(net, (x,), f"{name}.onnx", input_names=["x"], dynamic_axes=axes, dynamo=False)

if __name__ == "__main__":
    for n in (1, 10):
        torch.save(wide(n).state_dict(), f"wide{n}.pt")
        export(wide(n), f"wide{n}")
        export(net := deep(n), f"deep{n}")
        getattr(net.lstm, f"bias_hh_l{2 * n - 1}").data.zero_()
        export(net, f"wrong{n}")
        export(Net(128, words=5000 * n), f"words{n}", torch.zeros(1, 5, dtype=torch.int64))
        numpy.save(f"steps{n}.npy", torch.randn(2, 1000 * n, 64).numpy())
"""


def make_inputs() -> None:
    Path("networks.py").write_text(NETWORKS)
    subprocess.run([sys.executable, "-W", "ignore", "networks.py"], check=True)
    for n in (1, 10):
        for name, count in (("few", 10 * n), ("many", 100 * n)):
            entries = (f"  - {{name: c{seed}, cell: lstm, seed: {seed}}}\n" for seed in range(count))
            Path(f"{name}{n}.rnn.yaml").write_text("cases:\n" + "".join(entries))
        # ONNX Runtime has no LSTM in float64.
        failing = f"{{name: failing, cell: lstm, dtype: float64, units: 32, layers: 2, steps: {100 * n}}}"
        Path(f"failing{n}.rnn.yaml").write_text(f"cases: [{failing}]\n")


def figures(name: str, n: int) -> str:
    if name in COMMANDS:
        command = [*RNNCONFORM, *shlex.split(COMMANDS[name].format(n=n, hunted=50 * n))]
    else:
        command = [sys.executable, "-c", f"import rnnconform; from networks import *; {CALLS[name].format(n=n)}"]
    cost = cost_of(command, "commands", interval=0.05)
    if cost.status != (1 if f"wrong{n}.onnx" in command else 0):
        return f"FAILED with exit status {cost.status}: {cost.last_line}"
    return f"{cost.seconds:.1f} s ({cost.cpu_seconds:.1f}), {cost.peak / 1e9:.2f} GB"


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # threads that spin would count as work
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_inputs()
        print("| work | time (CPU), memory | ten times that |\n|---|---|---|")
        for name in COMMANDS | CALLS:
            if any(word in name for word in sys.argv[1:] or [""]):
                print(f"| {name} | {figures(name, 1)} | {figures(name, 10)} |", flush=True)
