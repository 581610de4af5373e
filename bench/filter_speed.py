"""The built-in hnsw's recall and speed, and the time of the truth, as a filter narrows."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import annvil, describe_machine, measured_run
from real_data import DATA_SETS, DataSet

SHARES = (0.5, 0.2, 0.1, 0.03, 0.01, 0.001)


def truth_seconds(data: DataSet, folder: Path) -> list[float]:
    rows = len(np.load(data.corpus, mmap_mode="r"))
    draws = folder / "draws.parquet"
    pq.write_table(pa.table({"draw": np.random.default_rng(0).random(rows)}), draws)
    command = ["truth", data.corpus, data.queries, "--metric", data.metric, "-k", 10]
    command += ["-o", folder / "truth.npy", "--attributes", draws, "--where"]
    return [min(measured_run(*command, f"draw < {s}").seconds for _ in range(2)) for s in SHARES]


def sweep(data: DataSet, folder: Path) -> None:
    index, queries = data.folder / "hnsw.annvil", folder / "queries.npy"
    if not index.exists():
        annvil("build", "hnsw", data.corpus, "--metric", data.metric, "-o", index)
    np.save(queries, np.load(data.queries)[:1000])
    shares = ",".join(map(str, SHARES))
    record = json.loads(
        annvil("audit", index, "--queries", queries, "--selectivity", shares, "--json")
    )
    print(
        f"\n{data.name}: truth; recall@10 and QPS during the search; recall and short lists after"
    )
    points = record["selectivity"]
    for seconds, during, after in zip(
        truth_seconds(data, folder), points[::2], points[1::2], strict=True
    ):
        print(
            f"{during['selectivity']:6.1%} {seconds:6.2f} s   "
            f"{during['recall']:.4f} {during['qps']:8,.0f}"
            f"   {after['recall']:.4f} {after['short_lists']:5.0%}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", choices=DATA_SETS, help="default: all")
    print(describe_machine())
    for name in parser.parse_args().data or DATA_SETS:
        with tempfile.TemporaryDirectory() as folder:
            sweep(DATA_SETS[name].ready(), Path(folder))


if __name__ == "__main__":
    main()
