"""`annvil compare`, on real measurements and made-up records, against what Python computes."""

import json
import math
import os
import re
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import made_up
import numpy as np
import pytest
import yaml
from made_up import HOSTILE, QUERIES, hits_for, point, save
from support import (
    ANNVIL,
    ROOT,
    annvil,
    edit_json,
    exact,
    library_keys,
    record,
    refused,
    vectors,
    write_index,
)

BOTH = ["compare", "old.json", "new.json"]
RECALL_ONLY = ["--speed-tolerance", 1]
DATA = ["--corpus", "corpus.npy", "--queries", "queries.npy", "--metric", "l2"]
DOC = ROOT / "docs" / "compare.md"


def run_of(points, **more):
    made = made_up.bench_record(points, **more)
    made["machine"]["host"] = "0123456789ab"
    made["data"] |= {"fingerprint": "f" * 16, "queries": len(points[0]["per_query"]["hits"])}
    return made


def compare(old, new, *flags, code=0):
    save(run_of(old) if isinstance(old, list) else old, "old.json")
    save(run_of(new) if isinstance(new, list) else new, "new.json")
    return record(*BOTH, *flags, code=code)


def at(recall, qps=1000, ef=64, engine="hnsw", **more):
    return point(engine, hits_for(recall), qps, search={"ef": ef}, **more)


def paired(result):
    return [(pair["old"]["point"], pair["new"]["point"]) for pair in result["pairs"]]


def write_data():
    corpus, queries = vectors(500, 16), vectors(200, 16, seed=1)
    np.save("corpus.npy", corpus)
    np.save("queries.npy", queries)
    return corpus, queries


def test_a_worse_index_against_the_library_and_numpy(shipped):
    def hits(index):
        found = shipped.row_of_key[library_keys(index, shipped.queries, ef=16)]
        return np.array(
            [len(set(f) & set(t[:10])) for f, t in zip(found, shipped.truth, strict=True)]
        )

    audit = ["audit", *shipped.inputs, "-k", 10, "--set", "ef=16", "-o"]
    old = hits(shipped.library)
    annvil(*audit, "old.json")
    rows = shipped.corpus[shipped.row_of_key]
    new = hits(write_index("index.usearch", rows, connectivity=3, expansion_add=6))
    annvil(*audit, "new.json")

    result = record(*BOTH, *RECALL_ONLY, code=1)
    [pair] = result["pairs"]
    differences = (new - old) / 10
    assert (result["command"], result["gate"]["passed"]) == ("compare", False)
    assert (pair["verdict"], pair["change"]) == ("worse", pytest.approx(differences.mean()))
    assert pair["queries_worse"] == (new < old).sum()
    assert pair["queries_better"] == (new > old).sum()
    assert [(q["id"], q["old"], q["new"]) for q in pair["worse_queries"]] == [
        (f"q-{row}", old[row] / 10, new[row] / 10)
        for row in np.argsort(new - old, kind="stable")[: (new < old).sum()]
    ]
    weights = np.random.default_rng(0).dirichlet(np.ones(len(old) + 1), 20_000)
    drawn = [
        np.quantile(weights @ np.append(differences, end), share)
        for end, share in [(-1, 0.025), (1, 0.975)]
    ]
    assert pair["change_interval"] == pytest.approx(drawn, abs=0.004)
    assert pair["worse_queries"][0]["id"] in annvil(*BOTH, code=1).stdout
    assert (
        record("compare", "new.json", "old.json", *RECALL_ONLY)["pairs"][0]["verdict"] == "better"
    )
    annvil(*BOTH, *RECALL_ONLY, "--tolerance", 0.9)


def test_every_kind_of_record_compares_with_an_audit():
    np.save("all.npy", vectors(700, 16))
    annvil("data", "split", "all.npy", "--last", 200, *DATA[:4])
    annvil("build", "hnsw", "corpus.npy", "--metric", "l2", "-o", "a.annvil")
    flags = ["-k", 10, "--set", "ef=12"]
    annvil("audit", "a.annvil", *DATA, *flags, "-o", "old.json")
    annvil("search", "a.annvil", "queries.npy", *flags, "-o", "found.npy")
    for words in [
        ["audit", "a.annvil", "--queries", "queries.npy", "-k", "1,10", "--set", "ef=12"],
        ["freeze", "a.annvil", *DATA, *flags],
        ["check"],
        ["score", "found.npy", *DATA],
        ["bench", *DATA, "--engine", "a.annvil", *flags, "--runs", 1],
    ]:
        new = record(*words)
        assert re.fullmatch("[0-9a-f]{12}", new["machine"]["host"])
        save(new, "new.json")
        result = record(*BOTH, *RECALL_ONLY)
        assert [(p["change"], p["queries_worse"]) for p in result["pairs"]] == [(0, 0)], words
        assert result["warnings"] == []


