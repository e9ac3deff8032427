"""What every probe does: make some calls to both models, and enter what came of them in its row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rnnconform.judge.models.checks import ModelCheck
from rnnconform.judge.models.claim import Claim
from rnnconform.judge.models.explaining import Explainer
from rnnconform.judge.models.inside import layer_findings
from rnnconform.judge.models.noise import ErrorTally
from rnnconform.judge.models.samples import MOST_VALUES, Feed, Sample
from rnnconform.judge.models.side_by_side import Outcome
from rnnconform.network.precision import Array
from rnnconform.results.runnable import CannotRun

# A probe shrinks to stay within these.
MOST_OUTPUT_VALUES, MOST_PRODUCTS = 4_000_000, 2e10


@dataclass(eq=False)
class Prober:
    explainer: Explainer
    claim: Claim
    shown: list[Sample] = field(default_factory=list)  # on which the two agree
    guided: bool = False  # some steps were judged inside the recurrent layers, and not at the outputs
    moved: bool = False  # an output of the original has had a value that it has not in the first call
    tallies: dict[int, ErrorTally] = field(default_factory=dict)  # of the errors of a port that rounds, by output

    def __post_init__(self) -> None:
        self.both = both = self.explainer.both
        self.sampler, self.base = both.sampler, both.sampler.base
        cells = self.base.batch * self.base.steps
        self._first = both.expect([both.first_feed()])[0]
        outputs = sum(output.size for output in self._first)
        original = self.explainer.original
        weights = sum(found.stored for found in original) + sum(min(a.size, 10**6) for a in original.others.values())
        limits = MOST_VALUES / self.sampler.values_in(self.base), MOST_OUTPUT_VALUES / max(outputs, 1)
        # The rows times the steps of one call.
        self.most_cells = max(cells, int(min(cells * min(limits), MOST_PRODUCTS / max(weights, 1))))

    def sized(self, batch: int, steps: int, **changes: object) -> Sample:
        """As near to these sizes as the models and the limits allow."""
        batch, steps = self.sampler.at_most("b", batch), self.sampler.at_most("t", steps)
        batch = self.sampler.fixed("b") or max(1, min(batch, self.most_cells // steps))
        steps = self.sampler.fixed("t") or max(1, min(steps, self.most_cells // batch))
        chunk = self.both.hookup.chunk or 1
        return replace(self.base, batch=batch, steps=max(chunk, steps - steps % chunk), **changes)  # type: ignore[arg-type]

    def first_of(self, samples: Iterable[Sample], check: ModelCheck, *, needed: bool = True) -> Outcome | None:
        """The first that the original runs on. None if it runs on none."""
        tried = (self.calls([self.sampler.feed(sample)], check, needed=needed) for sample in samples)
        return next(filter(None, tried), None)

    def calls(
        self, feeds: Sequence[Feed], check: ModelCheck, cuts: Sequence[int] = (), *, needed: bool = True
    ) -> Outcome | None:
        """None if the original refuses them. A run that is not `needed` leaves no doubt if noise hides a part of it."""
        try:
            outcome = self.both.run(feeds, cuts)
        except CannotRun:
            return None
        self.moved = self.moved or any(
            _varies(outcome.expected[call][at], self._first[at]) for call, at in outcome.comparisons
        )
        if self.both.rounding and feeds[0].sample.scale == 1:
            self._tally(outcome)
        if outcome.comparisons and (not check.tensors or not outcome.agrees):
            call = (outcome.first_bad or (0, 0))[0]
            check.record([one for (number, _), one in outcome.comparisons.items() if number == call])
        if not outcome.agrees:
            sample = feeds[0].sample
            check.like = {"batch": sample.batch, "steps": sample.steps, "chunks": max(len(feeds), len(cuts) + 1)}
            check.like |= {
                "lengths": sample.lengths and list(sample.lengths),
                "initial_state": "random" if sample.state else "zeros",
            }
            self.explainer.report(outcome, check, cuts)
        elif outcome.judged or (needed and self._follow(outcome, check)):
            self.shown.append(feeds[0].sample)
        return outcome

    def _tally(self, outcome: Outcome) -> None:
        for call, at in outcome.comparisons:
            x, y, noise = outcome.expected[call][at], outcome.seen[call][at], outcome.noise.get((call, at), np.nan)
            self.tallies.setdefault(at, ErrorTally(self.both.outputs[at].name)).add(
                x, y, noise, self.both.yardsticks[at]
            )

    def _follow(self, outcome: Outcome, check: ModelCheck) -> bool:
        """Where noise has taken the two apart, each later step is judged from that model's own state before it."""
        explainer, feeds = self.explainer, outcome.feeds
        if rounding := self.both.rounding:
            name = next(one.name for one in outcome.comparisons.values() if not one.judged)
            why = (
                f"could not be measured ({outcome.unmeasured}); give --atol"
                if outcome.unmeasured
                else f"would hide a fault in {name}; give --inputs, or --atol"
            )
            if not check.doubts:
                check.doubts.append(f"on {feeds[0]}, the noise of {rounding.name} {why}")
            return False
        self.guided = True
        for end in sorted({call for (call, _), one in outcome.comparisons.items() if not one.judged})[:3]:
            ours, theirs = explainer.watch(feeds[: end + 1])
            for side, model, calls in (("original", explainer.original, ours), ("port", explainer.port, theirs)):
                results = list(layer_findings(model, calls))
                for _, finding, _ in results:
                    if finding:
                        check.findings.append(
                            replace(finding, blame=side, message=f"on {feeds[end]}, {finding.message}")
                        )
                        return False
                if model.unread or not model.layers or sum(judged for *_, judged in results) < len(model):
                    return self._doubt(check, feeds[end], f"the recurrent layers of {model.name} cannot be observed")
            twins = {explainer.partners.get(name): call for name, call in theirs.items()}
            if twins.keys() != ours.keys() or any(
                _shape(twins[name].x) != _shape(call.x) for name, call in ours.items()
            ):
                return self._doubt(check, feeds[end], "their recurrent layers do not take the same steps")
            first = next(iter(ours))
            location = explainer.insides(feeds, {first: ours[first]}, theirs).locate()
            if location and location.place == "before":
                return self._doubt(check, feeds[end], f"the input of {first} is not the same in both")
        return True

    def _doubt(self, check: ModelCheck, feed: Feed, why: str) -> bool:
        doubt = f"on {feed}, the network amplifies rounding noise until even a correct port would differ, and {why}"
        if not check.doubts:
            check.doubts.append(f"{doubt}; compare a port that keeps its recurrent layers, or give --atol")
        return False


def span(sizes: set[int], noun: str) -> str:
    low, high = min(sizes), max(sizes)
    return f"{low:,} to {high:,} {noun}s" if low < high else f"{low:,} {noun}{'s' if low > 1 else ''}"


def _varies(output: Array, first: Array) -> bool:
    """Labels are few, so the first call may have shown them all."""
    return not np.isin(output, first).all() or (output.dtype.kind != "f" and len(np.unique(output)) > 1)


def _shape(array: Array | None) -> object:
    return None if array is None else array.shape
