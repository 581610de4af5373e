"""What holds for every store. Each is built and searched by its own client, in stores/NAME_support.

A client takes seconds to import, so each run of annvil checks several things.
"""

import hashlib
import importlib
from types import SimpleNamespace

import numpy as np
import pytest
from support import annvil, exact, recall, record, vectors, write_parquet

STORES = ["chroma", "lancedb", "qdrant", "milvus", "clickhouse"]
CORPUS, QUERIES = vectors(1200), vectors(30, seed=1)
IDS = (7 + 3 * np.random.default_rng(2).permutation(len(CORPUS))).tolist()
NAMES = ["o'clock", 'say "so"', "back\\slash", "plain", None]
ROWS = [
    {"shelf": row % 100, "year": None if row % 7 == 0 else 2000 + row % 11, "name": NAMES[row % 5]}
    for row in np.random.default_rng(3).permutation(len(CORPUS)).tolist()
]
# Each leaves fewer rows than k, so a store's filter that is too wide shows as well as a narrow one.
FILTERED_K = 50
CONDITIONS = {
    "shelf < 7 AND NOT year IN (2001, 2002) AND (name = 'o''clock' OR name IS NULL)": lambda r: (
        r["shelf"] < 7 and r["year"] not in (None, 2001, 2002) and r["name"] in ("o'clock", None)
    ),
    "shelf BETWEEN 1 AND 7 AND name IN ('say \"so\"', 'back\\slash', 'x'') OR (1 = 1')": lambda r: (
        1 <= r["shelf"] <= 7 and r["name"] in NAMES[1:3]
    ),
    "shelf >= 96 AND name <> 'plain' AND year IS NOT NULL": lambda r: (
        r["shelf"] >= 96 and r["name"] not in ("plain", None) and r["year"] is not None
    ),
    "NOT (shelf > 3 OR year <= 2004)": lambda r: r["shelf"] <= 3 and (r["year"] or 0) > 2004,
}


def digests(folder):
    return {
        path: hashlib.sha256(path.read_bytes()).digest() if path.is_file() else None
        for path in folder.rglob("*")
    }


def ids_of(rows):
    return [[str(IDS[row]) for row in some] for some in rows]


# The C code is the same for every store, so the sanitizers get the one whose client starts soonest.
@pytest.fixture(
    scope="module",
    params=[pytest.param(s, marks=[pytest.mark.release_build] * (s != "qdrant")) for s in STORES],
)
def built(request, tmp_path_factory):
    client = importlib.import_module(f"stores.{request.param}_support")
    home = tmp_path_factory.mktemp(request.param)
    folder = home / "store"
    words = client.make(folder, IDS, CORPUS, "l2", ROWS, None)
    np.save(home / "queries.npy", QUERIES)
    found = [list(map(str, ids)) for ids in client.search(folder, QUERIES, 10)]
    return SimpleNamespace(
        name=request.param,
        client=client,
        folder=folder,
        inputs=[*words, "--queries", home / "queries.npy"],
        recall=recall(found, ids_of(exact(CORPUS, QUERIES, k=10))),
    )


@pytest.fixture
def store(built):
    """Every test that takes it also proves that the folder is left as it was."""
    before = digests(built.folder)
    yield built
    assert digests(built.folder) == before


def default_point(result, k=10):
    (point,) = (p for p in result["points"] if p["at_default"] and p["k"] == k)
    return point


def test_the_default_point_is_the_plain_scripts_and_the_sweep_ends_at_full_recall(store):
    result = record("audit", *store.inputs, "-k", 10)
    assert (result["data"]["rows"], result["data"]["metric"]) == (len(CORPUS), "l2")
    assert result["index"]["store"]["name"] == store.name
    assert default_point(result)["recall"] == pytest.approx(store.recall, abs=1e-9)
    curve = [p for p in result["points"] if p["on_curve"] and not p["at_default"]]
    assert min(p["recall"] for p in curve) < max(p["recall"] for p in curve)
    assert max(p["recall"] for p in curve) > store.recall
    for rerank in {p["search"].get("rerank") for p in curve}:
        *earlier, _ = (p["recall"] for p in curve if p["search"].get("rerank") == rerank)
        assert 1 not in earlier


@pytest.fixture
def handle(built):
    """The manual's recipes run the same commands on the folder."""
    with built.client.live(built.folder) as handle:
        yield handle


