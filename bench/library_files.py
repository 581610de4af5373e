"""Index files that usearch, hnswlib and faiss write with their usual settings, and their own
searches of them. Each search is one call for all the queries that it is given."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import hnswlib
import numpy as np
from numpy.typing import NDArray
from real_data import DataSet
from recipes.saving import atomically
from usearch.index import Index

EF = 64
Matrix = NDArray[np.float32]
Search = Callable[[Matrix, int, int], NDArray[Any]]  # takes the queries, k and the threads


def write_usearch(corpus: Matrix, metric: str, path: Path) -> None:
    index = Index(ndim=corpus.shape[1], metric="cos" if metric == "cosine" else "l2sq", dtype="f32")
    index.add(np.arange(len(corpus)), corpus)
    index.save(str(path))


def open_usearch(path: Path, metric: str, dim: int, view: bool) -> Search:
    index = Index.restore(str(path), view=view)
    assert index is not None
    index.expansion_search = EF
    return lambda queries, k, threads: index.search(queries, k, threads=threads).keys


def write_hnswlib(corpus: Matrix, metric: str, path: Path) -> None:
    index = hnswlib.Index(metric, corpus.shape[1])
    index.init_index(len(corpus))
    index.add_items(corpus)
    index.save_index(str(path))


def open_hnswlib(path: Path, metric: str, dim: int) -> Search:
    index = hnswlib.Index(metric, dim)
    index.load_index(str(path))
    index.set_ef(EF)
    return lambda queries, k, threads: index.knn_query(queries, k, threads)[0]


def write_faiss(corpus: Matrix, metric: str, path: Path) -> None:
    """The set under cosine has unit vectors."""
    kind = faiss.METRIC_INNER_PRODUCT if metric == "cosine" else faiss.METRIC_L2
    index = faiss.IndexHNSWFlat(corpus.shape[1], 16, kind)
    index.add(corpus)
    faiss.write_index(index, str(path))


def open_faiss(path: Path, metric: str, dim: int) -> Search:
    index: Any = faiss.read_index(str(path))
    index.hnsw.efSearch = EF
    return faiss_search(index)


def faiss_search(index: faiss.Index) -> Search:
    def search(queries: Matrix, k: int, threads: int) -> NDArray[np.int64]:
        faiss.omp_set_num_threads(threads)
        return np.asarray(index.search(queries, k)[1])

    return search


class Library(NamedTuple):
    name: str
    write: Callable[[Matrix, str, Path], None]
    ways_to_open: tuple[Callable[[Path, str, int], Search], ...]

    def file(self, data: DataSet) -> Path:
        path = data.ready().folder / f"written.{self.name}"
        if not path.exists():
            with atomically(path) as unfinished:
                self.write(np.load(data.corpus), data.metric, unfinished)
        return path


USEARCH = Library(
    "usearch", write_usearch, (partial(open_usearch, view=False), partial(open_usearch, view=True))
)
HNSWLIB = Library("hnswlib", write_hnswlib, (open_hnswlib,))
FAISS = Library("faiss", write_faiss, (open_faiss,))
LIBRARIES = {library.name: library for library in (USEARCH, HNSWLIB, FAISS)}
