"""A user's ONNX model, called from end to end in ONNX Runtime."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal

import numpy as np
from onnx import helper, numpy_helper

from rnnconform.backends.graphs import roles
from rnnconform.backends.graphs.flow import TensorName, reads_values
from rnnconform.backends.onnx import declarations, running, tapping
from rnnconform.backends.onnx.flow import OnnxFlow
from rnnconform.backends.onnx.loading import LoadedModel
from rnnconform.backends.onnx.nodes import RecurrentNode
from rnnconform.backends.onnx.rounding import STRETCH, add_rounding
from rnnconform.network.precision import FORMATS, Array
from rnnconform.results.rounding import Rounding
from rnnconform.results.runnable import CannotRun, Interface, LayerCall, Runnable, Tracing, refusals

View = Literal["outputs", "layers", "intermediates"]
_DRAWS = 65_537  # a large table reuses them, and a prime keeps its rows from getting the same ones


class OnnxRunnable(Runnable):
    framework = "onnx"
    runtime: Callable[[bytes], Any] | None = None  # gives a session, if that is not to be ONNX Runtime's

    def __init__(
        self, loaded: LoadedModel, flow: OnnxFlow, interface: Interface, layers: Mapping[str, Sequence[RecurrentNode]]
    ) -> None:
        """`layers` are those of the top graph: a subgraph has no way to show what it computes."""
        self.interface = interface
        self.dtype = declarations.coarsest_float(flow, interface)
        self.random = declarations.random_operation(flow)
        self._loaded, self._flow, self._layers = loaded, flow, layers
        self._inputs = declarations.fed_inputs(loaded)
        self._shaken: dict[str, Array] = {}
        self._rounding: Rounding | None = None
        self._stretch: dict[str, Array] = {}
        # By the view, by whether the tables are inputs and by the rounding: the session and the names of its outputs.
        self._sessions: dict[tuple[View, bool, Rounding | None], tuple[Any, list[str]] | CannotRun] = {}

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._sessions.clear()  # they hold copies of the weights

    def call(self, inputs: Sequence[Array]) -> list[Array]:
        outputs = self._run("outputs", inputs)
        with refusals():
            return [_as_array(outputs[one.name]) for one in self.interface.outputs]

    def watch(self, inputs: Sequence[Array]) -> dict[str, LayerCall]:
        if not self._layers:
            return {}
        try:
            with refusals():
                outputs = self._run("layers", inputs)
                return {name: tapping.layer_call(nodes, outputs) for name, nodes in self._layers.items()}
        except CannotRun:
            self.call(inputs)  # which raises if the model is at fault, and not the taps
            return {}

    def intermediates(self, inputs: Sequence[Array]) -> list[Array]:
        try:
            return tapping.intermediates(self._run("intermediates", inputs))
        except CannotRun:
            return [output for output in self.call(inputs) if output.dtype.kind == "f"]

    @contextmanager
    def shaken(self, seed: int, size: float) -> Iterator[bool]:
        generator, before = np.random.default_rng(seed), self._shaken
        self._shaken = {}
        for name, table in self._tables.items():
            shares = (size * generator.standard_normal(min(table.size, _DRAWS))).astype(table.dtype)
            shaken = self._shaken[name] = np.resize(shares, table.shape)
            shaken *= table  # in place, since a table may be most of the model
            shaken += table
        try:
            yield bool(self._shaken)
        finally:
            self._shaken = before

    @contextmanager
    def rounded(self, rounding: Rounding, stretch: float) -> Iterator[None]:
        self._rounding, self._stretch = rounding, {STRETCH: np.array(stretch, np.float32)}
        try:
            yield
        finally:
            self._rounding, self._stretch = None, {}

    @contextmanager
    def standing_in(self, tracing: Tracing) -> Iterator[dict[str, Any]]:
        from rnnconform.backends.onnx.format import ONNX  # which imports the schema of cases

        ONNX.model_in(tracing.folder).write_bytes(self._whole(tapping.copy_of(self._loaded.model)))
        yield {}

    def _whole(self, model: Any) -> bytes:
        """With the large initialisers that were held apart, since few runtimes take weights as inputs."""
        graph, held = model.graph, self._loaded.held
        for index in reversed(range(len(graph.input))):
            if graph.input[index].name in held and model.ir_version >= 4:
                del graph.input[index]
        graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in held.items())
        return bytes(model.SerializeToString())

    @cached_property
    def _tables(self) -> dict[str, Array]:
        """The stored arrays that turn integers into floating-point numbers."""
        flow = self._flow
        starts = [TensorName(one.name) for one in self.interface.inputs if one.role in ("tokens", "unknown")]
        found: dict[str, Array] = {}
        for start in starts:
            tables = [self._stored_floats(table) for table, _, _ in roles.lookups(flow, start) if table]
            if not any(tables):
                operands = (n for use in flow.uses(flow.reached([start], reads_values)) for n in use.operation.inputs)
                met = map(self._stored_floats, filter(flow.is_constant, operands))
                tables = [next((some for some in met if any(array.ndim > 1 for array in some.values())), {})]
            for some in tables:
                found |= some
        return found

    def _stored_floats(self, constant: TensorName) -> dict[str, Array]:
        name, scope = self._flow.unaliased(constant)
        arrays = self._flow.scopes[scope].stored_sources(name)
        return {name: array for name, array in arrays.items() if array.dtype.kind == "f" and array.size > 1}

    def _run(self, view: View, inputs: Sequence[Array]) -> dict[str, Any]:
        key = view, bool(self._shaken), self._rounding
        if key not in self._sessions:
            try:
                self._sessions[key] = self._load(view)
            except CannotRun as refusal:
                self._sessions[key] = refusal
        if isinstance(loaded := self._sessions[key], CannotRun):
            raise loaded.with_traceback(None)
        if len(inputs) != len(self._inputs):
            raise CannotRun(f"it takes {len(self._inputs)} inputs, and was given {len(inputs)}")
        session, names = loaded
        with refusals():
            feed = {value.name: as_fed(array, value.type) for value, array in zip(self._inputs, inputs, strict=True)}
            held = {} if self.runtime else self._loaded.held
            return dict(zip(names, session(held | self._shaken | self._stretch | feed), strict=True))

    @refusals("load")
    def _load(self, view: View) -> tuple[Any, list[str]]:
        model = tapping.copy_of(self._loaded.model)
        if view == "layers":
            tapping.tap_layers(model, self._layers)
        if view == "intermediates":
            tapping.tap_intermediates(model, self._flow, [value.name for value in self._inputs])
        if self._shaken:
            tapping.take_as_inputs(model, self._shaken)
        if self._rounding:
            add_rounding(model, self._flow, self._rounding, FORMATS[self.dtype].holder)
        session = self.runtime(self._whole(model)) if self.runtime else running.load(model)
        return session, [value.name for value in model.graph.output]


def as_fed(array: Array, declared: Any) -> Any:
    if declared.HasField("optional_type"):
        return as_fed(array, declared.optional_type.elem_type)
    if declared.HasField("sequence_type"):
        return [as_fed(item, declared.sequence_type.elem_type) for item in array]
    dtype = helper.tensor_dtype_to_np_dtype(declared.tensor_type.elem_type)
    return np.asarray(np.asarray(array, str) if dtype.kind == "O" else array, dtype, order="C")


def _as_array(output: Any) -> Array:
    """Numbers that are equal where the outputs are: a sequence is stacked, and each string gives its checksum."""
    if isinstance(output, dict):
        return np.array([output[key] for key in sorted(output)])
    if output is None or isinstance(output, list):
        items = [_as_array(item) for item in output or ()]
        if len({item.shape for item in items}) > 1:
            return np.concatenate([item.ravel() for item in items])
        return np.array(items)
    if output.dtype.kind == "O":
        return np.array([zlib.crc32(text.encode()) for text in output.flat], np.int64).reshape(output.shape)
    return np.asarray(output)
