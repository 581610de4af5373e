"""Truth from Python, over 100 million rows, and on Dask. The large rows are generated, since only
speed and memory are measured."""

import argparse
import ctypes
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
from common import (
    THREADS,
    cache_folder,
    describe_machine,
    installed_package,
    measured_run,
    median_and_range,
    race,
    seconds_of,
)
from real_data import TEXT
from recipes.saving import atomically

DIM = 128
BLOCK_ROWS = 1_000_000


def generated(rows: int, seed: int) -> Path:
    path = cache_folder() / f"generated-{rows}-{seed}.u8bin"
    if not path.exists():
        random = np.random.default_rng(seed)
        with atomically(path) as partial_path, partial_path.open("wb") as file:
            file.write(np.array([rows, DIM], "<u4").tobytes())
            for first in range(0, rows, BLOCK_ROWS):
                file.write(
                    random.bit_generator.random_raw(
                        min(BLOCK_ROWS, rows - first) * DIM // 8
                    ).tobytes()
                )
    return path


def python_overhead(annvil: ModuleType) -> None:
    """The C call is timed on handles that are open already."""
    corpus, queries = np.load(TEXT.ready().corpus), np.load(TEXT.queries)
    lib = annvil._library.lib
    with annvil._call.Call() as call:
        inputs = annvil.exact.open_inputs(call, corpus, queries, 100, "cosine", {})

        def in_c() -> None:
            found = ctypes.c_void_p()
            assert lib.annvil_truth(*inputs, None, ctypes.byref(found), None) == 0
            lib.annvil_neighbours_close(found)

        work: dict[str, Callable[[], object]] = {
            "the C call": in_c,
            "annvil.truth": partial(annvil.truth, corpus, queries, 100, "cosine", progress=False),
        }
        times = race({name: partial(seconds_of, run) for name, run in work.items()}, 9)
    for name, seconds in times.items():
        ratio = statistics.median(seconds) / statistics.median(times["the C call"])
        print(f"{name:14} {median_and_range(seconds, 3)} s  {ratio:.3f} x", flush=True)


def streamed(rows: int, queries: Path, out: Path) -> float:
    corpus = generated(rows, 0)
    run = measured_run(
        "truth", corpus, queries, "--metric", "l2", "-k", 100, "--threads", THREADS, "-o", out
    )
    print(
        f"{rows:>11,} rows: {run.seconds:6.1f} s, {run.seconds / rows * 1e9:.0f} ns a row, "
        f"peak RSS {run.peak_bytes / 1e6:.0f} MB",
        flush=True,
    )
    return run.seconds


def on_dask(corpus: Path, queries: Path, out: Path) -> float:
    """The whole command, with its start of Python, against workers that are running."""
    from distributed import LocalCluster

    with LocalCluster(
        host="127.0.0.1", dashboard_address=None, n_workers=THREADS, threads_per_worker=1
    ) as cluster:
        flags = ["--dask", cluster.scheduler_address, "--python", sys.executable, "-o", out]
        return measured_run("truth", corpus, queries, "--metric", "l2", "-k", 100, *flags).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, default=100_000_000, help="each takes 128 bytes of disk"
    )
    parser.add_argument("--queries", type=int, default=1000)
    args = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as name:
        folder, queries = Path(name), generated(args.queries, 1)
        python_overhead(installed_package(folder))

        streamed(args.rows // 10, queries, folder / "tenth.npy")
        plain = streamed(args.rows, queries, folder / "plain.npy")
        seconds = on_dask(generated(args.rows, 0), queries, folder / "dask.npy")
        same = (folder / "plain.npy").read_bytes() == (folder / "dask.npy").read_bytes()
        print(f"on Dask: {seconds:.1f} s, {seconds / plain:.2f} x the plain run; identical: {same}")


if __name__ == "__main__":
    main()
