"""`tune` over builds. Each winner is built again, or loaded, by its own library alone."""

import json
import shlex
import sys
from pathlib import Path

import faiss
import hnswlib
import numpy as np
import pytest
import usearch.index
from server_support import in_background, wait_until
from support import TEST_DATA, annvil, exact, recall, record, refused, search, vectors

DIM = 32
MIXING = vectors(8, DIM, seed=2)  # of few true dimensions, as real embeddings are
CORPUS = vectors(1600, 8) @ MIXING + 0.3 * vectors(1600, DIM, seed=3)
QUERIES = vectors(200, 8, seed=1) @ MIXING + 0.3 * vectors(200, DIM, seed=4)
DATA = ["--corpus", "corpus.npy", "--queries", "queries.npy"]
L2 = [*DATA, "--metric", "l2"]
SMALLEST = ["--target", 0.9, "--minimize", "memory"]


@pytest.fixture(autouse=True)
def _with_files(_in_an_empty_folder):
    np.save("corpus.npy", CORPUS)
    np.save("queries.npy", QUERIES)


def confirming_recall(found, metric="l2"):
    """On the queries that the search over builds never saw."""
    return recall(found[1::2], exact(CORPUS, QUERIES[1::2], metric, 10))


def outcomes(result):
    return [trial["outcome"] for trial in result["tune"]["builds"]]


def run_lines(result, **modules):
    names = {"vectors": CORPUS.copy(), "numpy": np, **modules}
    exec(result["tune"]["build_code"], names)
    exec(result["tune"]["apply"], names)
    return names["index"]


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_the_smallest_faiss_graph_is_saved_with_its_setting(metric):
    inputs = ["tune", "faiss-hnsw-sq", *DATA, "--metric", metric, "--minimize", "memory"]
    result = record(*inputs, "--target", 0.93, "--save-index", "best.faiss")
    choice, tune = result["choice"], result["tune"]
    assert (tune["verdict"], choice["build"]["codes"]) == ("met", "6bit")
    assert outcomes(result)[0] == "codes too coarse"
    assert tune["builds"][0]["build"]["codes"] == "4bit"
    assert len(tune["builds"]) < 7 < tune["candidates"]
    assert 0 <= Path("best.faiss").stat().st_size - choice["index_bytes"] < 100
    found = faiss.read_index("best.faiss").search(QUERIES, 10)[1]
    assert confirming_recall(found, metric) == pytest.approx(choice["recall"])
    audited = record("audit", "best.faiss", *DATA, "-k", 10)["points"][0]
    assert audited["recall"] == pytest.approx(
        recall(found, exact(CORPUS, QUERIES, metric, 10)), abs=0.002
    )
    queries = QUERIES.copy()
    if metric == "cosine":
        faiss.normalize_L2(queries)
    assert choice["recall_interval"][0] > 0.93
    assert result["query_ids"] == [str(query) for query in range(1, len(QUERIES), 2)]
    assert confirming_recall(run_lines(result, faiss=faiss).search(queries, 10)[1], metric) > 0.9


@pytest.mark.release_build
def test_the_lines_of_each_library_build_the_winner():
    one = ["--set", "M=8", "--set", "ef_construction=100"]
    for engine, flags, modules in [
        ("faiss-hnsw", one, {"faiss": faiss}),
        (
            "faiss-ivfpq-fs",
            ["--set=pq_m=7", "--set=refine=true", "--set=nlist=9"],
            {"faiss": faiss},
        ),
        ("faiss:HNSW8,SQ8", ["--set=ef_construction=100"], {"faiss": faiss}),
        ("faiss-lsh", ["--set=bits=64"], {"faiss": faiss}),
        ("hnswlib", one, {"hnswlib": hnswlib}),
        ("usearch", [*one, "--set=dtype=f16"], {"usearch": usearch}),
    ]:
        result = record("tune", engine, *L2, *SMALLEST, *flags, "--save-index", "saved")
        index = run_lines(result, **modules)
        found = (index.knn_query if engine == "hnswlib" else index.search)(QUERIES, 10)
        keys = found.keys if engine == "usearch" else found[engine != "hnswlib"]
        assert confirming_recall(keys) == pytest.approx(result["choice"]["recall"], abs=0.04), (
            engine
        )
        assert Path("saved").stat().st_size == result["choice"]["index_bytes"], engine


