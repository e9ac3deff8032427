"""Made-up runs, from one result to a whole matrix of releases. The benchmark uses them too."""

import random
from dataclasses import replace
from typing import Any

from rnnconform.results.findings import Curve, Explanation, Finding
from rnnconform.results.records import (
    Count,
    Environment,
    KnownBug,
    LayerSummary,
    Result,
    Run,
    Tensor,
    Verdict,
)

# What would break out of a script, a comment, an attribute, a table cell, an address, XML or a terminal.
HOSTILE = (
    "</script><!--<script><img src=x onerror=console.log(1)> ]]> \"&amp;' | *a* _b_ \\| [b](c) `d` $e #f=%20+ \x1b слой"
)

MASK = KnownBug(
    id="keras-mask-dropped",
    reason="The mask is dropped after every recurrent layer, so layer 2 of a masked stack reads the padding.",
    targets=["keras", "keras+ort"],
    versions={"keras": ">=3.16.0"},
    free={"keras": "3.15.1"},
    link="https://example.org/mask",
)


def wrong_numbers(cause: str = "the mask is ignored from layer 2 on") -> Finding:
    explanation = Explanation(faults=["mask_ignored"], text=cause, remedy="pass the mask to each layer", residual=9e-8)
    message = "h of layer 2 is off by 0.17 (tolerance 2.1e-06), first at step 2 of row 2"
    return Finding(kind="numeric", message=message, causes=["mask_ignored"], explanations=[explanation], step=2)


def crash(message: str = "the worker aborted") -> Finding:
    return Finding(kind="crash", message=message, stage="run")


def result(case: str = "plain", verdict: Verdict = "pass", version: str = "3.16.0", **fields: Any) -> Result:
    usual: dict[str, Any] = {
        "target": "keras",
        "environment": f"keras{version}",
        "versions": {"keras": version},
        "findings": {"diverges": [wrong_numbers()], "known": [wrong_numbers()], "error": [crash()]}.get(verdict, []),
        "known": [MASK.id] if verdict in ("known", "fixed") else [],
        "again": f"rnnconform run -k '{case}'",
    }
    return Result(case=case, verdict=verdict, **usual | fields)


def run_of(*results: Result, ledger: tuple[KnownBug, ...] = (MASK,), **environment: Any) -> Run:
    versions: dict[str, dict[str, str]] = {}
    for each in results:
        versions.setdefault(each.environment, {}).update(each.versions)
    environments = [Environment(name=name, versions=own, **environment) for name, own in versions.items()]
    return Run(environments=environments, ledger=list(ledger), results=list(results))


RELEASES = {
    "keras": ["2.15.0", "3.10.0", "3.15.1", "3.16.0"],
    "torch": ["2.4.1+cu121", "2.9.1", "2.13.0+cpu", "2.16.0"],
    "onnxruntime": ["1.17.3", "1.22.1", "1.27.0", "1.32.0"],
}
TARGETS = {
    "keras": ["keras", "keras+ort"],
    "torch": ["torch", "torch+ort", "torchscript+ort"],
    "onnxruntime": ["onnx+ort"],
}


def matrix(cases: int) -> Run:
    """24 results a case, over 12 environments. Case 0 of every 50 has the mask bug; cases 1 to 24 have another each."""
    draw = random.Random(0)
    others = [
        KnownBug(id=f"bug-{n}", reason=f"Made-up bug number {n} is there.", targets=[], versions={package: ""})
        for n, package in enumerate([*RELEASES] * 8, start=1)
    ]
    results = []
    for package, versions in RELEASES.items():
        for age, version in enumerate(reversed(versions)):
            for target in TARGETS[package]:
                for index in range(cases):
                    bug = [MASK, *others, *[None] * 25][index % 50]
                    ages = {0} if bug is MASK else [{0, 1, 2, 3}, {2, 3}, {3}, {0, 1, 2, 3}, {0, 1}][index % 5]
                    each = _detailed(index, bug if bug and package in bug.versions and age in ages else None, draw)
                    each.target, each.versions = target, {package: version, "numpy": "2.3.0"}
                    each.environment = package.replace("onnxruntime", "ort") + version.rpartition(".")[0]
                    results.append(each)
    return run_of(*results, ledger=(MASK, *others), python="3.11.9", platform="Linux x86_64")


def _detailed(index: int, bug: KnownBug | None, draw: random.Random) -> Result:
    """A result of the usual size: two layers over 20 steps, with figures to three digits."""

    def about(size: float) -> float:
        return float(f"{size * draw.uniform(0.5, 1.5):.3g}")

    cell, direction = ["lstm", "gru", "rnn"][index % 3], ["forward", "bidirectional"][index % 2]
    family = "masked" if index % 50 == 0 else "stacked"
    resolved = {
        **dict.fromkeys(["projection", "clip", "dropout", "head", "traced_at", "malformed", "expect", "tolerance"]),
        "cell": cell,
        "features": 10,
        "units": 20,
        "layers": 2,
        "direction": direction,
        "merge": "concat",
        "batch_order": "batch_first",
        "bias": index % 7 > 0,
        "reset_after": True,
        "activation": "tanh",
        "gate_activation": "sigmoid",
        "peepholes": False,
        "coupled_gates": False,
        "returns": "sequence",
        "dtype": "float32",
        "batch": 3,
        "steps": 20,
        "scale": 1.0,
        "seed": index,
        "initial_state": "zeros",
        "lengths": [20, 9, 2] if family == "masked" else None,
        "padding": "post",
        "chunks": 1,
        "carry": "caller",
        "options": {"keras": {"unroll": index % 9 == 4, "mask": "implicit"}, "onnx": {"opset": 17, "layout": 0}},
        "checks": ["forward"],
        "tags": [family],
    }
    count = Count(stored=2560, expected=2560, effective=2480)
    wrong = bug is not None and index % 2 == 0
    curve = Curve(
        steps=list(range(20)),
        error=[about(0.17 if wrong and step >= 2 else 1e-7) for step in range(20)],
        tolerance=[about(2e-6) for _ in range(20)],
    )
    return result(
        f"{family}[cell:{cell}][direction:{direction}][seed:{index}]",
        "known" if bug else "pass",
        findings=[replace(wrong_numbers(), tensor="output", curve=curve) if wrong else crash()] if bug else [],
        known=[bug.id] if bug else [],
        resolved=resolved,
        file="cases/made-up.rnn.yaml",
        tensors=[
            Tensor(name=name, shape=[3, 20], expected_shape=[3, 20], agrees=True, error=about(1e-7), tolerance=2e-6)
            for name in ("output", "last", "h.0", "h.1", "c.0", "c.1")
        ],
        curve=curve,
        params=Count(stored=5120, expected=5120, effective=4960),
        params_note="It keeps a second bias.",
        layers=[
            LayerSummary(name=f"layer {n}", shape=[3, 20, 20], expected_shape=[3, 20, 20], params=count) for n in (1, 2)
        ],
        conventions=["padded steps repeat the last output"],
    )
