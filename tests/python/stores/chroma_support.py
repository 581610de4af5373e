"""Chroma, through its own client alone."""

import contextlib
import shutil
import sqlite3
import tempfile

import chromadb
import numpy as np

NAME = "docs"
PAGE_ROWS = 4096
# Poor enough that a small collection's recall is below 1, and moves with the effort.
GRAPH = {"max_neighbors": 8, "ef_construction": 40, "ef_search": 20, "num_threads": 1}


def client_of(folder):
    return chromadb.PersistentClient(str(folder), chromadb.Settings(anonymized_telemetry=False))


def fill(client, ids, vectors, metric, attributes=None, texts=None, name=NAME, **graph):
    collection = client.create_collection(
        name, configuration={"hnsw": GRAPH | graph | {"space": metric}}, embedding_function=None
    )
    # Chroma has no null, and refuses a row's metadata if it is empty.
    known = [{k: v for k, v in row.items() if v is not None} or None for row in attributes or ()]
    for start in range(0, len(ids), PAGE_ROWS):
        page = slice(start, start + PAGE_ROWS)
        collection.add(
            [str(key) for key in ids[page]],
            vectors[page],
            known[page] or None,
            list(texts[page]) if texts else None,
        )
    return collection


def make(folder, ids, vectors, metric, attributes=None, texts=None, **graph):
    with client_of(folder) as client:
        fill(client, ids, vectors, metric, attributes, texts, **graph)
    return [str(folder)]


def make_old(folder, ids, vectors, keys, keeps_metadata=True):
    """A folder from before 1.0 has no schema, and its `hnsw:` keys are also in its segment."""
    with client_of(folder) as client:
        collection = client.create_collection(NAME, metadata=keys, embedding_function=None)
        collection.add([str(key) for key in ids], vectors)
    with contextlib.closing(sqlite3.connect(f"{folder}/chroma.sqlite3")) as file, file:
        file.execute("UPDATE collections SET schema_str = NULL, config_json_str = '{}'")
        file.execute(
            "INSERT OR REPLACE INTO segment_metadata (segment_id, key, str_value, int_value) "
            "SELECT id, key, str_value, int_value FROM segments, collection_metadata "
            "WHERE scope = 'VECTOR'"
        )
        file.execute("DELETE FROM collection_metadata WHERE NOT ?", [keeps_metadata])


@contextlib.contextmanager
def live(folder):
    """Of a copy, since the client writes on opening."""
    with tempfile.TemporaryDirectory() as parent:
        copy = shutil.copytree(folder, f"{parent}/chroma")
        with client_of(copy) as client:
            yield client.get_collection(NAME, embedding_function=None)


def search(folder, queries, k):
    with live(folder) as collection:
        return collection.query(queries, n_results=k, include=[])["ids"]


def read(folder):
    with live(folder) as collection:
        pages = [
            collection.get(limit=PAGE_ROWS, offset=offset, include=["embeddings"])
            for offset in range(0, collection.count(), PAGE_ROWS)
        ]
    vectors = np.vstack([page["embeddings"] for page in pages]).astype(np.float32)
    return [key for page in pages for key in page["ids"]], vectors
