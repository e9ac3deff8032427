"""What the user asks to have shown of two models."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rnnconform.results.errors import InputError
from rnnconform.results.runnable import Examples


@dataclass(frozen=True, kw_only=True)
class Claim:
    """By default, that the port can replace the original. Only the user narrows it."""

    examples: Examples = field(default_factory=Examples)
    recurrent_only: bool = False
    part: bool = False  # one model holds only some of the other's recurrent layers
    outputs: Sequence[str | int] = ()  # of the original, by name or by number from 1
    static: bool = False  # the port may take one length only
    pairs: Mapping[str, str] = field(default_factory=dict)  # the original's input or output to the port's
    # The axes of the original's tensor, in the order in which the port has them.
    transposes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    atol: float | None = None
    rtol: float | None = None
    # `check` sets the rest, since it made the port itself.
    laws: bool = False  # the model stands as its own port, and is held to its own laws
    any_length: bool = False  # the export was asked for that, whether or not the original declares it
    length: int | None = None  # the only one that it was asked for

    @property
    def has_tolerance(self) -> bool:
        return self.atol is not None or self.rtol is not None

    def with_examples(self, examples: Examples) -> "Claim":
        """Those that came with the model. The user's own take their places, by position or by name."""
        own = self.examples
        positional = (*own.positional, *examples.positional[len(own.positional) :])
        if (own.positional and not examples.positional) or (own.named and not examples.named):
            return self  # which of one kind stands for which of the other is not known
        return replace(self, examples=Examples(positional, {**examples.named, **own.named}))

    def __post_init__(self) -> None:
        for name, bound in (("atol", self.atol), ("rtol", self.rtol)):
            if bound is not None and not 0 <= bound < math.inf:
                raise InputError(f"{name}={bound}: a tolerance is a finite number that is not negative")
        on_whole = self.outputs or self.static or self.pairs or self.transposes or self.has_tolerance
        if (self.recurrent_only or self.part) and on_whole:
            raise InputError(
                "with --recurrent-only or --part the models are not run whole; "
                "drop --outputs, --static, --pair, --transpose, --atol and --rtol"
            )
