"""What differs between PyTorch's releases for several steps."""

from rnnconform.network.kernels import ACCURATE, CHAINED, Arithmetic
from rnnconform.suite.case import Case
from rnnconform.targets.steps import Versions
from rnnconform.targets.versions import before, versions_of

NO_TORCHSCRIPT = "PyTorch 2.16 took script, trace, save and load out of torch.jit"


def lacks_torchscript(versions: Versions) -> bool:
    return _since(versions, "2.16")


def kernels(case: Case, device: str) -> Arithmetic:
    """From 2.16 on, the kernel of an LSTM takes both of its products in one sum."""
    chained = case.cell == "lstm" and _since(versions_of(["torch"]), "2.16")
    return (CHAINED if chained else ACCURATE).where_measured(case.dtype, device)


def _since(versions: Versions, release: str) -> bool:
    return "torch" in versions and not before(versions, "torch", release)
