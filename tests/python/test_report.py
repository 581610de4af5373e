"""Reports of made-up records, against what Python computes from the same records."""

import csv
import json
import random
import re
import subprocess
import xml.etree.ElementTree as ET
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pytest
from made_up import (
    ENGINES,
    HOSTILE,
    QUERIES,
    TARGETS,
    among,
    bench_record,
    best,
    front,
    hits_for,
    point,
    save,
    setting,
    sweep,
)
from support import ANNVIL, annvil, edit_json, record, refused, vectors

SVG = "{http://www.w3.org/2000/svg}"
EVERY_FORMAT = ["--markdown", "r.md", "--html", "r.html", "--csv", "r.csv", "--svg", "r.svg"]
FAILURE = {
    "engine": "hnsw",
    "build": {"M": 64},
    "search": None,
    "k": None,
    "kind": "crash",
    "reason": "it died of SIGSEGV",
}


def report(made_up, *flags):
    return annvil("report", save(made_up), *flags).stdout


def table(heading):
    """The rows of the table under a heading of r.md, with blank first cells filled in."""
    section = Path("r.md").read_text().split(f"### {heading}")[1].split("\n### ")[0]
    lines = [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("| ")]
    rows = [[re.sub(r"\\(.)", r"\1", cell) for cell in line] for line in lines]
    for above, row in pairwise(rows):
        row[0] = row[0] or above[0]
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def csv_rows():
    with Path("r.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def answer(*points):
    return report(bench_record(list(points))).splitlines()[-1]


@pytest.mark.parametrize("seed", range(3))
def test_the_best_points_and_the_front_are_those_of_each_k_and_load(seed):
    made_up = sweep(seed=seed, ks=(10, 100))
    report(made_up, "--markdown", "r.md")
    for k in [10, 100]:
        for load, words in [("serial", "one thread"), ("threads", "4 threads")]:
            expected = []
            for target in TARGETS:
                picks = [best(among(made_up, k, load, engine), target) for engine in ENGINES]
                picks = sorted(filter(None, picks), key=lambda one: -one["qps"])
                expected += [(target, one) for one in picks]
            rows = table(f"Best measured QPS for a recall@{k}, {words}")
            for row, (target, one) in zip(rows, expected, strict=True):
                assert (row["target"], row["engine"]) == (str(target), one["engine"])
                assert (row["QPS"], row["setting"]) == (f"{one['qps']:,.0f}", setting(one))
                assert float(row["p99 ms"]) == pytest.approx(one["latency_ms"]["p99"], rel=0.006)
                assert float(row["index MB"]) == pytest.approx(one["index_bytes"] / 1e6, rel=0.006)
                peak = one["peak_rss_bytes"] / 1e6
                assert row["peak MB (input, idle)"] == f"{peak:.0f} (188, 5.00)"
    on_front = sorted(front(among(made_up)), key=lambda one: one["recall"])
    assert [(row["engine"], row["setting"]) for row in table("Pareto front")] == [
        (one["engine"], setting(one)) for one in on_front
    ]


def test_fronts_with_many_ties():
    draw = random.Random(0)
    points = [
        point(draw.choice("abc"), hits_for(draw.choice([0.5, 0.9, 1])), draw.randint(1, 6) * 100.0)
        for _ in range(40)
    ]
    made_up = bench_record(points)
    report(made_up, "--csv", "r.csv")
    for row, one in zip(csv_rows(), points, strict=True):
        own = among(made_up, engine=one["engine"])
        assert (row["on_front"] == "true") == (one in front(points))
        assert (row["on_engine_front"] == "true") == (one in front(own))


def test_the_answer_claims_only_what_was_measured():
    def at(engine, recall, qps):
        return point(engine, hits_for(recall), qps)

    assert answer(at("a", 0.95, 3000.0), at("b", 0.99, 1000.0), at("b", 0.9495, 9000.0)) == (
        "a is fastest at a recall@10 of 0.95 or more: 3,000 QPS on one thread, "
        "one query a call, 3.0 times as fast as b."
    )
    assert "a and b are level" in answer(at("a", 0.96, 1010.0), at("b", 0.96, 1000.0))
    assert answer(at("a", 0.9, 10.0), at("b", 0.8, 99.0)).startswith(
        "a alone reaches a recall@10 of 0.9 or more: 10.0 QPS"
    )
    assert answer(at("a", 0.5, 900.0), at("b", 0.8, 100.0)).startswith(
        "No engine reaches a recall@10 of 0.9; b comes closest, with 0.8000"
    )


def test_clients_and_rates_stand_apart():
    hits = hits_for(0.96)
    loads = [("clients", 2, None), ("clients", 8, None), ("rate", 2, 100), ("rate", 2, 500.5)]
    points = [
        point("hnsw", hits, 1000.0 * (i + 2), load=load, threads=threads, rate=rate)
        for i, (load, threads, rate) in enumerate(loads)
    ]
    text = report(bench_record([*points, point("hnsw", hits, 1000.0)]), "--markdown", "r.md")
    assert "1,000 QPS on one thread" in text.splitlines()[-1]
    names = ["2 clients", "8 clients", "100 arrivals a second", "500.5 arrivals a second"]
    for name, one in zip(names, points, strict=True):
        (row,) = table(f"Latency at k=10, {name}")
        assert float(row["p99.9 ms"]) == pytest.approx(one["latency_ms"]["p999"], rel=0.006)


def test_at_a_fixed_rate_the_lowest_p99_is_best():
    points = [
        point("a", hits_for(recall), qps, load="rate", rate=100, latency_ms={"p99": p99})
        for recall, qps, p99 in [(0.96, 101.0, 9.0), (0.97, 99.0, 2.0), (0.5, 100.0, 1.0)]
    ]
    report(bench_record(points), "--markdown", "r.md")
    assert [row["recall"] for row in table("Latency")] == ["0.9700"]


def test_every_caveat_is_reported():
    made_up = sweep(["hnsw", "lsh"])
    made_up["points"][0]["noisy"] = True
    made_up["points"][-1]["faults"].update(repeated_ids=1800, short_lists=7, unknown_ids=3)
    made_up["failures"] = [FAILURE, {**FAILURE, "search": {"ef": 9}, "k": 10, "kind": "timeout"}]
    made_up["protocol"]["departures"] = ["Only one run.", "No warm-up."]
    text = report(made_up, *EVERY_FORMAT)
    assert [list(row.values()) for row in table("Failed")] == [
        ["hnsw", "M=64", "build", "crash", "it died of SIGSEGV"],
        ["hnsw", "M=64 ef=9", "search, k=10", "timeout", "it died of SIGSEGV"],
    ]
    assert [list(row.values()) for row in table("Faults")] == [
        ["lsh", "1 of 20", "1,800", "7", "3"]
    ]
    assert [row["failure"] for row in csv_rows()[-3:]] == ["", "crash", "timeout"]
    for shown in [text, Path("r.md").read_text(), Path("r.html").read_text()]:
        for part in ["SIGSEGV", "noisy during 1 of 40", "Only one run.", "No warm-up."]:
            assert part in shown
    assert "2 departures from the protocol" in Path("r.svg").read_text()


def test_a_run_in_which_everything_failed():
    text = report(bench_record([], failures=[FAILURE]), *EVERY_FORMAT)
    assert "No configuration could be measured." in text
    assert "Nothing was measured." in "".join(ET.parse("r.svg").getroot().itertext())


def test_a_build_sweep():
    made_up = sweep(["hnsw"])
    assert "Build cost" not in report(made_up)
    made_up["protocol"]["build_sweep"] = True
    report(made_up, "--markdown", "r.md")
    for row, one in zip(table("Build cost"), among(made_up), strict=True):
        assert row["recall"] == f"{one['recall']:.4f}"
        if one["search"]["ef"] == 10:
            assert row["build"] == f"M={one['build']['M']}"
            assert float(row["build s"]) == pytest.approx(one["build_seconds"], rel=0.006)


def test_a_dry_run():
    span = {"from": {"ef": 10}, "to": {"ef": 800}, "rungs": 45}
    planned = [
        {"engine": "hnsw", "build": {"M": 16}, "k": 10, "ladders": [span], "choose": 6},
        {"engine": "mine", "build": {"kind": "x,y"}, "k": 1, "search": [{"p": 0.5}, {"p": True}]},
    ]
    text = report(bench_record([], dry_run=True, planned=planned))
    assert "dry run" in text
    rows = text.split("What would run\n")[1].split("\n\n")[0].splitlines()[1:]
    assert [re.split(" {2,}", row.strip()) for row in rows] == [
        ["hnsw", "M=16", "10", "6", "chosen among 45, from ef=10 to ef=800"],
        ["mine", "kind=x,y", "1", "2", "p=0.5"],
        ["p=true"],
    ]


def test_csv_has_the_figures_and_leaves_the_unmeasured_empty():
    made_up = sweep(["faiss"])
    made_up["points"][0]["index_bytes"] = None
    report(made_up, "--csv", "r.csv")
    for row, one in zip(csv_rows(), made_up["points"], strict=True):
        assert [json.loads(row[key]) for key in ["build", "search"]] == [
            one["build"],
            one["search"],
        ]
        assert (row["load"], row["searched_by"]) == (one["load"], "faiss")
        assert row["index_bytes"] == str(one["index_bytes"] or "")
        figures = [float(row[key]) for key in ["recall", "recall_high", "qps", "p999_ms"]]
        assert figures == pytest.approx(
            [one["recall"], one["recall_interval"][1], one["qps"], one["latency_ms"]["p999"]]
        )


def test_svg_joins_each_front_on_the_documented_axes():
    made_up = sweep()
    report(made_up, "--svg", "r.svg")
    serial, _ = ET.parse("r.svg").getroot().iter(SVG + "g")
    drawn, figures = [], []
    for line, engine in zip(serial.iter(SVG + "polyline"), ENGINES, strict=True):
        drawn += [pair.split(",") for pair in line.get("points").split()]
        own = sorted(front(among(made_up, engine=engine)), key=lambda one: -one["recall"])
        figures += [(1.0005 - one["recall"], one["qps"]) for one in own]
    for place, figure in zip(np.array(drawn, float).T, np.log(figures).T, strict=True):
        assert np.corrcoef(place, figure)[0, 1] == pytest.approx(-1, abs=1e-5)
    faint = [mark for mark in serial.iter(SVG + "path") if mark.get("opacity")]
    assert len(faint) == len(among(made_up)) - len(drawn)


def test_names_stay_text():
    made_up = sweep([*HOSTILE, "+1", "-1", " @a", "\t=1"])
    made_up["data"]["name"] = HOSTILE[1]
    made_up["points"][0]["search"] = dict(zip(HOSTILE, reversed(HOSTILE), strict=True))
    made_up["failures"] = [{**FAILURE, "reason": name} for name in HOSTILE]
    made_up["protocol"]["departures"] = made_up["warnings"] = HOSTILE
    text = report(made_up, *EVERY_FORMAT)
    for shown in [text, *(Path(name).read_text() for name in ["r.md", "r.csv", "r.svg"])]:
        assert not set(shown) & set("\x1b\x9b\u202e\ufffd")
    picture = ET.parse("r.svg").getroot()
    tags = {node.tag.removeprefix(SVG) for node in picture.iter()}
    assert tags == {"svg", "title", "rect", "g", "text", "path", "polyline"}
    assert HOSTILE[0] in "".join(picture.itertext())
    markdown = Path("r.md").read_text()
    assert not re.search(r"(?<!\\)[<\[]|^# ", markdown, re.MULTILINE)
    assert markdown.count("```") == 2
    rows = csv_rows()
    assert {HOSTILE[1], HOSTILE[5], "'" + HOSTILE[2]} <= {row["engine"] for row in rows}
    assert not [cell for row in rows for cell in row.values() if re.match(r"\s*[-=+@]", cell)]


def with_answers(engine, search=None):
    random = np.random.default_rng(0)
    one = point(engine, hits_for(0.9), 4000.0, build={"M": 8}, search=search)
    one["per_query"].update(
        neighbors=random.permutation(QUERIES * 10).tolist(),
        distances=random.uniform(1, 2, QUERIES * 10).tolist(),
        seconds=random.uniform(0, 1e-3, QUERIES).tolist(),
    )
    return one


def test_ann_benchmarks_files():
    one = with_answers("hnsw", {"ef": 20})
    kept = one["per_query"]
    kept["neighbors"][1], kept["distances"][1] = -1, None
    kept["neighbors"][12] = kept["neighbors"][10]
    others = point("hnsw", hits_for(0.9), 9000.0, load="threads", threads=4)
    report(bench_record([one, others]), "--ann-benchmarks", "results/")
    (path,) = Path("results").rglob("*.hdf5")
    assert path == Path("results/made-up/10/hnsw/M_8_ef_20.hdf5")
    neighbours, distances = np.array(kept["neighbors"], "i4"), np.array(kept["distances"], "f4")
    neighbours[[1, 12]], distances[[1, 12]] = -1, np.inf
    with h5py.File(path) as file:
        for name, expected in [
            ("times", np.array(kept["seconds"], "f4")),
            ("neighbors", neighbours.reshape(-1, 10)),
            ("distances", distances.reshape(-1, 10)),
        ]:
            np.testing.assert_array_equal(file[name][()], expected, strict=True)
        assert dict(file.attrs) == {
            "algo": "hnsw",
            "name": "hnsw(M=8 ef=20)",
            "dataset": "made-up",
            "distance": "euclidean",
            "count": 10,
            "batch_mode": False,
            "expect_extra": False,
            "run_count": 3,
            "best_search_time": 1 / 4000,
            "candidates": 10 - 2 / QUERIES,
            "build_time": 2.5,
            "index_size": 200_000_000 / 1024,
        }


@pytest.mark.parametrize(
    ("name", "folder"),
    [("fashion-mnist", "fashion-mnist-784-euclidean"), ("sets/mine.hdf5", "mine")],
)
def test_results_lie_under_the_name_that_ann_benchmarks_knows(name, folder):
    made_up = bench_record([with_answers("hnsw", {"ef": 20})])
    made_up["data"]["name"] = name
    report(made_up, "--ann-benchmarks", "results")
    (path,) = Path("results").glob(f"{folder}/10/hnsw/*.hdf5")
    with h5py.File(path) as file:
        assert file.attrs["dataset"] == folder


def test_names_are_safe_as_file_names():
    names = [*HOSTILE, "..", "", "/etc", "a/b", "a b"]
    made_up = bench_record([with_answers(name, {"x": "../../y"}) for name in names])
    made_up["data"]["name"] = ".."
    report(made_up, "--ann-benchmarks", "results")
    files = list(Path("..").rglob("*.hdf5"))
    assert len(files) == len(names)
    for path in files:
        assert re.fullmatch(r"\.\./work/results(/\w[-\w.]*){4}", str(path), re.ASCII)


def test_exports_that_cannot_be_made():
    save(sweep(["hnsw"]))
    refused("report", "record.json", "--ann-benchmarks", "out", saying=["--keep-answers"], code=2)
    refused("report", "record.json", "--ann-benchmarks", "record.json", saying=["be written"])
    refused("report", "record.json", "--html", "record.json", saying=["is an input"], code=2)
    refused("report", "record.json", "--csv", "a", "--svg", "a", saying=["two outputs"], code=2)
    refused("report", "record.json", "--junit", "a.xml", saying=["only a check"], code=2)
    one = with_answers("hnsw")
    one["per_query"]["distances"].pop()
    refused("report", save(bench_record([one])), "--ann-benchmarks", "out", saying=["damaged"])


def test_records_of_the_same_data_merge():
    first, second = sweep(["hnsw", "lsh"]), sweep(["faiss", "hnsw"], seed=1)
    second["failures"] = [FAILURE]
    second["protocol"]["departures"] = ["Only one run."]
    merged = record("report", save(first, "a.json"), save(second, "b.json"), "-o", "both.json")
    names = ["hnsw", "lsh", "faiss", "hnsw (b.json)"]
    assert [engine["name"] for engine in merged["engines"]] == names
    assert [one["engine"] for one in merged["points"]] == list(np.repeat(names, 20))
    assert merged["failures"][0]["engine"] == "hnsw (b.json)"
    assert merged["protocol"]["departures"] == ["b.json: Only one run."]
    assert annvil("report", "both.json").stdout == annvil("report", "a.json", "b.json").stdout
    again = record("report", "a.json", "a.json", "a.json")
    assert len({one["engine"] for one in again["points"]}) == 6
    second["machine"]["cpu"] = "Another CPU"
    done = annvil("report", "a.json", save(second, "b.json"))
    assert "another machine" in done.stdout
    assert "is fastest" not in done.stdout
    assert "no engine is called the fastest" in " ".join(done.stdout.split())
    assert "another machine" in done.stderr


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        (lambda r: r["data"].update(metric="ip"), "differ in metric"),
        (lambda r: r["data"].update(rows=5), "differ in rows"),
        (lambda r: r["inputs"][0].update(sha256="0" * 64), "corpus file's hash"),
        (lambda r: r["inputs"].pop(), "queries file's hash"),
    ],
)
def test_records_of_other_data_do_not_merge(change, saying):
    edit_json(save(sweep(["hnsw"]), "b.json"), change)
    refused("report", save(sweep(["lsh"]), "a.json"), "b.json", saying=["b.json", "a.json", saying])


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        (lambda r: r.clear(), "is not a record"),
        (lambda r: r.update(schema=2), "newer annvil"),
        (lambda r: r.update(command="divine"), "newer annvil"),
        (lambda r: r.update(points={}), "points should be a list"),
        (lambda r: r["points"].append(None), "points[20] should be an object"),
        (lambda r: r["points"][3].update(recall=1.5), "points[3].recall should be a number from 0"),
        (lambda r: r["points"][3].update(recall=0.123), "points[3].recall is not the mean"),
        (lambda r: r["points"][1].update(qps=0), "points[1].qps"),
        (lambda r: r["points"][1].update(load="heavy"), "points[1].load"),
        (lambda r: r["points"][0]["latency_ms"].update(p99="1"), "points[0].latency_ms.p99"),
        (lambda r: r["data"].pop("metric"), "data.metric should be text"),
    ],
)
def test_damaged_records_are_refused(change, saying):
    edit_json(save(sweep(["hnsw"])), change)
    refused("report", "record.json", "--html", "r.html", saying=["record.json", saying])


