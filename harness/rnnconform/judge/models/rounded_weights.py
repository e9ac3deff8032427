"""Are a rounding port's weights the original's? Its outputs are too noisy to tell, so each is accounted for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations, product

import numpy as np

from rnnconform.judge.models.checks import ModelCheck
from rnnconform.judge.models.pairing import RELATED, LayerPair, Pairing
from rnnconform.network.blocks import Layer
from rnnconform.network.layouts import pack
from rnnconform.network.precision import FORMATS, Array, Dtype
from rnnconform.results.contents import Contents, RecurrentLayer, coarsest
from rnnconform.results.findings import Finding
from rnnconform.results.rounding import Rounding, largest, of_format

FEWEST_STEPS = 126  # of 8 bits with a reduced range. A port whose own steps are coarser is still held to these
FLOAT_SLACK = 4 * FORMATS["float32"].eps  # of an array's largest value
EPSILONS = (1e-5, 1e-3)  # of a batch normalisation: the defaults of PyTorch and ONNX, and of Keras
MOST_AXES = 5  # that are tried in every order


@dataclass(frozen=True, eq=False)
class NamedWeight:
    name: str
    values: Array
    step: Array | float = 0.0  # of each value
    in_layer: bool = False  # it belongs to a recurrent layer, which may be cut up in more than one way

    @cached_property
    def slack(self) -> Array:
        return np.broadcast_to(self.step + FLOAT_SLACK * largest(self.values), self.values.shape)


def rounding_of(original: Contents, port: Contents) -> Rounding | None:
    """None unless the port is the coarser of the two."""
    if not (rounding := port.rounding):
        ours, theirs = (FORMATS[_dtype(one)].eps for one in (original, port))
        return of_format(_dtype(port)) if theirs > max(ours, FORMATS["float32"].eps) else None
    if rounding.format:
        return rounding
    plain = [array for name, array in port.others.items() if name not in port.steps]
    plain += [block for found in port if not found.steps for block in _blocks(found.layer)]
    stored = [([port.others[name]], [step]) for name, step in port.steps.items()]
    stored += [(_blocks(found.layer), _blocks(found.steps)) for found in port if found.steps]
    reduced = any(max(map(largest, steps)) > max(map(largest, values)) / 100 > 0 for values, steps in stored)
    spared = frozenset(largest(array) for array in plain if array.ndim > 1)
    return replace(rounding, spared=spared, weight_steps=FEWEST_STEPS if reduced else rounding.weight_steps)


def pair_steps(pair: LayerPair, rounding: Rounding | None) -> Layer | None:
    """How far apart the weights of the two may be: by the steps of the coarser."""
    own = filter(None, (_layer_steps(pair.b, rounding), _layer_steps(pair.a, None)))
    return max(own, key=lambda steps: sum(float(block.mean()) for block in _blocks(steps)), default=None)


def _layer_steps(found: RecurrentLayer, rounding: Rounding | None) -> Layer | None:
    if found.steps:
        coarsest_step = 2 * max(map(largest, _blocks(found.layer))) / FEWEST_STEPS
        return found.steps.map(lambda step: np.minimum(step, coarsest_step))
    return found.layer.map(rounding.step_at) if rounding and rounding.format else None


def account(original: Contents, port: Contents, pairing: Pairing, rounding: Rounding) -> tuple[ModelCheck, list[str]]:
    """For the weights outside paired recurrent layers: those that differ, and those with no counterpart."""
    ours = [NamedWeight(name, array.squeeze()) for name, array in original.others.items()]
    ours += [piece for found in pairing.unpaired[0] for piece in _pieces(found, None)]
    theirs = [_of_port(name, port, rounding) for name in port.others]
    theirs += [piece for found in pairing.unpaired[1] for piece in _pieces(found, _layer_steps(found, rounding))]
    used: set[NamedWeight] = set()
    for one in theirs:
        if twins := [other for other in ours if any(_is_within(x, one) for x in _arrangements(other, one))]:
            used |= {one, *twins}
    used |= _folded(ours, [one for one in theirs if one not in used])

    check = ModelCheck("weights", compared=["the weights outside the recurrent layers"])
    # Matrices come first: once one is in another form, so may its bias be.
    is_reformed = False
    for one in sorted((one for one in theirs if one not in used), key=lambda one: -one.values.ndim):
        left = [other for other in ours if other not in used or other.in_layer]
        near = next(((o, x) for o in left for x in _arrangements(o, one) if _is_related(x, one.values)), None)
        if near and not (_scales(near[1], one) if one.values.ndim > 1 else is_reformed or near[0].in_layer):
            check.findings.append(_differs(one, *near, (original.name, port.name)))
            used |= {one, near[0]}
        elif twin := next((other for other in left if _is_shuffled(other, one)), None):
            used |= {one, twin}
        else:
            is_reformed = is_reformed or one.values.ndim > 1
    # A layer has more pieces than any model holds, so it counts as found if one of its matrices was.
    placed = {one.name for one in used if one.in_layer and one.values.ndim > 1}
    used |= {one for one in (*ours, *theirs) if one.in_layer and one.name in placed}
    sides = [[one for one in side if one not in used and _counts(one)] for side in (ours, theirs)]
    # A lone number may be a constant of the code in the other model.
    if not all(any(one.values.size == 1 for one in side) for side in sides):
        sides = [[one for one in side if one.values.size > 1] for side in sides]
    lost = [f"{one.name} in {model.name}" for side, model in zip(sides, (original, port), strict=True) for one in side]
    return check, lost + [f"{name} in {model.name}" for model in (original, port) for name in model.unread]


def _dtype(model: Contents) -> Dtype:
    return model.runnable.dtype if model.runnable else coarsest([found.dtype for found in model])


def _blocks(layer: Layer) -> list[Array]:
    blocks = (block for side in layer.weights for gates in side.parts().values() for block in gates.values())
    return [block for block in blocks if block.ndim > 1]


def _of_port(name: str, port: Contents, rounding: Rounding) -> NamedWeight:
    values = port.others[name]
    if name in port.steps:
        step = np.broadcast_to(np.minimum(port.steps[name], 2 * largest(values) / FEWEST_STEPS), values.shape)
        return NamedWeight(name, values.squeeze(), step.squeeze())
    return NamedWeight(name, values.squeeze(), rounding.step_at(values.squeeze()))


def _pieces(found: RecurrentLayer, steps: Layer | None) -> Iterator[NamedWeight]:
    """The arrays in which a Loop or unrolled products may hold a layer."""

    def arrays(layer: Layer) -> Iterator[Array]:
        for side, packed in zip(layer.weights, pack(layer, found.layout), strict=True):
            yield from packed.values()
            yield from (block for gates in side.parts().values() for block in gates.values())
            if "recurrent_bias" in packed:
                yield np.concatenate([packed["input_bias"], packed["recurrent_bias"]])
                yield packed["input_bias"] + packed["recurrent_bias"]

    for values, step in zip(arrays(found.layer), arrays(steps or found.layer.map(np.zeros_like)), strict=True):
        yield NamedWeight(found.name, values.squeeze(), step.squeeze(), in_layer=True)


def _counts(weight: NamedWeight) -> bool:
    """Zeros and ones are what an absent bias or scale amounts to."""
    return bool(weight.values.any()) and not (weight.values == 1).all()


def _arrangements(ours: NamedWeight, theirs: NamedWeight) -> Iterator[Array]:
    x, shape = ours.values, theirs.values.shape
    if x.size == theirs.values.size:
        orders = permutations(range(x.ndim)) if x.ndim <= MOST_AXES else [tuple(range(x.ndim))]
        turned = [x.transpose(order) for order in orders]
        yield from [one for one in turned if one.shape == shape] or [one.reshape(shape) for one in turned]


@np.errstate(all="ignore")
def _is_within(x: Array, weight: NamedWeight) -> bool:
    return bool(((x == weight.values) | (np.abs(x.astype(np.float32) - weight.values) <= weight.slack)).all())


@np.errstate(all="ignore")
def _is_related(x: Array, y: Array) -> bool:
    """About their means, or else any two scales near 1 would be."""
    x, y = x.astype(np.float64), y.astype(np.float64)
    return bool(np.square(x - y).sum() < RELATED**2 * x.size * (x.var() + y.var()))


def _is_shuffled(ours: NamedWeight, theirs: NamedWeight) -> bool:
    """As a layer's gates are in another layout. Rounding keeps the order of values, and moves them by half a step."""
    if not (ours.in_layer or theirs.in_layer) or ours.values.size != theirs.values.size:
        return False
    gaps = np.sort(ours.values, axis=None) - np.sort(theirs.values, axis=None)
    return bool(np.abs(gaps).max(initial=0) <= 0.51 * theirs.slack.max(initial=0))


