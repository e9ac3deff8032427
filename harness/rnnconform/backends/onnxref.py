"""The reference evaluator that ships with `onnx`."""

from rnnconform.network.kernels import RATIONAL, Arithmetic
from rnnconform.suite.case import Case
from rnnconform.targets.runtime import Runtime, Session


def load(graph: bytes, device: str, optimize: bool) -> Session:
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(graph)
    return lambda inputs: evaluator.run(None, dict(inputs))


def arithmetic(case: Case, device: str) -> Arithmetic:
    return RATIONAL.where_measured(case.dtype, device)


runtime = Runtime(
    packages=("onnx",),
    load=load,
    arithmetic=arithmetic,
    is_witness=True,
    extra="onnx",
    label="ONNX reference evaluator",
)
