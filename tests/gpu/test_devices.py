"""All of `--device cuda` that a CPU can show: the real frameworks, told that they see a GPU."""

import json
import subprocess
import sys
from itertools import groupby

import pytest

from commands import ROOT, Project
from judge.made_up import case
from rnnconform.backends import ort
from rnnconform.results.observation import Conventions, Ran
from rnnconform.results.records import Result
from rnnconform.runner import driving
from rnnconform.runner.jobs import Check
from rnnconform.runner.worker import environment_for
from rnnconform.search.shrink.script.sketch import Sketch
from rnnconform.suite.loading import load
from rnnconform.suite.setups import network_of
from rnnconform.targets import all_targets

# Keras takes its cuDNN path, with JAX's own reference in place of the kernel, which logs the switch that it meets.
JAX_WITH_A_GPU = """
import os
os.environ |= {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
import jax, keras
from jax.experimental import rnn

def lstm(x, h, c, weights, lengths, **sizes):
    with open("switches", "a") as log:
        print(jax.config.jax_default_matmul_precision, file=log)
    parts = rnn.unpack_lstm_weights(weights, sizes["input_size"], sizes["hidden_size"], 1, sizes["bidirectional"])
    return rnn.lstm_ref(x, h, c, *parts, lengths, **sizes)

rnn.lstm = lstm
jax.default_backend = lambda: "gpu"
keras.src.backend.jax.rnn._is_gpu_available = lambda: True
"""
# The CUDA provider starts, and leaves every node to the CPU's.
ORT_WITH_A_GPU = """
import json, os, onnxruntime
from rnnconform.runner import driving

class Session(onnxruntime.InferenceSession):
    def __init__(self, graph, options, providers):
        with open("providers", "a") as log:
            print(json.dumps(providers[0]), file=log)
        super().__init__(graph, options, providers=["CPUExecutionProvider"])

    def get_providers(self):
        return ["CUDAExecutionProvider"]

def make(*arguments, original=driving.make):
    assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
    return original(*arguments)

onnxruntime.InferenceSession, driving.make = Session, make
onnxruntime.get_available_providers = lambda: ["CUDAExecutionProvider"]
onnxruntime.OrtValue.ortvalue_from_shape_and_type = lambda *arguments: True
"""


@pytest.mark.slow
def test_keras_on_jax_meets_each_case_s_switch_and_its_bug_is_known(tmp_path):
    project = Project(tmp_path)
    project.sabotage(JAX_WITH_A_GPU)
    project.cases(
        "name: a, cell: lstm",
        "name: b, cell: lstm, arithmetic: native",
        "name: c, cell: lstm, direction: reverse",
        "name: d, cell: lstm, direction: bidirectional, layers: 2, dropout: 0.3",
        "name: e, cell: lstm, direction: bidirectional, carry: layer",
    )
    arguments = "-t", "keras-jax", "--device", "cuda", "-j", 1, "--known", ROOT / "cases/known.yaml"
    results = project.run("my.rnn.yaml", *arguments).results
    seen = [[results[name, "keras-jax"][key] for key in ("verdict", "device", "arithmetic", "known")] for name in "abc"]
    assert [(results[name, "keras-jax"]["verdict"], *results[name, "keras-jax"]["known"]) for name in "de"] == [
        ("known", "keras-jax-gpu-backward-order")
    ] * 2
    assert seen == [
        ["pass", "cuda", "cudnn", []],
        ["pass", "cuda", "cudnn+tf32", []],
        ["known", "cuda", "cudnn", ["keras-jax-gpu-backward-order"]],
    ]
    assert [switch for switch, _ in groupby((tmp_path / "switches").read_text().split())] == [
        "highest",
        "None",
        "highest",
    ]


@pytest.mark.parametrize(
    ("target", "fields", "alone"),
    [
        ("keras-jax", {"dtype": "bfloat16"}, True),
        ("keras-jax", {"options": {"keras": {"mixed_precision": "mixed_float16"}}}, True),
        ("keras-jax", {}, False),
        ("keras-jax", {"dtype": "float16", "bias": False}, False),
        ("keras-torch", {"dtype": "float16"}, False),
    ],
)
def test_a_16_bit_lstm_that_jax_s_float32_kernel_would_get_runs_alone(target, fields, alone):
    assert all_targets()[target].path[-1].needs_own_process(case(cell="lstm", **fields)) == alone


