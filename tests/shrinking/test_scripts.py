"""A script must fail for the bug and for nothing else. So where a target is right, its script exits 0."""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from rnnconform.results.findings import Finding
from rnnconform.runner.plan import Plan, Settings
from rnnconform.runner.worker import environment_for
from rnnconform.search.shrink.moves import capped, moved
from rnnconform.search.shrink.script import Unwritable, script_for
from rnnconform.suite.case import Case
from rnnconform.suite.loading import BUILT_IN, load
from rnnconform.targets import all_targets

# Scripts share a process, since a framework takes seconds to import. It answers each list with what each raised.
RUN_ALL = """
import gc, json, os, pathlib, runpy, sys, tempfile, traceback
gc.set_threshold(1_000_000)
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for line in sys.stdin:
    raised = []
    for script in json.loads(line):
        file = pathlib.Path(tempfile.mkdtemp(), "repro.py")  # TorchScript reads the source of a model
        file.write_text(script)
        try:
            runpy.run_path(str(file), run_name="repro")
            raised.append("")
        except Exception:
            raised.append(traceback.format_exc(limit=4))
    print(json.dumps(raised), file=answers, flush=True)
"""
# How many of the pairwise cases a target gets, unless it is one. RNNCONFORM_SCRIPTS=20 takes twenty times as many.
CASES = {"torch": 30, "onnx+ort": 60, "onnx+onnxref": 5, "torchscript+ort": 8, "keras": 5}
TIMES = int(os.environ.get("RNNCONFORM_SCRIPTS", 1))


@pytest.fixture(scope="module")
def suite():
    return load([BUILT_IN / "pairs.rnn.yaml"])


def process_for(target):
    """The loaders of one exporter share a process. Each also has one of its own, with the graph that is built by hand,
    so a script that forgets an import still fails."""
    return "+".join(step.name for step in target.makers) if target.converters else target.name


@pytest.fixture(scope="module")
def run_all(request, tmp_path_factory):
    environment = environment_for(None, "cpu") | {"TMPDIR": str(tmp_path_factory.mktemp(request.param))}
    command = [sys.executable, "-c", RUN_ALL]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as python:

        def run(scripts):
            print(json.dumps(scripts), file=python.stdin, flush=True)
            answer = python.stdout.readline()
            assert answer, f"a script ended its process with status {python.wait()}"
            return json.loads(answer)

        yield run
        python.kill()


def findings_to_show(case):
    """What a bug could get wrong in this case."""
    top = f"h.{case.layers - 1}"
    yield [Finding(kind="numeric", code="wrong-values", message="", tensor=name) for name in (top, "output")]
    if case.malformed:
        yield [Finding(kind="shape", code="malformed-accepted", message="", stage="run")]
    if case.carry == "layer":
        yield [Finding(kind="identity", code="reset-differs", message="", tensor=top)]
    if "gradients" in case.checks:
        groups = ["x", f"recurrent.{case.layers - 1}", *["input_bias.0"] * case.bias, *["h.0"] * case.takes_state]
        yield from (
            [Finding(kind="gradient", code="gradient", message="", tensor=g)]
            for g in groups + ["head.kernel"] * bool(case.head)
        )


def scripts_of(check, blank):
    for findings in findings_to_show(check.case):
        yield script_for(check, replace(blank, findings=findings))
    if not check.target.artifact and check.case.dropout and check.case.chunks == 1:
        finding = Finding(kind="identity", code="dropout-leaks", message="", tensor="h.0")
        yield script_for(check, replace(blank, findings=[finding]))


def each_target():
    for target in sorted(all_targets().values(), key=process_for):
        is_quick = target.name in CASES or target.builder.name == "onnx"
        yield pytest.param(target.name, process_for(target), id=target.name, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(("target", "run_all"), list(each_target()), indirect=["run_all"], scope="module")
def test_where_a_target_is_right_its_scripts_exit_0(suite, target, run_all):
    if missing := all_targets()[target].missing:
        pytest.skip(missing)
    plan = Plan(Settings(targets=[target]))
    # Any target takes the last case, even where the ledger has a bug for all of the others.
    plain = replace(suite[0], case=Case(name="plain", cell="gru", steps=2, options={"keras": {"unroll": True}}))
    checks = [c for c in plan.checks([*suite, plain]) if not (plan.settled(c) or plan.context(c).excusing)]
    wanted = CASES.get(target, 1) * TIMES
    checks = checks[:: max(1, len(checks) // wanted)][:wanted]
    scripts = []
    for check in checks:
        # Wide enough that some arrays are drawn, and some written out.
        case = moved(check.case, [capped("features", 2), capped("units", 3)])
        with contextlib.suppress(Unwritable):
            scripts += scripts_of(replace(check, written=replace(check.written, case=case)), plan.context(check).blank)
    assert len(scripts) > len(checks) / 2
    structure = [Finding(kind="shape", code="wrong-shape", message="", stage="run", tensor="output")]
    if not check.target.artifact:
        structure.append(Finding(kind="params", code="parameter-count", message=""))
    scripts += [script_for(check, replace(plan.context(check).blank, findings=[one])) for one in structure]
    # The first script again, expecting other values, shows that the assertions bite.
    *raised, spoilt = run_all([*scripts, scripts[0].replace(", expected,", ", 0.5 - np.array(expected),")])
    if failed := [script + error for script, error in zip(scripts, raised, strict=True) if error]:
        pytest.fail(f"{len(failed)} of {len(scripts)} scripts fail. The first:\n{failed[0]}", pytrace=False)
    assert "AssertionError" in spoilt
