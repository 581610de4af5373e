"""annvil bench on real engines: the sweep, the figures, and the ways to ask for a run."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from bench_support import DATA, bench, departures, scripted, serial, write_data
from support import annvil, exact, recall, record, refused, search, write_index, write_parquet

FLAT = ["--engine", "flat", "--threads", 1]


def test_the_default_run_keeps_the_protocol():
    corpus, queries = write_data(2000, 50, 32)
    # With the usual runs these 92 points would last 40 s. test_bench_paper.py tests that rule.
    result = bench("--threads", 2, "--keep-answers", "--runs", 2)
    assert result["failures"] == []
    assert departures(result) == ["Speeds are from fewer than 3 runs."]
    right = exact(corpus, queries, k=10)
    for engine in ("hnsw", "ivfpq", "lsh"):
        points = serial(result, engine)
        assert len({json.dumps([p["build"], p["search"]]) for p in points}) == len(points) == 15
        assert len({json.dumps(p["build"]) for p in points}) == 3
        assert min(p["recall"] for p in points) < 0.8
        assert max(p["recall"] for p in points) > 0.99
    assert [p["recall"] for p in serial(result, "flat")] == [1]
    assert {(p["load"], p["threads"]) for p in result["points"]} == {("serial", 1), ("threads", 2)}
    for p in serial(result):
        found = np.reshape(p["per_query"]["neighbors"], right.shape)
        assert p["recall"] == pytest.approx(recall(found, right))
        assert p["recall_interval"][0] <= p["recall"] <= p["recall_interval"][1]
        assert p["qps_range"][0] <= p["qps"] <= p["qps_range"][1]
        assert p["runs"] == 2
        assert list(p["latency_ms"].values()) == sorted(p["latency_ms"].values())
        assert p["build_seconds"] > 0
        assert p["peak_rss_bytes"] >= p["idle_rss_bytes"] > 0
    assert not list(Path(os.environ["XDG_CACHE_HOME"]).glob("annvil/runs/*/*"))


def test_a_point_is_what_build_and_search_give():
    corpus, queries = write_data()
    flags = ["--set", "M=4", "--set", "efConstruction=8", "--seed", 3]
    points = serial(bench("--engine", "hnsw", *flags, "--set", "ef=12", "-k", "1,10"))
    annvil("build", "hnsw", "corpus.npy", "--metric", "l2", *flags, "-o", "i.annvil")
    assert [p["k"] for p in points] == [1, 10]
    for p in points:
        found = search("i.annvil", "queries.npy", "--set", "ef=12", k=p["k"])
        assert p["recall"] == pytest.approx(recall(found, exact(corpus, queries, k=p["k"])))
        assert p["index_bytes"] == Path("i.annvil").stat().st_size


def test_settings_go_to_the_engines_that_have_them():
    write_data()
    engines = ["--engine", "hnsw", "--engine", "wide=hnsw", "--engine", "ivfpq"]
    settings = ["ef=16,32", "wide.ef=64", "wide.M=24", "ivfpq.nprobe=2", "rerank=2,4"]
    result = bench(*engines, *(word for s in settings for word in ("--set", s)), "--threads", 1)
    assert [(p["engine"], p["build"].get("M"), p["search"]) for p in result["points"]] == [
        ("hnsw", 16, {"ef": 16}),
        ("hnsw", 16, {"ef": 32}),
        ("wide", 24, {"ef": 64}),
        ("ivfpq", None, {"nprobe": 2, "rerank": 2}),
        ("ivfpq", None, {"nprobe": 2, "rerank": 4}),
    ]
    flagged = " ".join(departures(result))
    assert "hnsw has 2 of the 10 configurations" in flagged
    assert "wide was measured on one build only" in flagged
    assert "ivfpq does not reach recall@10 of 0.9" in flagged


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        (["--engine", "hsnw"], ["hsnw", "hnswlib"]),
        (["--engine", "lsh", "--engine", "LSH"], ["two engines"]),
        (["--set", "eff=3"], ["eff", "hnsw.ef"]),
        (["--set", "lsh.ef=3"], ["lsh.ef"]),
        (["--set", "ef=0"], ["hnsw", "from 1 to"]),
        (["--set", "ef=1.5"], ["an integer"]),
        (["--set", "ef="], ["empty"]),
        (["--set", "nlist=601"], ["ivfpq", "600"]),
        (["--rate", "fast"], ["--rate"]),
        (["--timeout", "0"], ["--timeout"]),
        (["--runs", "5000"], ["1000"]),
        (["-o", "corpus.npy"], ["is an input"]),
        (["mnist"], ["'mnist' is taken as a data set", "--engine"]),
    ],
)
def test_wrong_usage_is_refused_before_any_work(flags, saying):
    write_data()
    refused("bench", *DATA, *flags, saying=saying, code=2)


def test_a_missing_library_gets_its_pip_command():
    write_data()
    Path("bare").write_text(f'#!/bin/sh\nexec {os.environ["ANNVIL_PYTHON"]} -S "$@"\n')
    Path("bare").chmod(0o755)
    refused("bench", *DATA, "--engine", "hnswlib", "--python", "./bare", saying=["pip install"])
    refused("bench", *DATA, "--engine", "hnswlib", "--python", "./none", saying=["--python"])


@pytest.mark.release_build
@pytest.mark.parametrize("metric", ["cosine", "ip"])
def test_libraries_are_scored_like_the_rest(metric):
    corpus, queries = write_data(500, 30)
    Path("faiss.py").write_text("raise SystemExit('the wrong faiss')")
    engines = [w for e in ("faiss:IVF4,Flat", "hnswlib", "usearch") for w in ("--engine", e)]
    flags = ["--metric", metric, "--budget", 3, "--threads", 1, "--keep-answers", "--runs", 1]
    result = record("bench", *DATA[:4], *engines, *flags)
    right = exact(corpus, queries, metric, 10)
    assert [e["searcher"] for e in result["engines"]] == ["library"] * 3
    for engine in result["engines"]:
        points = serial(result, engine["name"])
        assert len(points) == 3
        assert max(p["recall"] for p in points) > 0.95
        for p in points:
            found = np.reshape(p["per_query"]["neighbors"], right.shape)
            assert p["recall"] == pytest.approx(recall(found, right))
            assert p["input_rss_bytes"] == corpus.nbytes


def test_a_frozen_file_is_joined_by_id_as_in_an_audit():
    corpus, _ = write_data()
    ids = np.random.default_rng(0).permutation(600) + 1000
    write_parquet("corpus.parquet", corpus, ids)
    write_index("i.usearch", corpus[::-1].copy(), ids[::-1], "l2sq", connectivity=4)
    flags = ["--corpus", "corpus.parquet", "--queries", "queries.npy", "--set", "ef=10", "-k", 10]
    audited = record("audit", "i.usearch", *flags)["points"][0]
    result = record("bench", *flags, "--metric", "l2", "--engine", "i.usearch")
    assert 0.3 < audited["recall"] < 1
    assert serial(result)[0]["per_query"] == audited["per_query"]
    assert serial(result)[0]["build_seconds"] is None
    assert result["engines"][0]["searcher"] == "builtin"


def test_latency_at_a_fixed_rate_includes_the_queue():
    write_data(queries=200)
    points = bench(*FLAT, "--clients", "1,3", "--rate", "4000,1e9")["points"]
    loads = [("serial", 1, None), ("clients", 1, None), ("clients", 3, None)]
    loads += [("rate", 3, 4000), ("rate", 3, 1e9)]
    assert [(p["load"], p["threads"], p["rate"]) for p in points] == loads
    paced, flooded = points[3:]
    assert paced["qps_range"][1] <= 4000 * 200 / 199
    # All are sent at once, so the last answer has waited for the whole of its run.
    assert flooded["latency_ms"]["p999"] >= 0.9 * 1000 * 200 / flooded["qps"]


def test_truth_is_cached_under_its_inputs():
    corpus, _ = write_data()
    assert [bench(*FLAT)["data"]["truth_cached"] for _ in range(2)] == [False, True]
    (entry,) = Path(os.environ["XDG_CACHE_HOME"]).glob("annvil/truth/*")
    entry.write_bytes(b"\1" + entry.read_bytes()[1:])
    np.savez("both.npz", a=2 * corpus, b=-corpus)
    other_inputs = [
        DATA,
        [*DATA, "--first", 300],
        [*DATA, "--max-queries", 7],
        [*DATA[:5], "ip"],
        ["--corpus", "both.npz:a", *DATA[2:]],
        ["--corpus", "both.npz:b", *DATA[2:]],
    ]
    for inputs in other_inputs:
        result = record("bench", *inputs, *FLAT)
        assert (result["data"]["truth_cached"], result["points"][0]["recall"]) == (False, 1)
    np.save("corpus.npy", corpus[::-1])
    assert bench(*FLAT)["points"][0]["recall"] == 1


def write_set(path, truth_metric):
    corpus, queries = write_data()
    with h5py.File(path, "w") as file:
        file.attrs["distance"] = "euclidean"
        file["train"], file["test"] = corpus, queries
        file["neighbors"] = exact(corpus, queries, truth_metric, 20)


def test_a_data_sets_own_truth_is_checked_and_each_set_gets_its_record():
    write_set("good.hdf5", "l2")
    write_set("bad.hdf5", "ip")
    done = annvil("bench", "good.hdf5", "bad.hdf5", *FLAT, "-o", "run.json")
    good, bad = (json.loads(Path(f"run-{name}.json").read_text()) for name in ("good", "bad"))
    assert good["data"]["own_truth"] == {"checked": 100, "wrong": 0}
    assert bad["data"]["own_truth"] == {"checked": 100, "wrong": 100}
    assert good["points"][0]["recall"] == bad["points"][0]["recall"] == 1
    assert done.stderr.count("own truth is wrong") == 1


def test_leaked_queries_are_refused_or_flagged():
    corpus, _ = write_data()
    write_parquet("c.parquet", corpus, [f"d{i}" for i in range(600)])
    write_parquet("q.parquet", corpus[:5], [f"d{i}" for i in range(5)])
    command = ["bench", "--corpus", "c.parquet", "--queries", "q.parquet", "--metric", "l2", *FLAT]
    refused(*command, saying=["not held out"])
    result = record(*command, "--allow-shared-ids", "--runs", 1)
    assert result["points"][0]["runs"] == 1
    assert departures(result) == [
        "5 of the queries are corpus rows, and not held out.",
        "Speeds are from fewer than 3 runs.",
    ]


def test_a_dry_run_builds_nothing():
    write_data()
    result = bench("--engine", "hnsw", *scripted(), "--dry-run")
    assert result["points"] == []
    assert [p.get("choose") for p in result["planned"]] == [5, 5, 5, None]
    assert '"build", ' not in Path("requests.log").read_text()
    assert not Path(os.environ["XDG_CACHE_HOME"], "annvil").exists()


def test_a_dry_run_shows_the_loads_and_replaces_no_file():
    write_data()
    Path("last.html").write_text("results")
    done = annvil("bench", *DATA, *FLAT, "--rate", 2, "--dry-run", "--html", "last.html")
    assert "2 arrivals a second, 1 client: at least 150 s" in done.stdout
    assert "last.html is from an earlier run" in done.stderr
    assert Path("last.html").read_text() == "results"


def test_a_failed_run_says_which_reports_are_not_its_own():
    Path("last.csv").write_text("results")
    done = annvil("bench", *DATA, "--csv", "last.csv", "--svg", "new.svg", code=3)
    assert "last.csv is from an earlier run" in done.stderr
    assert "new.svg" not in done.stderr


def test_named_searches_compare_like_with_like():
    write_data()
    flags = ["--engine", "ivfpq", "--engine", "faiss", "--set", "nprobe=4", "--dry-run"]
    ours, theirs = bench(*flags)["planned"]
    assert theirs["build"]["index"] == "ivfpq-fs"
    assert ours["search"] == theirs["search"] == [{"nprobe": 4, "rerank": 10}]
    refused("bench", *DATA, *flags, "--set", "ef=9", saying=["no search parameter"], code=2)
    refused("bench", *DATA, *flags, "--set", "M=8", "--set", "nlist=5", saying=["M, nlist"], code=2)


@pytest.mark.release_build
def test_the_report_has_a_raised_ef_missing_threads_and_a_rate_out_of_reach():
    write_data()
    flags = ["--engine", "hnsw", "--engine", "hnswlib", "--set", "ef=5", "--threads", 1]
    result = bench(*flags, "--rate", "1e9", "-o", "run.json")
    assert [p["effective"] for p in serial(result)] == [{"ef": 10}] * 2
    text = annvil("report", "run.json").stdout
    assert "ef=5 (runs as ef=10)" in text
    assert "hnswlib fell behind" in text
    assert ("number of threads was 1" in text) == (len(os.sched_getaffinity(0)) > 1)


def test_a_plan_as_people_write_it():
    write_data()
    Path("plans").mkdir()
    Path("plans/p.yml").write_text(
        "corpus: ~/corpus.npy\nqueries: ~/queries.npy\nmetric: l2\nhtml: null\nbudget: ~\n"
        "engines: [{engine: hnsw, set: {M: 8, ef: [16, 32]}}]\n"
    )
    for flag in ("ef=100", "hnsw.ef=100"):
        words = ["bench", "plans/p.yml", "--set", flag, "--dry-run", "--json"]
        (planned,) = json.loads(annvil(*words, HOME=str(Path.cwd())).stdout)["planned"]
        assert (planned["build"]["M"], planned["search"]) == (8, [{"ef": 100}])
    assert [path.name for path in Path("plans").iterdir()] == ["p.yml"]


def test_a_plan_says_what_flags_say():
    write_data()
    Path("plans").mkdir()
    Path("plans/p.YAML").write_text(
        "version: 1\ncorpus: ../corpus.npy\nqueries: ../queries.npy\nMetric: euclidean\n"
        "k: [1, 5]\nmax_queries: 20\nbudget: 99\ndry-run: true\noutput: out.json\n"
        "engines:\n  - lsh\n  - {name: wide, engine: hnsw, set: {M: [24, 32], ef: 40}}\n"
        "  - {engine: ivfpq, set: {nlist: 4}}\n"
    )
    done = annvil("bench", "plans/p.YAML", "--budget", 4, "--json")
    assert "does not write plans/out.json" in done.stderr
    planned = json.loads(done.stdout)
    flags = ["--engine", "lsh", "--engine", "wide=hnsw", "--engine", "ivfpq", "-k", "1,5"]
    flags += ["--set", "wide.M=24,32", "--set", "ef=40", "--set", "nlist=4", "--budget", 4]
    assert planned["planned"] == bench(*flags, "--dry-run")["planned"]
    assert planned["data"]["queries"] == 20


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("", "keys and values"),
        ("k: 1\nengins: [hnsw]", "line 2: 'engins'"),
        ("k: [1", "not valid YAML"),
        ("k: {a: 1}", "plain value"),
        ("k: &a [*a]", "plain value"),
        ("runs: 1\nruns: 2", "line 2: 'runs' is given twice"),
        ("budget: [5, 20]", "takes one value"),
        ("engines: [{engine: hnsw, name: M=32}]", "cannot be a name"),
        ("dry_run: maybe", "true or false"),
        ("engines: [{engine: hnsw, M: 4}]", "engine, name, set and sweeps"),
        ("version: 2", "upgrade"),
    ],
)
def test_a_bad_plan_names_its_fault(text, saying):
    Path("p.yml").write_text(text)
    refused("bench", "p.yml", saying=[saying], code=2)


def test_a_build_sweep_is_kept_in_a_lock_and_never_gated():
    corpus, _ = write_data()
    points = bench("--build-sweep", "-o", "sweep.json")["points"]
    grid = [(m, effort) for m in (8, 16, 32) for effort in (64, 128, 256)]
    assert sorted((p["build"]["M"], p["build"]["ef_construction"]) for p in points) == grid
    write_index("i.usearch", corpus, metric="l2sq")
    freeze = ["freeze", "i.usearch", "--queries", "queries.npy", "-k", 10, "--set", "ef=32"]
    annvil(*freeze, "--reference", "sweep.json")
    Path("sweep.json").unlink()
    annvil(*freeze)
    builds = record("check")["reference"]["builds"]
    assert [b["recall"]["10"] for b in builds] == [p["recall"] for p in points]
    assert "not gated" in annvil("check").stdout
    annvil("audit", *freeze[1:], "-o", "audit.json")
    refused(*freeze, "--reference", "audit.json", saying=["audit.json", "--build-sweep"])