@pytest.mark.slow
def test_the_script_of_that_bug_fails_only_on_the_cudnn_path(tmp_path):
    script = (ROOT / "docs/bugs/keras-jax-gpu-backward-order.py").read_text()
    source = f"exec({script!r})\nprint('right on the CPU')\n{JAX_WITH_A_GPU}\nexec({script!r})"
    environment = environment_for(None, "cpu")
    done = subprocess.run([sys.executable, "-c", source], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "right on the CPU" in done.stdout
    assert "AssertionError" in done.stderr


def test_a_node_left_to_the_cpu_is_said_and_judged_to_be_there_and_no_export_sees_the_gpu(tmp_path):
    project = Project(tmp_path)
    project.environment["CUDA_VISIBLE_DEVICES"] = "0"
    project.sabotage(ORT_WITH_A_GPU)
    project.cases("name: a, cell: lstm", "name: b, cell: lstm, arithmetic: native")
    results = project.run("my.rnn.yaml", "-t", "onnx+ort", "--device", "cuda", "-j", 1, "--no-cache").results
    on_the_cpu = all_targets()["onnx+ort"].conventions(case(), Conventions(), Ran()).arithmetic.name
    for result in results.values():
        assert (result["verdict"], result["device"], result["arithmetic"]) == ("pass", "cpu", on_the_cpu)
    providers = map(json.loads, (tmp_path / "providers").read_text().splitlines())
    assert [one[1] for one in providers if isinstance(one, list)] == [{"use_tf32": "0"}, {"use_tf32": "1"}]


def test_onnx_runtime_reports_the_device_of_its_nodes():
    route, own = all_targets()["onnx+ort"], case()
    ((_, graph),) = driving.make(route, network_of(own), route.usage(own, own.steps)).files
    assert ort.devices(graph, "cpu", True) == {"cpu"}


@pytest.mark.parametrize(
    ("target", "off", "default"),
    [
        ("torch", "torch.backends.cudnn.allow_tf32 = False", "torch.backends.cudnn.allow_tf32 = True"),
        ("keras-torch", "torch.backends.cudnn.allow_tf32 = False", "torch.backends.cudnn.allow_tf32 = True"),
        ("keras", "enable_tensor_float_32_execution(False)", "enable_tensor_float_32_execution(True)"),
        ("flax", '"jax_default_matmul_precision", "highest"', '"jax_default_matmul_precision", None'),
    ],
)
def test_a_script_and_every_call_set_the_switch(tmp_path, target, off, default):
    path = Project(tmp_path).cases("name: a, cell: gru", "name: b, cell: gru, arithmetic: native")
    result = Result(case="a", target=target, environment="", verdict="diverges", device="cuda")
    for written, switch in zip(load([path]), (off, default), strict=True):
        sketch = Sketch(Check(written, all_targets()[target]), result, 2)
        assert switch in "".join(sketch.making)
        assert switch in "".join(sketch.caller.settings())


@pytest.mark.parametrize(
    ("fields", "zeroed"),
    [({}, True), ({"padding": "pre"}, False), ({"lengths": [6, 0]}, False), ({"cell": "rnn"}, False)],
)
def test_tensorflow_zeroes_padding_only_where_keras_hands_the_call_to_cudnn(fields, zeroed):
    own, repeats = case(**{"lengths": [6, 2]} | fields), Conventions(fills=("previous",))
    fills = [all_targets()["keras"].conventions(own, repeats, Ran(device)).fills for device in ("cpu", "cuda")]
    assert fills == [("previous",), (0.0,) if zeroed else ("previous",)]


@pytest.mark.slow
def test_keras_on_torch_is_told_its_device():
    """PyTorch's `meta` device stands for the one that Keras would choose by itself on Apple silicon."""
    source = "import keras; print(keras.ops.zeros(1).device)"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERAS_TORCH_DEVICE", "meta")
        environment = environment_for(all_targets()["keras-torch"].host, "cpu")
    assert subprocess.check_output([sys.executable, "-c", source], env=environment, text=True).strip() == "cpu"