@pytest.mark.parametrize("content", ["", "[]", '{"schema": 1, "poi', "\0\1", "[" * 10_000])
def test_files_that_are_no_records(content):
    Path("record.json").write_text(content)
    refused("report", "record.json", saying=["record.json", "JSON"])


@pytest.fixture
def saved(shipped):
    """What each command printed, with its record in COMMAND.json."""
    annvil("freeze", *shipped.inputs, "-k", 10, "--set", "ef=16")
    np.save("found.npy", shipped.truth[:, 1:11])
    np.save("truth.npy", shipped.truth)
    commands = [
        ["audit", *shipped.inputs, "-k", 10],
        ["check"],
        ["score", "found.npy", "--truth", "truth.npy", "--floor", 0.5],
    ]
    return {words[0]: annvil(*words, "-o", f"{words[0]}.json").stdout for words in commands}


def test_an_audit_keeps_its_figures_in_a_merged_record(saved):
    own = json.loads(Path("audit.json").read_text())["points"]
    merged = record("report", "audit.json", "audit.json")["points"]
    for before, after in zip(own * 2, merged, strict=True):
        assert (before | {"engine": after["engine"]}).items() <= after.items()


def test_saved_records_give_their_reports_again(saved):
    def numbers_aside(text):
        return re.sub(r"[\d ]+", "", text)  # twelve saved digits may round the other way

    for command, printed in saved.items():
        again = annvil("report", f"{command}.json", "--html", "r.html", "--csv", "r.csv").stdout
        assert numbers_aside(again) == numbers_aside(printed)
        points = json.loads(Path(f"{command}.json").read_text())["points"]
        assert [float(row["recall"]) for row in csv_rows()] == [one["recall"] for one in points]
    refused("report", "score.json", "--svg", "s.svg", saying=["no speeds"], code=2)
    refused("report", "audit.json", "check.json", saying=["check.json", "alone"], code=2)
    edit_json("check.json", lambda r: r["gate"]["floors"][0].update(passed=False))
    refused("report", "check.json", saying=["disagrees with its floors"])
    edit_json("check.json", lambda r: r["gate"].update(passed=False))
    assert "FAIL" in annvil("report", "check.json", code=1).stdout


