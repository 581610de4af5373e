"""LanceDB: a database's folder, a table's own folder, or a live table.

Reading writes nothing, so the table is opened in place, at one version. A table may name an
embedding function, which the client would build for a query in words or for a write. Neither
happens here.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import lancedb
import lancedb.index
import numpy as np
import pyarrow as pa

from ..workers.engine import Array, Data, Estimate, Job, Plan, Searcher
from ..workers.errors import RefusedError
from ..workers.settings import (
    AUTO,
    EF,
    EF_CONSTRUCTION,
    GRAPH_AXES,
    NLIST,
    NPROBE,
    RERANK,
    Automatic,
    M,
    Parameter,
    Range,
    Setting,
    Sweep,
    ef_sweep,
    list_count,
    steps,
)
from . import tables
from .conditions import Condition
from .store import ChoiceError, Description, Id, Location, Rows, Store, the_one

ROW_ID = "_rowid"
DISTANCES = {"l2": "l2", "cosine": "cosine", "ip": "dot"}
METRICS = {distance: metric for metric, distance in DISTANCES.items()}
# The client's class for each type of index. It lists an HNSW with "Ivf" in front.
INDEXES = {
    "ivf-pq": "IvfPq",
    "ivf-flat": "IvfFlat",
    "ivf-sq": "IvfSq",
    "ivf-rq": "IvfRq",
    "hnsw-sq": "HnswSq",
    "hnsw-pq": "HnswPq",
    "hnsw-flat": "HnswFlat",
}
BUILD_NAMES = {"nlist": "num_partitions", "pq_m": "num_sub_vectors", "bits": "num_bits", "M": "m"}
BUILD_RERANKS = (50, 10, 4, 1)
ROWS_IN_A_PARTITION = 4096
# A batch is one plan with a branch for each query, and all of them hold memory at once.
QUERIES_IN_A_CALL = 64
KEYS_IN_A_DELETE = 100_000
APPLY = {
    "nprobe": (".nprobes(", ")"),
    "ef": (".ef(", ")"),
    "rerank": (".refine_factor(", ")"),
    "prefilter": (".where(..., prefilter=", ")"),
}


PARAMETERS = (
    Parameter("index", "build", choices=tuple(INDEXES)),
    NLIST.also("num_partitions"),
    Parameter("pq_m", "build", ("num_sub_vectors",)),
    Parameter("bits", "build", ("num_bits",), most=9),
    M.also("m"),
    EF_CONSTRUCTION,
    Automatic(**vars(EF)),
    Automatic(**vars(NPROBE.also("nprobes"))),
    RERANK.also("refine_factor"),
    Parameter("prefilter", "search", choices=(False, True)),
)


def parameters_for(index: str | None) -> list[Parameter]:
    """Those of a type of index. LanceDB would ignore the others."""
    names = {"prefilter"} | ({"index", "nlist", "nprobe", "rerank"} if index else set())
    structure, _, codes = (index or "").partition("-")
    names |= {"M", "ef_construction", "ef"} if structure == "hnsw" else set()
    names |= {"pq": {"pq_m", "bits"}, "rq": {"bits"}}.get(codes, set())
    return [parameter for parameter in PARAMETERS if parameter.name in names]


def usual_search(index: str | None) -> Setting:
    return {p.name: AUTO for p in parameters_for(index) if isinstance(p, Automatic)}


def effort_sweep(index: str, nlist: int, k: int, rows: int) -> Sweep:
    if index.startswith("hnsw"):
        return ef_sweep(k, k, rows)
    return [{"nprobe": nprobe} for nprobe in steps(1, nlist)]


def quoted_name(path: str) -> str:
    """No column's own name has a dot, which leads into a struct."""
    return ".".join(f"`{name}`" for name in path.split("."))


def selected(path: str) -> str:
    """Also the column's name in the answer. A write-ahead log is read by bare names alone."""
    return path if path.isidentifier() else quoted_name(path)


SQL = tables.Dialect(
    quoted_name,
    lambda text: "'" + text.replace("'", "''") + "'",
    lambda moment: f"timestamp '{moment}'",
)


def is_vector(kind: Any) -> bool:
    return bool(pa.types.is_fixed_size_list(kind) and pa.types.is_floating(kind.value_type))


def kind_of(kind: Any) -> tables.Kind | None:
    types = pa.types
    if types.is_dictionary(kind):
        return kind_of(kind.value_type)
    if types.is_integer(kind):
        return "integer"
    if types.is_floating(kind) or types.is_decimal(kind):
        return "float32" if types.is_float32(kind) else "real"
    if types.is_string(kind) or types.is_large_string(kind):
        return "text"
    if types.is_date(kind) or types.is_timestamp(kind):
        return "time"
    return "boolean" if types.is_boolean(kind) else None


