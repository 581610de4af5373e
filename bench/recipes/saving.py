"""Files that appear whole or not at all, so that a recipe can stop anywhere and resume."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    yield partial
    partial.rename(path)


def save_array(path: Path, array: NDArray[Any]) -> None:
    with atomically(path) as partial, partial.open("wb") as stream:
        np.save(stream, array)
