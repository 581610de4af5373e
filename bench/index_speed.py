"""annvil's hnsw, ivfpq and lsh against their peers, at equal recall@10 on one search thread.

One `annvil bench` measures everything, and this script only divides its figures.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from typing import Any

from common import annvil, cache_folder, describe_machine
from real_data import DATA_SETS

Point = dict[str, Any]
GRAPH_PEERS = ("hnswlib", "usearch", "faiss-hnsw")
ENGINES = ("hnsw", *GRAPH_PEERS, "ivfpq", "faiss-ivfpq-fs", "lsh", "flat", "null")
BUDGET = 10  # two builds each


def label(point: Point) -> str:
    setting = point["build"] | point.get("effective_build", {}) | point["search"]
    return " ".join([point["engine"], *(f"{name}={value}" for name, value in setting.items())])


def of(points: list[Point], *engines: str, **build: int) -> list[Point]:
    return [p for p in points if p["engine"] in engines and build.items() <= p["build"].items()]


def compare_speed(ours: list[Point], theirs: list[Point], targets: Sequence[float]) -> None:
    for target in targets:
        best: dict[str, Point] = {}
        for p in sorted(ours + theirs, key=lambda p: p["qps"]):
            best |= {p["engine"]: p} if p["recall"] >= target else {}
        own = best.get(ours[0]["engine"])
        print(f"  at recall {target}")
        for p in best.values():
            ratio = f"{own['qps'] / p['qps']:6.2f} x" if own and p is not own else ""
            print(f"    {label(p):80} {p['recall']:.4f} {p['qps']:9,.0f} QPS {ratio}")


def compare_builds(ours: list[Point], theirs: list[Point]) -> None:
    print("  build seconds, index MB, and peak MB without the input and the idle worker")
    for p in {label(p | {"search": {}}): p for p in ours + theirs}.values():
        peak = p["peak_rss_bytes"] - p["input_rss_bytes"] - p["idle_rss_bytes"]
        figures = f"{p['build_seconds']:6.1f} {p['index_bytes'] / 1e6:6,.0f} {peak / 1e6:6,.0f}"
        print(f"    {label(p | {'search': {}}):80} {figures}")


def report(record: dict[str, Any]) -> None:
    points = [p for p in record["points"] if p["load"] == "serial"]
    compare_speed(of(points, "hnsw"), of(points, *GRAPH_PEERS), (0.95, 0.99))
    compare_builds(of(points, "hnsw"), of(points, *GRAPH_PEERS))
    same_code_size = {"pq_m": record["data"]["dim"] // 2}
    ours, theirs = (of(points, name, **same_code_size) for name in ("ivfpq", "faiss-ivfpq-fs"))
    compare_speed(ours, theirs, (0.95, 0.99))
    compare_builds(ours, theirs)
    compare_speed(of(points, "lsh"), of(points, "flat"), (0.9,))
    print(f"  the harness costs {1e6 / of(points, 'null')[0]['qps']:.3f} microseconds a query")
    print(f"  {sum(p['noisy'] for p in points)} of {len(points)} points were noisy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", choices=DATA_SETS, help="default: all")
    parser.add_argument("--saved", action="store_true", help="read the last run's records")
    parser.add_argument("--one-build", action="store_true", help="of each engine; half the time")
    args = parser.parse_args()
    print(describe_machine())
    for name in args.data or DATA_SETS:
        saved = cache_folder() / f"index-speed-{name}.json"
        if not args.saved:
            DATA_SETS[name].ready()
            engines = (f"--engine={engine}" for engine in ENGINES)
            budget = BUDGET // 2 if args.one_build else BUDGET
            annvil(
                "bench", name, *engines, "--budget", budget, "--python", sys.executable, "-o", saved
            )
        print(f"\n{name}, from {saved}")
        report(json.loads(saved.read_text()))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
