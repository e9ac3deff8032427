"""A case in words: a short label of what is not default, and the terms that find it in the page's search."""

from collections.abc import Iterator
from typing import Any

from rnnconform.report.features import PLAIN, applies
from rnnconform.suite.case import DECLARED

LONGEST_NAME = 60  # that is its own label

Setting = tuple[str, Any, Any]  # a name, its value and its default

_COUNTED = {"layers": "layer", "units": "unit", "features": "feature", "steps": "step", "chunks": "chunk"}
_SELF_EVIDENT = {"cell", "direction", "batch_order", "dtype"}
# What people call a field that is not at its default.
_ALSO_CALLED = {
    "layers": ["stacked", "multilayer"],
    "lengths": ["padding", "padded", "mask", "masked", "variable length"],
    "traced_at": ["dynamic axes"],
    "traced_at steps": ["variable length"],
    "chunks": ["streamed", "streaming"],
    "carry": ["stateful"],
    "quantize": ["quantized", "quantised", "int8"],
    "vocabulary": ["embedding", "tokens"],
}


def changes(resolved: dict[str, Any]) -> list[str]:
    """What is not default, the cell first."""
    return [_phrase(name, value) for name, value, default in _settings(resolved) if value != default]


def label(name: str, resolved: dict[str, Any]) -> str:
    described = ", ".join(changes(resolved))
    return described if described and len(name) > max(LONGEST_NAME, len(described)) else name


def search_terms(resolved: dict[str, Any]) -> list[str]:
    """What the case has. A feature that is off has no term, though the case's name may mention it."""
    terms = [f"tag {tag}" for tag in resolved.get("tags", [])]
    for name, value, default in _settings(resolved):
        if value is False and not default:
            continue
        if value is not False and value != default:
            for each in (name, name.partition(" ")[0]):
                terms += [each, *_ALSO_CALLED.get(each, [])]
        for item in _items(value):
            terms += [_phrase(name, item), f"{name} {item}"]
            if name in DECLARED and isinstance(item, str) and item not in _items(default):
                terms.append(item)
    return list(dict.fromkeys(term.lower() for term in terms))


def _settings(resolved: dict[str, Any]) -> Iterator[Setting]:
    """Each single value that bears on the run. An option goes by its own name, without its framework's."""
    for name, declared in DECLARED.items():
        if declared.decides == "nothing" or not applies(name, resolved):
            continue
        value, default = resolved[name], PLAIN[name]
        if not (value or default) or (declared.cells and resolved.get("cell") not in declared.cells):
            continue
        if declared.rows == "settings":
            for framework, options in value.items():
                defaults = default.get(framework, {})
                yield from ((key, item, defaults.get(key)) for key, item in options.items() if item not in (None, []))
        elif isinstance(value, dict):
            for key, item in value.items():
                if key == "name":
                    yield name, item, None
                elif item is not None:
                    yield key if "name" in value else f"{name} {key}", item, None
        else:
            yield name, value, None if name == "cell" else default


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _phrase(name: str, value: Any) -> str:
    text = "/".join(map(str, _items(value)))
    if isinstance(value, bool):
        return name if value else f"no {name}"
    if name in _COUNTED:
        return f"{text} {_COUNTED[name] if value == 1 else name}"
    if name == "cell":
        return text.upper()
    return text if name in _SELF_EVIDENT else f"{name} {text}"
