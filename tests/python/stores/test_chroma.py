"""Chroma's own traps, its server, and the errors that a user can meet."""

import contextlib
import http.server
import os
import pickle
import shutil
import sqlite3
import sys
import threading
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import chroma_support
import chromadb
import numpy as np
import pytest
from server_support import PASSWORD, free_port, running
from servers import Server
from support import annvil, distances, record, refused, vectors

ROWS, K = 1200, 10  # above the 1,000 rows at which Chroma first saves its graph
CORPUS, QUERIES = vectors(ROWS), vectors(50, seed=1)
SCALED = CORPUS * np.linspace(0.5, 2, ROWS, dtype=np.float32)[:, None]
IDS = [f"doc-{row}" for row in range(ROWS)]
ATTRIBUTES = [
    {
        "year": None if row % 7 == 0 else row % 6 - 2,
        "score": None if row % 5 == 0 else (row % 9 - 4) / 2,
        "lang": [None, "de", "en", "fr"][row % 4],
        "kind": "ab"[row % 2],
        "live": [None, True, False][row % 3],
    }
    for row in range(ROWS)
]
DEFAULT = ["--queries", "queries.npy", "-k", K]


class ChromaServer(Server):
    def answers(self):
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{self.url}/api/v2/heartbeat"):
            return True
        return False

    def start(self):
        self.url = f"http://127.0.0.1:{self.port}"
        program = Path(sys.executable).with_name("chroma")
        flags = ["--path", self.folder / "data", "--host", "127.0.0.1", "--port", self.port]
        quiet = os.environ | {"ANONYMIZED_TELEMETRY": "False"}
        self.spawn(program, "run", *flags, identity={"env": quiet})

    def client(self, **place):
        settings = chromadb.Settings(anonymized_telemetry=False)
        return chromadb.HttpClient("127.0.0.1", self.port, settings=settings, **place)


@pytest.fixture(scope="module", autouse=True)
def _with_no_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CHROMA")]:
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True)
def _with_queries(_in_an_empty_folder):
    np.save("queries.npy", QUERIES)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chroma")
    chroma_support.make(folder, IDS, CORPUS, "l2", ATTRIBUTES, [f"about {key}" for key in IDS])
    return folder


@pytest.fixture(scope="module")
def server():
    with running(ChromaServer()) as server:
        chroma_support.fill(server.client(), IDS, CORPUS, "l2")
        yield server


