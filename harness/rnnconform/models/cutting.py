"""The stack that `convert` takes from a model, as something to run in the framework that it came from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

from rnnconform.judge.models.exploring import any_inputs
from rnnconform.models.stacks import LayerStack, is_copy, with_merge
from rnnconform.network.blocks import Merge
from rnnconform.network.precision import Array, Dtype
from rnnconform.network.stimulus import Stimulus, Tensors
from rnnconform.reference.forward import merged
from rnnconform.results.contents import Contents, CutLayer, RecurrentLayer
from rnnconform.results.errors import InputError
from rnnconform.results.runnable import CannotRun, DeclaredTensor, Interface, LayerCall, Runnable

_MERGES: tuple[Merge, ...] = get_args(Merge)
_BACKWARD_FIRST = "joins its backward half first, and a bidirectional layer puts the forward half first"


class SourceStack(Runnable):
    """Each layer runs alone in its own framework, on the output of the one below. Raises `CannotRun` if one cannot."""

    def __init__(self, stack: LayerStack, dtype: Dtype, arithmetic: Dtype, states: bool) -> None:
        """`dtype` is that of its inputs. With `states`, it takes and returns them as a converted model does."""
        self._stack, self._runs, self._element = stack, list(map(_own_run, stack)), dtype
        self.dtype = arithmetic

        def sequence(name: str, width: int) -> DeclaredTensor:
            return DeclaredTensor(name=name, shape=("batch", "steps", width), dtype=dtype, batch_axis=0, time_axis=1)

        def ports(end: str) -> Iterator[DeclaredTensor]:
            for index, found in enumerate(stack if states else ()):
                for state, width in found.layer.state_widths.items():
                    name, shape = f"{state}{index}_{end}", (found.layer.directions, "batch", width)
                    yield DeclaredTensor(name=name, shape=shape, dtype=dtype, role="state", batch_axis=1)

        self.interface = Interface(
            inputs=(sequence("x", stack[0].layer.features), *ports("initial")),
            outputs=(sequence("output", stack[-1].layer.output_width), *ports("final")),
        )
        self._run([np.zeros((1, 1, stack[0].layer.features))])

    def call(self, inputs: Sequence[Array]) -> list[Array]:
        return self._run(inputs)[0][: len(self.interface.outputs)]

    def watch(self, inputs: Sequence[Array]) -> dict[str, LayerCall]:
        return self._run(inputs)[1]

    def _run(self, inputs: Sequence[Array]) -> tuple[list[Array], dict[str, LayerCall]]:
        given = (np.asarray(array, self._element) for array in inputs)
        x = next(given).swapaxes(0, 1)
        finals, calls = [], {}
        for found, run in zip(self._stack, self._runs, strict=True):
            layer = found.layer
            initial = {
                f"{name}.0": next(given, np.zeros((layer.directions, x.shape[1], width), self._element))
                for name, width in layer.state_widths.items()
            }
            tensors = {name: np.asarray(one, self._element) for name, one in run(Stimulus(x, state=initial)).items()}
            calls[found.name] = LayerCall(x=x, output=tensors["output"], final=tensors["h.0"], initial=initial)
            finals += [tensors[name] for name in initial]
            x = merged(np.split(tensors["output"], layer.directions, axis=-1), layer)
        return [x.swapaxes(0, 1), *finals], calls


def _own_run(found: RecurrentLayer) -> Callable[[Stimulus], Tensors]:
    if found.run:
        return found.run
    if found.run_stored:
        return partial(found.run_stored, found.layer)
    raise CannotRun("it holds weights alone")


def as_wired(contents: Contents, stack: LayerStack, states: bool) -> LayerStack:
    """With the merges that its graph shows. What the graph does within the stack, and a result would not, is refused.

    Raises `CannotRun` if the stack cannot be run where it lies.
    """
    if not (contents.cut and contents.runnable):
        return stack
    cut = contents.cut([found.name for found in stack], any_inputs(contents.runnable))
    dtype, wired = contents.runnable.dtype, []
    for index, (found, own) in enumerate(zip(stack, cut, strict=True)):
        culprit = f"{contents.name}: {found.name}"
        if own.has_own_state and not states:
            way_out = "convert it with --states, and pass that state to the result as an input"
            raise InputError(f"{culprit} starts from a stored state that is not zero, which would be lost; {way_out}")
        reader = cut[index + 1] if cut[index + 1 :] and cut[index + 1].depends_on_below else None
        if reader:
            merge = _merge_in([reader.x], found, own, dtype, culprit)
            if merge is None or not is_copy(reader.x, _joined(found, own, merge), dtype):
                cause = f"{stack[index + 1].name} does not read the output of {found.name} unchanged"
                raise InputError(f"{contents.name}: {cause}; convert each of them alone, and port what lies between")
            found = with_merge(found, merge)
        elif "merge" in found.assumed:
            if merge := _merge_in(own.joins, found, own, dtype, culprit):
                found = with_merge(found, merge)
            elif any(_is_as_large(tensor, own.output) for tensor in own.joins):
                cause = f"joins its directions by none of {', '.join(_MERGES)}"
                raise InputError(f"{culprit} {cause}; check the reshapes after it, or port it by hand")
        wired.append(replace(found, follows=stack[index - 1].name) if own.depends_on_below else found)
    return wired


def _merge_in(
    tensors: Sequence[Array], found: RecurrentLayer, own: CutLayer, dtype: Dtype, culprit: str
) -> Merge | None:
    """The last that one of the tensors shows, since a graph may concatenate the directions to sum them afterwards."""
    if found.layer.directions == 1:
        return found.layer.merge
    backward_first = np.roll(own.output, found.layer.width, axis=-1)
    for tensor in reversed(tensors):
        for merge in _MERGES:
            if _holds(tensor, _joined(found, own, merge), dtype):
                return merge
        if _holds(tensor, backward_first, dtype):
            raise InputError(f"{culprit} {_BACKWARD_FIRST}; swap the halves in the source, or port it by hand")
    return None


def _joined(found: RecurrentLayer, own: CutLayer, merge: Merge) -> Array:
    return merged(np.split(own.output, found.layer.directions, axis=-1), replace(found.layer, merge=merge))


def _holds(tensor: Array, sequence: Array, dtype: Dtype) -> bool:
    """With steps or rows first, and with any axes of size 1 beside them."""
    views = sequence, sequence.swapaxes(1, 2)
    return _is_as_large(tensor, sequence) and any(is_copy(tensor.reshape(view.shape), view, dtype) for view in views)


def _is_as_large(tensor: Array, sequence: Array) -> bool:
    return (tensor.size, tensor.shape[-1]) == (sequence.size, sequence.shape[-1])
