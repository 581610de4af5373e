"""The built-in engines, on corpora that are hard to index."""

import json
import subprocess
import sys
from pathlib import Path

import hnswlib
import numpy as np
import pytest
from builtin_support import (
    BUILDS,
    METRICS,
    NO_LINK,
    IndexFile,
    all_distances,
    build,
    build_command,
    clustered,
    full_effort,
    is_strongly_connected,
    recall_with_ties,
    search_with_distances,
    sets,
)
from support import ANNVIL, ISAS, exact, recall, search, vectors

CORPUS, QUERIES = clustered(500), clustered(30, seed=1)
GRAPHS = ["hnsw4", "hnsw8", "hnsw32"]
each_build = pytest.mark.parametrize("recipe", BUILDS)
each_metric = pytest.mark.parametrize("metric", METRICS)


def save(corpus=CORPUS, queries=QUERIES):
    np.save("corpus.npy", corpus)
    np.save("queries.npy", queries)


def measured(metric, *flags, k=10):
    found = search("i.annvil", "queries.npy", *flags, k=k)
    return recall_with_ties(found, np.load("corpus.npy"), np.load("queries.npy"), metric)


def hnswlibs_recall(metric, m, ef_construction, ef, seed=100):
    corpus, queries = np.load("corpus.npy"), np.load("queries.npy")
    index = hnswlib.Index(metric, corpus.shape[1])
    index.init_index(len(corpus), m, ef_construction, seed)
    index.add_items(corpus, num_threads=1)
    index.set_ef(ef)
    found = index.knn_query(queries, 10, num_threads=1)[0].astype(np.int64)
    return recall_with_ties(found, corpus, queries, metric)


@each_metric
@each_build
@pytest.mark.release_build
def test_a_seed_gives_one_file_on_any_threads_and_instruction_set(recipe, metric):
    def built(seed, threads, isa):
        build(recipe, "--seed", seed, "--threads", threads, metric=metric, ANNVIL_ISA=isa)
        return Path("i.annvil").read_bytes()

    save(clustered(700, 37))
    first = built(7, 1, ISAS[0])
    for threads, isa in zip([2, 5, 3, 1], ISAS[1:], strict=True):
        assert built(7, threads, isa) == first
    body = IndexFile().header["body_crc"]
    built(8, 2, "")
    assert (IndexFile().header["body_crc"] == body) == (recipe == "flat")


@pytest.mark.parametrize("recipe", ["hnsw M=4 ef_construction=12", "ivfpq nlist=20", "lsh", "flat"])
def test_threads_that_share_out_many_blocks_give_one_file(recipe):
    corpus = clustered(9000, 70)
    save(corpus)
    for threads in (1, 5):
        build(recipe, "--threads", threads, path=f"{threads}.annvil")
    assert Path("1.annvil").read_bytes() == Path("5.annvil").read_bytes()
    assert (IndexFile("5.annvil").section("rows", "<f4") == corpus.ravel()).all()


def save_bfloat16(matrix):
    tensor = {"dtype": "BF16", "shape": matrix.shape, "data_offsets": [0, 2 * matrix.size]}
    header = json.dumps({"v": tensor})
    halves = (matrix.view(np.uint32) >> 16).astype(np.uint16)
    Path("c.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header.encode() + halves.tobytes()
    )
    return "c.safetensors"


WHOLE = np.clip(np.rint(CORPUS * 16), -128, 127)
# The corpus, and the bytes that a value of it needs.
TYPED = {
    "float64": (CORPUS.astype(float) / 3, 8),
    "float16": (CORPUS.astype(np.float16), 2),
    "bfloat16": ((CORPUS.view(np.uint32) & 0xFFFF0000).view(np.float32), 2),
    "int8": (WHOLE.astype(np.int8), 1),
    "uint8": ((WHOLE + 128).astype(np.uint8), 1),
    "float32 in float64": (CORPUS.astype(float), 4),
    "int8 in float32": (WHOLE, 1),
    "uint8 in float16": ((WHOLE + 128).astype(np.float16), 1),
}


