"""annvil's own index file: samples of each format version, and damage to them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from builtin_support import HEADER, IndexFile, full_effort, recall_with_ties
from support import FIXTURES, flip_bit, refused, search

SAMPLES = FIXTURES / "annvil-1"
NAMES = sorted(path.stem for path in SAMPLES.glob("*.annvil"))
QUERIES = SAMPLES / "queries.npy"


def copy_of(name):
    return IndexFile(shutil.copyfile(SAMPLES / f"{name}.annvil", "i.annvil"))


def assert_refused(*saying):
    refused("search", "i.annvil", QUERIES, "-k", 5, "-o", "f.npy", saying=["i.annvil", *saying])


@pytest.mark.parametrize("name", NAMES)
def test_version_1_gives_the_answers_that_it_gave(name):
    index = copy_of(name)
    index.save()
    assert index.header["version"] == 1
    assert Path("i.annvil").read_bytes() == (SAMPLES / f"{name}.annvil").read_bytes()
    assert (search("i.annvil", QUERIES, k=5) == np.load(SAMPLES / f"{name}.npy")).all()


@pytest.mark.parametrize("name", ["hnsw4-cosine", "hnsw8-ip", "ivfpq4-l2", "lsh-ip", "flat-cosine"])
def test_version_1_gives_the_exact_answers_at_full_effort(name):
    engine = copy_of(name).header["engine"].decode()
    found = search("i.annvil", QUERIES, *full_effort(engine), k=5)
    corpus = np.load(SAMPLES / "corpus.npy")
    assert recall_with_ties(found, corpus, np.load(QUERIES), name.split("-")[1]) == 1


@pytest.mark.parametrize("name", ["hnsw32-l2", "ivfpq4-l2", "lsh-l2"])
def test_a_cut_or_a_flipped_bit_in_any_section_is_refused(name):
    index = copy_of(name)
    ends = [int(offset + size) for offset, size in index.header["sections"] if size]
    for end in [9, HEADER.itemsize, *ends]:
        index.data[: end - 1].tofile("i.annvil")
        assert_refused("truncated")
    for end in [HEADER.itemsize, *ends]:
        index.save()
        flip_bit("i.annvil", end - 1)
        assert_refused("damaged", "checksum", "build it again")
    Path("i.annvil").write_bytes(index.data.tobytes() + b"\n")
    assert_refused("follow its end")


def test_a_flipped_bit_in_any_field_of_the_header_is_refused():
    for _, offset in HEADER.fields.values():
        copy_of("hnsw8-ip")
        flip_bit("i.annvil", offset)
        assert_refused("damaged")


@pytest.mark.parametrize(
    ("field", "value", "saying"),
    [
        ("version", 2, "upgrade annvil"),
        ("engine", b"vamana", "upgrade annvil"),
        ("version", 0, "impossible value"),
        ("writer", b"\x1b[2J", "impossible value"),
        ("count", 0, "impossible value"),
        ("metric", 4, "impossible value"),
        ("dtype", 6, "impossible value"),
        ("sections", 2**63, "impossible value"),
        ("count", 49, "wrong size"),
        ("dim", 7, "wrong size"),
        ("values", 0, "out of its range"),
        ("rerank", 2, "out of its range"),
        ("id_kind", 2, "number of ids"),
    ],
)
def test_a_header_under_a_right_checksum_is_still_checked(field, value, saying):
    index = copy_of("hnsw8-ip")
    index.header[field] = value
    index.save()
    assert_refused(saying)


@pytest.mark.parametrize(
    ("name", "section", "place", "value", "saying"),
    [
        ("hnsw8-ip", "links", 0, 48, "leads nowhere"),
        ("hnsw8-ip", "links", -1, 40, "leads nowhere"),
        ("hnsw8-ip", "row_of_node", 0, 48, "not its rows"),
        ("hnsw8-ip", "row_of_node", 0, 1, "not its rows"),
        ("hnsw8-ip", "next_twin", 2, 0, "not its rows"),
        ("ivfpq4-l2", "first_blocks", 1, 9, "leads nowhere"),
        ("ivfpq4-l2", "row_of_slot", 0, 48, "leads nowhere"),
        ("lsh-l2", "slot_starts", 5, 49, "leads nowhere"),
        ("lsh-l2", "members", -1, 48, "leads nowhere"),
    ],
)
def test_a_section_under_a_right_checksum_is_still_checked(name, section, place, value, saying):
    index = copy_of(name)
    index.section(section)[place] = value
    index.save()
    assert_refused("damaged", saying)
