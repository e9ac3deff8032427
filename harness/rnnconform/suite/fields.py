"""The kinds of value that case files and ledgers hold."""

import re
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from rnnconform.results.findings import Stage

T = TypeVar("T")


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_the_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.__pydantic_fields__
        return {key: value for key, value in data.items() if value is not None or key not in known}


class BackendOptions(Model):
    """The fields under `options.NAME`, which the back end of that name declares as `OPTIONS` in its `options.py`."""

    @property
    def narrows(self) -> bool:
        """Do they ask for 16-bit arithmetic?"""
        return False

    def check(self, dtype: str) -> None:
        """Raise `Misfit` if they do not go with the case's dtype."""


class Misfit(ValueError):
    """A value that is fine alone, and impossible beside the others."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class SeveralMisfits(ValueError):
    """For a validator, which can raise only once."""

    def __init__(self, misfits: list[Misfit]) -> None:
        super().__init__("; ".join(map(str, misfits)))
        self.misfits = misfits


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def typed(value: Any) -> Any:
    """What a written value means, so that two spellings of it compare equal."""
    if isinstance(value, list | tuple):
        return [typed(item) for item in value]
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if not isinstance(value := lowered(value), str):
        return value
    for kind in (int, float):
        try:
            return kind(value)
        except ValueError:
            continue
    return {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False, "none": None}.get(
        value, value
    )


def _none_if_off(value: Any) -> Any:
    meant = typed(value) if isinstance(value, str) else value
    return None if meant is False or meant is None else value


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression ({error}); put a \\ before ( and [") from None
    return text


Word = Annotated[T, BeforeValidator(lowered)]
OrOff = Annotated[T | None, BeforeValidator(_none_if_off)]
OneOrMore = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
# The type of `options.NAME.omit`: arguments and steps that the back end leaves out. Their order means nothing.
Omitted = Annotated[OneOrMore[Word[T]], AfterValidator(lambda names: tuple(sorted(set(names))))]
Positive = Annotated[int, Field(gt=0)]
Natural = Annotated[int, Field(ge=0)]


class ErrorPattern(Model):
    stage: Word[Stage] | None = None
    """The stage at which it is raised. Any stage will do if this is left out."""
    match: Annotated[str, AfterValidator(_pattern)] = ""
    """A regular expression, searched for in the error's type and text."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not any(vars(self).values()):
            raise ValueError("give a 'stage', a 'match', or both")
        return self

    def matches(self, stage: Stage | None, message: str) -> bool:
        return self.stage in (None, stage) and bool(re.search(self.match, message))