def test_the_speed_of_our_reader_is_never_a_librarys(shipped):
    audit = record("audit", *shipped.inputs, "-k", 10, *EVERY_FORMAT)
    assert {row["searched_by"] for row in csv_rows()} == {"annvil's reader"}
    assert {row["engine"] for row in table("Best")} == {"usearch (annvil's reader)"}
    assert "searched by annvil's reader" in "".join(ET.parse("r.svg").getroot().itertext())
    assert "Speeds are those of annvil&#39;s reader" in Path("r.html").read_text()

    save(audit, "reader.json")
    audit["index"].update(searcher="library", searcher_version="2.26.2")
    for one in audit["points"]:
        one["reader_agreement"] = 1.0
    audit["points"][-1]["reader_agreement"] = 0.99999
    text = report(audit, *EVERY_FORMAT)
    for part in ["by usearch 2.26.2 itself", "at least 99.99%"]:
        assert part in text
    assert "(annvil's reader)" not in text
    assert {row["searched_by"] for row in csv_rows()} == {"usearch"}

    annvil("report", "reader.json", "record.json", "--markdown", "r.md")
    assert {row["engine"] for row in table("Best")} == {
        "index.usearch (annvil's reader)",
        "index.usearch (record.json)",
    }


def test_a_real_benchmark(tmp_path):
    corpus, queries = vectors(500), vectors(20, seed=1)
    np.save("corpus.npy", corpus)
    np.save("queries.npy", queries)
    words = ["bench", "--corpus", "corpus.npy", "--queries", "queries.npy", "--metric", "l2"]
    words += ["--engine", "flat", "-o", "run.json", "--ann-benchmarks", "results", *EVERY_FORMAT]
    assert "flat reaches" in annvil(*words, XDG_CACHE_HOME=str(tmp_path)).stdout
    assert "flat reaches" in annvil("report", "run.json").stdout
    (path,) = Path("results").rglob("*.hdf5")
    with h5py.File(path) as file:
        found = corpus[file["neighbors"][()]]
        expected = np.linalg.norm(found - queries[:, None], axis=2)
        np.testing.assert_allclose(file["distances"], expected, rtol=1e-5)


