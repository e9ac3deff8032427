"""rnnconform beside plain pytest on the same work, in one run: python benchmarks/speed.py [workload|suite|scale]...

Memory is the peak of the command and all of its processes together, with shared pages counted once. That needs Linux.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
BASELINE = ROOT / "benchmarks" / "baseline"
RNNCONFORM = [sys.executable, "-m", "rnnconform"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak: int  # bytes
    status: int
    last_line: str


def cost_of(command: list, cache: str, interval: float = 0.5) -> Cost:
    """Commands that name the same cache share it. Memory is sampled once in each interval."""
    environment = os.environ | {"RNNCONFORM_CACHE_DIR": str(Path("caches", cache).resolve())}
    with tempfile.TemporaryFile("w+") as log:
        start, peak, cpu = time.perf_counter(), 0, {}
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        root = psutil.Process(process.pid)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                every = [root, *root.children(recursive=True)]
                cpu |= {one.pid: sum(one.cpu_times()[:2]) for one in every}
                peak = max(peak, sum(one.memory_full_info().pss for one in every))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(interval)
        seconds = time.perf_counter() - start
        log.seek(0)
        lines = [line for line in log.read().splitlines() if not line.startswith("report:")]
    return Cost(seconds, sum(cpu.values()), peak, process.returncode, lines[-1] if lines else "")


def measure(label: str, command: list, cache: str, baseline: float | None = None) -> float:
    """Print one row, and return its seconds."""
    cost = cost_of(command, cache)
    if cost.status:
        sys.exit(f"{label}: exit status {cost.status}: {cost.last_line}")
    ratio = f"{baseline / cost.seconds:.1f}×" if baseline else ""
    print(
        f"| {label} | {cost.seconds:.1f} s | {ratio} | {cost.peak / 1e9:.2f} GB | {cost.last_line[:70]} |", flush=True
    )
    return cost.seconds


def workload() -> None:
    plain, cases = [*PYTEST, "-n", "2", BASELINE / "test_plain_pytest.py"], BASELINE / "workload.yaml"
    whole = measure("plain pytest -n 2, all 432", plain, "none")
    for label, command in [
        ("rnnconform run", [*RNNCONFORM, "run", cases]),
        ("pytest", [*PYTEST, cases]),
        ("pytest -n 2", [*PYTEST, "-n", "2", cases]),
    ]:
        measure(f"{label}, empty cache", command, label, whole)
        measure(f"{label}, second run", command, label, whole)
    measure("rnnconform run -j 8, empty cache", [*RNNCONFORM, "run", cases, "-j", "8"], "eight", whole)
    third = measure("plain pytest -n 2, the 144", [*plain, "-k", "scale1.0"], "none")
    measure("rnnconform run, the 144", [*RNNCONFORM, "run", cases, "-k", "scale:1.0", "--no-cache"], "none", third)


def suite() -> None:
    measure("built-in suite, empty cache", [*RNNCONFORM, "run"], "suite")
    measure("built-in suite, second run", [*RNNCONFORM, "run"], "suite")
    measure("pytest cases/, second run", [*PYTEST, ROOT / "cases"], "suite")
    measure("pytest cases/ -n 2, second run", [*PYTEST, "-n", "2", ROOT / "cases"], "suite")


def scale() -> None:
    def cases(fields: str, count: int = 1) -> str:
        entries = (f"  - {{name: c{seed}, cell: lstm, seed: {seed}, {fields}}}\n" for seed in range(count))
        Path("my.rnn.yaml").write_text("cases:\n" + "".join(entries))
        return "my.rnn.yaml"

    def run(label: str, fields: str, count: int = 1) -> None:
        measure(label, [*RNNCONFORM, "run", cases(fields, count), "--no-cache"], "none")

    run("one case on onnx+ort", "targets: onnx+ort")
    for count in (1_000, 10_000):
        measure(f"list {count:,} cases", [*RNNCONFORM, "list", cases("units: 8", count)], "none")
        measure(f"collect {count:,} cases on six targets", [*PYTEST, "--co", "-q", "my.rnn.yaml"], "none")
    for count in (500, 5_000):
        run(f"{count:,} cases on torch and onnx+ort", "targets: [torch, onnx+ort]", count)
    for steps in (2_000, 20_000):
        run(f"{steps:,} steps", f"targets: onnx+ort, units: 32, steps: {steps}")
    for width in (500, 1_600):
        run(f"{8 * width**2 / 1e6:.0f} million parameters", f"targets: onnx+ort, units: {width}, features: {width}")


if __name__ == "__main__":
    parts = {"workload": workload, "suite": suite, "scale": scale}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print("| work | time | against plain pytest | memory | last line |\n|---|---|---|---|---|")
        for name in sys.argv[1:] or parts:
            parts[name]()
