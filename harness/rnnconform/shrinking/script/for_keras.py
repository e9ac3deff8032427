"""What `frameworks.keras` does, as source."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count

from rnnconform.activations import SIGMOID, TANH, Activation
from rnnconform.formats.keras_layers import built_in_activations
from rnnconform.network import Fill, Layer
from rnnconform.observation import Conventions
from rnnconform.shrinking.script.driver import Driver, Graph, Place, Trainable
from rnnconform.shrinking.script.sketch import Sketch
from rnnconform.shrinking.script.text import call, listed, literal
from rnnconform.targets.versions import before
from rnnconform.wiring import Port, Wiring, sequence_ports, state_ports

CLASSES = {"lstm": "LSTM", "gru": "GRU", "rnn": "SimpleRNN"}
FORMULAS = {
    "affine": "{alpha} * x + {beta}",
    "leaky_relu": "keras.activations.relu(x, {alpha})",
    "thresholded_relu": "keras.activations.relu(x, threshold={alpha})",
    "scaled_tanh": "{alpha} * keras.activations.tanh({beta} * x)",
    "hard_sigmoid": "keras.activations.relu({alpha} * x + {beta}, max_value=1.0)",
    "elu": "keras.activations.elu(x, {alpha})",
}
LOSS = "sum({}(y * probe) for y, probe in zip({}, probes, strict=True))"


class KerasModel(Driver):
    def __init__(self, sketch: Sketch) -> None:
        super().__init__(sketch)
        network, usage, host = self.network, self.usage, sketch.target.source.host
        self.backend = host.backend if host else ""
        self.keras_2 = before(sketch.versions, "keras", "3")
        self.names = [f"{layer.cell}_{index}" for index, layer in enumerate(network.layers)]
        self.compute_dtype = usage.mixed_precision or usage.dtype
        policy = f"mixed_{usage.mixed_precision}" if usage.mixed_precision else usage.dtype
        self.policy = None if policy == "float32" else literal(policy)
        slots = {
            f"{index}{'_backward' * side}": [(index, side)]
            for index, layer in enumerate(network.layers)
            for side in range(layer.directions)
        }
        x, output = sequence_ports(usage)
        if network.layers[-1].direction == "reverse" and usage.returns == "sequence":
            output = Port("output", "output", output.axes, reversed=True)
        mask = [Port("mask", "mask", "bt")] if usage.masked and not usage.implicit_mask else []
        initial, final = (state_ports(network, slots, "bw", end) for end in ("initial", "final"))
        self.wiring = Wiring((x, *mask, *initial * usage.takes_state), (output, *final))
        self.held = initial * usage.stateful

    def before_imports(self) -> list[str]:
        return [f'os.environ["KERAS_BACKEND"] = "{self.backend}"'] * (self.backend != "tensorflow")

    def model(self, *, static: bool) -> Iterator[str]:
        usage, wiring = self.usage, self.wiring
        if self.backend == "jax" and usage.dtype == "float64":
            yield 'jax.config.update("jax_enable_x64", True)'
        for name, formula in self._functions.values():
            yield from (
                "",
                "",
                "@keras.utils.register_keras_serializable()",
                f"def {name}(x):",
                f"    return {formula}",
            )
        yield from ("", "") if self._functions else ()
        fixed = {"b": static or usage.stateful, "t": static or usage.unroll, "w": True}
        for port in wiring.inputs:
            sizes = port.shape(self.network, usage.steps, usage.batch)
            batch, *shape = (size if fixed[axis] else None for axis, size in zip(port.axes, sizes, strict=True))
            dtype = '"bool"' if port.tensor == "mask" else self.policy and literal(self.compute_dtype)
            made = call("keras.Input", tuple(shape), batch_size=batch, dtype=dtype, name=literal(port.name))
            yield f"{port.name}_input = {made}"
        y = "x_input"
        if usage.masked and usage.implicit_mask:
            yield f"y = {call('keras.layers.Masking', dtype=self.policy)}({y})"
            y = "y"
        for index, layer in enumerate(self.network.layers):
            yield from self._layer(index, layer, y)
            y = "y"
        if head := self.network.head:
            activation = None if head.activation.name == "linear" else literal(head.activation.name)
            yield f"head = {call('keras.layers.Dense', len(head.bias), activation=activation, dtype=self.policy)}"
            yield from ("y = head(y)", f"head.set_weights({listed(map(_array, self.sketch.head))})")
        states = [port.name.removesuffix("_final") for port in wiring.outputs[1:]]
        yield f"model = keras.Model({_structure([f'{p.name}_input' for p in wiring.inputs])}, {listed(['y', *states])})"

    def conventions(self) -> Conventions:
        usage = self.usage
        zeroed = self.network.layers[-1].directions == 2 or usage.zero_output_for_mask
        fill: Fill = 0.0 if zeroed else "state" if self.backend == "jax" and not usage.unroll else "previous"
        return Conventions(fills=(fill,) * len(self.names), computes_in=usage.mixed_precision)

    def _layer(self, index: int, layer: Layer, y: str) -> Iterator[str]:
        usage, name, is_top = self.usage, self.names[index], index == len(self.names) - 1
        made = call(
            f"keras.layers.{CLASSES[layer.cell]}",
            layer.units,
            activation=None if layer.activation == TANH else self._activation(layer.activation),
            recurrent_activation=None if layer.gate_activation == SIGMOID else self._activation(layer.gate_activation),
            reset_after=None if layer.reset_after else False,
            use_bias=None if layer.bias else False,
            dropout=layer.dropout or None,
            return_sequences=usage.returns == "sequence" or not is_top or None,
            return_state=True,
            go_backwards=layer.direction == "reverse" or None,
            stateful=usage.stateful or None,
            unroll=usage.unroll or None,
            zero_output_for_mask=usage.zero_output_for_mask or None,
            # Not every backend can draw an orthogonal matrix in 16 bits.
            recurrent_initializer='"zeros"' if usage.dtype.endswith("16") else None,
            dtype=self.policy,
        )
        if layer.directions == 2:
            merge = None if layer.merge == "concat" else literal(layer.merge)
            made = call("keras.layers.Bidirectional", made, merge_mode=merge, dtype=self.policy)
        yield f"{name} = {made}"
        states = [port.name.removesuffix("_final") for port in self.wiring.outputs[1:] if port.slots[0][0] == index]
        mask = "mask_input" if usage.masked and not usage.implicit_mask else None
        initial = listed(f"{state}_initial_input" for state in states) if usage.takes_state else None
        yield f"y, {', '.join(states)} = {call(name, y, mask=mask, initial_state=initial)}"
        yield f"{name}.set_weights({listed(array for side in self.sketch.weights[index] for array in _stored(side))})"
        if layer.direction == "reverse" and not is_top:
            flip = "tf.reverse(y, [1])" if self.keras_2 else "keras.ops.flip(y, axis=1)"
            if usage.masked:
                keeping = {"output_shape": "lambda shape: shape", "mask": "lambda _, mask: mask", "dtype": self.policy}
                yield "# The mask that a go_backwards layer passes on is in input order already."
                yield f"flip = {call('keras.layers.Lambda', f'lambda y: {flip}', **keeping)}"
            yield f"y = {'flip(y)' if usage.masked else flip}"

    def _activation(self, function: Activation) -> str:
        return self._functions[function][0] if function in self._functions else literal(self._built_in(function))

    @cached_property
    def _functions(self) -> dict[Activation, tuple[str, str]]:
        """The name and the formula of each activation that Keras does not have."""
        first = self.network.layers[0]
        return {
            function: (name, FORMULAS[function.name].format(**function.parameters).replace("+ -", "- "))
            for name, function in (("gate_activation", first.gate_activation), ("activation", first.activation))
            if not self._built_in(function)
        }

    def _built_in(self, function: Activation) -> str | None:
        # To float32's precision, since a file cannot spell 1/6.
        same = (lambda one: one) if self.usage.dtype == "float64" else Activation.in_float32
        known = built_in_activations(keras_2=self.keras_2)
        return next((name for name, built_in in known if same(built_in) == same(function)), None)


class KerasLayers(KerasModel, Trainable):
    def definition(self) -> list[str]:
        return list(self.model(static=False))

    def tensor(self, port: Port, values: str) -> str:
        dtype = "bool" if port.tensor == "mask" else self.compute_dtype
        if not self.policy and self.sketch.case.checks == ("forward",):
            return call("np.array", values, literal(dtype))
        return call("tf.cast" if self.keras_2 else "keras.ops.convert_to_tensor", _array(values), literal(dtype))

    def call(self, arguments: Sequence[str]) -> str:
        return f"model({_structure(arguments)})"

    def call_in_training(self, arguments: Sequence[str], outputs: str) -> list[str]:
        return ["keras.utils.set_random_seed(0)", f"{outputs} = model({_structure(arguments)}, training=True)"]

    def numpy(self, tensor: str) -> str:
        return f"{tensor}.detach().cpu().double()" if self.backend == "torch" else f"np.array({tensor}, float)"

    def reset(self, with_state: bool) -> list[str]:
        lines = [f"{name}.reset_states()" for name in self.names]
        for port in self.held if with_state else ():
            index, side = port.slots[0]
            part = (".forward_layer", ".backward_layer")[side] * (self.network.layers[index].directions == 2)
            lines.append(f"{self.names[index]}{part}.states[{'hc'.index(port.tensor)}].assign({port.name})")
        return lines

    def parameter_count(self) -> str:
        return "model.count_params()"

    def differentiate(self, arguments: Sequence[str], floats: Sequence[str]) -> list[str]:
        if self.backend == "jax":
            outputs = f"model.stateless_call(weights, others, {_structure(arguments)})[0]"
            return [
                "others = [variable.value for variable in model.non_trainable_variables]",
                *("", "", "def loss(sources):", f"    {', '.join(floats)}, *weights = sources"),
                *(f"    outputs = {outputs}", f"    return {LOSS.format('keras.ops.sum', 'outputs')}", "", ""),
                f"gradients = jax.grad(loss)([{', '.join(floats)}, *(v.value for v in model.trainable_variables)])",
            ]
        if self.backend == "torch":
            watched = (f"{name}.requires_grad_()" for name in floats)
            return [
                f"sources = {listed([*watched, '*(variable.value for variable in model.trainable_variables)'])}",
                f"loss = {LOSS.format('torch.sum', self.call(arguments))}",
                "gradients = torch.autograd.grad(loss, sources, materialize_grads=True)",
            ]
        sources = listed([*floats, "*model.trainable_variables"])
        return [
            *("with tf.GradientTape() as tape:", f"    tape.watch({listed(floats)})"),
            f"    loss = {LOSS.format('tf.reduce_sum', self.call(arguments))}",
            f'gradients = tape.gradient(loss, {sources}, unconnected_gradients="zero")',
        ]

    def variables(self) -> dict[Place, tuple[int, str]]:
        found, numbers = {}, count()
        for index, sides in enumerate([*self.sketch.weights, [{"kernel": "", "bias": ""}]]):
            for side, parts in enumerate(sides):
                # Two biases are the rows of one variable.
                rows = {"input_bias": "[0]", "recurrent_bias": "[1]"} if "recurrent_bias" in parts else {}
                for part in parts:
                    if part != "recurrent_bias":
                        number = next(numbers)
                    found[index, side, part] = number, rows.get(part, "")
        return found


class KerasExport(KerasModel, Graph):
    def definition(self) -> list[str]:
        usage, ports = self.usage, self.wiring.inputs
        lines = [*self.model(static=not usage.dynamic), ""]
        lines.append("signature = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name) for tensor in model.inputs]")
        if self.keras_2:
            convert = call("tf2onnx.convert.from_keras", "model", "signature", opset=usage.opset)
            return [*lines, f"exported, _ = {convert}"]
        example = [call("np.ones", p.shape(self.network, usage.steps, usage.batch), self.dtype(p)) for p in ports]
        arguments = {"input_signature": "[signature]" if ports[1:] else "signature", "opset_version": usage.opset}
        path = 'f"{folder}/model.onnx"'
        return [
            *lines,
            f"model({_structure(example)})",
            *(f"{name}.reset_states()" for name in self.names if usage.stateful),
            "with tempfile.TemporaryDirectory() as folder:",
            "    " + call("model.export", path, '"onnx"', verbose=False, **arguments),
            f"    exported = onnx.load({path})",
        ]


def _stored(side: dict[str, str]) -> list[str]:
    biases = [source for part, source in side.items() if part.endswith("bias")]
    return [
        _array(source) for source in (side["input"], side["recurrent"], *([listed(biases)] if biases[1:] else biases))
    ]


def _array(source: str) -> str:
    return f"np.array({source})" if source.startswith("[") else source


def _structure(items: Sequence[str]) -> str:
    return listed(items) if items[1:] else items[0]
