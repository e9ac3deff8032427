"""A user's own Keras model: reading it, and setting its recurrent weights."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

from rnnconform.backends.keras.files.flow import Flow
from rnnconform.backends.keras.files.layers import Side, is_quantised, keras_layer
from rnnconform.backends.keras.files.wiring import chain
from rnnconform.backends.keras.layout import to_variables
from rnnconform.backends.keras.running import KerasRunnable
from rnnconform.backends.keras.structure import (
    CELLS,
    LayerCells,
    kept_states,
    named_layers,
    places,
    spec_of,
    sublayers,
    undisturbed,
)
from rnnconform.backends.keras.tensors import (
    KERAS_2,
    ON_TENSORFLOW,
    flatten,
    full_precision,
    hard_sigmoid_of_keras_2,
    to_numpy,
    to_tensor,
    viewed,
)
from rnnconform.network.blocks import Layer
from rnnconform.network.precision import Array
from rnnconform.network.stimulus import Stimulus, Tensors
from rnnconform.results.contents import Contents, Unmodelled, weights_among
from rnnconform.results.rounding import Rounding
from rnnconform.results.runnable import Provenance, refusals

VERSION = "2.15" if KERAS_2 else "3"
STEP = "keras" if ON_TENSORFLOW else f"keras-{keras.backend.backend()}"
# Its operands are symmetric too, so those of one sign have 127 steps.
_INT8 = Rounding(name="dynamic 8-bit quantisation", operand_steps=127)
_OPTIONS = ("activation", "recurrent_activation")


def read(model: Any, version: str = VERSION) -> Contents:
    """`version` is that of the Keras whose activations it has."""
    layers, unread, used = [], {}, set()
    for name, place in places(model).items():
        try:
            found = keras_layer(name, [_side(*pair) for pair in place.cells], version, place.merge)
        except Unmodelled as reason:
            unread[name] = str(reason)
        else:
            layers.append(
                replace(found, run=partial(_run_alone, place, found.layer), computes_in=place.cells[0][0].compute_dtype)
            )
            used |= {id(variable) for cell, _ in place.cells for variable in cell.weights}
    states = {id(state) for state in kept_states(model)}
    others = {
        getattr(variable, "path", variable.name): _values(variable)
        for variable in model.weights
        if id(variable) not in used | states
    }
    steps = {}
    for codes, scale, axis in _int8_weights(model):
        step = 1 / np.expand_dims(others.pop(scale.path), axis)
        others[codes.path], steps[codes.path] = others[codes.path] * step, step
    contents = Contents(
        model.name,
        "Keras model",
        tuple(layers),
        unread,
        weights_among(others),
        rounding=_INT8 if steps else None,
        steps=steps,
        unmodelled="it has integer weights of another kind than int8" if is_quantised(others.values()) else "",
    )
    if isinstance(model, CELLS):
        return contents
    runnable = KerasRunnable(model)
    flow = runnable.flow
    if not flow.loops:  # the user's own code calls them, most likely in the order in which it made them
        specs = [(name, spec_of(layer), None) for name, layer in named_layers(model)]
        flow = Flow(chain([one for one in specs if one[1]["class_name"]], {}))
    provenance = Provenance(steps=(STEP,), fields=flow.fields())
    return replace(contents, runnable=runnable, interface=runnable.interface, provenance=provenance)


@refusals("load")
def load(path: Path, trust: bool = False) -> Any:
    """Only for a file whose config has been screened, or that is trusted."""
    return keras.models.load_model(path, compile=False, safe_mode=not trust)


def refuses_weights(model: Any, name: str) -> str:
    return ""


def set_weights(model: Any, name: str, layer: Layer) -> None:
    for (cell, _), weights in zip(places(model)[name].cells, layer.weights, strict=True):
        arrays = to_variables(replace(layer, weights=(weights,)), np.float64)
        for index, variable in enumerate(_variables(cell)):
            variable.assign(to_tensor(arrays[index] if arrays[index:] else np.zeros(variable.shape), variable.dtype))


def _int8_weights(model: Any) -> Iterator[tuple[Any, Any, int]]:
    """Each with the variable that it is divided by, and the axis that this lacks."""
    for layer in dict.fromkeys(sublayers(model)):
        if getattr(layer, "quantization_mode", None) == "int8":
            if isinstance(layer, keras.layers.Dense):
                yield layer._kernel, layer.kernel_scale, 0
            elif isinstance(layer, keras.layers.Embedding):
                yield layer._embeddings, layer.embeddings_scale, 1


def _variables(cell: Any) -> list[Any]:
    """By name, since `weights` moves the frozen ones to its end."""
    return [cell.kernel, cell.recurrent_kernel, *([cell.bias] if cell.use_bias else [])]


def _values(variable: Any) -> Array:
    values = viewed(variable)
    return values.astype(np.float32) if values.dtype.name == "bfloat16" else values


def _side(cell: Any, backward: bool) -> Side:
    kind = next((own.__name__ for own in CELLS if type(cell).call is own.call), None)
    if kind is None:
        raise Unmodelled(f"its cell, {type(cell).__name__}, is not one of Keras' LSTM, GRU and SimpleRNN")
    if not cell.built:
        raise Unmodelled("it has no weights yet; build or call the model first")
    config: dict[str, Any] = {option: _name(getattr(cell, option)) for option in _OPTIONS if hasattr(cell, option)}
    config["reset_after"] = getattr(cell, "reset_after", True)
    dtype = cell.kernel.dtype
    return Side(list(map(_values, _variables(cell))), getattr(dtype, "name", dtype), kind, config, backward)


def _name(function: Any) -> str:
    if function is hard_sigmoid_of_keras_2:
        return "hard_sigmoid"
    name = getattr(function, "__name__", type(function).__name__)
    return name if getattr(keras.activations, name, None) is function else f"a callable, {name}"


@refusals()
def _run_alone(place: LayerCells, layer: Layer, stimulus: Stimulus) -> Tensors:
    """Its own cells, each in a new time loop."""
    outputs, finals = [], []
    for side, (cell, backward) in enumerate(place.cells):
        options = {"go_backwards": backward, "dtype": cell.dtype_policy, "name": "alone"}
        loop = keras.layers.RNN(cell, return_sequences=True, return_state=True, **options)
        state = [to_tensor(stimulus.state[f"{name}.0"][side], cell.compute_dtype) for name in layer.state_widths]
        x = to_tensor(stimulus.x.swapaxes(0, 1), cell.compute_dtype)
        with undisturbed(cell), full_precision():
            output, *final = map(to_numpy, flatten(loop(x, initial_state=state, training=False)))
        outputs.append(output.swapaxes(0, 1)[:: -1 if backward else 1])
        finals.append(final)
    states = {f"{name}.0": np.stack(sides) for name, *sides in zip(layer.state_widths, *finals, strict=True)}
    return {"output": np.concatenate(outputs, axis=-1)} | states
