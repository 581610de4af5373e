"""annvil's hnsw, ivfpq and lsh against their peers, at equal recall@10 on one search thread.

Each side gets the same bisection for the least effort that reaches a target, and those settings
are timed in turns. annvil's build time is the whole command; a peer's is from memory to memory.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import common
import faiss
import hnswlib
import numpy as np
from common import annvil, describe_machine, measured_run, median_and_range, race, seconds_of
from numpy.typing import NDArray
from real_data import DATA_SETS, DataSet
from usearch.index import Index

K, MOST_QUERIES, TARGETS = 10, 2_000, (0.95, 0.99)
M, EF_CONSTRUCTION = 16, 200
RERANKS = (3, 8, 20)
FLAT_QUERIES = 100  # few, since each reads the whole corpus
CORES = len(os.sched_getaffinity(0))
Setting = dict[str, int]


class Side(NamedTuple):
    name: str
    path: Path
    build_seconds: float
    search: Callable[[Setting], NDArray[Any]]
    qps: Callable[[Setting], float]


def flags(setting: Setting) -> list[str]:
    return [f"--set={name}={value}" for name, value in setting.items()]


class Contest:
    def __init__(self, data: DataSet, scratch: Path, reuse_peers: bool) -> None:
        self.data, self.scratch, self.reuse_peers = data, scratch, reuse_peers
        self.rows, self.queries = np.load(data.corpus), np.load(data.queries)[:MOST_QUERIES]
        self.cosine, self.dim = data.metric == "cosine", self.rows.shape[1]
        self.query_file, self.found = scratch / "queries.npy", scratch / "found.npy"
        np.save(self.query_file, self.queries)
        self.truth = self.neighbours("truth", data.corpus, "--metric", data.metric)
        if self.cosine:  # faiss has no cosine of its own
            faiss.normalize_L2(self.rows)
            faiss.normalize_L2(self.queries)

    def neighbours(self, command: str, source: Path, *options: str) -> NDArray[Any]:
        annvil(command, source, self.query_file, "-k", K, "-o", self.found, *options)
        return np.asarray(np.load(self.found))

    def recall(self, side: Side, setting: Setting) -> float:
        found = side.search(setting).astype(np.int64)
        return float((self.truth[:, :, None] == found[:, None, :]).any(axis=2).mean())

    def ours(self, engine: str, build: Setting, timed_queries: int = MOST_QUERIES) -> Side:
        path, timed = self.scratch / f"{engine}.annvil", self.scratch / f"{engine}-queries.npy"
        np.save(timed, np.load(self.query_file)[:timed_queries])
        command = ["build", engine, self.data.corpus, "--metric", self.data.metric, "-o", path]
        seconds = measured_run(*command, *flags(build)).seconds

        def search(setting: Setting) -> NDArray[Any]:
            return self.neighbours("search", path, *flags(setting))

        def qps(setting: Setting) -> float:
            audit = ["audit", path, "--queries", timed, "--corpus", self.data.corpus, "-k", K]
            (point,) = json.loads(annvil(*audit, *flags(setting), "--json"))["points"]
            assert point["threads"] == 1
            return float(point["qps"])

        return Side(f"annvil {engine}", path, seconds, search, qps)

    def peer(
        self,
        name: str,
        build: Callable[[], Any],
        save: Callable[[Any, str], object],
        load: Callable[[str], Any],
        search: Callable[[Any, Setting, int], NDArray[Any]],
    ) -> Side:
        path = self.data.folder / "peers" / name.replace(" ", "-")
        note = path.with_name(f"{path.name}.seconds")  # written last
        if self.reuse_peers and note.exists():
            print(f"  reused from an earlier run, with its build time: {name}")
        else:
            path.parent.mkdir(exist_ok=True)
            note.unlink(missing_ok=True)
            faiss.omp_set_num_threads(CORES)
            start = time.perf_counter()
            built = build()
            seconds = time.perf_counter() - start
            save(built, str(path))
            note.write_text(str(seconds))
        index = load(str(path))

        def qps(setting: Setting) -> float:
            search(index, setting, CORES)  # warms up as an audit does
            return len(self.queries) / seconds_of(partial(search, index, setting, 1))

        return Side(name, path, float(note.read_text()), lambda s: search(index, s, CORES), qps)

    def hnswlib_peer(self) -> Side:
        def build() -> object:
            index = hnswlib.Index(self.data.metric, self.dim)
            index.init_index(len(self.rows), M, EF_CONSTRUCTION)
            index.add_items(self.rows, num_threads=CORES)
            return index

        def load(path: str) -> object:
            index = hnswlib.Index(self.data.metric, self.dim)
            index.load_index(path)
            return index

        def search(index: hnswlib.Index, setting: Setting, threads: int) -> NDArray[Any]:
            index.set_ef(setting["ef"])
            return np.asarray(index.knn_query(self.queries, K, threads)[0])

        name = f"hnswlib {version('hnswlib')}"
        return self.peer(name, build, hnswlib.Index.save_index, load, search)

    def usearch_peer(self) -> Side:
        def build() -> object:
            options = {"connectivity": M, "expansion_add": EF_CONSTRUCTION, "dtype": "f32"}
            index = Index(ndim=self.dim, metric="cos" if self.cosine else "l2sq", **options)
            index.add(np.arange(len(self.rows)), self.rows, threads=CORES)
            return index

        def search(index: Index, setting: Setting, threads: int) -> NDArray[Any]:
            index.expansion_search = setting["ef"]
            return np.asarray(index.search(self.queries, K, threads=threads).keys)

        return self.peer(f"usearch {version('usearch')}", build, Index.save, Index.restore, search)

    def faiss_peer(self, recipe: str, metric: str) -> Side:
        def build() -> object:
            code = faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT
            index = faiss.index_factory(self.dim, recipe, code)
            if hasattr(index, "hnsw"):
                index.hnsw.efConstruction = EF_CONSTRUCTION
            index.train(self.rows)
            index.add(self.rows)
            return index

        def search(index: faiss.Index, setting: Setting, threads: int) -> NDArray[Any]:
            faiss.omp_set_num_threads(threads)
            for name, value in setting.items():
                name = {"ef": "efSearch", "rerank": "k_factor_rf"}.get(name, name)
                faiss.ParameterSpace().set_index_parameter(index, name, value)
            return np.asarray(index.search(self.queries, K)[1])

        name = f"faiss {faiss.__version__} {recipe} {metric}"
        return self.peer(name, build, faiss.write_index, faiss.read_index, search)

    def least_effort(self, side: Side, sweep: Sequence[Setting], target: float) -> Setting | None:
        def reaches(setting: Setting) -> bool:
            return self.recall(side, setting) >= target

        low = high = 0
        while not reaches(sweep[high]):  # doubling first keeps clear of the slowest settings
            if high == len(sweep) - 1:
                return None
            low, high = high + 1, min(2 * high + 1, len(sweep) - 1)
        return sweep[bisect_left(sweep, True, low, high, key=reaches)]

    def compare(self, sides: list[Side], sweeps: list[list[Setting]], target: float) -> None:
        """The first side is held against the best of the others."""
        print(f"  QPS at recall@{K} of {target}")
        entries = {}
        for side in sides:
            for sweep in [[{}]] if side.name == "annvil flat" else sweeps:
                setting = self.least_effort(side, sweep, target)
                label = f"{side.name} {json.dumps(sweep[-1] if setting is None else setting)}"
                if setting is None:
                    print(f"    {label:72} falls short")
                else:
                    entries[label] = side, setting
        rates = race({label: partial(side.qps, at) for label, (side, at) in entries.items()}, 3)
        ours: list[float] = []
        theirs: list[float] = []
        for label, (side, at) in entries.items():
            print(f"    {label:72} {self.recall(side, at):.4f} {median_and_range(rates[label], 0)}")
            (ours if side is sides[0] else theirs).append(median(rates[label]))
        if ours and theirs:
            print(f"    {sides[0].name}: {max(ours) / max(theirs):.2f} x the QPS of the next best")

    def against_peers(self, sides: list[Side], sweeps: list[list[Setting]]) -> None:
        for name, path, seconds, *_ in sides:
            print(f"  {name:48} built in {seconds:6.1f} s, {path.stat().st_size / 1e6:,.0f} MB")
        ratio = min(side.build_seconds for side in sides[1:]) / sides[0].build_seconds
        print(f"  {sides[0].name}: builds {ratio:.2f} x as fast as the fastest peer")
        for target in TARGETS:
            self.compare(sides, sweeps, target)

    def hnsw(self) -> None:
        ours, lib = (
            self.ours("hnsw", {"M": M, "ef_construction": EF_CONSTRUCTION}),
            self.hnswlib_peer(),
        )
        flat = self.faiss_peer(f"HNSW{M},Flat", "ip" if self.cosine else "l2")
        self.against_peers(
            [ours, lib, self.usearch_peer(), flat], [[{"ef": ef} for ef in range(K, 2049)]]
        )
        search = ["search", ours.path, self.query_file, "-k", K, "--set=ef=128", "-o", self.found]
        our_peak = measured_run(*search, "--threads", 1).peak_bytes
        idle, busy = (
            common.measured_process(sys.executable, "-c", f"import hnswlib, numpy; {work}")
            for work in ("", f"i = hnswlib.Index({self.data.metric!r}, {self.dim}); "
                         f"i.load_index({str(lib.path)!r}); i.set_ef(128); "
                         f"i.knn_query(numpy.load({str(self.query_file)!r}), {K}, 1)")
        )  # fmt: skip
        lib_peak = busy.peak_bytes - idle.peak_bytes
        print(
            f"  peak RSS at ef = 128: annvil {our_peak / 1e6:,.0f} MB, hnswlib without Python's "
            f"own {lib_peak / 1e6:,.0f} MB: {our_peak / lib_peak:.2f} x"
        )

    def ivfpq(self) -> None:
        nlist, pq_m = round(2 * len(self.rows) ** 0.5), self.dim // 2
        sides = [self.ours("ivfpq", {"nlist": nlist, "pq_m": pq_m, "pq_bits": 4})]
        for metric in ("ip", "l2") if self.cosine else ("l2",):  # alike on unit rows, until coded
            for codes in ("fs", "fsr"):  # of the rows, and of their residuals
                sides.append(self.faiss_peer(f"IVF{nlist},PQ{pq_m}x4{codes},RFlat", metric))
        nprobes = range(1, nlist // 4 + 1)
        self.against_peers(sides, [[{"nprobe": n, "rerank": r} for n in nprobes] for r in RERANKS])

    def lsh(self) -> None:
        sides = [self.ours(engine, {}, FLAT_QUERIES) for engine in ("lsh", "flat")]
        self.compare(sides, [[{"probes": probes} for probes in range(1, 8193)]], 0.9)


def main() -> None:
    families = {"hnsw": Contest.hnsw, "ivfpq": Contest.ivfpq, "lsh": Contest.lsh}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", choices=DATA_SETS, help="default: all")
    parser.add_argument("--family", action="append", choices=families, help="default: all")
    parser.add_argument("--reuse-peers", action="store_true", help="as an earlier run built them")
    args = parser.parse_args()
    print(describe_machine())
    for name in args.data or DATA_SETS:
        with tempfile.TemporaryDirectory() as scratch:
            contest = Contest(DATA_SETS[name].ready(), Path(scratch), args.reuse_peers)
            for family in args.family or families:
                print(f"\n{family} on {name}, {len(contest.queries):,} queries", flush=True)
                families[family](contest)


if __name__ == "__main__":
    main()
