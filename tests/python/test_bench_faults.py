"""annvil bench against an engine that follows a script: exact figures, failures and resuming."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest
from bench_support import DATA, bench, departures, requests, scripted, write_data
from support import ANNVIL, annvil, record, refused

ONE_THREAD = ["--threads", 1]


@pytest.fixture(autouse=True)
def data():
    write_data(200)


def faults(*names):
    return [[{"fault": name} for name in names]]


def test_figures_come_from_the_timed_runs_alone():
    (point,) = bench(*scripted(ladders=[[{"right": 70}]]), *ONE_THREAD, "--runs", 2)["points"]
    assert point["recall"] == 0.7
    # The script's runs take 4 and 2 ms, and their warm-ups 0.1 and 1; query i takes i x 0.01 ms.
    assert (point["qps"], point["qps_range"]) == (25_000, [25_000, 50_000])
    assert point["latency_ms"] == {"p50": 0.5, "p95": 0.95, "p99": 0.99, "p999": 1}
    assert point["runs"] == len(requests("search")) / 2
    assert (point["build_seconds"], point["index_bytes"]) == (0.25, 1234)


def test_bad_answers_earn_nothing():
    sweeps = faults("flaky", "repeat", "short", "unknown")
    flaky, repeat, short, unknown = bench(*scripted(ladders=sweeps), *ONE_THREAD)["points"]
    assert (repeat["recall"], repeat["faults"]["repeated_ids"]) == (0.1, 900)
    assert (short["recall"], short["faults"]["short_lists"]) == (0.3, 100)
    assert (unknown["recall"], unknown["faults"]["unknown_ids"]) == (0.8, 200)
    assert flaky["recall"] == 0.3


def test_an_audit_scores_its_worst_run_too():
    spec = scripted(search={"fault": "flaky"})[1]
    (point,) = record("audit", spec, *DATA, "-k", 10)["points"]
    assert len(requests("search")) == 4  # a warm-up, and then the flaky run is not the last
    assert point["recall"] == 0.3


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def hanging_processes_end():
    return eventually(lambda: not any(map(is_alive, Path("hanging").read_text().split())))


def test_each_failure_has_its_reason_and_the_rest_goes_on():
    expected = {
        "refuse": ("error", "it cannot do that"),
        "silent": ("error", "output file"),
        "cut": ("error", "output file"),
        "slow-clock": ("error", "500 seconds"),
        "crash": ("crash", "last words"),
        "hang": ("timeout", "--timeout"),
        "hoard": ("memory", "--memory-limit"),
        "chatter": ("crash", "Loading..."),
    }
    names = [name for fault in expected for name in (f"before-{fault}", fault)]
    flags = ["--timeout", 2, "--memory-limit", "200M", "--budget", 20, *ONE_THREAD]
    result = bench(*scripted(ladders=faults(*names)), "--engine", "flat", *flags)
    assert [p["recall"] for p in result["points"]] == [1] * 9
    assert [f["search"]["fault"] for f in result["failures"]] == list(expected)
    for failure in result["failures"]:
        kind, reason = expected[failure["search"]["fault"]]
        assert failure["kind"] == kind
        assert reason in failure["reason"]
    assert "bad failed in 8" in departures(result)[0]
    assert hanging_processes_end()


def test_a_build_that_keeps_dying_is_given_up():
    sweeps = [[{"fault": "crash", "right": i} for i in range(5)]]
    result = bench(*scripted(ladders=sweeps), code=3)
    assert ["not tried" in f["reason"] for f in result["failures"]] == [False] * 3 + [True] * 2
    assert len(requests("build")) == 3


def test_each_build_has_its_own_process_and_memory():
    builds = [{"build_fault": name} for name in ("hoard", "crash", "refuse", "none")]
    result = bench(*scripted(builds=builds), *ONE_THREAD)
    large, small = (p["peak_rss_bytes"] for p in result["points"])
    assert large - small == pytest.approx(300 << 20, rel=0.05)
    assert [(f["kind"], f["search"]) for f in result["failures"]] == [
        ("crash", None),
        ("error", None),
    ]
    assert len({request["pid"] for request in requests("build")}) == 4


def test_the_parameter_search_finds_the_cheapest_setting_for_each_goal():
    sweep = [{"right": percent} for percent in range(20, 101)]
    result = bench(*scripted(ladders=[sweep]), "--budget", 6, *ONE_THREAD)
    assert sorted(p["recall"] for p in result["points"]) == [0.2, 0.8, 0.9, 0.95, 0.99, 1]
    assert len(requests("build")) == 1
    assert len({request["search"]["right"] for request in requests("search")}) < 30


def test_the_parameter_search_stops_where_recall_does_and_still_spends_the_budget():
    sweep = [{"right": min(50, 10 + i), "fault": f"step-{i}"} for i in range(200)]
    result = bench(*scripted(ladders=[sweep]), "--budget", 10, *ONE_THREAD)
    assert len(result["points"]) == 10
    assert {"right": 50, "fault": "step-40"} in [p["search"] for p in result["points"]]
    steps = {int(r["search"]["fault"][5:]) for r in requests("search")}
    assert {step for step in steps if step >= 70} == {199}
    assert departures(result) == ["bad does not reach recall@10 of 0.9; its best is 0.5000."]


def test_the_parameter_search_goes_right_up_to_a_setting_that_fails():
    sweep = [
        {"right": right} | ({"fault": "crash"} if right > 93 else {}) for right in range(75, 101)
    ]
    result = bench(*scripted(ladders=[sweep]), "--budget", 3, *ONE_THREAD)
    assert {0.9, 0.93} <= {p["recall"] for p in result["points"]}
    assert [f["search"]["right"] for f in result["failures"]] == [96, 94]


def test_a_load_that_fails_takes_no_other_with_it():
    sweep = [{"right": right, "fault": "one-client"} for right in range(80, 101)]
    flags = [*scripted(ladders=[sweep]), "--budget", 1, "--threads", 2, "--clients", 3]
    result = bench(*flags, "-o", "run.json")
    assert [(p["load"], p["recall"]) for p in result["points"]] == [
        ("serial", 0.95),
        ("clients", 0.95),
    ]
    assert [(f["load"], f["threads"]) for f in result["failures"]] == [("threads", 2)]
    assert "search, k=10, 2 threads" in annvil("report", "run.json").stdout


def test_waiting_for_arrivals_is_no_time_out():
    flags = ["--rate", 50, "--timeout", 1.5, "--runs", 1, *ONE_THREAD]
    assert [p["rate"] for p in bench(*scripted(), *flags)["points"]] == [None, 50]


def test_only_short_lists_that_matter_are_in_the_headline():
    def report(*steps):
        return annvil("bench", *DATA, *scripted(ladders=faults(*steps)), *ONE_THREAD).stdout

    assert "with faulty answers" in report("short")
    assert "with faulty answers" in report("repeat", "none")
    cheap = report("short", "none")
    assert "Faults in the answers" in cheap
    assert "with faulty answers" not in cheap


@pytest.mark.parametrize(
    ("script", "saying"),
    [
        ({"hello": {"protocol": 2}}, "protocol 2"),
        ({"builds": []}, "no builds"),
        ({"ladders": [[3]]}, "ladders"),
    ],
)
def test_a_worker_that_breaks_the_protocol_is_refused(script, saying):
    Path("requests.log").touch()
    refused("bench", *DATA, *scripted(**script), saying=["bad", saying])


def test_a_command_that_does_not_start_is_refused():
    refused("bench", *DATA, "--engine", "exec:./missing", saying=["missing", "127"])


def interrupt(flags, number, data=DATA):
    command = [ANNVIL, "bench", *data, *map(str, flags), "-o", "run.json"]
    with (
        Path("printed.txt").open("w") as printed,
        subprocess.Popen(command, stdout=printed, stderr=subprocess.DEVNULL) as running,
    ):
        assert eventually(Path("hanging").exists)
        running.send_signal(number)
    assert running.returncode == -number
    assert hanging_processes_end()
    assert not Path("run.json").exists()
    Path("requests.log").unlink()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes_and_leaves_no_process(number):
    flags = ["--engine", "flat", *scripted(ladders=faults("first", "hang-once")), *ONE_THREAD]
    flags += ["--runs", 1]
    interrupt(flags, number)
    (journal,) = Path(os.environ["XDG_CACHE_HOME"]).glob("annvil/runs/*/journal.jsonl")
    saved = [e["point"] for e in map(json.loads, journal.read_text().splitlines()) if "point" in e]
    with journal.open("a") as file:
        file.write('{"point": {"engine": "ba')
    result = bench(*flags)
    assert result["protocol"]["resumed_points"] == len(saved) == 2
    assert [p["engine"] for p in result["points"]] == ["flat", "bad", "bad"]
    assert result["points"][0]["qps"] == pytest.approx(saved[0]["qps"], rel=1e-9)
    assert {request["search"]["fault"] for request in requests("search")} == {"hang-once"}
    assert bench(*flags)["protocol"]["resumed_points"] == 0


@pytest.mark.parametrize("change", ["--fresh", "--seed=1", "data"])
def test_another_run_does_not_take_up_the_points(change):
    flags = [*scripted(ladders=faults("first", "hang-once")), *ONE_THREAD]
    interrupt(flags, signal.SIGKILL)
    if change == "data":
        write_data(200, dim=17)
    result = bench(*flags, *([] if change == "data" else [change]))
    assert (result["protocol"]["resumed_points"], len(result["points"])) == (0, 2)
    assert not list(Path(os.environ["XDG_CACHE_HOME"]).glob("annvil/runs/*/scratch"))


def test_an_interruption_keeps_the_data_sets_that_are_finished():
    sets = ["small.hdf5", "large.hdf5"]
    for path, rows in zip(sets, (200, 300), strict=True):
        with h5py.File(path, "w") as file:
            file.attrs["distance"] = "euclidean"
            file["train"], file["test"] = write_data(rows)
    flags = [*scripted(ladders=faults("hang-once"), hang_from_rows=300), *ONE_THREAD]
    refused("bench", sets[0], "lrage.hdf5", *flags, saying=["lrage.hdf5"], code=2)
    interrupt(flags, signal.SIGKILL, sets)
    assert Path("printed.txt").read_text() == annvil("report", "run-small.json").stdout
    annvil("bench", *sets, *flags, "-o", "run.json")
    assert [request["corpus"]["rows"] for request in requests("build")] == [300]
    assert record("report", "run-small.json")["protocol"]["resumed_points"] == 1
    assert not list(Path(os.environ["XDG_CACHE_HOME"]).glob("annvil/runs/*/*"))
