"""Many results files as one run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnnconform.report.wording import missing_shards, packages
from rnnconform.results.errors import InputError
from rnnconform.results.ordering import natural
from rnnconform.results.records import Environment, Result, Run
from rnnconform.results.storage import read_run


def read_merged(paths: Sequence[Path]) -> Run:
    """Read and merge results files. A result that several hold is kept once, and only if they agree on it."""
    runs = _read_all(paths)
    _rename_namesakes(list(runs.values()))
    kept: dict[tuple[str, str, str], tuple[Path, Result]] = {}
    for path, run in runs.items():
        for result in run.results:
            first_path, first = kept.setdefault((result.case, result.target, result.environment), (path, result))
            if first is not result and (conflict := _conflict(first, result)):
                raise InputError(
                    f"{first_path} and {path} disagree on {result.case} on {result.target} in the environment "
                    f"{result.environment!r}: {conflict}. Leave one out, or compare them with `rnnconform diff`"
                )
    environments = _by_name(list(runs.values()))
    # The results of one case are much alike: side by side, they compress to half the size.
    places = {case: place for place, case in enumerate(dict.fromkeys(case for case, _, _ in kept))}
    return Run(
        environments=[_joined(environments[name]) for name in sorted(environments, key=natural)],
        ledger=list({bug.id: bug for run in runs.values() for bug in run.ledger}.values()),
        results=sorted((result for _, result in kept.values()), key=lambda result: places[result.case]),
    )


def read_environment(path: Path, name: str | None) -> Run:
    """What one environment made of a results file or, with no name, all of it."""
    run = read_merged([path])
    if name is None:
        return run
    chosen = [environment for environment in run.environments if environment.name == name]
    if not chosen:
        names = ", ".join(environment.name for environment in run.environments)
        raise InputError(f"{path}: has no environment named {name!r}; it has {names}")
    return replace(run, environments=chosen, results=[result for result in run.results if result.environment == name])


def _read_all(paths: Sequence[Path]) -> dict[Path, Run]:
    """The results of one case share its fields: a copy for each would be a third of the memory."""
    runs = {}
    fields: dict[str, dict[str, Any]] = {}
    for path in paths:
        runs[path] = read_run(path)
        for result in runs[path].results:
            if fields.setdefault(result.case, result.resolved) == result.resolved:
                result.resolved = fields[result.case]
    return runs


def _conflict(first: Result, second: Result) -> str:
    def faults(result: Result) -> set[tuple[str, ...]]:
        return {(finding.kind, *finding.causes) for finding in result.findings}

    if first.verdict != second.verdict:
        return f"one has the verdict {first.verdict}, the other {second.verdict}"
    if first.resolved != second.resolved:
        return "they ran different cases under that name"
    if faults(first) != faults(second) or first.known != second.known:
        return f"both have the verdict {first.verdict}, for different reasons"
    return ""


def _by_name(runs: Sequence[Run]) -> dict[str, list[Environment]]:
    namesakes = defaultdict(list)
    for run in runs:
        for environment in run.environments:
            namesakes[environment.name].append(environment)
    return namesakes


def _rename_namesakes(runs: Sequence[Run]) -> None:
    """Environments that share a name but not their versions are different ones: add what differs to each name."""
    stacks = {name: [_stack(each) for each in namesakes] for name, namesakes in _by_name(runs).items()}
    for run in runs:
        renamed = {}
        for environment in run.environments:
            others = stacks[environment.name]
            own = {
                package: version
                for package, version in _stack(environment).items()
                if any(other.get(package, version) != version for other in others)
            }
            if own:
                renamed[environment.name] = f"{environment.name} ({packages(own)})"
                environment.name = renamed[environment.name]
        for result in run.results:
            result.environment = renamed.get(result.environment, result.environment)


def _stack(environment: Environment) -> dict[str, str]:
    return {**environment.versions, "device": environment.device}


def _joined(parts: Sequence[Environment]) -> Environment:
    """One environment from its parts. Shards add up only within one way of splitting: the fullest is reported."""
    splits = [
        replace(part, shards=sorted({s for each in parts if each.shard_count == part.shard_count for s in each.shards}))
        for part in parts
        if part.shard_count
    ]
    return replace(
        min(splits, key=lambda split: len(missing_shards(split)), default=parts[0]),
        versions={package: version for part in parts for package, version in part.versions.items()},
        error="\n".join(dict.fromkeys(part.error for part in parts if part.error)),
        interrupted=any(part.interrupted for part in parts),
        strict=any(part.strict for part in parts),
    )
