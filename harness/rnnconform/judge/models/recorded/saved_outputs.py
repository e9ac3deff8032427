"""Outputs that were made elsewhere for the calls of a recording, in the place of a port."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import TypeVar

import numpy as np

from rnnconform.judge.models.hookup import Hookup, without_ones
from rnnconform.judge.models.recorded.folding import folded
from rnnconform.judge.models.recorded.runs import RecordedCall, Recording
from rnnconform.judge.models.samples import Feed
from rnnconform.network.precision import Array, Dtype
from rnnconform.results.errors import InputError
from rnnconform.results.runnable import CannotRun, Interface, LayerCall, Runnable

T = TypeVar("T")


def key_of(call: str, kind: str, at: int) -> str:
    """In the file, of an `input`, an `output` or a `tolerance`."""
    return f"{call}/{kind}_{at + 1}"


@dataclass(eq=False)
class SavedOutputs(Runnable):
    arrays: Mapping[str, Array]  # by their keys
    dtype: Dtype
    layers: Mapping[str, Mapping[str, LayerCall]] = field(default_factory=dict)  # by call, where they were watched
    interface: Interface = field(default_factory=Interface)
    masked_layers: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def among(cls, other: Recording, recording: Recording) -> "SavedOutputs":
        """What another recording holds for the calls of this one."""
        names = {call.name for call in recording.calls}
        if other.calls[0].name not in names:
            raise InputError("the two recordings were made for other inputs; record both with the same options")
        if [factors.tolist() for factors in other.folds] != [factors.tolist() for factors in recording.folds]:
            raise InputError(
                "the two recordings reduce their wide outputs to different sums; compare one with the model itself"
            )
        calls = [call for call in other.calls if call.name in names]
        arrays = {key_of(call.name, "output", at): y for call in calls for at, y in enumerate(call.outputs)}
        return cls(
            arrays, other.dtype, {call.name: call.layers for call in calls}, other.interface, other.masked_layers
        )

    def call(self, inputs: Sequence[Array]) -> list[Array]:
        raise CannotRun("saved outputs cannot be run on other inputs", "load")

    def check_against(self, recording: Recording) -> None:
        """Raises `InputError` for what is a slip in saving them, and no fault of the runtime."""
        wanted = {key_of(call.name, "output", at): y for call in recording.calls for at, y in enumerate(call.outputs)}
        inputs = {key_of(call.name, "input", at) for call in recording.calls for at in range(len(call.arrays))}
        names = {call.name for call in recording.calls}
        for key in (key for key in self.arrays if key not in wanted and key not in inputs):
            if not any(other.startswith(tuple(names)) for other in self.arrays):
                raise InputError(
                    f"it has {key!r}, and no call of this recording, such as {next(iter(wanted))!r}: it was made "
                    "for another recording; run the calls of this one"
                )
            near = get_close_matches(key, wanted, 1, 0)[0]
            raise InputError(f"the recording has no output {key!r}; the nearest of its keys is {near!r}")
        for key, x in ((key, x) for key, x in wanted.items() if key in self.arrays):
            y = folded(self.arrays[key], recording.folds)
            if x.dtype.kind == "f" and y.dtype.kind != "f":
                raise InputError(f"{key} is {y.dtype}, where the model gave {x.dtype}; save it dequantised, as floats")
            if y.shape != x.shape and (
                without_ones(y.shape) == without_ones(x.shape) or (y.ndim, y.size) == (1, x.size)
            ):
                raise InputError(
                    f"{key} has the shape {y.shape}, where the model gave {x.shape}: it was squeezed, flattened or "
                    "wrapped in a list; save it with the model's axes"
                )


@dataclass(frozen=True, eq=False, kw_only=True)
class SavedHookup(Hookup):
    """It looks a call up by its name."""

    saved: SavedOutputs
    folds: Sequence[Array]

    def missing(self, call: RecordedCall) -> list[str]:
        keys = (key_of(call.name, "output", link.theirs) for link in self.outputs)
        return [key for key in keys if key not in self.saved.arrays]

    def watch(self, feed: Feed) -> dict[str, LayerCall]:
        return dict(self.saved.layers.get(feed.name, {})) if isinstance(feed, RecordedCall) else {}

    def pieces(
        self, feed: Feed, cuts: Sequence[int], look: Callable[[list[Array]], T]
    ) -> Iterator[tuple[list[Array], T]]:
        if not isinstance(feed, RecordedCall):
            raise CannotRun("no outputs were saved for these inputs")
        keys = (key_of(feed.name, "output", at) for at in range(len(feed.outputs)))
        yield [folded(self.saved.arrays.get(key, np.zeros(0)), self.folds) for key in keys], look([])
