import numpy as np
from safetensors.numpy import save_file

values = np.arange(12).reshape(3, 4)
save_file({"x": values.astype("f2")}, "one", metadata={"a": "b"})
save_file({"x": values.astype("f4"), "ids": np.arange(3)}, "with-ids")
save_file({"x": values.astype("i4").reshape(3, 2, 2)}, "integers")
