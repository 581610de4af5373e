"""What a paper needs of `bench`: intervals, plans that repeat and add up, figures and tables."""

import csv
import itertools
import json
import platform
import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
import yaml
from bench_support import DATA, bench, departures, requests, scripted, serial, write_data
from support import FIXTURES, annvil, exact, recall, record, refused, search, vectors, write_parquet

QUICK = ["--threads", 1, "--runs", 1]
STUDENT = 4.303  # for three values


@pytest.fixture(autouse=True)
def data(_in_an_empty_folder):
    return write_data()


def test_the_runs_of_all_points_take_turns_and_last():
    steps = [[{"right": 70}, {"right": 100}]]
    engines = [
        *scripted("a", ladders=steps, single=0.011),
        *scripted("b", ladders=steps, single=0.018),
    ]
    points = bench(*engines, "--threads", 1)["points"]
    order = [(r["pid"], r["search"]["right"]) for r in requests("search")]
    turns = [point for point, _ in itertools.groupby(order)]
    assert len(set(turns[:4])) == 4
    assert turns[:12] == 3 * turns[:4]
    for point, seconds in zip(points, (0.011, 0.011, 0.018, 0.018), strict=True):
        assert point["runs"] == turns.count(turns[points.index(point)])
        assert 0.4 <= (order.count(turns[points.index(point)]) - point["runs"]) * seconds < 0.5


def answer(first, second, *flags):
    engines = [*scripted("a", single=first), *scripted("b", single=second)]
    text = annvil("bench", *DATA, *engines, "--threads", 1, *flags).stdout
    return re.search(r"^a .* recall@10 of 0.95.*", text, re.MULTILINE)[0]


def test_a_winner_is_named_only_where_the_intervals_separate():
    assert answer(0.014, 0.015).startswith("a and b are level")
    assert "a is fastest" in answer(0.014, 0.018)
    assert "are level" in answer(0.014, 0.018, "--runs", 1)


def test_seeds_give_intervals_over_builds(data):
    build = ["--set", "M=3", "--set", "ef_construction=6"]
    (point,) = bench("--engine", "hnsw", *build, "--set=ef=10", *QUICK, "--seed", 4, "--seeds", 3)[
        "points"
    ]
    recalls = []
    for seed in (4, 5, 6):
        annvil("build", "hnsw", "corpus.npy", "--metric", "l2", *build, "--seed", seed, "-o", "i")
        recalls.append(recall(search("i", "queries.npy", "--set", "ef=10"), exact(*data, k=10)))
    assert [seed["seed"] for seed in point["seeds"]] == [4, 5, 6]
    assert [seed["recall"] for seed in point["seeds"]] == pytest.approx(recalls)
    assert len(set(recalls)) > 1
    assert point["recall"] == pytest.approx(np.median(recalls))

    def error(values):
        return STUDENT * np.std(values, ddof=1) / np.sqrt(3)

    assert point["recall_interval_over_seeds"] == pytest.approx(
        point["recall"] + error(recalls) * np.array([-1, 1])
    )
    seconds, speeds = ([seed[key] for seed in point["seeds"]] for key in ("build_seconds", "qps"))
    assert point["build_seconds_interval"][1] == pytest.approx(
        np.median(seconds) * np.exp(error(np.log(seconds)))
    )
    assert point["qps_interval"][1] >= np.median(speeds) * np.exp(error(np.log(speeds))) * 0.999


@pytest.mark.parametrize(
    ("handicaps", "timed", "builds"),
    [
        ({"handicap_of_seed": {5: 1}}, [95], 3),
        ({"handicap_of_seed": {5: 2, 6: 3}}, [95, 96, 98], 9),
        ({"handicap_of_rebuilds": 2}, [95, 96, 98], 9),
    ],
)
def test_an_engine_is_ranked_where_its_median_build_reaches_the_recall(handicaps, timed, builds):
    steps = [[{"right": right, "single": 1.1**right / 1e6} for right in range(90, 120)]]
    engine = scripted("a", ladders=steps, **handicaps)
    result = bench(*engine, "--engine", "flat", *QUICK, "--budget", 1, "--seed", 4, "--seeds", 3)
    points = serial(result, "a")
    assert [point["search"]["right"] for point in points] == timed
    assert points[-1]["recall"] >= 0.95
    assert all(len(point["seeds"]) == 3 for point in points)
    assert len(requests("build")) == builds
    departures = " ".join(result["protocol"]["departures"])
    assert "a has 1 of the 10 configurations" in departures
    assert ("so 2 of its configurations are beyond the budget" in departures) == (builds > 3)


