"""Records of benchmarks that never ran, and what a report should make of them."""

import json
from pathlib import Path

import numpy as np

TARGETS = [0.9, 0.95, 0.99]
QUERIES = 200
# Its library, the QPS at the least effort, and the share that it misses at any effort.
ENGINES = {
    "hnsw": ("annvil", 60_000, 0),
    "ivfpq": ("annvil", 45_000, 0.002),
    "lsh": ("annvil", 9_000, 0.11),
    "faiss": ("faiss", 24_000, 0),
    "hnswlib": ("hnswlib", 17_000, 0),
    "usearch": ("usearch", 12_000, 0.012),
}
HOSTILE = [
    "</script><script>window.hacked=1</script>",
    '"><img src=x onerror="window.hacked=1"><!--',
    "=cmd|' /C calc'!A0",
    "../../up ```\n# [x](y) *z*",
    "\x1b[31m\x9b2Jred\u202e\uffff",
    "naïve, 名前 " + "é" * 400,
]


def point(engine, hits, qps, k=10, build=None, search=None, **more):
    recall = float(np.mean(hits)) / k
    mean_ms = 1000 / qps * more.get("threads", 1)
    return {
        "engine": engine,
        "build": build or {},
        "search": search or {},
        "k": k,
        "load": "serial",
        "threads": 1,
        "rate": None,
        "recall": recall,
        "recall_interval": [max(recall - 0.01, 0), min(recall + 0.005, 1)],
        "recall_with_ties": recall,
        "share_below_half": float(np.mean(np.asarray(hits) < k / 2)),
        "per_query": {"hits": [int(count) for count in hits]},
        "faults": {"repeated_ids": 0, "padding": 0, "short_lists": 0, "unknown_ids": 0},
        "qps": qps,
        "qps_range": [qps * 0.98, qps * 1.01],
        "runs": 3,
        "latency_ms": {
            name: mean_ms * factor
            for name, factor in [("p50", 0.9), ("p95", 1.5), ("p99", 2.1), ("p999", 4)]
        },
        "build_seconds": 2.5,
        "index_bytes": 200_000_000,
        "peak_rss_bytes": 420_000_000,
        "input_rss_bytes": 188_000_000,
        "idle_rss_bytes": 5_000_000,
        "noisy": False,
        **more,
    }


def hits_for(recall, k=10):
    """Exactly that recall."""
    whole, extra = divmod(round(recall * k * QUERIES), QUERIES)
    return [whole + 1] * extra + [whole] * (QUERIES - extra)


def bench_record(points, **more):
    names = dict.fromkeys(one["engine"] for one in points)
    libraries = {name: ENGINES.get(name, ["mine"])[0] for name in names}
    return {
        "schema": 1,
        "annvil_version": "0.1.0",
        "command": "bench",
        "command_line": "annvil bench made-up",
        "created": "2026-01-02T03:04:05Z",
        "machine": {"cpu": "A CPU", "isa": "avx2", "threads": 4},
        "inputs": [
            {"role": role, "path": f"{role}.npy", "bytes": 1, "sha256": role[0] * 64}
            for role in ["corpus", "queries"]
        ],
        "data": {
            "name": "made-up",
            "corpus": "corpus.npy",
            "rows": 60_000,
            "dim": 784,
            "metric": "l2",
            "queries": QUERIES,
        },
        "protocol": {"budget": 10, "runs": 3, "warm_ups": 1, "seed": 0, "departures": []},
        "engines": [
            {
                "name": name,
                "library": library,
                "version": "1.2",
                "searcher": "builtin" if library == "annvil" else "library",
                "batches": False,
                "configurations": 10,
            }
            for name, library in libraries.items()
        ],
        "points": points,
        "failures": [],
        "warnings": [],
        **more,
    }


def sweep(names=tuple(ENGINES), seed=0, ks=(10,)):
    """Two builds of each engine, at five efforts, on one thread and on four."""
    random = np.random.default_rng(seed)
    points = []
    for name in names:
        _, speed, lost = ENGINES.get(name, (None, random.uniform(5e3, 5e4), 0))
        for m in [8, 24]:
            size = int(random.uniform(0.5, 1.5) * (m + 30) * 4e6)
            costs = {
                "build_seconds": random.uniform(0.2, 1) * m,
                "index_bytes": size,
                "peak_rss_bytes": size + 220_000_000,
            }
            for k in ks:
                for ef in [10, 20, 40, 80, 160]:
                    missed = lost + random.uniform(0.6, 1.3) * (ef * m**0.5 / 15) ** -1.7
                    hits = random.binomial(k, 1 - missed, QUERIES)
                    qps = speed * random.uniform(0.85, 1.1) * (ef * m**0.6 / 35) ** -0.75
                    given = {"k": k, "build": {"M": m}, "search": {"ef": ef}, **costs}
                    points.append(point(name, hits, qps, **given))
                    faster = qps * random.uniform(2, 4)
                    points.append(point(name, hits, faster, load="threads", threads=4, **given))
    return bench_record(points)


def save(record, path="record.json"):
    Path(path).write_text(json.dumps(record))
    return path


def among(record, k=10, load="serial", engine=None):
    return [
        one
        for one in record["points"]
        if (one["k"], one["load"]) == (k, load) and engine in (None, one["engine"])
    ]


def front(points):
    def beats(a, b):
        ours, theirs = (a["recall"], a["qps"]), (b["recall"], b["qps"])
        return ours != theirs and ours[0] >= theirs[0] and ours[1] >= theirs[1]

    return [one for one in points if not any(beats(other, one) for other in points)]


def best(points, target):
    enough = [one for one in points if round(one["recall"], 10) >= target]
    return max(enough, key=lambda one: one["qps"], default=None)


def setting(one):
    return " ".join(f"{name}={value}" for name, value in {**one["build"], **one["search"]}.items())
