"""`churn`: recall as rows enter and leave."""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from runbook_support import SEARCH, naive_truth, searches, write_runbook
from server_support import Postgres, Redis, in_background, journal_has_a_point, running, wait_until
from support import (
    TEST_DATA,
    annvil,
    needs_test_data,
    recall,
    record,
    refused,
    vectors,
    write_index,
)

DATA = ["--corpus", "corpus.npy", "--queries", "queries.npy"]
CLUSTER, DIM = 300, 16
# Whole clusters come and go, and rows take vectors from their own cluster and from another.
STEPS = [
    ("insert", 0, 2 * CLUSTER),
    SEARCH,
    ("insert", 2 * CLUSTER, 3 * CLUSTER - 50),
    ("delete", 0, CLUSTER - 30),
    SEARCH,
    ("replace", 2 * CLUSTER, 2 * CLUSTER + 50, 3 * CLUSTER - 50, 3 * CLUSTER),
    ("replace", CLUSTER, CLUSTER + 200, 3 * CLUSTER, 3 * CLUSTER + 200),
    ("insert", 0, 100),
    SEARCH,
]


@pytest.fixture
def clustered():
    centres = 1.5 * vectors(4, DIM, seed=2)
    corpus = np.repeat(centres, CLUSTER, axis=0) + vectors(4 * CLUSTER, DIM)
    queries = np.tile(centres, (10, 1)) + vectors(40, DIM, seed=1)
    np.save("corpus.npy", corpus)
    np.save("queries.npy", queries)
    write_runbook(STEPS, 850)
    return corpus, queries


def churn(engine, *flags, metric="l2"):
    return record("churn", engine, *DATA, "--metric", metric, *flags)


def settings(text):
    return [word for one in text.split() for word in ("--set", one)]


def slow_to_start(*values):
    return pytest.param(*values, marks=pytest.mark.release_build)


@pytest.mark.parametrize(
    ("engine", "effort"),
    [
        ("flat", ""),
        ("hnsw", "ef=300"),
        ("ivfpq", "nlist=8 nprobe=8 rerank=850"),
        ("usearch", "dtype=f32 ef=600"),
        slow_to_start("hnswlib", "ef=600"),
        slow_to_start("faiss:HNSW16", "efSearch=600"),
        slow_to_start("faiss:IVF8,Flat", "nprobe=8"),
        (Postgres, "ef_search=600"),
        (Redis, "ef=600"),
        slow_to_start("chroma", "ef_search=600"),
        slow_to_start("lancedb", "nprobe=50 rerank=60"),
        slow_to_start("qdrant", "hnsw_ef=600"),
    ],
)
def test_each_engine_follows_a_clustered_runbook(clustered, engine, effort):
    """At this effort all are nearly exact, unless an update went astray."""
    with contextlib.ExitStack() as stack:
        if not isinstance(engine, str):
            engine = stack.enter_context(running(engine())).address()
        # On several threads the libraries build another graph each time, now and then a poor one.
        flags = ["--runbook", "runbook.yaml", "--rebuilds", 1, "--threads", 1, *settings(effort)]
        points = churn(engine, *flags, metric="cosine")["points"]
    assert [(p["step"], p["live_rows"]) for p in points] == [(2, 600), (5, 580), (9, 680)]
    for point in points:
        if (engine, point["step"]) == ("qdrant", 5):
            continue  # It does not walk through deleted rows, and so loses a cluster's last ones.
        assert point["recall"] >= 0.97
        assert point["recall_interval"][0] <= point["recall"] <= point["recall_interval"][1]
        assert point["deleted_returned"] == 0
        assert point["unfindable"] <= 0.02 * point["checked_rows"]
        assert point["qps"] > 0
    assert points[-1]["fresh_recall"] >= 0.97


def test_the_figures_are_those_of_an_engine_with_known_faults(clustered):
    """It never removes a row, and drops every tenth that it is given later."""
    corpus, queries = clustered
    worker = Path(__file__).with_name("forgetful_worker.py")
    result = churn(f"exec:{sys.executable} {worker}", "--runbook", "runbook.yaml")
    held = {}
    for number, (operation, *values) in enumerate(STEPS, 1):
        if operation in ("insert", "replace"):
            pairs = zip(range(*values[:2]), range(*values[-2:]), strict=True)
            held |= {tag: row for tag, row in pairs if number == 1 or tag % 10}
        if operation != "search":
            continue
        _, tags, rows = next(s for s in searches(STEPS) if s[0] == number)
        own = np.array(list(held)), np.array(list(held.values()))
        found, _ = naive_truth(corpus, queries, *own, "l2", 10)
        right, _ = naive_truth(corpus, queries, tags, rows, "l2", 10)
        point = next(p for p in result["points"] if p["step"] == number)
        assert point["recall"] == pytest.approx(recall(found, right))
        assert point["deleted_returned"] == np.isin(found, tags, invert=True).sum()
        nearest, _ = naive_truth(corpus, corpus[rows], *own, "l2", 800)
        assert point["unfindable"] == (nearest != tags[:, None]).all(axis=1).sum()
        assert point["fresh_recall"] == 1
    assert point["deleted_returned"] > 0
    assert point["unfindable"] > 0
    assert result["churn"]["rebuild_step"] == 5
    Path("churn.json").write_text(json.dumps(result))
    text = annvil("report", "churn.json", "--html", "r.html", "--svg", "r.svg", "--csv", "r.csv")
    assert "A rebuild pays by a turnover of 47% (step 5)" in text.stdout
    assert "It returned deleted rows" in text.stdout
    assert "<svg" in Path("r.html").read_text()
    assert "deleted_returned" in Path("r.csv").read_text().splitlines()[0]


