"""Between NumPy and the tensors of Keras 2, or of Keras 3 on any backend."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import numpy as np

from rnnconform.network.precision import Array

KERAS_2 = not hasattr(keras, "ops")
ON_TENSORFLOW = keras.backend.backend() == "tensorflow"

if ON_TENSORFLOW:
    import tensorflow as tf


def to_tensor(array: Array, dtype: Any) -> Any:
    return tf.cast(array, dtype) if KERAS_2 else keras.ops.convert_to_tensor(array, dtype)


def to_numpy(tensor: Any) -> Array:
    return np.array(tensor if KERAS_2 else keras.ops.convert_to_numpy(tensor), np.float64)


def viewed(variable: Any) -> Array:
    """Its values in their own dtype, without a copy where the backend allows."""
    return np.asarray(tf.convert_to_tensor(variable) if ON_TENSORFLOW else variable.numpy())


def flatten(structure: Any) -> list[Any]:
    return list(tf.nest.flatten(structure) if KERAS_2 else keras.tree.flatten(structure))


def to_array(tensor: Any) -> Array:
    """A copy in its own dtype, or in float32 for the one that NumPy lacks."""
    array = np.array(tensor if KERAS_2 else keras.ops.convert_to_numpy(tensor))
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def dtype_of(tensor: Any) -> str:
    return str(getattr(tensor.dtype, "name", tensor.dtype)).removeprefix("torch.")


def is_concrete(value: Any) -> bool:
    """Is it a tensor with values, and not one that is being traced?"""
    if ON_TENSORFLOW:
        return tf.is_tensor(value) and hasattr(value, "numpy")
    return bool(keras.ops.is_tensor(value)) and not any(base.__name__ == "Tracer" for base in type(value).__mro__)


def spec(name: str, shape: Sequence[int | None], dtype: str) -> Any:
    """An input, as an export is told of it."""
    return tf.TensorSpec(shape, dtype, name) if ON_TENSORFLOW else keras.InputSpec(dtype, shape, name=name)


def full_precision() -> AbstractContextManager[None]:
    """On a GPU the default is TF32, which is far outside the tolerance between two models."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.default_matmul_precision("highest")
    if keras.backend.backend() == "torch":
        from rnnconform.backends.torch.kernels import without_cudnn

        return without_cudnn()
    return nullcontext()


def compiled(
    function: Callable[..., Any], signature: Sequence[tuple[Any, str]], xla: bool = False
) -> Callable[..., Any]:
    """TensorFlow takes milliseconds for each step of an eager loop. `signature` has each input's shape and dtype."""
    if not ON_TENSORFLOW:
        return function
    specs = [tf.TensorSpec(shape, dtype) for shape, dtype in signature]
    graph = tf.function(function, input_signature=specs, autograph=False, jit_compile=xla or None)

    def call(*tensors: Any) -> Any:
        # Keras has its own say on other shapes, and takes some of them.
        fits = all(spec.is_compatible_with(tensor) for spec, tensor in zip(specs, tensors, strict=True))
        return graph(*tensors) if fits else function(*tensors)

    return call


def hard_sigmoid_of_keras_2(x: Any) -> Any:
    return keras.ops.clip(x * 0.2 + 0.5, 0.0, 1.0)
