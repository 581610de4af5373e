"""Runs the examples of the README, the manual and each --help, on small files with their names.

A page's blocks run in order, in one folder, so a new example needs at most a file in `samples`.
A block whose first line is a comment with a file's name is saved under that name, for later ones.
Commands that match NOT_QUICK are left out, as is --model outside TEXT_PAGES, and annvil still
parses those that are its own.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import faiss
import h5py
import numpy as np
import pytest
import yaml
from stores import (
    chroma_support,
    clickhouse_support,
    lancedb_support,
    langchain_support,
    llamaindex_support,
    milvus_support,
    qdrant_support,
)
from support import (
    ANNVIL,
    ROOT,
    annvil,
    distances,
    exact,
    vectors,
    write_big_ann,
    write_index,
    write_parquet,
    write_vecs,
)
from test_text_queries import MINILM, WORDS, embedded_rows, write_model

pytestmark = pytest.mark.release_build

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"(?:#!.*\n)?# ([\w-]+\.\w+)\n")
NOT_QUICK = {
    "builds or installs": r"^(make|cmake|pip|apt|apt-get) ",
    "needs Slurm": r"\bsbatch ",
    "names a server": r"://|\b(pgvector|redis)\b",
    "downloads, or takes a whole data set": r"^annvil (data fetch|demo)\b",
    "is abridged": r" (\.\.\.|…)",
}
# Benchmarks are cut to one configuration for each engine, and a busy machine is no regression.
ADDED_FLAGS = {
    r"^annvil bench .*--build-sweep": "--set M=8 --set ef_construction=64",
    r"^annvil bench (?!.*--(budget|build-sweep))": "--budget 1",
    r"^annvil bench (?!.*--runs)": "--runs 1",
    r"^annvil compare (?!.*--speed-tolerance)": "--speed-tolerance 1",
}
TEXT_PAGES = ("README.md", "walkthrough.md", "queries.md")
ROWS, DIM, QUERIES = 400, 8, 20


def write_data_set(path, corpus, queries):
    with h5py.File(path, "w") as file:
        file.attrs["distance"] = "angular"
        file["train"], file["test"] = corpus, queries
        file["neighbors"] = exact(corpus, queries, "cosine", 100)
        file["distances"] = np.sort(distances(corpus, queries, "cosine"))[:, :100]


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """What the examples take the reader to have already."""
    corpus, queries = vectors(ROWS, DIM), vectors(100, DIM, seed=1)
    few, ids = queries[:QUERIES], np.arange(ROWS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("samples"))
        languages = np.resize(["en", "de", "fr"], ROWS)
        write_parquet("docs.parquet", corpus, ids, year=2015 + ids % 10, lang=languages)
        write_parquet("queries.parquet", queries, ROWS + ids[:100], lang=languages[:100])
        write_parquet("all.parquet", vectors(2000, DIM), np.arange(2000))
        np.savetxt("docs.csv", corpus, delimiter=",")
        np.save("corpus.npy", corpus)
        np.save("queries.npy", queries)
        for name, rows in [("base", corpus), ("query", few)]:
            write_vecs(f"{name}.fvecs", rows)
            write_big_ann(f"{name}.u8bin", (rows * 20 + 128).astype(np.uint8))
        write_vecs("groundtruth.ivecs", exact(corpus, few, "l2", 100).astype(np.int32))
        # A file of that name goes before the standard set.
        for name in ("glove-100-angular.hdf5", "glove-100", "fashion-mnist"):
            write_data_set(name, corpus, few)

        write_index("docs.usearch", corpus)
        for name in ("old", "new", "rebuilt"):
            shutil.copy("docs.usearch", f"{name}.usearch")
        lists = faiss.index_factory(DIM, "IVF8,Flat")
        lists.train(corpus)
        lists.add(corpus)
        faiss.write_index(lists, "docs.faiss")
        annvil("build", "hnsw", "docs.parquet", "--metric", "cosine", "-o", "docs.annvil")
        years = [{"year": 2015 + row % 10} for row in range(ROWS)]
        chroma_support.make("chroma_db", ids, corpus, "cosine", years)
        langchain_support.make("faiss_index", ids, corpus, "l2", years, recipe="Flat")
        llamaindex_support.make("storage", ids, corpus, "l2", years)
        qdrant_support.make(Path("qdrant_shard"), ids.tolist(), corpus, "cosine", years)
        milvus_support.make(Path(), ids.tolist(), corpus, "cosine", years)
        lancedb_support.make("lance", ids.tolist(), corpus, "cosine", years)
        clickhouse_support.make("chdb_data", ids.tolist(), corpus, "cosine", years)

        pair = ["docs.parquet", "queries.parquet"]
        annvil("truth", *pair, "--metric", "cosine", "-k", 100, "-o", "truth.parquet")
        found = exact(corpus, queries, "cosine", 10)
        np.save("results.npy", found)
        labels = (f"{ROWS + query} 0 {rows[0]} 1\n" for query, rows in enumerate(found))
        Path("qrels.txt").write_text("".join(labels))
        lines = (json.dumps({"neighbors": row}) + "\n" for row in found.tolist())
        Path("results.jsonl").write_text("".join(lines))
        with h5py.File("results.hdf5", "w") as file:
            file["neighbors"] = found[:QUERIES]
        subprocess.run(["git", "init", "--quiet"], check=True)
        return Path.cwd()


@pytest.fixture
def reader(samples, package, brief, tmp_path, monkeypatch):
    """A folder with the samples, and a shell that finds annvil and this Python."""
    shutil.copytree(samples, ".", dirs_exist_ok=True)
    folders = [ANNVIL.parent, Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path.cwd()), prepend=os.pathsep)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "3")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    said = f"{command[-1]}\n{done.stdout}{done.stderr}"
    assert done.returncode == 0, said
    assert not re.search(r"warning: .*\bfailed\b", done.stderr), said  # bench goes on after these


def assert_parses(line):
    """The parser stops at the first word that is wrong, which must be the one added here."""
    words = shlex.split(line, comments=True)[1:]
    complaint = annvil(*words, "--last-word", code=2).stderr
    assert "has no option '--last-word'" in complaint, line


def run_shell(text):
    script = []
    has_model = Path(MINILM).is_dir()
    for line in text.replace("\\\n", " ").splitlines():
        command = re.sub(r"(^|\s)#.*", "", line).strip()
        if any(re.search(rule, command) for rule in NOT_QUICK.values()) or (
            " --model " in command and not has_model
        ):
            if command.startswith("annvil "):
                assert_parses(command)
        else:
            added = [flags for rule, flags in ADDED_FLAGS.items() if re.search(rule, command)]
            script.append(" ".join([command, *added]) if added else line)
    run("bash", "-euo", "pipefail", "-c", "\n".join(script))


def run_console(text):
    lines = text.replace("\\\n", " ").splitlines()
    run_shell("\n".join(line[2:] for line in lines if line.startswith("$ ")))


def run_python(text):
    exec(text, {"__name__": "__main__"})


def add_engine(name, cc):
    """Links a libannvil with the engine in example.c, which annvil then loads from this folder."""
    table = ROOT / "src/engines/registry.c"
    line = f"ENGINE({name}) ENGINE(builtin_flat)"
    lists = table.with_suffix(".h").read_text()
    Path("engines").mkdir(exist_ok=True)
    Path("engines/registry.h").write_text(lists.replace("ENGINE(builtin_flat)", line))
    units = json.loads((ANNVIL.parent / "compile_commands.json").read_text())
    objects = [
        Path(unit["directory"], re.search(r" -o (\S+)", unit["command"])[1])
        for unit in units
        if "/annvil_core.dir/" in unit["command"] and not table.samefile(unit["file"])
    ]
    flags = ["-I.", f"-I{ROOT}/src", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-shared"]
    libraries = ["-pthread", "-lz", "-lcrypto", "-ljansson", "-lyaml", "-lm"]
    libraries.append("-Wl,--no-undefined")
    run(*cc, table, *flags, *objects, *libraries, "-o", "libannvil.so.1")


def run_c(text):
    Path("example.c").write_text(text)
    cc = ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", "example.c"]
    if engine := re.search(r"^const builtin (\w+)", text, re.MULTILINE):
        add_engine(engine[1], cc)
    else:
        run(*cc, f"-L{ANNVIL.parent}", f"-Wl,-rpath,{ANNVIL.parent}", "-lannvil", "-o", "example")
        run("./example")


def run_yaml(text):
    if "jobs" in yaml.safe_load(text):  # a workflow
        return
    Path("plan.yaml").write_text(text)
    annvil("bench", "plan.yaml", "--dry-run")


RUNNERS = {
    "sh": run_shell,
    "console": run_console,
    "python": run_python,
    "c": run_c,
    "yaml": run_yaml,
    "json": json.loads,
    "text": str,
}


def add_texts():
    """A store of texts, questions for it, and the model in a folder that has the model's name."""
    texts, rows, _ = embedded_rows()
    shutil.rmtree("chroma_db")
    chroma_support.make("chroma_db", range(len(rows)), rows, "cosine", texts=texts, ef_search=10)
    Path("questions.txt").write_text("".join(f"{a} or {b}\n" for a in WORDS[:8] for b in WORDS))
    write_model(MINILM)


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name_of)
def test_a_pages_examples_run(page, reader):
    if page.name in TEXT_PAGES:
        add_texts()
    for language, text in BLOCK.findall(page.read_text()):
        assert language in RUNNERS, f"mark this block as one of {list(RUNNERS)}:\n{text}"
        if named := FILE_NAME.match(text):
            Path(named[1]).write_text(text)
        if not named or language == "sh":
            RUNNERS[language](text)


