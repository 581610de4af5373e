"""truth on a real Dask scheduler and two worker processes, all on loopback."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from support import annvil, exact, refused, vectors, write_parquet

pytestmark = pytest.mark.release_build

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(package, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(program, *flags):
            words = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *flags]
            process = stack.enter_context(
                subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        contact = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", contact)
        flags = [
            "--scheduler-file",
            contact,
            "--nthreads",
            "1",
            "--no-nanny",
            "--local-directory",
            tmp_path,
        ]
        workers = [start("worker", *flags) for _ in range(2)]
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(contact.read_text())["address"]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        assert all(a.startswith("tcp://127.0.0.1:") for a in [address, *client.nthreads()])
        yield client, workers


def test_the_result_is_the_single_runs_even_if_a_worker_dies(package, cluster):
    client, workers = cluster
    corpus, queries = np.round(vectors(60_000, 16)), vectors(200, 16, seed=1)
    write_parquet(
        "corpus.parquet", corpus, [f"d{i}" for i in range(len(corpus))], n=range(len(corpus))
    )
    np.save("queries.npy", queries)
    words = [
        "truth",
        "corpus.parquet",
        "queries.npy",
        "--metric",
        "l2",
        "-k",
        10,
        "--where",
        "n > 99",
    ]
    annvil(*words, "-o", "single.csv")
    dask = ["--dask", client.scheduler.address]
    annvil(*words, *dask, "-o", "dask.csv")
    assert Path("dask.csv").read_bytes() == Path("single.csv").read_bytes()
    refused(*words[:-1], "m > 0", *dask, "-o", "x.csv", saying=["no column 'm'"])

    np.save("corpus.npy", corpus)
    shares = []

    def kill_one(stage, share):
        if stage == "exact search" and not shares:
            workers[0].kill()
        shares.extend([share] * (stage == "exact search"))

    found = package.truth(
        "corpus.npy", queries, 10, "l2", client=client, shards=60, progress=kill_one
    )
    single = package.truth(corpus, queries, 10, "l2")
    assert (found.ids == single.ids).all()
    assert (found.distances == single.distances).all()
    assert (found.ids[:5] == exact(corpus, queries[:5], k=10)).all()
    assert shares == [done / 60 for done in range(1, 61)]
    assert len(client.nthreads()) == 1
    with pytest.raises(package.UsageError, match="every worker can read"):
        package.truth(corpus, queries, 10, "l2", client=client)


def test_without_the_package_it_says_what_to_install(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    words = ["truth", "c.npy", "q.npy", "-k", 1, "-o", "t.npy", "--dask", "tcp://127.0.0.1:1"]
    refused(*words, saying=["needs the annvil package"])
