"""Runs the command as a user would, and computes what it should say by other means."""

import json
import os
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from usearch.index import Index

ROOT = Path(__file__).parents[2]
ANNVIL = Path(os.environ.get("ANNVIL", ROOT / "build" / "annvil")).resolve()
FIXTURES = ROOT / "tests" / "fixtures"
TEST_DATA = (
    Path(os.environ["ANNVIL_TEST_DATA"]).resolve() if os.environ.get("ANNVIL_TEST_DATA") else None
)
NOT_ERRORS = ("annvil: reading ", "annvil: warning:", "annvil: shard ")
# So wide that no line is folded, and a test finds a phrase wherever it falls.
UNFOLDED = {"COLUMNS": "100000"}
ISAS = ["scalar", "avx2", "avx512bw", "avx512", "neon"]

needs_test_data = pytest.mark.skipif(
    TEST_DATA is None, reason="ANNVIL_TEST_DATA does not name the folder of outside test data"
)


def annvil(*words, code=0, **environment):
    # A sanitizer's own exit code would otherwise pass for a missed floor.
    sanitizers = {
        name: f"{os.environ.get(name, '')}:exitcode=99"
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")
    }
    done = subprocess.run(
        [ANNVIL, *map(str, words)],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **UNFOLDED, **sanitizers, **environment},
        timeout=300,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done


def peak_kilobytes(*words):
    """Through GNU time, because a child of this process would inherit its peak memory."""
    command = ["time", "-f", "%M", ANNVIL, *map(str, words)]
    return int(subprocess.run(command, capture_output=True, check=True).stderr.split()[-1])


def record(*words, code=0):
    return json.loads(annvil(*words, "--json", code=code).stdout)


def refused(*words, saying, code=3):
    """The command must fail with one message that has all of `saying`, and leave no file."""
    before = sorted(Path().rglob("*"))
    done = annvil(*words, code=code)
    errors = [line for line in done.stderr.splitlines() if not line.startswith(NOT_ERRORS)]
    errors = [
        line
        for line in errors
        if not re.fullmatch(r"annvil: [a-z ]+, \d+%(, about .* left)?", line)
    ]
    assert len(errors) == 1, done.stderr
    for part in saying:
        assert part in errors[0]
    assert done.stdout == ""
    assert sorted(Path().rglob("*")) == before


def truth(corpus, queries, *flags, metric="l2", k=5, **environment):
    command = ["truth", corpus, queries, "--metric", metric, "-k", k, "-o", "truth.npy", *flags]
    annvil(*command, **environment)
    return np.load("truth.npy")


def search(index, queries, *flags, k=10, **environment):
    annvil("search", index, queries, "-k", k, "-o", "found.npy", *flags, **environment)
    return np.load("found.npy")


def distances(corpus, queries, metric):
    x, q = np.asarray(corpus, np.float64), np.asarray(queries, np.float64)
    if metric == "l2":
        return np.stack([np.sqrt(((x - one) ** 2).sum(axis=1)) for one in q])
    if metric == "hamming":
        return np.stack([(x != one).sum(axis=1) for one in q]).astype(float)
    dots = np.stack([(x * one).sum(axis=1) for one in q])
    if metric == "ip":
        return -dots
    return 1 - dots / np.linalg.norm(q, axis=1)[:, None] / np.linalg.norm(x, axis=1)


def exact(corpus, queries, metric="l2", k=5):
    return np.argsort(distances(corpus, queries, metric), axis=1, kind="stable")[:, :k]


def recall(found, right):
    return np.mean([len(set(f) & set(r)) / len(r) for f, r in zip(found, right, strict=True)])


def vectors(rows, dim=24, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, dim)).astype(np.float32)


def list_column(matrix):
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def write_parquet(path, matrix, ids=None, **columns):
    named = {} if ids is None else {"_row_id": ids}
    pq.write_table(pa.table({**named, **columns, "vector": list_column(matrix)}), path)


def write_vecs(path, matrix):
    Path(path).write_bytes(b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in matrix))


def read_ivecs(path):
    flat = np.fromfile(path, np.int32)
    return flat.reshape(-1, flat[0] + 1)[:, 1:]


def write_rowmap(path, ids):
    entries = (struct.pack("<I", len(text)) + text for text in map(str.encode, ids))
    Path(path).write_bytes(struct.pack("<I", 1) + b"".join(entries))


def write_index(path, corpus, keys=None, metric="cos", dtype="f32", remove=(), **options):
    dim = corpus.shape[1] * (8 if dtype == "b1" and corpus.dtype == np.uint8 else 1)
    index = Index(ndim=dim, metric=metric, dtype=dtype, **options)
    keys = np.arange(len(corpus)) if keys is None else keys
    index.add(np.asarray(keys, np.uint64), corpus, threads=1)
    for key in remove:
        index.remove(int(key))
    index.save(str(path))
    return index


def library_keys(index, queries, k=10, ef=64):
    index.expansion_search = ef
    matches = index.search(queries, k, threads=1)
    return np.where(np.arange(k) < matches.counts[:, None], matches.keys.astype(np.int64), -1)


def flip_bit(path, offset):
    data = bytearray(Path(path).read_bytes())
    data[offset] ^= 1
    Path(path).write_bytes(data)


def edit_json(path, change):
    content = json.loads(Path(path).read_text())
    change(content)
    Path(path).write_text(json.dumps(content, indent=2))


def cases(prefix):
    return (
        sorted(path.name for path in (TEST_DATA / "cases").glob(prefix + "*"))
        if TEST_DATA
        else [prefix]
    )


def assert_reads(path, matrix, *flags):
    """The file must give the truth of `matrix` for the queries in queries.npy."""
    assert (truth(path, "queries.npy", *flags) == exact(matrix, np.load("queries.npy"))).all()


def assert_refuses(path, *saying, suffix=""):
    command = ["truth", path + suffix, "queries.npy", "--metric", "l2", "-k", 5, "-o", "t.npy"]
    refused(*command, saying=[path, *saying])


def write_big_ann(path, matrix):
    Path(path).write_bytes(struct.pack("<II", *matrix.shape) + matrix.tobytes())
