"""One step of each cell, in the letters of the ONNX specification.

Arrays are (copies, directions, batch, width). The gates lie side by side in the order of `network.GATES`.
"""

from collections.abc import Iterator

import numpy as np

from rnnconform.network.activations import Activation, clipped
from rnnconform.network.behaviour import behaviour_of
from rnnconform.network.blocks import GATES, Layer
from rnnconform.network.precision import Array
from rnnconform.reference.arithmetic import Exact, Matrix

MOST_STATES_AT_ONCE = 500_000


class Equations:
    """A layer's weights, with its directions stacked, and the step from one state to the next."""

    starts_together = False  # every row takes its real steps first, which matters only where rows bear on each other

    def __init__(self, layer: Layer, arithmetic: Exact) -> None:
        self.layer, self.behaviour, self.arithmetic = layer, behaviour_of(layer), arithmetic
        gates = GATES[layer.cell]
        self.W = self._matrix("input", gates)
        if layer.cell == "gru" and not layer.reset_after:
            self.R, self.Rh = self._matrix("recurrent", gates[:2]), self._matrix("recurrent", gates[2:])
        else:
            self.R = self._matrix("recurrent", gates)
        first = layer.weights[0]
        self.P = first.peepholes and {gate: self._join("peepholes", (gate,))[:, None] for gate in first.peepholes}
        self.projection = first.projection and self._matrix("projection", ("hidden",))

    def projections(self, x: Array, taken: Array | None) -> Iterator[Array]:
        """XW for each step. A long run is projected in pieces, since its noise takes much memory."""
        piece = self.steps_at_once(x)
        for start in range(0, x.shape[2], piece):
            yield from np.moveaxis(self.project(x[:, :, start : start + piece], taken), 2, 0)

    def steps_at_once(self, x: Array) -> int:
        return max(1, MOST_STATES_AT_ONCE // (self.layer.directions * int(x.shape[3]) * self.layer.units))

    def project(self, x: Array, taken: Array | None) -> Array:
        """XW, for an `x` of (copies, directions, steps, batch, features)."""
        _, _, steps, batch, features = x.shape
        XW = self.arithmetic.product(x.reshape(*x.shape[:2], steps * batch, features), self.W)
        return XW.reshape(*XW.shape[:2], steps, batch, XW.shape[-1])

    def recall(self, H: Array, matrix: Matrix) -> Array:
        return self.arithmetic.product(H, matrix)

    def step(self, XW: Array, *state: Array) -> tuple[Array, ...]:
        # Looked up each time: a bound method kept on self is a cycle, which would keep every layer's matrices alive.
        return getattr(self, f"_{self.layer.cell}")(XW, *state)

    def _lstm(self, XW: Array, H: Array, C: Array) -> tuple[Array, ...]:
        layer, u, rounded = self.layer, self.layer.units, self.arithmetic.round
        z = rounded(self.arithmetic.added_to(XW, H.shape[-1]) + self.recall(H, self.R))
        if self.P:
            i = self._f(rounded(z[..., :u] + rounded(self.P["input"] * C)))
            f = self._f(rounded(z[..., u : 2 * u] + rounded(self.P["forget"] * C)))
        else:
            gates = self._f(z[..., : 3 * u])
            i, f, o = gates[..., :u], gates[..., u : 2 * u], gates[..., 2 * u :]
        if layer.coupled_gates:
            f = rounded(1 - i)
        c = self._g(z[..., 3 * u :])
        C = rounded(rounded(f * C) + rounded(i * c))
        if self.P:
            o = self._f(rounded(z[..., 2 * u : 3 * u] + rounded(self.P["output"] * C)))
        H = rounded(o * (self._g(C) if self.behaviour.clips_cell else self.arithmetic.activate(layer.activation, C)))
        return (self.arithmetic.product(H, self.projection) if self.projection else H), C

    def _gru(self, XW: Array, H: Array) -> tuple[Array, ...]:
        u, rounded = self.layer.units, self.arithmetic.round
        HR = self.recall(H, self.R)
        gates = self._f(rounded(XW[..., : 2 * u] + HR[..., : 2 * u]))
        r, z = gates[..., :u], gates[..., u:]
        recalled = rounded(r * HR[..., 2 * u :]) if self.layer.reset_after else self.recall(rounded(r * H), self.Rh)
        h = self._g(rounded(XW[..., 2 * u :] + recalled))
        # (1 - z) h + z H, in the order of operations that rounds worst, which PyTorch uses.
        return (rounded(h + rounded(z * rounded(H - h))),)

    def _rnn(self, XW: Array, H: Array) -> tuple[Array, ...]:
        return (self._g(self.arithmetic.round(XW + self.recall(H, self.R))),)

    def _f(self, x: Array) -> Array:
        return self._activate(self.layer.gate_activation, x)

    def _g(self, x: Array) -> Array:
        return self._activate(self.layer.activation, x)

    def _activate(self, function: Activation, x: Array) -> Array:
        clip = self.layer.clip
        return self.arithmetic.activate(function, x if clip is None else clipped(x, -clip, clip))

    def _matrix(self, part: str, gates: tuple[str, ...]) -> Matrix:
        biased = any(getattr(weights, f"{part}_bias", None) for weights in self.layer.weights)
        bias = self._join(f"{part}_bias", gates)[:, None] if biased else 0.0
        return Matrix(self._join(part, gates, np.float32).swapaxes(-1, -2), bias, self.behaviour.operands)

    def _join(self, part: str, gates: tuple[str, ...], at_least: type = np.float64) -> Array:
        """(directions, gates × units, ...), with zeros for a direction that lacks this vector."""
        zeros = dict.fromkeys(gates, np.zeros(self.layer.units))
        blocks = [(getattr(weights, part) or zeros)[gate] for weights in self.layer.weights for gate in gates]
        joined = np.concatenate(blocks, dtype=np.result_type(at_least, *{block.dtype for block in blocks}))
        return joined.reshape(self.layer.directions, -1, *joined.shape[1:])
