"""Peak memory and time of `annvil truth --memory 128M` as the corpus grows tenfold."""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
from common import THREADS, describe_machine, measured_run
from real_data import TEXT
from recipes.saving import atomically


def tiled(source: Path, copies: int) -> Path:
    path = source.with_suffix(f".x{copies}.npy")
    if not path.exists():
        rows = np.load(source, mmap_mode="r")
        with atomically(path) as partial:
            shape = (copies * len(rows), rows.shape[1])
            out = np.lib.format.open_memmap(partial, "w+", rows.dtype, shape)
            out.reshape(copies, *rows.shape)[:] = rows
            out.flush()
    return path


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(describe_machine())
    for corpus in (TEXT.ready().corpus, tiled(TEXT.corpus, 10)):
        rows = len(np.load(corpus, mmap_mode="r"))
        with tempfile.TemporaryDirectory() as folder:
            command = ["truth", corpus, TEXT.queries, "--metric", TEXT.metric, "-k", 100]
            command += ["--memory", "128M", "--threads", THREADS, "-o", Path(folder, "truth.npy")]
            runs = [measured_run(*command) for _ in range(4)][1:]
        seconds = statistics.median(run.seconds for run in runs)
        print(
            f"{rows:>9,} rows ({corpus.stat().st_size / 1e9:.1f} GB): {seconds:.2f} s, "
            f"{seconds / rows * 1e6:.2f} s for each million rows, "
            f"peak RSS {max(run.peak_bytes for run in runs) / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
