import faiss
import numpy as np

faiss.omp_set_num_threads(1)
rows = np.random.default_rng(0).standard_normal((16, 4)).astype(np.float32)
for number, recipe in enumerate(
    [
        "Flat",
        "IDMap,HNSW2",
        "HNSW2,SQ6",
        "IDMap2,L2norm,SQfp16",
        "Pad6,IVF3,Flat",
        "IVF4_HNSW2,SQ4",
        "PCA2,IVF2,SQ8",
        "RR,IVF2,PQ2x3np",
        "IVF2,PQ4x2np",
        "ITQ,LSHt",
        "LSHrt",
        "IVF8,Flat",
    ]
):
    by_dot = number % 2 == 1 and "LSH" not in recipe
    index = faiss.index_factory(
        4, recipe, faiss.METRIC_INNER_PRODUCT if by_dot else faiss.METRIC_L2
    )
    index.train(rows)
    if "IDMap" in recipe:
        index.add_with_ids(rows, np.arange(16) * 3)
    else:
        # Mostly empty lists have a table of their own.
        index.add(rows[:2] if "IVF8" in recipe else rows)
    faiss.write_index(index, f"{number}.faiss")
