"""`annvil truth` on unkind inputs, each against the same job made kind, and the bare product."""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import THREADS, annvil, describe_machine, race, seconds_of
from real_data import DATA_SETS, TEXT, DataSet
from threadpoolctl import threadpool_limits
from truth_speed import Matrix, bare_product, best_block

QUERIES = 1000
CLUSTERS = 100


class Job(NamedTuple):
    corpus: Matrix
    queries: Matrix
    metric: str
    suffix: str = "npy"


def cases(data: DataSet, rows: int) -> Iterator[tuple[str, Job, Job]]:
    """Each has its name, the unkind job and the kind one."""
    x, q = np.load(data.ready().corpus)[:rows], np.load(data.queries)[:QUERIES]
    rng = np.random.default_rng(0)
    spread = np.float32(x.std(axis=0).mean())
    plain, by_l2 = Job(x, q, data.metric), Job(x, q, "l2")

    def noise(count: int, size: float) -> Matrix:
        return size * spread * rng.standard_normal((count, x.shape[1]), np.float32)

    near = plain._replace(queries=q[0] + noise(len(q), 0.01))
    far_first = near._replace(corpus=x[np.argsort(-((x - q[0]) ** 2).sum(axis=1))])
    yield "sorted from far to near", far_first, near
    yield (
        "the same in Parquet",
        far_first._replace(suffix="parquet"),
        near._replace(suffix="parquet"),
    )
    few = near.queries[:3]
    yield "the same, 3 queries", far_first._replace(queries=few), near._replace(queries=few)
    nearest = ((x[:CLUSTERS] ** 2).sum(axis=1) - 2 * x @ x[:CLUSTERS].T).argmin(axis=1)
    yield "in the order of clusters", plain._replace(corpus=x[np.argsort(nearest)]), plain

    huge = q.copy()
    huge[0] *= 1e6
    yield "one huge query", by_l2._replace(queries=huge), by_l2
    for name, size in (("copies", 0), ("near copies", 0.03)):
        repeated = x.copy()
        repeated[::2] = q.mean(axis=0) + noise(len(repeated[::2]), size)
        yield f"half the rows are {name}", by_l2._replace(corpus=repeated), by_l2
    for factor in (100, 3000):
        loud_x, loud_q = x.copy(), q.copy()
        for vectors in (loud_x, loud_q):
            vectors[:, 0] = noise(len(vectors), factor)[:, 0]
        yield f"one dimension {factor} times the rest", Job(loud_x, loud_q, "l2"), by_l2

    half = x.shape[1] // 2
    left, right = x.copy(), q.copy()
    left[:, half:] = right[:, :half] = 0
    yield "every distance ties", Job(left, right, "ip"), Job(x, q, "ip")
    yield "ties, 20 queries", Job(left, right[:20], "ip"), Job(x, q[:20], "ip")
    signs = np.sign(left) * spread
    yield "ties under l2", Job(signs.copy(), right, "l2"), by_l2
    signs[:, half:] = x[0, half:]
    yield "such ties with shared dimensions", Job(signs, right, "l2"), by_l2


def command_for(job: Job, stem: Path, k: int) -> Callable[[], object]:
    corpus, queries = stem.with_suffix(f".{job.suffix}"), stem.with_suffix(".queries.npy")
    if job.suffix == "npy":
        np.save(corpus, job.corpus)
    else:
        column = pa.FixedSizeListArray.from_arrays(job.corpus.ravel(), job.corpus.shape[1])
        pq.write_table(pa.table({"vector": column}), corpus, use_dictionary=False)
    np.save(queries, job.queries)
    flags = ["--metric", job.metric, "-k", k, "--threads", THREADS]
    return partial(annvil, "truth", corpus, queries, *flags, "-o", stem.with_suffix(".truth.npy"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", choices=DATA_SETS, default=TEXT.name)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="the cases with this in their name")
    parser.add_argument("-k", type=int, default=100)
    args = parser.parse_args()
    threadpool_limits(THREADS)
    print(f"{describe_machine()}\n{'':36} seconds  x the kind job  x the bare product")
    block = None
    for name, unkind, kind in cases(DATA_SETS[args.data], args.rows):
        if args.only not in name:
            continue
        block = best_block(kind.corpus, kind.queries) if block is None else block
        with tempfile.TemporaryDirectory() as folder:
            work: dict[str, Callable[[], object]] = {
                "unkind": command_for(unkind, Path(folder, "unkind"), args.k),
                "kind": command_for(kind, Path(folder, "kind"), args.k),
                "bare": partial(bare_product, unkind.corpus, unkind.queries, block),
            }
            times = race({key: partial(seconds_of, run) for key, run in work.items()}, args.rounds)
        ours, usual, bare = (statistics.median(seconds) for seconds in times.values())
        print(f"{name:36} {ours:7.3f} {ours / usual:15.2f} {ours / bare:19.2f}", flush=True)


if __name__ == "__main__":
    main()
