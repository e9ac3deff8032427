"""Calling a module with flat inputs."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

import numpy as np
import torch

from rnnconform.backends.torch.kernels import without_cudnn
from rnnconform.backends.torch.nesting import ArgumentSlot, dtype_name, results, slots, substituted
from rnnconform.backends.torch.operators import Observer, observing, passively
from rnnconform.backends.torch.snapshots import evaluating
from rnnconform.network.precision import FORMATS, Array
from rnnconform.results.runnable import refusals

Arguments = Mapping[str, Any]  # by parameter: slots and constants, nested


def parameters_of(model: Any) -> list[Parameter]:
    """Those of its `forward`."""
    if not isinstance(model.forward, torch._C.ScriptMethod):
        return list(inspect.signature(model.forward).parameters.values())
    return [
        Parameter(
            one.name if one.name.isidentifier() else f"argument_{place}",
            Parameter.POSITIONAL_OR_KEYWORD,
            default=one.default_value if one.has_default_value() else Parameter.empty,
        )
        for place, one in enumerate(model.forward.schema.arguments[1:])
    ]


@dataclass(frozen=True, eq=False)
class ModuleCaller:
    model: Any
    parameters: Sequence[Parameter]

    @property
    def floats(self) -> list[Any]:
        """Its floating-point weights, or a stand-in."""
        held = [*self.model.parameters()] or [*self.model.buffers()]
        return [tensor for tensor in held if dtype_name(tensor) in FORMATS] or [torch.zeros(0)]

    def tensors(self, arguments: Arguments, inputs: Mapping[ArgumentSlot, Array]) -> dict[ArgumentSlot, Any]:
        device = self.floats[0].device

        def tensor(slot: ArgumentSlot) -> Any:
            made = torch.tensor(np.array(inputs[slot], order="C"), dtype=getattr(torch, slot.dtype))
            # Lengths stay on the CPU, as pack_padded_sequence demands.
            return made if slot.role == "lengths" else made.to(device)

        return {slot: tensor(slot) for slot in slots(arguments)}

    @property
    def batch_first(self) -> bool:
        layouts = (getattr(module, "batch_first", None) for module in self.model.modules())
        return next((bool(one) for one in layouts if one is not None), True)

    def arranged(self, arguments: Arguments, tensors: Mapping[ArgumentSlot, Any]) -> tuple[list[Any], dict[str, Any]]:
        """As positional and named arguments."""
        given = substituted(arguments, {slot: one.item() if slot.is_number else one for slot, one in tensors.items()})
        positional: list[Any] = []
        named: dict[str, Any] = {}
        in_line = True
        for parameter in self.parameters:
            if parameter.name not in given:
                in_line = False
            elif parameter.kind is Parameter.VAR_POSITIONAL:
                positional += given[parameter.name]
            elif parameter.kind is Parameter.VAR_KEYWORD:
                named |= given[parameter.name]
            elif in_line and parameter.kind is not Parameter.KEYWORD_ONLY:
                positional.append(given[parameter.name])
            else:
                named[parameter.name] = given[parameter.name]
        return positional, named

    @refusals()
    def call(
        self, arguments: Arguments, tensors: Mapping[ArgumentSlot, Any], observer: Observer | None = None
    ) -> list[tuple[str, Array]]:
        positional, named = self.arranged(arguments, tensors)
        if any(isinstance(one, torch.jit.ScriptModule | torch.fx.GraphModule) for one in self.model.modules()):
            observer = observer or passively  # so that sizes are checked
        with evaluating(self.model), without_cudnn(), warnings.catch_warnings(action="ignore"):
            with observing(observer) if observer else nullcontext():
                returned = self.model(*positional, **named)
            return results(returned, self.batch_first)
