"""The whole `annvil truth` command from Parquet against pyarrow only streaming the same column."""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import THREADS, describe_machine, measured_run, median_and_range, race, seconds_of
from real_data import TEXT


def as_parquet(array_path: Path, codec: str) -> Path:
    """In the shape that jammi writes, with pyarrow's defaults otherwise."""
    path = array_path.with_suffix(f".{codec}.parquet")
    if not path.exists():
        rows = np.load(array_path)
        vectors = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
        table = pa.table({"_row_id": [f"doc-{row}" for row in range(len(rows))], "vector": vectors})
        pq.write_table(table, path.with_suffix(".partial"), compression=codec)
        path.with_suffix(".partial").rename(path)
    return path


def stream(path: Path, batch_rows: int | None) -> None:
    """With pyarrow's defaults, or else in small batches through a buffered stream."""
    options = {"buffer_size": 1 << 20, "pre_buffer": False} if batch_rows else {}
    for _ in pq.ParquetFile(path, **options).iter_batches(batch_rows or 65536, columns=["vector"]):
        pass


def compare(corpus: Path, queries: Path, out: Path, rounds: int) -> None:
    peaks = []

    def truth() -> float:
        command = ["truth", corpus, queries, "--metric", "cosine", "-k", 100, "--memory", "128M"]
        run = measured_run(*command, "--threads", THREADS, "-o", out)
        peaks.append(run.peak_bytes)
        return run.seconds

    times = race(
        {
            "annvil truth": truth,
            "pyarrow, defaults": partial(seconds_of, partial(stream, corpus, None)),
            "pyarrow, tuned": partial(seconds_of, partial(stream, corpus, 256)),
        },
        rounds,
    )
    print(f"\n{corpus.name}, {corpus.stat().st_size / 1e6:.0f} MB")
    print(f"annvil's peak RSS: {max(peaks) / 1e6:.0f} MB")
    for name, seconds in times.items():
        ratio = statistics.median(times["annvil truth"]) / statistics.median(seconds)
        print(f"{name:18} {median_and_range(seconds, 2)} s; annvil takes {ratio:.2f} x that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    corpus, queries = TEXT.ready().corpus, TEXT.queries
    print(f"{describe_machine()}; pyarrow {pa.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        for codec in ("zstd", "snappy"):
            compare(as_parquet(corpus, codec), queries, Path(folder, "truth.npy"), args.rounds)


if __name__ == "__main__":
    main()
