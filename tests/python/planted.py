"""A real usearch index with faults planted in it, and the losses that those should cause."""

import struct
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from support import distances, vectors, write_index

ROWS, K, EF, LINKS = 1500, 10, 12, 6
CAUSES = ["ties", "missing", "stale", "filter", "unreachable", "compression", "effort", "unknown"]


def base_lists(data, count):
    """Each node's key and the offset of its level-0 list, in a usearch file of 4-byte links."""
    at = 8 + count * struct.unpack_from("<I", data, 4)[0] + 64
    _, upper, base, _, _ = struct.unpack_from("<5Q", data, at)
    levels = struct.unpack_from(f"<{count}h", data, at + 40)
    at += 40 + 2 * count
    for level in levels:
        yield struct.unpack_from("<Q", data, at)[0], level, at + 10
        at += 10 + 4 + 4 * base + level * (4 + 4 * upper)


def links_at(data, at):
    return list(struct.unpack_from(f"<{struct.unpack_from('<I', data, at)[0]}I", data, at + 4))


@dataclass
class Planted:
    faults: tuple
    corpus: np.ndarray = field(default_factory=lambda: vectors(ROWS, 12))
    queries: np.ndarray = field(default_factory=lambda: vectors(80, 12, seed=1))

    def __post_init__(self):
        some = np.random.default_rng(2).permutation(ROWS).reshape(10, -1)
        if "duplicate" in self.faults:
            self.corpus[some[0]] = self.corpus[some[1]] = self.corpus[some[2]]
        source = np.arange(ROWS)  # the row whose vector each id gets
        if "swap" in self.faults:
            source[some[3]], source[some[4]] = some[4], some[3]
        if "shift" in self.faults:
            source[1000:] = np.roll(source[1000:], 1)
        self.keys = np.setdiff1d(np.arange(ROWS), some[5] if "drop" in self.faults else [])[::-1]
        added = self.corpus[source[self.keys]]
        self.dtype = "e5m2" if "quantise" in self.faults else "f32"
        index = write_index("index", added, self.keys, "l2sq", self.dtype, connectivity=LINKS)
        self.stored = np.asarray(index.get(self.keys.astype(np.uint64), "f32"))
        self.stale = (added != self.corpus[self.keys]).any(axis=1)
        self.cut_links(set(some[6]) if "cut" in self.faults else set())
        np.save("corpus.npy", self.corpus)
        np.save("queries.npy", self.queries)

    def cut_links(self, rows):
        data = bytearray(Path("index").read_bytes())
        nodes = list(base_lists(data, len(self.keys)))
        assert [key for key, _, _ in nodes] == list(self.keys)
        # A node of an upper level could be where a query enters.
        cut = {node for node, (key, level, _) in enumerate(nodes) if key in rows and level == 0}
        self.links = []
        for _, _, at in nodes:
            kept = [node for node in links_at(data, at) if node not in cut]
            struct.pack_into(f"<{1 + len(kept)}I", data, at, len(kept), *kept)
            self.links.append(kept)
        Path("index").write_bytes(data)

    def reached_from(self, node):
        seen, waiting = {node}, [node]
        while waiting:
            fresh = set(self.links[waiting.pop()]) - seen
            seen |= fresh
            waiting += fresh
        return seen

    def as_stored(self, queries):
        index = write_index("cast", queries, metric="l2sq", dtype=self.dtype)
        return np.asarray(index.get(np.arange(len(queries), dtype=np.uint64), "f32"))

    def expected_losses(self, found):
        node_of = {key: node for node, key in enumerate(self.keys)}
        true = distances(self.corpus, self.queries, "l2")
        coded = (distances(self.stored, self.as_stored(self.queries), "l2") ** 2).astype("f4")
        lost = Counter()
        for answers, exact, stored in zip(found, true, coded, strict=True):
            order = np.argsort(exact, kind="stable")
            last = exact[order[K - 1]]
            ties = sum(exact[row] == last for row in set(answers) - set(order[:K]))
            scan = list(np.argsort(stored, kind="stable"))
            sound = [node for node in scan if not self.stale[node]]
            reached = self.reached_from(node_of[answers[0]])
            for row in (row for row in order[:K] if row not in answers):
                node = node_of.get(row)
                if ties and exact[row] == last:
                    ties -= 1
                    lost["ties"] += 1
                elif node is None:
                    lost["missing"] += 1
                elif self.stale[node] or (node in sound[:K] and node not in scan[:K]):
                    lost["stale"] += 1
                elif node not in reached:
                    lost["unreachable"] += 1
                elif exact[row] == exact[order[K]]:
                    lost["effort" if stored[node] <= stored[scan[K - 1]] else "compression"] += 1
                else:
                    lost["effort" if stored[node] < stored[scan[K]] else "compression"] += 1
        return {cause: lost[cause] / found.size for cause in CAUSES}