@pytest.mark.parametrize("kind", TYPED)
@pytest.mark.parametrize("recipe", ["hnsw8", "ivfpq4", "lsh", "flat"])
def test_every_type_is_kept_without_loss_in_the_fewest_bytes(recipe, kind):
    rows, width = TYPED[kind]
    corpus, like_rows = rows[:300], rows[300:320]
    save(corpus, np.concatenate([like_rows, like_rows + 0.25]).astype(float))
    path = save_bfloat16(corpus) if kind == "bfloat16" else "corpus.npy"
    for metric in METRICS:
        build(recipe, corpus=path, metric=metric)
        assert len(IndexFile().section("rows", "u1")) == corpus.size * width
        assert measured(metric, *full_effort(recipe)) == 1


@pytest.mark.parametrize(("rows", "dim"), [(1, 1), (2, 3), (17, 1), (17, 130)])
@each_build
def test_tiny_corpora(recipe, rows, dim):
    corpus, queries = vectors(rows, dim), vectors(5, dim, seed=1)
    save(corpus, queries)
    for metric in METRICS:
        build(recipe, metric=metric)
        assert measured(metric, *full_effort(recipe), k=min(rows, 3)) == 1


@each_metric
@each_build
def test_zero_vectors(recipe, metric):
    corpus = np.where(np.arange(200)[:, None] % 9 == 0, 0, CORPUS[:200])
    save(corpus, np.concatenate([QUERIES, np.zeros((1, 24))]))
    assert ("23 rows are zero" in build(recipe, metric=metric).stderr) == (metric == "cosine")
    # Under L2 a probe moves each hash by one cell at most, so far rows stay out of reach.
    floor = 0.99 if (recipe, metric) == ("lsh", "l2") else 1
    assert measured(metric, *full_effort(recipe), k=120) >= floor
    save(np.zeros((20, 24), np.float32))
    build(recipe, metric=metric)
    assert measured(metric, *full_effort(recipe)) == 1


@each_build
@pytest.mark.release_build
def test_a_common_offset_or_scale_costs_no_recall(recipe):
    def moved(scale, offset):
        save(CORPUS.astype(float) * scale + offset, QUERIES.astype(float) * scale + offset)
        build(recipe)
        return measured("l2")

    plain = moved(1, 0)
    for scale, offset in [(1, 1e7), (1, 1e10), (1e-9, 0), (1e9, 0)]:
        assert moved(scale, offset) == pytest.approx(plain, abs=0.05)


@pytest.mark.parametrize("metric", ["cosine", "ip"])
@each_build
@pytest.mark.release_build
def test_embeddings_that_all_point_one_way(recipe, metric):
    save(CORPUS + 30, QUERIES + 30)
    build(recipe, metric=metric)
    assert measured(metric, *sets("rerank=4" if "ivfpq" in recipe else "")) > 0.85


def with_copies(near=0):
    """Three rows a thousand times each, among rows that have no copy."""
    copies = np.repeat(CORPUS[:3], 1000, axis=0) + near * vectors(3000, seed=5)
    return np.random.default_rng(3).permutation(np.concatenate([CORPUS, copies]))


@pytest.mark.parametrize("near", [0, 0.02])
@each_metric
@pytest.mark.parametrize("recipe", GRAPHS)
def test_thousands_of_copies_leave_every_row_reachable(recipe, metric, near):
    corpus = with_copies(near)
    save(corpus, np.concatenate([QUERIES, CORPUS[:3]]))
    build(recipe, metric=metric)
    index = IndexFile()
    assert is_strongly_connected(index.base_links().tolist())
    twins = index.section("next_twin")
    rows = np.concatenate([index.section("row_of_node"), twins[twins != NO_LINK]])
    assert (np.sort(rows) == np.arange(len(corpus))).all()
    if not near:
        assert measured(metric, *sets("ef=64")) > 0.9
    elif recipe != "hnsw4" and metric != "ip":
        gaps = []
        for seed in range(1, 6):  # on such data, a seed moves either graph's recall by about 0.05
            build(recipe, "--seed", seed, metric=metric)
            gaps.append(hnswlibs_recall(metric, 6, 40, 64, seed) - measured(metric, *sets("ef=64")))
        assert np.mean(gaps) < (0.15 if metric == "cosine" else 0.07)  # see docs/builtin.md
    assert measured(metric, *full_effort(recipe), k=1200) == 1


