import struct
from pathlib import Path

import numpy as np

Path("rowmap").write_bytes(struct.pack("<II3sI2s", 1, 3, b"abc", 2, b"17"))
Path("text").write_text('\ufeffid\r\n"a b"\n\n-17\n1.700000000000000000e+01\n', "utf-8")
np.save("unicode.npy", np.array(["é", "abc"], ">U3"))
np.save("bytes.npy", np.array([b"a", b"abc"]))
np.save("integers.npy", np.array([[1], [-2]], "i2"))
