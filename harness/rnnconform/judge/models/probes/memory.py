"""The probes of what a model remembers: by itself from call to call, and in the states that it is handed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rnnconform.judge.diagnosis import explained
from rnnconform.judge.models.checks import ModelCheck, known_cause
from rnnconform.judge.models.output_signatures import feedback
from rnnconform.judge.models.prober import Prober, span
from rnnconform.judge.models.samples import Feed
from rnnconform.judge.models.side_by_side import Outcome
from rnnconform.network.precision import Array
from rnnconform.results.runnable import CannotRun

CALLS, FED_BACK = 3, 100  # the second is for a model that takes one step in a call


def calls(prober: Prober, check: ModelCheck) -> None:
    feed = prober.sampler.feed(prober.base)
    outcome = prober.calls([feed] * CALLS, check)
    if not outcome:
        check.doubts.append("the original does not run a second time on the same input; mend that first")
        return
    shortest = min(prober.shown, key=lambda sample: sample.steps, default=prober.base)
    if not check.findings and not _keep_state(outcome)[0] and shortest.steps < prober.base.steps:
        # A layer that forgets fast shows nothing of its first state by the last step of a longer call.
        feed = prober.sampler.feed(replace(prober.base, batch=shortest.batch, steps=shortest.steps))
        outcome = prober.calls([feed] * CALLS, check, needed=False) or outcome
    name_memory_cause(prober, outcome, check)
    if outcome.refusal or outcome.misshapen:
        return
    keeps = _keep_state(outcome)[0]
    if keeps and not check.findings:
        count = max(CALLS, FED_BACK // prober.base.steps)
        prober.calls([prober.sampler.feed(replace(prober.base, seed=seed)) for seed in range(count)], check)
    if not keeps and prober.both.original.interface.stateful and not prober.both.hookup.port.interface.stateful:
        check.doubts.append(
            "the original is stateful and the port is not known to be, but the state had no effect on these inputs; "
            "give --inputs on which it has one, or compare a model that returns every step"
        )
    check.compared.append("both keep a state from call to call" if keeps else "neither shows a state from call to call")


def name_memory_cause(prober: Prober, outcome: Outcome, check: ModelCheck) -> None:
    """Of calls that all had the same input."""
    if not check.findings or outcome.refusal or outcome.misshapen or len(outcome.seen) < 2:
        return
    kept = _keep_state(outcome)
    if kept == [True, False]:
        explained(check.findings[0], [known_cause("state_not_carried")]).place = "interface"
        check.like["carry"] = "layer"
    elif kept == [False, True]:
        cause = prober.both.hookup.port.random or "it keeps a state"
        check.findings[0].message += f"\nthe port's output varies between calls ({cause}), unlike the original's"
        check.findings[0].place = "interface"


def state(prober: Prober, check: ModelCheck) -> None:
    base = prober.base
    if prober.sampler.with_role("state"):
        outcome = prober.first_of((replace(base, state=True, style=style) for style in (base.style, "positive")), check)
        if outcome:
            name_state_cause(prober, outcome, check)
        if outcome and not check.findings:
            check.compared.append("states that are not zero")
            prober.first_of([prober.sized(2, 3 * base.steps, state=True, style=outcome.feeds[0].sample.style)], check)
        if not check.findings and len(feeds := list(_fed_back(prober))) > 1 and prober.calls(feeds, check):
            check.compared.append(f"{len(feeds)} calls with the states fed back")
        if not check.compared and not check.findings:
            check.doubts.append("the original runs on no state but zeros; pass a real one with --inputs")
    if not check.findings:
        stream_in_pieces(prober, check)
    check.compared = check.compared or ["neither takes a state"]


def name_state_cause(prober: Prober, outcome: Outcome, check: ModelCheck) -> None:
    """Of a call from states that are not zero."""
    if not check.findings or not outcome.comparisons:
        return
    feed, hookup = outcome.feeds[0], prober.both.hookup
    from_zero = feed.holding({at: 0 * feed.arrays[at] for at in prober.sampler.with_role("state")})
    with suppress(CannotRun):
        hookup.port.reset()
        if _same(hookup.call(from_zero, outcome.expected[0]), outcome.seen[0]):
            explained(check.findings[0], [known_cause("initial_state_ignored")]).place = "interface"


def _fed_back(prober: Prober) -> Iterator[Feed]:
    """Each call starts from the original's states in both, so that no noise builds up from one to the next."""
    sampler, both, base = prober.sampler, prober.both, prober.base
    inputs, feed = [plan.declared for plan in sampler.plans], sampler.feed(base)
    with suppress(CannotRun):
        for seed in range(1, 1 + max(CALLS, min(FED_BACK, prober.most_cells // base.batch) // base.steps)):
            outputs = both.expect([feed])[0]
            yield replace(feed, label="states that were fed back")
            if not (sources := feedback(inputs, feed.arrays, both.outputs, outputs)):
                return
            states = {at: outputs[source].astype(np.float64) for at, source in sources.items()}
            feed = sampler.feed(replace(base, seed=seed)).holding(states)


def stream_in_pieces(prober: Prober, check: ModelCheck) -> None:
    """A port that takes states which the original does not must give the original's sequence in pieces, too."""
    sampler, both, hookup = prober.sampler, prober.both, prober.both.hookup
    if hookup.chunk:
        check.compared.append(f"the port streamed, {span({hookup.chunk}, 'step')} in a call")
        return
    own = [
        at
        for at, one in enumerate(hookup.declared)
        if one.role == "state" and all(link.theirs != at for link in hookup.inputs)
    ]
    if not own or sampler.fixed("t"):
        return
    if lost := [at for at in own if at not in hookup.feedback]:
        check.conventions.append(
            f"The port returns no new value for its state {hookup.declared[lost[0]].name!r}, so it was not streamed."
        )
        return
    feed, cut = both.first_feed(), prober.base.steps // 2
    reads_forwards = all(found.layer.direction == "forward" for found in prober.explainer.original)
    with suppress(CannotRun):
        if not (cut and reads_forwards and hookup.time_axes and both.starts_alike()):
            return
        timed = replace(
            hookup, outputs=tuple(link for link in hookup.outputs if link.ours in hookup.time_axes) or hookup.outputs
        )
        streamed = Prober(replace(prober.explainer, both=both.with_hookup(timed)), prober.claim)
        streamed.calls([replace(feed, label=f"{feed}, streamed in three pieces")], check, (cut, cut + 1))
        for finding in check.findings:
            finding.place = "interface"
            finding.message += "\nthe port is right in one call, but its states lose something between calls"
        check.compared.append("the port streamed in pieces")


def _keep_state(outcome: Outcome) -> list[bool]:
    """For the original and the port: the second call gave something else than the first."""
    claimed = [{at: outputs[at] for at in outcome.seen[0]} for outputs in outcome.expected]
    return [not _same(first, second) for first, second, *_ in (claimed, outcome.seen)]


def _same(first: dict[int, Array], second: dict[int, Array]) -> bool:
    return all(
        x.shape == second[at].shape and np.allclose(x, second[at], rtol=1e-6, atol=1e-7) for at, x in first.items()
    )
