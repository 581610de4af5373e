"""Each way to install the package in a clean environment, from a checkout that is then removed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, record

pytestmark = pytest.mark.release_build

OLD_PYARROW = "pyarrow==17.0.0"
AUDIT = """
import annvil, pyarrow
result = annvil.audit("index.usearch", "corpus.parquet", "queries.parquet")
annvil.truth("corpus.parquet", "queries.parquet", 3, "cosine").save("truth.parquet")
print(pyarrow.__version__, result.recall())
"""


def run(*words, cwd=None):
    environment = {
        name: v for name, v in os.environ.items() if name not in ("PYTHONPATH", "ANNVIL_PYTHON")
    }
    done = subprocess.run(words, capture_output=True, text=True, cwd=cwd, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_checkout(folder):
    files = run("git", "ls-files", "--cached", "--others", "--exclude-standard", "-z", cwd=ROOT)
    for name in filter(
        lambda name: (ROOT / name).is_file() and not (ROOT / name).is_symlink(), files.split("\0")
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)


def target(way, checkout):
    if way == "git":
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "test"]):
            run("git", *words, cwd=checkout)
        return [f"git+{checkout.as_uri()}"]
    # This makes an sdist and then the wheel from that, so it proves both.
    dist = checkout.parent / "dist"
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, checkout)
    assert list(dist.glob("*.tar.gz"))
    return [*dist.glob("*.whl"), OLD_PYARROW]


# pip builds a git URL as it does a folder, once it has cloned it.
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_package_audits(way, shipped, tmp_path, monkeypatch, compiler_cache):
    checkout, environment = tmp_path / "checkout", tmp_path / "environment"
    copy_checkout(checkout)
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin" / "python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-compile",
        *target(way, checkout),
    )
    shutil.rmtree(checkout)

    expected = record("audit", *shipped.inputs)["points"]
    by_command = json.loads(run(environment / "bin" / "annvil", "audit", *shipped.inputs, "--json"))
    assert [p["recall"] for p in by_command["points"]] == [p["recall"] for p in expected]
    version, recall = run(python, "-c", AUDIT).split()
    assert float(recall) == next(p["recall"] for p in expected if p["k"] == 10 and p["at_default"])
    assert (version == OLD_PYARROW.split("==")[1]) == (way == "wheel")
    assert Path("truth.parquet").exists()
    for binary in environment.rglob("annvil/**/*.so*"):
        assert "libarrow" not in run("ldd", binary)
    shutil.rmtree(environment)
