"""Gradients and optimiser steps, against derivatives of the reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rnnconform.judge.numbers import brief
from rnnconform.network import training
from rnnconform.network.draws import draw
from rnnconform.network.precision import FORMATS
from rnnconform.network.stimulus import Setup, Tensors
from rnnconform.reference.derivatives import derivative
from rnnconform.reference.expectation import BLUNT, MULTIPLE, expect
from rnnconform.results.findings import Finding, tensor_title
from rnnconform.results.observation import Gradients, TrainingStep


@dataclass
class GradientReport:
    findings: list[Finding] = field(default_factory=list)
    blunt: bool = False  # some tolerance was too near its signal

    def add(self, code: str, message: str, **fields: Any) -> None:
        self.findings.append(Finding(kind="gradient", code=code, message=message, **fields))


def judge_gradients(setup: Setup, gradients: Gradients, report: GradientReport, step: int | None = None) -> None:
    """Each group of gradients is projected on a random direction, and so is the reference's."""
    code, when = ("gradient", "") if step is None else ("training", f"at training step {step}, ")
    eps, mask = FORMATS[setup.dtype].eps, setup.stimulus.mask
    worst_share, any_signal = 0.0, False
    for group, values in _groups(gradients.values):
        direction = {name: draw(array.shape, "direction", name) for name, array in values.items()}
        if group == "x" and mask is not None:
            direction["x"][~mask] = 0
            if values["x"][~mask].any():
                report.add(code, f"{when}the gradient of x is not zero at padded steps", tensor="x", step=step)
        terms = np.concatenate([(values[name] * direction[name]).ravel() for name in values])
        expected, noise = derivative(setup, gradients.probes, direction)
        if not np.isfinite([expected, noise]).all():
            report.blunt = True
            continue
        finite = np.isfinite(terms).all()
        tolerance = MULTIPLE * max(noise, eps * np.abs(terms).sum() if finite else 0)
        if not abs(terms.sum() - expected) <= tolerance:
            seen = f"{terms.sum():.6g} along a random direction"
            message = f"{when}the gradient of {_title(group)} is {seen}, not {expected:.6g}"
            error, bound = brief(abs(terms.sum() - expected)), brief(tolerance)
            report.add(
                code, f"{message} (tolerance {tolerance:.2g})", tensor=group, step=step, error=error, bound=bound
            )
        # The gradient of an early state may vanish, so only the weights tell whether the check is sharp.
        elif group.startswith("input") and (signal := max(abs(expected), float(np.linalg.norm(terms)))):
            worst_share, any_signal = max(worst_share, tolerance / signal), True
    report.blunt |= worst_share > BLUNT[setup.precision] or not any_signal


def judge_training(setup: Setup, steps: Sequence[TrainingStep], report: GradientReport) -> None:
    """Each step is judged from the weights that the framework had then, since RMSprop amplifies small errors."""
    eps = FORMATS[setup.dtype].eps
    names = {id(array): name for name, array in setup.network.arrays()}
    trained = set(steps[0].gradients)
    if untrained := [name for name in steps[0].before if name not in trained and "recurrent_bias" not in name]:
        report.add("training", f"there is no gradient of {_title(untrained[0])} in training", tensor=untrained[0])
    squares: Tensors = dict.fromkeys(trained, np.zeros(()))
    for number, step in enumerate(steps):
        when = f"at training step {number}, "
        # A second bias that the layout does not store is already in the first.
        network = setup.network.map(lambda array, now=step.before: now.get(names[id(array)], 0 * array))  # type: ignore[misc]
        now = replace(setup, network=network) if number else setup
        expectation = expect(now)
        labels = training.labels(*expectation.values["output"].shape)
        right = (expectation.values["output"] * labels).sum(axis=1, keepdims=True)
        loss = float(-np.log(right).mean())
        tolerance = float((expectation.tolerances["output"] / right).mean()) + MULTIPLE * eps * loss
        # Keras clips a probability at 1e-7 on some backends, as documented, and then no gradient flows through it.
        if not (tolerance < BLUNT[setup.precision] * loss and 1e-6 < right.min() <= right.max() < 1 - 1e-6):
            report.blunt = True
            return
        if not abs(step.loss - loss) <= tolerance:
            message = f"{when}the loss is {step.loss:.7g}, not {loss:.7g} (tolerance {tolerance:.2g})"
            report.add("training", message, step=number, error=brief(abs(step.loss - loss)), bound=brief(tolerance))
        judge_gradients(now, Gradients({"output": -labels / right / len(labels)}, step.gradients), report, number)

        for name in sorted(trained):
            gradient, before = step.gradients[name], step.before[name]
            squares[name] = training.RHO * squares[name] + (1 - training.RHO) * gradient**2
            root = np.sqrt(squares[name])
            move = training.RATE * gradient / (root + training.EPSILON)
            # Where epsilon sits, and rho and the rate held in float32, may change the move by this much.
            slack = np.abs(move) * (
                2 * training.EPSILON / (root + training.EPSILON) + MULTIPLE * FORMATS["float32"].eps
            )
            error = np.abs(step.after[name] - (before - move))
            if not (error <= slack + eps * np.abs(before)).all():
                message = f"{when}RMSprop's update of {_title(name)} is off by {error.max():.2g}"
                report.add("training", message, tensor=name, step=number, error=brief(error.max()))
                break
        if report.findings:
            return


def _groups(values: Tensors) -> Iterator[tuple[str, Tensors]]:
    """A layer's gates and directions go together: `recurrent.0`, `head.bias`, `h.1`, `x`."""
    groups: dict[str, Tensors] = {}
    for name, array in values.items():
        groups.setdefault(".".join(name.split(".")[:2]), {})[name] = array
    return iter(groups.items())


def _title(name: str) -> str:
    """For prose: `recurrent.0.forward.i` is among "the recurrent weights of layer 1"."""
    kind, _, rest = name.partition(".")
    layer = rest.partition(".")[0]
    if kind in ("h", "c") or not layer.isdecimal():
        return tensor_title(name)
    noun = kind.replace("_", " ") if "bias" in kind else f"{kind} weights"
    return f"the {noun} of layer {int(layer) + 1}"
