"""`annvil build`: its parameters, ids and output, and its files under the other commands."""

import csv
import json
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from builtin_support import IndexFile, build, build_command, clustered, sets
from support import (
    ANNVIL,
    annvil,
    exact,
    recall,
    record,
    refused,
    search,
    write_index,
    write_parquet,
)

CORPUS, QUERIES = clustered(400), clustered(30, seed=1)
TRUTH = exact(CORPUS, QUERIES, k=10)
ORDER = np.random.default_rng(2).permutation(400)
OWN = ["i.annvil", "--queries", "queries.npy", "-k", 10]
INPUTS = [*OWN, "--corpus", "corpus.npy"]
IDS = {
    "string": [f'dôc "{row}", x' for row in range(400)],
    "integer": [7 * row - 50 for row in range(400)],
}


@pytest.fixture(autouse=True)
def _vectors():
    np.save("corpus.npy", CORPUS)
    np.save("queries.npy", QUERIES)


def searched_recall(*flags):
    return pytest.approx(recall(search("i.annvil", "queries.npy", *flags), TRUTH))


def audited_recall(*words):
    result = record("audit", *words)
    assert result["warnings"] == []
    return result["points"][0]["recall"]


@pytest.mark.parametrize(
    ("recipe", "saying"),
    [
        ("hnsw M=1", "2 to 256"),
        ("hnsw M=257", "2 to 256"),
        ("hnsw M=-4", "2 to 256"),
        ("hnsw M=4294967312", "2 to 256"),
        ("hnsw M=many", "2 to 256"),
        ("hnsw M=32 ef_construction=31", "from M, which is 32, to 100000"),
        ("hnsw bits=16", "4, 8 or 32"),
        ("hnsw ef=0", "from 1 to"),
        ("hnsw M=8,16", "one value"),
        ("hnsw nlist=4", "ef, M, ef_construction, bits"),
        ("hnsw rerank=2", "leave out rerank"),
        ("ivfpq nlist=0", "from 1 to"),
        ("ivfpq nlist=401", "1 to the number of rows, 400"),
        ("ivfpq pq_m=25", "1 to the number of dimensions, 24"),
        ("ivfpq pq_bits=6", "4 or 8"),
        ("lsh tables=0", "1 to 256"),
        ("lsh hashes=33", "1 to 32"),
        ("flat ef=10", "no parameter 'ef'"),
        ("annoy", "hnsw, ivfpq, lsh, flat"),
    ],
)
def test_an_impossible_parameter_is_refused_with_its_range(recipe, saying):
    refused(*build_command(recipe), saying=[saying], code=2)


def test_requests_that_make_no_sense():
    refused("build", "hnsw", "corpus.npy", "-o", "i.annvil", saying=["--metric"], code=2)
    refused(*build_command("hnsw", metric="hamming"), saying=["l2, cosine or ip"], code=2)
    refused(*build_command("lsh"), "--codes-only", saying=["ivfpq"], code=2)
    refused(*build_command("ivfpq rerank=2"), "--codes-only", saying=["rerank"], code=2)
    refused(*build_command("lsh", path="i.usearch"), saying=["i.usearch", "hnsw"], code=2)
    refused(*build_command("flat", path="/dev/null"), saying=["device"], code=2)
    build("hnsw8")
    refused("audit", *INPUTS, "--set", "M=8", saying=["rebuild"], code=2)


@pytest.mark.parametrize(("scale", "saying"), [(1e20, "up to"), (1e-20, "at least")])
def test_lengths_that_float32_cannot_square_are_refused(scale, saying):
    np.save("far.npy", CORPUS * np.float32(scale))
    refused(*build_command("hnsw8", "far.npy"), saying=["far.npy", saying, "rescale"])
    build("flat", corpus="far.npy")
    assert (search("i.annvil", "far.npy", k=1)[:, 0] == np.arange(400)).all()


