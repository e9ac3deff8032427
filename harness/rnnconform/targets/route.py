"""A target is a route: the steps from a network to its numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from rnnconform.network.wiring import Wiring
from rnnconform.results.observation import Conventions, Ran
from rnnconform.suite.case import Case
from rnnconform.targets.exports import Export
from rnnconform.targets.gpu import on_gpu
from rnnconform.targets.source import Caller, ModelSource, Recipe
from rnnconform.targets.steps import Builder, Converter, Format, Host, Loader, Step, Versions
from rnnconform.targets.usage import Usage


@dataclass(frozen=True, eq=False)
class Route:
    """One that ends in an artifact is open, and every loader of that format makes a target of it."""

    name: str
    builder: Builder
    converters: tuple[Converter, ...] = ()
    loader: Loader | None = None

    def __post_init__(self) -> None:
        for before, after in zip(self.path, self.path[1:], strict=False):
            if before.gives is not after.takes:
                raise TypeError(f"in the route {self.name}, {after.name} does not take what {before.name} gives")

    def loaded_by(self, loader: Loader) -> "Route":
        return replace(self, name=f"{self.name}+{loader.name}", loader=loader)

    @cached_property
    def makers(self) -> tuple[Step, ...]:
        """The steps that make the model or the artifact."""
        return self.builder, *self.converters

    @cached_property
    def path(self) -> tuple[Step, ...]:
        return (*self.makers, self.loader) if self.loader else self.makers

    @property
    def title(self) -> str:
        """For a reader who does not know its name."""
        return ", ".join(step.label or step.title for step in self.path)

    @property
    def steps(self) -> dict[str, str]:
        """By name, each with its main package."""
        return {step.name: step.packages[0] for step in self.path}

    @property
    def artifact(self) -> Format | None:
        return self.makers[-1].gives

    @property
    def layout(self) -> str:
        return (self.artifact and self.artifact.layout) or self.builder.source.layout

    @property
    def host(self) -> Host | None:
        """Of the worker that makes the model or the artifact."""
        return next((step.host for step in self.makers if step.host), None)

    @cached_property
    def packages(self) -> tuple[str, ...]:
        # An artifact that is built by hand is there to test the loader, so that is named first.
        return packages_of(self.path if self.converters else self.path[::-1])

    @cached_property
    def imports(self) -> tuple[str, ...]:
        return tuple(line for step in self.path for line in step.imports)

    @property
    def preloads(self) -> tuple[str, ...]:
        return tuple(module for step in self.makers for module in step.preloads)

    @cached_property
    def missing(self) -> str:
        """Why it is unavailable, if it is."""
        return first_missing(self.path)

    def lacks(self, case: Case, versions: Versions, steps: tuple[Step, ...] = ()) -> str:
        """Why the case is unsupported, by these steps or by any, if it is."""
        if case.quantize and not self.path[-1].schemes:
            return f"{self.path[-1].title} has no dynamic quantisation that rnnconform models"
        if case.quantize and case.dtype != "float32":
            return "dynamic quantisation starts from float32"
        return next((reason for step in steps or self.path for reason in step.lacks(case, versions)), "")

    def usage(self, case: Case, steps: int) -> Usage:
        """What the makers are told, for a call of that many steps."""
        masked, stateful = case.lengths is not None, case.carry == "layer"
        usage = Usage(case.dtype, case.batch_order, case.returns, case.takes_state, masked=masked, stateful=stateful)
        usage = self.builder.adapt(usage, case, steps)
        if not self.artifact:  # an export serves both arithmetics, unless a converter says otherwise
            usage = replace(usage, native=case.arithmetic == "native", quantized=bool(case.quantize))
        elif traced := case.traced_at:
            usage = replace(usage, batch=traced.batch or case.batch, steps=traced.steps or case.steps)
        else:
            usage = replace(usage, batch=case.batch, steps=steps, dynamic=False)
        return reduce(lambda usage, step: step.adapt(usage, case, steps), self.converters, usage)

    def usages(self, case: Case) -> tuple[Usage, ...]:
        """One for each model that the case needs: a static one cannot take chunks of two lengths."""
        return tuple(dict.fromkeys(self.usage(case, steps) for steps in dict.fromkeys(case.chunk_steps)))

    def making(self, model: ModelSource) -> Iterator[tuple[Step, list[str]]]:
        """The source of each maker."""
        yield self.builder, model.definition()
        for converter in self.converters:
            yield converter, converter.write(Export.of(model.recipe, model.wiring))

    def loading(self, recipe: Recipe, wiring: Wiring, case: Case) -> Caller:
        assert self.loader
        usage = self.loader.adapt(recipe.usage, case, recipe.usage.steps)
        return self.loader.caller(replace(recipe, usage=usage), wiring)

    def conventions(self, case: Case, built: Conventions, ran: Ran) -> Conventions:
        """Those of the model as it was built, and of every step."""
        conventions = reduce(Conventions.then, (step.conventions(case) for step in self.path), built)
        last = self.path[-1]
        arithmetic = last.arithmetic(case, ran.device)
        if last.sums_in_16_bits and (conventions.computes_in or case.dtype) != "float32":
            arithmetic = arithmetic.cautious()
        if ran.device != "cpu":
            conventions = conventions.then(last.gpu_conventions(case))
            arithmetic = on_gpu(arithmetic, native=case.arithmetic == "native")
        return replace(conventions, arithmetic=arithmetic.holding(ran.held_in) if ran.held_in else arithmetic)


def packages_of(steps: tuple[Step, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(package for step in steps for package in step.packages))


def first_missing(steps: tuple[Step, ...]) -> str:
    return next(filter(None, (step.missing() for step in steps)), "")
