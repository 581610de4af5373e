"""What commands print by default: the answer, one table and the next command, in 100 columns."""

import ast
import json
import re
import shlex
import sys
from collections import Counter
from pathlib import Path

import faiss
import numpy as np
import pytest
from made_up import save, sweep
from stores import chroma_support
from support import annvil, exact, record, refused, vectors, write_index

pytestmark = pytest.mark.usefixtures("brief", "no_libraries")


def screen(*words, code=0):
    lines = annvil(*words, code=code).stdout.splitlines()
    assert max(map(len, lines)) <= 100
    return "\n".join(lines)


def unfolded(text):
    return " ".join(text.replace("\\\n", " ").split())


def next_command(text):
    return shlex.split(text.replace("\\\n", " ").splitlines()[-1])[1:]


def test_each_command_leads_to_the_next_until_there_is_a_gate():
    index = "it's an index with a long name, and $(no) shell text in it.usearch"
    write_index(index, vectors(3000), connectivity=4)
    np.save("the queries.npy", vectors(300, seed=1))
    words = ["audit", index, "--queries=the queries.npy", "-k5", "--html", "audit.html"]
    said = {}
    while words[0] not in said:
        text = said[words[0]] = screen(*words)
        assert len(text.splitlines()) < 24
        assert "audit.html" not in text
        words = words if words[0] == "check" else next_command(text)
    assert list(said) == ["audit", "explain", "tune", "freeze", "check"]
    assert said["check"].startswith("PASS: ")
    chosen = re.search(r"ef=\d+", said["tune"])[0]
    assert re.search(rf"{chosen} +5 +0\.9[5-9]", said["check"])


def test_an_audits_answer_has_the_records_figures(shipped):
    text = unfolded(screen("audit", *shipped.inputs, "-o", "audit.json"))
    points = [p for p in record("report", "audit.json")["points"] if p["k"] == 10]
    (own,) = (p for p in points if p["at_default"])
    target = 0.95 if own["recall"] < 0.95 else 0.99
    other = max((p for p in points if p["recall"] >= target), key=lambda p: p["qps"])
    assert own["recall"] < target

    def percent(point):
        return f"{int(point['recall'] * 1000 + 1e-6) / 10:g}%"

    assert text.startswith(
        f"At its own setting (ef={own['search']['ef']}), index.usearch finds {percent(own)} of the "
        f"true 10 nearest; ef={other['search']['ef']} gives {percent(other)}"
    )
    assert "speeds are annvil's, not usearch's" in text
    assert "Worst queries" not in text
    assert "Worst queries" in annvil("report", "audit.json", "--verbose").stdout


def test_tune_names_the_nearest_setting_that_fell_short(shipped):
    efforts = ["--set", "ef=10,11,400,500"]
    text = unfolded(screen("tune", *shipped.inputs, "--target", 0.9, *efforts))
    (below,) = record("audit", *shipped.inputs, "-k", 10, "--set", "ef=11")["points"]
    assert "is ef=400, with" in text
    assert f"The next cheaper setting tried, ef=11, gave {below['recall']:.4f}," in text


def test_a_failed_score_opens_with_the_k_that_failed():
    corpus, queries = vectors(200), vectors(50, seed=1)
    np.save("corpus.npy", corpus)
    np.save("queries.npy", queries)
    np.save("found.npy", exact(corpus, queries, k=11)[:, [*range(9), 10]])
    data = ["--corpus", "corpus.npy", "--queries", "queries.npy", "--metric", "l2"]
    text = screen("score", "found.npy", *data, "-k", "1,10", "--floor", 0.95, code=1)
    assert text.startswith("FAIL: found.npy has a recall@10 of 0.9, below the floor of 0.95.")


