"""The results of `check` and `compare` are of probes and not of cases, and get a page of their own."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from rnnconform.results.records import Result, Verdict

KEY = "comparison"  # in `resolved`, which has no case to hold


class Standing(TypedDict):
    """Where a result stands in its comparison. A verdict on the whole does not follow from those of its parts."""

    command: Literal["check", "compare"]
    conclusion: str  # the command's last line
    verdict: Verdict  # of the two models, or of the route
    summary: str  # of the same
    is_probe: bool  # or else it is of a layer's weights
    ran: bool
    shown: str  # what was compared, or what came of it


def probes_page(results: Sequence[Result]) -> dict[str, Any] | None:
    """None unless all the results are of one command."""
    if not results or not all(KEY in result.resolved for result in results):
        return None
    standings: list[Standing] = [result.resolved[KEY] for result in results]
    if len({(one["conclusion"], result.environment) for one, result in zip(standings, results, strict=True)}) > 1:
        return None
    return {"command": standings[0]["command"], "conclusion": standings[0]["conclusion"], "standings": standings}
