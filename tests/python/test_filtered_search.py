"""Indexes under a filter: audit, the gate, explain, tune, compare and bench."""

import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import faiss
import hnswlib
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from builtin_support import BUILDS, build_command, full_effort
from filter_support import filtered_recall, filtered_truth
from support import (
    annvil,
    library_keys,
    record,
    refused,
    vectors,
    write_index,
    write_parquet,
)

ROWS = 2000
CORPUS, QUERIES = vectors(ROWS, 16), vectors(40, 16, seed=1)
DRAW = np.random.default_rng(2).permutation(ROWS)
# Shops of 1,000 rows down to one, and the queries also ask for a shop without any.
SHOP = np.searchsorted([1000, 1800, 1980, 1996, 1999], DRAW, "right")
QUERY_SHOP = np.arange(len(QUERIES)) % 7
SAME_SHOP = QUERY_SHOP[:, None] == SHOP
DATA = ["--corpus", "corpus.parquet", "--queries", "queries.parquet", "--metric", "l2"]
INPUTS = ["index", *DATA, "-k", 10]


@pytest.fixture(autouse=True)
def data():
    write_parquet("corpus.parquet", CORPUS, draw=DRAW, shop=SHOP)
    write_parquet("queries.parquet", QUERIES, shop=QUERY_SHOP)


def build(recipe):
    annvil(*build_command(recipe, "corpus.parquet", path="index"))


def write_usearch():
    return write_index("index", CORPUS, metric="l2sq")


def keep(found, allowed, k=10):
    kept = [
        [row for row in rows if row >= 0 and ok[row]][:k]
        for rows, ok in zip(found, allowed, strict=True)
    ]
    return np.array([rows + [-1] * (k - len(rows)) for rows in kept])


@pytest.mark.parametrize("recipe", BUILDS)
def test_at_full_effort_every_builtin_finds_the_filtered_truth(recipe):
    build(recipe)
    (point,) = record(
        "audit", *INPUTS, "--label", "shop", *full_effort(recipe), "--set", "postfilter=200"
    )["points"]
    during = record("audit", *INPUTS, "--label", "shop", *full_effort(recipe))["points"][0]
    assert "postfilter" not in during["search"]
    least = 0.9 if recipe == "lsh" else 1
    assert min(point["recall"], during["recall"]) >= least
    assert during["per_query"]["wanted"] == np.minimum(SAME_SHOP.sum(axis=1), 10).tolist()


def test_filtering_afterwards_is_what_the_library_would_give():
    index = write_usearch()
    result = record(
        "audit", *INPUTS, "--label", "shop", "--set", "ef=64", "--set", "postfilter=1,5"
    )
    right = filtered_truth(CORPUS, QUERIES, SAME_SHOP, 10)
    counted = SAME_SHOP.any(axis=1)
    assert result["data"]["filter"]["queries_without_a_match"] == (~counted).sum() > 0
    for point in result["points"]:
        found = keep(library_keys(index, QUERIES, 10 * point["search"]["postfilter"]), SAME_SHOP)
        short = (found >= 0).sum(axis=1) < (right >= 0).sum(axis=1)
        assert point["recall"] == pytest.approx(filtered_recall(found, right))
        assert point["short_lists"] == pytest.approx(short[counted].mean())
        assert 0 < point["recall"] < 0.8


def test_filtering_during_the_search_is_what_hnswlib_does():
    index = hnswlib.Index("l2", 16)
    index.init_index(ROWS, 4, 20)
    index.add_items(CORPUS, num_threads=1)
    index.save_index("index")
    found, _ = index.knn_query(QUERIES, 10, 1, lambda key: DRAW[key] < 400)
    expected = filtered_recall(found, filtered_truth(CORPUS, QUERIES, DRAW < 400, 10))
    for searcher in ("builtin", "library"):
        flags = ["--where", "draw < 400", "--set", "ef=10", "--searcher", searcher]
        assert record("audit", *INPUTS, *flags)["points"][0]["recall"] == pytest.approx(expected)
    assert expected < 1