@each_metric
@pytest.mark.parametrize("recipe", ["ivfpq4", "lsh"])
@pytest.mark.release_build
def test_thousands_of_copies_leave_lists_and_buckets_useful(recipe, metric):
    save(with_copies())
    build(recipe, metric=metric)
    assert measured(metric, *sets("rerank=8" if "ivfpq" in recipe else "")) > 0.8


@each_metric
def test_the_sparsest_graph_joins_clusters_that_lie_far_apart(metric):
    save(np.repeat(100 * vectors(30, 8), 40, axis=0) + vectors(1200, 8, seed=1), vectors(9, 8))
    build("hnsw M=2 ef_construction=2", metric=metric)
    links = IndexFile().base_links().tolist()
    assert is_strongly_connected(links)
    for node, places in enumerate(links):
        used = [link for link in places if link != NO_LINK]
        assert len(set(used) - {node}) == len(used)


def test_neighbours_too_close_for_codes_are_walked_as_vectors():
    rows = np.repeat(1000 * vectors(5), 106, axis=0) + vectors(530, seed=1)
    rows = np.random.default_rng(0).permutation(rows)
    save(rows[:500], rows[500:])
    assert "bits=32" in build("hnsw").stderr
    assert measured("l2") > 0.95
    assert "may cost recall" in build("hnsw bits=4").stderr


@pytest.mark.parametrize(("marker", "falls_back"), [(600, True), (1e5, False)])
def test_a_minority_that_codes_cannot_tell_apart_keeps_its_recall(marker, falls_back):
    """A huge value in one column leaves the others few levels, or none: rows then share a node."""
    corpus, queries = clustered(3000), QUERIES.copy()
    corpus[::4, 0] = queries[:, 0] = marker
    save(corpus, queries)
    assert ("bits=32" in build("hnsw ef_construction=40 ef=20").stderr) == falls_back
    assert measured("l2") > 0.95


@pytest.mark.parametrize(
    ("recipe", "metric"),
    [("hnsw M=6 ef=20", "ip"), ("ivfpq rerank=4", "l2"), ("ivfpq rerank=4", "ip"), ("lsh", "l2")],
)
@pytest.mark.release_build
def test_a_few_huge_rows_cost_the_others_no_recall(recipe, metric):
    corpus, queries = clustered(3000), clustered(100, seed=1)
    queries[:, 0] = np.abs(queries[:, 0]) + 1
    save(corpus, queries)
    build(recipe, metric=metric)
    plain = measured(metric)
    corpus[:3, 0] = [-1e7, -2e7, -3e7]
    save(corpus, queries)
    build(recipe, metric=metric)
    assert measured(metric) > plain - 0.03


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("parts", [1, 5, 10, 23])
def test_pq_m_need_not_divide_the_dimensions(parts, bits):
    """With no more rows than words, the codes lose nothing, in any dimension."""
    corpus, queries = CORPUS[:16, :23], QUERIES[:, :23]
    save(corpus, queries)
    for metric in METRICS:
        build(f"ivfpq nlist=2 pq_m={parts} pq_bits={bits}", "--codes-only", metric=metric)
        rows, estimates = search_with_distances("i.annvil", "queries.npy", k=16)
        true = all_distances(corpus, queries, metric) ** (2 if metric == "l2" else 1)
        assert (np.sort(rows) == np.arange(16)).all()
        assert np.abs(estimates - np.take_along_axis(true, rows, 1)).mean() < 0.05 * true.std()


@pytest.mark.release_build
def test_longer_codes_recall_more():
    save()
    recalls = []
    for code in ["pq_m=5 pq_bits=4", "pq_m=11 pq_bits=4", "pq_m=11 pq_bits=8"]:
        build(f"ivfpq nlist=4 {code}")
        recalls.append(recall(search("i.annvil", "queries.npy"), exact(CORPUS, QUERIES, k=10)))
    assert recalls[0] < recalls[1] < recalls[2]


