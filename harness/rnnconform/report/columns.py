"""The columns of the page's grid: one for each target and environment, named by the releases that ran."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from rnnconform.report.wording import release
from rnnconform.results.ordering import natural
from rnnconform.results.records import Result


@dataclass
class Column:
    target: str
    environment: str
    versions: dict[str, str]  # empty where the target is not installed
    named: list[str] = field(default_factory=list)  # the packages whose releases head the target's columns
    repeat: bool = False  # another environment has the same releases, and says all that this one does
    missing: bool = False  # the target is not installed here, and is elsewhere
    newest: bool = False


def columns_of(results: Sequence[Result]) -> list[Column]:
    """A target's releases are together, oldest first."""
    grouped: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        grouped[result.target, result.environment].append(result)
    columns = []
    for target, keys in groupby(sorted(grouped), key=lambda key: key[0]):
        columns += _of_target(target, {environment: grouped[target, environment] for _, environment in keys})
    return columns


def _of_target(target: str, environments: dict[str, list[Result]]) -> list[Column]:
    ran = {name: [each for each in own if each.verdict != "unavailable"] for name, own in environments.items()}
    columns = [Column(target, name, _releases(own)) for name, own in ran.items()]
    columns.sort(key=lambda column: ([*map(natural, column.versions.values())], natural(column.environment)))
    installed = [column for column in columns if ran[column.environment]]
    said = {name: set(map(_outcome, own)) for name, own in environments.items()}
    kept: list[Column] = []
    for column in sorted(installed, key=lambda column: -len(said[column.environment])):
        twins = (other for other in kept if other.versions == column.versions)
        column.repeat = any(said[column.environment] <= said[other.environment] for other in twins)
        if not column.repeat:
            kept.append(column)
    last = (installed or columns)[-1]
    named = _telling(kept, ran[last.environment][0]) if installed else []
    for column in columns:
        column.named = named
        column.missing = bool(installed) and not ran[column.environment]
        column.newest = column.versions == last.versions and not (column.repeat or column.missing)
    return columns


def _releases(results: Sequence[Result]) -> dict[str, str]:
    versions = next((result.versions for result in results if result.versions), {})
    return {package: release(version) for package, version in versions.items()}


def _outcome(result: Result) -> tuple[object, ...]:
    faults = ((finding.kind, *finding.causes) for finding in result.findings)
    return result.case, result.verdict, result.device, *result.known, *faults


def _telling(columns: Sequence[Column], example: Result) -> list[str]:
    """The framework, the runtime, and any other package without which two columns would look alike."""

    def headings(packages: list[str]) -> int:
        return len({tuple(map(column.versions.get, packages)) for column in columns})

    ends = [*list(example.versions)[:1], *list(example.route.values())[-1:]]
    named = [package for package in dict.fromkeys(ends) if package in example.versions]
    for package in reversed(example.versions):
        if headings([*named, package]) > headings(named):
            named.append(package)
    return named
