"""Which route is right for an ordinary model: the cases tagged `needs`, on the newest release of each route."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from rnnconform.report.problems import is_silent
from rnnconform.report.wording import natural, release
from rnnconform.results.records import Result

TAG = "needs"  # the other tags of such a case name its needs
# What the needs of the built-in suite stand for.
MEANINGS = {
    "stacked": "two layers",
    "bidirectional": "both directions",
    "padded": "rows of several lengths",
    "streamed": "a chunk at a time",
    "variable-length": "not the length it was exported at",
    "classifier": "last step, then softmax",
    "text": "tokens and an embedding",
    "quantized": "int8 weights",
}

# Worst first. One result is never "partly": that is a need whose models are right as far as the route takes them.
Outcome = Literal["wrong", "raises", "inconclusive", "float", "part-float", "partly", "right", "unsupported"]
_WORDS: dict[Outcome, str] = {
    "wrong": "wrong",
    "raises": "raises",
    "inconclusive": "inconclusive",
    "float": "left in float",
    "part-float": "part in float",
    "partly": "right on",
    "right": "right",
    "unsupported": "unsupported",
}


@dataclass(slots=True)
class Answer:
    outcome: Outcome
    results: list[Result]
    models: int  # of the need, on any route

    @property
    def share(self) -> str:
        whole = self.outcome in ("right", "unsupported") and len(self.results) == self.models
        return "" if whole else f"{len(self.results)}/{self.models}"

    @property
    def text(self) -> str:
        return f"{_WORDS[self.outcome]} {self.share}".strip()


@dataclass(slots=True)
class RouteRow:
    results: list[Result]  # of one target in one environment
    dropped_in: Result | None = None  # a result of the newer release, if that takes none of the models

    def of(self, need: str) -> list[Result]:
        return [result for result in self.results if need in result.resolved["tags"]]


class NeedsTable:
    def __init__(self, results: Iterable[Result]) -> None:
        cases: defaultdict[str, set[str]] = defaultdict(set)
        by_target: defaultdict[str, defaultdict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
        for result in results:
            if TAG in (tags := result.resolved.get("tags", ())) and result.verdict != "unavailable":
                by_target[result.target][result.environment].append(result)
                for need in (tag for tag in tags if tag != TAG):
                    cases[need].add(result.case)
        self.models = {need: len(cases[need]) for need in (*MEANINGS, *cases) if need in cases}
        self.rows = {target: _newest(own.values()) for target, own in by_target.items()}

    def answers(self, target: str, need: str) -> list[Answer]:
        """Each way in which the need's models fall short there or, if none does, one answer. Empty if none ran."""
        by_outcome = defaultdict(list)
        for result in self.rows[target].of(need):
            by_outcome[_outcome(result)].append(result)
        found = [Answer(one, by_outcome[one], self.models[need]) for one in get_args(Outcome) if one in by_outcome]
        answers = [answer for answer in found if answer.outcome not in ("right", "unsupported")] or found[:1]
        if answers and answers[0].outcome == "right" and answers[0].share:
            answers[0].outcome = "partly"
        return answers


def _outcome(result: Result) -> Outcome:
    if result.verdict in ("unsupported", "inconclusive"):
        return "unsupported" if result.verdict == "unsupported" else "inconclusive"
    if result.verdict not in ("pass", "fixed"):
        return "wrong" if any(map(is_silent, result.findings)) else "raises"
    if summary := result.quantization:
        if not any(matrix.quantized for matrix in summary.matrices):
            return "float"
        if summary.left_in_float:
            return "part-float"
    return "right"


def _newest(environments: Iterable[list[Result]]) -> RouteRow:
    """Exports that were handed over pair releases that nobody installs together, so they are a last resort."""
    runs = sorted(environments, key=_recency, reverse=True)
    runs = [run for run in runs if not run[0].export_again] or runs
    working = next((run for run in runs if any(result.verdict != "unsupported" for result in run)), runs[0])
    if _releases(working) == _releases(runs[0]):
        return RouteRow(working)
    if {result.case for result in working} <= {result.case for result in runs[0]}:
        return RouteRow(working, runs[0][0])
    return RouteRow(runs[0])  # it ran too few of the cases to show that the route is gone


def _recency(results: Sequence[Result]) -> tuple[Any, ...]:
    return _releases(results), results[0].device == "cpu", len(results)


def _releases(results: Sequence[Result]) -> list[Any]:
    return [natural(release(version)) for version in results[0].versions.values()]
