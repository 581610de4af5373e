"""An exact worker that never removes a row, and drops every tenth key that it is given later.

It shares no code with annvil, so it also shows that docs/engines.md is enough to write one.
"""

import json
import sys
from pathlib import Path

import numpy as np

held = {}


def vectors(source):
    count = source["rows"] * source["dim"]
    flat = np.fromfile(source["path"], source["dtype"], count, offset=source["offset"])
    return flat.reshape(source["rows"], -1).astype(float)


def answer(request):
    if request["op"] == "hello":
        hello = {"protocol": 1, "library": "forgetful", "version": "1", "updates": True}
        return hello | {"parameters": [], "builds": [{}]}
    if request["op"] == "plan":
        return {"build": {}, "search": {}, "ladders": [[{}]]}
    if request["op"] == "build":
        rows = vectors(request["corpus"])
        keys = np.fromfile(request["keys"], "<i8") if "keys" in request else range(len(rows))
        held.update(zip(keys, rows, strict=True))
    if request["op"] == "insert":
        pairs = zip(np.fromfile(request["keys"], "<i8"), vectors(request["vectors"]), strict=True)
        held.update((key, row) for key, row in pairs if key % 10)
    if request["op"] == "search":
        rows, queries = np.array(list(held.values())), vectors(request["queries"])
        order = np.argsort((rows**2).sum(axis=1) - 2 * queries @ rows.T, axis=1)
        found = np.array(list(held), "<i8")[order[:, : request["k"]]]
        Path(request["output"]).write_bytes(found.tobytes() + np.full(len(found), 1e-6).tobytes())
    return {"seconds": 1e-4, "index_bytes": len(held), "input_bytes": 0}


for line in sys.stdin:
    print(json.dumps(answer(json.loads(line))), flush=True)
