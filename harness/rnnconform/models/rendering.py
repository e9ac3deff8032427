"""A comparison as text, as JSON, and as the results that a report is made from."""

import platform
from typing import Any

from rnnconform.judge.conclusion import overall
from rnnconform.judge.models.checks import ModelCheck
from rnnconform.judge.models.noise import OutputError
from rnnconform.models.comparison import Comparison
from rnnconform.models.loading import file_formats
from rnnconform.report.probes import KEY, Standing
from rnnconform.report.terminal import describe
from rnnconform.report.wording import one_line, plural
from rnnconform.results.records import Environment, Result, Run
from rnnconform.results.storage import to_plain
from rnnconform.targets.versions import versions_of

ENVIRONMENT = "compare"


def as_text(comparison: Comparison) -> str:
    lines = []
    for check in (check for check in comparison.checks if check.findings):
        lines += [describe(_result(comparison, check)), ""]
    rows = [(row.name, _word(row), _shown(row)) for row in comparison.probes]
    if any(row.compared or row.findings for row in comparison.probes):
        lines += [
            f"{name:<9}{verdict:<14}{shown}".rstrip() for name, verdict, shown in [("probe", "verdict", ""), *rows]
        ]
    lines += [f"paired by {pair.by}: {pair.a} and {pair.b}: {pair.verdict}" for pair in comparison.pairs]
    lines += [f"{comparison.rounding}: {error_text(error)}" for error in comparison.errors]
    lines += [f"since the recording: {name} {old} became {new}" for name, (old, new) in comparison.upgrades.items()]
    lines += [f"convention: {text}" for text in comparison.conventions]
    lines += [f"assumed: {text}" for text in comparison.assumptions]
    lines += [f"not compared: {text}" for text in comparison.not_compared]
    lines += [f"in doubt: {text}" for text in comparison.doubts[0 if comparison.findings else 1 :]]
    return "\n".join([*lines, _conclusion(comparison)])


def as_json(comparison: Comparison) -> dict[str, Any]:
    probes = comparison.probes
    ran = any(row.compared or row.findings for row in probes)
    whole = {"verdict": overall(row.verdict for row in probes), "tensors": probes[0].tensors} if ran else None
    findings = [
        to_plain(finding) | {"layer": None, "probe": check.name}
        if check in probes
        else to_plain(finding) | {"layer": check.name, "probe": None}
        for check in comparison.checks
        for finding in check.findings
    ]
    return to_plain(
        {
            "verdict": comparison.verdict,
            "summary": _summary(comparison),
            "models": dict(zip("ab", comparison.names, strict=True)),
            "probes": [
                {"name": row.name, "verdict": row.verdict, "shown": _shown(row), "tensors": row.tensors}
                for row in probes
            ],
            "findings": findings,
            "doubts": comparison.doubts,
            "pairs": comparison.pairs,
            "unpaired": dict(zip("ab", comparison.unpaired, strict=True)),
            "end_to_end": whole,
            "rounding": comparison.rounding,
            "errors": comparison.errors,
            "upgrades": comparison.upgrades,
            "not_compared": comparison.not_compared,
            "assumptions": comparison.assumptions,
            "conventions": comparison.conventions,
        }
    )


def as_run(comparison: Comparison, again: str) -> Run:
    results, names = [], set()
    shared = [f"Assumed: {text}" for text in comparison.assumptions]
    shared += [f"Not compared: {text}" for text in comparison.left_out]
    shared += [f"With {comparison.rounding}, {error_text(error)}." for error in comparison.errors]
    for number, check in enumerate(comparison.checks, start=1):
        result = _result(comparison, check)
        if result.case in names:
            result.case += f" ({number})"
        names.add(result.case)
        result.notes = [f"Compared: {', '.join(check.compared) or 'nothing'}."]
        result.notes += [f"Not compared: {text}" for text in check.not_compared] + shared
        if check.verdict == "inconclusive" and not result.reason:
            result.reason = "this probe was not run"
        result.again = again
        result.resolved = {KEY: _standing(comparison, check)}
        results.append(result)
    versions = versions_of([one.package for one in file_formats()])
    environment = Environment(name=ENVIRONMENT, versions=versions, python=platform.python_version())
    return Run(environments=[environment], results=results)


