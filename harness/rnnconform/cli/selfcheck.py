"""`selfcheck` and `faults`: the commands about the catalogue of faults."""

import json
import textwrap
from dataclasses import asdict
from typing import Annotated

import typer

from rnnconform.cli._app import Paths, app, say


@app.command()
def selfcheck(
    paths: Paths = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
    times: Annotated[int, typer.Option(min=1, help="In how many cases to plant each fault.")] = 20,
) -> None:
    """Plant each known fault in the cases, and count how often it is caught and named. No framework is needed."""
    from rnnconform.selfcheck import selfcheck
    from rnnconform.suite.loading import load

    pending = selfcheck([written.case for written in load(paths or ())], times)
    tallies = []
    for tally in pending:
        if not as_json:
            heading = "" if tallies else f"{'fault':<36}{'planted':>8}{'caught':>8}{'named':>8}\n"
            say(f"{heading}{tally.name:<36}{tally.planted:>8}{tally.caught:>8}{tally.named:>8}")
        tallies.append(tally)
    totals = {count: sum(getattr(tally, count) for tally in tallies) for count in ("planted", "caught", "named")}
    missed = [tally.name for tally in tallies if tally.planted and not tally.caught]
    unplanted = [tally.name for tally in tallies if not tally.planted]
    if as_json:
        print(json.dumps({"faults": list(map(asdict, tallies)), **totals, "unseen": missed + unplanted}, indent=2))
    else:
        say(f"{'all':<36}" + "".join(f"{total:>8}" for total in totals.values()))
        for names, why in ((missed, "pass with"), (unplanted, "give the same result with or without")):
            if names:
                say("\n" + textwrap.fill(f"These cases cannot see, as they {why} them: {', '.join(names)}", 100))
        if not missed + unplanted:
            say("\nEvery fault is caught.")
    raise typer.Exit(1 if missed else 0 if totals["planted"] else 3)


@app.command()
def faults() -> None:
    """Print the faults that can be named as a cause, as a Markdown table."""
    from rnnconform.faults import FAULTS

    rows = (f"| `{name}` | {fault.text} | {fault.remedy} |" for name, fault in sorted(FAULTS.items()))
    say("\n".join(["| fault | what happens | remedy |", "| --- | --- | --- |", *rows]))
