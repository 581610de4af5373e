"""--qrels, against trec_eval."""

import csv
import json
import random
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import pytrec_eval
from support import TEST_DATA, annvil, edit_json, exact, record, refused, vectors, write_parquet

CORPUS, QUERIES = vectors(600, 16), vectors(300, 16, seed=1)
DOCS = [f"d{row:03}" for row in range(len(CORPUS))]
NAMES = [f"q{query}" for query in range(len(QUERIES))]
TRUTH = exact(CORPUS, QUERIES, k=30)
DATA = ["--corpus", "docs.parquet", "--queries", "queries.parquet"]
LABELLED = [*DATA, "--qrels", "qrels.txt"]
INDEX = ["docs.faiss", "--ids", "docs.parquet"]  # its keys are row numbers


def graded_labels():
    """Among them are grades of 0 and below, a query with none above, and queries without any."""
    draw = random.Random(0)
    labels = {
        name: {DOCS[row]: draw.choice([-1, 0, 1, 1, 2, 3]) for row in draw.sample(list(near), 14)}
        for name, near in zip(NAMES[:280], TRUTH, strict=False)
    }
    labels["q1"] = {DOCS[TRUTH[1, 0]]: 0}
    labels["q2"]["elsewhere"] = 3
    return labels


LABELS = graded_labels()
TRIPLES = [(query, doc, grade) for query, own in LABELS.items() for doc, grade in own.items()]


def write_lines(path, form, triples=TRIPLES, header=""):
    Path(path).write_text(header + "".join(form.format(*triple) + "\n" for triple in triples))


def save_lists(path, nprobe):
    index = faiss.index_factory(16, "IVF12,Flat")
    index.train(CORPUS)
    index.add(CORPUS)
    index.nprobe = nprobe
    faiss.write_index(index, path)
    return index


@pytest.fixture(autouse=True)
def index(_in_an_empty_folder):
    write_parquet("docs.parquet", CORPUS, DOCS)
    write_parquet("queries.parquet", QUERIES, NAMES)
    write_lines("qrels.txt", "{} 0 {} {}")
    return save_lists("docs.faiss", 2)


def trec_eval(lists, k, labels=LABELS):
    run = {
        name: {DOCS[row]: -float(place) for place, row in enumerate(rows[:k])}
        for name, rows in zip(NAMES, lists, strict=True)
    }
    measures = {"ndcg": f"ndcg_cut_{k}", "mrr": "recip_rank", "recall": f"recall_{k}"}
    scores = pytrec_eval.RelevanceEvaluator(labels, set(measures.values())).evaluate(run).values()
    return {name: np.mean([one[key] for one in scores]) for name, key in measures.items()}


def assert_like_trec_eval(point, lists):
    own, right = trec_eval(lists, point["k"]), trec_eval(TRUTH, point["k"])
    figures = point["relevance"]
    for name in own:
        assert figures[name] == pytest.approx(own[name], abs=1e-9)
        assert figures[f"exact_{name}"] == pytest.approx(right[name], abs=1e-9)
    low, high = figures["ndcg_loss_interval"]
    assert low < figures["ndcg_loss"] < high
    assert figures["ndcg_loss"] == pytest.approx(right["ndcg"] - own["ndcg"], abs=1e-9)


def test_an_audit_gives_trec_evals_figures_and_says_what_recall_costs(index):
    text = annvil(
        *["audit", *INDEX, *LABELLED, "-k", "1,10,20", "--set", "nprobe=2"],
        *["-o", "r.json", "--csv", "r.csv"],
    ).stdout
    result = json.loads(Path("r.json").read_text())
    for point in result["points"]:
        assert_like_trec_eval(point, index.search(QUERIES, point["k"])[1])
    counts = {"labels": len(TRIPLES), "queries": 280, "without_query": 0, "without_row": 1}
    assert result["data"]["qrels"] == {"path": "qrels.txt", **counts}
    point = result["points"][1]
    assert point["per_query"]["ndcg"][-1] is None
    assert f"costs {point['relevance']['ndcg_loss']:.4f} of nDCG@10" in text
    assert "exact_ndcg" in Path("r.csv").read_text()
    assert "Relevance" in annvil("report", "r.json").stdout


@pytest.mark.parametrize("inputs", [[*DATA, "--metric", "l2"], ["--truth", "truth.jsonl"]])
def test_score_gives_them_with_the_vectors_or_with_ids_alone(index, inputs):
    found = index.search(QUERIES, 10)[1]
    for path, lists in (("found.jsonl", found), ("truth.jsonl", TRUTH)):
        rows = [
            {"query_id": name, "ids": [DOCS[row] for row in some]}
            for name, some in zip(NAMES, lists, strict=True)
        ]
        rows = rows[::-1] if lists is found else rows
        Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    (point,) = record("score", "found.jsonl", *inputs, "--qrels", "qrels.txt")["points"]
    assert_like_trec_eval(point, found)


