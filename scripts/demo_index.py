"""Builds the demo's usearch index over Fashion-MNIST, and sets 1,000 test images aside."""

import argparse
import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from usearch.index import Index

IDX_HEADER_BYTES = 16
PIXELS = 28 * 28


def images(path: Path) -> NDArray[np.uint8]:
    pixels = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=IDX_HEADER_BYTES)
    return pixels.reshape(-1, PIXELS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("index", type=Path)
    args = parser.parse_args()
    args.index.parent.mkdir(parents=True, exist_ok=True)
    queries = images(args.dataset / "t10k-images-idx3-ubyte.gz")[:1000]
    np.save(args.index.with_name("queries.npy"), queries)
    corpus = images(args.dataset / "train-images-idx3-ubyte.gz").astype(np.float32)
    print(f"Building a usearch index over {len(corpus):,} images; this happens once.", flush=True)
    index = Index(ndim=PIXELS, metric="l2sq", dtype="f32")
    index.add(np.arange(len(corpus)), corpus)
    partial = args.index.with_suffix(".partial")
    index.save(str(partial))
    partial.rename(args.index)


if __name__ == "__main__":
    main()
