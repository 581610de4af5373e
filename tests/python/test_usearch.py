import json
import struct
from pathlib import Path

import numpy as np
import pytest
from support import (
    FIXTURES,
    ISAS,
    TEST_DATA,
    annvil,
    library_keys,
    needs_test_data,
    read_ivecs,
    refused,
    search,
    vectors,
    write_index,
)

CORPUS, QUERIES = vectors(900, 40), vectors(50, 40, seed=1)
OLD = FIXTURES / "usearch"


@pytest.fixture(autouse=True)
def _queries():
    np.save("queries.npy", QUERIES)


@pytest.mark.parametrize("metric", ["cos", "ip", "l2sq"])
@pytest.mark.parametrize(
    "dtype", ["f64", "f32", "f16", "bf16", "e5m2", "e4m3", "e3m2", "e2m3", "i8", "u8"]
)
def test_every_stored_type_gives_the_librarys_ids(dtype, metric):
    index = write_index("i.usearch", CORPUS, np.arange(900) * 7 + 3, metric, dtype, connectivity=5)
    for ef in (4, 30):
        same = (
            search("i.usearch", "queries.npy", "--set", f"ef={ef}")
            == library_keys(index, QUERIES, ef=ef)
        ).all(axis=1)
        # The library sums narrow types in float32, so a near-tie may fall the other way.
        assert same.sum() >= (50 if dtype in ("f64", "f32") else 49)


def test_bits_break_ties_as_the_library_does():
    index = write_index("i.usearch", np.packbits(CORPUS > 0, axis=1), metric="hamming", dtype="b1")
    packed = np.packbits(QUERIES > 0, axis=1)
    np.save("packed.npy", packed)
    for queries in ("packed.npy", "queries.npy"):
        assert (
            search("i.usearch", queries, "--set", "efSearch=12")
            == library_keys(index, packed, ef=12)
        ).all()


def test_byte_queries_are_not_rescaled():
    corpus, queries = (CORPUS * 20).astype(np.int8), (QUERIES * 20).astype(np.int8)
    index = write_index("i.usearch", corpus, metric="l2sq", dtype="i8")
    np.save("queries.npy", queries)
    assert (search("i.usearch", "queries.npy") == library_keys(index, queries)).all()


def test_removed_keys_are_walked_through_and_short_lists_padded():
    index = write_index("i.usearch", CORPUS, remove=range(6, 900))
    found = search("i.usearch", "queries.npy")
    assert (found == library_keys(index, QUERIES)).all()
    assert (found[:, 6:] == -1).all()


def test_a_key_may_own_several_vectors():
    index = write_index("i.usearch", CORPUS, np.arange(900) % 20, multi=True)
    assert (search("i.usearch", "queries.npy") == library_keys(index, QUERIES)).all()


def test_keys_use_all_64_bits():
    index = write_index("i.usearch", CORPUS, np.arange(900, dtype=np.uint64) + np.uint64(2**63))
    assert (search("i.usearch", "queries.npy") == index.search(QUERIES, 10).keys).all()
    refused(
        "search", "i.usearch", "queries.npy", "-k", 5, "-o", "f.ivecs", saying=["32-bit", ".npy"]
    )


def test_answers_do_not_depend_on_the_cpu_and_the_file_is_untouched():
    write_index("i.usearch", CORPUS, dtype="f16")
    Path("i.usearch").chmod(0o444)
    before = Path("i.usearch").read_bytes()
    answers = set()
    for threads, isa in enumerate(ISAS, 1):
        annvil(
            "search",
            "i.usearch",
            "queries.npy",
            "-k",
            20,
            "-o",
            "f.csv",
            "--threads",
            threads,
            ANNVIL_ISA=isa,
        )
        answers.add(Path("f.csv").read_text())
    assert len(answers) == 1
    assert Path("i.usearch").read_bytes() == before


@pytest.mark.parametrize("name", sorted(path.stem for path in OLD.glob("*.usearch")))
def test_older_releases(name):
    queries = OLD / ("query_bits.npy" if name.endswith("b1") else "queries.npy")
    assert (
        search(OLD / f"{name}.usearch", queries, "--set", "ef=10") == np.load(OLD / f"{name}.npy")
    ).all()


@needs_test_data
@pytest.mark.parametrize("isa", ISAS)
def test_peer_runs(isa):
    folder = TEST_DATA / "peer-indexes"
    runs = json.loads((folder / "expected.json").read_text())["runs"]
    runs = [run for run in runs if run["library"] == "usearch"]
    assert len(runs) == 18
    for run in runs:
        found = search(
            folder / run["file"],
            folder / "query.fvecs",
            "--set",
            f"ef={run['knob_value']}",
            ANNVIL_ISA=isa,
        )
        assert (found == read_ivecs(folder / run["ivecs"])).all(), run["ivecs"]


HEAD = 8 + CORPUS.nbytes
FIRST_NODE = HEAD + 64 + 40 + 2 * len(CORPUS)


def test_64_bit_counts_and_40_bit_links():
    index = write_index("i.usearch", CORPUS)
    data = Path("i.usearch").read_bytes()
    wide = bytearray(struct.pack("<QQ", 900, 160) + data[8:FIRST_NODE])
    wide[8 + HEAD + 16] = 2
    at = FIRST_NODE
    for level in np.frombuffer(data, np.int16, 900, HEAD + 104):
        wide += data[at : at + 10]
        at += 10
        for capacity in [32] + [16] * level:
            links = np.frombuffer(data, np.uint8, 4 * capacity, at + 4).reshape(-1, 4)
            wide += data[at : at + 4] + np.pad(links, [(0, 0), (0, 1)]).tobytes()
            at += 4 + 4 * capacity
    Path("wide.usearch").write_bytes(wide)
    assert (search("wide.usearch", "queries.npy") == library_keys(index, QUERIES)).all()


def overwritten(offset, value):
    return lambda data: data[:offset] + value + data[offset + len(value) :]


@pytest.mark.parametrize(
    ("damage", "saying"),
    [
        (lambda data: data[:5000], "truncated"),
        (lambda data: data[: HEAD + 30], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"x", "follow the last node"),
        (lambda data: data[HEAD:], "without its vectors"),
        (lambda data: b"", "not a"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (overwritten(FIRST_NODE + 14, struct.pack("<I", 900)), "link out of range"),
        (overwritten(FIRST_NODE + 10, struct.pack("<I", 33)), "33 links"),
        (overwritten(HEAD + 96, struct.pack("<Q", 900)), "entry"),
        (overwritten(HEAD + 7, b"\3"), "reads 2.x"),
        (overwritten(HEAD + 13, b"p"), "pearson"),
    ],
)
def test_a_damaged_index_is_refused(damage, saying):
    write_index("i.usearch", CORPUS)
    Path("i.usearch").write_bytes(damage(Path("i.usearch").read_bytes()))
    refused(
        "search", "i.usearch", "queries.npy", "-k", 5, "-o", "f.npy", saying=["i.usearch", saying]
    )


def test_queries_must_fit():
    write_index("i.usearch", CORPUS)
    command = ["search", "i.usearch", "queries.npy", "-o", "f.npy", "-k"]
    refused(*command, 901, saying=["900 rows"])
    np.save("queries.npy", QUERIES[:, :39])
    refused(*command, 5, saying=["39 dimensions", "40"])
    np.save("queries.npy", np.where(np.arange(50)[:, None] == 17, np.inf, QUERIES))
    refused(*command, 5, saying=["row 17", "infinity"])
