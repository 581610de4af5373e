"""annvil's own indexes, and other libraries' files, to search."""

import os
import weakref
from ctypes import byref, c_uint64, c_void_p
from pathlib import Path

from . import _library as c
from ._call import Call, Data, PathLike, ProgressCallback, metric_number, options, setting_texts
from ._library import lib
from .exact import Neighbours


class Index:
    """A saved index, mapped read-only. Any number of threads may search it."""

    def __init__(self, path: PathLike, metric: str | None = None) -> None:
        self.path, self._handle = Path(path).absolute(), c_void_p()
        chosen = options(c.IndexOptions, metric=metric_number(metric))
        Call().run(lib.annvil_index_open, [os.fsencode(path), byref(chosen)], byref(self._handle))
        weakref.finalize(self, lib.annvil_index_close, self._handle)

    def search(
        self, queries: Data, k: int, *, threads: int | None = None, **settings: int
    ) -> Neighbours:
        """The ids are the index's keys: for annvil's own, row numbers."""
        with Call(threads) as call:
            found, asked = c_void_p(), call.open_vectors("queries", queries, queries=True)
            chosen = options(c.SearchOptions, k=k, settings=setting_texts(settings))
            call.run(lib.annvil_search, [self._handle, asked, byref(chosen)], byref(found))
        return Neighbours(found)

    def id_of(self, key: int) -> str | None:
        """The id that this row had in the corpus, if it had one."""
        text = lib.annvil_index_id(self._handle, c_uint64(key))
        return None if text is None else os.fsdecode(text)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"annvil.Index({str(self.path)!r})"


def build(
    engine: str,
    corpus: Data,
    path: PathLike,
    metric: str | None = None,
    *,
    seed: int = 0,
    codes_only: bool = False,
    column: str | None = None,
    id_column: str | None = None,
    threads: int | None = None,
    progress: bool | ProgressCallback | None = None,
    **settings: int,
) -> Index:
    """Builds and saves hnsw, ivfpq, lsh or flat, with parameters such as M=32."""
    with Call(threads, progress, [path]) as call:
        rows = call.open_vectors("corpus", corpus, column=column, id_column=id_column)
        chosen = options(
            c.BuildOptions,
            metric=metric_number(metric) or lib.annvil_vectors_metric(rows),
            engine=engine,
            settings=setting_texts(settings),
            seed=seed,
            codes_only=codes_only,
        )
        call.run(lib.annvil_build, [rows, os.fsencode(path), byref(chosen)], None)
    return Index(path, metric)
