"""annvil's scan of faiss's scalar codes against faiss's own, on one thread."""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from common import annvil, describe_machine, race
from library_files import faiss_search
from real_data import DATA_SETS, TEXT
from search_speed import K, annvil_qps, library_qps

ROWS, QUERIES = 20_000, 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", choices=DATA_SETS, default=TEXT.name)
    data = DATA_SETS[parser.parse_args().data].ready()
    corpus, queries = np.load(data.corpus)[:ROWS], np.load(data.queries)[:QUERIES]
    print(f"{describe_machine()}; {corpus.shape[0]:,} x {corpus.shape[1]}, k = {K}")
    with tempfile.TemporaryDirectory() as name:
        path, asked, found = (Path(name, file) for file in ("sq.faiss", "queries.npy", "found.npy"))
        np.save(asked, queries)
        for codec in ("SQ8", "SQ6", "SQ4"):
            for metric, kind in (("l2", faiss.METRIC_L2), ("ip", faiss.METRIC_INNER_PRODUCT)):
                index = faiss.index_factory(corpus.shape[1], codec, kind)
                index.train(corpus)
                index.add(corpus)
                faiss.write_index(index, str(path))
                search = faiss_search(index)
                annvil("search", path, asked, "-k", K, "-o", found)
                same = (np.load(found) == search(queries, K, 1)).all(axis=1).sum()
                contenders = {
                    "annvil": partial(annvil_qps, path, asked, ["-k", K, "--against-stored"], 1),
                    "faiss": partial(library_qps, search, [queries], 1),
                }
                ours, theirs = map(statistics.median, race(contenders, rounds=3).values())
                print(
                    f"{codec} {metric}: {ours:.0f} to {theirs:.0f} QPS, {ours / theirs:.2f} x; "
                    f"the same ids in the same order for {same} of {QUERIES}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
