"""A worker that answers by exact search, and then misbehaves as its settings say.

It shares no code with annvil, so it also shows that docs/engines.md is enough to write one.
Its argument is a JSON object with `builds` and `ladders`, and optionally `hello` and `search`.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

script = json.loads(sys.argv[1])
corpus, held, searches, handicap = None, None, 0, 0


def vectors(source):
    count = source["rows"] * source["dim"]
    flat = np.fromfile(source["path"], source["dtype"], count, offset=source["offset"])
    return flat.reshape(source["rows"], -1).astype(float)


def misbehave(fault):
    global held
    if fault == "crash":
        print("last words", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "hang":
        child = subprocess.Popen(["sleep", "600"])
        Path("hanging.tmp").write_text(f"{os.getpid()} {child.pid}")
        Path("hanging.tmp").rename("hanging")
        time.sleep(600)
    is_due = fault == "hang-once" and len(corpus) >= script.get("hang_from_rows", 0)
    if is_due and not Path("hanging").exists():
        misbehave("hang")
    if fault == "hoard":
        held = np.ones(300 << 20, np.uint8)
    if fault == "chatter":
        print("Loading...", flush=True)
    if fault == "refuse":
        raise ValueError("it cannot do that")


def search(request):
    global searches
    searches += 1
    setting, k = request["search"], request["k"]
    fault, queries = setting.get("fault"), vectors(request["queries"])
    misbehave(fault)
    if fault == "one-client" and request["threads"] == 2:
        misbehave("refuse")
    if request["rate"]:
        time.sleep(len(queries) / request["rate"])
    squares = (corpus**2).sum(axis=1) - 2 * queries @ corpus.T
    order = np.argsort(squares, axis=1, kind="stable")
    found = order[:, :k].copy()
    # `right` is the percentage of results that are; the others are the farthest rows.
    wrong = np.arange(found.size).reshape(found.shape) % 100 >= setting.get("right", 100) - handicap
    found[wrong] = order[:, -k:][wrong]
    if fault == "repeat":
        found[:] = found[:, :1]
    if fault == "short" or (fault == "flaky" and searches == 3):
        found[:, 3:] = -1
    if fault == "unknown":
        found[:, 8:] = [len(corpus), -7]
    latencies = np.arange(1, len(queries) + 1) * 1e-5
    data = found.astype("<i8").tobytes() + latencies.tobytes()
    if fault != "silent":
        Path(request["output"]).write_bytes(data[:-8] if fault == "cut" else data)
    seconds = {1: 1e-4, 2: 4e-3, 3: 1e-3}.get(searches, 2e-3)
    # A setting or the script may state the seconds of a batched run, and of one of single calls.
    seconds = (script | setting).get("batched" if request["batch"] else "single", seconds)
    return {"seconds": 500 if fault == "slow-clock" else seconds}


def answer(request):
    global corpus, handicap
    if request["op"] == "hello":
        parameters = [{"name": n, "at": "search"} for n in ("fault", "right")]
        parameters += [{"name": n, "at": "build"} for n in ("build_fault", "size")]
        hello = {"protocol": 1, "library": "scripted", "version": "1", "parameters": parameters}
        return hello | {"builds": script.get("builds", [{}])} | script.get("hello", {})
    if request["op"] == "plan":
        plan = {"build": request["build"], "search": script.get("search", {})}
        return plan | {"ladders": script.get("ladders", [[{}]])}
    if request["op"] == "build":
        misbehave(request["build"].get("build_fault"))
        corpus = vectors(request["corpus"])
        handicap = script.get("handicap_of_seed", {}).get(str(request["seed"]), 0)
        if Path("requests.log").read_text().count('"op": "build"') > 1:
            handicap += script.get("handicap_of_rebuilds", 0)
        return {"seconds": 0.25, "index_bytes": 1234, "input_bytes": corpus.nbytes}
    return search(request)


for line in sys.stdin:
    with Path("requests.log").open("a") as log:
        print(json.dumps(json.loads(line) | {"pid": os.getpid()}), file=log)
    try:
        reply = answer(json.loads(line))
    except ValueError as error:
        reply = {"error": str(error)}
    print(json.dumps(reply), flush=True)
