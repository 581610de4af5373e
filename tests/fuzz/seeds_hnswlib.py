import hnswlib
import numpy as np

for space, count, dim in [("l2", 12, 4), ("cosine", 20, 3), ("ip", 7, 1), ("l2", 0, 2)]:
    index = hnswlib.Index(space, dim)
    index.init_index(count + 2, M=2, ef_construction=8)
    if count:
        index.add_items(np.random.default_rng(0).standard_normal((count, dim)), num_threads=1)
        index.mark_deleted(3)
    index.save_index(f"{space}-{count}.bin")
