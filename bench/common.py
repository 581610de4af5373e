"""What the benchmarks share: where things are, and how contenders are timed."""

import importlib
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

ANNVIL = Path(os.environ.get("ANNVIL", Path(__file__).parent.parent / "build" / "annvil"))
THREADS = 2
# The peers are installed beside this Python, which may not be the one on the PATH.
os.environ.setdefault("ANNVIL_PYTHON", sys.executable)


def cache_folder() -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "annvil"
    root.mkdir(parents=True, exist_ok=True)
    return root


@contextmanager
def environment_for(words: tuple[object, ...]) -> Iterator[Mapping[str, str]]:
    """`truth` gets an empty cache, so that each run searches."""
    with tempfile.TemporaryDirectory() as empty:
        yield {**os.environ, "XDG_CACHE_HOME": empty} if "truth" in words else os.environ


def annvil(*words: object) -> str:
    command = [str(ANNVIL), *map(str, words), "--quiet"]
    with environment_for(words) as env:
        done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=env)
    return done.stdout


def installed_package(folder: Path) -> ModuleType:
    """The Python package of this build, for this process and its children."""
    install = ["cmake", "--install", ANNVIL.parent, "--component", "python", "--prefix", folder]
    subprocess.run(list(map(str, install)), check=True, stdout=subprocess.DEVNULL)
    sys.path.insert(0, str(folder))
    os.environ["PYTHONPATH"] = str(folder)
    return importlib.import_module("annvil")


class Run(NamedTuple):
    seconds: float
    peak_bytes: int


def measured_process(*words: object) -> Run:
    """Through GNU time, because a child of this process would inherit its peak memory."""
    command = ["/usr/bin/time", "-f", "%M", *map(str, words)]
    with environment_for(words) as env:
        start = time.perf_counter()
        done = subprocess.run(command, check=True, capture_output=True, text=True, env=env)
        return Run(time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024)


def measured_run(*words: object) -> Run:
    return measured_process(ANNVIL, *words, "--quiet")


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Runs the contenders in turn, so that a noisy minute hits all alike. Round 0 warms up."""
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, run in contenders.items():
            time.sleep(0.3)  # lets the last contender's spinning threads go to sleep
            figures[name].append(run())
    return {name: values[1:] for name, values in figures.items()}


def median_and_range(values: list[float], digits: int) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def cpu_facts() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return {k.strip(): v.strip() for k, _, v in (line.partition(":") for line in lines)}


def help_faiss_choose_kernels() -> None:
    """Call before faiss loads: its old OpenBLAS runs SSE3 on a CPU that is newer than it."""
    flags = cpu_facts().get("flags", "").split()
    if "avx2" in flags:
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX" if "avx512vl" in flags else "Haswell")


def describe_machine() -> str:
    facts = cpu_facts()
    widest = "AVX-512 VNNI" if "avx512_vnni" in facts.get("flags", "") else "no AVX-512 VNNI"
    name = facts.get("model name", platform.machine())
    return f"{name}, family {facts.get('cpu family', '?')}, {widest}, {os.cpu_count()} cores"