def helps():
    names = re.findall(r"^  (\w+(?: \w+)?)  ", annvil("--help").stdout, re.MULTILINE)
    return [annvil(*name.split(), "--help").stdout for name in names]


def test_the_helps_examples_run(reader):
    run_shell("""
        inputs='--corpus docs.parquet --queries queries.parquet -k 10 --set ef=64'
        annvil audit docs.usearch $inputs -o base.json
        for name in head hnsw faiss; do cp base.json $name.json; done
        mkdir parts
        annvil truth docs.parquet queries.parquet --metric cosine -k 10 --shard 0/1 -o parts/0.part
    """)
    examples = [text.partition("Examples:\n")[2].partition("\nUsage:")[0] for text in helps()]
    assert len(examples) >= 19
    for example in examples:
        assert example.startswith("  annvil ")
        run_shell(example)
    assert max(len(line) for text in helps() for line in text.splitlines()) <= 100


def prose(page):
    return BLOCK.sub("", page.read_text())


def test_the_flags_in_the_prose_exist():
    known = set(re.findall(r"--[\w-]+", "".join(helps()) + annvil("--help").stdout))
    for page in PAGES:
        for span in re.findall(r"`([^`]+)`", prose(page)):
            # The flags in performance.md are those of the scripts in bench/.
            if span.startswith("annvil " if page.name == "performance.md" else ("--", "annvil ")):
                named = set(re.findall(r"(?<!\S)--[\w-]+", re.sub("'.*'", "", span)))
                assert named <= known, f"{page.name}: {span}"


def test_the_c_names_and_source_files_in_the_prose_exist():
    header = (ROOT / "include" / "annvil" / "annvil.h").read_text()
    declared = set(re.findall(r"\bannvil_\w+", header))
    others = {"annvil_version", "annvil_commit", "annvil_scratch_"}  # keys, and a database's tables
    metrics = (ROOT / "src/commands/check/monitoring.c").read_text()
    others |= {f"annvil_{name}" for name in re.findall(r'"(?:annvil_)?(\w+)"', metrics)}
    to_write = "src/engines/builtin/prefix.c"
    for page in PAGES:
        for name in re.findall(r"`(annvil_[a-z_]+)", prose(page)):
            assert name in declared | others, f"{page.name}: {name}"
        for path in re.findall(r"`((?:src|cli|tests|scripts|python|bench)/[\w./-]*)", prose(page)):
            assert (ROOT / path).exists() or path == to_write, f"{page.name}: {path}"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
    for page in PAGES[1:]:
        assert f"]({page.relative_to(ROOT)})" in PAGES[0].read_text()
