"""The annvil command, in this process so that it reads tables with this environment's pyarrow."""

import ctypes
import os
import signal
import sys

from ._library import MODULES


def main() -> int:
    for number in (signal.SIGINT, signal.SIGPIPE):  # as a program in C finds them
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGPIPE:
            signal.signal(number, signal.SIG_DFL)
    os.environ.setdefault("ANNVIL_PYTHON", sys.executable)
    words = [os.fsencode(word) for word in sys.argv]
    command = ctypes.CDLL(str(MODULES / "command.so"))
    return int(command.main(len(words), (ctypes.c_char_p * (len(words) + 1))(*words)))


if __name__ == "__main__":
    sys.exit(main())
