"""OpenCV's dnn module.

- A graph that it refuses comes back as an empty network, and only the error handler or the log is told why.
- Its layers keep buffers between calls, so each input is run twice and the second answer is judged. Otherwise a verdict
  would depend on which case had the network first.
- `optimize` has no effect, since `enableFusion(False)` empties the network.
"""

from rnnconform.backends.onnx.options import OnnxOptions
from rnnconform.suite.case import Case
from rnnconform.targets.runtime import Runtime, Session
from rnnconform.targets.versions import Package


def load(graph: bytes, device: str, optimize: bool) -> Session:
    import cv2
    import numpy as np

    errors: list[str] = []
    cv2.redirectError(lambda status, function, message, file, line: errors.append(message))
    net = cv2.dnn.readNetFromONNX(np.frombuffer(graph, np.uint8))
    if net.empty():
        raise RuntimeError(f"OpenCV read an empty network: {'; '.join(errors) or 'its log says why'}")

    def forward(**inputs: np.ndarray) -> list[np.ndarray]:
        for name, values in inputs.items():
            net.setInput(values, name)
        return list(net.forward(net.getUnconnectedOutLayersNames()))

    return lambda inputs: [forward(**inputs) for _ in range(2)][-1]


def needs_own_process(case: Case) -> bool:
    """A node without `Y` reads what the call before left.

    An LSTM overruns its buffers without `hidden_size`, and with a 16-bit zero state that is sized as the graph runs.
    """
    omit = case.options.of(OnnxOptions).omit
    if case.returns == "last" and "sequence_output" in omit:
        return True
    sizes_its_state = (case.traced_at or case.lengths) and not case.takes_state
    has_short_state = case.dtype in ("float16", "bfloat16") and bool(sizes_its_state)
    return case.cell == "lstm" and ("hidden_size" in omit or has_short_state)


BUILDS = "opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless"
PACKAGES = [Package("opencv-python-headless", BUILDS, environment={"any": {"OPENCV_FOR_THREADS_NUM": "1"}})]
runtime = Runtime(
    packages=("opencv-python-headless",), load=load, needs_own_process=needs_own_process, extra="opencv", label="OpenCV"
)
