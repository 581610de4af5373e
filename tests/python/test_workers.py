"""The Python workers, as real processes that are spoken to as the harness speaks to them."""

import contextlib
import json
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, exact, recall, vectors

LAUNCH = (
    "import runpy, sys; sys.path.insert(0, {folder!r}); {before}"
    "runpy.run_module('workers', run_name='__main__')"
)
METRICS = ["l2", "cosine", "ip"]
K = 10
# Unequal norms, so that the three metrics disagree.
CORPUS = vectors(1000, 15) * np.random.default_rng(3).uniform(0.5, 2, (1000, 1)).astype(np.float32)
QUERIES = vectors(40, 15, seed=1) * 3


def stored(name, matrix):
    Path(name).write_bytes(b"skipped!" + matrix.tobytes())
    rows, dim = matrix.shape
    return {"path": name, "offset": 8, "rows": rows, "dim": dim, "dtype": matrix.dtype.name}


class Worker:
    def __init__(self, process):
        self.process = process

    def send(self, op, **request):
        print(json.dumps({"op": op, **request}), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline(), parse_constant=pytest.fail)

    def ask(self, op, **request):
        reply = self.send(op, **request)
        assert "error" not in reply, reply["error"]
        return reply

    def hello(self, metric="l2", shape=CORPUS.shape, via="ask"):
        return getattr(self, via)("hello", protocol=1, rows=shape[0], dim=shape[1], metric=metric)

    def build(self, build, corpus=CORPUS, threads=1, seed=1, via="ask"):
        Path("scratch").mkdir(exist_ok=True)
        request = {"corpus": stored("corpus", corpus), "threads": threads, "scratch": "scratch"}
        return getattr(self, via)("build", build=build, seed=seed, **request)

    def searching(self, search, queries=QUERIES, k=K, threads=1, batch=False, rate=None):
        request = {"queries": stored("queries", queries), "k": k, "threads": threads}
        return self.send("search", search=search, batch=batch, rate=rate, output="out", **request)

    def search(self, search, queries=QUERIES, k=K, **options):
        reply = self.searching(search, queries, k, **options)
        assert "error" not in reply, reply["error"]
        self.seconds = reply["seconds"]
        self.latencies = np.fromfile("out", "<f8", offset=8 * len(queries) * k)
        assert len(self.latencies) == len(queries)
        return np.fromfile("out", "<i8", len(queries) * k).reshape(-1, k)


@contextlib.contextmanager
def started(spec, before=""):
    launch = LAUNCH.format(folder=str(ROOT / "python" / "annvil"), before=before)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", launch, spec], **pipes) as process:
        try:
            yield Worker(process)
            assert process.communicate(timeout=60)[0] == ""
            assert process.returncode == 0
        finally:
            process.kill()


def assert_error(reply, *saying):
    assert list(reply) == ["error"]
    assert "\n" not in reply["error"]
    for part in saying:
        assert part in reply["error"]


needs_scann = pytest.mark.skipif(find_spec("scann") is None, reason="scann is not installed")
SPECS = ["faiss-hnsw", "faiss-ivfpq", "faiss-ivfpq-fs", "faiss-lsh", "hnswlib", "usearch"]
SPECS.append(pytest.param("scann", marks=needs_scann))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("spec", SPECS)
def test_a_ladder_climbs_to_the_exact_answer(spec, metric):
    right = exact(CORPUS, QUERIES, metric, K)
    with started(spec) as worker:
        hello = worker.hello(metric)
        names = {at: set() for at in ("build", "search")}
        for parameter in hello["parameters"]:
            names[parameter["at"]].add(parameter["name"])
        plans = [worker.ask("plan", build=build, k=K) for build in hello["builds"]]
        assert len({json.dumps(plan["build"]) for plan in plans}) == len(plans) >= 2
        plan = worker.ask("plan", build={}, k=K)
        assert plan == plans[0]
        assert set(plan["build"]) == names["build"]
        ladder = plan["ladders"][0]
        for low, high in pairwise(ladder):
            assert set(low) == names["search"]
            assert low != high
            assert all(low[name] <= high[name] <= low[name] * 1.15 + 1 for name in low)

        built = worker.build(plan["build"])
        assert built["seconds"] > 0
        assert built["input_bytes"] == CORPUS.nbytes
        assert built["index_bytes"] > CORPUS.nbytes / 2
        usual = worker.search(plan["search"])
        low, high = worker.search(ladder[0]), worker.search(ladder[-1])
        assert (worker.latencies > 0).all()
        assert worker.latencies.sum() <= worker.seconds
        assert recall(low, right) < recall(high, right)
        assert recall(high, right) >= 0.98
        assert (high[:, 0] == right[:, 0]).mean() >= 0.95
        assert (worker.search(ladder[-1], threads=3) == high).all()
        assert hello["batches"]
        assert recall(worker.search(ladder[-1], threads=2, batch=True), high) >= 0.995
        assert not worker.latencies.any()
        assert (worker.search({}) == usual).all()


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize("spec", SPECS)
def test_a_tiny_corpus_gives_padded_answers(spec, rows):
    corpus = CORPUS[:rows]
    with started(spec) as worker:
        plan = worker.ask("plan", build=worker.hello(shape=corpus.shape)["builds"][0], k=K)
        worker.build(plan["build"], corpus, threads=2)
        for queries, batch in [(QUERIES, False), (QUERIES, True), (QUERIES[:1], True)]:
            found = worker.search(plan["ladders"][0][-1], queries, batch=batch)
            assert (np.sort(found[:, :rows]) == np.arange(rows)).all()
            assert (found[:, rows:] == -1).all()
