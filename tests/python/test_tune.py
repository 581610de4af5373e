"""annvil tune on real indexes. tests/c/test_param_search.c shows how often a verdict is wrong."""

import faiss
import hnswlib
import numpy as np
import pytest
from support import annvil, exact, recall, record, refused, vectors, write_index

INPUTS = ["index", "--corpus", "corpus.npy", "--queries", "queries.npy"]
CORPUS, QUERIES = vectors(2000, 16), vectors(400, 16, seed=1)
RIGHT = exact(CORPUS, QUERIES, k=10)


@pytest.fixture(autouse=True)
def data():
    np.save("corpus.npy", CORPUS)
    np.save("queries.npy", QUERIES)


def tune(target, *flags, code=0):
    return record("tune", *INPUTS, "--metric", "l2", "--target", target, *flags, code=code)


def from_usearch():
    index = write_index("index", CORPUS, metric="l2sq", connectivity=6)
    return index, lambda: index.search(QUERIES, 10).keys


def from_hnswlib():
    index = hnswlib.Index("l2", 16)
    index.init_index(len(CORPUS), M=6)
    index.add_items(CORPUS, num_threads=1)
    index.save_index("index")
    return index, lambda: index.knn_query(QUERIES, 10)[0]


def from_faiss(recipe="IVF64,Flat"):
    index = faiss.index_factory(16, recipe)
    index.train(CORPUS)
    index.add(CORPUS)
    faiss.write_index(index, "index")
    return index, lambda: index.search(QUERIES, 10)[1]


@pytest.mark.parametrize(
    "write", [from_usearch, from_hnswlib, from_faiss, lambda: from_faiss("HNSW6")]
)
def test_the_choice_is_the_cheapest_and_its_line_applies_it(write):
    index, answers = write()
    result = tune(0.95)
    choice = result["choice"]
    assert result["tune"]["verdict"] == "met"
    assert choice["recall_interval"][0] >= 0.95
    assert len(result["tune"]["trials"]) <= 12
    ((name, value),) = choice["search"].items()
    cheaper = f"{name}={min(value - 1, int(value / 1.15))}"
    (point,) = record("audit", *INPUTS, "--metric", "l2", "-k", 10, "--set", cheaper)["points"]
    assert point["recall_interval"][0] < 0.95
    exec(result["tune"]["apply"], {"index": index, "faiss": faiss})
    assert recall(answers(), RIGHT) == pytest.approx(choice["recall"], abs=0.001)


def test_codes_get_re_ranked_or_are_named_as_the_cause():
    index, _ = from_faiss("IVF16,PQ8x4")
    result = tune(0.9)
    index.nprobe = result["choice"]["search"]["nprobe"]
    fetched = index.search(QUERIES, result["tune"]["rerank_candidates"])[1]
    assert recall(fetched, RIGHT) == pytest.approx(result["choice"]["recall"], abs=0.002)
    result = tune(0.9, "--set", "rerank=1", code=1)
    assert result["choice"] is None
    assert (result["tune"]["verdict"], result["tune"]["cause"]) == ("not reachable", "compression")
    index.nprobe = 16
    assert recall(index.search(QUERIES, 10)[1], RIGHT) <= result["tune"]["ceiling"]["recall"] < 0.9


@pytest.mark.parametrize("steady_from", [40, 10**6])
def test_the_timed_run_must_meet_the_target_too(package, steady_from):
    class Varying(hnswlib.Index):
        """Trials come in batches, and the timed run in single calls."""

        def knn_query(self, queries, *more, **options):
            rows, distances = super().knn_query(queries, *more, **options)
            if len(rows) == 1 and self.ef < steady_from:
                rows[:, 5:10] = np.arange(5)
            return rows, distances

    index = Varying("l2", 16)
    index.init_index(len(CORPUS))
    index.add_items(CORPUS, num_threads=1)
    efforts = {"ef": [20, 30, 40, 50]}
    result = package.tune(index, CORPUS, QUERIES, target=0.8, settings=efforts).record
    if steady_from == 40:
        assert (result["tune"]["verdict"], result["choice"]["search"]) == ("met", {"ef": 40})
        assert result["choice"]["recall_interval"][0] >= 0.8
    else:
        assert result["tune"]["verdict"] == "not reachable"
        assert result["tune"]["ceiling"]["recall"] < 0.6


def test_missing_rows_put_a_target_out_of_reach():
    write_index("index", CORPUS[:1800], metric="l2sq")
    result = tune(0.95, "-o", "saved.json", code=1)["tune"]
    assert result["cause"] == "missing"
    assert result["ceiling"]["recall"] == pytest.approx((RIGHT < 1800).mean())
    assert "Not reachable" in annvil("report", "saved.json", code=1).stdout


def test_too_few_queries_leave_it_undecided_and_say_how_many_would_do():
    from_usearch()
    np.save("queries.npy", QUERIES[:50])
    result = tune(0.98, code=1)["tune"]
    assert result["verdict"] == "undecided"
    # Even n perfect queries need 0.98 ** n below 0.025.
    assert 50 + result["more_queries"] == pytest.approx(np.log(0.025) / np.log(0.98), rel=0.08)
    np.save("queries.npy", QUERIES[: 50 + 2 * result["more_queries"]])
    assert tune(0.98)["choice"]


def test_limits_on_latency_and_on_the_values_to_try():
    from_usearch()
    assert tune(0.9, "--max-p99", "1e-6", code=1)["tune"]["cause"] == "latency"
    assert tune(0.9, "--max-p99", "1e6", "--set", "ef=500,10,200")["choice"]["search"] == {
        "ef": 200
    }
    assert tune(0.99, "--set", "ef=10,11", code=1)["tune"]["cause"] == "effort"


@pytest.mark.parametrize("engine", ["hnsw", "ivfpq", "lsh", "flat"])
def test_a_built_in_index_is_tuned_from_its_file_or_by_its_name(engine):
    annvil("build", engine, "corpus.npy", "--metric", "l2", "-o", "index")
    result = tune(0.9)
    flags = (result["tune"]["apply"] or "").split()
    (point,) = record("audit", *INPUTS, "-k", 10, *flags)["points"]
    assert point["recall"] == result["choice"]["recall"]
    by_name = record("tune", engine, *INPUTS[1:], "--metric", "l2", "--target", 0.9)
    assert by_name["choice"]["recall_interval"][0] >= 0.9


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ([], "--target"),
        (["--target", "95"], "below 1"),
        (["--target", "1"], "below 1"),
        (["--target", "0.9", "-k", "1,10"], "one k"),
        (["--target", "0.9", "--max-p99", "2s"], "milliseconds"),
    ],
)
def test_wrong_usage(flags, saying):
    from_usearch()
    refused("tune", *INPUTS, *flags, saying=[saying], code=2)
