"""Fitting the port's inputs to the original's, and what is wrong if they do not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rnnconform.judge.models.checks import ModelCheck, interface_finding
from rnnconform.judge.models.claim import Claim
from rnnconform.judge.models.exploring import NoInputs, explore
from rnnconform.judge.models.hookup import Hookup
from rnnconform.judge.models.pairing_tensors import Link, declared_order, find, orders, pair
from rnnconform.judge.models.roles import label
from rnnconform.judge.models.samples import InputPlan, Sampler
from rnnconform.network.precision import Array, Dtype
from rnnconform.results.errors import InputError
from rnnconform.results.runnable import DeclaredTensor, Interface, Runnable, Shape

_KINDS = {"tokens": "values", "unknown": "values"}


class InputMatch:
    """Findings, doubts and what is only stated go into `check`. Raises `CannotRun` if the original runs on nothing."""

    def __init__(self, ours: Interface, theirs: Interface, claim: Claim, check: ModelCheck) -> None:
        self.ours, self.theirs, self.claim, self.check = ours, theirs, claim, check
        mine, other = ours.inputs, theirs.inputs

        def kind(one: DeclaredTensor) -> str:
            return _KINDS.get(one.role, one.role)

        def shapes_fit(i: int, j: int) -> bool:
            return (
                mine[i].shape is None
                or other[j].shape is None
                or bool(list(orders(mine[i].shape or (), other[j].shape or ())))
            )

        ways = [
            lambda i, j: kind(mine[i]) == kind(other[j]) and shapes_fit(i, j),
            lambda i, j: kind(mine[i]) == kind(other[j]),
            lambda i, j: {kind(mine[i]), kind(other[j])} <= {"values", "state"} and shapes_fit(i, j),
            lambda i, j: "unknown" in (mine[i].role, other[j].role) and shapes_fit(i, j),
        ]
        self.links = pair(mine, other, told_pairs(claim, mine, other), ways)
        self.examples = self._examples()

    def explore(self, original: Runnable, dtype: Dtype) -> Sampler:
        """What the original runs on, with what the port shows of that."""
        mine, other = self.ours.inputs, self.theirs.inputs
        partners = {link.ours: other[link.theirs] for link in self.links}
        informed = [_informed(one, partners.get(at)) for at, one in enumerate(mine)]
        hints = [size for one in other[:1] for size in (one.shape or ())[:3] if isinstance(size, int)]
        return explore(original, informed, [self.examples.get(("ours", at)) for at in range(len(mine))], dtype, hints)

    def hook_up(self, sampler: Sampler, port: Runnable, *, causal: bool) -> tuple[Sampler, Hookup]:
        """`causal` says that no recurrent layer reads backwards, so that the port could be streamed."""
        mine, other = self.ours.inputs, self.theirs.inputs
        for at in sorted(set(range(len(mine))) - {link.ours for link in self.links}):
            message = f"the port lacks {label(mine[at], at, 'the input')}"
            self.check.findings.append(interface_finding("input-missing", message, mine[at].name))
        plans, links = list(sampler.plans), list(self.links)
        chunk = self._chunk(sampler) if causal and not self.claim.any_length else None
        for number, link in enumerate(links):
            plans[link.ours], links[number] = self._aligned(plans[link.ours], link, sampler, chunk)
        for at, one in enumerate(other):
            if one.role == "state" and all(link.theirs != at for link in links):
                self.check.conventions.append(f"Only the port takes the state {one.name!r}, which starts at zero.")
            elif all(link.theirs != at for link in links):
                links.append(Link(len(plans), at, settled=True))
                plans.append(self._own_input(at))
        if length := self.claim.length:
            plans = [_with_length(plan, length) for plan in plans]
        sampler = replace(sampler, plans=plans)
        steps = sampler.fixed("t") or (
            -(-max(sampler.base.steps, 2 * chunk) // chunk) * chunk if chunk else sampler.base.steps
        )
        batch = sampler.fixed("b") or sampler.at_most("b", sampler.base.batch)
        sampler = replace(sampler, base=replace(sampler.base, batch=batch, steps=sampler.at_most("t", steps)))
        return sampler, Hookup(port, other, plans, tuple(links), chunk=chunk, loose=self.ours.bare or self.theirs.bare)

    def _examples(self) -> dict[tuple[str, int], Array]:
        """The user's inputs, by the original's input that each is for, or else by the port's."""
        mine, other, examples = self.ours.inputs, self.theirs.inputs, self.claim.examples
        settings = self.ours.settings
        positional = list(_flattened([x for x in examples.positional if not (settings and isinstance(x, int | float))]))
        if len(positional) > len(mine):
            raise InputError(f"{len(positional)} inputs were given, but the original takes {_names(mine)}")
        found = {("ours", at): array for at, array in enumerate(positional)}
        for name, value in examples.named.items():
            at, theirs = find(mine, name), find(other, name)
            if at is None:  # a nested argument is several inputs
                at = next((at for at, one in enumerate(mine) if name in (one.argument, one.name.split(".")[0])), None)
            if at is None:
                at = next((link.ours for link in self.links if link.theirs == theirs), None)
            if at is None and theirs is None:
                if name in (*settings, *self.theirs.settings):
                    continue
                raise InputError(
                    f"there is no input {name!r}: the original takes {_names(mine)}, and the port {_names(other)}"
                )
            side, start = ("theirs", theirs or 0) if at is None else ("ours", at)
            found |= {(side, start + offset): array for offset, array in enumerate(_flattened([value]))}
        for (side, at), array in found.items():
            declared = (mine if side == "ours" else other)[at]
            if array.size > 1 and declared.shape is not None and not _holds(declared.shape, array.shape):
                shapes = f"has the shape {array.shape}, but the model takes {written(declared.shape)}"
                raise InputError(f"what was given for {label(declared, at, 'the input')} {shapes}; pass another")
        return found

    def _chunk(self, sampler: Sampler) -> int | None:
        """The steps that the port takes in a call, if it takes its states too and the original takes a sequence."""
        first, other = sampler.first, self.theirs.inputs
        link = next((link for link in self.links if sampler.plans[link.ours] is first), None)
        states = [at for at, one in enumerate(other) if one.role == "state"]
        if not (link and states and (shape := other[link.theirs].shape)) or first.time_axis is None:
            return None
        if len(shape) == len(first.axes) - 1:
            return 1
        order = self._order(first.declared, other[link.theirs]) or tuple(range(len(first.axes)))
        size = shape[order.index(first.time_axis)] if len(shape) == len(order) else None
        whole = first.sizes[first.time_axis]
        if not isinstance(size, int) or size == whole or (whole or 0) % size:
            return None
        own_states = any(all(link.theirs != at for link in self.links) for at in states)
        return size if own_states or size == 1 or (self.ours.declared and not self.claim.static) else None

    def _order(self, ours: DeclaredTensor, theirs: DeclaredTensor) -> tuple[int, ...] | None:
        return told_order(self.claim, ours, theirs) or declared_order(ours, theirs)

    def _aligned(self, plan: InputPlan, link: Link, sampler: Sampler, chunk: int | None) -> tuple[InputPlan, Link]:
        """The plan within the sizes that the port fixes, and the link with the order of the port's axes."""
        ours, theirs = plan.declared, self.theirs.inputs[link.theirs]
        name = label(ours, link.ours, "the input")
        if ours.dtype != theirs.dtype:
            self.check.conventions.append(f"The port takes {name} as {theirs.dtype}, and the original as {ours.dtype}.")
        if theirs.shape is None or ours.shape is None:
            return plan, link
        kept = list(range(len(plan.axes)))
        bare_state = (self.ours.bare or self.theirs.bare) and ours.role == "state"
        if chunk == 1 and plan.time_axis is not None and len(theirs.shape) == len(kept) - 1:
            kept.remove(plan.time_axis)
        elif bare_state and len(theirs.shape) != len(kept) and (1,) in (ours.shape[:1], theirs.shape[:1]):
            return plan, link  # frameworks differ in whether a single layer's state has an axis for the layer
        seen = ours if len(kept) == len(plan.axes) else DeclaredTensor(shape=tuple(ours.shape[axis] for axis in kept))
        if chunk and seen is ours and plan.time_axis is not None:
            seen = replace(ours, shape=tuple(None if a == plan.time_axis else n for a, n in enumerate(ours.shape)))
        order = self._order(seen, theirs)
        guess = next(orders(seen.shape or (), theirs.shape), None)
        if guess is None and (order is None or len(order) != len(theirs.shape)):
            message = f"{name} is {written(ours.shape)} in the original, and {written(theirs.shape)} in the port"
            self.check.findings.append(interface_finding("input-shape", message, ours.name))
            return plan, link
        link = replace(link, order=order if order is not None else guess, guessed=order is None)
        assert link.order is not None
        if list(link.order) != sorted(link.order) and not link.guessed:
            self.check.conventions.append(f"The port takes {name} with its axes in the order {link.order}.")
        axes, sizes = list(plan.axes), list(plan.sizes)
        for axis, size in zip((kept[here] for here in link.order), theirs.shape, strict=True):
            if not isinstance(size, int) and axes[axis] == "-":
                axes[axis] = {sampler.base.steps: "t", sampler.base.batch: "b"}.get(sizes[axis] or 0, "-")
            elif isinstance(size, int) and sizes[axis] is None and not (chunk and axes[axis] in "tu"):
                sizes[axis] = size
                if axes[axis] in "tu" and (self.ours.declared or self.claim.any_length) and not self.claim.static:
                    verb = "declares" if self.ours.declared else "takes"
                    message = f"the port's length is frozen at {size}: the original {verb} any length for {name}"
                    finding = interface_finding(
                        "size-frozen", f"{message}; if one length is enough, pass --static", ours.name
                    )
                    self.check.findings.append(replace(finding, seen=size))
        taken = zip(link.order, theirs.shape, theirs.largest, strict=False)
        bounds = tuple((kept[here], most) for here, size, most in taken if not isinstance(size, int))
        return replace(plan, axes="".join(axes), sizes=tuple(sizes), bounds=bounds), link

    def _own_input(self, at: int) -> InputPlan:
        """One that only the port takes: what tells it of the padding, or what the user gave."""
        declared, example = self.theirs.inputs[at], self.examples.get(("theirs", at))
        shape, name = declared.shape or (), label(declared, at, "the input")
        if declared.role == "lengths" or (declared.role == "mask" and len(shape) == 2):
            axes = "b" if declared.role == "lengths" else "tb" if declared.time_axis == 0 else "bt"
            self.check.conventions.append(f"Only the port takes {name}, which was generated to match the padding.")
            return InputPlan(declared, axes, tuple(size if isinstance(size, int) else None for size in shape))
        if example is None or example.size > 1:
            raise NoInputs(
                f"only the port takes {name}; if it is a setting, pass it with --inputs {declared.name}=VALUE"
            )
        return InputPlan(declared, "-" * len(shape), (1,) * len(shape), example)


