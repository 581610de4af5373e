"""Chroma: a folder, a server, or a live collection.

A query cannot set `ef_search`, but the graph's search is at least as wide as the list that is asked
for. So a higher effort is `n_results`, with the list cut to k, which needs no write. A lower one
needs a new `ef_search` and a restart, which only the private copy of a folder can have.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import chromadb
import numpy as np

from ..workers.engine import Array, Data, Estimate, Job, Plan, Searcher
from ..workers.errors import RefusedError, plain
from ..workers.settings import (
    EF,
    EF_CONSTRUCTION,
    GRAPH_AXES,
    GRAPH_BUILDS,
    M,
    Range,
    Setting,
    ef_sweep,
)
from .chroma_client import (
    Name,
    folder_client,
    full_name,
    open_collection,
    restarted_with,
    segment_settings,
)
from .chroma_filter import Translator
from .chroma_graph import (
    USUAL_EF,
    code_to_set_ef,
    ef_in_effect,
    metric_in_effect,
    notices_of,
    shown_graph,
    stated_graph,
)
from .conditions import Condition
from .payloads import text_in
from .store import NO_RESULTS, ChoiceError, Description, Id, Location, Rows, Store

# Values and ids pass as Python objects, so these bound the memory.
PAGE_VALUES, PAGE_ROWS, MAX_RESULTS = 2**19, 4096, 2**19
FIRST_ROWS = 100


def refuse_choices(where: Location) -> None:
    for flag, given, only in (
        ("--column", where.column, ("embedding", "embeddings")),
        ("--id-column", where.id_column, ("id", "ids")),
        ("--index-name", where.index_name, ()),
    ):
        if given and given not in only:
            raise ChoiceError(f"a collection has one index, vector and id; leave out {flag}")


def pages_of(keys: Array) -> Iterator[tuple[slice, list[str]]]:
    for start in range(0, len(keys), PAGE_ROWS):
        page = slice(start, start + PAGE_ROWS)
        yield page, list(map(str, keys[page].tolist()))


class Chroma(Store):
    name, library, version = "chroma", "chromadb", chromadb.__version__
    parameters = (M.also("max_neighbors"), EF_CONSTRUCTION, EF.also("n_results"))
    filters = confined = updates = True

    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self.collection: Any = None
        self.client: Any = None
        self.is_copy = self.can_lower_ef = False
        self.text_key: str | None = None  # of the metadata, in place of the documents
        self.least_ef, self.usual_ef, self.ef = 1, USUAL_EF, USUAL_EF
        self.translator = Translator(self.metadata)

    @property
    def is_pinned(self) -> bool:
        return self.is_copy

    @property
    def page_rows(self) -> int:
        return max(1, min(PAGE_ROWS, PAGE_VALUES // self.data.dim))

    def attach(self, where: Location) -> Description:
        self.is_copy = not where.is_server
        self.client, collection = open_collection(where)
        return self.attach_live(collection, where)

    def attach_live(self, handle: Any, where: Location) -> Description:
        if not isinstance(handle, chromadb.Collection):
            raise ChoiceError(f"give a Chroma collection, not a {type(handle).__name__}")
        refuse_choices(where)
        self.collection = handle
        shown = shown_graph(handle)
        # Metadata can be overwritten, which changes no search.
        old_keys = segment_settings(self.client, handle) if self.is_copy else handle.metadata
        stated = stated_graph(shown, old_keys or {})
        first = self.get(limit=FIRST_ROWS, include=["embeddings", "documents", "metadatas"])
        if not first["ids"]:
            raise RefusedError(f"the collection {handle.name} is empty")
        rows, configured = np.asarray(first["embeddings"]), stated["ef_search"]
        metric = metric_in_effect(handle, stated["space"], rows)
        is_as_stated = self.is_copy and metric == stated["space"]  # a copy has just been loaded
        ef = configured if is_as_stated else ef_in_effect(handle, configured, rows)
        graph = stated | {"space": metric, "ef_search": ef}
        self.least_ef = self.usual_ef = ef
        # A new ef_search is stored with all that is shown. Clients before 1.5 cannot be closed.
        self.can_lower_ef = self.is_copy and graph == shown and hasattr(self.client, "close")
        count = handle.count()
        return Description(
            table=full_name(handle),
            dim=rows.shape[1],
            metric=metric,
            kind="HNSW",
            stored_type="f32",
            build={"M": graph["max_neighbors"], "ef_construction": graph["ef_construction"]},
            search={"ef": ef},
            sweep=lambda k: ef_sweep(k if self.can_lower_ef else max(k, ef), ef // 4, count),
            apply={"ef": code_to_set_ef(shown, graph)},
            unindexed_rows=0,  # a write goes into the graph before it returns
            has_texts=self.choose_texts(where.text_column, first),
            is_copy=self.is_copy,
            notices=notices_of(handle, graph, configured),
        )

    def choose_texts(self, column: str | None, first: Mapping[str, Any]) -> bool:
        if column in (None, "document", "documents"):
            return any(first["documents"])
        rows = filter(None, first["metadatas"])
        keys = {key for row in rows for key, value in row.items() if isinstance(value, str)}
        if column not in keys:
            known = ", ".join(["documents", *sorted(keys)])
            raise ChoiceError(f"it has no texts in '{column}'; give --text-column with: {known}")
        self.text_key = column
        return True

    def get(self, ids: Sequence[Id] | None = None, **options: Any) -> Any:
        try:
            return self.collection.get(ids, **options)
        except chromadb.errors.InternalError as error:
            raise RefusedError(
                f"Chroma cannot read its own rows ({plain(error)}); "
                "the files of its graph may be missing or damaged"
            ) from None

    def pages(self, *include: str, ids: Sequence[Id] | None = None) -> Iterator[Any]:
        """By id, since an offset costs as much as its rows, and skips one after each deletion."""
        ids = self.get(include=[])["ids"] if ids is None else ids
        for start in range(0, len(ids), self.page_rows):
            yield self.get(ids[start : start + self.page_rows], include=list(include))

    def metadata(self) -> Iterator[Mapping[str, Any]]:
        return (row or {} for page in self.pages("metadatas") for row in page["metadatas"])

    def scan(self, with_attributes: bool) -> Iterator[Rows]:
        for page in self.pages("embeddings", *["metadatas"] * with_attributes):
            attributes = [row or {} for row in page["metadatas"] or ()]
            yield Rows(page["ids"], page["embeddings"], attributes)

    def texts(self, ids: Sequence[Id]) -> Sequence[str | None]:
        found = {}
        for page in self.pages("metadatas", "documents", ids=list(set(ids))):
            rows = zip(page["ids"], page["metadatas"], page["documents"], strict=True)
            for key, metadata, document in rows:
                row = {**(metadata or {}), "document": document}
                found[key] = text_in(row, self.text_key or "document")
        return [found.get(key) for key in ids]

    def builds(self) -> list[Setting]:
        return [{"M": 16, "ef_construction": 100}, *GRAPH_BUILDS[:4]]  # Chroma's own comes first

    def ranges(self) -> list[Range]:
        return [[[{}], *GRAPH_AXES]]

    def estimate(self, build: Setting) -> Estimate:
        graph = {"space": self.data.metric, "max_neighbors": build["M"]}
        graph["ef_construction"] = build["ef_construction"]
        code = f'client.create_collection("docs", configuration={{"hnsw": {json.dumps(graph)}}})'
        return Estimate(None, "float32", code)

    def plan(self, build: Setting, k: int) -> Plan:
        usual = {"ef": max(USUAL_EF, k)}
        return Plan(self.builds()[0] | build, usual, [ef_sweep(k, k, self.data.rows)])

    def prepare(self, build: Setting, job: Job) -> None:
        graph = {
            "space": self.data.metric,
            "max_neighbors": build["M"],
            "ef_construction": build["ef_construction"],
            "ef_search": self.least_ef,
            "num_threads": job.threads,
        }
        name = Name(chromadb.DEFAULT_TENANT, chromadb.DEFAULT_DATABASE, "annvil")
        self.collection = folder_client(job.scratch / self.name, name).create_collection(
            name.collection, configuration={"hnsw": graph}, embedding_function=None
        )

    def build(self, build: Setting, corpus: Array, job: Job) -> None:
        self.insert(job.keys, corpus, job.threads)

    def insert(self, keys: Array, vectors: Array, threads: int) -> None:
        for page, ids in pages_of(keys):
            self.collection.add(ids, vectors[page])

    def remove(self, keys: Array, threads: int) -> None:
        for _, ids in pages_of(keys):
            self.collection.delete(ids)

    def replace(self, keys: Array, vectors: Array, threads: int) -> None:
        for page, ids in pages_of(keys):
            self.collection.update(ids, vectors[page])

    def index_bytes(self, scratch: Path) -> int:
        files = (path for path in (scratch / self.name).rglob("*") if path.is_file())
        return sum(path.stat().st_size for path in files)

    def effective(self, search: Setting, k: int) -> Setting:
        least = max(k, self.least_ef)
        return {"ef": least} if search.get("ef", self.usual_ef) < least else {}

    def searcher(self, search: Setting, queries: Array, k: int, threads: int) -> Searcher:
        self.ef = search.get("ef", self.usual_ef)
        ef_search = min(max(self.ef, k), self.usual_ef)
        if self.can_lower_ef and ef_search != self.least_ef:
            self.client, self.collection = restarted_with(self.client, self.collection, ef_search)
            self.least_ef = ef_search
            self.collection.query(queries[:1], n_results=1, include=[])  # loads the graph, untimed
        return self.calls(k)

    def filtered(self, k: int, threads: int, condition: Condition) -> Searcher:
        if isinstance(where := self.translator.where(condition), bool):
            return self.calls(k) if where else NO_RESULTS
        return self.calls(k, where=where)

    def restricted(self, k: int, threads: int, allowed: Array) -> Searcher:
        return self.calls(k, ids=list(map(str, allowed.tolist()))) if len(allowed) else NO_RESULTS

    def calls(self, k: int, **only: Any) -> Searcher:
        wanted = max(k, self.ef) if self.ef > self.least_ef else k
        query, step = self.collection.query, max(1, MAX_RESULTS // wanted)

        def many(batch: Array) -> list[list[str]]:
            replies = (
                query(batch[start : start + step], n_results=wanted, include=[], **only)
                for start in range(0, len(batch), step)
            )
            return [found[:k] for reply in replies for found in reply["ids"]]

        return Searcher(many, many)
