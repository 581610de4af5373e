import hashlib
import json
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
import usearch
from support import (
    FIXTURES,
    TEST_DATA,
    annvil,
    edit_json,
    flip_bit,
    library_keys,
    needs_test_data,
    recall,
    record,
    refused,
    write_index,
    write_parquet,
    write_rowmap,
)

LOCK = "annvil.lock.json"
FILES = ["index.usearch", "index.rowmap", "corpus.parquet", "queries.parquet"]
TWO_POINTS = ["-k", 10, "--set", "ef=16,64"]


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def write_weaker(path, shipped):
    write_index(path, shipped.corpus[shipped.row_of_key], connectivity=2, expansion_add=4)


@pytest.fixture
def frozen(shipped):
    annvil("freeze", *shipped.inputs, *TWO_POINTS)
    return shipped


def test_what_the_lock_holds(shipped):
    points = record("freeze", *shipped.inputs, "--margin", "0.1", "--split", "the last 60")[
        "points"
    ]
    text = Path(LOCK).read_text()
    lock = json.loads(text)
    assert {file["path"]: file["sha256"] for file in lock["files"]} == {
        name: sha256(name) for name in FILES
    }
    assert lock["data"] == {
        "rows": 1200,
        "truth_rows": 1200,
        "dim": 24,
        "queries": 60,
        "distinct_queries": 60,
        "metric": "cosine",
        "id_column": "_row_id",
        "against_stored": False,
        "query_source": "file",
        "deleted_in_index": 0,
        "split": "the last 60",
    }
    assert lock["index"]["library_version"] == usearch.__version__
    assert annvil("--version").stdout == f"annvil {lock['annvil_version']}\n"
    assert len(lock["points"]) == 8
    for locked, point in zip(lock["points"], points, strict=True):
        assert (locked["k"], locked["search"], locked["measured"]) == (
            point["k"],
            point["search"],
            point["recall"],
        )
        assert (locked["margin"], locked["floor"]) == (0.1, pytest.approx(point["recall"] - 0.1))
    annvil("freeze", *shipped.inputs, "--margin", "0.1", "--threads", 2)
    assert Path(LOCK).read_text() == text


def test_a_lock_passes_from_anywhere_and_after_a_move(shipped, monkeypatch):
    Path("ci").mkdir()
    absolute = [Path(word).resolve() if word[0] != "-" else word for word in shipped.inputs]
    annvil("freeze", *absolute, "-k", "3,7", "--set", "rerank=2", "--margin", 0, "-o", f"ci/{LOCK}")
    assert "PASS" in annvil("check", f"ci/{LOCK}").stdout
    here = Path.cwd()
    monkeypatch.chdir(here.parent)
    here.rename("moved")
    assert "annvil's reader" in annvil("check", "moved/ci").stdout
    monkeypatch.chdir("moved/ci")
    annvil("check", ANNVIL_ISA="scalar")


def test_a_check_searches_once_and_finds_what_was_frozen(shipped):
    settings = ["-k", 10, "--set", "ef=16", "--set", "rerank=2"]
    frozen = record("freeze", *shipped.inputs, *settings)["points"]
    checked = record("check", "--threads", 2)["points"]
    assert [(p["runs"], p["threads"]) for p in checked] == [(1, 2)] * len(frozen)
    assert [p["recall"] for p in checked] == [p["recall"] for p in frozen]
    assert "QPS is rough: one run on 2 threads" in annvil("check", "--threads", 2).stdout


def test_a_lock_in_a_linked_folder(shipped):
    Path("../elsewhere/deep").mkdir(parents=True)
    Path("ci").symlink_to("../elsewhere/deep")
    annvil("freeze", *shipped.inputs, *TWO_POINTS, "-o", f"ci/{LOCK}")
    annvil("check", "ci")


