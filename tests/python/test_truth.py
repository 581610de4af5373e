import csv
import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import (
    ANNVIL,
    ISAS,
    TEST_DATA,
    annvil,
    cases,
    distances,
    exact,
    needs_test_data,
    peak_kilobytes,
    read_ivecs,
    refused,
    truth,
    vectors,
    write_parquet,
)

CORPUS, QUERIES = vectors(700, 37) + 2, vectors(33, 37, seed=1) + 2
COMMAND = ["truth", "corpus.npy", "queries.npy", "--metric", "l2", "-k", 5]


@pytest.fixture(autouse=True)
def _saved():
    np.save("corpus.npy", CORPUS)
    np.save("queries.npy", QUERIES)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
def test_agrees_with_numpy(metric, isa):
    found = truth("corpus.npy", "queries.npy", metric=metric, k=50, ANNVIL_ISA=isa)
    assert (found == exact(CORPUS, QUERIES, metric, 50)).all()


@pytest.mark.parametrize(
    ("name", "metric"),
    [("Euclidean", "l2"), ("angular", "cosine"), ("cos", "cosine"), ("dot", "ip")],
)
def test_metrics_have_their_usual_other_names(name, metric):
    assert (truth("corpus.npy", "queries.npy", metric=name) == exact(CORPUS, QUERIES, metric)).all()


@pytest.mark.parametrize("corpus_form", ["packed", "signed bytes", "floats"])
def test_hamming_takes_packed_bits_or_signs(corpus_form):
    corpus, queries = CORPUS - 2, QUERIES - 2
    packed = np.packbits(corpus > 0, axis=1)
    np.save(
        "corpus.npy",
        {"packed": packed, "signed bytes": packed.view(np.int8), "floats": corpus}[corpus_form],
    )
    np.save("queries.npy", np.packbits(queries > 0, axis=1))
    expected = exact(corpus > 0, queries > 0, "hamming", 20)
    assert (truth("corpus.npy", "queries.npy", metric="hamming", k=20) == expected).all()


@needs_test_data
@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("name", cases("num_"))
def test_hard_arithmetic(name, isa):
    folder = TEST_DATA / "cases" / name
    case = json.loads((folder / "case.json").read_text())
    files = folder / case["corpus"], folder / case["queries"]
    found = truth(*files, metric=case["metric"], k=case["k"], ANNVIL_ISA=isa)
    assert found.tolist() == case["expect"]


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
def test_every_output_format_holds_the_same_answer(metric):
    ids = [f'=cmd|"{row}", é' for row in range(len(CORPUS))]
    write_parquet("corpus.parquet", CORPUS, ids)
    write_parquet("queries.parquet", QUERIES, -np.arange(len(QUERIES)))
    for name in ["t.ivecs", "t.NPY", "t.bin", "t.csv", "t.parquet"]:
        annvil(
            "truth", "corpus.parquet", "queries.parquet", "--metric", metric, "-k", 5, "-o", name
        )
    rows = exact(CORPUS, QUERIES, metric)
    apart = np.take_along_axis(distances(CORPUS, QUERIES, metric), rows, axis=1)
    assert (read_ivecs("t.ivecs") == rows).all()
    assert (np.load("t.NPY") == rows).all()

    flat = np.fromfile("t.bin", np.int32)
    assert flat[: 2 + rows.size].tolist() == [33, 5, *rows.ravel()]
    in_big_ann_terms = {"l2": apart**2, "cosine": apart, "ip": -apart}[metric]
    assert np.allclose(flat[2 + rows.size :].view(np.float32), in_big_ann_terms.ravel())

    table = pq.read_table("t.parquet").to_pydict()
    assert table["neighbors"] == rows.tolist()
    assert table["neighbors_id"] == [[ids[row] for row in line] for line in rows]
    assert table["id"] == list(range(0, -33, -1))
    assert np.allclose(table["distances"], apart, rtol=1e-12)

    lines = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert [int(line["neighbor"]) for line in lines] == rows.ravel().tolist()
    assert [float(line["distance"]) for line in lines] == np.ravel(table["distances"]).tolist()
    assert [line["neighbor_id"] for line in lines] == ["'" + ids[row] for row in rows.ravel()]
    assert [lines[7][key] for key in ("query", "rank", "query_id")] == ["1", "3", "-1"]


