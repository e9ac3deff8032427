"""The probes of shapes, of the range of values, and of rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from rnnconform.judge.models.checks import ModelCheck, interface_finding
from rnnconform.judge.models.explaining import refusal_finding
from rnnconform.judge.models.prober import Prober, span
from rnnconform.judge.models.samples import Feed, Sampler
from rnnconform.judge.models.side_by_side import Outcome
from rnnconform.network.precision import FORMATS
from rnnconform.results.errors import InputError
from rnnconform.results.runnable import CannotRun

LONG, WIDE = 301, 33  # steps, and rows
SMALL, LARGE, HUGE = 0.01, 10, 1000
MOST_SWEEPS = 8
MANY = 256  # rows, where the outputs are labels


def shapes(prober: Prober, check: ModelCheck) -> None:
    sampler, base = prober.sampler, prober.base
    # A model that needs hundreds of values for one step takes audio.
    unit = base.steps if base.steps > 64 else 1
    longest = max(LONG, 16 * base.steps) if unit > 1 else LONG
    sizes = [(1, base.steps), (1, 1), (2, 2), (2, base.steps + 1), (5, 5), (WIDE, 4 * unit), (4, 3 * base.steps + 1)]
    samples = [replace(base, seed=seed) for seed in range(2)] + [prober.sized(*size) for size in sizes]
    if any("u" in plan.axes for plan in sampler.plans):
        samples.append(replace(base, unequal=True))
    for sample in dict.fromkeys(samples):
        if prober.first_of([sample], check) and check.findings:
            return
    # A model may take only multiples of some length, and only one batch whatever it declares.
    lengths = longest, 320 * unit, 256 * unit, 8 * base.steps, 2 * base.steps
    longs = dict.fromkeys(prober.sized(batch, steps) for batch in (2, base.batch) for steps in lengths)
    prober.first_of(longs, check)
    if not check.findings and sampler.first.declared.time_axis is None and not prober.explainer.original.layers:
        prober.first_of([prober.sized(LONG, base.steps)], check)  # nothing has shown which of the two axes is time
    if not check.findings:
        _given_inputs(prober, check)
    if not check.findings:
        _declared_sizes(prober, check)
    state_sizes(prober, check)


def state_sizes(prober: Prober, check: ModelCheck) -> None:
    """Those at which the two have agreed."""
    batches, lengths = ({getattr(sample, size) for sample in prober.shown} for size in ("batch", "steps"))
    if batches:
        time = f" and {span(lengths, 'step')}" if "t" in prober.sampler.first.axes else ""
        check.compared.append(f"{span(batches, 'row')}{time}")


def value_range(prober: Prober, check: ModelCheck) -> None:
    sampler, base = prober.sampler, prober.base
    if any(plan.declared.role == "values" and not plan.is_setting for plan in sampler.plans):
        scales = []
        for wanted, others in ((SMALL, (0.1, 0.5)), (LARGE, (3, 1.5))):
            outcome = _at_first_scale(prober, (wanted, *others), check)
            if not outcome:
                check.doubts.append(
                    "the original is not finite on smaller or larger inputs; pass real ones with --inputs"
                )
            if not outcome or check.findings:
                return
            scales.append(outcome.feeds[0].sample.scale)
        # Strong inputs keep a chaotic network on one path, so that a long run can be judged at its outputs.
        extras = [prober.sized(1, LONG, scale=LARGE)]
        # A tolerance that the user gave is meant for inputs of a size that occurs.
        is_measured = not prober.claim.has_tolerance
        if is_measured and FORMATS[sampler.dtype].eps <= FORMATS["float32"].eps:
            extras.append(replace(base, scale=HUGE))
        for sample in extras:
            if prober.first_of([sample], check, needed=False) and check.findings:
                return
        check.compared.append(f"inputs from {scales[0]:g} to {scales[1]:g} times the usual size")
    if any("float" not in prober.both.outputs[link.ours].dtype for link in prober.both.hookup.outputs):
        _labels(prober, check)
        if check.findings:
            return
    if vocabulary := max(plan.declared.vocabulary or 0 for plan in sampler.plans):
        sample = prober.sized(-(-vocabulary // base.steps), base.steps)
        each = min(sampler.feed(sample).arrays[at].size for at in sampler.with_role("tokens"))
        starts = range(0, vocabulary, each)[: max(MOST_SWEEPS, 2000 // each)]
        # From the top down, so that a vocabulary that was cut short shows even where not all of it is tried.
        for start in starts:
            sweep = replace(sample, first_token=max(vocabulary - 1 - start - each, 0))
            if prober.first_of([sweep], check) and check.findings:
                return
        tried = min(vocabulary, each * len(starts))
        check.compared.append(f"{'all' if tried == vocabulary else f'{tried:,} of the'} {vocabulary:,} tokens")
    check.compared = check.compared or ["no input has values that can be scaled"]


def rows(prober: Prober, check: ModelCheck) -> None:
    sampler, base = prober.sampler, prober.base
    if base.batch == 1:
        check.compared.append("a call has one row")
        return
    for scale in (LARGE, 1):
        if prober.calls([beside_other_rows(sampler, scale)], check):
            check.compared.append("a row beside other rows")
            return
    check.doubts.append("the original does not run on a row beside other rows; pass real inputs with --inputs")


def beside_other_rows(sampler: Sampler, scale: float) -> Feed:
    """The first row of the usual input, with other rows of that size."""
    base = sampler.base
    feed, others = sampler.feed(base), sampler.feed(replace(base, seed=7, scale=scale))
    mixed = {
        at: np.concatenate([ours.take([0], axis), theirs.take(range(1, base.batch), axis)], axis)
        for at, (plan, ours, theirs) in enumerate(zip(sampler.plans, feed.arrays, others.arrays, strict=True))
        if (axis := plan.axes.find("b")) >= 0
    }
    return replace(feed.holding(mixed), label="a row beside other rows")


def _at_first_scale(prober: Prober, scales: Sequence[float], check: ModelCheck) -> Outcome | None:
    """The first that the original runs on, and at which the noise of a port that rounds hides nothing."""
    for scale in scales:
        needed = not prober.both.rounding or scale == scales[-1]
        outcome = prober.first_of([replace(prober.base, scale=scale)], check, needed=needed)
        if outcome and (needed or outcome.judged or not outcome.agrees):
            return outcome
    return None


def _labels(prober: Prober, check: ModelCheck) -> None:
    """A label says little of the scores behind it, so many rows are needed. Short and strong ones vary the most."""
    for steps, scale in product((1, 2, 4, prober.base.steps), (1, LARGE)):
        sample = prober.sized(MANY, steps, scale=scale)
        for seed in range(min(MOST_SWEEPS, MANY // sample.batch)):
            if prober.first_of([replace(sample, seed=seed)], check, needed=False) and check.findings:
                return


def _given_inputs(prober: Prober, check: ModelCheck) -> None:
    sampler = prober.sampler
    given = {
        at: plan.example for at, plan in enumerate(sampler.plans) if plan.example is not None and not plan.is_setting
    }
    if not given:
        return
    sizes = {
        letter: size for at, x in given.items() for letter, size in zip(sampler.plans[at].axes, x.shape, strict=True)
    }
    sample = replace(prober.base, batch=sizes.get("b", prober.base.batch), steps=sizes.get("t", prober.base.steps))
    feed = replace(sampler.feed(sample).holding(given), label="your inputs")
    try:
        prober.both.expect([feed])
    except CannotRun as refusal:
        raise InputError(f"the original does not run on your inputs ({refusal}); pass others") from None
    prober.calls([feed], check)
    check.compared.append("your inputs")


def _declared_sizes(prober: Prober, check: ModelCheck) -> None:
    """Each model must run at the sizes that it leaves free, whatever the other takes."""
    sampler, both, base = prober.sampler, prober.both, prober.base
    hookup, first = both.hookup, sampler.first
    link = next(link for link in hookup.inputs if hookup.plans[link.ours] is first)
    shape = hookup.declared[link.theirs].shape or ()
    free = {first.axes[here] for here, size in zip(link.order or (), shape, strict=False) if not isinstance(size, int)}
    others = {"b": [replace(base, batch=base.batch + 1)], "t": [replace(base, steps=n * base.steps) for n in (2, 3)]}
    for letter, size in (("b", "batch"), ("t", "steps")):
        if letter not in first.axes or len({getattr(sample, size) for sample in prober.shown}) > 1 or check.doubts:
            continue
        feeds = [sampler.feed(sample) for sample in others[letter]]
        if not sampler.fixed(letter) and both.original.interface.declared:
            _original_is_frozen(prober, feeds[0], letter, check)
        elif (
            letter in free
            and hookup.port.interface.declared
            and not hookup.chunk
            and not (letter == "t" and prober.claim.static)
        ):
            refusals = []
            for feed in feeds:
                try:
                    hookup.port.reset()
                    hookup.port.call(hookup.given(feed.arrays))
                except CannotRun as refusal:
                    refusals.append(refusal_finding(refusal, feed, both))
            if len(refusals) == len(feeds):
                refusals[0].message += f"\nit declares a dynamic {'batch size' if letter == 'b' else 'length'}"
                check.findings.append(refusals[0])


def _original_is_frozen(prober: Prober, feed: Feed, letter: str, check: ModelCheck) -> None:
    try:
        prober.both.expect([feed])
    except CannotRun as refusal:
        if letter == "b":
            message = f"the original declares any batch, but runs only on {prober.base.batch}: {refusal}"
            check.findings.append(replace(interface_finding("size-frozen", message), blame="original"))
        elif not prober.claim.static:
            said = f"the original declares any length, but ran only on {prober.base.steps} steps"
            check.doubts.append(f"{said}; if that is the one that you use, pass --static")