def _standing(comparison: Comparison, check: ModelCheck) -> Standing:
    return Standing(
        command="compare",
        conclusion=_conclusion(comparison),
        verdict=comparison.verdict,
        summary=_summary(comparison),
        is_probe=check in comparison.probes,
        ran=_word(check) != "not run",
        shown=_shown(check, 400),
    )


def _conclusion(comparison: Comparison) -> str:
    return f"{comparison.verdict.upper()}: {_summary(comparison)}"


def _result(comparison: Comparison, check: ModelCheck) -> Result:
    return Result(
        case=check.name,
        target=comparison.names[0 if check.findings and check.findings[0].blame == "original" else 1],
        environment=ENVIRONMENT,
        file=comparison.names[0],
        verdict=check.verdict,
        findings=check.findings,
        reason="; ".join(check.doubts),
        tensors=check.tensors,
        curve=check.curve,
        conventions=check.conventions,
    )


def error_text(error: OutputError) -> str:
    if error.largest is None or error.rms is None:
        return f"{error.name} is not finite"
    text = f"{error.name} is off by up to {error.largest:.2g}, and by {error.rms:.2g} in root mean square"
    if error.noise is not None:
        text += f" (measured noise {error.noise:.2g})"
    if error.same_largest is not None:
        same = round(error.same_largest * error.positions)
        text += f"; its largest value is the same one in {same:,} of {error.positions:,} ({error.same_largest:.1%})"
    return text


def _word(row: ModelCheck) -> str:
    return row.verdict if row.compared or row.findings or row.doubts else "not run"


def _shown(row: ModelCheck, width: int = 95) -> str:
    if row.findings:
        return one_line(row.findings[0].message.partition("\n")[0], width)
    return one_line(row.doubts[0], width) if row.doubts else "; ".join(row.compared)


def _summary(comparison: Comparison) -> str:
    """What was shown, or else the one thing to do next."""
    (original, port), pairs = comparison.names, comparison.pairs
    agreeing = sum(pair.verdict == "pass" for pair in pairs)
    if comparison.verdict == "inconclusive":
        layers = (
            f"the recurrent layers agree ({len(pairs)} of {len(pairs)}), but "
            if pairs and agreeing == len(pairs)
            else ""
        )
        return layers + next(iter(comparison.doubts), "nothing could be compared")
    if comparison.verdict == "pass" and comparison.probes:
        shown = {row.name: ", and ".join(row.compared) for row in comparison.probes}
        scope = f" in {', '.join(map(str, comparison.outputs))}" if comparison.outputs else ""
        scope += f" within the noise of {comparison.rounding}" if any(one.noise for one in comparison.errors) else ""
        return f"{port} can replace {original}{scope}, on {shown['shapes']}"
    if comparison.verdict == "pass":
        return f"the recurrent layers agree ({plural(len(pairs), 'pair')}); nothing else was compared"
    if failed := [row.name for row in comparison.probes if row.findings]:
        first = comparison.findings[0]
        fault = "does not run" if first.kind == "crash" else "is itself wrong"
        who = f"{original} {fault}" if first.blame == "original" else f"{port} cannot replace {original}"
        layers = ", though the recurrent layers have the same weights" if pairs and agreeing == len(pairs) else ""
        return f"{who}{layers}: see the {'probes' if failed[1:] else 'probe'} {', '.join(map(repr, failed))}"
    unpaired = sum(map(len, comparison.unpaired))
    parts = (
        [f"{len(pairs) - agreeing} of {plural(len(pairs), 'pair')} of recurrent layers differ"]
        if agreeing < len(pairs)
        else []
    )
    if not (parts or unpaired):
        return f"{port} has other weights than {original}, outside the recurrent layers"
    return ", and ".join(parts + ([f"{plural(unpaired, 'layer')} found no partner"] if unpaired else []))