def test_compress_does_not_blame_an_exact_encoding_for_too_few_queries():
    np.save("corpus.npy", vectors(500, 16))
    np.save("queries.npy", vectors(50, 16, seed=1))
    flags = ["--metric", "l2", "--set", "codec=float32", "--set", "dims=2,16", "--target", 0.99]
    text = screen("compress", "corpus.npy", "--queries", "queries.npy", *flags)
    assert len(re.findall(r"float32 .* 1\.0000 +undecided\n", text)) == 2


def test_a_saved_setting_is_offered_only_where_the_file_can_hold_all_of_it():
    corpus = vectors(1000, 16)
    np.save("corpus.npy", corpus)
    np.save("queries.npy", vectors(100, 16, seed=1))
    index = faiss.index_factory(16, "IVF8,SQ4")
    index.train(corpus)
    index.add(corpus)
    faiss.write_index(index, "i.faiss")
    words = ["tune", "i.faiss", "--corpus", "corpus.npy", "--queries", "queries.npy", "--target"]
    assert "without --set if you save" in screen(*words, 0.5, "--set", "nprobe=8")
    reranked = unfolded(screen(*words, 0.95))
    assert "--set rerank=" in reranked
    assert "without --set" not in reranked


def test_a_freeze_shows_each_floor_of_its_lock(shipped):
    text = screen("freeze", *shipped.inputs, "-o", "gate.json")
    floors = json.loads(Path("gate.json").read_text())["points"]
    assert len({floor["measured"] for floor in floors}) > 3
    assert re.findall(r"^  ef=(\d+)\D+(\d+) +(\S+) +(\S+)$", text, re.MULTILINE) == [
        (str(f["search"]["ef"]), str(f["k"]), f"{f['measured']:.4f}", f"{f['floor']:.4f}")
        for f in floors
    ]


def test_a_failing_gate_says_so_first_and_how_to_see_why(shipped):
    screen("freeze", *shipped.inputs, "-k", 10)
    write_index("worse.usearch", shipped.corpus[shipped.row_of_key], connectivity=2)
    text = screen("check", "--index", "worse.usearch", code=1)
    assert text.startswith("FAIL: worse.usearch misses ")
    assert "QPS" not in text
    assert screen(*next_command(text)).startswith("Recall@10 is ")


@pytest.mark.parametrize(
    "command", [["audit"], ["explain", "--set", "ef=10"], ["tune", "--target", 0.9]]
)
def test_an_answer_says_when_its_speed_was_noisy(shipped, command):
    annvil(command[0], *shipped.inputs, "-k", 10, *command[1:], "-o", "r.json")
    recorded = Path("r.json").read_text()
    for noisy in (False, True):
        flag = f'"noisy": {json.dumps(noisy)}'
        Path("r.json").write_text(re.sub(r'"noisy": *\w+', flag, recorded))
        answer = unfolded(screen("report", "r.json").partition("\n\n")[0])
        assert ("too busy to time it well" in answer) == noisy


def test_what_changes_a_figures_meaning_is_always_shown(shipped):
    sampled = ["index.usearch", "--sample-queries", 50, "-k", 10, "--set", "ef=20"]
    assert "The queries are stored rows" in screen("audit", *sampled)
    Path("attributes.csv").write_text("year\n" + "2020\n2021\n" * 600)
    where = ["--attributes", "attributes.csv", "--where", "year = 2020", "-k", 10]
    assert "year = 2020" in screen("audit", *shipped.inputs, *where)


def test_a_wide_table_is_folded_and_loses_nothing():
    name = "é" * 60
    text = screen("report", save(sweep(["hnsw", name])))
    assert text.partition("Each engine")[2].count("é") == 60


def characters(text):
    return Counter("".join(text.replace("\\\n", "").split()))


def test_whole_reports_are_folded_and_lose_nothing(record_of_kind):
    names = [f"an engine with a long name, number {n}" for n in range(3)] + ["x" * 70]
    for path in [*record_of_kind.values(), save(sweep(names))]:
        code = int(path == record_of_kind["check"])
        text = annvil("report", path, "--verbose", code=code, COLUMNS="").stdout
        assert max(map(len, text.splitlines())) <= 100, text
        wide = annvil("report", path, "--verbose", code=code).stdout
        assert characters(text) == characters(wide)
        assert set(wide.split()) <= set(text.split())


