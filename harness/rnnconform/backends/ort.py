"""ONNX Runtime."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from rnnconform.backends.onnx.options import OnnxOptions
from rnnconform.backends.onnx.schemes import EXACT_SUMS, SATURATING, SCHEMES
from rnnconform.network.kernels import COARSE, RATIONAL, Arithmetic
from rnnconform.network.quantization import Scheme
from rnnconform.suite.case import Case
from rnnconform.targets.runtime import Runtime, Session
from rnnconform.targets.versions import Package, before

# The first release to run each opset, from its compatibility table.
FIRST_RELEASE = {21: "1.18", 22: "1.21", 23: "1.23", 24: "1.24"}
# The operators that a layer's products are done in.
COMPUTING = {"LSTM", "GRU", "RNN", "DynamicQuantizeLSTM", "MatMul", "MatMulInteger", "Gemm"}


def load(graph: bytes | str, device: str = "cpu", optimize: bool = True, tf32: bool = False) -> Session:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if device == "cpu":
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    if device == "cuda":
        provider = "CUDAExecutionProvider", {"use_tf32": str(int(tf32))}
        session = onnxruntime.InferenceSession(graph, options, providers=[provider])
        session.disable_fallback()
        if session.get_providers()[0] != "CUDAExecutionProvider":
            raise RuntimeError("ONNX Runtime could not start CUDAExecutionProvider")
    return lambda inputs: session.run(None, dict(inputs))


def load_native(graph: bytes, device: str, optimize: bool) -> Session:
    return load(graph, device, optimize, tf32=True)


def devices(graph: bytes, device: str, optimize: bool) -> set[str]:
    """The CUDA provider leaves to the CPU the nodes that cuDNN cannot take, and says nothing."""
    import onnxruntime

    if before({"onnxruntime": onnxruntime.__version__}, "onnxruntime", "1.24"):  # it does not tell
        return {"cpu", device}
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(graph, options, providers=[f"{device.upper()}ExecutionProvider"])
    return {
        "cpu" if part.ep_name == "CPUExecutionProvider" else device
        for part in session.get_provider_graph_assignment_info()
        if any(node.op_type in COMPUTING for node in part.get_nodes())
    }


def quantize(source: str, quantized: str) -> None:
    from onnxruntime import quantization

    # Its guide asks for this first, and keeps symbolic shape inference for transformers.
    quantization.quant_pre_process(source, quantized, skip_symbolic_shape=True)
    quantization.quantize_dynamic(quantized, quantized)


@cache
def scheme() -> Scheme:
    """The largest integers show whether this processor's sums saturate."""
    import onnx

    text = """<ir_version: 8, opset_import: ["" : 17]>
    probe (uint8[4,4] a, int8[4,4] b) => (int32[4,4] c) { c = MatMulInteger(a, b) }"""
    session = load(onnx.parser.parse_model(text).SerializeToString())
    (sums,) = session({"a": np.full((4, 4), 255, np.uint8), "b": np.full((4, 4), 127, np.int8)})
    return EXACT_SUMS if (sums == 4 * 255 * 127).all() else SATURATING


def lacks(case: Case, versions: Mapping[str, str]) -> str:
    if case.dtype == "bfloat16":
        return "ONNX Runtime lists no recurrent kernel for bfloat16"
    if "onnxscript" in versions and before(versions, "onnxruntime", "1.18"):
        return "the dynamo exporter writes IR version 10, which ONNX Runtime reads from 1.18 on"
    opset = case.options.of(OnnxOptions).opset or 0
    if opset in FIRST_RELEASE and before(versions, "onnxruntime", FIRST_RELEASE[opset]):
        return f"ONNX Runtime runs opset {opset} from {FIRST_RELEASE[opset]} on"
    return ""


def arithmetic(case: Case, device: str) -> Arithmetic:
    """Its GRU's tanh levels off short of 1, and its RNN's is made from a sigmoid."""
    plain_lstm = (case.cell, case.activation.name, case.gate_activation.name) == ("lstm", "tanh", "sigmoid")
    return (RATIONAL if plain_lstm else COARSE).where_measured(case.dtype, device)


def has_gpu() -> bool:
    import onnxruntime

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return False
    # A GPU build lists the provider on any machine: only an allocation shows that a device is there.
    return bool(onnxruntime.OrtValue.ortvalue_from_shape_and_type([1], "float32", "cuda", 0))


ONNXRUNTIME = Package(
    "onnxruntime",
    ("onnxruntime-gpu", "onnxruntime-openvino", "onnxruntime-directml"),
    short="ort",
    numpy_2_from="1.19",
    opt_out={"ORT_DISABLE_TELEMETRY": "1"},
)
PACKAGES = [ONNXRUNTIME]
runtime = Runtime(
    packages=("onnxruntime",),
    load=load,
    load_native=load_native,
    devices=devices,
    quantize=quantize,
    schemes=SCHEMES,
    scheme=scheme,
    lacks=lacks,
    arithmetic=arithmetic,
    has_gpu=has_gpu,
    is_witness=True,
    extra="onnx",
    label="ONNX Runtime",
)
