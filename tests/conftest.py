"""Settings that make the test process quick. pytest reads this before any test imports a framework."""

import gc
import os

import pytest

# The tests have one process for each core. A framework's threads would spin while they wait for the other's core.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# The frameworks make millions of long-lived objects, which the default thresholds scan again and again.
gc.set_threshold(200_000, 10, 10)


@pytest.fixture(scope="module", autouse=True)
def _spare_the_collector():
    """What has outlived a file's tests is there to stay."""
    gc.collect()
    gc.freeze()
