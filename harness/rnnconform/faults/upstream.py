"""Faults that describe one upstream bug each."""

from dataclasses import replace

from rnnconform.faults.catalogue import layer_fault
from rnnconform.network import Layer
from rnnconform.stimulus import Setup


@layer_fault(
    "the slope of leaky_relu is rounded to float32",
    remedy="write the activation as arithmetic on the tensor, or use a slope that float32 holds exactly",
)
def leaky_slope_rounded(layer: Layer, setup: Setup) -> Layer | None:
    exact = layer.activation, layer.gate_activation
    g, f = (function.in_float32() if function.name == "leaky_relu" else function for function in exact)
    return replace(layer, activation=g, gate_activation=f) if setup.dtype == "float64" and (g, f) != exact else None
