"""What scripts/test-wheel runs, where the wheel has nothing but Python to lean on."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import chromadb
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def annvil(*words):
    command = [sys.executable, "-m", "annvil", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


assert not shutil.which("cc")
for library in ("hdf5", "jansson", "yaml", "curl", "pq", "zip"):
    assert not list(Path("/usr/lib").glob(f"*/lib{library}[-_.]*")), library

rng = np.random.default_rng(0)
corpus, queries = (rng.standard_normal((rows, 16), np.float32) for rows in (3000, 100))
truth = np.argsort(((queries[:, None] - corpus.astype(float)) ** 2).sum(axis=2), axis=1)[:, :10]
np.save("queries.npy", queries)
np.savez_compressed("corpus.npz", corpus)
column = pa.FixedSizeListArray.from_arrays(corpus.ravel(), corpus.shape[1])
pq.write_table(pa.table({"vector": column}), "corpus.parquet")
with h5py.File("corpus.hdf5", "w") as file:
    file.create_dataset("train", data=corpus, compression="gzip")
for name in ("corpus.parquet", "corpus.hdf5", "corpus.npz"):
    annvil("truth", name, "queries.npy", "--metric", "l2", "-k", "10", "-o", "truth.npy")
    assert (np.load("truth.npy") == truth).all(), name

client = chromadb.PersistentClient("chroma_db", chromadb.Settings(anonymized_telemetry=False))
collection = client.create_collection("docs", configuration={"hnsw": {"ef_search": 10}})
collection.add([str(row) for row in range(len(corpus))], corpus)
found = collection.query(queries, n_results=10)["ids"]
pairs = zip(found, truth, strict=True)
expected = np.mean([len({*map(int, ids)} & {*rows}) / 10 for ids, rows in pairs])
record = json.loads(annvil("audit", "chroma_db", "--queries", "queries.npy", "-k", "10", "--json"))
(recall,) = (point["recall"] for point in record["points"] if point["at_default"])
assert abs(recall - expected) < 0.02, (recall, expected)

sources = ["--corpus", "corpus.parquet", "--queries", "queries.npy", "--metric", "l2"]
assert "hnsw" in annvil("bench", *sources, "--engine", "hnsw", "--budget", "1", "--runs", "1")
assert "FAIL" in annvil("demo")
print("The wheel reads Parquet, HDF5, npz and Chroma, and runs a benchmark and the demo.")