def told_pairs(claim: Claim, ours: Sequence[DeclaredTensor], theirs: Sequence[DeclaredTensor]) -> dict[int, int]:
    found = ((_told(ours, a), _told(theirs, b)) for a, b in claim.pairs.items())
    return {i: j for i, j in found if i is not None and j is not None}


def told_order(claim: Claim, ours: DeclaredTensor, theirs: DeclaredTensor) -> tuple[int, ...] | None:
    for name in (ours.name, theirs.name):
        if order := claim.transposes.get(name):
            rank = len(theirs.shape if theirs.shape is not None else order)
            if sorted(order) != list(range(rank)):
                raise InputError(f"--transpose {name}: list each of its {rank} axes once, counting from 0")
            return tuple(order)
    return None


def written(shape: Shape) -> str:
    return f"({', '.join('any' if size is None else str(size) for size in shape)})"


def _told(tensors: Sequence[DeclaredTensor], name: str) -> int | None:
    return next((at for at, one in enumerate(tensors) if one.name == name), None)


def _with_length(plan: InputPlan, length: int) -> InputPlan:
    sizes = (size or (length if axis in "tu" else None) for axis, size in zip(plan.axes, plan.sizes, strict=True))
    return replace(plan, sizes=tuple(sizes))


def _informed(ours: DeclaredTensor, theirs: DeclaredTensor | None) -> DeclaredTensor:
    """With what only the port shows of the values that it may hold."""
    if theirs is None:
        return ours
    return replace(
        ours,
        role=theirs.role if ours.role == "unknown" or (ours.role, theirs.role) == ("values", "state") else ours.role,
        shape=theirs.shape if ours.shape is None else ours.shape,
        vocabulary=ours.vocabulary or theirs.vocabulary,
        first_token=ours.first_token if ours.vocabulary else theirs.first_token,
        padding=theirs.padding if ours.padding is None else ours.padding,
    )


def _flattened(values: Sequence[Any]) -> Iterator[Array]:
    for value in values:
        if isinstance(value, dict):
            yield from _flattened(list(value.values()))
        elif isinstance(value, list | tuple):
            yield from _flattened(value)
        elif value is not None:
            yield np.asarray(value)


def _holds(declared: Shape, shape: tuple[int, ...]) -> bool:
    return len(declared) == len(shape) and all(
        a == b for a, b in zip(declared, shape, strict=True) if isinstance(a, int)
    )


def _names(tensors: Sequence[DeclaredTensor]) -> str:
    return ", ".join(repr(one.name) for one in tensors) or "none"