def write_plan(engines, sets=2, **more):
    rows = vectors(400, 12, seed=2)
    np.save("other.npy", rows / np.linalg.norm(rows, axis=1, keepdims=True))
    np.save("asked.npy", vectors(50, 12, seed=3))
    datasets = [
        {"name": "first_1", "corpus": "corpus.npy", "queries": "queries.npy", "metric": "l2"},
        {
            "name": "second",
            "corpus": "other.npy",
            "queries": "asked.npy",
            "metric": "cosine",
            "k": 5,
        },
    ]
    plan = {"datasets": datasets[:sets], "engines": engines, "runs": 1, "threads": 1, "budget": 3}
    Path("plan.yaml").write_text(yaml.safe_dump(plan | more))


def saved(path):
    return json.loads(Path(path).read_text())


def recalls_of(summary):
    return [
        [(p["engine"], p["k"], p["build"], p["search"], p["recall"]) for p in part["points"]]
        for part in summary["data_sets"]
    ]


def test_the_plan_of_a_record_gives_the_same_recalls_from_another_folder(monkeypatch):
    odd = 'a #"b" [c'
    write_plan(["hnsw", {"name": odd, "engine": "ivfpq"}, "flat"], k=[1, 10], seed=7)
    annvil("bench", "plan.yaml", "-o", "all.json")
    first, second = saved("all.json")["data_sets"]
    assert (first["data"]["metric"], second["data"]["metric"]) == ("l2", "cosine")
    assert [{p["k"] for p in part["points"]} for part in (first, second)] == [{1, 10}, {5}]
    assert saved("all-second.json") == second
    Path("elsewhere").mkdir()
    annvil("report", "all.json", "--plan", "elsewhere/again.yaml")
    monkeypatch.chdir("elsewhere")
    annvil("bench", "again.yaml", "-o", "again.json")
    assert recalls_of(saved("again.json")) == recalls_of(saved("../all.json"))
    assert saved("again-second.json")["protocol"]["resumed_points"] == 0
    named = annvil("bench", "again.yaml", "--set", "hnsw.ef=11", "--dry-run").stdout
    assert "ef=11" in named
    assert "chosen among" in annvil("bench", "again.yaml", "-k", "10,3", "--dry-run").stdout


def test_a_record_says_what_made_it_and_runs_nothing():
    result = bench(*scripted(), "--engine", "python-null", *QUICK, "-o", "r.json")
    own, library = result["engines"]
    assert result["machine"]["kernel"] == f"Linux {platform.release()}"
    assert result["machine"]["memory_bytes"] > 1e8
    assert re.fullmatch(r"\w+ [\d.]+", result["compiler"])
    assert library["versions"] == {"python": platform.python_version(), "numpy": np.__version__}
    assert re.fullmatch("[0-9a-f]{64}", own["sha256"])
    assert own["sha256"] != library["sha256"]
    Path("requests.log").unlink()
    annvil("report", "r.json", "--plan", "again.yaml")
    assert "{}" not in own["command"]
    refused("bench", "again.yaml", saying=["lacks its arguments"], code=2)
    assert not Path("requests.log").exists()


def test_an_engines_hash_follows_its_code_and_not_its_secrets():
    shutil.copy(Path(__file__).with_name("scripted_worker.py"), "worker.py")
    spec = scripted()[1].split(" ")[0] + " worker.py {} token"

    def hashed():
        return bench("--engine", spec, *QUICK)["engines"][0]["sha256"]

    Path("token").write_text("one")
    before = hashed()
    Path("token").write_text("two")
    assert hashed() == before
    Path("worker.py").write_text(Path("worker.py").read_text() + "\n")
    assert hashed() != before


