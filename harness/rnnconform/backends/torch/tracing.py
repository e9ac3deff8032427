"""Source for what PyTorch's converters trace a module with."""

from dataclasses import replace

from rnnconform.results.runnable import TracedTensor
from rnnconform.suite.case import Case
from rnnconform.suite.fields import BackendOptions
from rnnconform.targets.exports import Export
from rnnconform.targets.steps import HANDED_ON, Converter
from rnnconform.targets.text import call, literal, tupled
from rnnconform.targets.usage import Usage

AXIS_NAMES = {"b": "batch", "t": "steps", "u": "other_steps"}


def example(export: Export) -> list[str]:
    """Sets `example`, the inputs to trace with. They owe nothing to a case's own, so that cases share an export."""
    if export.has_example:
        return []
    usage = export.usage
    dtype = None if usage.dtype == "float32" else f"torch.{usage.dtype}"

    def tensor(traced: TracedTensor) -> str:
        if traced.is_lengths:
            return f"torch.full(({usage.batch},), {usage.steps})"
        return call("torch.ones", *traced.shape, dtype="torch.int64" if traced.is_tokens else dtype)

    return [f"example = {tupled(map(tensor, export.inputs))}"]


class FreeAxes(BackendOptions):
    """The axes that `torch.export` leaves dynamic, each with its largest size if that must be known."""

    largest: tuple[tuple[str, int | None], ...] = ()


class ProgramExporter(Converter):
    """Starts from `torch.export`. Only the axes that `traced_at` names are dynamic, so each is tried by itself."""

    seconds, seconds_a_step = 0.1, 0.002
    supports, remembers = HANDED_ON, True
    preloads: tuple[str, ...] = ("torch._dynamo", "torch.export._trace")
    bounded = False  # it must know how large a dynamic axis can be

    def adapt(self, usage: Usage, case: Case, steps: int) -> Usage:
        if not (traced := case.traced_at):
            return usage
        sizes = {"b": (traced.batch, case.batch), "t": (traced.steps, case.steps)}
        largest = tuple(
            (axis, 2 * max(at, called) if self.bounded else None) for axis, (at, called) in sizes.items() if at
        )
        return replace(usage, steps=traced.steps or steps).with_options(FreeAxes(largest=largest))

    def exporting(self, export: Export) -> list[str]:
        """Sets `program`."""
        free = dict(export.usage.option(FreeAxes).largest)
        if "t" in free and any("u" in tensor.axes for tensor in export.inputs):
            free["u"] = free["t"]
        lines = example(export)
        for axis, largest in free.items():
            lines.append(f"{AXIS_NAMES[axis]} = {call('torch.export.Dim', literal(AXIS_NAMES[axis]), max=largest)}")
        dims = (
            ", ".join(f"{index}: {AXIS_NAMES[axis]}" for index, axis in enumerate(tensor.axes) if axis in free)
            for tensor in export.inputs
        )
        shapes = tupled(f"{{{own}}}" for own in dims) if free else None
        return [*lines, f"program = {call('torch.export.export', 'model, example', dynamic_shapes=shapes)}"]
