"""The arguments and options that the commands for a user's own models share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rnnconform.results.errors import InputError

if TYPE_CHECKING:
    from rnnconform.judge.models.claim import Claim

Model = Annotated[Path, typer.Argument(help="A model file, or file.py:function for a function that returns the model.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]FILE|NAME=VALUE",
        help="An input of your own (.npy, .npz or a value), tried beside the generated ones.",
    ),
]
Outputs = Annotated[
    list[str] | None, typer.Option(metavar="NAME,...", help="Compare only these outputs, by name or number from 1.")
]
Static = Annotated[bool, typer.Option("--static", help="Accept a port that runs at one sequence length only.")]
Pairs = Annotated[
    list[str] | None, typer.Option(metavar="A=B", help="The original's input or output A is the port's B.")
]
Transposes = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=0,2,1", help="The order in which the port has the axes of this tensor."),
]
Atol = Annotated[float | None, typer.Option(help="Replace the measured tolerance by this absolute one.")]
Rtol = Annotated[float | None, typer.Option(help="Replace it by this tolerance, relative to the original's value.")]
Assume = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=VALUE", help="A setting that the file does not record, such as activation=relu. May be repeated."
    ),
]
Trust = Annotated[bool, typer.Option("--trust", help="Let the code in a model file run. Without it none does.")]
Timeout = Annotated[float, typer.Option(min=0.001, max=1e6, help="Seconds before a framework counts as hung.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def claim_from(
    *,
    inputs: Inputs = None,
    outputs: Outputs = None,
    static: bool = False,
    pair: Pairs = None,
    transpose: Transposes = None,
    atol: Atol = None,
    rtol: Rtol = None,
    recurrent_only: bool = False,
    part: bool = False,
) -> "Claim":
    from rnnconform.judge.models.claim import Claim
    from rnnconform.models.inputs import read_examples

    return Claim(
        examples=read_examples(inputs or ()),
        recurrent_only=recurrent_only,
        part=part,
        outputs=[name.strip() for names in outputs or () for name in names.split(",")],
        static=static,
        pairs=_assignments("--pair", pair),
        transposes={name: _axes(name, text) for name, text in _assignments("--transpose", transpose).items()},
        atol=atol,
        rtol=rtol,
    )


def told(assume: Assume) -> dict[str, str]:
    return {field: value for field, _, value in (text.partition("=") for text in assume or ())}


def _assignments(option: str, given: list[str] | None) -> dict[str, str]:
    for text in (text for text in given or () if not all(text.partition("="))):
        raise InputError(f"{option} {text}: write a name, then =, then its value")
    return told(given)


def _axes(name: str, text: str) -> list[int]:
    axes = [axis.strip() for axis in text.strip("()[]").split(",")]
    if not all(axis.isdecimal() for axis in axes):
        raise InputError(f"--transpose {name}={text}: list the axes as numbers from 0, such as {name}=0,2,1")
    return list(map(int, axes))
