"""`list`, `targets` and `schema`: the commands that only look."""

import json
from typing import Annotated

import typer

from rnnconform.cli._app import Keywords, Paths, app, say


@app.command("list")
def list_cases(paths: Paths = None, keywords: Keywords = "") -> None:
    """List the names of the cases, with each matrix expanded."""
    from rnnconform.runner.plan import Plan, Settings
    from rnnconform.suite.selection import selector

    plan = Plan(Settings())
    cases = plan.load(paths or ())
    selected = selector(keywords, {written.case.name for written in cases})
    names = (
        written.case.name
        for written in cases
        if any(selected(written.case, target) for target in plan.targets_of(written) or [""])
    )
    say("\n".join(name.replace("\n", "\\n") for name in names))


@app.command()
def targets(
    features: Annotated[bool, typer.Option("--features", help="Print a table of what each supports.")] = False,
) -> None:
    """List the targets, and which are installed.

    A target is a framework, or an exporter and a runtime, that cases can run on. For example, torch+ort is PyTorch's
    ONNX export in ONNX Runtime.
    """
    from rnnconform.targets import DEFAULT, all_targets
    from rnnconform.targets.features import feature_table
    from rnnconform.targets.versions import versions_of

    if features:
        say(feature_table())
        return
    for name, target in all_targets().items():
        versions = ", ".join(" ".join(pair) for pair in versions_of(target.packages).items())
        state = f"unavailable: {target.missing}" if target.missing else versions
        say(f"{name:<21}{'default' if name in DEFAULT else 'on request':<12}{state}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of case files, for an editor."""
    from rnnconform.suite.loading import json_schema

    print(json.dumps(json_schema(), indent=2))