def test_score_and_bench_name_their_queries(shipped):
    data = [*shipped.inputs[1:], "--metric", "cosine"]
    np.save("found.npy", shipped.truth[:, :10])
    names = [f"q-{row}" for row in range(60)]
    assert record("score", "found.npy", *data)["query_ids"] == names
    first = ["--engine", "flat", "--max-queries", 7, "--runs", 1]
    assert record("bench", *data, *first)["query_ids"] == names[:7]


def test_different_libraries_pair_by_setting():
    corpus, _ = write_data()
    write_index("a.usearch", corpus, metric="l2sq")
    annvil("build", "hnsw", "corpus.npy", "--metric", "l2", "-o", "b.annvil")
    annvil("audit", "a.usearch", *DATA, "-k", 10, "--set", "ef=64,80", "-o", "old.json")
    annvil("audit", "b.annvil", *DATA, "-k", 10, "--set", "ef=80,96", "-o", "new.json")
    result = record(*BOTH, *RECALL_ONLY, code=1)
    assert paired(result) == [(1, 0)]
    assert [(p["only_in"], p["search"]["ef"], p["missing"]) for p in result["unpaired"]] == [
        ("old", 64, True),
        ("new", 96, False),
    ]
    assert result["speeds"][0]["not_judged"] in (None, "the points are noisy")  # tests share cores
    assert "Points without a partner" in annvil(*BOTH, *RECALL_ONLY, code=1).stdout


def test_engine_build_and_load_count_where_there_are_several():
    old = made_up.sweep(["hnsw", "faiss"], ks=(1, 10))["points"]
    result = compare(old, old[::-1])
    assert paired(result) == [(i, len(old) - 1 - i) for i in range(len(old))]
    assert [speed["change"] for speed in result["speeds"]] == [0] * 8
    assert paired(compare([at(0.9, build={"M": 8})], [at(0.9, build={"M": 16})])) == [(0, 0)]
    assert paired(compare([at(0.9)], [at(0.9, engine="lsh"), at(0.9)])) == [(0, 1)]


def test_a_changed_default_is_a_regression():
    old = [at(0.99, ef=64, at_default=True), at(0.8, ef=16)]
    new = [at(0.99, ef=64), at(0.8, ef=16, at_default=True)]
    result = compare(old, new, code=1)
    assert [(p["new"]["point"], p["verdict"] == "worse") for p in result["pairs"]] == [
        (0, False),
        (1, True),
        (1, False),
    ]


def test_a_point_that_now_fails_is_a_regression():
    failure = {"engine": "lsh", "build": {}, "k": None, "kind": "crash", "reason": "it died"}
    new = run_of([at(0.9)], failures=[failure])
    assert compare([at(0.9), at(0.9, engine="lsh")], new, code=1)["gate"]["failed_points"] == 1
    assert "now fails: it died" in annvil(*BOTH, code=1).stdout


def changed(differences, queries=100, **more):
    """A point whose first queries have that many hits more than 5."""
    return point("hnsw", 5 + np.pad(differences, (0, queries - len(differences))), 1000, **more)


def chance_of_losing_as_much(differences):
    chances = np.ones(1)
    for size in np.abs(differences):
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    return chances[: sum(d for d in differences if d > 0) + 1].sum()


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([-1] * 40, "worse"),
        ([-1] * 11, "worse"),
        ([-5] * 6, "worse"),
        ([-5] * 3 + [-1] * 10, "worse"),
        ([-1, -2, -3, 1, 2] * 20, "worse"),
        ([-5] * 5, "undecided"),
        ([-1] * 10, "undecided"),
        ([-3] * 30 + [3] * 24, "undecided"),
        ([-5, -4, -3, -2, 1], "undecided"),
        ([-1], "undecided"),
    ],
)
def test_a_drop_is_held_to_the_exact_sign_flip_test(differences, verdict):
    result = compare([changed([0])], [changed(differences)], code=int(verdict == "worse"))
    [pair] = result["pairs"]
    assert pair["verdict"] == verdict
    exactly = chance_of_losing_as_much(differences)
    assert math.log(pair["p_value"]) == pytest.approx(math.log(exactly), rel=0.06)


