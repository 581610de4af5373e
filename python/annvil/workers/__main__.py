"""Runs the worker that the one argument names."""

import os
import sys


def main() -> None:
    # Libraries print, from C as well, so the protocol moves to descriptors that they do not know.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    sys.stdout = sys.stderr
    # A file in the user's folder must not stand in for the library that is measured.
    sys.path[:] = [folder for folder in sys.path if folder]

    from .server import serve

    serve(sys.argv[1] if len(sys.argv) == 2 else "", requests, replies)


if __name__ == "__main__":
    main()
