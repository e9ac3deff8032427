"""The application that the commands register with."""

import typer

app = typer.Typer(
    help="Check recurrent networks across Keras, PyTorch and ONNX Runtime: are the numbers right, who is wrong, why?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
