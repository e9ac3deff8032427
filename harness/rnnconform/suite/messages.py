"""Each schema error as one line for the person who typed the file: the cause and the way out."""

import difflib
import re
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from rnnconform.suite.fields import Misfit, SeveralMisfits

# What the frameworks call our fields: whose name it is, and what to write.
FOREIGN = {
    "hidden_size": ("PyTorch's", "'units'"),
    "input_size": ("PyTorch's", "'features'"),
    "num_layers": ("PyTorch's", "'layers'"),
    "batch_first": ("PyTorch's", "'batch_order: batch_first' or 'batch_order: time_first'"),
    "bidirectional": ("PyTorch's", "'direction: bidirectional'"),
    "proj_size": ("PyTorch's", "'projection'"),
    "nonlinearity": ("PyTorch's", "'activation'"),
    "seq_len": ("PyTorch's", "'steps'"),
    "return_sequences": ("Keras'", "'returns: sequence' or 'returns: last'"),
    "return_state": ("Keras'", "nothing: 'returns' sets the output, and final states are always compared"),
    "go_backwards": ("Keras'", "'direction: reverse'"),
    "merge_mode": ("Keras'", "'merge'"),
    "use_bias": ("Keras'", "'bias'"),
    "recurrent_activation": ("Keras'", "'gate_activation'"),
    "stateful": ("Keras'", "'carry: layer'"),
    "time_major": ("Keras'", "'batch_order: time_first'"),
    "timesteps": ("Keras'", "'steps'"),
    "batch_size": ("Keras'", "'batch'"),
    "input_dim": ("Keras'", "'features'"),
    "input_shape": ("Keras'", "'steps' and 'features'"),
    "unroll": ("Keras'", "'options: {keras: {unroll: true}}'"),
    "linear_before_reset": ("ONNX's", "'reset_after'"),
    "input_forget": ("ONNX's", "'coupled_gates'"),
    "sequence_lens": ("ONNX's", "'lengths'"),
    "seq_length": ("ONNX's", "'steps'"),
}


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(word.lower()[:100], choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"


def unknown_field(key: str, choices: Iterable[str]) -> str:
    if key in FOREIGN:
        return "unknown field {!r} ({} name); write {}".format(key, *FOREIGN[key])
    return f"unknown field {key!r}; {suggestion(key, choices)}"


def explain(
    errors: Sequence[ErrorDetails], model: type[BaseModel], also: Iterable[str] = ()
) -> Iterator[tuple[list[Any], str]]:
    """The path of each mistake, and its message. `also` names further fields that the top level may have."""
    unknown = [error["loc"] for error in errors if error["type"] == "extra_forbidden"]
    for error in errors:
        if error["type"] == "missing" and _is_misspelt(error["loc"], unknown):
            continue
        path = [key for key in error["loc"] if key not in ("one", "each", "[key]") or error["loc"] in unknown]
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, Misfit | SeveralMisfits):
            for misfit in [cause] if isinstance(cause, Misfit) else cause.misfits:
                yield [*path, *misfit.field.split(".", 2)], str(misfit)
        else:
            yield path, _message(error, [key for key in path if isinstance(key, str)], model, also)


def _is_misspelt(missing: tuple[Any, ...], unknown: Iterable[tuple[Any, ...]]) -> bool:
    """Then the unknown field is the one mistake."""
    beside = [str(path[-1]).lower()[:100] for path in unknown if path[:-1] == missing[:-1]]
    return bool(difflib.get_close_matches(missing[-1], beside))


def _message(error: ErrorDetails, names: list[str], model: type[BaseModel], also: Iterable[str]) -> str:
    field, value = ".".join(names), reprlib.repr(error["input"])
    if error["type"] == "extra_forbidden":
        return unknown_field(names[-1], [*fields_under(model, names[:-1]), *(() if names[:-1] else also)])
    if error["type"] == "missing":
        return f"the field {field!r} is missing; add it"
    if error["type"] == "literal_error":
        choices = re.findall(r"[\w.-]+", error["ctx"]["expected"].replace(" or ", " "))
        return f"{value} is not a value of {field!r}; {suggestion(str(error['input']), choices)}"
    if error["type"] == "value_error":
        return f"{field}: {error['ctx']['error']}" if field else str(error["ctx"]["error"])
    wanted = re.sub(r"^Input should be |, unable to .*| or instance of .*|valid ", "", error["msg"])
    wanted = wanted.replace("tuple", "list").replace("dictionary", "mapping")
    hint = "; to try several values, put them under 'matrix'" if isinstance(error["input"], list) and also else ""
    return f"{field or 'an entry'!r} cannot be {value}: it should be {wanted}{hint}"


def fields_under(model: type[BaseModel], path: Iterable[str]) -> list[str]:
    """The fields that may stand under that path; none where it leads to a plain value."""
    current: type[BaseModel] | None = model
    for key in path:
        field = current.model_fields.get(key) if current else None
        current = next(_models(field.annotation), None) if field else None
    return list(current.model_fields) if current else []


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
