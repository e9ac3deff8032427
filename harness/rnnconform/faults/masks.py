"""Faults in masks and padding."""

from dataclasses import replace

from rnnconform.faults.catalogue import layer_fault
from rnnconform.network import Layer
from rnnconform.stimulus import Setup


@layer_fault("the mask is ignored", remedy="pass the mask or the lengths to every recurrent layer yourself")
def mask_ignored(layer: Layer, setup: Setup) -> Layer | None:
    return None if setup.stimulus.mask is None else replace(layer, reads_padding=True)