def test_a_finished_plan_measures_only_what_is_new():
    first, second = (scripted(name)[1] for name in ("a", "b"))
    write_plan([first], sets=1)
    before = record("bench", "plan.yaml")
    assert departures(before) == ["Speeds are from fewer than 3 runs."]

    def builds(*flags):
        Path("requests.log").unlink()
        done = annvil("bench", "plan.yaml", "-o", "r.json", *flags)
        return [request["corpus"]["rows"] for request in requests("build")], done.stderr

    write_plan([first, second], sets=1, timeout=50)
    assert builds()[0] == [600]
    after = saved("r.json")
    assert after["points"][0] == before["points"][0]
    (earlier,) = [line for line in departures(after) if "earlier run" in line]
    assert earlier.startswith(f"a's figures are from an earlier run, of {before['created'][:10]}")
    write_plan([first, second])
    assert builds()[0] == [400, 400]
    assert builds("--seeds", 2)[0] == [600, 600, 400, 400]
    rows, said = builds("--runs", 2)
    assert (len(rows), said.count("because of a change in --runs\n")) == (4, 4)
    np.save("other.npy", vectors(400, 12, seed=9))
    rows, said = builds()
    assert (rows, said.count("because of a change in the data, --runs\n")) == ([400, 400], 2)
    assert said.count("not kept") == 2
    write_plan([first], sets=1)
    assert "because of a change in --seed\n" in builds("--seed", 1)[1]
    assert builds("--fresh")[0] == [600]


def test_a_longer_time_out_tries_again_only_what_timed_out():
    write_plan([scripted(ladders=[[{"right": 90}, {"fault": "hang-once"}]])[1]], sets=1)
    assert len(record("bench", "plan.yaml", "--timeout", 1.5)["failures"]) == 1
    Path("requests.log").unlink()
    result = record("bench", "plan.yaml", "--timeout", 60)
    assert (len(result["points"]), result["failures"]) == (2, [])
    assert {json.dumps(r["search"]) for r in requests("search")} == {'{"fault": "hang-once"}'}
    result = record("bench", "plan.yaml", "--timeout", 1.5)
    assert (len(result["points"]), result["failures"]) == (2, [])


def test_a_mistake_in_a_later_data_set_stops_a_plan_before_any_build():
    write_plan([scripted()[1]])
    Path("asked.npy").unlink()
    assert "asked.npy" in annvil("bench", "plan.yaml", code=3).stderr
    assert not requests("build")


def test_no_report_replaces_the_plan_or_the_input_of_another_data_set(data):
    np.savetxt("r-a.csv", data[0], delimiter=",")
    sets = [{"name": "a", "corpus": "corpus.npy"}, {"name": "b0.5", "corpus": "r-a.csv"}]
    plan = {"datasets": sets, "queries": "queries.npy", "metric": "l2", "engines": ["flat"]}
    Path("plan.yaml").write_text(json.dumps(plan))
    refused("bench", "plan.yaml", "--csv", "r.csv", saying=["r-a.csv: is an input"], code=2)
    refused("bench", "plan.yaml", "-o", "plan.yaml", saying=["plan.yaml: is an input"], code=2)
    text = annvil("bench", "plan.yaml", *QUICK, "-o", "r.json").stdout
    assert text.splitlines()[-1] == "Of 2 data sets, 2 have no clear winner."
    assert Path("r-b0.5.json").exists()
    sets[0]["csv"] = "own.csv"
    Path("plan.yaml").write_text(json.dumps(plan))
    refused("bench", "plan.yaml", saying=["for the whole plan"], code=2)


@pytest.mark.release_build
def test_each_seed_gives_hnswlib_another_index():
    flags = ["--engine", "hnswlib", "--set=M=3", "--set=ef=10", "--seeds", 2, *QUICK]
    first, second = serial(bench(*flags))[0]["seeds"]
    assert first["recall"] != second["recall"]


