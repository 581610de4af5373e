"""The time that Parquet adds to `annvil truth`, against pyarrow only streaming the same column."""

import argparse
import itertools
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import THREADS, describe_machine, measured_run, median_and_range, race, seconds_of
from real_data import TEXT


def as_parquet(array_path: Path, codec: str, group_rows: int) -> Path:
    """In the shape that jammi writes, with pyarrow's defaults otherwise."""
    path = array_path.with_suffix(f".{codec}-{group_rows}.parquet")
    if not path.exists():
        rows = np.load(array_path)
        vectors = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
        table = pa.table({"_row_id": [f"doc-{row}" for row in range(len(rows))], "vector": vectors})
        partial_path = path.with_suffix(".partial")
        pq.write_table(table, partial_path, compression=codec, row_group_size=group_rows)
        partial_path.rename(path)
    return path


def tuned_stream(path: Path) -> None:
    """Small batches through a buffered stream, which is twice as fast as pyarrow's defaults."""
    file = pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    for _ in file.iter_batches(256, columns=["vector"]):
        pass


def compare(corpus: Path, out: Path, rounds: int) -> None:
    peaks = []

    def truth(source: Path) -> float:
        flags = ["--metric", "cosine", "-k", 100, "--memory", "128M", "--threads", THREADS]
        run = measured_run("truth", source, TEXT.queries, *flags, "-o", out)
        peaks.append(run.peak_bytes)
        return run.seconds

    times = race(
        {
            "truth from Parquet": partial(truth, corpus),
            "truth from .npy": partial(truth, TEXT.corpus),
            "pyarrow, tuned": partial(seconds_of, partial(tuned_stream, corpus)),
        },
        rounds,
    )
    print(f"\n{corpus.name}, {corpus.stat().st_size / 1e6:.0f} MB")
    for name, seconds in times.items():
        print(f"{name:18} {median_and_range(seconds, 2)} s")
    parquet, npy, stream = map(statistics.median, times.values())
    print(
        f"Parquet adds {(parquet - npy) / stream:.2f} of the stream; {max(peaks) / 1e6:.0f} MB RSS"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    print(f"{describe_machine()}; pyarrow {pa.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        for codec, group_rows in itertools.product(("zstd", "snappy"), (16_384, 1 << 20)):
            corpus = as_parquet(TEXT.ready().corpus, codec, group_rows)
            compare(corpus, Path(folder, "truth.npy"), args.rounds)


if __name__ == "__main__":
    main()
