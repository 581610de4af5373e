"""Failures, as the one sentence that a reply has room for."""

import re

# Where the name that pip knows is not the name that is imported.
PACKAGES = {"faiss": "faiss-cpu", "sklearn": "scikit-learn", "svs": "scalable-vs", "yaml": "pyyaml"}


class RefusedError(Exception):
    """A request that cannot be met, for a reason that the user can act on."""


def plain(error: BaseException) -> str:
    """The message on one line, without the C++ signature and source line that faiss puts first."""
    return re.sub(r"^Error in .*? at \S+:\d+: (Error: )?", "", " ".join(str(error).split()))


def sentence(error: BaseException, python: str) -> str:
    if isinstance(error, RefusedError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        package = PACKAGES.get(error.name, error.name)
        return f"{error.name} is not installed; run: {python} -m pip install {package}"
    if isinstance(error, MemoryError):
        return "out of memory"
    text = plain(error)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
