"""import annvil"""

import concurrent.futures
import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import faiss
import hnswlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from filter_support import filtered_truth
from pyarrow import feather
from support import (
    ROOT,
    annvil,
    distances,
    exact,
    library_keys,
    list_column,
    recall,
    vectors,
    write_index,
    write_parquet,
)

pytestmark = [pytest.mark.release_build, pytest.mark.filterwarnings("ignore::UserWarning")]

CORPUS, QUERIES = vectors(1500, 16), vectors(50, 16, seed=1)
RIGHT = exact(CORPUS, QUERIES, k=10)


def test_the_binding_has_the_headers_structs(package):
    structs = [
        s
        for s in vars(package._library).values()
        if isinstance(s, type) and issubclass(s, ctypes.Structure)
    ]
    checks = [f"sizeof({s.__name__}) == {ctypes.sizeof(s)}" for s in structs]
    checks += [
        f"offsetof({s.__name__}, {name}) == {getattr(s, name).offset}"
        for s in structs
        for name, _ in s._fields_
    ]
    assert len(checks) > 150
    source = "#include <annvil/annvil.h>\n#include <stddef.h>\n" + "".join(
        f'_Static_assert({check}, "{check}");\n' for check in checks
    )
    subprocess.run(
        ["cc", "-fsyntax-only", "-xc", "-", "-I", ROOT / "include"],
        input=source,
        text=True,
        check=True,
    )


TABLE = pa.table({"id": [f"d{i}" for i in range(len(CORPUS))], "vector": list_column(CORPUS)})
FORMS = {
    "array": lambda: CORPUS,
    "fortran": lambda: np.asfortranarray(CORPUS),
    "big-endian": lambda: CORPUS.astype(">f4"),
    "lists": CORPUS.tolist,
    "pyarrow": lambda: TABLE,
    "reader": lambda: TABLE.to_reader(100),
    "polars": lambda: pl.from_arrow(TABLE),
    "pandas": TABLE.to_pandas,
    "wide pandas": lambda: pd.DataFrame(CORPUS),
    "path": lambda: write_parquet("corpus.parquet", CORPUS) or Path("corpus.parquet"),
}


@pytest.mark.parametrize("form", FORMS)
def test_truth_takes_vectors_in_any_form(package, form):
    found = package.truth(FORMS[form](), QUERIES, 10, "l2")
    assert (found.ids == RIGHT).all()
    assert found.distances == pytest.approx(np.sort(distances(CORPUS, QUERIES, "l2"))[:, :10])


def test_an_array_is_not_copied(package):
    corpus = vectors(50_000, 32)
    tracemalloc.start()
    package.truth(corpus, corpus[:5] + 1, 3, "l2")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < corpus.nbytes / 10


def test_a_frames_columns_filter(package):
    years = np.arange(len(CORPUS)) % 9
    expected = filtered_truth(CORPUS, QUERIES, years > 6, 5)
    frame = pl.from_arrow(TABLE).with_columns(year=years)
    assert (package.truth(frame, QUERIES, 5, "l2", where="year > 6").ids == expected).all()
    attributes = pd.DataFrame({"year": years})
    found = package.truth(CORPUS, QUERIES, 5, "l2", where="year > 6", attributes=attributes)
    assert found.to_pandas()["neighbor"].tolist() == expected.ravel().tolist()


def test_errors_and_warnings_carry_the_librarys_words(package):
    with pytest.raises(package.AnnvilError, match=r"nowhere\.npy"):
        package.truth("nowhere.npy", QUERIES, 5, "l2")
    with pytest.raises(package.AnnvilError, match="<queries>: the queries have 3 dimensions"):
        package.truth(CORPUS, QUERIES[:, :3], 5, "l2")
    for k, metric, queries in [
        (0, "l2", QUERIES),
        (2**32 + 5, "l2", QUERIES),
        (5, "manhattan", QUERIES),
        (5, None, QUERIES),
        (5, "l2", QUERIES[0]),
    ]:
        with pytest.raises(package.UsageError):
            package.truth(CORPUS, queries, k, metric)
    with pytest.raises(TypeError, match="were"):
        package.truth(CORPUS, QUERIES, 5, "l2", were="x")
    with pytest.warns(package.AnnvilWarning, match="equal a corpus vector") as caught:
        package.truth(CORPUS, CORPUS[:2], 5, "l2")
    assert caught[0].filename == __file__


