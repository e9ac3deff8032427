"""Which of PyTorch's kernels a user's model is called with."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def without_cudnn() -> Iterator[None]:
    """cuDNN's TF32 and fast tanh are far outside the tolerance between two models. PyTorch's own kernels are not."""
    before = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before
