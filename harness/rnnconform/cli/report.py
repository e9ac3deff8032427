"""`report` and `diff`: the commands that read results files."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from rnnconform.cli._app import app


@app.command()
def report(
    results: Annotated[list[Path], typer.Argument(help="Results files, plain or gzipped, or folders that hold one.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")] = Path("reports/latest"),
    compress: Annotated[bool, typer.Option("--gzip", help="Write results.json.gz instead of results.json.")] = False,
    no_junit: Annotated[bool, typer.Option("--no-junit", help="Leave out junit.xml.")] = False,
) -> None:
    """Merge the results of several runs into one report.

    It writes an HTML page, JUnit XML, a Markdown summary and the merged results.
    """
    from rnnconform.report.merge import read_merged
    from rnnconform.report.output import check_folder, write_report
    from rnnconform.report.terminal import printable, summary

    gc.disable()  # results are millions of objects with no cycles: collecting would take half of the time
    check_folder(out, compress=compress, junit=not no_junit)
    run = read_merged(results)
    page = write_report(run, out, compress=compress, junit=not no_junit)
    print(summary(run))
    print(printable(f"report: {page}"))


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(help="The results before, or a folder that holds them.")],
    new: Annotated[Path, typer.Argument(help="The results after.")],
    old_env: Annotated[str | None, typer.Option(metavar="NAME", help="Take only this environment of OLD.")] = None,
    new_env: Annotated[str | None, typer.Option(metavar="NAME", help="Take only this environment of NEW.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every result, however many.")] = False,
) -> None:
    """Show what changed between two runs.

    It lists regressions, fixes, and cases that were added or removed. Exits 1 on a regression.
    """
    from rnnconform.report.diff import describe_changes, diff_status, find_changes
    from rnnconform.report.merge import read_environment

    gc.disable()
    before, after = read_environment(old, old_env), read_environment(new, new_env)
    changes = find_changes(before, after)
    print(describe_changes(changes, before, after, everything=everything))
    raise typer.Exit(diff_status(changes))