def live_faiss():
    index = faiss.IndexIDMap(faiss.index_factory(16, "IVF16,Flat"))
    index.train(CORPUS)
    index.add_with_ids(CORPUS, np.arange(len(CORPUS)) + 7000)
    inner = faiss.extract_index_ivf(index)
    inner.nprobe = 3
    return index, lambda: {"nprobe": inner.nprobe}, lambda: index.search(QUERIES, 10)[1]


def live_hnswlib():
    index = hnswlib.Index("l2", 16)
    index.init_index(len(CORPUS), 4, 20)
    index.add_items(CORPUS, np.arange(len(CORPUS)) + 7000, num_threads=1)
    index.set_ef(13)
    return index, lambda: {"ef": index.ef}, lambda: index.knn_query(QUERIES, 10)[0].astype(int)


def live_usearch():
    index = write_index("index", CORPUS, np.arange(len(CORPUS)) + 7000, "l2sq", connectivity=4)
    index.expansion_search = 13
    return (
        index,
        lambda: {"ef": index.expansion_search},
        lambda: library_keys(index, QUERIES, ef=13),
    )


@pytest.mark.parametrize("make", [live_faiss, live_hnswlib, live_usearch])
def test_a_live_index_is_audited_and_left_as_it_was(package, make):
    index, setting, answers = make()
    before, threads = setting(), faiss.omp_get_max_threads()
    expected, ids = recall(answers() - 7000, RIGHT), range(7000, 7000 + len(CORPUS))
    result = package.audit(index, CORPUS, QUERIES, corpus_ids=ids)
    assert (result.point()["search"], result.recall()) == (before, pytest.approx(expected))
    assert expected < max(p["recall"] for p in result.points if p["k"] == 10)
    assert (setting(), faiss.omp_get_max_threads()) == (before, threads)

    with pytest.raises(package.AnnvilError, match="no row of the corpus has"):
        package.audit(index, CORPUS, QUERIES, settings=dict.fromkeys(before, 15))
    assert setting() == before

    tuned = package.tune(index, CORPUS, QUERIES, target=0.8, corpus_ids=ids)
    assert tuned.recall() >= 0.8
    exec(tuned.record["tune"]["apply"], {"index": index, "faiss": faiss})
    assert setting() == tuned.point()["search"]
    loss = package.explain(index, CORPUS, QUERIES, corpus_ids=ids).point()["loss"]
    assert sum(loss.values()) == pytest.approx(1 - tuned.recall(), abs=0.01)
    assert loss["unknown"] == 0
    assert package.audit(index, None, QUERIES, k=10).recall(**setting()) == pytest.approx(
        tuned.recall(), abs=0.01
    )


def test_a_disturbed_timing_does_not_choose_re_ranking_at_a_higher_effort(package):
    index, _, _ = live_usearch()
    search = index.search

    def slow_without_re_ranking(queries, k, **options):
        time.sleep(2e-5 * index.expansion_search if k == 10 else 0)
        return search(queries, k, **options)

    index.search = slow_without_re_ranking
    ids = range(7000, 7000 + len(CORPUS))
    tuned = package.tune(index, CORPUS, QUERIES, target=0.8, corpus_ids=ids)
    assert list(tuned.point()["search"]) == ["ef"]


