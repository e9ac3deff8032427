"""One stack of a model as a file of another framework, held to the probes of `compare`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from rnnconform.backends import Framework
from rnnconform.models import rendering
from rnnconform.models.assumptions import Assume, assuming, assumptions
from rnnconform.models.comparison import compare
from rnnconform.models.cutting import SourceStack, as_wired
from rnnconform.models.loading import frameworks, load
from rnnconform.models.recordings.weights import require_matrices
from rnnconform.models.stacks import LayerStack, chosen, watched
from rnnconform.network.blocks import Network
from rnnconform.network.precision import Dtype
from rnnconform.report.wording import plural, some
from rnnconform.results.contents import Contents, coarsest
from rnnconform.results.errors import InputError
from rnnconform.results.runnable import CannotRun


class NotVerified(Exception):
    """The result does not compute what the source does."""


@dataclass(frozen=True)
class ConversionRequest:
    source: Path
    destination: Path
    stacks: Sequence[str] = ()
    states: bool = False
    float32: bool = False
    assume: Assume = None
    trust: bool = False


def framework_for(request: ConversionRequest) -> Framework:
    by_suffix = {suffix: one for one in frameworks() for suffix in one.suffixes}
    framework = by_suffix.get(request.destination.suffix.lower())
    if framework is None:
        raise InputError(f"{request.destination}: its suffix chooses the framework; use {', '.join(by_suffix)}")
    if request.states and not framework.states_are_optional:
        able = " or ".join(one.title for one in frameworks() if one.states_are_optional)
        raise InputError(f"--states is for a destination in {able}; {framework.title} layers take states as they are")
    return framework


def convert(request: ConversionRequest, scratch: Path) -> list[str]:
    """Write the result to `scratch`, and return what to tell the user."""
    framework = framework_for(request)
    contents = assuming(load(request.source, to_run=True, trust=request.trust), request.assume)
    if len(contents) > 1 or any(found.layer.directions == 2 for found in contents):
        contents, _ = watched(contents)
    require_matrices(contents)
    stack, doubts = chosen(contents, request.stacks), []
    if quantised := [found.name for found in stack if found.steps]:
        raise InputError(f"{request.source}: {some(quantised)} is quantised; convert the model that it was made from")
    try:
        stack = as_wired(contents, stack, request.states)
    except CannotRun as reason:
        doubts.append(
            f"not checked: the source's initial states, connections and merges, since it did not run: {reason}"
        )
    arithmetic = contents.runnable.dtype if contents.runnable else None
    contents = replace(contents, runnable=None, cut=None)  # frees the sessions, which hold copies of the weights
    dtype = _dtype(stack, request, framework)
    layers = tuple(found.layer.map(lambda array: array.astype(dtype, copy=False)) for found in stack)
    saver = framework.saver()
    for found, layer in zip(stack, layers, strict=True):
        if lack := saver.lacks(layer):
            cause = f"{found.name} cannot go into {request.destination}: {lack}"
            raise InputError(f"{request.source}: {cause}; choose a destination that can express it")

    try:
        reloaded, advice = saver.save(Network(layers), dtype, request.states, scratch)
    except OSError as error:
        raise InputError(f"{request.destination}: it cannot be written: {error.strerror or error}") from None
    result = replace(load(reloaded), name=str(request.destination))
    if not result.runnable:
        raise NotVerified(f"it could not be run: {result.why_not_run}")
    source = _alone(stack, request)
    try:
        runnable = SourceStack(list(source), dtype, coarsest([dtype, arithmetic or dtype]), request.states)
    except CannotRun as reason:
        _verify(source, result)
        shown = (
            f"checked only against the weights as read, since the source cannot run: {contents.why_not_run or reason}"
        )
    else:
        _verify(replace(source, runnable=runnable), result)
        if runnable.dtype != dtype:  # the source's coarser arithmetic would hide a small mistake
            _verify(source, result)
        shown = "verified against the source's own layers, run in its framework"
    return [
        f"wrote {request.destination}: {plural(len(stack), 'recurrent layer')} ({some((f.name for f in stack), 8)}), "
        + shown,
        *(line.replace("FILE", repr(str(request.destination))) for line in advice),
        *doubts,
        *_remarks(contents, stack, dtype),
    ]


def _dtype(stack: LayerStack, request: ConversionRequest, framework: Framework) -> Dtype:
    """16-bit weights are widened, which loses nothing, since few kernels take them."""
    if request.float32 or all(found.dtype != "float64" for found in stack):
        return "float32"
    if framework.lacks_float64:
        cause = f"{framework.lacks_float64}, so the result could not be verified or run"
        raise InputError(f"{request.source}: {cause}; pass --float32 to round the weights")
    return "float64"


def _alone(stack: LayerStack, request: ConversionRequest) -> Contents:
    """The stack as a model of its own. Its layers are numbered, since the user may have chosen one twice."""
    below = [None, *(str(index) for index in range(len(stack)))]
    layers = tuple(replace(one, name=str(i), follows=below[i], assumed={}) for i, one in enumerate(stack))
    return Contents(str(request.source), "", layers)


def _verify(source: Contents, result: Contents) -> None:
    comparison = compare(source, result)
    if comparison.verdict != "pass":
        raise NotVerified(f"it failed its check\n{rendering.as_text(comparison)}")


def _remarks(contents: Contents, stack: LayerStack, dtype: Dtype) -> list[str]:
    lines = [f"assumed: {text}" for text in assumptions(stack)]
    for below, above in pairwise(stack):
        if above.follows != below.name:
            lines.append(f"assumed: {above.name} reads the output of {below.name}, in time order, as you said")
    if stored := {found.dtype for found in stack} - {dtype}:
        lines.append(f"note: the weights were {' and '.join(sorted(stored))}, and are now {dtype}")
    if stack[-1].traits.reversal and stack[-1].layer.direction == "reverse":
        lines.append(f"note: the output is in time order, though {stack[-1].traits.reversal}")
    names = {found.name for found in stack}
    left = [*(found.name for found in contents if found.name not in names), *contents.unread, *contents.others]
    rest = "whatever has no weights, such as masking, pooling or taking the last step"
    return [*lines, f"left out: {some(left, 40)}; and {rest}" if left else f"left out: {rest}"]
