"""--searcher library: a frozen file's own library gives the answers, and its version is held."""

import faiss
import hnswlib
import numpy as np
import pytest
import usearch
from support import (
    annvil,
    edit_json,
    exact,
    library_keys,
    recall,
    record,
    refused,
    vectors,
    write_index,
)

CORPUS, QUERIES = vectors(800, 32), vectors(40, 32, seed=1)
INPUTS = ["index", "--corpus", "corpus.npy", "--queries", "queries.npy", "-k", 10]
THROUGH_LIBRARY = [*INPUTS, "--searcher", "library"]


@pytest.fixture(autouse=True)
def data():
    np.save("corpus.npy", CORPUS)
    np.save("queries.npy", QUERIES)


def from_usearch(dtype):
    index = write_index("index", CORPUS, dtype=dtype, connectivity=4)
    return library_keys(index, QUERIES, ef=12), "cosine", "ef=12"


def from_bits():
    index = write_index("index", np.packbits(CORPUS > 0, axis=1), metric="hamming", dtype="b1")
    return library_keys(index, np.packbits(QUERIES > 0, axis=1), ef=12), "cosine", "ef=12"


def from_hnswlib():
    index = hnswlib.Index("l2", 32)
    index.init_index(len(CORPUS), M=4)
    index.add_items(CORPUS[::-1], np.arange(len(CORPUS))[::-1], num_threads=1)
    index.save_index("index")
    index.set_ef(12)
    return index.knn_query(QUERIES, 10)[0], "l2", "ef=12"


def from_faiss():
    index = faiss.index_factory(32, "IVF8,PQ8x4")
    index.train(CORPUS)
    index.add(CORPUS)
    faiss.write_index(index, "index")
    index.nprobe = 3
    return index.search(QUERIES, 10)[1], "l2", "nprobe=3"


@pytest.mark.parametrize(
    "write",
    [lambda: from_usearch("f32"), lambda: from_usearch("i8"), from_bits, from_hnswlib, from_faiss],
)
def test_recall_is_the_librarys_own(write):
    found, metric, setting = write()
    flags = ["--metric", metric, "--set", setting, "--set", "rerank=1,4"]
    result = record("audit", *THROUGH_LIBRARY, *flags)
    plain, reranked = result["points"]
    assert result["index"]["searcher"] == "library"
    assert plain["recall"] == pytest.approx(recall(found, exact(CORPUS, QUERIES, metric, 10)))
    assert plain["recall"] < reranked["recall"]
    assert 0.9 < plain["reader_agreement"] <= 1


@pytest.mark.parametrize("write", [lambda: from_usearch("i8"), from_hnswlib, from_faiss])
def test_search_writes_the_librarys_own_keys(write):
    found, metric, setting = write()
    flags = ["-k", 10, "--metric", metric, "--set", setting, "--searcher", "library"]
    command = ["search", "index", "queries.npy", *flags]
    annvil(*command, "-o", "found.npy")
    assert np.load("found.npy").tolist() == found.tolist()
    refused(*command, "-o", "found.csv", code=2, saying=["distances", ".npy"])
    refused(*command, "-o", "found.npy", "--python", "./absent", saying=["absent"])


def test_the_lock_keeps_the_searcher_and_holds_its_version():
    from_usearch("f32")
    annvil("freeze", *THROUGH_LIBRARY, "--set", "ef=12")
    index = record("check")["index"]
    assert (index["searcher"], index["searcher_version"]) == ("library", usearch.__version__)
    assert "through the library" in annvil("freeze", *INPUTS, "--set", "ef=12", code=1).stdout
    edit_json("annvil.lock.json", lambda lock: lock["index"].update(searcher_version="2.1.0"))
    refused("check", saying=["2.1.0", usearch.__version__])
    assert "annvil's reader" in annvil("check", "--searcher", "builtin").stderr


def test_a_file_of_another_version_is_not_checked_through_the_library():
    from_usearch("f32")
    with open("index", "r+b") as file:  # noqa: PTH123
        file.seek(file.read().index(b"usearch") + 9)
        file.write(b"\x15\0\0\0")
    annvil("freeze", *INPUTS, "--set", "ef=12")
    refused("check", "--searcher", "library", saying=["2.21.0", usearch.__version__])


def test_a_built_in_index_has_no_library():
    annvil("build", "flat", "corpus.npy", "--metric", "l2", "-o", "index")
    refused("audit", *THROUGH_LIBRARY, saying=["annvil's own"], code=2)
