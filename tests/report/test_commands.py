import subprocess
import sys

import pytest

from report.runs import MASK, result, run_of
from rnnconform.results.storage import read_run, write_run


@pytest.fixture
def command(tmp_path):
    write_run(run_of(result("masked", "pass", "3.15.1")), tmp_path / "old.json")
    write_run(run_of(result("masked", "known", "3.16.0")), tmp_path / "new.json.gz")

    def run(*arguments):
        line = [sys.executable, "-m", "rnnconform", *arguments]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_report_merges_and_diff_reads_two_of_its_environments(command, tmp_path):
    assert command("report", "old.json", "new.json.gz", "--out", "all", "--gzip").returncode == 0
    assert len(read_run(tmp_path / "all/results.json.gz").results) == 2
    upgrade = command("diff", "all", "all", "--old-env", "keras3.15.1", "--new-env", "keras3.16.0")
    assert (upgrade.returncode, MASK.id in upgrade.stdout) == (1, True)
    downgrade = command("diff", "new.json.gz", "old.json")
    assert (downgrade.returncode, "FIX known -> pass" in downgrade.stdout) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "old.json", "absent.json"], "absent.json: cannot be read"),
        (["diff", "old.json", "old.json", "--new-env", "x"], "old.json: has no environment named 'x'; it has keras3"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(command, tmp_path, arguments, message):
    done = command(*arguments)
    assert (done.returncode, done.stderr.startswith(message)) == (2, True)
    assert not (tmp_path / "reports").exists()


def test_no_junit_also_removes_that_of_an_earlier_report(command, tmp_path):
    command("report", "old.json", "--out", "all")
    assert (tmp_path / "all/junit.xml").is_file()
    assert command("report", "new.json.gz", "--out", "all", "--no-junit").returncode == 0
    assert {path.name for path in (tmp_path / "all").iterdir()} == {"index.html", "results.json", "summary.md"}
