"""The pytest plugin, alone and on xdist's local and remote workers."""

import re
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import execnet
import pytest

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


def test_the_command_and_pytest_take_the_same_files_from_a_folder(project):
    taken = ["a.rnn.yaml", "b.rnn.yml", "C.RNN.YAML", "deep/d.Rnn.Yml", "folder.rnn.yaml/e.rnn.yaml"]
    left = ["f.yaml", "rnn.yaml", "g.rnn.yaml.bak", "._a.rnn.yaml", ".hidden/h.rnn.yaml"]
    for index, name in enumerate([*taken, "../elsewhere/linked.rnn.yaml", *left]):
        project.cases(f"name: case{index}, cell: rnn", name=f"cases/{name}")
    (project.folder / "cases/link").symlink_to(project.folder / "elsewhere")
    expected = [f"case{index}" for index in range(len(taken) + 1)]
    collected = project.pytest("cases", "--co", "-q", "--rnn-target", "onnx+ort").text
    assert sorted(re.findall(r"::(case\d+)", collected)) == expected
    (project.folder / "cases/deep/loop").symlink_to(project.folder / "cases")
    assert sorted(project.command("list", "cases").text.split()) == expected


@pytest.mark.parametrize("name", ["known.yml", "KNOWN.YAML"])
def test_a_ledger_is_found_however_its_name_is_spelt(project, name):
    project.cases("name: double, cell: lstm, dtype: float64, targets: onnx+ort")
    project.write(name, "known: [{id: mine, reason: No float64., targets: onnx+ort, error: {match: double}}]")
    assert list(project.run(".").verdicts.values()) == ["known"]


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
            ours = {name.removeprefix("rnnconform.") for name in sys.modules if name.startswith("rnnconform.")}
            assert ours == {"plugin", "suite", "suite.naming"}
            assert not {"numpy", "pydantic", "yaml"} & sys.modules.keys()
        """,
    )
    outcome = project.pytest()
    assert outcome.status == 0 and "1 passed" in outcome.text, outcome.text
    assert not (project.folder / "cache").exists()


SHOW_SCHEDULER = """
    import sys

    def pytest_terminal_summary(terminalreporter, config):
        print("scheduler:", type(config.pluginmanager.get_plugin("dsession").sched).__module__)
        print("numpy imported:", "numpy" in sys.modules)
    """


@pytest.mark.slow
def test_xdist_keeps_its_own_scheduler_unless_cases_need_a_framework(project):
    project.write("conftest.py", SHOW_SCHEDULER)
    project.write("test_mine.py", "import pytest\n@pytest.mark.parametrize('x', ['torch'])\ndef test_mine(x): pass")
    text = project.pytest("-n", "2").text
    assert "scheduler: xdist.scheduler.load\n" in text and "numpy imported: False" in text
    project.cases("name: a, cell: rnn, targets: [torch, onnx+ort], matrix: {seed: [1, 2, 3]}")
    text = project.pytest("-n", "2", "-v").text
    assert "scheduler: rnnconform.plugin.scheduling" in text and "7 passed" in text
    assert len(set(re.findall(r"(gw\d).*PASSED my.rnn.yaml.*\[torch\]", text))) == 1
    assert "scheduler: xdist.scheduler.loadfile" in project.pytest("-n", "1", "--dist", "loadfile", "-k", "mine").text


@pytest.mark.parametrize("options", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_a_run_of_cases_in_which_none_is_judged_does_not_pass(project, options):
    project.cases("name: lacking, cell: lstm, projection: 2, targets: onnx+ort")
    outcome = project.pytest(*options)
    assert outcome.status == 5 and "nothing was judged (1 unsupported)" in outcome.text, outcome.text
    project.write("test_mine.py", "import pytest\n@pytest.mark.skip\ndef test_mine(): pass")
    outcome = project.pytest(*options)
    assert outcome.status == 0 and "nothing was judged" not in outcome.text


def test_one_judged_case_is_enough_but_not_one_that_a_mark_skips(project):
    project.cases(MIXED[0], MIXED[2])
    assert project.pytest("--rnn-target", "onnx+ort").status == 0
    project.write("conftest.py", "def pytest_itemcollected(item): item.add_marker('skip')")
    assert project.pytest("--rnn-target", "onnx+ort").status == 5
    assert project.pytest("--rnn-target", "onnx+ort", "--co").status == 0


def junit_outcomes(folder):
    return [outcome.tag for test in ElementTree.parse(folder / "junit.xml").iter("testcase") for outcome in test]


def test_junit_fails_whenever_the_run_does(project):
    project.cases("name: mended, cell: rnn, targets: onnx+ort", f"{MIXED[2]}, targets: onnx+ort")
    project.write("known.yaml", "known: [{id: old, reason: It raised., targets: onnx+ort, error: {match: gone}}]")
    for options, status, outcomes in [
        (["-k", "mended"], 0, []),
        (["-k", "no-such-case"], 3, ["error"]),  # in the folder of the run that passed
        (["-k", "lacking"], 3, ["skipped", "error"]),
        (["-k", "mended", "--strict"], 1, ["failure"]),
    ]:
        outcome = project.run(".", *options)
        assert (outcome.status, junit_outcomes(outcome.folder)) == (status, outcomes), outcome.text
    project.command("report", "out", "--out", "again")
    assert junit_outcomes(project.folder / "again") == ["failure"]
    assert project.pytest("-k", "mended", "--rnn-strict", "--rnn-report", "plugin").status == 1
    assert junit_outcomes(project.folder / "plugin") == ["failure"]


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


@pytest.mark.slow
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
            # Without -P, the script would shadow the standard library's socketserver.
            command = [sys.executable, "-uP", Path(execnet.__file__).parent / "script" / "socketserver.py", address]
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
