"""How a target's kernels round, beyond what their dtype says. It sets the noise, and never the expected values."""

import platform
from dataclasses import dataclass, replace

from rnnconform.network.precision import FORMATS


@dataclass(frozen=True)
class Arithmetic:
    """Errors are absolute, in steps of float32 at 1 (of float64 in a float64 case)."""

    name: str = "generic"  # for results
    tanh_error: float = 1
    saturated_tanh_error: float = 4  # the error rises to this as the input goes from 2 to 5
    sigmoid_error: float = 1
    products: str | None = None  # the format that the operands of any float32 product may be rounded to
    holds: str | None = None  # the format that any value of a float32 network may be held in
    standardises_in: str | None = None  # a shorter format that a layer normalisation may use, up to its scale and bias
    # Its rounding was measured to be no worse than IEEE's, with products summed in float32. The noise is then of the
    # real errors' size, with little to spare.
    calibrated: bool = False
    relative_tanh: bool = False  # in a calibrated arithmetic, tanh's error shrinks with its value
    chained: bool = False  # an LSTM adds each term of its recurrent product onto the input's product

    def cautious(self) -> "Arithmetic":
        """For what a calibration does not cover, such as gradients."""
        return replace(GENERIC, products=self.products, holds=self.holds) if self.calibrated else self

    def where_measured(self, dtype: str, device: str) -> "Arithmetic":
        """Other processors have other kernels, and float64 has its own."""
        on_x86 = device == "cpu" and platform.machine() in ("x86_64", "AMD64")
        return self if on_x86 and dtype != "float64" else GENERIC

    def holding(self, form: str) -> "Arithmetic":
        wide = self.cautious()
        return replace(wide, name=f"{wide.name}+{form}", holds=form)

    def held_in(self, dtype: str) -> str:
        """The coarsest format that a value of a network of that dtype may be held in."""
        return self.holds if self.holds and FORMATS[self.holds].eps > FORMATS[dtype].eps else dtype

    def coarsest(self, dtype: str) -> str:
        """The format whose rounding sets the size of the noise."""
        held = self.held_in(dtype)
        return self.products if self.products and held == "float32" else held


# For a step that declares none. It is wide enough for PyTorch's and ONNX Runtime's CPU kernels.
GENERIC = Arithmetic()

# docs/tolerance.md says where these were measured.
ACCURATE = Arithmetic("accurate", 0.6, 0.6, 0.6, calibrated=True, relative_tanh=True)
CHAINED = replace(ACCURATE, name="accurate+chained", chained=True)
RATIONAL = Arithmetic("rational", 1.3, 1.3, 0.6, calibrated=True, relative_tanh=True)
COARSE = Arithmetic("coarse", 0.9, 4, 0.6, calibrated=True)