def test_the_test_is_corrected_for_the_number_of_points():
    for others, code in [(2, 1), (3, 0)]:
        steady = [changed([0], search={"ef": ef}) for ef in range(others)]
        result = compare([changed([0]), *steady], [changed([-5] * 7), *steady], code=code)
        assert result["gate"]["significance"] == pytest.approx(0.025 / (others + 1))
        assert result["pairs"][1]["p_value"] is None


def test_repeated_queries_count_once():
    once = compare([changed([0], 20)], [changed([-5, -5], 20)])["pairs"]
    old, new = (run_of([changed(([d, d] + [0] * 18) * 5)]) for d in (0, -5))
    compare(old, new, code=1)
    for side in (old, new):
        side["data"]["repeated_queries"] = list(range(20, 100))
        side["points"][0]["per_query"]["wanted"] = [10] * 20 + [0] * 80
        assert compare(old, new)["pairs"] == once
        del side["data"]["repeated_queries"], side["points"][0]["per_query"]["wanted"]


def test_recall_against_stored_codes_says_so():
    both = run_of([at(0.9)])
    both["data"]["against_stored"] = True
    assert compare(both, both)["data"]["against_stored"]
    shown = annvil(*BOTH, "--markdown", "c.md", "--junit", "c.xml").stdout
    for text in (shown, Path("c.md").read_text(), Path("c.xml").read_text()):
        assert "against stored codes" in text


def missing(result):
    return [(p["k"], *p["search"].values()) for p in result["unpaired"] if p["missing"]]


def test_an_audits_named_and_default_points_are_needed_but_not_its_curve():
    write_data()
    annvil("build", "hnsw", "corpus.npy", "--metric", "l2", "-o", "a.annvil")
    default = record("audit", "a.annvil", *DATA, "-k", "1,10", "-o", "old.json")["points"][0]
    [ef] = default["search"].values()
    for flags, lacking in [
        (["-k", "1,10", "--set", f"ef={ef}"], []),
        (["-k", 10], [(1, ef)]),
        (["-k", "1,10", "--set", "ef=16" if ef != 16 else "ef=32"], [(1, ef), (10, ef)]),
    ]:
        annvil("audit", "a.annvil", *DATA, *flags, "-o", "new.json")
        result = record(*BOTH, *RECALL_ONLY, "--junit", "c.xml", code=int(bool(lacking)))
        assert missing(result) == lacking
        suite = ET.parse("c.xml").find("testsuite")
        assert len(suite.findall("*/failure")) == int(suite.get("failures")) == len(lacking)
    assert "FAIL: 2 missing points" in annvil(*BOTH, *RECALL_ONLY, code=1).stdout


def test_named_settings_are_needed_even_beside_a_default():
    write_data()
    annvil("build", "hnsw", "corpus.npy", "--metric", "l2", "-o", "a.annvil")
    old, new = (
        record("audit", "a.annvil", *DATA, "-k", 10, "--set", values)
        for values in ("ef=20,40", "ef=20")
    )
    old["points"][0]["at_default"] = True  # as for a server whose own setting it is
    assert missing(compare(old, new, *RECALL_ONLY, code=1)) == [(10, 40)]


def test_a_benchmarks_named_settings_are_needed():
    write_data()
    words = ["bench", *DATA, "--engine", "hnsw", "-k", 10, "--runs", 1]
    annvil(*words, "--set", "ef=20,40", "-o", "old.json")
    annvil(*words, "--set", "ef=40", "-o", "new.json")
    result = record(*BOTH, *RECALL_ONLY, code=1)
    assert {p["search"]["ef"] for p in result["unpaired"] if p["missing"]} == {20}
    annvil("compare", "new.json", "old.json", *RECALL_ONLY)


def test_a_benchmarks_own_settings_need_not_pair_but_each_series_must():
    new = [at(0.9), at(0.95, 500, ef=90)]
    assert missing(compare([at(0.9), at(0.95, 500, ef=80)], new)) == []
    for gone in [
        at(0.9, engine="lsh"),
        at(0.9, load="threads", threads=4),
        at(0.9, batched=True),
        point("hnsw", hits_for(0.9, 1), 1000, k=1, search={"ef": 64}),
    ]:
        result = compare([at(0.9), gone], new, code=1)
        assert [p["point"] for p in result["unpaired"] if p["missing"]] == [1]
        assert result["gate"]["missing_points"] == 1


