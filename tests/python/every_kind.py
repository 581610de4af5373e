"""One small run of each command, which the tests of text and of pages share."""

import contextlib
from pathlib import Path

import numpy as np
from made_up import save, sweep
from support import FIXTURES, annvil, exact, vectors, write_index

INDEX = "an-index-of-documents-with-a-name-as-long-as-a-pipeline-gives.usearch"
DATA = ["--corpus", "corpus.npy", "--queries", "queries.npy"]
L2 = [*DATA, "--metric", "l2"]
ONE_SETTING = [INDEX, *DATA, "-k", 10, "--set", "ef=10"]
SMALLEST = ["--minimize", "memory", "--set", "M=4,8", "--set", "ef_construction=20"]
# Each kind's exit code, and the words that make its record.
RUNS = {
    "audit": (0, ["audit", INDEX, *DATA, "-k", 10, "--set", "ef=10,20,40"]),
    "explain": (0, ["explain", *ONE_SETTING]),
    "tune": (0, ["tune", INDEX, *DATA, "--target", 0.8]),
    "builds": (0, ["tune", "hnsw", *L2, "--target", 0.8, *SMALLEST]),
    "freeze": (0, ["freeze", *ONE_SETTING]),
    "check": (1, ["check", "--index", "worse.usearch"]),
    "score": (0, ["score", "found.npy", *L2, "-k", "1,10"]),
    "compress": (0, ["compress", *L2[1:], "--set", "codec=int8,int4,binary"]),
    "churn": (0, ["churn", "hnsw", *L2, "--replace", "50%", "--rounds", 1]),
}


def records(folder):
    """The path of each kind's record. They are made in the folder."""
    with contextlib.chdir(folder):
        corpus, queries = vectors(400), vectors(100, seed=1)
        np.save("corpus.npy", corpus)
        np.save("queries.npy", queries)
        np.save("found.npy", exact(corpus[:300], queries, k=10))
        write_index(INDEX, corpus, connectivity=8)
        write_index("worse.usearch", corpus, connectivity=2)
        for kind, (code, words) in RUNS.items():
            done = annvil(*words, "--json", code=code, ANNVIL_PYTHON="/bin/false")
            Path(f"{kind}.json").write_text(done.stdout)
        save(sweep(), "bench.json")
        compared = annvil("compare", "audit.json", "audit.json", "--json")
        Path("compare.json").write_text(compared.stdout)
    return {kind: folder / f"{kind}.json" for kind in [*RUNS, "bench", "compare"]} | {
        "summary": FIXTURES / "schema-1-summary.json",
        "history": FIXTURES / "history-1.jsonl",
    }