@pytest.mark.parametrize(
    ("recipe", "built", "default"),
    [
        (
            "hnsw M=5 ef_construction=20 bits=8 ef=11",
            {"M": 5, "ef_construction": 20, "bits": 8},
            {"ef": 11},
        ),
        (
            "ivfpq nlist=9 pq_m=5 pq_bits=4 nprobe=2 rerank=3",
            {"nlist": 9, "pq_m": 5, "pq_bits": 4},
            {"nprobe": 2, "rerank": 3},
        ),
        ("lsh tables=3 hashes=7 probes=2", {"tables": 3, "hashes": 7}, {"probes": 2}),
    ],
)
def test_the_file_keeps_its_parameters_and_the_default_search(recipe, built, default):
    said = record(*build_command(recipe), "--seed", 5)["index"]
    assert (said["build"], said["search"], said["seed"]) == (built, default, 5)
    assert said["index_bytes"] == Path("i.annvil").stat().st_size
    assert json.dumps(built) in json.dumps(record("data", "info", "i.annvil"))
    shown = annvil("data", "info", "i.annvil").stdout
    assert all(f"{name} {value}" in shown for name, value in built.items())
    point = record("audit", *INPUTS)["points"][0]
    assert (point["build"], point["search"]) == (built, default)
    spelled_out = sets(" ".join(f"{name}={value}" for name, value in default.items()))
    assert point["recall"] == searched_recall() == searched_recall(*spelled_out).expected
    for name in default:
        assert point["recall"] < searched_recall("--set", f"{name}=100").expected


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
def test_codes_only(metric):
    build("ivfpq4", metric=metric)
    size, found = Path("i.annvil").stat().st_size, search("i.annvil", "queries.npy")
    reranked = audited_recall(*OWN, "--set", "rerank=3")
    build("ivfpq4", "--codes-only", metric=metric)
    assert Path("i.annvil").stat().st_size == size - CORPUS.nbytes
    assert (search("i.annvil", "queries.npy") == found).all()
    assert audited_recall(*INPUTS, "--set", "rerank=3") == reranked
    refused("audit", *OWN, saying=["i.annvil", "--corpus"])
    command = ["search", "i.annvil", "queries.npy", "-k", 1, "-o", "f.npy", "--set", "rerank=2"]
    refused(*command, saying=["does not rerank"], code=2)


@pytest.mark.parametrize("flags", [[], ["--codes-only"]])
def test_a_stale_corpus_is_noticed(flags):
    build("ivfpq4", *flags)
    np.save("corpus.npy", CORPUS[ORDER])
    assert "stale" in annvil("audit", *INPUTS).stderr
    np.save("corpus.npy", CORPUS[:300])
    refused("audit", *INPUTS, saying=["i.annvil", "300"])
    np.save("corpus.npy", np.concatenate([CORPUS, CORPUS[:5] + 1]))
    assert "5 rows have no live key" in annvil("audit", *INPUTS).stderr


def write_table(path, ids, order=range(400)):
    if path.endswith(".parquet"):
        write_parquet(path, CORPUS[order], [ids[row] for row in order])
        return
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        lines = [[ids[row], json.dumps(CORPUS[row].tolist())] for row in order]
        csv.writer(file).writerows([["id", "vector"], *lines])


@pytest.mark.parametrize("path", ["corpus.parquet", "corpus.csv"])
@pytest.mark.parametrize("kind", IDS)
def test_ids_are_kept_and_joined(kind, path):
    ids = list(map(str, IDS[kind]))
    write_table(path, IDS[kind])
    build("hnsw M=3 ef=10", corpus=path)
    assert IndexFile().section("ids", "u1").tobytes().decode().split("\0") == [*ids, ""]
    assert record("data", "info", "i.annvil")["vectors"]["ids"] == kind
    expected = searched_recall()
    write_table(path, IDS[kind], ORDER)
    assert audited_recall(*OWN, "--corpus", path) == expected
    assert audited_recall(*INPUTS) == expected
    assert audited_recall(*OWN) == expected

    annvil("search", "i.annvil", "queries.npy", "-k", 10, "-o", "found.csv")
    with Path("found.csv").open(newline="", encoding="utf-8") as file:
        written = [line["neighbor_id"] for line in csv.DictReader(file)]
    assert written == [ids[row] for row in np.load("found.npy").ravel()]

    write_table(path, IDS[kind], range(1, 400))
    refused("audit", *OWN, "--corpus", path, saying=[f"'{ids[0]}'", path])


@pytest.mark.parametrize("kind", IDS)
def test_an_index_without_ids_joins_a_corpus_that_has_them_by_row(kind):
    write_table("corpus.parquet", IDS[kind])
    build("hnsw M=3 ef=10", "--id-column", "none", corpus="corpus.parquet")
    assert len(IndexFile().section("ids")) == 0
    assert audited_recall(*OWN, "--corpus", "corpus.parquet") == searched_recall()
    write_table("corpus.parquet", IDS[kind], range(300))
    refused("audit", *OWN, "--corpus", "corpus.parquet", saying=["400 rows", "300"])


