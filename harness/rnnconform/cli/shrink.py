"""`shrink`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rnnconform.cli._app import Keywords, Paths, Targets, app, say
from rnnconform.cli.run import Device, NoCache, Timeout
from rnnconform.results.errors import InputError

if TYPE_CHECKING:
    from rnnconform.runner.jobs import Check


@app.command()
def shrink(
    out: Annotated[Path, typer.Option(help="The folder for shrunk.rnn.yaml and repro.py.")],
    paths: Paths = None,
    targets: Targets = None,
    keywords: Keywords = "",
    known: Annotated[
        list[Path] | None, typer.Option(help="A ledger of known bugs, so that shrinking does not drift into one.")
    ] = None,
    no_cache: NoCache = False,
    device: Device = "cpu",
    timeout: Timeout = None,
) -> None:
    """Reduce a failing case to a script for a bug report.

    It finds the smallest case that fails in the same way on one target, and writes a script that shows the failure
    without rnnconform.
    """
    from functools import partial

    from rnnconform.report.terminal import describe
    from rnnconform.runner.plan import Settings
    from rnnconform.runner.session import Session
    from rnnconform.search.shrink import output
    from rnnconform.search.shrink.proof import reproduce
    from rnnconform.search.shrink.sameness import same_failure
    from rnnconform.search.shrink.search import Search

    settings = Settings(targets=targets or (), known=known or (), device=device, cache=not no_cache, timeout=timeout)
    with Session(settings) as session:
        check = _only(session.plan.checks(session.plan.load(paths or ()), keywords), keywords)
        output.check_folder(out)
        session.require_device([check])
        first = session.check(check)
        if not first.findings or first.verdict == "inconclusive":
            state = "passes" if first.verdict in ("pass", "fixed") else f"is {first.verdict}"
            why = f" ({first.reason})" if first.reason else ""
            raise InputError(
                f"{first.case} {state} on {first.target}{why}, so there is nothing to shrink; "
                "`rnnconform run` shows which cases fail, and where"
            )
        say(f"Shrinking {first.case} on {first.target} ...")
        search = Search(check, first, session.check, partial(same_failure, first))
        search.shrink()
    repro = reproduce(search.check, search.result)
    case_file = output.case_file(search.case, first.target)
    output.write(out, case_file, repro.script)

    search.result.again = ""  # that command would run the case as it was
    say(describe(search.result, session.plan.bugs(search.result.known)))
    say(f"\n{out / output.CASE_FILE}, after {1 + len(search.tried)} runs:\n{case_file}")
    if not repro.script:
        say(f"There is no {output.SCRIPT}: {repro.trouble}.")
    elif repro.trouble:
        say(f"{out / output.SCRIPT} does NOT reproduce the failure: {repro.trouble}.")
    else:
        say(f"{out / output.SCRIPT} ({len(repro.script.splitlines())} lines) was run, and shows the failure.")
    raise typer.Exit(1 if repro.trouble else 0)


def _only(checks: "list[Check]", keywords: str) -> "Check":
    names = list(dict.fromkeys(check.case.name for check in checks))
    if not names:
        cause = f"-k {keywords!r} matches no case on this target" if keywords else "no case runs on this target"
        raise InputError(f"{cause}; `rnnconform list` shows the cases")
    if len(names) > 1:
        cause = f"-k {keywords!r} matches {len(names):,} cases" if keywords else f"there are {len(names):,} cases"
        shown = "".join(f"\n  {name}" for name in ([*names[:5], "..."] if names[5:] else names))
        raise InputError(f"{cause}, and shrink takes one; give its whole name with -k:{shown}")
    if len(checks) > 1:
        names = [check.target.name for check in checks]
        raise InputError(f"shrink takes one target; choose one of {', '.join(names)} with -t")
    return checks[0]