def test_a_raised_floor_fails_in_every_report(frozen):
    edit_json(
        LOCK, lambda lock: lock["points"][0].update(floor=lock["points"][0]["measured"] + 1e-4)
    )
    done = annvil("check", "--junit", "j.xml", "--markdown", "s.md", "-o", "r.json", code=1)
    assert "FAIL: 1 of 2" in done.stdout
    suite = ET.parse("j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [case.find("failure") is not None for case in suite] == [True, False]
    assert "| BELOW FLOOR |" in Path("s.md").read_text()
    assert (
        Path("s.md").read_text().startswith("## annvil check\n\n**FAIL: 1 of 2 floors missed**\n\n")
    )
    assert json.loads(Path("r.json").read_text())["gate"]["passed"] is False


def test_floors_are_one_sided_and_our_version_is_not_gated(frozen):
    edit_json(LOCK, lambda lock: lock["points"][0].update(floor=0.05, measured=0.1))
    edit_json(LOCK, lambda lock: lock.update(annvil_version="99.0.0"))
    annvil("check")


@pytest.mark.parametrize("name", FILES)
def test_one_flipped_bit_stops_the_check(frozen, name):
    flip_bit(name, 300)
    refused("check", saying=[name, "hash mismatch"])


def test_a_rebuilt_index_is_held_to_the_floors(frozen):
    write_weaker("weaker.usearch", frozen)
    assert "BELOW FLOOR" in annvil("check", "--index", "weaker.usearch", code=1).stdout
    write_index("index.usearch", frozen.corpus, connectivity=16)
    write_rowmap("index.rowmap", frozen.ids)
    refused("check", saying=["hash mismatch", "--index"])
    annvil("check", "--index", "index.usearch")
    flip_bit("corpus.parquet", 300)
    refused("check", "--index", "index.usearch", saying=["corpus.parquet", "hash mismatch"])


def test_a_rebuilt_index_keeps_the_verified_map_unless_given_one(frozen):
    write_index("new.usearch", frozen.corpus)
    Path("new.txt").write_text("\n".join(frozen.ids))
    annvil("check", "--index", "new.usearch", code=1)
    flip_bit("index.rowmap", 300)
    refused("check", "--index", "new.usearch", saying=["index.rowmap", "hash mismatch"])
    annvil("check", "--index", "new.usearch", "--ids", "new.txt")


def test_without_a_corpus_dropped_rows_still_fail(shipped):
    annvil("freeze", "index.usearch", "--queries", "queries.parquet", *TWO_POINTS)
    annvil("check")
    write_index("whole.usearch", shipped.corpus[shipped.row_of_key])
    annvil("check", "--index", "whole.usearch")
    write_index("half.usearch", shipped.corpus[shipped.row_of_key][:600])
    annvil("check", "--index", "half.usearch", code=1)
    refused("check", "--index", "index.usearch", saying=["--corpus"])


def test_a_floor_goes_down_only_with_accept(frozen):
    before = Path(LOCK).read_text()
    assert "dropped" in annvil("freeze", *frozen.inputs, "-k", 10, "--set", "ef=16", code=1).stdout
    write_weaker("index.usearch", frozen)
    assert "--accept" in annvil("freeze", *frozen.inputs, *TWO_POINTS, code=1).stdout
    assert Path(LOCK).read_text() == before
    annvil("freeze", *frozen.inputs, *TWO_POINTS, "--accept")
    annvil("check")
    write_index("index.usearch", frozen.corpus[frozen.row_of_key])
    annvil("freeze", *frozen.inputs, *TWO_POINTS)


def test_freeze_and_check_overwrite_nothing_else(frozen):
    refused(
        "freeze", *frozen.inputs, "-o", "index.rowmap", "--accept", saying=["overwritten"], code=2
    )
    Path("notes.json").write_text("{}")
    refused("freeze", *frozen.inputs, "-o", "notes.json", saying=["not a lock", "--accept"])
    refused("check", "-o", LOCK, saying=["overwritten"], code=2)


def test_a_sidecar_that_was_not_frozen_is_refused(frozen):
    Path("index.manifest.json").write_text("{}")
    refused("check", saying=["index.manifest.json", "not frozen"])


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        (lambda lock: lock.update(points=[]), "points"),
        (lambda lock: lock["points"][1].pop("floor"), "floor"),
        (lambda lock: lock["points"][1].update(search={"ef": "x"}), "an integer"),
        (lambda lock: lock["files"][0].update(sha256=""), "SHA-256"),
        (lambda lock: lock["files"].pop(), "not frozen"),
        (lambda lock: lock.update(schema=3), "upgrade"),
        (lambda lock: lock["data"].update(rows=5), "rows"),
        (lambda lock: lock["index"].update(library_version="2.0.1"), "2.0.1"),
    ],
)
def test_a_broken_lock_never_passes(frozen, change, saying):
    edit_json(LOCK, change)
    refused("check", saying=[saying])