@pytest.mark.parametrize("recipe", ["HNSW8", "IVF16,Flat", "IVF16,PQ8x4", "PCA8,Flat"])
def test_filtering_during_the_search_is_what_faiss_does(recipe):
    index = faiss.index_factory(16, recipe)
    index.train(CORPUS)
    index.add(CORPUS)
    faiss.write_index(index, "index")
    flags = ["--label", "shop", "--searcher", "library", "--set", "rerank=1"]
    (point,) = record("audit", *INPUTS, *flags)["points"]
    assert point["reader_agreement"] >= 0.99
    assert 0.05 < point["recall"] < 1


def test_a_library_that_cannot_filter_is_filtered_afterwards():
    write_usearch()
    flags = ["--where", "draw < 200", "--searcher", "library", "--set", "ef=64"]
    (point,) = record("audit", *INPUTS, *flags)["points"]
    assert point["search"] == {"ef": 64, "postfilter": 20}
    assert point["recall"] > 0.95


def test_without_a_corpus_attributes_join_the_keys():
    write_index("index", CORPUS, keys=DRAW + 5000, metric="l2sq")
    pq.write_table(pa.table({"id": np.arange(ROWS) + 5000, "draw": range(ROWS)}), "a.parquet")
    flags = ["--queries", "queries.parquet", "--attributes", "a.parquet", "--where", "draw < 7"]
    result = record("audit", "index", *flags, "-k", 10, "--set", "ef=10")
    assert result["data"]["filter"]["matching_rows"] == [7, 7]
    assert result["points"][0]["recall"] == 1


@pytest.mark.release_build
def test_hnsw_keeps_its_recall_at_every_selectivity_and_beside_the_query():
    rng = np.random.default_rng(5)
    cluster = rng.integers(20, size=20100)
    rows = (2 * rng.standard_normal((20, 16))[cluster] + vectors(20100, 16)).astype("f4")
    write_parquet("corpus.parquet", rows[100:], cluster=cluster[100:])
    write_parquet("queries.parquet", rows[:100])
    annvil("build", "hnsw", "corpus.parquet", "--metric", "l2", "-o", "index")
    sweep = ["--selectivity", "50%,20%,0.1,3%,1%,0.1%", "--svg", "plot.svg", "--html", "page.html"]
    points = record("audit", *INPUTS, *sweep, "-o", "run.json")["selectivity"]
    during, after = points[::2], points[1::2]
    assert [p["matching_rows"] for p in during] == [10000, 4000, 2000, 600, 200, 20]
    assert all(p["recall"] >= 0.95 and p["short_lists"] == 0 for p in during)
    assert after[0]["recall"] > 0.95 > 0.2 > after[-1]["recall"]
    assert (after[0]["short_lists"], after[-1]["short_lists"]) == (0, 1)
    titles = [t.text for t in ElementTree.parse("plot.svg").findall(".//{*}path/{*}title")]
    assert "after: ef=64 postfilter=10, at 0.1%: 1" in titles
    assert "share of result lists that are short" in Path("page.html").read_text()
    assert "Under random filters" in annvil("report", "run.json").stdout
    clustered = record("audit", *INPUTS, "--where", "cluster < 6", "--set", "ef=64")
    assert clustered["points"][0]["recall"] >= 0.95


def test_hnsw_returns_the_allowed_copies_of_a_row():
    write_parquet("corpus.parquet", np.tile(CORPUS[:500], (4, 1)), draw=DRAW)
    build("hnsw8")
    (point,) = record("audit", *INPUTS, "--where", "draw < 1200", "--set", "ef=40")["points"]
    assert point["recall"] > 0.97


