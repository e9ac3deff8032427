"""The rows of the page's grid: what a case exercises, named by the fields of a case file."""

from collections.abc import Iterator
from typing import Any

Feature = tuple[str, str]  # a field and its value, such as ("direction", "reverse")

# Each value of these is a row. The order here is the grid's.
_ALWAYS = ("cell", "layers", "direction", "batch_order", "returns", "initial_state", "dtype")
# These are a row only where they leave the plain network and call.
_PLAIN: dict[str, object] = {
    "merge": "concat",
    "bias": True,
    "reset_after": True,
    "activation": "tanh",
    "gate_activation": "sigmoid",
    "weight_scale": 1.0,
    "malformed": None,
    "checks": "forward",
}
# These are one row whatever their value, once they are on.
_SWITCHES = ("projection", "peepholes", "coupled_gates", "clip", "dropout", "head", "traced_at")

FIELDS = (*_ALWAYS, "padding", "carry", *_PLAIN, "uses", "steps", "options", "tag")


def features_of(resolved: dict[str, Any]) -> list[Feature]:
    return list(dict.fromkeys(_features(resolved)))


def _features(case: dict[str, Any]) -> Iterator[Feature]:
    for field in _ALWAYS:
        yield from ((field, _label(value)) for value in _values(case.get(field)))
    for field, plain in _PLAIN.items():
        yield from ((field, _label(value)) for value in _values(case.get(field)) if _label(value) != _label(plain))
    yield from (("uses", field) for field in _SWITCHES if case.get(field))
    if case.get("lengths"):
        yield "padding", _label(case.get("padding", "post"))
    if case.get("chunks") not in (None, 1):
        yield "carry", _label(case.get("carry", "caller"))
    if case.get("steps") in (0, 1):
        yield "steps", _label(case["steps"])
    yield from (("options", option) for option in _options(case.get("options")))
    yield from (("tag", _label(tag)) for tag in _values(case.get("tags")))


def _options(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _options(item, f"{path}.{key}" if path else key)
    else:
        yield f"{path}: {_label(value)}"


def _values(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _label(value: object) -> str:
    if isinstance(value, dict):
        return str(value.get("name"))
    return str(value).lower() if isinstance(value, bool | None) else str(value)
