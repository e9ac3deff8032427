"""Covering arrays: few rows in which every allowed combination of `strength` values occurs.

The method is greedy and has no randomness, so a matrix gives the same cases everywhere. Values are numbered
across all axes, and a table with `strength` dimensions marks the combinations that no row has yet.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, permutations

import numpy as np

from rnnconform.suite import limits

# An exclusion forbids the rows that have, on each of its axes, one of the values given for it.
Exclusion = Mapping[int, frozenset[int]]
Domains = list[tuple[int, ...]]  # by axis, the values that a row may still take

MOST_DEAD_ENDS = 100_000


def cover(sizes: Sequence[int], strength: int, exclusions: Sequence[Exclusion]) -> Iterator[tuple[int, ...]]:
    """Rows of indices, one into each axis."""
    limits.check(sum(sizes) ** strength, limits.COVERAGE_COMBINATIONS, "combinations to cover", "lower 'coverage'")
    return _Cover(sizes, strength, exclusions).rows()


class _Cover:
    def __init__(self, sizes: Sequence[int], strength: int, exclusions: Sequence[Exclusion]) -> None:
        self.strength = strength
        self.first = np.cumsum([0, *sizes])
        self.axis_of = np.repeat(np.arange(len(sizes)), sizes)
        self.free: Domains = [tuple(range(size)) for size in sizes]
        self.rules = [[rule for rule in exclusions if axis in rule] for axis in range(len(sizes))]
        self.dead_ends = 0
        self.missing = np.ones((sum(sizes),) * strength, bool)
        for one, other in combinations(np.ix_(*[self.axis_of] * strength), 2):
            self.missing &= one != other

    def rows(self) -> Iterator[tuple[int, ...]]:
        if self.strength == 2:
            # Pairs are few enough to try one by one. Left in, excluded ones would draw their values into every row.
            for pair in np.argwhere(np.triu(self.missing)):
                self.missing[tuple(pair)] = self.missing[tuple(pair[::-1])] = bool(self._domains_with(pair))
        while self.missing.any():
            seed = self._neediest()
            if row := self._row_with(seed):
                self.missing[np.ix_(*[self.first[:-1] + row] * self.strength)] = False
                yield row
                continue
            parts = (part for size in range(1, self.strength + 1) for part in combinations(seed, size))
            impossible = next(part for part in parts if not self._row_with(part))
            for places in permutations(range(self.strength), len(impossible)):
                chosen = dict(zip(places, impossible, strict=True))
                self.missing[tuple(chosen.get(place, slice(None)) for place in range(self.strength))] = False

    def _neediest(self) -> list[int]:
        """A missing combination of the values that have the most missing."""
        seed, table = [], self.missing
        for _ in range(self.strength):
            seed.append(int(table.reshape(len(table), -1).sum(axis=1).argmax()))
            table = table[seed[-1]]
        return seed

    def _domains_with(self, values: Iterable[int]) -> Domains | None:
        domains: Domains | None = self.free
        for value in values:
            axis = int(self.axis_of[value])
            domains = domains and self._choose(domains, axis, int(value - self.first[axis]))
        return domains

    def _row_with(self, values: Sequence[int]) -> tuple[int, ...] | None:
        domains = self._domains_with(values)
        return self._complete(domains, [int(self.axis_of[value]) for value in values]) if domains else None

    def _complete(self, domains: Domains, done: list[int]) -> tuple[int, ...] | None:
        if len(done) == len(domains):
            return tuple(value for (value,) in domains)
        # Forced and constrained axes come first, so that a dead end shows early.
        axis = max(
            (axis for axis in range(len(domains)) if axis not in done),
            key=lambda axis: (len(domains[axis]) == 1, len(self.rules[axis]), len(domains[axis])),
        )
        for value in self._best_first(axis, domains, done):
            if (narrowed := self._choose(domains, axis, value)) and (row := self._complete(narrowed, [*done, axis])):
                return row
        self.dead_ends += 1
        limits.check(self.dead_ends, MOST_DEAD_ENDS, "dead ends among the exclusions", "split the matrix")
        return None

    def _best_first(self, axis: int, domains: Domains, done: list[int]) -> list[int]:
        """By what a value covers now, then by what it still could in this row, then as written."""
        values = domains[axis]
        if len(values) == 1:
            return list(values)
        chosen = [self.first[other] + domains[other][0] for other in done]
        possible = [self.first[other] + value for other, domain in enumerate(domains) for value in domain]
        gains, hopes = (
            self.missing[np.ix_(self.first[axis] + values, *[others] * (self.strength - 1))].reshape(len(values), -1)
            for others in (chosen, possible)
        )
        return [values[index] for index in np.lexsort((-hopes.sum(axis=1), -gains.sum(axis=1)))]

    def _choose(self, domains: Domains, axis: int, value: int) -> Domains | None:
        """The domains once the axis has this value, or None if an exclusion forbids it."""
        if value not in domains[axis]:
            return None
        domains = [*domains[:axis], (value,), *domains[axis + 1 :]]
        changed = [axis]
        while changed:
            for rule in self.rules[changed.pop()]:
                open_axes = [other for other, values in rule.items() if not values.issuperset(domains[other])]
                if not open_axes:
                    return None
                if len(open_axes) == 1 and not rule[last := open_axes[0]].isdisjoint(domains[last]):
                    domains[last] = tuple(kept for kept in domains[last] if kept not in rule[last])
                    changed.append(last)
        return domains
