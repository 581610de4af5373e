"""Rows with attributes, and filtered truth by NumPy."""

import struct
from pathlib import Path

import numpy as np
from support import distances


def filtered_truth(corpus, queries, allowed, k, metric="l2"):
    """`allowed` is a mask of the rows, or one for each query."""
    apart = np.where(allowed, distances(corpus, queries, metric), np.inf)
    order = np.argsort(apart, axis=1, kind="stable")[:, :k]
    return np.where(np.isfinite(np.take_along_axis(apart, order, 1)), order, -1)


def filtered_recall(found, right):
    wanted = [set(rows) - {-1} for rows in right]
    return np.mean([len(set(f) & w) / len(w) for f, w in zip(found, wanted, strict=True) if w])


def write_spmat(path, tags):
    starts = np.cumsum([0, *map(len, tags)], dtype="<i8")
    flat = np.array([tag for row in tags for tag in row], "<i4")
    header = struct.pack("<qqq", len(tags), flat.max() + 1, len(flat))
    values = np.ones(len(flat), "<f4")
    Path(path).write_bytes(header + starts.tobytes() + flat.tobytes() + values.tobytes())