def test_any_function_is_an_index(package):
    def nine_names(queries, k):
        return [[f"d{row}" for row in rows[:9]] for rows in exact(CORPUS, queries, k=k)]

    point = package.audit(nine_names, TABLE, QUERIES, "l2", k=10).point()
    assert (point["engine"], point["recall"], point["short_lists"]) == ("nine_names", 0.9, 1)

    def fails(queries, k):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        package.audit(fails, CORPUS, QUERIES, "l2")
    for wrong in (lambda q, k: np.zeros((len(q), k)), lambda q, k: (RIGHT, RIGHT), 3):
        with pytest.raises(package.UsageError):
            package.audit(wrong, CORPUS, QUERIES, "l2")


def test_builtin_indexes_build_and_search_from_many_threads(package):
    index = package.build("hnsw", TABLE, "docs.annvil", "l2", M=8)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: index.search(QUERIES, 10, ef=1500, threads=1), range(3)))
    assert all((one.ids == RIGHT).all() for one in found)
    assert index.id_of(17) == "d17"
    assert package.score(found[0], package.truth(CORPUS, QUERIES, 10, "l2")).recall() == 1
    assert (
        package.audit(index, None, QUERIES, k=10, settings={"ef": [10, 1500]}).recall(ef=1500) == 1
    )


def test_a_missed_floor_reads_well_in_pytest(package):
    np.save("corpus.npy", CORPUS)
    np.save("queries.npy", QUERIES)
    package.freeze(package.build("hnsw", CORPUS, "good", "l2"), "corpus.npy", "queries.npy", k=10)
    assert package.check().passed
    package.build("hnsw", CORPUS, "bad", "l2", M=2, ef_construction=2)
    Path("test_recall.py").write_text(
        "import annvil\ndef test_recall():\n    annvil.check(index='bad')\n"
    )
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            "-c",
            os.devnull,
            "test_recall.py",
        ],
        capture_output=True,
        text=True,
    )
    assert re.search(r"E +annvil\S*RecallError: FAIL: \d+ of \d+ floors missed", done.stdout)
    assert "BELOW FLOOR" in done.stdout
    assert "def require" not in done.stdout
    with pytest.raises(AssertionError, match=r"recall@10 is 0\.5000, below the floor of 0\.6"):
        package.score(RIGHT[:, [0, 1, 2, 3, 4] * 2], RIGHT).require(0.6)


def test_a_benchmark_shows_as_a_table_a_plot_and_a_frame(package):
    engines = ["<b>=hnsw", "hnswlib"]
    result = package.bench(
        CORPUS, QUERIES, "l2", engines=engines, settings={"ef": [10, 200]}, runs=1, threads=1
    )
    frame, page = result.to_pandas(), result._repr_html_()
    assert frame["search.ef"].tolist() == [10, 200, 10, 10, 200, 200]
    assert frame["batched"].tolist() == [False, False, False, True, False, True]
    assert frame["recall"].tolist() == [p["recall"] for p in result.points]
    assert (page.count("<tr>"), page.count("<svg"), page.count("<b>")) == (7, 1, 0)
    result.save("report.html")
    assert Path("report.html").read_text().startswith("<!DOCTYPE html>")
    # The truth is cached by content, and an array has no name to go by.
    other = package.bench(CORPUS[::-1], QUERIES, "l2", engines=["flat"], runs=1, threads=1)
    assert (other.record["data"]["truth_cached"], other.recall()) == (False, 1)


@pytest.mark.parametrize("k", [10, 100])  # the larger has a sample searched first
def test_progress_never_goes_back(package, k):
    shares = []
    corpus, queries = vectors(600_000, 8), vectors(100, 8, seed=1)
    package.truth(corpus, queries, k, "l2", threads=1, progress=lambda _, s: shares.append(s))
    assert len(set(shares)) > 2
    assert shares == sorted(shares)


