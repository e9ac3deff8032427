"""Why an observation is wrong: the faults with which the reference reproduces it. docs/faults.md has the method."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from rnnconform.faults import FAULTS, Variant
from rnnconform.judge.evidence import Match, match
from rnnconform.judge.numbers import compare_all
from rnnconform.judge.screening import PASSED, Budget, Fit, OutOfWork, Screen
from rnnconform.reference.arithmetic import Noisy
from rnnconform.reference.expectation import Expectation, expect
from rnnconform.results import Explanation
from rnnconform.stimulus import Setup, Tensors

WORK = 4e6  # about four seconds
# A pair is sought from this many single faults: those that come closest, by leaving at most this share of the error.
LEADS, LEAD_LEAVES = 3, 0.9
# An explanation is as good as the best if it leaves at most this many times as much.
AS_GOOD = 1.5


@dataclass(frozen=True)
class Diagnosis:
    explanations: list[Explanation] = field(default_factory=list)
    stopped_early: bool = False


@np.errstate(all="ignore")
def diagnose(setup: Setup, observed: Tensors, expectation: Expectation, *, work: float = WORK) -> Diagnosis:
    """`observed` may hold only some of the canonical tensors. `expectation` is that of the setup without a fault."""
    if all(comparison.agrees for comparison in compare_all(observed, expectation)):
        return Diagnosis()
    found: list[tuple[tuple[Variant, ...], Match]] = []
    finished = False
    with suppress(OutOfWork):
        singles = _Search(setup, observed, expectation, Budget(work))
        for variant, outcome in singles.matches():
            found.append(((variant,), outcome))
        for lead in singles.leads():
            if found:
                break
            for variant, outcome in singles.on_top_of(lead):
                found.append(((lead, variant), outcome))
        finished = True
    return Diagnosis(_best(found), stopped_early=not finished)


class _Search:
    """For one more fault."""

    def __init__(self, setup: Setup, observed: Tensors, expectation: Expectation, budget: Budget) -> None:
        self.setup, self.observed, self.expectation, self.budget = setup, observed, expectation, budget
        self.comparisons = compare_all(observed, expectation)
        self._misses: list[tuple[Fit, Variant]] = []
        self._unchanged = PASSED

    def matches(self) -> Iterator[tuple[Variant, Match]]:
        if all(comparison.agrees for comparison in self.comparisons):
            return
        screen = Screen(self.setup, self.observed, self.comparisons, self.budget)
        self._unchanged = screen.fit(self.setup)
        scouted: dict[Variant, Fit] = {}
        for variant, scout in _candidates(self.setup, screen):
            if scout not in scouted:
                scouted[scout] = screen.fit(scout.apply(self.setup))
            fit = scouted[scout]
            if variant is not scout and (fit == PASSED or fit.layers > (screen.first_bad_layer or 0)):
                fit = screen.fit(variant.apply(self.setup))
            elif _reach(variant, screen) != _reach(scout, screen):
                continue
            if fit == PASSED and (outcome := match(self.observed, self.comparisons, *self._expect(variant))):
                yield variant, outcome
            else:
                self._misses.append((self._measured(variant) if fit == PASSED else fit, variant))

    def leads(self) -> list[Variant]:
        """The faults that explain a part of the error."""
        bar = self._unchanged._replace(closeness=LEAD_LEAVES * self._unchanged.closeness)
        ranked = sorted(self._misses, key=lambda miss: miss[0], reverse=True)
        return [variant for fit, variant in ranked[:LEADS] if fit > bar]

    def on_top_of(self, lead: Variant) -> Iterator[tuple[Variant, Match]]:
        return _Search(lead.apply(self.setup), self.observed, self._expect(lead)[1], self.budget).matches()

    def _measured(self, variant: Variant) -> Fit:
        errors = [one.errors for one in compare_all(self.observed, self._expect(variant)[1])]
        return PASSED._replace(closeness=-sum(float(np.vdot(error, error)) for error in errors))

    def _expect(self, variant: Variant) -> tuple[Expectation, Expectation]:
        """A faulted network has its own noise. Where the case has a tolerance of its own, that may be the wider."""
        if self._last[0] is not variant:
            faulted = variant.apply(self.setup)
            for layer in faulted.network.layers:
                self.budget.spend(layer, faulted.stimulus, 2 * Noisy.copies)
            self._last = variant, expect(faulted)
        own, given = self._last[1], self.expectation
        if given.measured:
            return own, own
        wider = {
            name: np.maximum(own.tolerances[name], bound)
            if own.values[name].shape == given.values[name].shape
            else bound
            for name, bound in given.tolerances.items()
        }
        return own, Expectation(own.values, own.tolerances | wider)

    _last: tuple[Variant | None, Expectation] = (None, Expectation({}, {}))


def _candidates(setup: Setup, screen: Screen) -> list[tuple[Variant, Variant]]:
    """The variants that could be to blame, the likeliest first, each with the scout whose failure rules it out."""
    ranked = []
    for fault in FAULTS.values():
        timely = (variant for variant in fault.variants(setup) if variant.onset in (None, screen.onset))
        for rarity, (_, alike) in enumerate(groupby(timely, key=lambda variant: variant.how), start=1):
            able = [variant for variant in alike if not variant.sites or screen.bad_sites <= variant.sites]
            scout = min(able, key=lambda variant: _reach(variant, screen), default=None)
            for narrowness, variant in enumerate(able, start=1):
                own = not (scout and variant.sites and screen.goes_by_layer)
                ranked.append((rarity * narrowness, variant, variant if own or not scout else scout))
    return [(variant, scout) for _, variant, scout in sorted(ranked, key=lambda entry: entry[0])]


def _reach(variant: Variant, screen: Screen) -> int:
    """How many directions it changes, up to the first layer that is off."""
    return sum(layer <= screen.first_bad_layer for layer, _ in variant.sites) if screen.bad_sites else 0


def _best(found: list[tuple[tuple[Variant, ...], Match]]) -> list[Explanation]:
    """All that are as good as the best, and of each fault only the likeliest variant."""
    bar = AS_GOOD * min((outcome.spread for _, outcome in found), default=0)
    explanations: dict[frozenset[str], Explanation] = {}
    for variants, outcome in found:
        faults = {variant.fault.name: variant.fault for variant in variants}
        text = ", and ".join(variant.text for variant in variants)
        if outcome.spread <= bar and frozenset(faults) not in explanations:
            explanations[frozenset(faults)] = Explanation(
                faults=list(faults),
                text=text if outcome.whole else f"{text}, as far as amplified noise lets the run be judged",
                remedy="; ".join(fault.remedy for fault in faults.values()),
                residual=outcome.residual,
            )
    return list(explanations.values())