@pytest.mark.parametrize(
    ("best", "full_sweep", "pairs"), [(0.7, True, [(1, 1)]), (0.7, False, []), (0.96, True, [])]
)
def test_a_sweep_that_no_longer_reaches_the_old_recall_fails(best, full_sweep, pairs):
    steady = at(0.9, engine="lsh")
    new = run_of([at(0.6, ef=5), at(best, 900, ef=4000), at(best, 800, ef=5000), steady])
    new["engines"][0]["full_sweep"] = full_sweep
    old = [at(0.9, ef=20), at(0.99, 500, ef=80), steady]
    assert paired(compare(old, new, *RECALL_ONLY, code=len(pairs))) == [*pairs, (2, 3)]


def test_batched_and_single_calls_compare_like_with_like():
    old = [at(0.9, 1000, batched=False), at(0.9, 4000, batched=True)]
    result = compare(old, [at(0.9, 4000, batched=True), at(0.9, 500, batched=False)], code=1)
    assert paired(result) == [(0, 1), (1, 0)]
    assert {(s["old"]["batched"], s["new"]["batched"], s["verdict"]) for s in result["speeds"]} == {
        (False, False, "worse"),
        (True, True, "held"),
    }


@pytest.mark.parametrize(
    ("queries", "drop", "outright"),
    [
        (100, 0, False),
        (100, 0.01, False),
        (100, 0.01, True),
        (100, 0.1, False),
        (1000, 0, False),
        (1000, 0.01, False),
        (1000, 0.01, True),
        (1000, 0.03, False),
    ],
)
def test_coverage_and_false_alarms(queries, drop, outright):
    """Queries differ in how hard they are, and lose a little each or a few lose everything."""
    random, trials = np.random.default_rng(1), 300
    chance = random.beta(9, 1, (trials, queries))
    kept = 1 - drop / 0.9
    old = random.binomial(10, chance)
    new = (
        old * (random.random(old.shape) < kept) if outright else random.binomial(10, chance * kept)
    )
    for name, hits in [("old.json", old), ("new.json", new)]:
        save(run_of([point("hnsw", row, 1, search={"ef": i}) for i, row in enumerate(hits)]), name)
    pairs = json.loads(subprocess.run([ANNVIL, *BOTH, "--json"], capture_output=True).stdout)[
        "pairs"
    ]
    covered = np.mean([p["change_interval"][0] <= -drop <= p["change_interval"][1] for p in pairs])
    # Each trial stands for a comparison of one point.
    alarms = np.mean([p["change"] < -0.01 - 1e-9 and p["p_value"] <= 0.025 for p in pairs])
    print(
        f"\n| {queries:,} | {drop} | {'a few queries, outright' if outright else 'all queries'} "
        f"| {covered:.1%} | {alarms:.1%} |"
    )
    assert len(pairs) == trials
    assert covered >= 0.95
    if drop == 0:
        assert alarms <= 0.035
        assert all(p["verdict"] != "worse" for p in pairs)
    assert alarms >= 0.8 or drop <= 0.01