def test_ids_that_cannot_be_kept_are_refused():
    command = build_command("flat", "corpus.parquet")
    write_table("corpus.parquet", [*IDS["integer"][:399], 20])
    refused(*command, saying=["row 399", "'20'", "--id-column"])
    write_table("corpus.parquet", [*IDS["string"][:399], "a\0b"])
    refused(*command, saying=["zero byte"])


def test_first_indexes_only_those_rows():
    write_table("corpus.parquet", IDS["string"])
    build("flat", "--first", 50, corpus="corpus.parquet")
    assert (search("i.annvil", "queries.npy") == exact(CORPUS[:50], QUERIES, k=10)).all()
    assert audited_recall(*OWN, "--corpus", "corpus.parquet", "--first", 50) == 1


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))


@pytest.mark.parametrize("path", ["i.annvil", "i.usearch", "i.hnswlib"])
def test_a_failed_build_leaves_the_old_file(path):
    build("hnsw8", path=path)
    old = Path(path).read_bytes()
    np.save("bad.npy", np.where(np.arange(400)[:, None] == 399, np.inf, CORPUS))
    refused(*build_command("hnsw", "bad.npy", path=path), saying=["bad.npy", "row 399"])
    before = sorted(Path().iterdir())
    command = [ANNVIL, *build_command("hnsw", path=path)]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
    assert (done.returncode, path in done.stderr) == (3, True)
    assert sorted(Path().iterdir()) == before
    assert Path(path).read_bytes() == old


@pytest.mark.parametrize(
    ("corpus", "output"),
    [
        ("corpus.npy", "./corpus.npy"),
        ("corpus.npy", "link.annvil"),
        ("shards", "shards/1.npy"),
        ("both.npz:train", "both.npz"),
    ],
)
def test_the_output_is_never_an_input(corpus, output):
    Path("shards").mkdir()
    np.save("shards/0.npy", CORPUS[:200])
    np.save("shards/1.npy", CORPUS[200:])
    np.savez("both.npz", train=CORPUS, test=QUERIES)
    Path("link.annvil").symlink_to("corpus.npy")
    old = Path(output).read_bytes()
    refused(*build_command("flat", corpus, path=output), saying=["write elsewhere"], code=2)
    assert Path(output).read_bytes() == old
    build("flat", corpus=corpus)
    assert (search("i.annvil", "queries.npy") == TRUTH).all()


@pytest.mark.parametrize("corpus", [[], ["--corpus", "corpus.parquet"]], ids=["own", "corpus"])
@pytest.mark.parametrize(
    ("good", "poor"),
    [
        ("hnsw", "hnsw M=2 ef_construction=2"),
        ("ivfpq pq_m=24 pq_bits=8", "ivfpq pq_m=2"),
        ("lsh", "lsh tables=1 hashes=20"),
    ],
)
@pytest.mark.release_build
def test_a_gate_holds_rebuilt_indexes_to_its_floors(good, poor, corpus):
    write_table("corpus.parquet", IDS["string"])
    write_table("shuffled.parquet", IDS["string"], ORDER)
    write_table("half.parquet", IDS["string"], range(200))
    build(good, corpus="corpus.parquet")
    annvil("freeze", *OWN, *corpus)
    (point,) = json.loads(Path("annvil.lock.json").read_text())["points"][:1]
    assert point["measured"] == searched_recall()
    build(good, "--threads", 3, corpus="corpus.parquet")
    assert record("check")["warnings"] == []
    for recipe, rows, code in [(good, "shuffled", 0), (good, "half", 1), (poor, "corpus", 1)]:
        build(recipe, corpus=f"{rows}.parquet", path="new.annvil")
        annvil("check", "--index", "new.annvil", code=code)
    build(poor, corpus="corpus.parquet")
    refused("check", saying=["i.annvil"])


def test_a_built_in_graph_can_replace_a_librarys():
    write_index("old.usearch", CORPUS, metric="l2sq")
    annvil("freeze", "old.usearch", *OWN[1:], "--set", "ef=64")
    build("hnsw")
    assert "frozen with usearch" in annvil("check", "--index", "i.annvil").stderr
    build("hnsw", metric="cosine")
    annvil("check", "--index", "i.annvil", code=1)
