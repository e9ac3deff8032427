"""A live Keras model or layer, as something to call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import keras
import numpy as np

from rnnconform.backends.keras.files.flow import Flow, output_names
from rnnconform.backends.keras.files.wiring import chain, keys_of, leaves, mapped
from rnnconform.backends.keras.guessing import Arguments, guesses, made_up
from rnnconform.backends.keras.rounding import Rounder
from rnnconform.backends.keras.structure import (
    LOOPS,
    is_built_in,
    kept_states,
    live_wiring,
    named_layers,
    nested_inputs,
    spec_of,
    sublayers,
    undisturbed,
)
from rnnconform.backends.keras.tensors import compiled, dtype_of, full_precision, is_concrete, spec, to_array, to_tensor
from rnnconform.backends.keras.watching import LayerWatcher, first_to_differ, recording, seen_wiring
from rnnconform.network.precision import FORMATS, Array
from rnnconform.results.contents import coarsest
from rnnconform.results.rounding import Rounding
from rnnconform.results.runnable import (
    CannotRun,
    DeclaredTensor,
    Examples,
    Interface,
    LayerCall,
    Runnable,
    Tracing,
    refusals,
)


class KerasRunnable(Runnable):
    framework = "keras"
    under_xla = False

    def __init__(self, model: Any, arguments: Arguments | None = None) -> None:
        """`arguments` are for a model that declares no inputs."""
        self._model, self._watcher = model, LayerWatcher(model)
        self.dtype = coarsest([x.compute_dtype for x in sublayers(model) if x.weights and x.compute_dtype in FORMATS])
        self._is_plain = all(map(is_built_in, sublayers(model)))
        self._rounded: dict[Rounding, tuple[Rounder, Callable[..., list[Any]]]] = {}
        self._instead: Callable[..., list[Any]] | None = None  # of `_forward`
        wiring = live_wiring(model) or chain([(model.name, spec_of(model), None)], {})
        self._follow(Flow(wiring))
        declared = None if arguments else nested_inputs(model)
        self._arguments = arguments or Arguments((declared,))
        if declared is None:
            self.interface = replace(self.flow.interface([], []), declared=False)
            return
        names = output_names(wiring)
        names = names if len(names) == len(model.outputs) else [""] * len(model.outputs)
        inputs = [_declared(x, key or x.name) for key, x in zip(keys_of(declared), leaves(declared), strict=True)]
        self.interface = self.flow.interface(inputs, list(map(_declared, model.outputs, names)))

    @refusals()
    def call(self, inputs: Sequence[Array]) -> list[Array]:
        return [to_array(output) for output in (self._instead or self._forward)(*self._tensors(inputs))]

    def reset(self) -> None:
        for state in kept_states(self._model):
            state.assign(to_tensor(np.zeros(state.shape), state.dtype))

    def borrowed(self) -> AbstractContextManager[None]:
        return undisturbed(self._model)

    @refusals()
    def watch(self, inputs: Sequence[Array]) -> dict[str, LayerCall]:
        with recording(self._model) as seen:
            self._eagerly(*self._tensors(inputs))
        return self._watcher.layer_calls(seen)

    @refusals()
    def intermediates(self, inputs: Sequence[Array]) -> list[Array]:
        with recording(self._model) as seen:
            self._eagerly(*self._tensors(inputs))
        arrays = [to_array(tensor) for one in seen for tensor in leaves(one.result) if is_concrete(tensor)]
        return [array for array in arrays if array.dtype.kind == "f"]

    @contextmanager
    def shaken(self, seed: int, size: float) -> Iterator[bool]:
        embeddings = [layer for layer in sublayers(self._model) if isinstance(layer, keras.layers.Embedding)]
        tables = [(table, to_array(table)) for x in embeddings for table in x.weights if dtype_of(table) in FORMATS]
        random = np.random.default_rng(seed)
        try:
            for table, values in tables:
                draw = random.standard_normal(values.shape, np.float32)
                table.assign(to_tensor(values + values * (size * draw), table.dtype))
            yield bool(tables)
        finally:
            for table, values in tables:
                table.assign(to_tensor(values, table.dtype))

    @contextmanager
    def rounded(self, rounding: Rounding, stretch: float) -> Iterator[None]:
        if rounding not in self._rounded:
            self._rounded[rounding] = Rounder(self._model, rounding), self._traced()
        rounder, self._instead = self._rounded[rounding]
        try:
            with rounder.at(stretch):
                yield
        finally:
            self._instead = None

    def fitted(self, other: Interface | None, examples: Examples) -> Runnable:
        model = self._model
        if self.interface.inputs:
            return self._without_first_sizes() or self._refined()
        if any(isinstance(layer, LOOPS) and not layer.weights for _, layer in named_layers(model)):
            raise CannotRun(f"{model.name} has no weights yet; build or call it first", "load")
        refusal = ""
        for arguments in guesses(model, other, examples):
            candidate = KerasRunnable(model, arguments)
            candidate.under_xla = self.under_xla
            try:
                with self.borrowed():
                    candidate._learn()
            except CannotRun as error:
                refusal = refusal or f" (it said: {error})"
            else:
                return candidate
        name = Arguments((None,)).names(model)[0]
        raise CannotRun(f"no value could be made for the input {name!r} of {model.name}{refusal}", "load")

    def standing_in(self, tracing: Tracing) -> AbstractContextManager[dict[str, Any]]:
        if not isinstance(self._model, keras.Model) or self._arguments.named:
            raise CannotRun("Keras exports only a keras.Model whose inputs are positional; wrap it in one")
        specs = iter(
            spec(
                traced.name,
                [None if axis in "btu" else n for axis, n in zip(traced.axes, traced.shape, strict=True)],
                one.dtype,
            )
            for traced, one in zip(tracing.inputs, self.interface.inputs, strict=True)
        )
        signature = list(mapped(lambda _: next(specs), self._arguments.positional))
        return nullcontext({"model": self._model, "signature": signature})

    def _follow(self, flow: Flow) -> None:
        self.flow, self.masked_layers, self.random = flow, flow.masked_layers, flow.random
        self.relayed_masks = flow.relayed_masks

    def _tensors(self, inputs: Sequence[Array]) -> list[Any]:
        declared = self.interface.inputs
        return [to_tensor(np.asarray(array), one.dtype) for array, one in zip(inputs, declared, strict=True)]

    def _result(self, tensors: Sequence[Any]) -> Any:
        remaining = iter(tensors)
        args, kwargs = mapped(lambda _: next(remaining), (self._arguments.positional, self._arguments.named))
        with full_precision():
            return self._model(*args, **kwargs, training=False)

    def _eagerly(self, *tensors: Any) -> list[Any]:
        return [output for output in leaves(self._result(tensors)) if output is not None]

    @cached_property
    def _forward(self) -> Callable[..., list[Any]]:
        return self._traced()

    def _traced(self) -> Callable[..., list[Any]]:
        """As a graph, which is how `predict` runs it, unless it holds Python code that a trace would freeze."""
        if not (self._is_plain or self.under_xla):
            return self._eagerly
        return compiled(
            lambda *tensors: self._eagerly(*tensors),
            [(one.shape, one.dtype) for one in self.interface.inputs],
            self.under_xla,
        )

    def _without_first_sizes(self) -> Runnable | None:
        """A Sequential model with no `Input` records the sizes of its first call, batch and all, but takes others."""
        first = self.interface.inputs[0]
        if not isinstance(self._model, keras.Sequential) or self.interface.stateful or None in (first.shape or [None]):
            return None
        candidate = KerasRunnable(self._model, Arguments((made_up(first, 0),)))
        candidate.under_xla = self.under_xla
        try:
            with self.borrowed():
                candidate._learn()
        except CannotRun:
            return None
        return candidate if candidate.interface.inputs[0].shape != first.shape else None

    def _refined(self) -> Runnable:
        """A call shows what the user's own layers do with the inputs, which the graph does not."""
        if self._is_plain:
            return self
        inputs = [made_up(one, at) for at, one in enumerate(self.interface.inputs)]
        try:
            with self.borrowed():
                flow, random, _ = self._recorded(inputs)
        except CannotRun:  # the probes try other inputs, and report it if none will do
            return self
        for place, told in self.flow.told.items():
            flow.told[place] = told | flow.told.get(place, {})
        self.masked_layers = {**flow.masked_layers, **self.masked_layers}
        self.random = self.random or random
        seen = flow.interface(list(self.interface.inputs), [])
        self.interface = replace(
            self.interface,
            inputs=seen.inputs,
            stateful=bool(kept_states(self._model)),
            pads_anywhere=bool(self.masked_layers),
        )
        return self

    @refusals()
    def _recorded(self, inputs: list[Array]) -> tuple[Flow, str, Any]:
        runs = []
        for _ in range(2):
            self.reset()
            tensors = self._tensors(inputs)
            with recording(self._model) as seen:
                result = self._result(tensors)
            runs.append(seen)
        flow = Flow(seen_wiring(seen, tensors))
        return flow, flow.random or first_to_differ(*runs), result

    def _learn(self) -> None:
        """The interface, from calls on the example arguments and on others a little larger."""
        arrays, names = self._arguments.arrays(), self._arguments.names(self._model)
        inputs = list(map(_declared, arrays, names))
        self.interface = Interface(inputs=tuple(inputs))
        flow, random, result = self._recorded(arrays)
        self._follow(flow)
        named = zip(leaves(result), keys_of(result), strict=True)
        outputs = [_declared(tensor, key) for tensor, key in named if tensor is not None]
        found = flow.interface(inputs, outputs)
        inputs, outputs = list(found.inputs), list(found.outputs)
        for axis, group in _axes_to_try(found.inputs):
            larger = [_grown(array, axis) if at in group else array for at, array in enumerate(arrays)]
            try:
                with refusals():
                    shapes = [tuple(output.shape) for output in self._eagerly(*self._tensors(larger))]
            except CannotRun:
                continue
            inputs = [_freed(one, array.shape) for one, array in zip(inputs, larger, strict=True)]
            outputs = list(map(_freed, outputs, shapes))
        if not self._arguments.from_user:
            inputs = [replace(one, dtype="int32") if one.role == "tokens" else one for one in inputs]
        self.random, bare = random, found.bare and self._is_plain
        outputs = [replace(one, optional=one.optional and bare) for one in outputs]
        self.interface = replace(found, inputs=tuple(inputs), outputs=tuple(outputs), declared=False, bare=bare)


def _declared(tensor: Any, name: str) -> DeclaredTensor:
    return DeclaredTensor(name=name, shape=tuple(tensor.shape), dtype=dtype_of(tensor))


def _axes_to_try(inputs: Sequence[DeclaredTensor]) -> Iterator[tuple[int, list[int]]]:
    """Each axis that may be free, with the inputs in which it has one size. Features and states have no such axis."""
    groups: dict[tuple[int, Any], list[int]] = {}
    for place, one in enumerate(inputs):
        shape = one.shape or ()
        has_features = len(shape) > 1 and one.role not in ("tokens", "mask", "unknown")
        for axis, size in enumerate(shape[:1] if one.role == "state" else shape[: -1 if has_features else None]):
            groups.setdefault((axis, size), []).append(place)
    return ((axis, group) for (axis, _), group in groups.items())


def _grown(array: Array, axis: int) -> Array:
    return np.concatenate([array, array], axis)


def _freed(tensor: DeclaredTensor, other: Sequence[int]) -> DeclaredTensor:
    if tensor.shape is None or len(tensor.shape) != len(other):
        return replace(tensor, shape=None)
    return replace(tensor, shape=tuple(a if a == b else None for a, b in zip(tensor.shape, other, strict=True)))
