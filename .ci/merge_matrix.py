"""The last step of `tox -m matrix`: merge what the environments wrote, and show those that wrote nothing.

Usage: RELEASES="a, b" python merge_matrix.py TOX_FOLDER OUT
"""

import os
import subprocess
import sys
from pathlib import Path

from rnnconform.results.records import Environment, Run
from rnnconform.results.storage import write_run


def results_of(tox: Path, name: str) -> list[Path]:
    folder = tox / "matrix" / name
    if not any(folder.rglob("results.json")):
        started = any("commands[" in log.name for log in (tox / name / "log").glob("*.log"))
        error = "ran, but wrote no results" if started else "failed to install"
        folder.mkdir(parents=True, exist_ok=True)
        environment = Environment(name=name, error=f"{error}; `tox run -e {name}` shows why")
        write_run(Run(environments=[environment], results=[]), folder / "results.json")
    return sorted(folder.rglob("results.json"))


if __name__ == "__main__":
    tox, out = map(Path, sys.argv[1:])
    files = [file for name in os.environ["RELEASES"].split(",") for file in results_of(tox, name.strip())]
    sys.exit(
        subprocess.call([sys.executable, "-m", "rnnconform", "report", *files, "--gzip", "--no-junit", "--out", out])
    )