def leaves(fields: Any, parent: str = "") -> Iterator[tuple[str, Any]]:
    """Each column's path and type. LanceDB itself cannot read a name with a backtick."""
    for field in fields:
        if "`" in field.name or "." in field.name:
            continue
        if pa.types.is_struct(field.type):
            yield from leaves(field.type, f"{parent}{field.name}.")
        else:
            yield parent + field.name, field.type


def embedded_columns(schema: Any, vectors: str) -> list[str]:
    """The source of the vectors, by the table's own note of its embedding function."""
    try:
        functions = json.loads((schema.metadata or {}).get(b"embedding_functions", "[]"))
        return [f["source_column"] for f in functions if f["vector_column"] == vectors]
    except (ValueError, TypeError, KeyError):
        return []


def index_type(listed: Any) -> str | None:
    name = listed.index_type.replace("IvfHnsw", "Hnsw")
    return next((index for index, known in INDEXES.items() if known == name), None)


def table_folder(where: Location) -> tuple[str, Path]:
    folder = Path(where.address)
    if where.is_server or not folder.is_dir():
        raise ChoiceError("give the folder of a LanceDB database or table, on this machine")
    is_table = (folder / "_versions").is_dir()
    found = [folder.resolve()] if is_table else [p.parent for p in folder.glob("*.lance/_versions")]
    by_name = {path.name.removesuffix(".lance"): path for path in found}
    name = the_one("table", "--table", where.table, list(by_name))
    return name, by_name[name].resolve()


