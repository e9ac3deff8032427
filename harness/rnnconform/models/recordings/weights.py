"""The matrices of large recurrent layers are not kept: each is known again by its digest in the model compared."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rnnconform.network.blocks import Layer
from rnnconform.network.precision import Array
from rnnconform.results.contents import Contents, RecurrentLayer
from rnnconform.results.errors import InputError

MOST_WEIGHTS = 500_000  # of all recurrent layers together


class AbsentMatrix(np.ndarray):  # type: ignore[type-arg, unused-ignore]
    """It has the shape of the real one, so that its layer can be listed."""

    digest: str


def absent(shape: tuple[int, ...], digest: str) -> AbsentMatrix:
    matrix = np.broadcast_to(np.float32("nan"), shape).view(AbsentMatrix)
    matrix.digest = digest
    return matrix


def lightened(layers: tuple[RecurrentLayer, ...]) -> tuple[RecurrentLayer, ...]:
    if sum(found.stored for found in layers) <= MOST_WEIGHTS:
        return layers

    def left_out(block: Array) -> Array:
        return absent(block.shape, _digest(block)) if block.ndim > 1 else block

    return tuple(replace(found, layer=found.layer.map(left_out)) for found in layers)


def restored(recorded: Contents, other: Contents) -> Contents:
    """With the matrices that the other model has too. A layer that still lacks one counts as unread."""
    if not any(map(_lacks_matrices, recorded)):
        return recorded
    blocks = (block for found in other for block in _blocks(found.layer) if not isinstance(block, AbsentMatrix))
    known = {_digest(block): block for block in blocks}

    def found_again(block: Array) -> Array:
        return known.get(block.digest, block) if isinstance(block, AbsentMatrix) else block

    layers = [replace(found, layer=found.layer.map(found_again)) for found in recorded]
    reason = f"its weights were too many to record, and their hashes match none in {other.name}"
    unread = {found.name: reason for found in layers if _lacks_matrices(found)}
    kept = tuple(found for found in layers if found.name not in unread)
    return replace(recorded, layers=kept, unread={**recorded.unread, **unread})


def require_matrices(contents: Contents) -> None:
    if any(map(_lacks_matrices, contents)):
        raise InputError(f"{contents.name}: its weights were too many to record; name the model itself")


def _digest(block: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(block, "<f8").data).hexdigest()


def _lacks_matrices(found: RecurrentLayer) -> bool:
    return any(isinstance(block, AbsentMatrix) for block in _blocks(found.layer))


def _blocks(layer: Layer) -> Iterator[Array]:
    return (block for side in layer.weights for gates in side.parts().values() for block in gates.values())
