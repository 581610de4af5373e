"""What `annvil check LOCK` does, as a careful user would write it with pyarrow, NumPy and usearch.

The hashes run beside the rest, the corpus is streamed, and each setting is searched once on all
threads. It takes cosine over Parquet, with row numbers for keys, and its truth is float32.
"""

import hashlib
import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray
from usearch.index import Index

BATCH_ROWS = 8192


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def batches(path: Path) -> Iterator[NDArray[np.float32]]:
    file = pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    for batch in file.iter_batches(BATCH_ROWS, columns=["vector"]):
        yield batch.column(0).flatten().to_numpy().reshape(len(batch), -1)


def exact_neighbours(corpus: Path, queries: NDArray[np.float32], k: int) -> NDArray[np.int64]:
    """After the first batch, only the scores that beat a query's k-th best are sorted."""
    numbers, first = np.arange(len(queries)), 0
    for rows in batches(corpus):
        scores = queries @ rows.T
        scores *= 1 / np.sqrt(np.einsum("ij,ij->i", rows, rows))
        if first == 0:
            ids = np.argpartition(scores, -k, axis=1)[:, -k:]
            best = np.take_along_axis(scores, ids, axis=1)
        else:
            at = np.flatnonzero(scores > best.min(axis=1, keepdims=True))
            query, row = np.divmod(at, len(rows))
            place = k + np.arange(len(at)) - np.searchsorted(query, numbers)[query]
            room = [(0, 0), (0, place.max(initial=k) + 1 - k)]
            best, ids = np.pad(best, room, constant_values=-np.inf), np.pad(ids, room)
            best[query, place], ids[query, place] = scores.ravel()[at], first + row
            kept = np.argpartition(best, -k, axis=1)[:, -k:]
            best, ids = np.take_along_axis(best, kept, 1), np.take_along_axis(ids, kept, 1)
        first += len(rows)
    return np.take_along_axis(ids, np.argsort(-best, axis=1), axis=1)


def main(lock_path: Path) -> int:
    lock = json.loads(lock_path.read_text())
    paths = {file["role"]: lock_path.parent / file["path"] for file in lock["files"]}
    hashes = ThreadPoolExecutor().map(sha256, paths.values())
    queries = np.concatenate(list(batches(paths["queries"])))
    truth = exact_neighbours(paths["corpus"], queries, max(p["k"] for p in lock["points"]))
    index = Index.restore(str(paths["index"]), view=True)
    assert index is not None
    recalls = []
    for point in lock["points"]:
        k, index.expansion_search = point["k"], point["search"]["ef"]
        found = index.search(queries, k).keys.astype(np.int64)
        both = np.sort(np.hstack([found, truth[:, :k]]), axis=1)
        recalls.append(float((both[:, 1:] == both[:, :-1]).sum() / found.size))
    if list(hashes) != [file["sha256"] for file in lock["files"]]:
        return 3
    print(json.dumps(recalls))
    return any(recall < p["floor"] for recall, p in zip(recalls, lock["points"], strict=True))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
