"""What is wrong in a run: results grouped by cause, each group with the releases that show it, worst first."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

from rnnconform.report.reproducing import built_in_entries
from rnnconform.report.wording import by_kind, natural, one_line, release, saved_with, suspects
from rnnconform.results.findings import Finding, signature
from rnnconform.results.records import FAILING, NOT_JUDGED, KnownBug, Result, Run, Verdict
from rnnconform.targets import all_targets

PASSING: frozenset[Verdict] = frozenset({"pass", "fixed"})

Group = Literal["failure", "regression", "silent", "loud"]  # worst first
Sighting = Literal["seen", "clear", "hidden", "unjudged"]  # of several in one release, the first here counts

HEADINGS: dict[Group, str] = {
    "failure": "Failures",
    "regression": "Known regressions: in the newest release, and not in an older one",
    "silent": "Known to give wrong results without an error",
    "loud": "Known refusals, crashes and unfused exports",
}
# The messages of these findings are mostly figures, which one result does not share with the next.
_MEASURED = {
    "numeric": "the numbers are wrong, and no known fault explains them",
    "identity": "the outputs contradict each other",
    "gradient": "the gradients are wrong",
}


@dataclass(slots=True)
class Release:
    version: str
    sighting: Sighting  # "hidden": those cases go wrong in another way there
    environments: list[str]


@dataclass(slots=True, eq=False)
class Problem:
    title: str
    bug: KnownBug | None
    results: list[Result] = field(default_factory=list)
    package: str = ""  # whose releases these are; empty where they are whole environments
    releases: list[Release] = field(default_factory=list)  # oldest first

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(result.target for result in self.results))

    @property
    def examples(self) -> list[Result]:
        """Its results, the plainest first: with no other bug, made in one environment, new, and short of name."""
        newest = sorted(self.results, key=lambda one: natural(one.versions.get(self.package, "")), reverse=True)
        return sorted(newest, key=lambda one: (len(one.known), bool(one.export_again), len(one.case), len(one.route)))

    @property
    def silent(self) -> bool:
        """Does it give wrong numbers or shapes here, with no error? Some results may owe those to a second bug."""
        wrong = [any(map(is_silent, result.findings)) for result in self.results]
        if self.bug and self.bug.silent is not None:
            return self.bug.silent and any(wrong)
        return all(wrong)

    @property
    def age(self) -> int | None:
        """How many of the newest releases show it, where an older one does not."""
        sightings = self._newest_first
        return sightings.index("clear") if sightings[:1] == ["seen"] and "clear" in sightings else None

    @property
    def mended(self) -> bool:
        return self._newest_first[0] == "clear"

    @property
    def group(self) -> Group:
        if self.results[0].verdict in FAILING:
            return "failure"
        return "regression" if self.age else "silent" if self.silent else "loud"

    def versions(self, sighting: Sighting) -> list[str]:
        return [each.version for each in self.releases if each.sighting == sighting]

    @property
    def _newest_first(self) -> list[Sighting]:
        return [each.sighting for each in reversed(self.releases) if each.sighting in ("seen", "clear")]


def find_problems(run: Run) -> list[Problem]:
    ledger = {bug.id: bug for bug in run.ledger}
    problems: dict[Hashable, Problem] = {}
    twins: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)  # one case and target, in each environment
    for result in run.results:
        twins[result.case, result.target].append(result)
        failing = result.verdict in FAILING
        if failing or result.verdict == "known":
            for key, title, bug in causes(result, ledger):
                problems.setdefault((failing, key), Problem(title, bug)).results.append(result)
    for problem in problems.values():
        pairs = dict.fromkeys((result.case, result.target) for result in problem.results)
        problem.package = _package(problem)
        problem.releases = _releases(problem, (twin for pair in pairs for twin in twins[pair]))
    return sorted(problems.values(), key=_rank)


def known_totals(problems: Iterable[Problem]) -> str:
    """The entries that excuse results, counted by kind. Empty if there are none."""
    return by_kind((one.bug.kind if one.bug else "bug", one.silent) for one in problems if one.group != "failure")


def causes(result: Result, ledger: dict[str, KnownBug]) -> list[tuple[Hashable, str, KnownBug | None]]:
    """What is wrong with a result: for each cause, a key that others with it share, a title, and the bug if known."""
    bugs = [ledger[name] for name in result.known if name in ledger]
    if bugs:
        return [(bug.id, one_line(bug.reason, 400), bug) for bug in bugs]
    for finding in result.findings:
        if finding.explanations:
            cause = finding.explanations[0]
            return [((finding.blame, frozenset(cause.faults)), cause.text, None)]
    if not result.findings:
        return [((result.target, result.verdict), f"{result.verdict}, with no finding", None)]
    first = result.findings[0]
    if likely := first.likely_cause:
        return [((first.blame or result.target, *likely.formats), f"not proven: {likely.text}", None)]
    title = _MEASURED.get(first.kind) or one_line(first.message)
    return [((first.blame or result.target, signature(first)), title, None)]


def is_silent(finding: Finding) -> bool:
    return finding.kind not in ("crash", "export")


def _route(result: Result) -> dict[str, str]:
    """Older results do not hold theirs."""
    target = all_targets().get(result.target)
    return result.route or (target.steps if target else {})


def _blamed(problem: Problem) -> set[str]:
    """The steps that the ledger blames or, failing that, the findings."""
    if not (bug := problem.bug):
        return {finding.blame for finding in problem.results[0].findings if finding.blame}
    if not bug.steps and (entry := built_in_entries().get(bug.id)):
        return set(entry.step)
    return set(bug.steps)


def _shared_packages(names: set[str]) -> list[str]:
    """A bug of several steps lies in a package that they all use."""
    steps = {step.name: step.packages for route in all_targets().values() for step in route.path if step.name in names}
    return [own[0] for own in steps.values() if all(own[0] in other for other in steps.values())]


def _package(problem: Problem) -> str:
    """The package whose releases the ledger lists, or that of the step to blame, or the first that all these ran."""
    first, steps = problem.results[0], _blamed(problem)
    blamed = [*_shared_packages(steps), *(package for step, package in _route(first).items() if step in steps)]
    listed = sorted(problem.bug.versions if problem.bug else (), key=lambda name: name not in blamed)
    candidates = [*listed, *blamed, *suspects(first), *first.versions]
    return next((name for name in candidates if all(result.versions.get(name) for result in problem.results)), "")


def _releases(problem: Problem, twins: Iterable[Result]) -> list[Release]:
    members, steps, package = set(map(id, problem.results)), _blamed(problem), problem.package
    # Where it shows only in loading another release's files, a release that loads its own says nothing of it.
    savers = {saved_with(result, package) for result in problem.results}
    across = all(saved_with(result, package) != result.versions.get(package, "") for result in problem.results)
    sightings: defaultdict[str, set[Sighting]] = defaultdict(set)
    environments: defaultdict[str, set[str]] = defaultdict(set)
    for twin in twins:
        in_a_maker = not steps.isdisjoint(list(twin.route)[:-1])
        version = saved_with(twin, package) if in_a_maker else twin.versions.get(package, "")
        version = release(version) if package else twin.environment
        if twin.verdict == "unavailable" or not version:
            continue
        if across and not in_a_maker and saved_with(twin, package) not in savers:
            continue
        sightings[version].add("seen" if id(twin) in members else _sighting(twin))
        environments[version].add(twin.environment)
    return [
        Release(version, min(sightings[version], key=get_args(Sighting).index), sorted(environments[version]))
        for version in sorted(sightings, key=natural)
    ]


def _sighting(result: Result) -> Sighting:
    return "clear" if result.verdict in PASSING else "unjudged" if result.verdict in NOT_JUDGED else "hidden"


def _rank(problem: Problem) -> tuple[int, bool, bool, float, int, str]:
    group = get_args(Group).index(problem.group)
    return group, problem.mended, not problem.silent, problem.age or float("inf"), -len(problem.results), problem.title