def test_warns_of_zero_vectors_and_leaks_but_goes_on():
    corpus = CORPUS.copy()
    corpus[[3, 4]] = 0
    write_parquet("corpus.parquet", corpus, [f"d{row}" for row in range(700)])
    write_parquet("queries.parquet", corpus[10:17], [f"d{row}" for row in range(10, 17)])
    done = annvil(
        "truth", "corpus.parquet", "queries.parquet", "--metric", "cos", "-k", 1, "-o", "t.npy"
    )
    assert "2 corpus rows and 0 queries are zero vectors" in done.stderr
    assert "7 of 7 queries leaked" in done.stderr
    assert "7 of 7 queries equal a corpus vector" in done.stderr
    assert np.load("t.npy").ravel().tolist() == list(range(10, 17))


@pytest.mark.parametrize("threads", [1, 4])
def test_names_the_first_bad_row(threads):
    corpus = CORPUS.copy()
    corpus[[137, 400, 699], 3] = np.nan
    np.save("corpus.npy", corpus)
    refused(*COMMAND, "--threads", threads, "-o", "t.npy", saying=["corpus.npy", "row 137", "NaN"])


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_refuses_lengths_that_float64_cannot_square(scale):
    np.save("corpus.npy", CORPUS.astype(np.float64) * scale)
    refused(*COMMAND, "-o", "t.npy", saying=["row 0", "rescale"])


def test_refuses_what_does_not_fit_together():
    refused(*COMMAND[:-1], 701, "-o", "t.npy", saying=["corpus.npy", "701", "700 rows"])
    refused(*COMMAND, "--memory", "100K", "-o", "t.npy", saying=["at least --memory 1M"])
    np.save("queries.npy", QUERIES[:, :36])
    refused(*COMMAND, "-o", "t.npy", saying=["queries.npy", "36 dimensions", "37"])


def test_checks_the_output_path_before_reading_rows():
    np.save("corpus.npy", np.full_like(CORPUS, np.nan))
    Path("folder.npy").mkdir()
    Path("link.npy").symlink_to("queries.npy")
    refused(*COMMAND, "-o", "absent/t.npy", saying=["absent/t.npy", "cannot be written"])
    refused(*COMMAND, "-o", "folder.npy", saying=["is a folder"])
    refused(*COMMAND, "-o", "t.txt", saying=[".ivecs"], code=2)
    refused(*COMMAND, "-o", "./corpus.npy", saying=["overwritten"], code=2)
    refused(*COMMAND, "-o", "link.npy", saying=["overwritten"], code=2)
    assert (np.load("queries.npy") == QUERIES).all()


def test_a_failed_write_keeps_the_old_file():
    Path("t.csv").write_text("old")
    command = ["prlimit", "--fsize=1000", ANNVIL, *map(str, COMMAND), "-o", "t.csv"]
    assert subprocess.run(command, capture_output=True).returncode == 3
    assert Path("t.csv").read_text() == "old"
    assert len(list(Path().iterdir())) == 3


def sparse_corpus(rows, dim):
    with Path("big.u8bin").open("wb") as file:
        file.write(np.array([rows, dim], np.uint32).tobytes())
        file.truncate(8 + rows * dim)
    np.save("q.npy", vectors(20, dim))
    return ["truth", "big.u8bin", "q.npy", "--metric", "l2", "-k", "5", "-o", "t.npy"]


@pytest.mark.release_build
def test_ctrl_c_stops_a_long_run_that_shows_progress_and_leaves_no_file():
    command = [ANNVIL, *sparse_corpus(2_000_000_000, 16)]
    default_handler = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=default_handler
    ) as run:
        first_line = run.stderr.readline()
        run.send_signal(signal.SIGINT)
        assert run.wait(timeout=60) == -signal.SIGINT
    assert "exact search" in first_line
    assert {path.name for path in Path().iterdir()} == {
        "big.u8bin",
        "q.npy",
        "corpus.npy",
        "queries.npy",
    }


@pytest.mark.release_build
def test_memory_does_not_grow_with_the_corpus():
    assert peak_kilobytes(*sparse_corpus(200_000, 1024), "--memory", "8M") < 24_000
    assert (np.load("t.npy") == np.arange(5)).all()
