"""`truth` for 1 to 10 queries, as a share of the memory bandwidth.

The bandwidth is that of the faster of two ways to read the same array on all threads: BLAS's
product with one vector, and NumPy's maximum. annvil is timed on the array and on the file.
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from common import THREADS, annvil, describe_machine, installed_package, race, seconds_of
from real_data import DATA_SETS, PHOTO_SIFT, TEXT, DataSet
from threadpoolctl import threadpool_limits

K = 100
BLOCK_BYTES = 1 << 19
COUNTS = (1, 3, 10)


def read_blocks(path: Path, thread: int) -> None:
    """Copies a thread's share out of the page cache, and looks at none of it."""
    block = [bytearray(BLOCK_BYTES)]
    with path.open("rb") as file:
        for offset in range(thread * BLOCK_BYTES, path.stat().st_size, THREADS * BLOCK_BYTES):
            os.preadv(file.fileno(), block, offset)


def compare(data: DataSet, truth: Callable[..., object], folder: Path, rounds: int) -> None:
    corpus, queries = np.load(data.ready().corpus), np.load(data.queries)
    shares, pool = np.array_split(corpus.view(np.int32), THREADS), ThreadPoolExecutor(THREADS)
    read_share = partial(read_blocks, data.corpus)
    readers: dict[str, Callable[[], object]] = {
        "BLAS": lambda: corpus @ queries[0],
        "maximum": lambda: list(pool.map(np.max, shares)),
    }
    work = readers | {"the file alone": lambda: list(pool.map(read_share, range(THREADS)))}
    for count in COUNTS:
        few, saved = queries[:count], folder / f"{count}.npy"
        np.save(saved, few)
        flags = ["--metric", data.metric, "-k", K, "--threads", THREADS, "-o", folder / "truth.npy"]
        work[f"{count}, annvil.truth"] = partial(
            truth, corpus, few, K, data.metric, threads=THREADS, progress=False
        )
        work[f"{count}, the command"] = partial(annvil, "truth", data.corpus, saved, *flags)
    times = race({name: partial(seconds_of, run) for name, run in work.items()}, rounds)
    seconds = {name: statistics.median(values) for name, values in times.items()}
    least = min(seconds[name] for name in readers)
    print(f"\n{data.name}, {corpus.nbytes / 1e6:.0f} MB")
    for name, taken in seconds.items():
        rate = corpus.nbytes / taken / 1e9
        print(f"{name:18} {taken * 1e3:6.1f} ms {rate:5.1f} GB/s {least / taken:5.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", choices=DATA_SETS, help="default: the large")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    threadpool_limits(THREADS)
    print(describe_machine())
    with tempfile.TemporaryDirectory() as name:
        package = installed_package(Path(name))
        for data in args.data or (TEXT.name, PHOTO_SIFT.name):
            compare(DATA_SETS[data], package.truth, Path(name), args.rounds)


if __name__ == "__main__":
    main()