def test_codes_that_need_no_reranking_are_counted_and_saved_without_the_vectors():
    for target, reranks in ((0.7, False), (0.955, True)):
        flags = ["--target", target, "--minimize", "memory", "--save-index", "best.annvil"]
        result = record("tune", "ivfpq", *L2, *flags, "--set", "pq_m=8,16", "--set", "nlist=8")
        choice = result["choice"]
        assert (choice["index_bytes"] > CORPUS.nbytes) == ("rerank" in choice["search"]) == reranks
        assert choice["index_bytes"] == pytest.approx(Path("best.annvil").stat().st_size, abs=200)
        found = search("best.annvil", "queries.npy")
        assert confirming_recall(found) == pytest.approx(choice["recall"])
        _, *line = shlex.split(result["tune"]["build_code"].replace("CORPUS", "corpus.npy"))
        annvil(*line)
        assert Path("index.annvil").read_bytes() == Path("best.annvil").read_bytes()


def test_reranking_by_the_caller_counts_the_originals():
    result = record("tune", "faiss:SQ4", *L2, "--target", 0.95, "--minimize", "memory")
    assert result["tune"]["rerank_candidates"] == 30
    assert result["choice"]["index_bytes"] > CORPUS.nbytes * (1 + 1 / 8)
    alone = ["--target", 0.95, "--minimize", "memory", "--save-index", "best.faiss"]
    assert record("tune", "faiss:SQ4", *L2, *alone, code=1)["choice"] is None
    assert not Path("best.faiss").exists()


@pytest.mark.parametrize(
    ("objective", "cost"),
    [("latency", lambda t: -t["qps"]), ("build-time", lambda t: t["build_seconds"])],
)
def test_the_winner_among_engines_is_the_cheapest_that_passed(objective, cost):
    named = [
        "--set",
        "hnsw.M=8,16",
        "--set",
        "ef_construction=50",
        "--set=bits=8",
        "--set=sketch=0",
    ]
    flags = ["--target", 0.8, "--minimize", objective, *named]
    text = annvil("tune", "hnsw", "flat", *L2, *flags, "-o", "r.json", "--html", "r.html").stdout
    result = json.loads(Path("r.json").read_text())
    passed = [t for t in result["tune"]["builds"] if t["outcome"] == "passed"]
    assert sorted(t["engine"] for t in passed) == ["flat", "hnsw", "hnsw"]
    best = min(passed, key=cost)
    assert (result["choice"]["engine"], result["choice"]["build"]) == (
        best["engine"],
        best["build"],
    )
    assert text.splitlines()[-1].startswith("Met: ")
    assert annvil("report", "r.json").stdout.splitlines()[-1] == text.splitlines()[-1]


@pytest.mark.usefixtures("brief")
def test_a_pilot_of_all_the_rows_competes_whatever_the_budget():
    flags = ["--target", 0.8, "--minimize", "latency", "--budget", 1, "-o", "r.json"]
    text = annvil("tune", "hnsw", *L2, *flags).stdout
    trials = json.loads(Path("r.json").read_text())["tune"]["builds"]
    first = next(i for i, t in enumerate(trials) if "confirmed" in t["outcome"])
    passed = [t for t in trials[:first] if t["outcome"] == "passed"]
    assert trials[first]["build"] == max(passed, key=lambda t: t["qps"])["build"]
    shown = text.count("  hnsw M=")
    assert 8 <= shown < len(trials)
    assert f"--verbose adds {len(trials) - shown} earlier trial" in text
    assert f" {max(t['qps'] for t in passed):,.0f}  passed" in text


def test_limits_are_kept_or_named():
    graph = ["tune", "faiss-hnsw-sq", *L2, "--target", 0.9, "--set", "ef_construction=50"]
    graph += ["--set=M=8", "--set=refine=false"]
    assert record(*graph, "--max-memory", "200K")["choice"]["index_bytes"] <= 200 * 1024
    for flag, value, cause in (("--max-memory", "10K", "memory"), ("--max-p99", 1e-6, "latency")):
        result = record("tune", "flat", *L2, *SMALLEST, flag, value, "--html", "r.html", code=1)
        plotted = "Size" if cause == "memory" else "p99 latency"
        assert f"{plotted} of the builds that came nearest" in Path("r.html").read_text()
        assert (result["tune"]["verdict"], result["tune"]["cause"]) == ("not reachable", cause)
    weak = ["--set=M=4", "--set=ef=10", "--set=bits=8", "--set=sketch=0", "--set=ef_construction=8"]
    text = annvil("tune", "hnsw", *L2, "--target", 0.95, "--minimize", "memory", *weak, code=1)
    assert "Not reachable: no build that was tried" in text.stdout


def test_a_winner_that_fails_on_the_other_queries_is_not_met():
    queries = QUERIES.copy()
    queries[1::2] = 40 * vectors(100, DIM, seed=9)  # far from every row
    np.save("queries.npy", queries)
    named = ["--set=pq_m=8", "--set=pq_bits=8", "--set=nlist=8", "--set=rerank=1", "--set=nprobe=1"]
    result = record("tune", "ivfpq", *L2, "--target", 0.49, "--minimize", "memory", *named, code=1)
    assert outcomes(result) == ["passed", "not confirmed"]
    assert result["choice"] is None
    assert [trial["search"] for trial in result["tune"]["builds"]] == 2 * [
        {"nprobe": 1, "rerank": 1}
    ]


