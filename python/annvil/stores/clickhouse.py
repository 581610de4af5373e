"""ClickHouse, through chDB: a folder, or a live session."""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import chdb
import chdb.session
import numpy as np
import pyarrow as pa

from ..workers.engine import Array, Data, Estimate, Job, Plan, Searcher
from ..workers.errors import RefusedError
from ..workers.settings import (
    EF,
    EF_CONSTRUCTION,
    GRAPH_AXES,
    GRAPH_BUILDS,
    RERANK,
    M,
    Parameter,
    Range,
    Setting,
    ef_sweep,
)
from . import tables
from .clickhouse_folder import VECTOR_TYPE, Table, copy_table, tables_in, why_unsafe
from .conditions import Condition
from .store import ChoiceError, Description, Id, Location, Rows, Store, the_one

FUNCTIONS = {"l2": "L2Distance", "cosine": "cosineDistance", "ip": "dotProduct"}
METRICS = {function: metric for metric, function in FUNCTIONS.items()}
USUAL_BUILD: Setting = {"dtype": "bf16", "M": 32, "ef_construction": 128}
USUAL_EF = 256
BUILD_RERANKS = (10, 3, 1)
PLACE = "concat(_part, ':', toString(_part_offset))"
EF_SETTING = "hnsw_candidate_list_size_for_search"
STRATEGY_SETTING = "vector_search_filter_strategy"
RESCORING_SETTING = "vector_search_with_rescoring"
FACTOR_SETTING = "vector_search_index_fetch_multiplier"
LIMIT_SETTING = "max_limit_for_vector_search_queries"
APPLY = {
    "ef": (f"{EF_SETTING} = ", ""),
    "rerank": (f"{RESCORING_SETTING} = 1, {FACTOR_SETTING} = ", ""),
}
OUTPUT_SETTINGS = "output_format_json_quote_64bit_integers = 0"
ARROW_SETTINGS = (
    "output_format_arrow_compression_method = 'none', output_format_arrow_string_as_string = 1, "
    "output_format_arrow_low_cardinality_as_dictionary = 0"
)
PACKED_LISTING_BYTES = 1 << 16
# Each family of types, with its kind and what makes a value of it plain.
KINDS: list[tuple[str, tables.Kind, str]] = [
    (r"U?Int(8|16|32|64)", "integer", "{}"),
    (r"Float32", "float32", "{}"),
    (r"Float64", "real", "{}"),
    (r"Decimal.*", "real", "toFloat64({})"),
    (r"String", "text", "{}"),
    (r"FixedString.*|Enum.*|UUID|IPv[46]", "text", "toString({})"),
    (r"Bool", "boolean", "{}"),
    (r"Date(32)?", "time", "toDate32({})"),
    (r"DateTime.*", "time", "toDateTime64({}, 6, 'UTC')"),
]


def quoted(text: str, mark: str = "'") -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def quoted_name(name: str) -> str:
    return quoted(name, "`")


SQL = tables.Dialect(quoted_name, quoted, lambda moment: f"toDateTime64('{moment}', 6, 'UTC')")


class Index(NamedTuple):
    name: str
    column: str
    metric: str
    dim: int
    build: Setting


def read_index(name: str, expression: str, full_type: str) -> Index:
    """As in vector_similarity('hnsw', 'L2Distance', 128, 'bf16', 32, 128). 0 is the default."""
    _, function, dim, *rest = re.findall(r"\w+", full_type.partition("(")[2])
    given = (int(word) if word.isdigit() else word for word in rest)
    build = {key: value for key, value in zip(USUAL_BUILD, given, strict=False) if value}
    column = re.sub(r"\\(.)", r"\1", expression[1:-1]) if expression[0] == "`" else expression
    return Index(name, column, METRICS[function], int(dim), USUAL_BUILD | build)


