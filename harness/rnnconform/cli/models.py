"""`inspect`, `cases`, `compare` and `convert`: the commands for a user's own models."""

import json
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from rnnconform.cli._app import app, say
from rnnconform.cli._model_options import (
    AsJson,
    Assume,
    Atol,
    Inputs,
    Model,
    Outputs,
    Pairs,
    Rtol,
    Static,
    Timeout,
    Transposes,
    Trust,
    claim_from,
    told,
)
from rnnconform.cli.run import stop_on_signals
from rnnconform.results.errors import InputError


@app.command()
def inspect(
    model: Model, as_json: AsJson = False, assume: Assume = None, trust: Trust = False, timeout: Timeout = 3600
) -> None:
    """Show a model's recurrent layers, inputs and outputs."""
    from rnnconform.models import inspection
    from rnnconform.models.assumptions import assuming
    from rnnconform.models.functions import function_named
    from rnnconform.models.loading import load

    describe: Callable[..., Any] = inspection.as_json if as_json else inspection.as_text
    if trust or function_named(model):
        from rnnconform.models.isolation import describe_apart

        stop_on_signals()
        described = describe_apart(describe, model, told(assume), trust, timeout)
    else:
        described = describe(assuming(load(model), told(assume)))
    if as_json:
        print(json.dumps(described, indent=2))
    else:
        say(described)


@app.command()
def cases(model: Model, assume: Assume = None, trust: Trust = False, timeout: Timeout = 3600) -> None:
    """Print a case file that describes your model.

    It has a case for each stack of recurrent layers, with the model's sizes, masking and state.
    """
    from rnnconform.models.as_cases import case_file
    from rnnconform.models.isolation import describe_apart

    stop_on_signals()
    print(describe_apart(case_file, model, told(assume), trust, timeout), end="")


@app.command()
def compare(
    model_a: Annotated[Path, typer.Argument(help="The original: a model file, or file.py:function.")],
    model_b: Annotated[Path, typer.Argument(help="The ported or exported model.")],
    inputs: Inputs = None,
    recurrent_only: Annotated[
        bool, typer.Option("--recurrent-only", help="Compare only the recurrent layers, pair by pair.")
    ] = False,
    part: Annotated[
        bool, typer.Option("--part", help="Like --recurrent-only, where one model has fewer layers.")
    ] = False,
    outputs: Outputs = None,
    static: Static = False,
    pair: Pairs = None,
    transpose: Transposes = None,
    atol: Atol = None,
    rtol: Rtol = None,
    trust: Trust = False,
    assume: Assume = None,
    as_json: AsJson = False,
    out: Annotated[Path | None, typer.Option(help="A folder for the HTML report.")] = None,
    timeout: Timeout = 3600,
) -> None:
    """Check that a ported model can replace its original.

    Both are run on the same inputs, of many sizes and kinds. If they differ, it says where and why.
    """
    from rnnconform.models import rendering
    from rnnconform.models.isolation import compare_apart
    from rnnconform.report.output import check_folder, write_report
    from rnnconform.results.records import exit_status

    if out:
        check_folder(out)
    claim = claim_from(
        inputs=inputs,
        outputs=outputs,
        static=static,
        pair=pair,
        transpose=transpose,
        atol=atol,
        rtol=rtol,
        recurrent_only=recurrent_only,
        part=part,
    )
    stop_on_signals()
    comparison = compare_apart(model_a, model_b, claim, told(assume), timeout, trust=trust)
    page = out and write_report(rendering.as_run(comparison, shlex.join(["rnnconform", *sys.argv[1:]])), out)
    if as_json:
        print(json.dumps(rendering.as_json(comparison), indent=2))
    else:
        say(rendering.as_text(comparison) + (f"\nreport: {page}" if page else ""))
    raise typer.Exit(exit_status([comparison.verdict]))


@app.command()
def convert(
    source: Model,
    dest: Annotated[Path, typer.Argument(help="Its suffix chooses the framework: .onnx, .keras, .pt or .pth.")],
    stack: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Which stack of layers to convert. Repeat it to join stacks."),
    ] = None,
    states: Annotated[bool, typer.Option("--states", help="ONNX: take and return the states, for streaming.")] = False,
    float32: Annotated[bool, typer.Option("--float32", help="Round float64 weights to float32.")] = False,
    assume: Assume = None,
    force: Annotated[bool, typer.Option("--force", "--overwrite", help="Replace DEST if it exists.")] = False,
    trust: Trust = False,
    timeout: Timeout = 3600,
) -> None:
    """Port a model's recurrent layers to another framework.

    The new file is checked against the source, and is kept only if the two agree.
    """
    from rnnconform.models import conversion
    from rnnconform.models.isolation import Crashed, in_worker
    from rnnconform.report.terminal import printable
    from rnnconform.results.files import replacing

    request = conversion.ConversionRequest(source, dest, stack or (), states, float32, told(assume), trust)
    conversion.framework_for(request)
    if dest.is_dir() or not dest.parent.is_dir():
        raise InputError(f"{dest}: it is a folder, or its folder does not exist; name a file in a folder that does")
    if os.path.lexists(dest) and not force:
        raise InputError(f"{dest}: it exists already; pass --force to replace it")
    stop_on_signals()
    try:
        with replacing(dest) as scratch:
            lines = in_worker(conversion.convert, request, scratch, timeout=timeout)
    except (Crashed, conversion.NotVerified) as error:
        print(printable(f"{dest} was not written: {error}"), file=sys.stderr)
        raise typer.Exit(1) from None
    say("\n".join(lines))
