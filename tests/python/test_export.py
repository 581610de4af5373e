"""Graphs written as usearch and hnswlib files, loaded and searched by those libraries."""

import hnswlib
import numpy as np
import pytest
from builtin_support import METRICS, build, build_command, clustered, recall_with_ties
from support import exact, library_keys, record, refused, search, write_parquet
from usearch.index import Index

CORPUS, QUERIES = clustered(700), clustered(60, seed=1)
GRAPH = "hnsw M=6 ef_construction=60"

pytestmark = pytest.mark.parametrize("library", ["usearch", "hnswlib"])


@pytest.fixture(autouse=True)
def _vectors():
    np.save("corpus.npy", CORPUS)
    np.save("queries.npy", QUERIES)


def load(library, metric="l2", room=0):
    if library == "usearch":
        return Index.restore("i.usearch")
    index = hnswlib.Index(metric, CORPUS.shape[1])
    index.load_index("i.hnswlib", max_elements=room)
    return index


def keys(index, ef, queries=QUERIES, k=10):
    if isinstance(index, Index):
        return library_keys(index, queries, k, ef)
    index.set_ef(ef)
    return index.knn_query(queries, k, num_threads=1)[0].astype(np.int64)


@pytest.mark.parametrize("copies", [0, 400])
@pytest.mark.parametrize("metric", METRICS)
def test_the_library_gets_the_recall_of_the_built_in_search(library, metric, copies):
    corpus = np.concatenate([CORPUS, np.repeat(CORPUS[:3], copies, axis=0)])
    np.save("corpus.npy", corpus)
    build(GRAPH, metric=metric)
    build(GRAPH, metric=metric, path=f"i.{library}")
    index = load(library, metric)
    own = search("i.annvil", "queries.npy", "--set", "ef=24")
    assert recall_with_ties(keys(index, 24), corpus, QUERIES, metric) == pytest.approx(
        recall_with_ties(own, corpus, QUERIES, metric), abs=0.03
    )
    everything = keys(index, len(corpus), QUERIES[:3], k=len(corpus))
    assert (np.sort(everything) == np.arange(len(corpus))).all()


@pytest.mark.parametrize("metric", METRICS)
def test_annvil_reads_its_export_as_the_library_does(library, metric):
    build(GRAPH, "--format", library, metric=metric, path="graph")
    build(GRAPH, metric=metric, path=f"i.{library}")
    flags = ["--metric", metric, "--set", "ef=12"]
    assert (search("graph", "queries.npy", *flags) == keys(load(library, metric), 12)).all()
    inputs = ["graph", "--corpus", "corpus.npy", "--queries", "queries.npy", "-k", 10]
    assert [w for w in record("audit", *inputs, *flags)["warnings"] if "resets" not in w] == []


def test_the_library_can_add_to_it(library):
    build(GRAPH, path=f"i.{library}")
    index, new_keys = load(library, room=760), np.arange(700, 760)
    if library == "usearch":
        index.add(new_keys, QUERIES, threads=1)
    else:
        index.add_items(QUERIES, new_keys, num_threads=1)
    assert (keys(index, 760) == exact(np.concatenate([CORPUS, QUERIES]), QUERIES, k=10)).all()


@pytest.mark.parametrize("rows", [1, 2])
def test_tiny_graphs_of_bytes(library, rows):
    corpus = np.abs(CORPUS[:rows] * 20).astype(np.uint8)
    np.save("corpus.npy", corpus)
    build(GRAPH, path=f"i.{library}")
    assert (keys(load(library), 10, k=rows) == exact(corpus, QUERIES, k=rows)).all()


def test_integer_ids_become_the_keys(library):
    ids, path = np.arange(700) * 2**40 - 2**45, f"i.{library}"
    write_parquet("corpus.parquet", CORPUS, ids)
    build(GRAPH, corpus="corpus.parquet", path=path)
    assert (keys(load(library), 700) == ids[exact(CORPUS, QUERIES, k=10)]).all()

    write_parquet("corpus.parquet", CORPUS, np.arange(700) - 1)
    refused(*build_command(GRAPH, "corpus.parquet", path=path), saying=["row 0", "id -1"])

    write_parquet("corpus.parquet", CORPUS, [f"doc-{row}" for row in range(700)])
    assert "row numbers" in build(GRAPH, corpus="corpus.parquet", path=path).stderr
    assert (keys(load(library), 700) == exact(CORPUS, QUERIES, k=10)).all()