def chosen_table(found: list[Table], wanted: str | None) -> Table:
    """A table goes by DATABASE.NAME, or by its name alone where that is enough."""
    by_name = {f"{table.database}.{table.name}": table for table in found}
    if wanted is None:
        with_vectors = [name for name, t in by_name.items() if VECTOR_TYPE.search(t.definition)]
        usable = [name for name in with_vectors if not why_unsafe(by_name[name].definition)]
        name = the_one("table of vectors", "--table", None, usable or with_vectors)
    elif wanted not in by_name and (same := [n for n, t in by_name.items() if t.name == wanted]):
        name = the_one(f"table '{wanted}'", "--table", None, same)
    else:
        name = the_one("table", "--table", wanted, list(by_name))
    if cause := why_unsafe(by_name[name].definition):
        raise RefusedError(f"table {name} {cause}")
    return by_name[name]


def has_index(part: Path, index: str) -> bool:
    """No system table says so. Small files are packed into one, which starts with their names."""
    names = [path.name for path in part.iterdir()]
    if (packed := part / "skp_idx.packed").exists():
        with packed.open("rb") as file:
            listing = file.read(PACKED_LISTING_BYTES)
        names += [n.decode(errors="replace") for n in re.findall(rb"skp_idx_.*?\.idx", listing)]
    return any(unquote(name).endswith(f"skp_idx_{index}.idx") for name in names)


def row_binary(corpus: Array) -> Iterator[bytes]:
    """Each row is its number, its length in LEB128, and its values."""
    rows, dim = corpus.shape
    groups = [dim >> shift & 127 for shift in range(0, dim.bit_length(), 7)]
    length = [group | 128 for group in groups[:-1]] + groups[-1:]
    layout = [("id", "<i8"), ("length", "u1", (len(length),)), ("vector", "<f4", (dim,))]
    for start in range(0, rows, step := tables.batch_rows(dim)):
        batch = np.empty(min(step, rows - start), layout)
        batch["id"], batch["length"] = np.arange(start, start + len(batch)), length
        batch["vector"] = corpus[start : start + step]
        yield batch.tobytes()


