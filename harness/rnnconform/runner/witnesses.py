"""Which step of a route gave wrong values? The routes that share some of its steps are asked."""

from collections.abc import Callable
from dataclasses import replace

from rnnconform.results.records import Result
from rnnconform.runner.jobs import Check
from rnnconform.targets import all_targets
from rnnconform.targets.route import Route

# The result of another check, or None if it cannot run here.
Ask = Callable[[Check], Result | None]


def with_blame(check: Check, result: Result, ask: Ask) -> Result:
    unblamed = [finding for finding in result.findings if not finding.blame and finding.kind in ("numeric", "shape")]
    unblamed = [finding for finding in unblamed if finding.code != "false-claim"]
    if result.verdict == "diverges" and unblamed and (step := _culprit(check, result, ask)):
        for finding in unblamed:
            # An earlier step is blamed for wrong tensors, which do not show who let a malformed call through.
            if finding.code != "malformed-accepted" or step == check.target.path[-1].name:
                finding.blame = step
    return result


def _culprit(check: Check, result: Result, ask: Ask) -> str | None:
    route = check.target
    if not route.loader:
        return route.builder.name

    def opinion(other: Route) -> Result | None:
        return ask(replace(check, target=other))

    others = [other for other in all_targets().values() if other.loader is not route.loader]
    others = [other for other in others if not other.loader or other.loader.is_witness]
    # The same artifact in another loader: if it is right there, this loader is wrong; if it is as wrong, it is not.
    for seen in filter(None, (opinion(other) for other in others if other.makers == route.makers)):
        if seen.verdict in ("pass", "fixed"):
            return route.loader.name
        if _as_wrong(seen, result):
            break
    else:
        return None
    if not route.converters:
        return route.builder.name
    live = next(filter(None, (opinion(other) for other in others if other.path == (route.builder,))), None)
    if live and live.verdict in ("pass", "fixed") and len(route.converters) == 1:
        return route.converters[0].name
    return route.builder.name if live and _as_wrong(live, result) else None


def _as_wrong(seen: Result, result: Result) -> bool:
    """The same tensors are off, by the same amounts."""
    first, second = ({one.name: one for one in each.tensors if one.agrees is False} for each in (seen, result))
    return (
        bool(first)
        and first.keys() == second.keys()
        and all(
            one.shape == second[name].shape
            and abs((one.error or 0) - (second[name].error or 0)) <= 0.05 * (one.error or 0)
            for name, one in first.items()
        )
    )
