"""What every engine owes its users, whether annvil or a library built the index."""

from types import SimpleNamespace

import faiss
import hnswlib
import numpy as np
import pytest
from builtin_support import BUILDS, METRICS, build, clustered, search_with_distances, sets
from support import ISAS, distances, exact, recall, record, refused, search, write_index

ROWS, DIM, K = 800, 24, 10
CORPUS, QUERIES = clustered(ROWS, DIM), clustered(40, DIM, seed=1)
GRAPH = ["ef=10", "ef=24", f"ef={ROWS}"]
LISTS = ["nprobe=1", "nprobe=3", f"nprobe={ROWS}"]
CODED_LISTS = ["nprobe=1", "nprobe=4 rerank=3", f"nprobe={ROWS} rerank={ROWS}"]
# From little effort to all that there is.
EFFORTS = {
    "hnsw4": GRAPH,
    "hnsw8": GRAPH,
    "hnsw32": GRAPH,
    "sketched": GRAPH,
    "ivfpq4": CODED_LISTS,
    "ivfpq8": CODED_LISTS,
    "lsh": ["probes=1", "probes=3", "probes=65536"],
    "flat": [""],
    "usearch": GRAPH,
    "hnswlib": GRAPH,
    "faiss-HNSW6": GRAPH,
    "faiss-IVF20,Flat": LISTS,
}

faiss.omp_set_num_threads(1)


def write_with_library(engine, metric, path):
    if engine == "usearch":
        name = {"l2": "l2sq", "cosine": "cos", "ip": "ip"}[metric]
        write_index(path, CORPUS, metric=name, connectivity=6)
    elif engine == "hnswlib":
        index = hnswlib.Index(metric, DIM)
        index.init_index(ROWS, M=6)
        index.add_items(CORPUS, num_threads=1)
        index.save_index(str(path))
    else:
        recipe = ("L2norm," if metric == "cosine" else "") + engine.removeprefix("faiss-")
        kind = faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT
        index = faiss.index_factory(DIM, recipe, kind)
        index.train(CORPUS)
        index.add(CORPUS)
        faiss.write_index(index, str(path))


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.fixture(scope="module", params=[(e, m) for e in EFFORTS for m in METRICS], ids="-".join)
def made(request, tmp_path_factory):
    engine, metric = request.param
    folder = tmp_path_factory.mktemp("inputs")
    index, corpus, queries = folder / "index", folder / "corpus.npy", folder / "queries.npy"
    np.save(corpus, CORPUS)
    np.save(queries, QUERIES)
    if engine in BUILDS:
        build(
            engine + (" hashes=9" if engine == "lsh" else ""),
            corpus=corpus,
            metric=metric,
            path=index,
        )
    else:
        write_with_library(engine, metric, index)
    return SimpleNamespace(
        engine=engine,
        metric=metric,
        index=index,
        corpus=corpus,
        queries=queries,
        efforts=[["--metric", metric, *sets(effort)] for effort in EFFORTS[engine]],
        truth=exact(CORPUS, QUERIES, metric, K),
        contents=contents(folder),
    )


@pytest.fixture(autouse=True)
def _inputs_stay_as_they_were(made):
    yield
    assert contents(made.index.parent) == made.contents


def answers(made, *flags, k=K, **environment):
    return search_with_distances(made.index, made.queries, *flags, k=k, **environment)


@pytest.mark.parametrize("k", [1, ROWS])
def test_results_are_distinct_rows_best_first(made, k):
    table = distances(CORPUS, QUERIES, made.metric)
    for rows, own, true in zip(*answers(made, *made.efforts[0], k=k), table, strict=True):
        count = (rows >= 0).sum()
        assert (rows[count:] == -1).all()
        assert np.isposinf(own[count:]).all()
        assert len(set(rows[:count]) & set(range(ROWS))) == count > 0
        assert np.isfinite(own[:count]).all()
        assert (np.diff(own[:count]) >= 0).all()
        if not made.engine.startswith("ivfpq"):
            assert (np.diff(true[rows[:count]]) >= -1e-5).all()


@pytest.mark.release_build
def test_recall_rises_with_effort_up_to_the_exact_answers(made):
    found = [search(made.index, made.queries, *effort) for effort in made.efforts]
    recalls = [recall(rows, made.truth) for rows in found]
    assert recalls[0] > 20 * K / ROWS
    assert (np.diff(recalls[:2]) > 0).all()
    assert (found[-1] == made.truth).all()


@pytest.mark.release_build
def test_audit_reports_the_recall_of_the_searchs_answers(made):
    effort = made.efforts[len(made.efforts) // 2]
    inputs = [made.index, "--corpus", made.corpus, "--queries", made.queries]
    (point,) = record("audit", *inputs, "-k", K, *effort)["points"]
    found = search(made.index, made.queries, *effort)
    assert point["recall"] == pytest.approx(recall(found, made.truth))


def test_threads_and_instruction_sets_change_no_answer(made):
    rows, own = answers(made, *made.efforts[0], "--threads", 1, ANNVIL_ISA=ISAS[0])
    for threads, isa in zip([2, 3, 4, 5], ISAS[1:], strict=True):
        other = answers(made, *made.efforts[0], "--threads", threads, ANNVIL_ISA=isa)
        assert (other[0] == rows).all()
        assert (other[1] == own).all()


@pytest.mark.release_build
def test_unfit_queries_are_refused(made):
    command = ["search", made.index, "bad.npy", "-k", K, "-o", "f.npy", *made.efforts[0]]
    np.save("bad.npy", QUERIES[:, 1:])
    refused(*command, saying=["bad.npy", f"{DIM - 1} dimensions", str(DIM)])
    np.save("bad.npy", np.where(np.arange(len(QUERIES))[:, None] == 7, np.nan, QUERIES))
    refused(*command, saying=["bad.npy", "row 7", "NaN"])
