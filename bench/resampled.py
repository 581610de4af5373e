"""A corpus of the reference size, resampled from a few real embeddings. For timing only.

Each row is the real mean, plus 0.7 x a random centred real row, plus 0.714 x Gaussian noise of
the real covariance, normalised. That keeps the offset and the spectrum of the real vectors.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from common import cache_folder

ROWS = 168_343
QUERIES = 1_000
BLOCK = 8_192


def add_seed_argument(parser: argparse.ArgumentParser) -> None:
    data = os.environ.get("ANNVIL_TEST_DATA")
    parser.add_argument(
        "--seed-vectors",
        type=Path,
        default=Path(data, "modernbert", "corpus.parquet") if data else None,
        required=not data,
        help="a Parquet file with real embeddings in its column 'vector'",
    )


def resampled(seed_vectors: Path, rows: int, seed: int) -> Path:
    """Writes the set to the cache folder, unless it is there."""
    path = cache_folder() / f"resampled-{seed_vectors.stem}-{rows}-{seed}.npy"
    if path.exists():
        return path
    real = np.stack(pq.read_table(seed_vectors)["vector"].to_numpy()).astype(np.float64)
    mean = real.mean(axis=0)
    centred = real - mean
    variances, axes = np.linalg.eigh(np.cov(centred.T))
    colouring = (axes * np.sqrt(variances.clip(0))).T.astype(np.float32)
    random = np.random.default_rng(seed)
    partial = path.with_suffix(".partial")
    out = np.lib.format.open_memmap(partial, "w+", np.float32, (rows, real.shape[1]))
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        noise = random.standard_normal((count, real.shape[1]), np.float32) @ colouring
        block = mean + 0.7 * centred[random.integers(len(real), size=count)] + 0.714 * noise
        out[first : first + count] = block / np.linalg.norm(block, axis=1, keepdims=True)
    out.flush()
    return partial.rename(path)


def reference_set(seed_vectors: Path) -> tuple[Path, Path]:
    return resampled(seed_vectors, ROWS, 1), resampled(seed_vectors, QUERIES, 2)