def test_a_lock_keeps_its_filter():
    write_usearch()
    pq.write_table(pa.table({"year": DRAW}), "a.parquet")
    flags = ["--where", "year < 300", "--attributes", "a.parquet", "--set", "postfilter=10"]
    frozen = record("freeze", *INPUTS, *flags)
    checked = record("check")
    assert checked["data"]["filter"] == frozen["data"]["filter"]
    assert checked["points"][0]["recall"] == frozen["points"][0]["recall"] < 1

    write_index("worse", CORPUS, metric="l2sq", connectivity=2, expansion_add=2)
    command = record("check", "--index", "worse", code=1)["gate"]["explain_command"]
    assert record(*shlex.split(command)[1:])["data"]["filter"]["where"] == "year < 300"

    easier = annvil("freeze", *INPUTS, "--where", "year < 1900", *flags[2:], code=1)
    assert "another filter" in easier.stdout
    pq.write_table(pa.table({"year": DRAW[::-1]}), "a.parquet")
    refused("check", saying=["a.parquet", "hash mismatch"])


def test_explain_blames_the_filter_for_what_it_crowds_out():
    write_usearch()
    result = record("explain", *INPUTS, "--label", "shop", "--set", "postfilter=3", "--by", "shop")
    (point,) = result["points"]
    reachable = keep(filtered_truth(CORPUS, QUERIES, True, 30), SAME_SHOP)
    lost = 1 - filtered_recall(reachable, filtered_truth(CORPUS, QUERIES, SAME_SHOP, 10))
    assert point["loss"]["filter"] == pytest.approx(lost, abs=0.005)
    assert sum(point["loss"].values()) == pytest.approx(1 - point["recall"])
    assert result["explain"]["remedies"][0]["recall"] > 0.98
    assert [group["value"] for group in result["explain"]["by"]["groups"]] == list(range(6))
    annvil(*build_command("ivfpq4", "corpus.parquet", path="index"), "--codes-only")
    (point,) = record("explain", *INPUTS, "--label", "shop", "--set", "nprobe=2")["points"]
    assert point["loss"]["filter"] == 0 < point["loss"]["effort"]
    assert sum(point["loss"].values()) == pytest.approx(1 - point["recall"])


def test_tune_works_under_a_filter():
    write_usearch()
    flags = ["--where", "draw < 200", "--target", 0.8]
    assert record("tune", *INPUTS, *flags)["choice"]["recall"] >= 0.8
    assert (
        record("tune", *INPUTS, *flags, "--set", "postfilter=1", code=1)["tune"]["cause"]
        == "filter"
    )


def test_only_records_under_one_filter_compare():
    write_usearch()
    for name, where in {"a": "draw < 900", "b": "draw < 900", "c": "draw < 901"}.items():
        annvil("audit", *INPUTS, "--label", "shop", "--where", where, "--set", "ef=10", "-o", name)
    pair = json.loads(annvil("compare", "a", "b", "--json", "--speed-tolerance", 0.99).stdout)
    assert [p["change"] for p in pair["pairs"]] == [0]
    refused("compare", "a", "c", saying=["filter"])
    refused("report", "a", "c", saying=["filter"])


def test_bench_filters_every_kind_of_engine():
    write_index("index", CORPUS, metric="l2sq")
    names = ["flat", "hnsw", "faiss-hnsw", "usearch", "file=index"]
    flags = [word for name in names for word in ("--engine", name)]
    annvil("bench", *DATA, "--engine", "flat", "--runs", 1)  # whose cached truth must not be used
    result = record(
        "bench", *DATA, *flags, "--label", "shop", "--set", "ef=2000", "--set", "M=16", "--runs", 1
    )
    assert result["failures"] == []
    assert {p["engine"] for p in result["points"]} == {name.split("=")[0] for name in names}
    for point in result["points"]:
        assert point["recall"] < 0.9 if point["engine"] == "usearch" else point["recall"] > 0.99, (
            point["engine"]
        )
    assert any("usearch cannot filter" in line for line in result["protocol"]["departures"])


def test_filters_that_cannot_be_measured_are_refused():
    write_usearch()
    refused("audit", *INPUTS, "--where", "draw < 0", saying=["no row matches"])
    refused("audit", *INPUTS, "--set", "postfilter=2", saying=["needs a filter"], code=2)
    refused("audit", *INPUTS, "--selectivity", "5", saying=["50%"], code=2)
    refused(
        "audit",
        *INPUTS,
        "--selectivity",
        "1%",
        "--label",
        "shop",
        saying=["no other filter"],
        code=2,
    )
