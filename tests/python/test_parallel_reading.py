"""Row groups and shards that threads decode side by side give the truth, and the first bad row."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import exact, list_column, refused, truth, vectors

CORPUS, QUERIES = vectors(9000, 8), vectors(40, 8, seed=1)


def write(corpus, layout):
    np.save("queries.npy", QUERIES)
    columns = {f"d{i}": corpus[:, i] for i in range(8)} if layout == "wide" else None
    table = pa.table(columns or {"vector": list_column(corpus)})
    if layout != "shards":
        pq.write_table(table, "corpus.parquet", row_group_size=700)
        return "corpus.parquet"
    Path("shards").mkdir()
    for number, (first, count) in enumerate([(0, 10), (10, 4000), (4010, 0), (4010, 4990)]):
        pq.write_table(table.slice(first, count), f"shards/{number}.parquet", row_group_size=900)
    return "shards"


@pytest.mark.parametrize("layout", ["lists", "wide", "shards"])
def test_the_truth_is_numpys(layout):
    path = write(CORPUS, layout)
    assert (truth(path, "queries.npy", "--threads", 5) == exact(CORPUS, QUERIES)).all()
    first = truth(path, "queries.npy", "--threads", 5, "--first", 4321)
    assert (first == exact(CORPUS[:4321], QUERIES)).all()


def test_a_stream_from_far_to_near_is_sampled_and_still_exact():
    corpus = CORPUS.copy()
    corpus[:, 0] = np.linspace(500, 0, len(corpus))
    assert (
        truth(write(corpus, "lists"), "queries.npy", "--threads", 3) == exact(corpus, QUERIES)
    ).all()


@pytest.mark.parametrize("layout", ["lists", "shards"])
def test_the_first_bad_row_is_named(layout):
    corpus = CORPUS.copy()
    corpus[[3999, 4020, 4201, 8000], 2] = np.nan
    words = ["truth", write(corpus, layout), "queries.npy", "--metric", "l2", "-k", 5]
    refused(*words, "--threads", 8, "-o", "truth.npy", saying=["row 3999 "])


@pytest.mark.parametrize("layout", ["lists", "shards"])
def test_the_python_package_reads_them_through_pyarrow(layout, package):
    package.truth(write(CORPUS, layout), "queries.npy", 5, "l2", threads=5).save("truth.npy")
    assert (np.load("truth.npy") == exact(CORPUS, QUERIES)).all()
