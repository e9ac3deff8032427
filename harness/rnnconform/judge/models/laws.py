"""What a model owes to itself. Each law adds to a probe in which the model has stood as its own port."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rnnconform.judge.models.checks import ModelCheck, measured_finding
from rnnconform.judge.models.inside import layer_findings
from rnnconform.judge.models.prober import Prober
from rnnconform.judge.models.probes.sizes import LARGE, beside_other_rows
from rnnconform.judge.models.samples import Sample
from rnnconform.judge.numbers import compare, how_far
from rnnconform.results.runnable import CannotRun


def _layers_in_a_call(prober: Prober, check: ModelCheck) -> None:
    _against_the_reference(prober, prober.base, check)


def _layers_on_large_inputs(prober: Prober, check: ModelCheck) -> None:
    if prober.sampler.with_role("values"):
        _against_the_reference(prober, replace(prober.base, scale=LARGE), check)


def _against_the_reference(prober: Prober, sample: Sample, check: ModelCheck) -> None:
    both, feed = prober.both, prober.sampler.feed(sample)
    with suppress(CannotRun):
        both.expect([feed])
        both.original.reset()
        for _, finding, _ in layer_findings(prober.explainer.original, both.original.watch(both.own(feed))):
            if finding:
                check.findings.append(replace(finding, message=f"on {feed}, {finding.message}"))


def _chunks_equal_the_whole(prober: Prober, check: ModelCheck) -> None:
    """Only where the model hands on every state that it takes, or keeps its own, and does not look ahead."""
    sampler, both, hookup = prober.sampler, prober.both, prober.both.hookup
    states, feed, cut = sampler.with_role("state"), sampler.feed(prober.base), prober.base.steps // 2
    carries = set(states) <= hookup.feedback.keys() if states else both.original.interface.stateful
    if not carries or sampler.fixed("t") or cut < 2:
        return
    with suppress(CannotRun):
        reads_forwards = all(found.layer.direction == "forward" for found in prober.explainer.original)
        if not (reads_forwards and hookup.time_axes and both.starts_alike()):
            return
        timed = tuple(link for link in hookup.outputs if link.ours in hookup.time_axes)
        outcome = both.with_hookup(replace(hookup, outputs=timed)).run([feed], (cut,))
        if outcome.refusal or outcome.misshapen or not outcome.comparisons:
            return
        if outcome.first_bad:
            bad = outcome.comparisons[outcome.first_bad]
            message = f"on {feed}, two chunks give another output than one call: {bad.name} {how_far(bad)}"
            message += (
                "\nthe model needs something from earlier steps that is not in its states, so it cannot be streamed"
            )
            check.findings.append(replace(measured_finding(bad, "chunks-differ", message), place="interface"))
        check.compared.append("chunks equal the whole")


def _rows_keep_apart(prober: Prober, check: ModelCheck) -> None:
    both, base = prober.both, prober.base
    if base.batch == 1 or prober.explainer.original.quantised:  # one scale may cover all rows
        return
    with suppress(CannotRun):
        feeds = prober.sampler.feed(base), beside_other_rows(prober.sampler, 1)
        (first,), (second,) = (both.expect([feed]) for feed in feeds)
        for at, stick in both.yardsticks.items():
            x, y = first[at], second[at]
            axes = [axis for axis in stick.varying if axis != stick.time_axis and x.shape[axis] == base.batch]
            if len(axes) != 1 or x.shape != y.shape:
                continue
            x, y, floor = (np.take(one, [0], axes[0]) for one in (x, y, np.broadcast_to(stick.floor(x), x.shape)))
            x, y = (np.where(x == y, 0, one.astype(np.float64)) for one in (x, y))  # equal infinities agree
            if not (row := compare(both.outputs[at].name, y, x, floor)).agrees:
                message = (
                    f"a row depends on the other rows of its batch: when they change, its {row.name} {how_far(row)}"
                )
                message += "\nlook for a layer that takes the batch axis for time, or that normalises over the batch"
                check.findings.append(measured_finding(row, "rows-mixed", message))
                return


# The probe of padding holds a model to its masks by itself.
LAWS: dict[str, Callable[[Prober, ModelCheck], None]] = {
    "shapes": _layers_in_a_call,
    "range": _layers_on_large_inputs,
    "state": _chunks_equal_the_whole,
    "rows": _rows_keep_apart,
}