def test_the_gil_is_released_and_ctrl_c_stops_the_work(package):
    corpus, queries = vectors(400_000, 64), vectors(4000, 64, seed=1)
    shares, started = [], threading.Event()

    def interrupt():
        started.wait()
        os.kill(os.getpid(), signal.SIGINT)

    def progress(stage, share):
        shares.append(share)
        started.set()

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        package.truth(corpus, queries, 10, "l2", progress=progress)
    assert max(shares) < 0.5
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert not package._library.lib.annvil_truth._flags_ & ctypes._FUNCFLAG_PYTHONAPI


def test_the_manuals_example_runs(package):
    np.save("corpus.npy", CORPUS)
    np.save("queries.npy", vectors(200, 16, seed=1))
    example = re.search(
        r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL
    )[1]
    names = {}
    exec(example, names)
    assert names["result"].recall(ef=256) > 0.9


def test_the_packages_command_reads_and_writes_tables_as_the_program_does(package):
    small = TABLE.slice(0, 90)
    pq.write_table(small, "t.parquet", row_group_size=7)
    feather.write_feather(small, "t.feather", chunksize=20)
    rows = [{"id": f'a "{i}",\né', "vector": v.tolist()} for i, v in enumerate(CORPUS[:90])]
    pd.DataFrame(rows).to_csv("t.csv", index=False, sep=";", lineterminator="\r\n")
    Path("t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("open.csv").write_text('id,x,y\na,1,2\n"b,3,4\nc,5,6\n')
    Path("cut.parquet").write_bytes(Path("t.parquet").read_bytes()[:-9])
    np.save("queries.npy", QUERIES)
    for name in ("t.parquet", "t.feather", "t.csv", "t.jsonl", "open.csv", "cut.parquet"):
        words = ["truth", name, "queries.npy", "--metric", "l2", "-k", "3", "-o"]
        code = 0 if name.startswith("t.") else 3
        expected = annvil(*words, "expected.parquet", code=code)
        command = [sys.executable, "-m", "annvil", *words, "found.parquet"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, done.stderr[:50].replace("found", "expected")[:40]) == (
            code,
            expected.stderr[:40],
        )
        assert pq.read_table("found.parquet") == pq.read_table("expected.parquet")


def test_a_saved_copy_keeps_the_live_indexs_setting_and_deletions(package):
    index, _, _ = live_hnswlib()
    ids = range(7000, 7000 + len(CORPUS))
    assert package.tune(index, CORPUS, QUERIES, target=0.8, corpus_ids=ids, deleted=[7005]).passed
    explained = package.explain(index, CORPUS, QUERIES, corpus_ids=ids, settings={"rerank": 1})
    assert explained.point()["search"] == {"ef": 13, "rerank": 1}
    for key in ids[::2]:
        index.mark_deleted(key)
    index.set_ef(1500)
    with pytest.warns(package.AnnvilWarning, match="count as misses"):
        assert package.audit(index, CORPUS, QUERIES, corpus_ids=ids).recall() < 0.6
    assert (
        package.audit(index, CORPUS, QUERIES, corpus_ids=ids, deleted_in_index=True).recall() > 0.97
    )


def test_tunes_line_gives_the_recall_that_it_promised(package):
    index = faiss.index_factory(16, "IVF16,PQ4x4np,RFlat")
    index.train(CORPUS)
    index.add(CORPUS)
    tuned = package.tune(index, CORPUS, QUERIES, target=0.8)
    exec(tuned.record["tune"]["apply"], {"index": index, "faiss": faiss})
    assert recall(index.search(QUERIES, 10)[1], RIGHT) == pytest.approx(tuned.recall())

    def lists(queries, k):
        return [list(rows) for rows in index.search(queries, k)[1]]

    frame = pd.DataFrame({"id": np.arange(len(CORPUS))[::-1], "vector": list(CORPUS)})
    truth = package.truth(frame, QUERIES, 10, "l2")
    by_function = package.audit(lists, CORPUS, QUERIES, "l2", k=10, truth=truth)
    assert by_function.recall() == pytest.approx(tuned.recall())
    assert package.score(truth, truth, corpus=frame, results_as="rows").recall() == 1
