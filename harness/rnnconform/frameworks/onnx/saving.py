"""A network as an ONNX file."""

from pathlib import Path

import onnx

from rnnconform.frameworks.onnx.graph import Builder
from rnnconform.frameworks.onnx.running import missing
from rnnconform.network import Layer, Network
from rnnconform.wiring import Usage


def lacks(layer: Layer) -> str:
    return missing()


def save(network: Network, usage: Usage, path: Path) -> tuple[Path, list[str]]:
    """What to verify, and how to use it."""
    builder = Builder(network, usage)
    onnx.save_model(builder.model(), path, "protobuf")
    inputs, outputs = (
        ", ".join(port.name for port in ports) for ports in (builder.wiring.inputs, builder.wiring.outputs)
    )
    states = "; a state is (directions, batch, width)" * usage.takes_state
    return path, [f"inputs: {inputs}; outputs: {outputs}; a sequence is (batch, steps, width){states}"]
