"""The cases of a hunt, in an order that the seed and the targets fix. No clock and no result has a say in it."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, count
from typing import Any

from rnnconform.network.blocks import GATES
from rnnconform.runner.jobs import Check
from rnnconform.runner.plan import Plan
from rnnconform.search.generator import Generator, drawn_fields
from rnnconform.suite.case import Case
from rnnconform.suite.loading import BUILT_IN, LocatedCase
from rnnconform.suite.matrix import value_at
from rnnconform.targets.route import Route
from rnnconform.targets.steps import Step

CANDIDATES = 2  # for each place in the sequence
# A case that costs more than this, and twice what its targets' smallest does, is kept the less often the more it costs.
CHEAP_SECONDS = 0.02
MOST_TIMES_CHEAP = 25
START_SECONDS = 6  # of a new process for one export
KEEP_REFUSED = 0.1  # the share of the cases that the built-in ledger expects an error of, which would hide all else


def located(case: Case) -> LocatedCase:
    """As if it were in the built-in suite, whose ledger then excuses it."""
    return LocatedCase(case, BUILT_IN / "hunt.rnn.yaml", 1)


def generator_for(route: Route, plan: Plan, **bounds: Sequence[Any]) -> Generator:
    """Of the cases that the target supports, with only the options that reach one of its steps."""
    versions = plan.versions(route)

    def told(case: Case) -> object:
        usage = route.usage(case, case.steps)
        return usage, route.loader and route.loader.adapt(usage, case, case.steps)

    return Generator(
        bounds, supports=lambda case: not route.lacks(case, versions), differ=lambda a, b: told(a) != told(b)
    )


def seconds(case: Case, routes: Sequence[Route]) -> float:
    """An estimate, for routes that share their makers."""
    passes, gates = sum(case.layer_sides), len(GATES[case.cell])
    width, weights = gates * case.total_units, gates * case.weights_a_gate
    values = case.steps * case.batch
    judging = passes * (1e-3 + 1.4e-4 * case.steps) + 2e-7 * values * width + weights * (5e-8 + 4e-10 * values)
    judging += 3e-8 * values * case.features
    steps = max(case.steps, (case.traced_at and case.traced_at.steps) or 0)

    def of(step: Step) -> float:
        return passes * (step.seconds + step.seconds_a_step * steps)

    making = sum(map(of, routes[0].makers))
    if case.traced_at and any(converter.remembers for converter in routes[0].converters):
        making += START_SECONDS
    total = making * len(routes[0].usages(case)) + sum(judging + (of(r.loader) if r.loader else 0) for r in routes)
    return total * (1 if case.checks == ("forward",) else 6)


@dataclass(frozen=True)
class Drawn:
    checks: list[Check]  # of one case, on targets that share its export
    seconds: float


@dataclass
class _Source:
    """The targets that share their makers. They take turns to have a case drawn for them, and the others join in."""

    routes: list[Route]
    plan: Plan
    seed: int
    spent: float = 0
    turns: Iterator[int] = field(default_factory=count)
    tried: set[object] = field(default_factory=set)

    def next(self, name: str) -> Drawn:
        turn = next(self.turns)
        lead = self.routes[turn % len(self.routes)]
        candidates = self._affordable(lead, f"{self.seed} {lead.name} {turn}")
        options = [(written, _combinations(written)) for _, written in zip(range(CANDIDATES), candidates, strict=False)]
        written, met = max(options, key=lambda option: len(option[1] - self.tried) / len(option[1]))
        self.tried |= met
        written = located(written.case.model_copy(update={"name": name}))
        routes = [route for route in self.routes if not route.lacks(written.case, self.plan.versions(route))]
        cost = seconds(written.case, routes)
        # Equal shares of cases would leave the cheap targets no time, and equal shares of time the dear ones no cases.
        self.spent += math.sqrt(cost)
        return Drawn([Check(written, route) for route in routes], cost)

    def _affordable(self, route: Route, label: str) -> Iterator[LocatedCase]:
        generator, pick = generator_for(route, self.plan), random.Random(label)
        cheap = CHEAP_SECONDS + 2 * seconds(Case(name="smallest", cell="lstm"), [route])
        for attempt in count():
            written = located(generator.case(f"{label} {attempt}"))
            times = seconds(written.case, [route]) / cheap
            if times < MOST_TIMES_CHEAP and pick.random() * times < 1:
                entries = self.plan.context(Check(written, route)).excusing
                if pick.random() < KEEP_REFUSED or not any(entry.error and not entry.sometimes for entry in entries):
                    yield written


def sequence(routes: Sequence[Route], plan: Plan, seed: int) -> Iterator[Drawn]:
    """It has no end."""
    sources: dict[object, _Source] = {}
    for route in sorted(routes, key=lambda route: route.name):
        sources.setdefault(route.makers, _Source([], plan, seed)).routes.append(route)
    for number in count(1):
        yield min(sources.values(), key=lambda source: source.spent).next(f"hunt-{seed}-{number}")


def _combinations(written: LocatedCase) -> set[object]:
    """Each three of the sizes, by their powers of 2, and each two of all that is off its default."""
    values = {key: value_at(written.resolved, key) for key in drawn_fields() if key != "seed"}
    values["lengths"] = bool(values["lengths"]) or None
    marks = [(key, str(value)) for key, value in values.items() if value != drawn_fields()[key].get("default")]
    sizes = [(key, value.bit_length()) for key, value in values.items() if type(value) is int and value > 1]
    return {written.case.cell, *combinations(marks, 2), *combinations(sizes, 3)}
