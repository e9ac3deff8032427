"""`options.torch` in a case."""

from typing import Literal

from rnnconform.suite.fields import BackendOptions, Omitted, Word

TorchOmission = Literal["total_length", "enforce_sorted", "eval", "no_grad", "output_names", "final_states"]


class TorchOptions(BackendOptions):
    padding_value: float = 0.0
    """What `pad_packed_sequence` puts at padded steps."""
    padding_idx: bool = False
    """Build the embedding with `padding_idx=0`."""
    last: Word[Literal["state", "output"]] = "state"
    """Take `returns: last` from `h_n`, or from each row's last real step of the output, as in `output[:, -1]`."""
    reshape: bool = False
    """Flatten the batch and time axes into one before a linear layer, and restore them after it."""
    stay_packed: bool = False
    """Apply a block between layers to the data of the `PackedSequence`, without unpacking it."""
    omit: Omitted[TorchOmission] = ()
    """Arguments and calls to leave out, so that the framework's defaults are tested."""
    export_twice: bool = False
    """The dynamo exporter runs twice in one process, and its second graph is judged."""


OPTIONS = TorchOptions
