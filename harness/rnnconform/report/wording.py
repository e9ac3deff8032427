"""Phrases that every report shares."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import get_args

from rnnconform.results.ordering import natural as natural
from rnnconform.results.records import KINDS, SAVED_BY, EntryKind, Environment, QuantizationSummary, Result, Verdict

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def by_kind(entries: Iterable[tuple[EntryKind, bool]]) -> str:
    """Of ledger entries, each with whether it is silent: "3 known bugs (2 silent), 1 deliberate limit"."""
    counts, parts = Counter(entries), []
    for kind, noun in KINDS.items():
        silent = counts[kind, True]
        if count := silent + counts[kind, False]:
            parts.append(plural(count, noun) + (f" ({silent:,} silent)" if silent else ""))
    return ", ".join(parts)


def quantized(summary: QuantizationSummary) -> str:
    if not any(matrix.quantized for matrix in summary.matrices):
        return "nothing was quantised: every layer was left in float"
    parts = [summary.scheme]
    if summary.error is not None:
        parts.append(f"the output is up to {summary.error:.2g} from the float network's")
    if summary.left_in_float:
        parts.append(f"left in float: {', '.join(summary.left_in_float)}")
    return "; ".join(parts)


def some(names: Iterable[str], limit: int = 3) -> str:
    """The first few distinct names, and how many others there are."""
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - limit
    return ", ".join(distinct[:limit]) + (f" and {rest:,} more" if rest > 0 else "")


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def totals(results: Iterable[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict]) or "no results"


def packages(versions: dict[str, str]) -> str:
    """Releases or ranges, such as "keras 3.16.0, tf2onnx >=1.17"."""
    return ", ".join(f"{package} {version}".strip() for package, version in versions.items())


def release(version: str) -> str:
    """A version without its build: 2.13.0+cpu and 2.13.0+cu128 are one release."""
    return version.partition("+")[0]


def saved_with(result: Result, package: str) -> str:
    """The version of a package that made the result's model or artifact. Empty if it has no such package."""
    return result.versions.get(SAVED_BY + package) or result.versions.get(package, "")


def suspects(result: Result) -> list[str]:
    """The packages of the steps that are blamed or, unless every finding blames one, of all the steps."""
    steps = {finding.blame for finding in result.findings}
    if not steps or not steps <= result.route.keys():
        steps = set(result.route)
    named = dict.fromkeys(package for step, package in result.route.items() if step in steps)
    # Results from before there were routes have the main package first.
    return [package for package in named if package in result.versions] if named else list(result.versions)[:1]


def subject(result: Result) -> str:
    """What ran, such as "keras 3.16.0" or "onnx+ort (onnxruntime 1.32.0)"."""
    if not (names := suspects(result)) or result.verdict == "unavailable":
        return result.target
    releases = packages({name: result.versions[name] for name in names})
    return releases if names == [result.target] else f"{result.target} ({releases})"


def gaps(environments: Sequence[Environment]) -> list[str]:
    """Why results are missing, if any are."""
    lines = []
    for environment in environments:
        if environment.error:
            lines.append(f"{environment.name} could not run: {one_line(environment.error)}")
        if environment.interrupted:
            lines.append(f"{environment.name} was stopped before its end")
        if missing := missing_shards(environment):
            lines.append(f"{environment.name} lacks shard {some(map(str, missing), 10)} of {environment.shard_count}")
    return lines


def missing_shards(environment: Environment) -> list[int]:
    return sorted(set(range(1, (environment.shard_count or 0) + 1)) - set(environment.shards))
