from pathlib import Path

import numpy as np

values = np.arange(24).reshape(4, 6)
for number, dtype in enumerate(["<f4", ">f8", "<f2", "u1", ">i8", "?", np.longdouble]):
    np.save(f"{number}.npy", np.asarray(values, dtype, order="CF"[number % 2]))
np.save("images.npy", values.reshape(4, 2, 3).astype("f4"))
with Path("archive").open("wb") as file:
    np.savez(file, ids=np.array(list("abcd")), x=np.asfortranarray(values, "f4"))