@pytest.mark.parametrize("order", ["random", "oldest", "cluster"])
def test_a_made_runbook_replaces_a_share_of_half_of_the_corpus(order):
    np.save("corpus.npy", vectors(100, 8)[np.random.default_rng(0).integers(100, size=600)])
    np.save("queries.npy", vectors(20, 8, seed=1))
    result = churn("flat", "--replace", "25%", "--rounds", 3, "--order", order)
    assert [p["turnover"] for p in result["points"]] == [0, 0.25, 0.5, 0.75]
    assert {(p["live_rows"], p["recall"], p["unfindable"]) for p in result["points"]} == {
        (300, 1, 0)
    }
    assert result["churn"]["rows_added"] == result["churn"]["rows_removed"] == 225


def figures(result):
    keys = ("step", "recall", "fresh_recall", "unfindable", "index_bytes", "worst_queries")
    return [[point[key] for key in keys] for point in result["points"]]


@pytest.mark.parametrize(
    ("engine", "metric"), [("hnsw", "ip"), ("hnsw", "l2"), ("ivfpq", "cosine")]
)
def test_threads_change_no_update(engine, metric):
    np.save("corpus.npy", np.vstack([vectors(2300, 8), vectors(100, 8)]))
    np.save("queries.npy", vectors(50, 8, seed=1))
    effort = settings("M=6 ef_construction=30 ef=10" if engine == "hnsw" else "nprobe=2")
    flags = ["--replace", "50%", "--rounds", 2, "--rebuilds", 1, *effort]
    one, three = (churn(engine, *flags, "--threads", n, metric=metric) for n in (1, 3))
    assert figures(one) == figures(three)
    assert 0.3 < one["points"][-1]["recall"] < 1


@pytest.mark.parametrize("engine", ["hnsw", "ivfpq"])
def test_an_index_can_be_emptied_and_filled_again(clustered, engine):
    steps = [("insert", 0, 300), ("delete", 0, 300), ("insert", 600, 601), ("insert", 601, 900)]
    write_runbook([*steps, SEARCH, ("delete", 600, 890), SEARCH], 300)
    effort = settings("ef=300" if engine == "hnsw" else "nlist=4 nprobe=4 rerank=300")
    points = churn(engine, "--runbook", "runbook.yaml", *effort)["points"]
    assert [(p["recall"], p["unfindable"]) for p in points] == [(1, 0), (1, 0)]


@needs_test_data
@pytest.mark.release_build
def test_hnsw_stays_as_good_as_a_fresh_build_on_real_text():
    folder = TEST_DATA / "glosses"
    data = ["--corpus", folder / "docs.parquet", "--queries", folder / "queries.parquet"]
    flags = ["--metric", "cosine", "--replace", "50%", "--rounds", 4, "--order", "oldest"]
    points = record("churn", "hnsw", *data, *flags, "--rebuilds", 1)["points"]
    assert points[-1]["turnover"] == 2
    assert points[-1]["recall"] >= points[-1]["fresh_recall"] - 0.005
    assert len({point["index_bytes"] for point in points}) == 1


def test_a_killed_run_goes_on_to_the_same_figures(clustered):
    flags = ["--rounds", 12, "--rebuilds", 2, *settings("M=4 ef=10")]
    with in_background("churn", "hnsw", *DATA, "--metric", "l2", *flags):
        wait_until(journal_has_a_point)
    resumed, whole = churn("hnsw", *flags), churn("hnsw", *flags)
    assert resumed["churn"]["resumed_points"] > 0
    assert whole["churn"]["resumed_points"] == 0
    assert figures(resumed) == figures(whole)


def test_a_users_index_is_never_changed(clustered):
    write_index("own.usearch", clustered[0][:50])
    refused(
        "churn", "own.usearch", *DATA, "--metric", "l2", saying=["is an index of yours"], code=2
    )


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        (["lsh"], "cannot insert and remove rows"),
        (["hnsw", "--runbook", "runbook.yaml", "--rounds", 2], "leave out either"),
        (["hnsw", "--replace", "120%"], "--replace"),
        (["hnsw", "--set", "eff=3"], "eff"),
    ],
)
def test_what_cannot_be_run_is_refused(clustered, words, saying):
    refused("churn", *words, *DATA, "--metric", "l2", saying=[saying], code=2)


def test_the_package_gives_the_commands_figures(clustered, package):
    result = package.churn("hnsw", *clustered, "l2", rounds=2, order="oldest", settings={"ef": 10})
    assert figures(result.record) == figures(
        churn("hnsw", "--rounds", 2, "--order", "oldest", "--set", "ef=10")
    )
    assert result.recall() == result.points[-1]["recall"]
    assert result.recall(step=2) == result.points[0]["recall"]


@pytest.mark.release_build
@pytest.mark.parametrize("factory", ["Flat", "IDMap,SQ8", "PCA8,Flat", "PQ8x4np", "LSH"])
def test_faisss_flat_codes_really_lose_their_rows(factory):
    np.save("all.npy", vectors(400, 8))
    np.save("asked.npy", vectors(30, 8, seed=1))
    data = ["--corpus", "all.npy", "--queries", "asked.npy", "--metric", "l2"]
    first, *_, last = record("churn", f"faiss:{factory}", *data, "--replace", "50%", "--rounds", 2)[
        "points"
    ]
    assert (last["index_bytes"], last["deleted_returned"]) == (first["index_bytes"], 0)
    assert last["recall"] == pytest.approx(last["fresh_recall"], abs=0.1)