def test_a_damaged_figure_is_not_taken_for_one_that_an_older_lock_lacks(frozen):
    whole = Path(LOCK).read_text()
    counts = ["rows", "truth_rows", "dim", "queries", "distinct_queries", "deleted_in_index"]
    for key in [*counts, "against_stored"]:
        for value in (None, "60"):
            lock = json.loads(whole)
            lock["data"][key] = value
            Path(LOCK).write_text(json.dumps(lock))
            refused("check", saying=[f"data.{key} should be", "restore it"])
    refused("freeze", *frozen.inputs, *TWO_POINTS, saying=["data.against_stored", "--accept"])


def test_names_stay_text_in_reports(shipped):
    name = "a|b<i>&\"*_'.usearch"
    shutil.copy("index.usearch", name)
    annvil("freeze", name, *shipped.inputs[1:], "--ids", "index.rowmap", *TWO_POINTS)
    annvil("check", "--junit", "j.xml", "--markdown", "s.md")
    assert ET.parse("j.xml").find("testsuite/testcase").get("classname") == name
    assert r"a\|b\<i\>\&" in Path("s.md").read_text()


def test_a_schema_1_lock_still_passes():
    assert len(record("check", FIXTURES / "schema-1.lock.json")["gate"]["floors"]) == 4


def seal(folder):
    names = sorted(path.name for path in folder.iterdir() if path.name != "checksums.json")
    (folder / "checksums.json").write_text(
        json.dumps({name: sha256(folder / name)[:16] for name in names})
    )


@pytest.fixture
def cache(shipped):
    """Shaped as jammi writes it, with figures from the library and NumPy."""
    folder = Path("cache")
    folder.mkdir()
    for name, new in zip(
        FILES,
        ["ann.usearch", "ann.rowmap", "vectors.parquet", "scale_query_vectors.parquet"],
        strict=True,
    ):
        Path(name).rename(folder / new)
    floors = {}
    for name, k, ef in [
        ("recall_at_1", 1, 64),
        ("recall_at_10", 10, 64),
        ("ef8_at_10", 10, 8),
        ("ef64_at_10", 10, 64),
    ]:
        rows = shipped.row_of_key[library_keys(shipped.library, shipped.queries, k, ef)]
        measured = recall(rows, shipped.truth[:, :k])
        floors[name] = {"floor": measured - 0.04, "margin": 0.04, "measured": measured}
    build = {
        "connectivity": 0,
        "build_expansion": 64,
        "build_time_ms": {"value": 143979.9},
        "recall": {"10": {"value": 0.9493}},
    }
    documents = {
        "ann.manifest.json": {
            "version": 1,
            "backend": "usearch",
            "count": 1200,
            "dimensions": 24,
            "metric": "cosine",
        },
        "scale_manifest.json": {
            "corpus_rows": 1200,
            "held_out_queries": 60,
            "dim": 24,
            "metric": "cos",
            "usearch_version": usearch.__version__,
        },
        "golden_metrics.json": {"recall": floors, "ann_search_qps": 1e9},
        "recall_sweep_build.json": {"build_sweep": [build]},
    }
    for name, content in documents.items():
        (folder / name).write_text(json.dumps(content))
    seal(folder)
    return folder


