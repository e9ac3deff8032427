"""Faulty files through the command and pytest, and a reader of the output that leaves early."""

import json
import os
import re
import subprocess
import sys

import pytest


@pytest.mark.parametrize("way", ["command", "pytest"])
def test_the_mistakes_of_all_files_come_at_once(project, way):
    project.cases(
        "name: a, cell: gur, unit: 3", "name: b, cell: gru", "name: c, cell: gru, chunks: 9", name="a.rnn.yaml"
    )
    project.cases("name: b, cell: gru", "name: d, cell: gru, targets: [troch]", name="b.rnn.yaml")
    project.write("c.rnn.json", json.dumps({"cases": [{"name": "e", "cell": "gru", "steps": -1}]}))
    project.write("d.rnn.yaml", "cases: [")
    project.write("known.yaml", "- {id: a, step: ort, fault: mask_ignored}")
    project.write("given.yaml", "- {id: b, step: orb, fault: mask_ignored, reason: r}")
    if way == "pytest":
        outcome = project.pytest("--rnn-known=given.yaml", "-rN")
    else:
        outcome = project.run(".", "--known", "given.yaml")
    assert outcome.status == 2 and "Traceback" not in outcome.text
    assert sorted(re.findall(r"^(?:\S*/)?(\S+:\d+): ", outcome.text, re.MULTILINE)) == [
        *("a.rnn.yaml:2", "a.rnn.yaml:2", "a.rnn.yaml:4", "b.rnn.yaml:2", "b.rnn.yaml:3"),
        *("c.rnn.json:1", "d.rnn.yaml:2", "given.yaml:1", "known.yaml:1"),
    ]


def test_pytest_takes_json(project):
    for name in ("found.rnn.json", "named.json"):
        project.write(name, json.dumps({"cases": [{"name": name, "cell": "gru", "targets": ["onnx+ort"]}]}))
    assert "1 test collected" in project.pytest("--collect-only").text
    assert "1 test collected" in project.pytest("--collect-only", "named.json").text


@pytest.mark.parametrize("closed", [["stdout"], ["stdout", "stderr"]], ids="+".join)
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("run my.rnn.yaml -k right -t onnx+ort --out out", 0),
        ("run my.rnn.yaml -k wrong -t onnx+ort --out out", 1),
        ("run my.rnn.yaml -k absent --out out", 3),  # it prints before it writes the report
        ("list absent.yaml", 2),
        ("schema", 0),
        ("list my.rnn.yaml", 0),
        ("--help", 0),
    ],
)
def test_a_closed_pipe_changes_neither_the_status_nor_the_report(project, command, status, closed):
    project.cases("name: right, cell: gru", "name: wrong, cell: gru, expect: {params: {onnx: 1}}")
    if command.startswith("list"):
        project.environment["PYTHONIOENCODING"] = "ascii"
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stderr": subprocess.PIPE} | dict.fromkeys(closed, writer)
    arguments = [sys.executable, "-m", "rnnconform", *command.split()]
    done = subprocess.run(arguments, cwd=project.folder, env=project.environment, timeout=300, **streams)
    os.close(writer)
    assert done.returncode == status
    assert not done.stderr or status == 2
    assert (project.folder / "out/index.html").exists() == command.startswith("run")
