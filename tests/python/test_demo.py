import gzip
import os
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import ANNVIL, annvil, refused

TRAINING = Path("the images/train-images-idx3-ubyte.gz")
TEST = Path("the images/t10k-images-idx3-ubyte.gz")
DATA = TRAINING.parent


def write_images(path, count, seed):
    images = np.random.default_rng(seed).integers(256, size=(count, 4, 4), dtype=np.uint8)
    path.write_bytes(gzip.compress(struct.pack(">4I", 0x803, *images.shape) + images.tobytes()))
    return images.reshape(count, -1)


@pytest.fixture(autouse=True)
def queries(_in_an_empty_folder, monkeypatch):
    DATA.mkdir()
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", "temporary")
    write_images(TRAINING, 600, seed=0)
    return write_images(TEST, 1100, seed=1)


def shown_commands(output):
    return [line.split()[2:] for line in output.splitlines() if line.startswith("$ annvil ")]


def assert_tidy():
    assert sorted(Path().rglob("*")) == sorted([Path("temporary"), DATA, TRAINING, TEST])


@pytest.mark.release_build
def test_it_tells_its_story_in_under_100_lines_and_leaves_nothing(brief):
    output = annvil("demo").stdout
    story = ["build", "audit", "explain", "tune", "freeze", "build", "check"]
    assert [words[0] for words in shown_commands(output)] == story
    for verdict in ("At its own setting (ef=12)", "main cause is effort", "\nMet: ", "\nFAIL: "):
        assert verdict in output
    assert len(output.splitlines()) < 95
    assert max(map(len, output.splitlines())) <= 100
    assert_tidy()


@pytest.mark.release_build
def test_the_commands_run_again_in_a_kept_folder(queries, monkeypatch):
    output = annvil("demo", DATA, "-o", "kept", "--threads", 2, "--quiet").stdout
    monkeypatch.chdir("kept")
    assert (np.fromfile("queries.fbin", "<f4", offset=8) == queries[:1000].ravel()).all()
    lock = Path("annvil.lock.json").read_text()
    for words in shown_commands(output):
        assert {"--threads", "--quiet"} <= set(words)
        annvil(*words, code=1 if words[0] == "check" else 0)
    assert Path("annvil.lock.json").read_text() == lock


@pytest.mark.parametrize("path", [TRAINING, TEST])
def test_missing_images_name_the_package(path):
    path.unlink()
    refused("demo", DATA, "-o", "kept", saying=[str(path), "dataset-fashion-mnist"])


def test_it_never_works_among_other_files():
    refused("demo", DATA, "-o", ".", saying=["not empty"], code=2)
    refused("demo", DATA, "-o", TEST, saying=[str(TEST), "cannot hold"])


def test_a_failed_step_ends_it():
    TEST.write_bytes(TEST.read_bytes()[:200])
    done = annvil("demo", DATA, code=3)
    assert TEST.name in done.stderr
    assert len(shown_commands(done.stdout)) == 2
    assert_tidy()


def test_an_interrupt_leaves_nothing():
    with subprocess.Popen(
        [ANNVIL, "demo", DATA],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as demo:
        next(line for line in demo.stdout if line.startswith("$ annvil audit"))
        demo.send_signal(signal.SIGINT)
        assert "$ annvil check" not in demo.stdout.read()
    assert demo.returncode == -signal.SIGINT
    assert_tidy()


def test_a_closed_pipe_leaves_nothing():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([ANNVIL, "demo", DATA], stdout=writing, timeout=60)
    os.close(writing)
    assert done.returncode == -signal.SIGPIPE
    assert_tidy()
