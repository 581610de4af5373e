"""Builds annvil's own indexes, and reads their files without annvil."""

import zlib
from pathlib import Path

import numpy as np
from support import annvil, distances

METRICS = ["l2", "cosine", "ip"]
# The engine, then its settings.
BUILDS = {
    "hnsw4": "hnsw bits=4 M=6 ef_construction=40",
    "hnsw8": "hnsw bits=8 M=6 ef_construction=40",
    "hnsw32": "hnsw bits=32 M=6 ef_construction=40",
    "sketched": "hnsw bits=4 M=6 ef_construction=40 sketch=1",
    "ivfpq4": "ivfpq pq_bits=4",
    "ivfpq8": "ivfpq pq_bits=8",
    "lsh": "lsh",
    "flat": "flat",
}
FULL_EFFORT = {
    "hnsw": "ef=100000",
    "ivfpq": "nprobe=100000 rerank=100000",
    "lsh": "probes=65536",
    "flat": "",
}
HEADER = np.dtype(
    [
        ("magic", "S8"),
        *[(name, "<u4") for name in ("version", "header_crc")],
        *[(name, "S16") for name in ("engine", "writer")],
        *[(name, "<u8") for name in ("count", "seed")],
        *[(name, "<u4") for name in ("metric", "dim", "dtype", "id_kind")],
        ("values", "<u4", 8),
        *[(name, "<u4") for name in ("rerank", "body_crc")],
        ("size", "<u8"),
        ("sections", "<u8", (12, 2)),
    ]
)
SECTIONS = {
    "hnsw": ["links", "row_of_node", "next_twin", "codes", "sketches"],
    "ivfpq": ["centroids", "words", "first_blocks", "codes", "biases", "row_of_slot"],
    "lsh": ["directions", "terms", "slot_starts", "members", "codes"],
    "flat": [],
}
NO_LINK = 2**32 - 1
BLOCK_ROWS = 32


def sets(settings):
    return [word for setting in settings.split() for word in ("--set", setting)]


def full_effort(recipe):
    return sets(FULL_EFFORT[BUILDS.get(recipe, recipe).split()[0]])


def build_command(recipe, corpus="corpus.npy", metric="l2", path="i.annvil"):
    engine, _, settings = BUILDS.get(recipe, recipe).partition(" ")
    return ["build", engine, corpus, "--metric", metric, "-o", path, *sets(settings)]


def build(recipe, *flags, corpus="corpus.npy", metric="l2", path="i.annvil", **environment):
    return annvil(*build_command(recipe, corpus, metric, path), *flags, **environment)


def search_with_distances(index, queries, *flags, k=10, **environment):
    annvil("search", index, queries, "-k", k, "-o", "found.bin", *flags, **environment)
    rows, own = np.fromfile("found.bin", "<i4", offset=8).reshape(2, -1, k)
    return rows, own.view("<f4")


def clustered(rows, dim=24, seed=0):
    """Overlapping clusters, of unequal lengths."""
    centres = np.random.default_rng(99).standard_normal((20, dim))
    random = np.random.default_rng(seed)
    points = centres[random.integers(20, size=rows)] + random.standard_normal((rows, dim))
    return (points * random.uniform(0.5, 2, (rows, 1))).astype(np.float32)


def all_distances(corpus, queries, metric):
    """A zero vector is at cosine distance 1 from everything."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(distances(corpus, queries, metric), nan=1)


def recall_with_ties(found, corpus, queries, metric):
    table = all_distances(corpus, queries, metric)
    limit = np.sort(table)[:, [found.shape[1] - 1]]
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in found)
    return np.mean((found >= 0) & (np.take_along_axis(table, found, 1) <= limit + 1e-12))


class IndexFile:
    """Its arrays are views, so `save` writes what was done to them, under fresh checksums."""

    def __init__(self, path="i.annvil"):
        self.path = Path(path)
        self.data = np.fromfile(path, np.uint8)
        self.header = self.data[: HEADER.itemsize].view(HEADER)[0]
        self.names = ["rows", "ids", "mean", *SECTIONS[self.header["engine"].decode()]]

    def section(self, name, dtype="<u4"):
        offset, size = self.header["sections"][self.names.index(name)]
        return self.data[offset : offset + size].view(dtype)

    def save(self):
        self.header["body_crc"] = zlib.crc32(self.data[HEADER.itemsize :])
        self.header["header_crc"] = 0
        self.header["header_crc"] = zlib.crc32(self.data[: HEADER.itemsize])
        self.data.tofile(self.path)

    def base_links(self):
        nodes, m = len(self.section("row_of_node")), int(self.header["values"][1])
        return self.section("links")[: nodes * 2 * m].reshape(nodes, -1)

    def lists(self):
        """The rows of each list of an ivfpq index."""
        bounds = self.section("first_blocks") * BLOCK_ROWS
        rows = np.split(self.section("row_of_slot"), bounds[1:-1])
        used = np.split(np.isfinite(self.section("biases", "<f4")), bounds[1:-1])
        return [slots[keep] for slots, keep in zip(rows, used, strict=True)]


def reached_from(start, lists):
    seen, waiting = {start}, [start]
    while waiting:
        fresh = set(lists[waiting.pop()]) - seen - {NO_LINK}
        seen |= fresh
        waiting += fresh
    return seen


def is_strongly_connected(lists):
    """A search enters level 0 wherever the upper levels leave it."""
    backwards = [[] for _ in lists]
    for node, links in enumerate(lists):
        for link in set(links) - {NO_LINK}:
            backwards[link].append(node)
    return len(reached_from(0, lists)) == len(reached_from(0, backwards)) == len(lists)
