import numpy as np
from usearch.index import Index

rows = np.random.default_rng(0).standard_normal((12, 8)).astype(np.float32)
for dtype, metric in [
    ("f32", "cos"),
    ("bf16", "ip"),
    ("e4m3", "l2sq"),
    ("i8", "cos"),
    ("b1", "hamming"),
]:
    index = Index(ndim=8, metric=metric, dtype=dtype, connectivity=2)
    index.add(np.arange(12), np.packbits(rows > 0, axis=1) if dtype == "b1" else rows, threads=1)
    index.remove(3)
    index.save(f"{dtype}.usearch")
