"""The sketches beside a graph's links, read from the file and held to float64."""

import numpy as np
import pytest
from builtin_support import (
    METRICS,
    NO_LINK,
    IndexFile,
    build,
    build_command,
    clustered,
    is_strongly_connected,
    recall_with_ties,
    sets,
)
from support import ISAS, refused, search, vectors

DIM, WORKING_DIM = 150, 192
CORPUS, QUERIES = clustered(900, DIM), clustered(40, DIM, seed=1)
BLOCK = np.dtype([("signs", "u1", (WORKING_DIM // 8, 32)), ("scale", "f4", 32), ("bias", "f4", 32)])
SLOTS = np.arange(32) % 16 * 2 + np.arange(32) // 16


@pytest.fixture(autouse=True)
def data():
    np.save("corpus.npy", CORPUS)
    np.save("queries.npy", QUERIES)


def rotation_of_the_format():
    """As one matrix: signs from SplitMix64's finaliser, then an interleaved Hadamard matrix."""
    bits = np.arange(WORKING_DIM, dtype="u8") + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    mixing = np.eye(3)
    while len(mixing) < WORKING_DIM:
        mixing = np.kron([[1, 1], [1, -1]], mixing) / np.sqrt(2)
    return (np.where(bits % 2, 1, -1)[:, None] * mixing)[:DIM]


def test_a_sketch_is_its_links_direction_under_the_fixed_rotation():
    build("hnsw sketch=1 M=20 ef_construction=40")
    index = IndexFile()
    nodes = CORPUS[index.section("row_of_node")] - index.section("mean", "<f8")[:DIM]
    links, blocks = index.base_links(), index.section("sketches", BLOCK).reshape(len(nodes), 2)
    start, place = np.nonzero(links != NO_LINK)
    block, slot = blocks[start, place // 32], (np.arange(len(start)), place % 32)
    codes = block["signs"][slot[0], :, SLOTS[slot[1]]]
    signs = 2.0 * np.unpackbits(codes, axis=1, bitorder="little") - 1
    scale, bias = block["scale"][slot], block["bias"][slot]
    steps = nodes[links[start, place]] - nodes[start]
    rotation = rotation_of_the_format()
    assert np.mean(np.sign(steps @ rotation) == signs) > 0.99  # the signs are from 8-bit codes

    def estimate_from(points):
        products = np.einsum("ij,ij->i", points @ rotation, signs)
        return ((points - nodes[start]) ** 2).sum(axis=1) + bias - scale * products

    squares = (steps**2).sum(axis=1)
    assert np.abs(estimate_from(nodes[start]) / squares - 1).mean() < 0.02
    assert np.abs(estimate_from(nodes[start] + steps) / squares).mean() < 0.02


def test_free_places_are_filled_from_two_links_away():
    build("hnsw M=8 ef_construction=40")
    plain = IndexFile().base_links().copy()
    build("hnsw M=8 ef_construction=40 sketch=1")
    filled = IndexFile().base_links()
    assert (plain == NO_LINK).mean() > 0.2
    assert (filled == plain)[plain != NO_LINK].all()
    assert is_strongly_connected(filled.tolist())
    linked = [set(places) - {NO_LINK} for places in plain.tolist()]
    for node, places in enumerate(filled):
        used = places[places != NO_LINK]
        within_two = linked[node].union(*(linked[other] for other in linked[node])) - {node}
        assert len(set(used) & within_two) == len(used) == min(len(places), len(within_two))


@pytest.mark.parametrize("kind", ["offset", "sparse bytes"])
@pytest.mark.parametrize("metric", METRICS)
def test_the_walk_recalls_as_much_as_without_them_on_every_cpu(metric, kind):
    corpus, queries = (
        rows + 3 if kind == "offset" else np.rint(np.clip(20 * rows - 30, 0, 255))
        for rows in (CORPUS, QUERIES)
    )
    np.save("corpus.npy", corpus)
    np.save("queries.npy", queries)
    build("hnsw M=6 ef_construction=40 ef=16", metric=metric)
    plain = recall_with_ties(search("i.annvil", "queries.npy"), corpus, queries, metric)
    build("hnsw M=6 ef_construction=40 ef=16 sketch=1", metric=metric)
    found, *others = (search("i.annvil", "queries.npy", ANNVIL_ISA=isa) for isa in ISAS)
    assert recall_with_ties(found, corpus, queries, metric) > plain - 0.02
    assert all((found == other).all() for other in others)


def test_a_walk_without_codes_and_a_librarys_file_have_no_sketches():
    refused(*build_command("hnsw sketch=1 bits=32"), saying=["bits=32", "sketch"], code=2)
    refused(*build_command("hnsw sketch=1", path="i.usearch"), saying=["sketch"], code=2)
    rows = np.repeat(1000 * vectors(5), 100, axis=0) + vectors(500, seed=1)
    np.save("corpus.npy", rows)
    assert "without sketches" in build("hnsw sketch=1").stderr
    assert len(IndexFile().section("sketches")) == 0
    found = search("i.annvil", "corpus.npy", *sets("ef=500"), k=1)
    assert (found[:, 0] == np.arange(500)).all()
