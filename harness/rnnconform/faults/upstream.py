"""Faults that describe one upstream bug each."""

from rnnconform.faults.catalogue import layer_fault
from rnnconform.network import Layer
from rnnconform.stimulus import Setup


@layer_fault(
    "the parameters of the activations are rounded to float32",
    remedy="write the activation as arithmetic on the tensor, or use parameters that float32 holds exactly",
)
def activation_parameters_rounded(layer: Layer, setup: Setup) -> Layer | None:
    narrowed = layer.with_float32_attributes()
    same = (narrowed.activation, narrowed.gate_activation) == (layer.activation, layer.gate_activation)
    return narrowed if setup.dtype == "float64" and not same else None