@np.errstate(all="ignore")
def _scales(x: Array, weight: NamedWeight) -> list[int]:
    """The axes along which a factor for each channel may be all that tells the two apart."""
    axes = []
    for axis in range(x.ndim):
        others = tuple(other for other in range(x.ndim) if other != axis)
        factors = (x * weight.values).sum(others, keepdims=True) / np.square(x).sum(others, keepdims=True)
        if (np.abs(x * np.nan_to_num(factors) - weight.values) <= 2 * weight.slack).all():
            axes.append(axis)
    return axes


@np.errstate(all="ignore")
def _folded(ours: Sequence[NamedWeight], theirs: Sequence[NamedWeight]) -> set[NamedWeight]:
    """The weights of both models that are accounted for by folding the original's batch normalisations."""
    found: set[NamedWeight] = set()
    for kernel, source in product((one for one in theirs if one.values.ndim > 1), ours):
        for x, axis in ((one, axis) for one in _arrangements(source, kernel) for axis in _scales(one, kernel)):
            size = x.shape[axis]
            vectors = [one for one in ours if one.values.shape == (size,)]
            gains = [*vectors, NamedWeight("", np.ones(size))]
            variances = [one for one in vectors if one.values.min() >= 0]
            for gain, variance, epsilon in product(gains, variances, EPSILONS):
                factors = gain.values / np.sqrt(variance.values + epsilon)
                if _is_within(x * factors.reshape(-1, *[1] * (x.ndim - axis - 1)), kernel):
                    found |= {kernel, source, gain, variance, *_folded_bias(vectors, factors, theirs)}
    return found


