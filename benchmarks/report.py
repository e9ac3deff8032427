"""How a report of 50,000 results is built, opened and filtered. Run: python benchmarks/report.py [RESULTS]

Given an index.html in place of a number, it times that page alone.
It needs the `dev` extra, and Chromium on PATH. Memory is read as Linux reports it.
"""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

from rnnconform.results.storage import write_run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/report"))
from runs import matrix

# The time from changing the address until the frame after it has been drawn.
FILTER = """async (hash) => {
  const start = performance.now();
  await new Promise((done) => { addEventListener("hashchange", done, { once: true }); location.hash = hash; });
  while (hash.includes("&on=") && !document.querySelector("dialog").open) await new Promise(requestAnimationFrame);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
VIEWS = {
    "filter by verdict": "verdict=known",
    "filter by cell": "cell=gru",
    "all releases": "releases=all",
    "list the cases": "view=cases",
    "search": "q=stacked bidirectional GRU",
    "differs between releases": "view=cases&differs=1",
    "search for a target": "q=keras",
}


def write_inputs(results: int, folder: Path) -> None:
    run = matrix(-(-results // 24))
    for environment in run.environments:
        own = [result for result in run.results if result.environment == environment.name]
        part = replace(run, environments=[environment], results=own)
        write_run(part, folder / f"{environment.name}.json")
    print(f"{len(run.results):,} results in {len(run.environments)} files")


def time_command(label: str, *arguments: str | Path) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "rnnconform", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    seconds, busy = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{label}: {seconds:.1f} s ({busy:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB")


def time_page(path: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        drawn = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
        print(f"open the page: {page.evaluate(drawn):.0f} ms")
        for label, view in VIEWS.items():
            print(f"{label}: {page.evaluate(FILTER, view):.0f} ms")
        result = page.locator("#grid td a").first.get_attribute("href")
        print(f"open a result: {page.evaluate(FILTER, result):.0f} ms")


def main() -> None:
    if sys.argv[-1].endswith(".html"):
        time_page(Path(sys.argv[-1]).resolve())
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In another process, since a command's peak memory counts its parent's.
        writer = multiprocessing.Process(target=write_inputs, args=(int([*sys.argv, 50_000][1]), folder))
        writer.start()
        writer.join()
        inputs = sorted(folder.glob("*.json"))
        time_command("report", "report", *inputs, "--out", folder / "plain")
        time_command("report --gzip", "report", *inputs, "--out", folder / "small", "--gzip")
        time_command("diff of all against all", "diff", folder / "plain", folder / "small")
        for path in [folder / "plain/results.json", *sorted((folder / "small").iterdir())]:
            print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB")
        time_page(folder / "plain/index.html")


if __name__ == "__main__":
    main()