def test_a_repeated_result_earns_its_grade_once():
    np.save("found.npy", np.repeat(TRUTH[:, :5], 2, axis=1))
    (point,) = record("score", "found.npy", *LABELLED, "--metric", "l2")["points"]
    assert point["relevance"]["recall"] == pytest.approx(trec_eval(TRUTH, 5)["recall"])


def test_bench_and_compress_give_them():
    flags = ["--metric", "l2", "--engine", "flat", "--runs", 1, "--threads", 1]
    assert_like_trec_eval(record("bench", *LABELLED, *flags)["points"][0], TRUTH)
    flags = ["--metric", "l2", "--set", "codec=binary", "--set", "rerank=1,3"]
    plain, reranked = record("compress", *LABELLED[1:], *flags)["points"]
    by_bits = exact(CORPUS > 0, QUERIES > 0, k=30)
    assert_like_trec_eval(plain, by_bits)
    best = [
        rows[exact(CORPUS[rows], [q], k=10)[0]] for rows, q in zip(by_bits, QUERIES, strict=True)
    ]
    assert_like_trec_eval(reranked, best)


def ndcg_by(path, *inputs):
    np.save("found.npy", TRUTH[:, :10])
    scoring = ["score", "found.npy", *(inputs or DATA), "--metric", "l2", "--results-as", "rows"]
    return record(*scoring, "--qrels", path)["points"][0]["relevance"]["ndcg"]


def test_every_form_of_labels_gives_the_same_figure():
    write_lines("beir.tsv", "{}\t{}\t{}", header="query-id\tcorpus-id\tscore\n")
    write_lines("bare.tsv", "{}\t{}\t{}")
    write_lines("sheet.csv", "{2}.0;{1};{0}\r", header="\ufeffLabels\n\nGrade;Doc ID;Query ID\n")
    write_lines("twice.txt", "{}  Q0  {}  {}", TRIPLES * 2)
    write_lines("rows.jsonl", '{{"query_id": "{}", "doc_id": "{}", "relevance": {}}}')
    Path("beir.json").write_text(json.dumps(LABELS))
    columns = dict(zip(["query-id", "corpus-id", "score"], zip(*TRIPLES, strict=True), strict=True))
    pq.write_table(pa.table(columns), "hub.parquet")
    forms = ["beir.tsv", "bare.tsv", "sheet.csv", "twice.txt", "rows.jsonl", "beir.json"]
    for path in [*forms, "hub.parquet"]:
        assert ndcg_by(path) == pytest.approx(trec_eval(TRUTH, 10)["ndcg"]), path


def test_without_ids_labels_name_row_numbers():
    np.save("docs.npy", CORPUS)
    np.save("queries.npy", QUERIES)
    write_lines("rows.txt", "{} 0 {} 1", [(query, rows[1]) for query, rows in enumerate(TRUTH)])
    inputs = ["--corpus", "docs.npy", "--queries", "queries.npy"]
    assert ndcg_by("rows.txt", *inputs) == pytest.approx(1 / np.log2(3))


@pytest.mark.parametrize(
    ("form", "triples", "saying"),
    [
        ("x{} 0 {} {}", TRIPLES, ["name a query", "'xq0'", "'q0'"]),
        ("{} 0 x{} {}", TRIPLES, ["name a row", "--id-column"]),
        ("{} 0 {} {}.5", TRIPLES, ["no integer"]),
        ("{} Q0 {} {} 0.5 run", TRIPLES, ["6 columns"]),
        ("{} 0 {} {}", [("q0", "d001", 1), ("q0", "d001", 2)], ["'d001'", "grades"]),
        ("{} 0 {} 1", [("q0", DOCS[exact(CORPUS, QUERIES, k=600)[0, -1]])], ["no query has"]),
        ("", [], ["qrels.txt"]),
    ],
    ids=["queries", "rows", "fractions", "a run", "two grades", "unrelated", "empty"],
)
def test_labels_that_do_not_fit_are_refused(form, triples, saying):
    write_lines("qrels.txt", form, triples)
    refused("audit", *INDEX, *LABELLED, "-k", 10, saying=saying)


def test_a_few_labels_without_a_query_are_counted():
    write_lines("qrels.txt", "{} 0 {} {}", [*TRIPLES, ("other", "d001", 1)])
    result = record("audit", *INDEX, *LABELLED, "-k", 10, "--set", "nprobe=1")
    assert result["data"]["qrels"]["without_query"] == 1
    assert any("'other'" in warning for warning in result["warnings"])


