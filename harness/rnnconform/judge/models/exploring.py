"""Finding what a model runs on: which axes are its batch and its time, and which sizes and values it takes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rnnconform.judge.models.roles import label, with_roles
from rnnconform.judge.models.samples import MOST_VALUES, InputPlan, Sample, Sampler, Style, first_sequence
from rnnconform.network.precision import Array, Dtype
from rnnconform.results.runnable import CannotRun, DeclaredTensor, Runnable, Shape

BATCHES = (3, 1, 2, 4)
# The longer ones are for a model that refuses the shorter, as one that starts with convolutions may.
LENGTHS = (13, 32, 64, 256, 512, 1024, 4096, 16000)
STYLES: tuple[Style, ...] = ("signed", "positive", "unit")


class NoInputs(CannotRun):
    """None that are valid could be made. The message says what to do."""


def any_inputs(model: Runnable) -> list[Array]:
    inputs = with_roles(model.interface).inputs
    sampler = explore(model, inputs, [None] * len(inputs), model.dtype)
    return list(sampler.feed(sampler.base).arrays)


def finite_outputs(model: Runnable, inputs: Sequence[Array]) -> list[Array]:
    """Of a call from where it stands. An infinity among finite values is how logits are masked."""
    outputs = model.call(inputs)
    for output in (output for output in outputs if output.dtype.kind == "f" and output.size):
        if np.isnan(output).any() or not np.isfinite(output).any() or np.isposinf(output).any():
            raise CannotRun("its output is not finite")
    return outputs


def explore(
    model: Runnable,
    inputs: Sequence[DeclaredTensor],
    examples: Sequence[Array | None],
    dtype: Dtype,
    hints: Sequence[int] = (),
) -> Sampler:
    """`hints` are sizes that may be the only ones that it takes. Raises `CannotRun` with its first refusal."""
    inputs = [_shaped(one, example) for one, example in zip(inputs, examples, strict=True)]
    if not inputs:
        raise NoInputs("it takes no input")
    first = inputs[first_sequence(inputs)]
    sampler = _running(model, inputs, examples, dtype, hints, _guessed_axes(first))
    if (seen := _seen_axes(model, sampler)) != sampler.first.axes:
        with suppress(CannotRun):
            return _running(model, inputs, examples, dtype, hints, seen)
    return sampler


def _shaped(declared: DeclaredTensor, example: Array | None) -> DeclaredTensor:
    name = label(declared, 0, "the input")
    if declared.shape is None and example is None:
        raise NoInputs(f"{name} has no declared shape; pass an example of it with --inputs")
    if declared.role == "unknown" and example is None and declared.dtype != "bool":
        raise NoInputs(f"the valid values of {name} are not known; pass it with --inputs {declared.name or 'NAME'}=...")
    if declared.role == "tokens" and not declared.vocabulary and example is None:
        raise NoInputs(f"the vocabulary size of {name} is not known; pass an example of it with --inputs")
    if declared.shape is None and example is not None:
        return replace(declared, shape=(None,) * min(example.ndim, 2) + example.shape[2:])
    return declared


def _running(
    model: Runnable,
    inputs: Sequence[DeclaredTensor],
    examples: Sequence[Array | None],
    dtype: Dtype,
    hints: Sequence[int],
    axes: str,
) -> Sampler:
    sampler = Sampler(list(_plans(inputs, examples, axes)), Sample(), dtype)
    refusal: CannotRun | None = None
    for batch, steps in _sizes(sampler, hints):
        for style in ("given", *STYLES) if any(plan.example is not None for plan in sampler.plans) else STYLES:
            sample = Sample(batch, steps, style=style)
            if sampler.values_in(sample) > MOST_VALUES:
                refusal = refusal or NoInputs(f"an input would pass the limit of {MOST_VALUES:,} values")
                break
            try:
                model.reset()
                finite_outputs(model, sampler.feed(sample).arrays)
                return replace(sampler, base=sample)
            except CannotRun as error:
                refusal = refusal or error
                if error.stage == "load":
                    raise
                if error.exception:  # other values help only where it was not finite
                    break
    assert refusal
    raise refusal


def _sizes(sampler: Sampler, hints: Sequence[int]) -> Iterator[tuple[int, int]]:
    first, batch, steps = sampler.first, sampler.fixed("b"), sampler.fixed("t")
    given = dict(zip(first.axes, () if first.example is None else first.example.shape, strict=False))
    lengths = [steps] if steps else [LENGTHS[0], *filter(None, [given.get("t")]), *hints, *LENGTHS[1:], *range(1, 129)]
    batches = [batch] if batch else [BATCHES[0], *filter(None, [given.get("b")]), *BATCHES[1:], *hints]
    # Each length at the usual batch first, and each batch at the likeliest lengths, since refusals take time too.
    pairs = [(rows, length) for length in lengths[: 3 + len(hints)] for rows in batches]
    pairs += [(rows, length) for rows in batches[:2] for length in lengths]
    return iter(dict.fromkeys(pairs))


def _guessed_axes(first: DeclaredTensor) -> str:
    shape = first.shape or ()
    axes = ["-"] * len(shape)
    for letter, axis in (("b", first.batch_axis), ("t", first.time_axis)):
        if axis is not None:
            axes[axis] = letter
    for axis in (axis for axis, size in enumerate(shape) if not isinstance(size, int) and axes[axis] == "-"):
        axes[axis] = "b" if "b" not in axes and (axis < 2 and len(shape) > 1) and (axis == 0 or "t" in axes) else "t"
    if len(shape) == (3 if first.role == "values" else 2):  # a sequence whose sizes are fixed
        for letter, axis in (("b", 0), ("t", 1), ("b", 1)):
            if letter not in axes and axes[axis] == "-":
                axes[axis] = letter
    return "".join(axes)


def _seen_axes(model: Runnable, sampler: Sampler) -> str:
    """By what the first recurrent layer takes for its batch and its time, where the model does not declare them."""
    first, feed = sampler.first, sampler.feed(sampler.base)
    if first.declared.time_axis is not None:
        return first.axes
    model.reset()
    x = next((call.x for call in model.watch(feed.arrays).values() if call.x is not None), None)
    if x is None:
        return first.axes
    (steps, batch), shape, axes = x.shape[:2], first.shape(sampler.base), list(first.axes)
    sizes = dict(zip(axes, shape, strict=True))
    if steps != batch and (sizes.get("t") == batch or sizes.get("b") == steps) and sizes.get("t") != steps:
        axes = [{"b": "t", "t": "b"}.get(letter, letter) for letter in axes]
    # A fixed axis is time only if the layer takes that many steps: (batch, channels, steps) is as usual.
    time = axes.index("t") if "t" in axes else None
    if time is None or (first.sizes[time] and shape[time] != steps):
        fitting = [axis for axis, size in enumerate(shape) if size == steps > 1 and axes[axis] != "b"]
        axes = ["t" if [axis] == fitting[:1] else "-" if letter == "t" else letter for axis, letter in enumerate(axes)]
    return "".join(axes)


def _plans(inputs: Sequence[DeclaredTensor], examples: Sequence[Array | None], axes: str) -> Iterator[InputPlan]:
    first = inputs[at_first := first_sequence(inputs)]
    owner = axes
    for at, (declared, example) in enumerate(zip(inputs, examples, strict=True)):
        shape = declared.shape or ()
        own = axes if at == at_first else _axes_beside(declared, first.shape or (), axes, owner)
        plan = InputPlan(declared, own, tuple(size if isinstance(size, int) else None for size in shape), example)
        owner = own if plan.is_sequence else owner
        yield plan


def _axes_beside(declared: DeclaredTensor, first: Shape, axes: str, owner: str) -> str:
    """Of an input other than the first sequence. `owner` has the axes of the last sequence before it."""
    shape = declared.shape or ()
    if declared.role == "lengths":
        return "b" + "-" * (len(shape) - 1) if shape else ""
    if declared.role == "mask" and len(kept := owner.replace("-", "")) <= len(shape):
        return kept + "".join("-" if isinstance(size, int) else kept[-1:] or "b" for size in shape[len(kept) :])
    by_name = {size: letter for size, letter in zip(first, axes, strict=True) if isinstance(size, str)}
    own = [by_name.get(size, "?") if isinstance(size, str) else "?" if size is None else "-" for size in shape]
    for letter, axis in (("b", declared.batch_axis), ("u", declared.time_axis)):
        if axis is not None and own[axis] in "?-" and letter not in own:
            own[axis] = letter
    free = [axis for axis, letter in enumerate(own) if letter == "?"]
    if free and "b" not in own and (declared.role == "state" or "b" in axes):
        own[axes.index("b") if axes.find("b") in free and free[1:] else free[0]] = "b"
    return "".join(own).replace("?", "u")
