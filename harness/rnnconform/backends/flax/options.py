"""`options.flax` in a case."""

from typing import Literal

from rnnconform.suite.fields import BackendOptions, Omitted, Word


class FlaxOptions(BackendOptions):
    api: Word[Literal["linen", "nnx"]] = "linen"
    """Build the model with `flax.linen` or with `flax.nnx`."""
    optimized: bool = False
    """An LSTM uses `OptimizedLSTMCell` and not `LSTMCell`."""
    omit: Omitted[Literal["jit", "dtype", "keep_order", "final_states"]] = ()
    """Arguments and calls to leave out, so that the framework's defaults are tested."""


OPTIONS = FlaxOptions
