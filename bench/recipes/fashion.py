"""fashion-mnist: Zalando's 60,000 training images, with the 10,000 test images as queries."""

import gzip
from pathlib import Path

import numpy as np

from recipes.saving import save_array

SOURCE = Path("/usr/share/datasets/fashion-mnist")
IDX_HEADER = 16


def make(folder: Path) -> None:
    for name, part in (("corpus", "train"), ("queries", "t10k")):
        data = gzip.decompress((SOURCE / f"{part}-images-idx3-ubyte.gz").read_bytes())
        pixels = np.frombuffer(data, np.uint8, offset=IDX_HEADER).reshape(-1, 28 * 28)
        save_array(folder / f"{name}.npy", pixels.astype(np.float32))
