import importlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

pytest.register_assert_rewrite("support")
# Tests run side by side, and idle threads that spin would hold the others up.
os.environ["OMP_WAIT_POLICY"] = "passive"
# A shell's background jobs ignore Ctrl-C and pass that on, which would void the tests of it.
signal.signal(signal.SIGINT, signal.default_int_handler)

import every_kind  # noqa: E402
from support import ANNVIL, UNFOLDED, exact, vectors, write_index, write_parquet, write_rowmap  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A library that was built with a sanitizer ends any plain Python that loads it."""
    for item in items:
        if "package_folder" in item.fixturenames:
            item.add_marker("release_build")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_internet(tmp_path_factory):
    """The mirror is a port that is held and never listened on, so every download is refused."""
    with socket.socket() as held, pytest.MonkeyPatch.context() as patch:
        held.bind(("127.0.0.1", 0))
        patch.setenv("ANNVIL_MIRROR", f"http://127.0.0.1:{held.getsockname()[1]}")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _with_no_signal_blocked():
    """chDB blocks SIGPIPE in the thread that starts it, and later children would inherit that."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


@pytest.fixture(autouse=True)
def _with_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("ANNVIL_PYTHON", sys.executable)


@pytest.fixture(autouse=True)
def _with_whole_reports(monkeypatch):
    monkeypatch.setenv("ANNVIL_VERBOSE", "1")


@pytest.fixture(scope="session", autouse=True)
def _with_unfolded_lines():
    """For commands that tests start themselves. pytest takes its own width from os.environ."""
    os.putenv("COLUMNS", UNFOLDED["COLUMNS"])


@pytest.fixture
def brief(_with_whole_reports, monkeypatch):
    """Commands print what they do by default."""
    monkeypatch.delenv("ANNVIL_VERBOSE")


@pytest.fixture
def no_libraries(_with_an_empty_cache, monkeypatch):
    """No Python worker starts, which spares a test the fresh builds of `explain`."""
    monkeypatch.setenv("ANNVIL_PYTHON", "/bin/false")


@pytest.fixture
def shipped():
    """Parquet vectors with string ids, and an index whose keys are in another order."""
    corpus, queries = vectors(1200), vectors(60, seed=1)
    ids = [f"doc-{row}" for row in range(len(corpus))]
    row_of_key = np.random.default_rng(2).permutation(len(corpus))
    write_parquet("corpus.parquet", corpus, ids)
    write_parquet("queries.parquet", queries, [f"q-{row}" for row in range(len(queries))])
    write_rowmap("index.rowmap", [ids[row] for row in row_of_key])
    return SimpleNamespace(
        corpus=corpus,
        queries=queries,
        ids=ids,
        row_of_key=row_of_key,
        library=write_index("index.usearch", corpus[row_of_key], connectivity=6),
        truth=exact(corpus, queries, "cosine", 100),
        inputs=["index.usearch", "--corpus", "corpus.parquet", "--queries", "queries.parquet"],
    )


@pytest.fixture(scope="session")
def record_of_kind(tmp_path_factory):
    return every_kind.records(tmp_path_factory.mktemp("kinds"))


@pytest.fixture(scope="session")
def package_folder(tmp_path_factory):
    """What a wheel would hold, from the build that is under test."""
    folder = tmp_path_factory.mktemp("package")
    words = ["cmake", "--install", ANNVIL.parent, "--component", "python", "--prefix", folder]
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    return folder


@pytest.fixture
def package(package_folder, monkeypatch):
    monkeypatch.syspath_prepend(package_folder)
    monkeypatch.setenv("PYTHONPATH", str(package_folder))
    package = importlib.import_module("annvil")
    # pytest-xdist ends the run if it is sent a warning whose class it cannot import.
    warnings.simplefilter("ignore", package.AnnvilWarning, append=True)
    return package


@pytest.fixture
def compiler_cache(tmp_path_factory, monkeypatch):
    """The installs compile the same sources in different folders."""
    shared = tmp_path_factory.getbasetemp()
    monkeypatch.setenv("CMAKE_C_COMPILER_LAUNCHER", "ccache")
    monkeypatch.setenv("CCACHE_DIR", os.environ.get("CCACHE_DIR", str(shared / "ccache")))
    # The main build's objects serve only under its compiler's name, flags and relative paths.
    monkeypatch.setenv("CC", os.environ.get("CC", "cc"))
    monkeypatch.setenv("CMAKE_ARGS", os.environ.get("CMAKE_FLAGS", ""))
    monkeypatch.setenv("SKBUILD_BUILD_DIR", "build")
    monkeypatch.setenv("CCACHE_BASEDIR", tempfile.gettempdir())
    monkeypatch.setenv("PIP_CACHE_DIR", str(shared / "pip"))
