"""Makes the real data sets in the cache folder. Stop it at any time; it resumes."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from common import cache_folder
from recipes import fashion, photo_sift, text


class DataSet(NamedTuple):
    name: str
    metric: str
    make: Callable[[Path], None]
    holds_bytes: bool = False  # whole numbers up to 255, saved as float32

    @property
    def folder(self) -> Path:
        return cache_folder() / self.name

    @property
    def corpus(self) -> Path:
        return self.folder / "corpus.npy"

    @property
    def queries(self) -> Path:
        """Every recipe writes this file last."""
        return self.folder / "queries.npy"

    def ready(self) -> "DataSet":
        if not self.queries.exists():
            self.make(self.folder)
        return self


FASHION = DataSet("fashion-mnist", "l2", fashion.make, holds_bytes=True)
TEXT = DataSet("text-168k", "cosine", text.make)
PHOTO_SIFT = DataSet("photo-sift-1m", "l2", photo_sift.make, holds_bytes=True)
DATA_SETS = {data.name: data for data in (FASHION, PHOTO_SIFT, TEXT)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", choices=DATA_SETS, help="default: all")
    for name in parser.parse_args().data or DATA_SETS:
        print(DATA_SETS[name].ready().folder)


if __name__ == "__main__":
    main()
