"""`hunt` and its generator. benchmarks/hunting.py has the full measurement."""

import signal
import time
from itertools import islice

import pytest

from commands import ROOT, Project
from rnnconform.runner.plan import Plan, Settings
from rnnconform.search.generator import Generator, NoCase
from rnnconform.search.hunt.sequence import sequence
from rnnconform.suite.case import DECLARED, Case
from rnnconform.suite.loading import load
from rnnconform.targets import all_targets

pytest.importorskip("torch")

# Two bugs with one signature: both give wrong numbers that no fault explains.
BUGS = [("units > 8", "batch % 2 == 1", "bidirectional"), ("features >= 32", "steps > 4", "state")]
PLANT = f"sys.path.append({str(ROOT / 'benchmarks')!r})\nimport planted\nplanted.in_torch({BUGS!r})"
NO_SECOND_BIAS = """
import torch

def broken(self, x, state=None, forward=torch.nn.GRU.forward):
    if self.bias and self.hidden_size > 2:
        for name, value in self.state_dict().items():
            if "bias_hh" in name:
                value.zero_()
    return forward(self, x, state)

torch.nn.GRU.forward = broken
"""


def leaves(case):
    fields = case.model_dump()
    options = {(owner, key): value for owner, own in fields.pop("options").items() for key, value in own.items()}
    return options | {key: value for key, value in fields.items() if DECLARED[key].decides != "nothing"}


def test_every_field_and_option_is_drawn():
    plain = leaves(Case(name="plain", cell="lstm"))
    drawn = [leaves(Generator().case(seed)) for seed in range(400)]
    assert [key for key in plain if all(one[key] == plain[key] for one in drawn)] == []
    assert {1, 7, 8, 9, 31, 32, 33, 127, 128, 129} <= {one["batch"] for one in drawn}


def test_bounds_hold():
    generator = Generator({"units": range(2, 5), "projection": [1]})
    assert {(case.cell, case.units) for case in map(generator.case, range(20))} == {("lstm", n) for n in (2, 3, 4)}
    with pytest.raises(NoCase):
        Generator({"cell": ["gru"], "projection": [1]}, others=False).case(0)


def test_cheap_targets_get_more_and_loaders_share_an_export():
    plan = Plan(Settings())
    routes = [all_targets()[name] for name in ("torch+ort", "onnx+ort", "onnx+onnxref")]
    drawn = list(islice(sequence(routes, plan, 0), 40))
    names = [[check.target.name for check in one.checks] for one in drawn]
    assert 0 < names.count(["torch+ort"]) < 10 < names.count(["onnx+onnxref", "onnx+ort"])
    assert not any(check.target.lacks(check.case, plan.versions(check.target)) for one in drawn for check in one.checks)


@pytest.mark.slow
def test_two_bugs_give_two_folders_at_any_number_of_workers(tmp_path):
    project = Project(tmp_path)
    project.sabotage(PLANT)
    found = []
    for workers in (1, 2):
        outcome = project.command("hunt", "-t", "torch", "--cases", 60, "-j", workers, "--out", workers)
        assert outcome.status == 1, outcome.text
        found.append([written.case for written in load(sorted(tmp_path.glob(f"{workers}/*-wrong-values")))])
    assert found[0] == found[1]
    corners = [(one.units, one.features, one.steps, one.direction) for one in found[0]]
    assert sorted(corners) == [(1, 32, 5, "forward"), (9, 1, 1, "bidirectional")]


@pytest.mark.slow
def test_ctrl_c_keeps_a_finding_whose_draft_makes_it_known(tmp_path):
    project = Project(tmp_path)
    project.sabotage(NO_SECOND_BIAS)
    process = project.start("rnnconform", "hunt", "-t", "torch", "--minutes", 2, "-j", 1, "--out", "found")
    while process.poll() is None and not list(tmp_path.glob("found/*-gru-second-bias-dropped")):
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert project.finish(process).status == 130
    folder = min(tmp_path.glob("found/*-gru-second-bias-dropped"))
    outcome = project.run(folder, "--known", folder / "draft.yaml")
    assert set(outcome.verdicts.values()) == {"known"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "."], "is not empty"),
        (["--out", "mine"], "is not a folder"),
        (["--out", "new", "--cases", 1, "--minutes", 1], "not both"),
        (["--out", "new", "--minutes", "nan"], "above 0"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments, message):
    project = Project(tmp_path)
    project.write("mine", "text")
    outcome = project.command("hunt", *arguments)
    assert outcome.status == 2 and message in outcome.text
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