def test_a_jammi_cache_runs_as_it_is(cache):
    floors = record("check", cache)["gate"]["floors"]
    assert len(floors) == 4
    assert np.allclose(
        [floor["observed"] for floor in floors], [floor["measured"] for floor in floors]
    )
    text = annvil("check", cache.rename("../moved")).stdout
    assert "ef8_at_10" in text
    assert any(
        line.split()[:3] == ["M=16", "ef_construction=64", "144.0"] for line in text.splitlines()
    )


def test_a_jammi_cache_fails_for_each_reason(cache, shipped):
    write_weaker("weaker.usearch", shipped)
    annvil("check", cache, "--index", "weaker.usearch", code=1)
    edit_json(
        cache / "golden_metrics.json",
        lambda golden: golden["recall"]["ef8_at_10"].update(floor=0.999),
    )
    refused("check", cache, saying=["golden_metrics.json", "hash mismatch"])
    seal(cache)
    annvil("check", cache, code=1)
    flip_bit(cache / "ann.usearch", 300)
    refused("check", cache, saying=["ann.usearch", "hash mismatch"])


@pytest.mark.parametrize(
    ("name", "key"),
    [("scale_manifest.json", "usearch_version"), ("ann.manifest.json", "backend_version")],
)
def test_a_version_that_differs_in_its_last_part_is_refused(cache, name, key):
    other = usearch.__version__ + "1"
    edit_json(cache / name, lambda manifest: manifest.update({key: other}))
    seal(cache)
    refused("check", cache, saying=[name, other])


@needs_test_data
def test_a_checkout_without_lfs():
    refused(
        "check",
        TEST_DATA / "jammi-cache",
        saying=["LFS", "arxiv_ann.usearch", "arxiv_vectors.parquet"],
    )


def test_a_weaker_kind_of_truth_needs_accept(frozen):
    before = Path(LOCK).read_text()
    no_corpus = ["index.usearch", "--queries", "queries.parquet"]
    assert "against a corpus" in annvil("freeze", *no_corpus, *TWO_POINTS, code=1).stdout
    edit_json(LOCK, lambda lock: lock["data"].update(metric="ip"))
    assert "another metric" in annvil("freeze", *frozen.inputs, *TWO_POINTS, code=1).stdout
    Path(LOCK).write_text(before)
    write_parquet("queries.parquet", frozen.corpus[:60], frozen.ids[:60])
    leaked = annvil("freeze", *frozen.inputs, *TWO_POINTS, "--allow-shared-ids", code=1)
    assert "held-out" in leaked.stdout
    assert Path(LOCK).read_text() == before


def test_recall_at_chance_is_not_frozen(shipped):
    write_rowmap("index.rowmap", shipped.ids)
    assert "can never fail" in annvil("freeze", *shipped.inputs, *TWO_POINTS, code=1).stderr
    assert not Path(LOCK).exists()


def test_two_maps_for_a_rebuilt_index_need_a_choice(shipped):
    annvil("freeze", *shipped.inputs, "--ids", "index.rowmap", *TWO_POINTS)
    write_index("new.usearch", shipped.corpus)
    write_rowmap("new.rowmap", shipped.ids)
    refused("check", "--index", "new.usearch", saying=["--ids"])
    annvil("check", "--index", "new.usearch", "--ids", "new.rowmap")


def test_old_reports_do_not_outlive_a_failure_to_measure(frozen):
    annvil("check", "--junit", "j.xml", "--markdown", "s.md")
    flip_bit("index.usearch", 300)
    annvil("check", "--junit", "j.xml", "--markdown", "s.md", code=3)
    assert "hash mismatch" in ET.parse("j.xml").find("testsuite/testcase/error").get("message")
    assert "Could not measure" in Path("s.md").read_text()
    before = sha256("corpus.parquet")
    refused("check", "--junit", "corpus.parquet", saying=["is an input"], code=2)
    assert sha256("corpus.parquet") == before


def test_an_audit_does_not_overwrite_a_lock(frozen):
    refused("audit", *frozen.inputs, "-o", LOCK, saying=["lock file"], code=2)