def test_speed_is_read_between_points_and_never_beyond():
    old = {0.8: 9000, 0.9: 5000, 0.99: 1000}
    new = {0.85: 4000, 0.95: 1500, 0.999: 200}
    sides = [[at(r, qps, ef=qps) for r, qps in side.items()] for side in (old, new)]
    dominated = at(0.87, 100, ef=1)
    [speed] = compare([*sides[0], dominated], sides[1], code=1)["speeds"]
    recalls = [0.99, 0.95, 0.9, 0.85]

    def read(side):
        wanted, known = (-np.log(1.0005 - np.array(list(r))) for r in (recalls, side))
        return np.exp(np.interp(wanted, known, np.log(list(side.values()))))

    assert [level["recall"] for level in speed["levels"]] == pytest.approx(recalls)
    assert [level["old_qps"] for level in speed["levels"]] == pytest.approx(read(old))
    assert [level["new_qps"] for level in speed["levels"]] == pytest.approx(read(new))
    ratio = np.exp(np.log(read(new) / read(old)).mean())
    assert speed["change"] == pytest.approx(ratio - 1)
    assert speed["change_range"] == pytest.approx(
        [ratio * 0.98 / 1.01 - 1, ratio * 1.01 / 0.98 - 1]
    )


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        (at(0.9, 800), "worse"),
        (at(0.91, 800), "worse"),
        (at(0.92, 800), None),
        (at(0.9, 800, qps_range=[700, 950]), "undecided"),
        (at(0.9, 950), "held"),
        (at(0.9, 1500), "better"),
    ],
)
def test_speed_regresses_only_beyond_spread_and_tolerance(new, verdict):
    result = compare([at(0.9)], [new], code=int(verdict == "worse"))
    assert result["speeds"][0]["verdict"] == verdict
    annvil(*BOTH, "--speed-tolerance", 0.3)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda r: r["machine"].update(host="another"), "machines"),
        (lambda r: r["machine"].update(isa="scalar"), "instruction sets"),
        (lambda r: r["machine"].pop("host"), "which machine"),
        (lambda r: r.update(merged=[{"machine": {"host": "another"}}]), "machines"),
        (lambda r: r["engines"][0].update(searcher="library"), "searchers"),
        (lambda r: r["points"][0].update(load="threads", threads=4), "thread counts"),
        (lambda r: r["points"][0].update(load="rate", rate=100), "fixed rate"),
        (lambda r: r["points"][0].update(runs=1), "too few runs"),
        (lambda r: r["points"][0].update(noisy=True), "noisy"),
        (lambda r: r["points"][0].update(batched=True), "batches"),
        (lambda r: r["engines"][0].update(batches=True), "batches"),
    ],
)
def test_speed_is_shown_but_not_judged(change, reason):
    new = run_of([at(0.9, 100)])
    change(new)
    [speed] = compare([at(0.9)], new)["speeds"]
    assert (speed["verdict"], speed["change"]) == (None, pytest.approx(-0.9))
    assert reason in annvil(*BOTH).stdout


def test_a_noisy_point_is_left_out():
    new = [at(0.9), at(0.99, 5, ef=99, noisy=True)]
    [speed] = compare([at(0.9), at(0.99, 500, ef=99)], new)["speeds"]
    assert (speed["verdict"], speed["change"]) == ("held", 0)


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        (lambda r: r["data"].update(metric="cosine"), "data.metric"),
        (lambda r: r["data"].update(rows=5), "data.rows"),
        (lambda r: r["data"].update(against_stored=True), "--against-stored"),
        (lambda r: r["data"].update(repeated_queries=[QUERIES]), "repeated_queries"),
        (lambda r: r["data"].update(deleted_rows=5), "data.deleted_rows"),
        (lambda r: r.update(run_of([point("hnsw", [9], 1)])), "data.queries"),
        *[
            (lambda r, i=i: r["inputs"][i].update(sha256="0"), f"{role}, by the file's hash")
            for i, role in enumerate(["corpus", "queries", "truth", "deleted"])
        ],
        (lambda r: r["points"][0].pop("per_query"), "per_query.hits"),
        (lambda r: r.update(points=[]), "no measured points"),
        (lambda r: r.update(points=[at(0.5, ef=1)]), "the same -k, --set"),
        (lambda r: r.pop("schema"), "not a record"),
    ],
)
def test_refusals(change, saying):
    made = run_of([at(0.9)])
    made["inputs"] += [{"role": role, "path": "f", "sha256": "1"} for role in ["truth", "deleted"]]
    save(made, "old.json")
    edit_json(save(made, "new.json"), change)
    refused(*BOTH, saying=["new.json", saying])


def test_another_array_of_the_same_file_is_refused():
    corpus, queries = write_data()
    np.savez("queries.npz", old=queries, new=queries[::-1])
    np.savez("truth.npz", old=exact(corpus, queries), new=exact(corpus, queries[::-1]))
    np.save("found.npy", exact(corpus, queries))
    write_index("a.usearch", corpus, metric="l2sq")
    for side in ["old", "new"]:
        flags = ["--queries", f"queries.npz:{side}", "-k", 5, "--set", "ef=8"]
        annvil("audit", "a.usearch", *DATA[:2], *flags, "-o", f"{side}.json")
        annvil("score", "found.npy", "--truth", f"truth.npz:{side}", "-o", f"{side}-score.json")
    refused(*BOTH, saying=["another column"])
    refused("report", "old.json", "new.json", saying=["nearest distances"])
    refused("compare", "old-score.json", "new-score.json", saying=["array"])
    refused("compare", "old.json", "old-score.json", saying=["nothing shows"])
    annvil("compare", "old-score.json", "old-score.json")
    edit_json("new.json", lambda r: r["data"].pop("fingerprint"))
    assert "no fingerprint" in annvil(*BOTH, *RECALL_ONLY, "--tolerance", 1).stderr