def test_k_means_refills_empty_clusters():
    """Nine in ten of the starting centroids are the same point."""
    corpus = np.concatenate([np.repeat(CORPUS[:1], 2700, axis=0), CORPUS[1:301]])
    save(corpus)
    build("ivfpq nlist=16")
    lists = IndexFile().lists()
    assert len(lists) == 16
    assert min(map(len, lists)) > 0
    assert (np.sort(np.concatenate(lists)) == np.arange(len(corpus))).all()


def test_more_lists_than_distinct_rows():
    save(np.repeat(CORPUS[:4], 25, axis=0))
    build("ivfpq nlist=100")
    assert measured("l2", *full_effort("ivfpq"), k=30) == 1


PEAK_KILOBYTES = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.release_build
def test_an_ivfpq_build_never_holds_the_corpus():
    block = clustered(2000, 256)
    with Path("corpus.fbin").open("wb") as file:
        np.array([100 * len(block), 256], "<u4").tofile(file)
        for shift in range(100):
            np.roll(block, shift, axis=1).tofile(file)
    command = [ANNVIL, *build_command("ivfpq nlist=16 pq_m=16", "corpus.fbin"), "--threads", "2"]
    peak = subprocess.check_output([sys.executable, "-c", PEAK_KILOBYTES, *command])
    size, kept = Path("corpus.fbin").stat().st_size, Path("i.annvil").stat().st_size
    Path("corpus.fbin").unlink()
    Path("i.annvil").unlink()
    assert int(peak) * 1024 < size / 3
    assert kept > size


def blobs(rows, seed):
    centres = np.random.default_rng(9).standard_normal((60, 20))
    random = np.random.default_rng(seed)
    return (
        centres[random.integers(60, size=rows)] + 0.5 * random.standard_normal((rows, 20))
    ).astype("f4")


@pytest.mark.parametrize(("metric", "as_bytes"), [("l2", True), ("cosine", False), ("ip", False)])
def test_a_graph_from_a_partition_is_as_good_as_hnswlibs_and_the_same_everywhere(metric, as_bytes):
    corpus, queries = (
        np.rint(20 * x + 128) if as_bytes else x for x in (blobs(6000, 0), blobs(200, 1))
    )
    if metric == "ip":
        corpus /= np.linalg.norm(corpus, axis=1, keepdims=True)
    np.save("corpus.npy", corpus)
    np.save("queries.npy", queries)
    for threads, isa in ((1, "scalar"), (3, "")):
        path = f"{threads}.annvil"
        build(
            "hnsw M=8 ef_construction=100",
            "--threads",
            threads,
            metric=metric,
            path=path,
            ANNVIL_ISA=isa,
        )
    assert Path("1.annvil").read_bytes() == Path("3.annvil").read_bytes()
    peer = hnswlib.Index(metric, corpus.shape[1])
    peer.init_index(len(corpus), M=8, ef_construction=100)
    peer.add_items(corpus, num_threads=1)
    peer.set_ef(16)
    right = exact(corpus, queries, metric, 10)
    ours = recall(search("1.annvil", "queries.npy", "--set", "ef=16"), right)
    assert ours >= recall(peer.knn_query(queries, 10)[0], right) - 0.015


def test_the_few_long_rows_that_answer_inner_products_are_well_linked():
    corpus, queries = vectors(12000, 12) * np.exp(1.5 * vectors(12000, 1, 2)), vectors(200, 12, 1)
    np.save("corpus.npy", corpus)
    np.save("queries.npy", queries)
    build("hnsw", metric="ip")
    assert recall(search("i.annvil", "queries.npy"), exact(corpus, queries, "ip", 10)) > 0.995


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_the_codes_of_lsh_change_no_answer(metric):
    corpus, queries = clustered(900, 70), clustered(30, 70, seed=1)
    corpus[::3] = corpus[1::3] * np.float32(1 + 1e-6)
    corpus[5] = queries[5] = 0
    queries[6] = corpus[6]
    np.save("corpus.npy", corpus)
    np.save("queries.npy", queries)
    build("lsh", metric=metric)
    rows, own = search_with_distances("i.annvil", "queries.npy")
    index = IndexFile()
    assert index.section("codes").size > 0
    index.header["sections"][index.names.index("codes")] = 0
    index.save()
    plain_rows, plain = search_with_distances("i.annvil", "queries.npy")
    assert (rows == plain_rows).all()
    assert (own == plain).all()