@contextlib.contextmanager
def gateway(upstream, token=None, before=lambda path: None):
    """What stands before a server in production, since Chroma's own checks no token."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle_one(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            seen.append((self.command, self.path))
            status, answer = 401, b"{}"
            if token is None or self.headers.get("Authorization") == f"Bearer {token}":
                before(self.path)
                headers = {"Content-Type": "application/json"}
                request = urllib.request.Request(
                    upstream + self.path, body, headers, method=self.command
                )
                with urllib.request.urlopen(request) as reply:
                    status, answer = reply.status, reply.read()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_POST = do_PUT = do_DELETE = handle_one

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,)).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{listener.server_port}", seen=seen)
        finally:
            listener.shutdown()


def recall_of(collection, wanted=K):
    found = collection.query(QUERIES, n_results=wanted, include=[])["ids"]
    best = np.argsort(distances(CORPUS, QUERIES, "l2"))[:, :K]
    pairs = zip(found, best, strict=True)
    return np.mean([len(set(keys[:K]) & {IDS[row] for row in rows}) / K for keys, rows in pairs])


def by_ef(result):
    return {point["search"]["ef"]: point for point in result["points"]}


def test_a_server_is_recognised_and_only_read(server):
    collection = server.client().get_collection("docs", embedding_function=None)
    with gateway(server.url) as front:
        points = by_ef(record("audit", front.url, *DEFAULT, "--set", "ef=5,20,80"))
    assert points[20]["recall"] == pytest.approx(recall_of(collection))
    assert points[80]["recall"] == pytest.approx(recall_of(collection, 80))
    assert points[20]["recall"] < points[80]["recall"]
    assert points[5]["effective"]["ef"] == 20
    assert {path.rpartition("/")[2] for verb, path in front.seen if verb != "GET"} == {
        "get",
        "query",
    }


def test_a_token_a_tenant_and_a_database_are_used_and_the_token_is_not_shown(server):
    address = {"chroma_server_host": "127.0.0.1", "chroma_server_http_port": server.port}
    engine = {"chroma_api_impl": "chromadb.api.fastapi.FastAPI", "anonymized_telemetry": False}
    admin = chromadb.AdminClient(chromadb.Settings(**address, **engine))
    admin.create_tenant("acme")
    admin.create_database("shop", "acme")
    chroma_support.fill(server.client(tenant="acme", database="shop"), IDS[:60], CORPUS[:60], "l2")
    with gateway(server.url, PASSWORD) as front:
        words = ["audit", f"chroma:{front.url}", *DEFAULT, "--set", "ef=20", "--json"]
        done = annvil(*words, "--table", "acme/shop/docs", CHROMA_API_KEY=PASSWORD)
        wrong = annvil(*words, code=3, CHROMA_API_KEY=f"{PASSWORD}x")
        refused("audit", front.url, *DEFAULT, code=2, saying=["wants a login", "chroma:"])
    assert '"acme/shop/docs"' in done.stdout
    assert "refused the login" in wrong.stderr
    assert PASSWORD not in done.stdout + done.stderr + wrong.stdout + wrong.stderr


@pytest.mark.filterwarnings("ignore:legacy embedding function")
@pytest.mark.parametrize(("loaded", "configured"), [(20, 400), (30, 10)])
def test_an_ef_search_that_waits_for_a_restart_is_not_believed(package, loaded, configured):
    with chroma_support.client_of("db") as client:
        collection = chroma_support.fill(
            client, IDS, CORPUS, "l2", ef_search=loaded, max_neighbors=4
        )
        collection.modify(configuration={"hnsw": {"ef_search": configured}})
        with pytest.warns(package.AnnvilWarning, match=f"set to {configured}, but searches run"):
            result = package.audit(collection, None, QUERIES, k=K)
        (point,) = [point for point in result.points if point["at_default"]]
        assert loaded <= point["search"]["ef"] <= loaded + 3
        assert point["recall"] == pytest.approx(recall_of(collection))
        with pytest.raises(package.UsageError, match="a store's folder or address"):
            package.freeze(collection, None, "queries.npy")


@pytest.mark.release_build
def test_rows_that_change_on_a_server_are_reported(server):
    collection = chroma_support.fill(server.client(), IDS[:60], CORPUS[:60], "l2", name="busy")
    steps = iter(["get", "query", "get", "query"])  # the second search follows the scan
    awaited = [next(steps)]

    def write_once(path):
        if awaited[0] and path.endswith(awaited[0]):
            awaited[0] = next(steps, None)
            if not awaited[0]:
                collection.add(["new"], QUERIES[:1] + 100)  # which no search returns
                collection.delete(IDS[:2])
                collection.update(IDS[2:5], QUERIES[2:5])

    try:
        with gateway(server.url, before=write_once) as front:
            words = ["audit", front.url, "--table", "busy", *DEFAULT, "--set", "ef=20"]
            refused(*words, saying=["1 rows added, 2 removed and 3 changed"])
        refused("audit", server.url, *DEFAULT, code=2, saying=["--table", "busy, docs"])
    finally:
        server.client().delete_collection("busy")


def test_a_dead_server_is_exit_3_with_the_cause():
    address = f"http://me:{PASSWORD}@127.0.0.1:{free_port()}"
    done = annvil("audit", address, *DEFAULT, code=3)
    assert "cannot connect: Connection refused" in done.stderr
    assert PASSWORD not in done.stderr


CONDITIONS = [
    "lang <> 'en'",
    "kind <> 'a'",
    "lang NOT IN ('de', 'fr')",
    "lang > 'de'",
    "lang IS NULL",
    "score IS NOT NULL",
    "kind IS NOT NULL",
    "year <> 1",
    "year < 1.5",
    "year >= 1.5",
    "year > -0.5",
    "year <= -0.5",
    "year IN (1.5, 2)",
    "score NOT BETWEEN -1 AND 0.5",
    "NOT live",
    "NOT (year = 2 OR lang = 'en') AND (score < 0 OR score IS NULL)",
    "lang > 'zz' OR year = 3",
]


def test_a_filter_means_what_it_does_in_sql(package):
    """With every row asked for, the search is exact, so one wrong row would lose recall."""
    rows = 84
    table = sqlite3.connect(":memory:")
    table.execute("CREATE TABLE t (year, score, lang, kind, live)")
    table.executemany(
        "INSERT INTO t VALUES (:year, :score, :lang, :kind, :live)", ATTRIBUTES[:rows]
    )
    with contextlib.closing(table), chroma_support.client_of("db") as client:
        collection = chroma_support.fill(
            client, IDS[:rows], CORPUS[:rows], "l2", ATTRIBUTES[:rows], max_neighbors=32
        )
        returned = set()
        query = collection.query

        def watched(*arguments, **options):
            reply = query(*arguments, **options)
            if options["include"] == []:
                returned.update(*reply["ids"])
            return reply

        collection.query = watched
        for where in CONDITIONS:
            returned.clear()
            matching = {IDS[r] for (r,) in table.execute(f"SELECT rowid - 1 FROM t WHERE {where}")}
            result = package.audit(
                collection, None, QUERIES[:3], k=K, where=where, settings={"ef": [rows]}
            )
            assert returned == matching, where
            assert result.recall(K, ef=rows) == 1, where


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.release_build
def test_the_pickles_code_does_not_run_even_if_the_environment_names_the_python_engine(folder):
    shutil.copytree(folder, "db")
    (ids,) = Path("db").glob("*/index_metadata.pickle")
    ids.write_bytes(pickle.dumps(Touch(Path("ran").resolve()), 3))
    done = annvil(
        "audit", "db", *DEFAULT, code=3, CHROMA_API_IMPL="chromadb.api.segment.SegmentAPI"
    )
    assert "Traceback" not in done.stderr
    assert not Path("ran").exists()


@pytest.mark.release_build
def test_the_collections_embedding_function_is_never_made(folder):
    """This one cannot be made here, and would fetch a model where it can."""
    shutil.copytree(folder, "db")
    function = '{"type":"known","name":"sentence_transformer","config":{"model_name":"none"}}'
    with contextlib.closing(sqlite3.connect("db/chroma.sqlite3")) as file, file:
        change = "UPDATE collections SET schema_str = replace(schema_str, ?, ?)"
        file.execute(change, ['{"type":"legacy"}', function])
    with chroma_support.live("db") as collection:
        assert collection.configuration_json["embedding_function"]["name"] == "sentence_transformer"
    points = by_ef(record("audit", "db", *DEFAULT, "--set", "ef=10,200"))
    assert points[10]["recall"] < 0.95 < points[200]["recall"]


@pytest.mark.filterwarnings("ignore:legacy embedding function")
@pytest.mark.parametrize("metric", ["cosine", "ip"])
@pytest.mark.parametrize("keeps_metadata", [True, False])
def test_a_collection_from_before_1_0_is_measured_as_it_is_searched(
    package, metric, keeps_metadata
):
    old = {"hnsw:space": metric, "hnsw:search_ef": 12, "hnsw:M": 4}
    chroma_support.make_old("db", IDS[:300], SCALED[:300], old, keeps_metadata)
    with chroma_support.live("db") as collection:
        assert collection.configuration_json["hnsw"]["space"] == "l2"
        result = package.audit(collection, None, QUERIES[:20], k=K, settings={"ef": [1]})
    assert result.record["data"]["metric"] == metric
    assert 12 <= result.point(K, ef=1)["effective"]["ef"] <= 15


def apply_to(folder, line):
    with chroma_support.client_of(folder) as client:
        collection = client.get_collection("docs", embedding_function=None)
        exec(line, {"client": client, "collection": collection})


@pytest.mark.release_build
@pytest.mark.filterwarnings("ignore:legacy embedding function")
def test_tune_goes_below_a_folders_ef_search_and_its_line_gives_that_recall():
    chroma_support.make("db", IDS, CORPUS, "l2", ef_search=100)
    result = record("tune", "db", *DEFAULT, "--target", 0.7)
    ((ef, point),) = by_ef(result).items()
    assert K < ef < 50
    with chroma_support.live("db") as collection:
        assert collection.configuration_json["hnsw"]["ef_search"] == 100
        own = recall_of(collection)
    points = by_ef(record("audit", "db", *DEFAULT, "--set", f"ef={ef},100"))
    assert points[100]["recall"] == pytest.approx(own)
    apply_to("db", result["tune"]["apply"])
    with chroma_support.live("db") as collection:
        assert point["recall"] == pytest.approx(recall_of(collection))
    assert points[ef]["recall"] == point["recall"] < own


@pytest.mark.release_build
def test_tune_goes_below_ten_for_a_smaller_k(folder):
    result = record("tune", folder, "--queries", "queries.npy", "-k", 1, "--target", 0.05)
    assert result["choice"]["search"] == {"ef": 1}


@pytest.mark.release_build
@pytest.mark.usefixtures("brief")
@pytest.mark.filterwarnings("ignore:legacy embedding function")
def test_a_gate_follows_the_collections_setting_though_set_names_it():
    chroma_support.make("db", IDS, CORPUS, "l2", ef_search=400)
    words = ["db", *DEFAULT, "--set", "ef=400"]
    assert annvil("audit", *words).stdout.endswith("freeze db --queries queries.npy -k 10 --live\n")
    (reason,) = record("freeze", "db", *DEFAULT, "--set", "ef=800", code=1)["gate"]["objections"]
    assert "own ef_search" in reason
    annvil("freeze", *words, "--live")
    apply_to("db", 'collection.modify(configuration={"hnsw": {"ef_search": 10}})')
    assert "is now ef=10" in " ".join(annvil("check", code=1).stdout.split())


@pytest.mark.release_build
@pytest.mark.filterwarnings("ignore:legacy embedding function")
def test_tunes_line_keeps_the_metric_of_a_collection_from_before_1_0():
    chroma_support.make_old("db", IDS, SCALED, {"hnsw:space": "cosine", "hnsw:search_ef": 12})
    result = record("tune", "db", *DEFAULT, "--target", 0.85)
    (ef,) = by_ef(result)
    apply_to("db", result["tune"]["apply"])
    with chroma_support.client_of("db") as client:
        graph = client.get_collection("NEW", embedding_function=None).configuration_json["hnsw"]
    assert (graph["space"], graph["ef_search"]) == ("cosine", ef)
    apply_to("db", 'collection.modify(configuration={"hnsw": {"ef_search": 50}})')
    spoiled = annvil("audit", "db", "--table", "docs", *DEFAULT, "--set", "ef=50")
    assert "its metadata says cosine, but it is searched under l2" in spoiled.stderr


@pytest.mark.release_build
@pytest.mark.filterwarnings("ignore:legacy embedding function")
def test_metadata_that_was_written_later_is_not_taken_for_the_setting(package):
    with chroma_support.client_of("new") as client:
        collection = client.create_collection("docs", embedding_function=None)
        collection.add(list(map(str, range(3000))), vectors(3000, 96))  # so ef = 100 misses some
        collection.modify(metadata={"hnsw:search_ef": 400})
        with pytest.warns(package.AnnvilWarning, match="only when it makes a collection"):
            package.audit(collection, None, vectors(5, 96, seed=1), k=K, settings={"ef": [1]})
    chroma_support.make_old("old", IDS[:300], CORPUS[:300], {"hnsw:search_ef": 12}, False)
    for folder, ef in (("new", 100), ("old", 12)):
        result = record("audit", folder, "--sample-queries", 20, "-k", K)
        assert [p["search"]["ef"] for p in result["points"] if p["at_default"]] == [ef]


@pytest.mark.release_build
def test_a_damaged_folder_gets_one_message(folder):
    shutil.copytree(folder, "db")
    shutil.rmtree(next(path for path in Path("db").iterdir() if path.is_dir()))
    refused("audit", "db", *DEFAULT, saying=["db: ", "Chroma cannot"])
    Path("db/chroma.sqlite3").write_text("not a database" * 100)
    refused("audit", "db", *DEFAULT, saying=["db: ", "not a database"])
    refused("audit", "chroma:.", *DEFAULT, saying=["no chroma.sqlite3"])


@pytest.mark.release_build
def test_a_folder_in_the_middle_of_a_write_is_refused(folder):
    shutil.copytree(folder, "db")
    with contextlib.closing(sqlite3.connect("db/chroma.sqlite3")) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        refused("audit", "db", *DEFAULT, saying=["another process has locked", "chroma.sqlite3"])


@pytest.mark.release_build
def test_bench_builds_in_chroma_and_filters_there():
    np.save("corpus.npy", CORPUS[:600])
    Path("rows.csv").write_text("g\n" + "".join(f"{row % 3}\n" for row in range(600)))
    words = ["bench", "--corpus", "corpus.npy", *DEFAULT, "--metric", "l2", "--engine", "chroma"]
    words += [
        "--set",
        "ef=10,200",
        "--set",
        "M=4",
        "--runs",
        1,
        "--attributes",
        "rows.csv",
        "--where",
        "g = 1",
    ]
    points = by_ef(record(*words))
    assert points[10]["recall"] < 0.98 < points[200]["recall"]
