"""The pytest plugin, alone and on xdist's local and remote workers."""

import socket
import subprocess
import sys
from pathlib import Path

import execnet

MIXED = (
    "name: right, cell: gru, tags: [quick], matrix: {layers: [1, 2]}",
    "name: wrong, cell: gru, expect: {shapes: {output: [1]}}",
    "name: lacking, cell: lstm, projection: 2",
)


def test_items_and_outcomes(project):
    project.cases(*MIXED, name="cases/my.rnn.yaml")
    project.write("cases/other.yaml", "cell: not ours")
    outcome = project.pytest("cases", "--rnn-target", "onnx+ort", "-v")
    assert "1 failed, 2 passed, 1 skipped" in outcome.text
    assert "my.rnn.yaml::right[layers:2][onnx+ort] PASSED" in outcome.text
    assert "DIVERGES wrong on onnx+ort" in outcome.text
    assert "again: rnnconform run cases/my.rnn.yaml -k wrong -t onnx+ort" in outcome.text
    assert "1 passed, 23 deselected" in project.pytest("-k", "quick and right[layers:2] and onnx+ort").text


def test_a_file_named_outright_is_taken_and_a_mistake_in_it_is_shown_plainly(project):
    project.cases("name: a, cell: gru, hidden_size: 3", name="plain.yaml")
    outcome = project.pytest("plain.yaml")
    assert outcome.status == 2
    assert "plain.yaml:2: unknown field 'hidden_size'" in outcome.text and "Traceback" not in outcome.text


def test_an_unrelated_project_is_left_alone(project):
    project.write("config.yaml", "cases: [cell]")
    project.write(
        "test_mine.py",
        """
        import sys

        def test_little_was_imported():
            assert {name for name in sys.modules if name.startswith("rnnconform.")} == {"rnnconform.plugin"}
            assert not {"numpy", "pydantic", "yaml"} & sys.modules.keys()
        """,
    )
    outcome = project.pytest()
    assert outcome.status == 0 and "1 passed" in outcome.text, outcome.text
    assert not (project.folder / "cache").exists()


def test_xdist_gives_one_whole_report(project):
    project.cases(*MIXED)
    local = project.run("my.rnn.yaml", "-t", "onnx+*", out="local")
    spread = project.pytest("my.rnn.yaml", "--rnn-target", "onnx+*", "-n", "2", "--rnn-report", "out")
    assert spread.verdicts == local.verdicts
    assert not spread.record["environments"][0]["interrupted"]


def test_a_report_of_a_run_that_stopped_early_says_so(project):
    project.cases(*MIXED)
    outcome = project.pytest("my.rnn.yaml", "--rnn-target", "onnx+ort", "-x", "--rnn-report", "out")
    assert outcome.record["environments"][0]["interrupted"]


def test_remote_workers_with_their_own_folders_and_caches(project):
    project.cases(*MIXED, "name: more, cell: rnn, matrix: {seed: [1, 2, 3, 4, 5, 6]}")
    local = project.run("my.rnn.yaml", "-t", "onnx+*", out="local")
    servers, options = [], []
    try:
        for name in ("one", "two"):
            project.write(f"{name}/my.rnn.yaml", (project.folder / "my.rnn.yaml").read_text())
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            command = [sys.executable, "-u", Path(execnet.__file__).parent / "script" / "socketserver.py", address]
            environment = project.environment | {"RNNCONFORM_CACHE_DIR": str(project.folder / name / "cache")}
            servers.append(
                subprocess.Popen(command, cwd=project.folder / name, env=environment, stdout=subprocess.PIPE)
            )
            assert servers[-1].stdout.readline()  # it is listening
            options += ["--tx", f"socket={address}//chdir={project.folder / name}"]
        remote = project.pytest("--rnn-target", "onnx+*", "-d", *options, "--rnn-report", "out")
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert remote.status == 1, remote.text
    assert remote.verdicts == local.verdicts
    assert all(any((project.folder / name / "cache").rglob("*.export")) for name in ("one", "two"))