class LanceDB(Store):
    name, library, version = "lancedb", "lancedb", lancedb.__version__
    parameters: Sequence[Parameter] = PARAMETERS
    confined = updates = True

    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self.table: Any = None
        self.vectors, self.key = "vector", "id"
        self.distance = DISTANCES.get(data.metric)
        self.columns: tables.Columns = {}
        self.text_column: str | None = None
        self.setting: Setting = {}

    @property
    def is_pinned(self) -> bool:
        """Rows that wait in a write-ahead log belong to no version."""
        return self.table.get_rte_spec() is None

    def attach(self, where: Location) -> Description:
        name, folder = table_folder(where)
        # The client opens a table only under a name that it would have given it.
        link = where.scratch / "lancedb" / "table.lance"
        link.parent.mkdir(parents=True)
        link.symlink_to(folder)
        table = lancedb.connect(link.parent).open_table("table")
        return replace(self.attach_live(table, where), table=name)

    def attach_live(self, handle: Any, where: Location) -> Description:
        if not isinstance(handle, lancedb.table.LanceTable):
            given = type(handle).__name__
            raise ChoiceError(f"give a table from lancedb.connect(...).open_table, not a {given}")
        self.table = handle
        if self.is_pinned:  # on a handle of our own
            self.table = handle.branches.checkout(handle.current_branch() or "main", handle.version)
        schema = self.table.schema
        types = dict(leaves(schema))
        self.columns = {name: kind for name in types if (kind := kind_of(types[name]))}
        names = [name for name in types if is_vector(types[name])]
        if not names:
            raise RefusedError("it has no column of fixed-size lists of floats")
        indexes = [
            (column, index)
            for index in self.table.list_indices()
            if (column := index.columns[0].replace("`", "")) in names
        ]
        tables.expect_index(where, [index.name for _, index in indexes])
        indexes = [pair for pair in indexes if where.index_name in (None, pair[1].name)]
        self.vectors = tables.vector_column(where, names, [column for column, _ in indexes])
        dim, notices = types[self.vectors].list_size, list[str]()
        self.key = tables.id_column(where, self.columns, self.is_key, notices) or ROW_ID
        self.text_column = tables.text_column(
            where, self.columns, embedded_columns(schema, self.vectors)
        )
        stored_type = f"f{types[self.vectors].value_type.bit_width}"
        found = Description(handle.name, dim, "l2", "no index", stored_type, {}, {}, [])
        found.notices, found.has_texts = notices, self.text_column is not None
        found.ids_may_change = self.key == ROW_ID
        own = [index for column, index in indexes if column == self.vectors]
        index = self.searched_index(own, where)
        if index is None:
            # An index that had too few rows to train on has only its metric.
            usual = self.table.index_stats(own[0].name).distance_type if own else "l2"
            self.distance = DISTANCES.get(where.metric) if where.metric else usual
            self.parameters = parameters_for(None)
            found.unindexed_rows = self.table.count_rows(self.has_vector)
        else:
            self.describe_index(index, found)
        if self.distance not in METRICS:
            raise RefusedError("annvil measures LanceDB under l2, cosine or ip")
        found.metric = METRICS[self.distance]
        found.prefilter = {"prefilter": True}
        found.search |= found.prefilter
        found.apply = {p.name: APPLY[p.name] for p in self.parameters if p.name in APPLY}
        return found

    def is_key(self, column: str) -> bool:
        values = self.rows([column]).to_arrow()[0]
        return not values.null_count and len(values.unique()) == len(values)

    def searched_index(self, indexes: list[Any], where: Location) -> Any:
        """A query cannot name its index. It gets the first that has its metric."""
        by_name = {index.name: index for index in indexes}
        if where.index_name is not None:
            the_one("index on this column", "--index-name", where.index_name, list(by_name))
        if not any(index.num_indexed_rows for index in indexes):
            return None
        distances = [self.table.index_stats(name).distance_type for name in by_name]
        self.distance = DISTANCES.get(where.metric or "")
        if self.distance not in distances:
            self.distance = distances[0] if where.index_name else None
        plan = self.probe().explain_plan()
        used = next((name for name in by_name if f"ANNSubIndex: name={name}, " in plan), None)
        if used is None:
            raise RefusedError(f"LanceDB does not search with the index '{indexes[0].name}'")
        return by_name[used]

    def probe(self) -> Any:
        kind = dict(leaves(self.table.schema))[self.vectors]
        return self.query(np.ones(kind.list_size, np.float32), 1)

    def partitions(self) -> int:
        """Of all segments. Only a search counts them, and its "1.02 K" is rounded up."""
        plan = self.probe().nprobes(NPROBE.most).analyze_plan()
        counted = re.search(r"partitions_ranked=([\d.]+)( K)?", plan)
        if counted is None:
            raise RefusedError("LanceDB does not say how many partitions the index has")
        return round(float(counted[1]) * 1000 + 5) if counted[2] else int(counted[1])

    def describe_index(self, listed: Any, found: Description) -> None:
        index, stats = index_type(listed), self.table.index_stats(listed.name)
        if index is None:
            raise RefusedError(f"annvil does not know LanceDB's index type {listed.index_type}")
        self.distance, self.parameters = stats.distance_type, parameters_for(index)
        details = listed.index_details or {}
        graph, codes = details.get("hnsw", {}), details.get("compression", {})
        partitions = self.partitions()
        nlist = max(1, partitions // (stats.num_indices or 1))
        build = {
            "nlist": nlist if partitions < 1000 else None,
            "M": graph.get("max_connections"),
            "ef_construction": graph.get("construction_ef"),
            "pq_m": codes.get("num_sub_vectors"),
            "bits": codes.get("num_bits"),
        }
        own = {parameter.name for parameter in self.parameters}
        found.build = {"index": index} | {k: v for k, v in build.items() if v and k in own}
        found.kind = stats.index_type.replace("_", "-").replace("FLAT", "flat")
        if not index.endswith("flat"):
            size = "x".join(str(build[name]) for name in ("pq_m", "bits") if build[name])
            found.stored_type = index.partition("-")[2] + size
        found.search = usual_search(index)
        found.sweep = lambda k: effort_sweep(index, nlist, k, stats.num_indexed_rows)
        found.unindexed_rows = stats.num_unindexed_rows

    @property
    def has_vector(self) -> str:
        return f"{quoted_name(self.vectors)} IS NOT NULL"

    def rows(self, columns: Sequence[str]) -> Any:
        """The answer has each of them once, in that order."""
        return self.table.search().select(list(map(selected, dict.fromkeys(columns)))).limit(None)

    def scan(self, with_attributes: bool) -> Iterator[Rows]:
        names = list(self.columns) if with_attributes else []
        wanted = list(dict.fromkeys([self.key, self.vectors, *names]))
        for batch in self.rows(wanted).to_batches(tables.batch_rows(self.data.dim)):
            if batch[1].null_count:
                batch = batch.filter(batch[1].is_valid())
            attributes = {name: batch[wanted.index(name)] for name in names}
            yield tables.rows_of(batch[0], batch[1], attributes, self.data.dim)

    def texts(self, ids: Sequence[Id]) -> Sequence[str | None]:
        if self.text_column is None:
            return super().texts(ids)
        listed = ", ".join(SQL.value(key, "text") for key in ids)
        query = self.rows([self.key, self.text_column])
        found = query.where(f"{quoted_name(self.key)} IN ({listed})").to_arrow().columns
        return list(
            map(dict(zip(found[0].to_pylist(), found[-1].to_pylist(), strict=True)).get, ids)
        )

    def builds(self) -> list[Setting]:
        return [{"index": index} for index in INDEXES]

    def parameters_of(self, build: Setting) -> Sequence[Parameter]:
        return parameters_for(build["index"])

    def ranges(self) -> list[Range]:
        lists, graphs = (
            [{"index": index} for index in INDEXES if index.startswith(kind)]
            for kind in ("ivf", "hnsw")
        )
        counts = [{"nlist": list_count(self.data.rows, factor)} for factor in (1, 0.25, 4)]
        return [[lists, counts], [graphs, *GRAPH_AXES]]

    def estimate(self, build: Setting) -> Estimate:
        options = "".join(
            f", {BUILD_NAMES.get(name, name)}={value}"
            for name, value in build.items()
            if name != "index"
        )
        config = f'{INDEXES[build["index"]]}("{DISTANCES[self.data.metric]}"{options})'
        return Estimate(code=f'table.create_index("vector", config=lancedb.index.{config})')

    def plan(self, build: Setting, k: int) -> Plan:
        """What the build leaves out, LanceDB chooses."""
        of_graph = "M" in build or "ef_construction" in build
        build = {"index": "hnsw-sq" if of_graph else "ivf-pq"} | build
        index, rows = build["index"], self.data.rows
        if unknown := set(build) - {p.name for p in self.parameters_of(build)}:
            raise RefusedError(f"{index} has no parameter {min(unknown)}")
        if index.startswith("ivf"):
            build.setdefault("nlist", max(1, rows // ROWS_IN_A_PARTITION))
        reranks: list[Setting] = [{"rerank": factor} for factor in BUILD_RERANKS]
        sweeps = [
            [
                step | rerank
                for step in effort_sweep(
                    index, build.get("nlist", 1), k * rerank.get("rerank", 1), rows
                )
            ]
            for rerank in ([{}] if index.endswith("flat") else reranks)
        ]
        return Plan(build, usual_search(index), sweeps)

    def arrow_table(self, keys: Array, vectors: Array) -> Any:
        lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), self.data.dim)
        return pa.table({self.key: keys, self.vectors: lists})

    def build(self, build: Setting, corpus: Array, job: Job) -> None:
        rows = self.arrow_table(job.keys, corpus)
        self.table = lancedb.connect(job.scratch / "lancedb").create_table("annvil", rows)
        options = {BUILD_NAMES.get(name, name): value for name, value in build.items()}
        kind = getattr(lancedb.index, INDEXES[options.pop("index")])
        self.table.create_index(self.vectors, config=kind(self.distance, **options))

    def insert(self, keys: Array, vectors: Array, threads: int) -> None:
        """LanceDB scans new rows until the application calls `optimize`, which this does not."""
        self.table.add(self.arrow_table(keys, vectors))

    def remove(self, keys: Array, threads: int) -> None:
        for start in range(0, len(keys), KEYS_IN_A_DELETE):
            listed = ", ".join(map(str, keys[start : start + KEYS_IN_A_DELETE].tolist()))
            self.table.delete(f"{self.key} IN ({listed})")

    def index_bytes(self, scratch: Path) -> int:
        """With the rows, which hold the ids and the vectors for re-ranking."""
        return sum(p.stat().st_size for p in (scratch / "lancedb").rglob("*") if p.is_file())

    def query(self, vectors: Array, k: int) -> Any:
        query = self.table.search(vectors, self.vectors, query_type="vector").limit(k)
        if self.distance:
            query = query.distance_type(self.distance)
        if self.key == ROW_ID:
            return query.select(["_distance"]).with_row_id(True)
        return query.select([selected(self.key), "_distance"])

    def effective(self, search: Setting, k: int) -> Setting:
        """LanceDB refuses an ef below the number of candidates."""
        least, ef = k * search.get("rerank", 1), search.get("ef", AUTO)
        return {"ef": least} if ef != AUTO and ef < least else {}

    def searcher(self, search: Setting, queries: Array, k: int, threads: int) -> Searcher:
        self.setting = search | self.effective(search, k)
        return self.calls(k, None)

    def filtered(self, k: int, threads: int, condition: Condition) -> Searcher:
        return self.calls(k, SQL.where(condition, self.columns))

    def calls(self, k: int, where: str | None) -> Searcher:
        given = {name: value for name, value in self.setting.items() if value != AUTO}
        key = selected(self.key)

        def search(vectors: Array) -> Any:
            query = self.query(vectors, k)
            if "nprobe" in given:
                query = query.nprobes(given["nprobe"])
            if "ef" in given:
                query = query.ef(given["ef"])
            if "rerank" in given:
                query = query.refine_factor(given["rerank"])
            if where:
                query = query.where(where, prefilter=given.get("prefilter", True))
            return query.to_arrow()

        def one(query: Array) -> Any:
            return search(query[0])[key].to_pylist()

        def many(batch: Array) -> Any:
            answers: list[list[Id]] = [[] for _ in batch]
            for start in range(0, len(batch), QUERIES_IN_A_CALL):
                part = batch[start : start + QUERIES_IN_A_CALL]
                if len(part) == 1:  # its answer would have no query_index
                    answers[start] = one(part)
                    continue
                found = search(part).select(["query_index", key]).to_pydict()
                for at, row in zip(found["query_index"], found[key], strict=True):
                    answers[start + at].append(row)
            return answers

        return Searcher(one, many)