def test_explain_accounts_for_the_loss_and_measures_a_remedy(built, handle, package):
    store, result = built, package.explain(handle, None, QUERIES).record
    (point,) = result["points"]
    assert point["recall"] == pytest.approx(store.recall, abs=1e-9)
    assert sum(point["loss"].values()) == pytest.approx(1 - store.recall)
    assert point["loss"]["unknown"] < 0.1 * (1 - store.recall)
    assert point["loss"]["filter"] == 0
    assert result["explain"]["remedies"][0]["recall"] > store.recall


def test_tune_tries_no_effort_below_its_k(handle, package):
    trials = package.tune(handle, None, QUERIES, target=0.1, k=30).record["tune"]["trials"]
    efforts = [trial["search"].get("ef") or 30 * trial["search"]["nprobe"] for trial in trials]
    assert min(efforts) >= 30


def test_tune_meets_a_target_and_says_how(handle, package):
    target = 0.7  # which so few queries can still show
    result = package.tune(handle, None, QUERIES, target=target).record
    choice, line = result["choice"], result["tune"]["apply"]
    assert result["tune"]["verdict"] == "met"
    assert choice["recall_interval"][0] >= target
    assert "--set" not in line
    for value in choice["search"].values():
        assert type(value) is not int or str(value) in line


def test_check_holds_the_floors_and_fails_a_store_that_lacks_rows(store, tmp_path):
    write_parquet("corpus.parquet", CORPUS, list(map(str, IDS)))
    annvil("freeze", *store.inputs, "--corpus", "corpus.parquet", "-k", 10)
    assert default_point(record("check"))["recall"] == pytest.approx(store.recall, abs=1e-9)
    worse, *_ = store.client.make(tmp_path / "worse", IDS[:300], CORPUS[:300], "l2", None, None)
    failed = record("check", "--index", worse, code=1)
    assert not failed["gate"]["passed"]
    assert default_point(failed)["recall"] < 0.4


def assert_filters(result, holds):
    """The store's own filter must let through just the rows that annvil's does."""
    matching = {row for row, values in enumerate(ROWS) if holds(values)}
    assert 0 < len(matching) < FILTERED_K
    assert result["data"]["filter"]["matching_rows"] == [len(matching)] * 2
    assert not [warning for warning in result["warnings"] if "does not allow" in warning]
    assert max(point["recall"] for point in result["points"]) == 1


# What has each store return every row that matches.
THOROUGH = {
    "chroma": {"ef": 1000},
    "lancedb": {"nprobe": 16},
    "qdrant": {"prefilter": "true"},
    "milvus": {"ef": 1200},
    "clickhouse": {"prefilter": "true"},
}


# A graph of few links may leave a row out of reach, which would pass for the filter's fault.
WELL_LINKED = {"chroma": {"max_neighbors": 48, "ef_construction": 200}, "milvus": {"links": 32}}


@pytest.fixture(scope="module")
def linked_folder(built, tmp_path_factory):
    if built.name not in WELL_LINKED:
        return built.folder
    folder = tmp_path_factory.mktemp("linked") / "store"
    built.client.make(folder, IDS, CORPUS, "l2", ROWS, None, **WELL_LINKED[built.name])
    return folder


def test_where_means_what_it_does_in_sql(store, linked_folder):
    inputs = [str(word).replace(str(store.folder), str(linked_folder)) for word in store.inputs]
    where, holds = next(iter(CONDITIONS.items()))
    named = [f"--set={name}={value}" for name, value in THOROUGH[store.name].items()]
    assert_filters(record("audit", *inputs, "-k", FILTERED_K, "--where", where, *named), holds)


def test_more_conditions_on_the_live_object(built, linked_folder, package):
    named = {"k": FILTERED_K, "settings": THOROUGH[built.name]}
    with built.client.live(linked_folder) as handle:
        for where, holds in list(CONDITIONS.items())[1:]:
            result = package.audit(handle, None, QUERIES[:3], where=where, **named)
            assert_filters(result.record, holds)


@pytest.mark.release_build
@pytest.mark.parametrize("name", STORES)
def test_bench_builds_in_it(name):
    np.save("corpus.npy", CORPUS[:400])
    np.save("queries.npy", QUERIES[:5])
    data = ["--corpus", "corpus.npy", "--queries", "queries.npy", "--metric", "cosine"]
    result = record("bench", *data, "--engine", name, "--budget", 1, "--runs", 1, "--threads", 1)
    assert not result["failures"]
    assert {point["engine"] for point in result["points"]} == {name}
    assert max(point["recall"] for point in result["points"]) >= 0.9