def test_a_stopped_run_keeps_its_trials(tmp_path):
    worker = Path("worker.py")
    worker.write_text(
        "import os, sys, time\n"
        "from annvil.workers import __main__ as main, hnswlib_engine as library\n"
        "build = library.Hnswlib.build\n"
        "def noted(self, setting, *rest):\n"
        "    print(setting['M'], file=open('builds.log', 'a'), flush=True)\n"
        "    time.sleep(100 * (setting['M'] == 16 and not os.path.exists('go.log')))\n"
        "    build(self, setting, *rest)\n"
        "library.Hnswlib.build = noted\n"
        "sys.argv[1:] = ['hnswlib']\n"
        "main.main()\n"
    )
    source = Path(__file__).parents[2] / "python" / "annvil"
    package = tmp_path / "source" / "annvil"
    package.mkdir(parents=True)
    for part in ("workers", "stores"):
        (package / part).symlink_to(source / part)
    engine = f"exec:PYTHONPATH={package.parent} {sys.executable} worker.py"
    named = ["--set=M=2,16", "--set=ef_construction=20", "--set=ef=10,40"]
    words = ["tune", engine, *L2, *SMALLEST, *named]
    log = Path("builds.log")
    with in_background(*words) as process:
        wait_until(lambda: log.exists() and log.read_text().split() == ["2", "16"])
        process.kill()
    Path("go.log").touch()
    assert outcomes(record(*words)) == ["short", "passed", "confirmed"]
    assert log.read_text().split() == ["2", "16", "16"]


def test_a_projection_is_a_range_that_holds_and_never_says_met():
    more = vectors(8000, 8, seed=5) @ MIXING + 0.3 * vectors(8000, DIM, seed=6)
    np.save("more.npy", more)
    named = ["--set=M=6", "--set=ef_construction=50", "--set=bits=8", "--set=sketch=0"]
    text = annvil(
        "tune", "hnsw", *L2, "--target", 0.9, *named, "--rows", 8000, "-o", "r.json"
    ).stdout
    result = json.loads(Path("r.json").read_text())
    projection = result["tune"]["projection"]
    assert result["tune"]["verdict"] == "projected"
    assert "met" not in text.lower().replace("metric", "")
    assert [size["rows"] for size in projection["sizes"]] == [200, 400, 800, 1600]
    _, *line = shlex.split(result["tune"]["build_code"].replace("CORPUS", "more.npy"))
    annvil(*line)
    real = recall(search("index.annvil", "queries.npy"), exact(more, QUERIES, k=10))
    assert projection["recall"][0] < real < projection["recall"][1]
    assert projection["index_bytes"][0] < Path("index.annvil").stat().st_size
    assert projection["index_bytes"][1] > Path("index.annvil").stat().st_size


@pytest.mark.parametrize(
    ("words", "saying", "code"),
    [
        (["corpus.npy"], "corpus.npy", 2),
        (["flat", "flat"], "two engines", 2),
        (["flat", "hnsw", "--set", "nlist=3"], "none of the engines", 2),
        (["hnsw", "--set", "M=1"], "M must be", 2),
        (["flat", "--where", "a = 1"], "no filter", 2),
        (["flat", "--rows", 100], "--first", 2),
        (["flat", "--save-index", "corpus.npy"], "corpus.npy", 2),
        (["python-null", "--save-index", "x"], "no file to save", 2),
        (["flat", "--target", 0.99], "needs 368", 3),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_build(words, saying, code):
    target = [] if "--target" in words else ["--target", 0.9]
    refused("tune", *words, *L2, *target, "--minimize", "memory", saying=[saying], code=code)


def test_python_takes_several_engines(package):
    named = {"M": 8, "ef_construction": 50, "bits": 8, "sketch": 0}
    engines = ["hnsw", "flat"]
    result = package.tune(
        engines, CORPUS, QUERIES, "l2", target=0.9, minimize="memory", settings=named
    )
    assert (result.passed, result.point()["engine"]) == (True, "flat")


@pytest.mark.release_build
@pytest.mark.skipif(not TEST_DATA, reason="ANNVIL_TEST_DATA is not set")
def test_the_glosses_get_no_more_bytes_than_a_full_grid_finds():
    folder = TEST_DATA / "glosses"
    data = ["--corpus", folder / "docs.parquet", "--queries", folder / "queries.parquet"]
    flags = ["--metric", "cosine", "--target", 0.93, "--minimize", "memory"]
    assert record("tune", "faiss-hnsw-sq", *data, *flags)["choice"]["index_bytes"] < 1.1 * 7.4e6