@pytest.mark.parametrize(
    "command",
    [
        *["audit", "bench", "build", "check", "churn", "compare", "compress", "data info", "demo"],
        *["explain", "freeze", "merge", "report", "score", "search", "truth", "tune"],
    ],
)
def test_a_log_gets_its_errors_folded(command):
    words = [*command.split(), "--no such flag" + " and so on" * 12]
    said = annvil(*words, code=2, COLUMNS="").stderr
    assert max(map(len, said.splitlines())) <= 100
    assert unfolded(said) == annvil(*words, code=2).stderr.strip()


def test_a_long_path_has_a_line_to_itself_and_a_command_stays_whole(record_of_kind):
    path = "folder/" * 20 + "index.usearch"
    checked = json.loads(record_of_kind["check"].read_text())
    command = f"annvil explain {path} --corpus 'my corpus.npy'" + " --set ef=10" * 9
    checked["gate"] |= {"lock": path, "explain_command": command}
    text = annvil("report", save(checked), "--verbose", code=1, COLUMNS="").stdout
    said = text + annvil("demo", path, code=3, COLUMNS="").stderr
    long_lines = [line.removesuffix("\\").split() for line in said.splitlines() if len(line) > 100]
    assert [len(words) for words in long_lines] == [1, 1, 1]
    assert all(path in words[0] for words in long_lines)
    assert command in unfolded(text)
    for length in range(10, 100, 10):
        said = annvil("data", "fetch", "x" * length, code=2, COLUMNS="").stderr
        assert "'annvil data list'" in said


def test_code_to_copy_is_the_same_code_when_folded(record_of_kind):
    code = "index = make(" + "name='two words', " * 9 + ")  # a remark, (in brackets)"
    tuned = json.loads(record_of_kind["builds"].read_text())
    tuned["tune"]["build_code"] = code
    printed = screen("report", save(tuned)).partition("To build it\n")[2].partition("\n\n")[0]
    assert ast.dump(ast.parse(printed.lstrip())) == ast.dump(ast.parse(code))


def test_no_name_closes_a_commands_fence_in_markdown(record_of_kind):
    checked = json.loads(record_of_kind["check"].read_text())
    checked["gate"]["explain_command"] = "annvil explain my_index\n````\n# heading"
    annvil("report", save(checked), "--markdown", "r.md", code=1)
    assert "\n`````\nannvil explain my_index ```` # heading\n`````\n" in Path("r.md").read_text()


def test_tune_names_a_stray_word(shipped):
    refused("tune", *shipped.inputs, "stray", "--target", 0.9, saying=["leave out 'stray'"], code=2)


@pytest.mark.release_build
def test_a_chroma_gate_says_what_tune_cannot_try_and_that_the_setting_changed(monkeypatch):
    monkeypatch.setenv("ANNVIL_PYTHON", sys.executable)
    np.save("queries.npy", vectors(200, seed=1))
    for folder, ef in (("wide", 90), ("narrow", 10)):
        chroma_support.make_old(folder, range(600), vectors(600), {"hnsw:search_ef": ef})
    tuned = screen("tune", "wide", "--queries", "queries.npy", "--target", 0.9)
    assert "cannot be searched below its ef_search" in unfolded(tuned)
    assert "To apply it" not in tuned
    assert "OK: 600 rows are live, and there must be 480" in screen(*next_command(tuned))
    failed = annvil("check", "--index", "narrow", "--html", "r.html", code=1)
    assert "frozen at ef=90, and is now ef=10" in failed.stderr
    cause = "Its own setting was ef=90 when it was frozen, and is now ef=10."
    assert cause in unfolded(failed.stdout)
    assert re.search(f"<h1>FAIL: .*{cause}</h1>", Path("r.html").read_text())
