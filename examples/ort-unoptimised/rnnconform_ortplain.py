"""ONNX Runtime with no graph optimisation and no prepacked weights: does a bug lie in the kernel or round it?"""

from rnnconform.targets.runtime import Runtime, Session


def load(graph: bytes, device: str, optimize: bool) -> Session:
    import onnxruntime  # here, so that only worker processes import it

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, dict(inputs))


runtime = Runtime(
    packages=("onnxruntime",),
    load=load,
    lacks=lambda case, versions: "it has no kernel for bfloat16" if case.dtype == "bfloat16" else "",
)
