"""Workers that die, runs that are stopped, and caches that go bad."""

import os
import signal
import time

import psutil
import pytest

from rnnconform.network.wiring import Wiring
from rnnconform.results.observation import Artifact, Description
from rnnconform.runner.cache import Cache
from rnnconform.runner.resources import default_workers

FIVE = "name: a, cell: gru, targets: onnx+ort, matrix: {features: [1, 2, 3, 4, 5]}"


def on_the_third_case(action):
    return f"""
        import os, pathlib, resource, signal, time, onnxruntime
        run = onnxruntime.InferenceSession.run

        def mishap(self, names, inputs):
            if inputs["x"].shape[-1] == 3:
                {action}
            return run(self, names, inputs)

        onnxruntime.InferenceSession.run = mishap
    """


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "signal 9"),
        ("print('last words', flush=True); os.abort()", "last words"),
        pytest.param("time.sleep(1000)", "hung", marks=pytest.mark.slow),
        ("resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30)); bytearray(16 << 30)", "MemoryError"),
    ],
)
def test_a_lost_worker_costs_one_result(project, action, words):
    project.cases(FIVE)
    project.sabotage(on_the_third_case(action))
    outcome = project.run("my.rnn.yaml", "-j", "1", "--timeout", "5" if words == "hung" else "100")
    assert (outcome.status, list(outcome.verdicts.values())) == (1, ["pass", "pass", "error", "pass", "pass"])
    (finding,) = outcome.results["a[features:3]", "onnx+ort"]["findings"]
    assert (finding["kind"], finding["stage"], words in finding["message"]) == ("crash", "run", True)


def test_a_worker_that_is_killed_once_costs_nothing(project):
    project.cases(FIVE)
    project.sabotage(on_the_third_case("os.path.exists('once') or (pathlib.Path('once').touch(), os._exit(1))"))
    assert project.run("my.rnn.yaml").status == 0
    assert (project.folder / "once").exists()


def test_an_abort_is_not_a_refusal(project):
    project.cases("name: a, cell: gru, features: 2, malformed: features, targets: onnx+ort")
    project.sabotage(on_the_third_case("os.abort()"))
    assert list(project.run("my.rnn.yaml").verdicts.values()) == ["error"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_what_is_finished_and_leaves_no_process(project, number):
    project.cases(FIVE)
    project.sabotage(on_the_third_case("pathlib.Path('busy').touch(); time.sleep(1000)"))
    process = project.start("rnnconform", "run", "my.rnn.yaml", "-j", "1", "--out", "out", "--timeout", "800")
    while not (project.folder / "busy").exists():
        assert process.poll() is None
        time.sleep(0.05)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    outcome = project.finish(process)
    _, alive = psutil.wait_procs(workers, timeout=1 if number != signal.SIGKILL else 10)
    assert workers and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    if number != signal.SIGKILL:
        assert (outcome.status, list(outcome.verdicts.values())) == (128 + number, ["pass", "pass"])
        assert outcome.record["environments"][0]["interrupted"] and "INCOMPLETE" in outcome.text


def test_a_bad_cache_changes_no_verdict(project):
    project.cases(FIVE)
    first, second = (project.start("rnnconform", "run", "my.rnn.yaml", "--out", out) for out in "ab")
    assert project.finish(first).status == project.finish(second).status == 0

    entries = sorted((project.folder / "cache").rglob("*.export"))
    contents = [entry.read_bytes() for entry in entries]
    assert len(entries) == 5
    flipped = bytearray(contents[3])
    flipped[len(flipped) * 3 // 4] ^= 0x40
    for entry, damaged in zip(entries, [b"", contents[1][:-40], contents[4], flipped], strict=False):
        entry.write_bytes(damaged)
    assert list(project.run("my.rnn.yaml").verdicts.values()) == ["pass"] * 5
    assert [entry.read_bytes() for entry in entries] == contents

    # Permissions do not bind root, so this cache is made unwritable by lying under a file.
    project.environment["RNNCONFORM_CACHE_DIR"] = str(project.folder / "my.rnn.yaml" / "cache")
    assert list(project.run("my.rnn.yaml").verdicts.values()) == ["pass"] * 5


def export_of(size):
    return Artifact((("model.onnx", bytes(size)),), Description(Wiring((), ()), None))


def test_a_full_disk_leaves_no_entry(tmp_path):
    import resource

    cache, limits = Cache(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        cache.put("large", export_of(2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert cache.get("large") is None and not os.listdir(cache.folder)  # noqa: PTH208


def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    cache = Cache(tmp_path, most_bytes=35_000)
    for age, key in enumerate("abc"):
        cache.put(key, export_of(10_000))
        os.utime(cache.folder / f"{key}.export", (age, age))
    assert cache.get("a") == export_of(10_000)
    cache.put("d", export_of(10_000))
    assert [key for key in "abcd" if cache.has(key)] == ["a", "c", "d"]


@pytest.mark.parametrize(
    "limits",
    [
        {"cpu.max": "100000 100000"},
        {"cpu.max": "max 100000", "memory.max": str(2 << 30)},
        {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
        {"memory/memory.limit_in_bytes": str(1 << 29)},
    ],
)
def test_the_default_number_of_workers_respects_a_container(project, limits):
    for name, text in limits.items():
        project.write(name, text)
    assert default_workers(project.folder) == 1