def _folded_bias(vectors: Sequence[NamedWeight], factors: Array, theirs: Sequence[NamedWeight]) -> list[NamedWeight]:
    """The port's bias that is (bias - mean) * factors + shift, with those three."""
    terms = [*vectors, NamedWeight("", np.zeros(len(factors)))]
    rows = np.array([one.values for one in terms], np.float64)
    for result, (at, bias) in product((one for one in theirs if one.values.shape == factors.shape), enumerate(terms)):
        scaled = ((rows[at] - rows) * factors)[:, None]
        slack = result.slack + FLOAT_SLACK * (np.abs(scaled) + np.abs(rows))
        for mean, shift in np.argwhere((np.abs(scaled + rows - result.values) <= slack).all(-1)):
            return [result, bias, terms[mean], terms[shift]]
    return []


def _differs(theirs: NamedWeight, ours: NamedWeight, x: Array, names: tuple[str, str]) -> Finding:
    gaps = np.abs(x.astype(np.float64) - theirs.values)
    at = np.argmax(gaps - theirs.slack)
    error, bound = float(gaps.flat[at]), float(theirs.slack.flat[at])
    message = (
        f"{theirs.name} in {names[1]} against {ours.name} in {names[0]}: "
        f"the weights differ by {error:.2g}, where rounding explains {bound:.2g}"
    )
    return Finding(
        kind="numeric",
        code="weights-differ",
        message=message,
        blame="port",
        tensor=theirs.name,
        error=error,
        bound=bound,
    )