def test_a_frozen_file_in_a_benchmark_is_searched_by_our_reader(shipped, tmp_path):
    words = ["bench", "--engine", *shipped.inputs, "--metric", "cosine", "--set", "ef=500"]
    text = annvil(*words, XDG_CACHE_HOME=str(tmp_path)).stdout
    assert "searched by annvil's reader, not by usearch" in text
    assert "index.usearch (annvil's reader) reaches" in text


def members(value):
    """Each container and key in a record, but for the later items of a list."""
    keys = list(value) if isinstance(value, dict) else range(min(len(value), 1))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from members(value[key])


def test_no_edit_crashes_a_report(saved):
    made_up = bench_record([with_answers("hnsw"), with_answers("lsh")], failures=[FAILURE])
    made_up["protocol"].update(build_sweep=True, departures=["One."])
    records = [made_up, *(json.loads(Path(f"{command}.json").read_text()) for command in saved)]
    odd = [None, "", "%s%n", -1, 0, 1e300, 2**63 - 1, 1e-300, True, [], {}, [[]], {"a": None}]
    outputs = [word if word.startswith("--") else "/dev/null" for word in EVERY_FORMAT]
    draw = random.Random(0)
    for content in records:
        for parent, key in list(members(content)):
            before, parent[key] = parent[key], draw.choice(odd)
            words = [ANNVIL, "report", *[save(content)] * draw.choice([1, 1, 2]), *outputs]
            done = subprocess.run(words, capture_output=True, text=True, timeout=60)
            assert done.returncode in (0, 2, 3), (key, parent[key], done.stderr)
            assert "(null)" not in done.stdout, (key, parent[key])
            parent[key] = before