class ClickHouse(Store):
    name, library, version = "clickhouse", "chdb", chdb.engine_version
    parameters = (
        Parameter("dtype", "build", ("quantization",), choices=("bf16", "f32", "f16", "i8", "b1")),
        M.also("hnsw_max_connections_per_layer"),
        EF_CONSTRUCTION.also("hnsw_candidate_list_size_for_construction"),
        EF.also(EF_SETTING),
        RERANK.also(FACTOR_SETTING).up_to(1000),
        Parameter("prefilter", "search", choices=(False, True)),
    )
    batches, confined, raises_ef_to_k = False, True, True

    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self.session: Any = None
        self.is_own_session = False
        self.one_at_a_time = threading.Lock()
        self.table, self.vectors, self.key = "annvil", "vector", "id"  # all as SQL
        self.columns: dict[str, tables.Kind] = {}
        self.plain: dict[str, str] = {}  # the SQL that reads each of `columns`
        self.text_column: str | None = None
        self.most_k: int | None = None  # of a query that uses the index
        self.fixed_settings = OUTPUT_SETTINGS
        self.filters_first = False  # in a query that does not say
        self.settings = ""

    @property
    def is_pinned(self) -> bool:
        return self.is_own_session

    @property
    def other_strategy(self) -> str:
        return f"{STRATEGY_SETTING} = '{'postfilter' if self.filters_first else 'prefilter'}'"

    def open_folder(self, folder: Path) -> None:
        if "?" in str(folder):  # chDB would read options from there on
            raise RefusedError("chDB cannot open a path with a '?'; set TMPDIR to another")
        self.session, self.is_own_session = chdb.session.Session(str(folder)), True

    def close(self) -> None:
        if self.is_own_session:
            self.session.close()

    def ask(self, sql: str, settings: str = "") -> list[Any]:
        with self.one_at_a_time:
            reply = self.session.query(
                f"{sql} SETTINGS {self.fixed_settings}{settings}", "JSONCompactEachRow"
            )
        return [json.loads(line) for line in reply.bytes().splitlines()]

    def attach(self, where: Location) -> Description:
        root, folder = Path(where.address), where.scratch / "clickhouse"
        if where.is_server or not (root / "metadata").is_dir():
            raise ChoiceError("give a chDB folder, which holds `metadata`; annvil reads no server")
        table = chosen_table(tables_in(root), where.table)
        definition = copy_table(root, table, where.scratch, folder)
        self.open_folder(folder)
        self.session.query("CREATE DATABASE annvil ENGINE = Atomic")
        self.session.query(f"ATTACH TABLE annvil.copy {definition}")
        self.session.query("SYSTEM STOP MERGES")
        return self.describe(table, "annvil", "copy", where)

    def attach_live(self, handle: Any, where: Location) -> Description:
        if not isinstance(handle, chdb.session.Session):
            raise ChoiceError(f"give a chdb.session.Session, not a {type(handle).__name__}")
        self.session = handle
        # To list the tables of another kind of database would be to connect to it.
        local = "engine IN ('Atomic', 'Ordinary') OR name = 'default'"
        names = [name for (name,) in self.ask(f"SELECT name FROM system.databases WHERE {local}")]
        listed = self.ask(
            "SELECT database, name, create_table_query FROM system.tables "
            f"WHERE database IN ({', '.join(map(quoted, names))})"
        )
        table = chosen_table([Table(*row) for row in listed], where.table)
        return self.describe(table, table.database, table.name, where)

    def describe(self, table: Table, database: str, name: str, where: Location) -> Description:
        self.table = f"{quoted_name(database)}.{quoted_name(name)}"
        its = f"WHERE database = {quoted(database)} AND table = {quoted(name)}"
        stored = f"SELECT name, type FROM system.columns {its} AND default_kind != 'EPHEMERAL'"
        types = dict(self.ask(stored))
        self.take_columns(types)
        listed = self.ask(
            f"SELECT name, expr, type_full FROM system.data_skipping_indices {its} "
            "AND type = 'vector_similarity'"
        )
        tables.expect_index(where, [row[0] for row in listed])
        indexes = [read_index(*row) for row in listed if where.index_name in (None, row[0])]
        names = [column for column, kind in types.items() if VECTOR_TYPE.fullmatch(kind)]
        column = tables.vector_column(
            where, names, [i.column for i in indexes if i.column in names]
        )
        self.vectors, notices = quoted_name(column), list[str]()
        key = tables.id_column(where, self.columns, self.is_key, notices)
        if key is None and not self.is_own_session:
            raise ChoiceError("a live table's parts may merge, so name its key with id_column")
        self.key = PLACE if key is None else self.plain[key]
        self.text_column = tables.text_column(where, self.columns)
        shown = table.name if table.database == "default" else f"{table.database}.{table.name}"
        stored_type = types[column].lower().replace("float", "f")[len("array(") : -1]
        found = Description(shown, 0, where.metric or "", "no index", stored_type, {}, {}, [])
        found.notices, found.has_texts = notices, self.text_column is not None
        found.is_copy = self.is_own_session
        by_name = {index.name: index for index in indexes if index.column == column}
        if not by_name and where.index_name is None:
            return self.describe_scan(found)
        index = by_name[the_one("vector index", "--index-name", where.index_name, list(by_name))]
        if others := ",".join(quoted_name(row[0]) for row in listed if row[0] != index.name):
            self.fixed_settings += f", ignore_data_skipping_indices = {quoted(others)}"
        parts = self.ask(f"SELECT name, path, rows FROM system.parts {its} AND active")
        return self.describe_index(index, parts, found)

    def take_columns(self, types: dict[str, str]) -> None:
        for name, full_type in types.items():
            kind_name = re.sub(r"^(?:LowCardinality\()?(?:Nullable\()?", "", full_type).rstrip(")")
            for pattern, kind, plain in KINDS:
                if re.fullmatch(pattern, kind_name):
                    self.columns[name], self.plain[name] = kind, plain.format(quoted_name(name))

    def is_key(self, column: str) -> bool:
        return bool(
            self.ask(f"SELECT uniqExact({quoted_name(column)}) = count() FROM {self.table}")[0][0]
        )

    def describe_scan(self, found: Description) -> Description:
        if found.metric not in FUNCTIONS:
            raise ChoiceError(f"{found.table} has no vector index; give --metric l2, cosine or ip")
        length = f"length({self.vectors})"
        [[least, found.dim, found.unindexed_rows]] = self.ask(
            f"SELECT min({length}), max({length}), count() FROM {self.table}"
        )
        if not found.dim:
            raise RefusedError(f"{found.table} has no vectors")
        if least != found.dim:
            raise RefusedError(
                f"{found.table} has vectors of {least} and of {found.dim} dimensions, "
                "on which ClickHouse's search fails"
            )
        return found

    def describe_index(self, index: Index, parts: list[Any], found: Description) -> Description:
        names = (EF_SETTING, STRATEGY_SETTING, RESCORING_SETTING, FACTOR_SETTING, LIMIT_SETTING)
        [[ef, strategy, rescores, factor, self.most_k]] = self.ask(
            "SELECT " + ", ".join(f"getSetting('{name}')" for name in names)
        )
        found.dim, found.metric, found.kind = index.dim, index.metric, "HNSW"
        found.stored_type = index.build["dtype"]
        found.build = index.build | {"parts": len(parts)}
        self.filters_first = strategy == "prefilter"
        found.search = {"ef": ef, "prefilter": self.filters_first}
        if rescores and float(factor).is_integer():
            found.search["rerank"] = int(factor)
        found.sweep = lambda k: ef_sweep(k, 1, max(ef, sum(rows for *_, rows in parts)))
        found.apply = APPLY | {"prefilter": (f"{self.other_strategy} /* prefilter=", " */")}
        found.apply_together = ("SETTINGS ", ", ", "")
        found.prefilter = {"prefilter": True}
        bare = [quoted(name) for name, path, _ in parts if not has_index(Path(path), index.name)]
        found.unindexed_rows = 0
        if bare:
            counted = f"SELECT count() FROM {self.table} WHERE _part IN ({', '.join(bare)})"
            [[found.unindexed_rows]] = self.ask(counted)
        return found

    def scan(self, with_attributes: bool) -> Iterator[Rows]:
        names = list(self.columns) if with_attributes else []
        wanted = [self.key, f"CAST({self.vectors} AS Array(Float32))"]
        wanted += [self.plain[name] for name in names]
        listed = ", ".join(f"{sql} AS annvil_{at}" for at, sql in enumerate(wanted))
        rows = tables.batch_rows(self.data.dim)
        # One thread keeps the order, and with it the rows that a seed samples.
        settings = f"{ARROW_SETTINGS}, max_block_size = {rows}, max_threads = 1"
        query = f"SELECT {listed} FROM {self.table} SETTINGS {settings}"
        with self.session.send_query(query, "Arrow") as stream:
            for chunk in stream:
                for batch in pa.ipc.open_file(chunk.bytes()).read_all().to_batches():
                    keys, vectors, *others = batch.columns
                    attributes = dict(zip(names, others, strict=True))
                    yield tables.rows_of(keys, vectors, attributes, self.data.dim)

    def texts(self, ids: Sequence[Id]) -> Sequence[str | None]:
        if self.text_column is None:
            return super().texts(ids)
        listed = ", ".join(SQL.value(key, "text") for key in ids)
        text = f"toValidUTF8({self.plain[self.text_column]})"
        found = self.ask(
            f"SELECT {self.key}, {text} FROM {self.table} WHERE {self.key} IN ({listed})"
        )
        return list(map(dict(found).get, ids))

    def builds(self) -> list[Setting]:
        return [USUAL_BUILD, *GRAPH_BUILDS]

    def ranges(self) -> list[Range]:
        return [[[{"dtype": dtype} for dtype in ("bf16", "f32", "f16", "i8", "b1")], *GRAPH_AXES]]

    def index_clause(self, build: Setting) -> str:
        graph = f"'{build['dtype']}', {build['M']}, {build['ef_construction']}"
        kind = f"'hnsw', '{FUNCTIONS[self.data.metric]}', {self.data.dim}, {graph}"
        return f"ADD INDEX near vector TYPE vector_similarity({kind})"

    def estimate(self, build: Setting) -> Estimate:
        return Estimate(code=f"ALTER TABLE items {self.index_clause(build)}")

    def plan(self, build: Setting, k: int) -> Plan:
        build, sweep = USUAL_BUILD | build, ef_sweep(k, k, self.data.rows)
        reranks = BUILD_RERANKS if build["dtype"] in ("i8", "b1") else ()
        sweeps = [[step | {"rerank": factor} for step in sweep] for factor in reranks]
        return Plan(build, {"ef": USUAL_EF}, sweeps or [sweep])

    def prepare(self, build: Setting, job: Job) -> None:
        self.open_folder(job.scratch / "clickhouse")
        [[self.most_k]] = self.ask(f"SELECT getSetting('{LIMIT_SETTING}')")

    def build(self, build: Setting, corpus: Array, job: Job) -> None:
        """The rows are merged into one part before it gets its graph."""
        run = self.session.query
        run("CREATE TABLE annvil (id Int64, vector Array(Float32)) ENGINE MergeTree ORDER BY id")
        with self.session.send_insert("INSERT INTO annvil", "RowBinary") as inserter:
            for rows in row_binary(corpus):
                inserter.append(rows)
            inserter.finish()
        run("OPTIMIZE TABLE annvil FINAL")
        run(f"ALTER TABLE annvil {self.index_clause(build)}")
        run("ALTER TABLE annvil MATERIALIZE INDEX near SETTINGS mutations_sync = 1")

    def index_bytes(self, scratch: Path) -> int:
        """With the rows, which hold the ids and the vectors for rescoring."""
        return int(self.ask("SELECT sum(bytes_on_disk) FROM system.parts WHERE active")[0][0])

    def effective(self, search: Setting, k: int) -> Setting:
        if self.most_k is not None and k > self.most_k:
            return {"scan": True}
        return super().effective(search, k)

    def searcher(self, search: Setting, queries: Array, k: int, threads: int) -> Searcher:
        self.settings = f", {EF_SETTING} = {search['ef']}" if "ef" in search else ""
        if search.get("prefilter", self.filters_first) != self.filters_first:
            self.settings += f", {self.other_strategy}"
        if "rerank" in search:
            self.settings += f", {RESCORING_SETTING} = 1, {FACTOR_SETTING} = {search['rerank']}"
        return self.calls(k, "")

    def filtered(self, k: int, threads: int, condition: Condition) -> Searcher:
        dialect = SQL._replace(name=self.plain.__getitem__)
        return self.calls(k, f"WHERE {dialect.where(condition, self.columns)}")

    def calls(self, k: int, where: str) -> Searcher:
        function, settings = FUNCTIONS[self.data.metric], self.settings
        before = f"SELECT {self.key} FROM {self.table} {where} ORDER BY {function}({self.vectors}"
        after = f"{'DESC' if self.data.metric == 'ip' else 'ASC'} LIMIT {k}"

        def one(query: Array) -> Any:
            # Hundreds of numbers take longer to parse than to search for.
            vector = f"reinterpret(x'{query.tobytes().hex()}', 'Array(Float32)')"
            return [key for (key,) in self.ask(f"{before}, {vector}) {after}", settings)]

        return Searcher(one, None)
