"""Peak memory and time of `annvil truth --memory 128M` as the corpus grows tenfold."""

import argparse
import statistics
import tempfile
from pathlib import Path

from common import THREADS, describe_machine, measured_run
from resampled import ROWS, add_seed_argument, reference_set, resampled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_seed_argument(parser)
    args = parser.parse_args()
    _, queries = reference_set(args.seed_vectors)
    print(describe_machine())
    for rows in (ROWS, 10 * ROWS):
        corpus = resampled(args.seed_vectors, rows, 1)
        with tempfile.TemporaryDirectory() as folder:
            command = [
                "truth",
                corpus,
                queries,
                "--metric",
                "cosine",
                "-k",
                100,
                "--memory",
                "128M",
            ]
            command += ["--threads", THREADS, "-o", Path(folder, "truth.npy")]
            runs = [measured_run(*command) for _ in range(4)][1:]
        seconds = statistics.median(run.seconds for run in runs)
        print(
            f"{rows:>9,} rows ({corpus.stat().st_size / 1e9:.1f} GB): {seconds:.2f} s, "
            f"{seconds / rows * 1e6:.2f} s for each million rows, "
            f"peak RSS {max(run.peak_bytes for run in runs) / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