def test_tune_meets_a_largest_loss(index):
    tuned = record("tune", *INDEX, *LABELLED, "--max-ndcg-loss", 0.03)
    index.nprobe = tuned["choice"]["search"]["nprobe"]
    assert_like_trec_eval(tuned["choice"], index.search(QUERIES, 10)[1])
    assert (tuned["tune"]["verdict"], tuned["tune"]["target"]) == ("met", None)
    assert tuned["choice"]["relevance"]["ndcg_loss_interval"][1] < 0.03
    assert 1 < index.nprobe < 12
    screen = annvil("tune", *INDEX, *LABELLED, "--max-ndcg-loss", 0.03, ANNVIL_VERBOSE="").stdout
    assert "--max-ndcg-loss 0.03" in screen.partition("annvil freeze")[2]
    coarse = ["tune", *INDEX, *LABELLED, "--max-ndcg-loss", 0.015, "--set", "nprobe=1"]
    assert "Not reachable: the best setting loses" in annvil(*coarse, code=1).stdout
    built = ["tune", "flat", *LABELLED, "--metric", "l2", "--minimize", "memory"]
    assert record(*built, "--max-ndcg-loss", 0.05)["choice"]["relevance"]["ndcg_loss"] == 0
    refused("tune", *INDEX, *DATA, "--max-ndcg-loss", 0.02, saying=["--qrels"], code=2)
    refused("tune", *INDEX, *LABELLED, "--max-ndcg-loss", 0.9, saying=["no search could"])


def test_a_lock_holds_a_largest_loss():
    save_lists("docs.faiss", 8)
    freeze = ["freeze", *INDEX, *LABELLED, "-k", 10, "--margin", 0.9]
    annvil(*freeze, "--max-ndcg-loss", 0.03)
    assert record("check")["gate"]["floors"][0]["ndcg_loss"] < 0.03
    save_lists("worse.faiss", 1)
    failed = annvil("check", "--index", "worse.faiss", "--junit", "r.xml", code=1).stdout
    assert "LOSES nDCG" in failed
    assert "may lose 0.03" in Path("r.xml").read_text()
    assert "allows less loss" in annvil(*freeze, code=1).stdout
    assert "More nDCG is lost" in annvil(*freeze, "--max-ndcg-loss", 1e-9, code=1).stdout
    edit_json("annvil.lock.json", lambda lock: lock["inputs"].pop("qrels"))
    assert not record("check", code=1)["gate"]["passed"]
    write_lines("qrels.txt", "{} 0 {} 1")
    refused("check", saying=["qrels.txt"])


def test_compare_pairs_ndcg_and_fails_on_its_loss_alone():
    for name, lists in (("old", TRUTH[:, :10]), ("new", TRUTH[:, 9::-1])):
        np.save("found.npy", lists)
        write_lines("qrels.txt", "{} 0 {} 1", zip(NAMES, np.array(DOCS)[TRUTH[:, 0]], strict=True))
        annvil("score", "found.npy", *LABELLED, "--metric", "l2", "-o", f"{name}.json")
    result = record("compare", "old.json", "new.json", "--qrels", "qrels.txt", code=1)
    (pair,) = result["pairs"]
    assert (pair["change"], pair["ndcg"]["verdict"]) == (0, "worse")
    assert pair["ndcg"]["change"] == pytest.approx(1 / np.log2(11) - 1)
    assert "FAIL: 1 nDCG regression" in annvil("compare", "old.json", "new.json", code=1).stdout
    annvil("score", "found.npy", *DATA, "--metric", "l2", "-o", "new.json")
    refused("compare", "old.json", "new.json", "--qrels", "qrels.txt", saying=["new.json"])


def test_python_takes_labels_as_a_mapping(package, index):
    labels = {NAMES.index(query): own for query, own in LABELS.items()}
    with pytest.warns(package.AnnvilWarning, match="name a row"):
        result = package.audit(index, "docs.parquet", QUERIES, ids=DOCS, k=10, qrels=labels)
    assert_like_trec_eval(result.point(), index.search(QUERIES, 10)[1])


@pytest.mark.release_build
@pytest.mark.skipif(not TEST_DATA, reason="ANNVIL_TEST_DATA is not set")
def test_the_glosses_have_trec_evals_ndcg():
    folder = TEST_DATA / "glosses"
    files = [folder / "docs.parquet", folder / "queries.parquet"]
    annvil("truth", *files, "--metric", "cosine", "-k", 10, "-o", "truth.csv")
    run = {}
    for row in csv.DictReader(Path("truth.csv").read_text().splitlines()):
        run.setdefault(row["query_id"], {})[row["neighbor_id"]] = -float(row["rank"])
    with (folder / "qrels.txt").open() as file:
        judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(file), {"ndcg_cut_10"})
    right = np.mean([one["ndcg_cut_10"] for one in judge.evaluate(run).values()])
    inputs = ["--corpus", files[0], "--queries", files[1], "--qrels", folder / "qrels.txt"]
    (point,) = record("score", "truth.csv", *inputs, "--metric", "cosine")["points"]
    assert point["relevance"]["ndcg"] == pytest.approx(right, abs=1e-9)
