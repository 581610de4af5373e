"""The truth for a PostgreSQL table: streamed through annvil, or by the server's own exact scans."""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
from common import THREADS, describe_machine, measured_run, median_and_range, seconds_of
from real_data import TEXT
from servers import MissingServerError, Postgres, as_text, copy_vectors

K = 100
EXACT_SCAN = f"SELECT id FROM items ORDER BY embedding <=> %s::vector LIMIT {K}"


def compare(server: Postgres, corpus: Path, queries: Path, sample: int, memory: str) -> None:
    rows, asked = np.load(corpus, mmap_mode="r"), np.load(queries)
    with server.connect() as admin, tempfile.TemporaryDirectory() as folder:
        admin.execute(f"CREATE UNLOGGED TABLE items (id bigint, embedding vector({rows.shape[1]}))")
        copy_vectors(admin, "items", rows)
        admin.execute("VACUUM ANALYZE items")
        output = Path(folder, "truth.csv")
        command = ["truth", server.address(), queries, "--table", "items", "--metric", "cosine"]
        command += ["-k", K, "--memory", memory, "--threads", THREADS, "-o", output]
        runs = [measured_run(*command) for _ in range(4)][1:]
        truth = np.genfromtxt(output, delimiter=",", names=True)["neighbor_id"].reshape(-1, K)

        answers: list[set[int]] = []

        def scan() -> None:
            found = admin.execute(EXACT_SCAN, [as_text(asked[len(answers)])])
            answers.append({row for (row,) in found})

        scans = [seconds_of(scan) for _ in range(sample + 1)][1:]
        version = admin.execute("SHOW server_version").fetchall()[0][0]
    seconds = [run.seconds for run in runs]
    by_scans = statistics.median(scans) * len(asked)
    shared = sum(len(found & set(best)) for found, best in zip(answers, truth, strict=False))
    print(f"{len(rows):,} x {rows.shape[1]}, {len(asked):,} queries, k = {K}, PostgreSQL {version}")
    print(f"annvil truth --memory {memory}: {median_and_range(seconds, 2)} s")
    print(f"  peak RSS {max(run.peak_bytes for run in runs) / 1e6:.0f} MB")
    print(f"one sequential scan, of {sample}: {median_and_range(scans, 3)} s")
    print(f"  for all the queries: {by_scans:,.0f} s")
    print(f"annvil is {by_scans / statistics.median(seconds):,.0f} times as fast")
    print(f"the scans and the truth share {shared} of {K * len(answers)} neighbours")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs=2, type=Path, help="corpus and queries (text-168k's)")
    parser.add_argument("--sample", type=int, default=10, help="scans to time (10)")
    parser.add_argument("--memory", default="64M", help="annvil's budget (64M)")
    options = parser.parse_args()
    corpus, queries = options.files or (TEXT.ready().corpus, TEXT.queries)
    print(describe_machine())
    try:
        with Postgres() as server:
            compare(server, corpus, queries, options.sample, options.memory)
    except MissingServerError as missing:
        print(f"Not measured: {missing}")


if __name__ == "__main__":
    main()
