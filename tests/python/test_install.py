"""What `cmake --install` leaves works by itself, also after it is moved."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ANNVIL, ROOT

pytestmark = pytest.mark.release_build

EXAMPLE = re.search(r"```c\n(.*?)```", (ROOT / "docs" / "c-api.md").read_text(), re.DOTALL)[1]
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(example C)
find_package(annvil 0.1 REQUIRED)
add_executable(example example.c)
target_link_libraries(example annvil::annvil)
"""


def run(*command, **environment):
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **environment}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def prefix():
    run("cmake", "--install", ANNVIL.parent, "--prefix", Path("first").resolve())
    return Path("first").rename("prefix").resolve()


def test_the_program_needs_nothing_from_the_checkout(prefix, shipped):
    assert "Recall" in run(prefix / "bin" / "annvil", "audit", *shipped.inputs)
    for binary in [prefix / "bin" / "annvil", *prefix.rglob("*.so")]:
        assert str(ROOT) not in run("ldd", binary)
    (library,) = prefix.rglob("libannvil.so")
    assert "arrow" not in run("ldd", library).replace(str(prefix), "")
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    header = (prefix / "include" / "annvil" / "annvil.h").read_text()
    assert set(exported) == set(re.findall(r"(annvil_\w+)\(", header))

    shutil.rmtree(next(prefix.rglob("annvil-modules-*")))
    done = subprocess.run(
        [prefix / "bin" / "annvil", "audit", *shipped.inputs], capture_output=True, text=True
    )
    assert done.returncode == 3
    assert "install pyarrow" in done.stderr


def test_the_man_page_and_completions_are_where_they_are_looked_for(prefix):
    for path, topic in {
        "man/man1/annvil.1": ["--man"],
        "bash-completion/completions/annvil": ["--completion", "bash"],
        "zsh/site-functions/_annvil": ["--completion", "zsh"],
        "fish/vendor_completions.d/annvil.fish": ["--completion", "fish"],
    }.items():
        assert (prefix / "share" / path).read_text() == run(ANNVIL, "help", *topic)


def test_the_manuals_example_builds_both_ways(prefix):
    Path("example.c").write_text(EXAMPLE)
    (pc_file,) = prefix.rglob("annvil.pc")
    flags = run("pkg-config", "--cflags", "--libs", "annvil", PKG_CONFIG_PATH=str(pc_file.parent))
    run("cc", "-std=c11", "-Wall", "-Werror", "example.c", *flags.split(), "-o", "example")
    expected = "row 2 at 1\nrow 1 at 3\n"
    assert run("./example", LD_LIBRARY_PATH=str(pc_file.parent.parent)) == expected

    Path("CMakeLists.txt").write_text(PROJECT)
    run("cmake", "-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "out")
    assert run("out/example") == expected