def test_runs_on_the_same_vectors_merge_whatever_their_format(data):
    write_parquet("corpus.parquet", data[0])
    np.save("wide.npy", data[1].astype(np.float64))
    bench("--engine", "flat", *QUICK, "-o", "a.json")
    other = ["--corpus", "corpus.parquet", "--queries", "wide.npy", "--metric", "l2"]
    annvil("bench", *other, "--engine", "null", *QUICK, "-o", "b.json")
    merged = record("report", "a.json", "b.json")
    assert [engine["name"] for engine in merged["engines"]] == ["flat", "null"]
    bench("--engine", "null", *QUICK, "--seed", 3, "-o", "seeded.json")
    refused("report", "a.json", "seeded.json", "--plan", "p.yaml", saying=["no plan"], code=2)
    far = np.setdiff1d(np.arange(600), exact(*data, k=10))[0]
    data[0][far] *= 2
    np.save("corpus.npy", data[0])
    bench("--engine", "null", *QUICK, "-o", "c.json")
    refused("report", "a.json", "c.json", saying=["their vectors"])


NAME = r"a_b&c%#\{~}"


@pytest.fixture
def summary():
    steps = [[{"right": 90}, {"right": 100}]]
    engines = [scripted(NAME, single=0.0045, ladders=steps)[1], scripted("slow", single=0.018)[1]]
    write_plan(engines, runs=3)
    outputs = ["--latex", "t.tex", "--figures", "figures", "--csv", "r.csv", "--html", "r.html"]
    return annvil("bench", "plan.yaml", "-o", "r.json", *outputs).stdout


def test_one_report_covers_several_data_sets_in_every_form(summary):
    assert summary.splitlines()[-1] == f"Of 2 data sets, {NAME} is fastest on 2."
    assert re.search(r"slow +2 of 2 +0 +0.25 +0.25", summary)
    assert summary.endswith(annvil("report", "r.json").stdout)
    assert summary.endswith(annvil("report", "r-first_1.json", "r-second.json").stdout)
    assert Path("r.html").read_text().count("<svg") == 6

    latex = Path("t.tex").read_text()
    assert latex.count(r"\toprule") == latex.count(r"\bottomrule") == 3
    assert r"a\_b\&c\%\#\textbackslash{}\{\textasciitilde{}\}" in latex
    assert r"\caption{first\_1: " in latex
    assert NAME not in latex

    with Path("r.csv").open() as file:
        rows = [(r["data_set"], r["mode"], r["parameter.right"]) for r in csv.DictReader(file)]
    sets = ("first_1", "second")
    assert rows == [(name, "single", right) for name in sets for right in ("90", "100", "")]

    kinds = ("build-time", "memory", "speed")
    names = [f"{stem}-{kind}.svg" for stem in ("first-1-k10", "second-k5") for kind in kinds]
    assert sorted(path.name for path in Path("figures").iterdir()) == names
    figure = ET.parse("figures/second-k5-speed.svg").getroot()
    texts = [element.text for element in figure.iter() if element.tag.endswith("text")]
    lines = [e for e in figure.iter() if e.tag.endswith("polyline")]
    assert figure.get("width") == "240pt"
    assert {NAME, "slow", "Recall@5"} < set(texts)
    assert not any("second" in text for text in texts if text != "Queries a second")
    assert len({line.get("stroke-dasharray") for line in lines}) == 2
    assert len([e for e in figure.iter() if e.get("class") == "bars"]) == 2
    refused("report", "r.json", "--svg", "r.svg", saying=["--figures"], code=2)


def test_python_takes_seeds_and_saves_for_a_paper(package, data):
    result = package.bench(*data, "l2", engines=["flat"], seeds=2, runs=1, name="own")
    assert len(serial(result.record)[0]["seeds"]) == 2
    result.save("t.tex")
    result.save_figures("figures")
    assert r"\toprule" in Path("t.tex").read_text()
    assert Path("figures/own-k10-work.svg").exists()


def test_the_stored_summary_still_opens():
    text = annvil("report", FIXTURES / "schema-1-summary.json", "--plan", "plan.yaml").stdout
    assert re.search(r"flat +2 of 2", text)
    first, second = yaml.safe_load(Path("plan.yaml").read_text())["datasets"]
    assert (first["corpus"], second["corpus"], first["seeds"]) == ("a.npy", "b.npy", 2)
    assert first["engines"][0]["sweeps"] == [{"k": 2, "build": {}, "search": [{}]}]