def test_wrong_usage():
    compare([at(0.9)], [at(0.9)], "-o", "result.json")
    for flag, value in [("--tolerance", "nan"), ("--tolerance", -1), ("--speed-tolerance", "5%")]:
        refused(*BOTH, flag, value, saying=[flag], code=2)
    refused(*BOTH, "-o", "old.json", saying=["is an input"], code=2)
    refused("compare", "old.json", "result.json", saying=["no measured points"])


def test_the_comment_is_short_and_names_stay_text():
    names = [*HOSTILE, "@octocat https://example.com www.example.com #1 </details>"]
    ids = names + [str(row) for row in range(QUERIES - len(names))]
    old, new = (
        run_of([at(recall, ef=ef, engine=names[-1]) for ef in range(150)], query_ids=ids)
        for recall in (0.9, 0.5)
    )
    compare(old, new, "--markdown", "c.md", "--junit", "c.xml", "-o", "c.json", code=1)
    comment = Path("c.md").read_text()
    assert comment.startswith("## annvil compare\n\n**FAIL: 150 recall regressions**")
    lead = comment.split("<details>")[0]
    assert len(lead.splitlines()) < 15
    assert "tolerance of 0.01" in lead
    assert "tolerance of 10%" in lead
    assert "110 more" in comment
    assert "window.hacked" in comment
    assert set(re.findall(r"(?<!\\)</?(\w+)", comment)) == {"details", "summary"}
    assert not re.search("@octocat|://|www\\.|#1|\x1b", comment)
    suite = ET.parse("c.xml").find("testsuite")
    assert len(suite.findall("*/failure")) == int(suite.get("failures")) == 150
    assert len(suite) == int(suite.get("tests"))
    annvil("report", "c.json", "--markdown", "again.md", code=1)
    assert Path("again.md").read_text() == comment


@pytest.mark.parametrize(("head", "code"), [("M=16", 0), ("M=2", 1)])
def test_the_documented_workflow(tmp_path, head, code):
    def git(*words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *words], env=env, text=True).strip()

    def commit(setting):
        script = Path("build-index")
        script.write_text(
            f'#!/bin/sh\nannvil build hnsw "$1" --metric l2 --set {setting} -o "$2"\n'
        )
        script.chmod(0o755)
        git("add", ".")
        git("commit", "--allow-empty", "-m", setting)
        return git("rev-parse", "HEAD")

    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "PATH": f"{ANNVIL.parent}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": "summary.md",
    }
    Path("data").mkdir()
    np.save("data/corpus.npy", vectors(400, 16))
    np.save("data/queries.npy", vectors(100, 16, seed=1))
    git("init")
    known = {"${{ github.event.pull_request.base.sha }}": commit("M=16")}
    commit(head)
    workflow = yaml.safe_load(re.search("```yaml\n(.*?)```", DOC.read_text(), re.DOTALL)[1])
    codes = []
    for step in workflow["jobs"]["compare"]["steps"]:
        if "with" in step and "base" in step["with"]:  # test_action.py runs the action itself
            records = f"{step['with']['base']} {step['with']['head']}"
            step = {"run": f"annvil compare {records} --markdown summary.md"}
        if "run" in step:
            given = {name: known[value] for name, value in step.get("env", {}).items()}
            # Runs this short, beside other tests, have no steady speed.
            script = re.sub(r"(--speed-tolerance) 0\.\d+", r"\1 1", step["run"])
            codes.append(subprocess.run(["bash", "-ec", script], env=env | given).returncode)
    assert codes == [0, code]
    assert ("**FAIL" if code else "**PASS") in Path("summary.md").read_text()


def test_the_speed_of_an_audit_on_a_busy_machine_is_not_judged():
    np.save("queries.npy", vectors(500, seed=1))
    write_index("i.usearch", vectors(1000))
    words = ["audit", "i.usearch", "--queries", "queries.npy", "-k", 10, "--set", "ef=256"]
    annvil(*words, "-o", "old.json")
    spinners = [
        subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)
    ]
    try:
        (busy,) = record(*words, "-o", "new.json")["points"]
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
    assert busy["noisy"]
    result = record("compare", "old.json", "new.json")
    assert result["speeds"][0]["not_judged"] == "the points are noisy"
    assert result["gate"]["speed_tolerance"] == 0.25
