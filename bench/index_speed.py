"""annvil's hnsw, ivfpq and lsh against their peers, at equal recall on one search thread.

One `annvil bench` measures each family, and this script only divides its figures. annvil's own
engines take one query a call, and a peer gets the better of that and a batch. Each record is kept
in the cache folder, with a plot of its one-thread points.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common import annvil, cache_folder, describe_machine, help_faiss_choose_kernels
from real_data import DATA_SETS, DataSet

Point = dict[str, Any]
QUANTISED_PEERS = ("faiss-hnsw-sq", "scann", "rabitq-qg", "rabitq-ivf", "svs")
FAMILIES = {
    "hnsw": ("hnsw", "hnsw-sketch=hnsw", "hnswlib", *QUANTISED_PEERS),
    "ivfpq": ("ivfpq", "faiss-ivfpq-fs"),
    "lsh": ("lsh", "flat", "null"),
}
# annvil finds out by itself that a set holds only bytes. The peers have to be told.
FOR_BYTES = ("faiss-hnsw-sq.codes=8bit_direct", "faiss-hnsw-sq.refine=false", "svs.dtype=u8")
POINTS_PER_BUILD = 5
LSH_QUERIES = 100


def label(point: Point) -> str:
    setting = point["build"] | point.get("effective_build", {}) | point["search"]
    return " ".join([point["engine"], *(f"{name}={value}" for name, value in setting.items())])


def compare_speed(points: list[Point], ours: str, targets: Sequence[float]) -> None:
    for target in targets:
        best: dict[str, Point] = {}
        for p in sorted(points, key=lambda p: p["qps"]):
            best |= {p["engine"]: p} if round(p["recall"], 9) >= target else {}
        own = best.get(ours)
        print(f"  {ours} at recall {target}")
        for p in sorted(best.values(), key=lambda p: -p["qps"]):
            ratio = f"{own['qps'] / p['qps']:6.2f} x" if own and p is not own else ""
            speed = f"{p['qps']:9,.0f} QPS {'batched' if p['batched'] else 'singly':7}"
            print(f"    {label(p):90} {p['recall']:.4f} {speed} {ratio}")


def compare_builds(points: list[Point]) -> None:
    print("  build seconds, index MB, and peak MB without the input and the idle worker")
    for name, p in {label(p | {"search": {}}): p for p in points}.items():
        peak = p["peak_rss_bytes"] - p["input_rss_bytes"] - p["idle_rss_bytes"]
        figures = f"{p['build_seconds']:6.1f} {p['index_bytes'] / 1e6:6,.0f} {peak / 1e6:6,.0f}"
        print(f"    {name:90} {figures}")


def report(family: str, record: dict[str, Any]) -> None:
    points = record["points"]
    print(f"  {sum(p['noisy'] for p in points)} of {len(points)} points were noisy")
    if family == "lsh":
        compare_speed(points, family, (0.9,))
        idle = next(p for p in points if p["engine"] == "null")
        print(f"  the harness costs {1e6 / idle['qps']:.3f} microseconds a query")
        return
    if family == "ivfpq":
        points = [p for p in points if p["build"]["pq_m"] == record["data"]["dim"] // 2]
    compare_speed(points, family, (0.95, 0.99))
    if family == "hnsw":
        compare_speed(points, "hnsw-sketch", (0.95, 0.99))
    compare_builds(points)


def plot(record: dict[str, Any], svg: Path) -> None:
    """Each setting in its faster way, so the one panel is titled "perhaps batched"."""
    faster = {label(p): p for p in sorted(record["points"], key=lambda p: p["qps"])}
    points = [p | {"batched": None} for p in record["points"] if p is faster[label(p)]]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(record | {"points": points}, file)
        file.flush()
        annvil("report", file.name, "--svg", svg)


def bench_flags(family: str, data: DataSet, builds: int, left_out: list[str]) -> list[str]:
    flags = [f"--engine={engine}" for engine in FAMILIES[family] if engine not in left_out]
    if family == "hnsw":
        # Naming M keeps sketches out of the plain engine's own choice of builds.
        degrees = ",".join(("16", "32", "8")[:builds])
        settings = [f"hnsw.M={degrees}", f"hnsw-sketch.M={degrees}", "hnsw-sketch.sketch=1"]
        settings += FOR_BYTES if data.holds_bytes else ()
        flags += [f"--set={s}" for s in settings if s.partition(".")[0] not in left_out]
        flags.append("-k10,100")
    if family == "lsh":
        flags.append(f"--max-queries={LSH_QUERIES}")
    return [*flags, f"--budget={builds * POINTS_PER_BUILD}", f"--python={sys.executable}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", choices=DATA_SETS, help="default: all")
    parser.add_argument("--family", action="append", choices=FAMILIES, help="default: all")
    parser.add_argument("--builds", type=int, choices=(1, 2, 3), default=2, help="of each engine")
    parser.add_argument("--seeds", type=int, default=3, help="times that each build is made")
    parser.add_argument("--without", action="append", default=[], help="a peer to leave out")
    parser.add_argument("--saved", action="store_true", help="read the last run's records")
    args = parser.parse_args()
    help_faiss_choose_kernels()
    print(describe_machine())
    for name in args.data or DATA_SETS:
        for family in args.family or FAMILIES:
            saved = cache_folder() / f"{family}-speed-{name}.json"
            if not args.saved:
                flags = bench_flags(family, DATA_SETS[name].ready(), args.builds, args.without)
                flags.append(f"--seeds={args.seeds}")
                annvil("bench", name, *flags, "-o", saved)
            print(f"\n{name}, from {saved}")
            record = json.loads(annvil("report", saved, "--json"))
            record["points"] = [p for p in record["points"] if p["load"] == "serial"]
            at_k = {k: [p for p in record["points"] if p["k"] == k] for k in (10, 100)}
            for k, points in at_k.items():
                if points:
                    print(f" k = {k}")
                    report(family, record | {"points": points})
            plot(record | {"points": at_k[10]}, saved.with_suffix(".svg"))
            sys.stdout.flush()


if __name__ == "__main__":
    main()
