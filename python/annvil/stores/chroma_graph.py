"""The settings that a collection is really searched with, which may not be those that it shows."""

import json
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..workers.engine import Array
from ..workers.errors import RefusedError

USUAL_EF = 100
PROBES, PROBE_K, MAX_PROBED_EF = 100, 10, 4096
# How much wider than configured a search must be, and how many answers must then change.
CLEARLY_WIDER, CLEARLY_CHANGED = 1.5, PROBES // 10
TOLERANCE = 1e-3
# Each with its key in the metadata, and its default.
OLD_KEYS = {
    "space": ("hnsw:space", "l2"),
    "max_neighbors": ("hnsw:M", 16),
    "ef_construction": ("hnsw:construction_ef", 100),
    "ef_search": ("hnsw:search_ef", USUAL_EF),
}


def shown_graph(collection: Any) -> dict[str, Any]:
    """`configuration` would make the collection's embedding function, which may fetch a model."""
    if not (graph := collection.configuration_json.get("hnsw")):
        raise RefusedError("its index is not HNSW, the only kind that annvil measures in Chroma")
    return {name: graph[name] for name in OLD_KEYS}


def stated_graph(shown: dict[str, Any], old_keys: Mapping[str, Any]) -> dict[str, Any]:
    """A collection from before 1.0 shows the defaults, and is searched by its `hnsw:` keys."""
    if any(shown[name] != usual for name, (_, usual) in OLD_KEYS.items()):
        return shown
    return {name: old_keys.get(key, usual) for name, (key, usual) in OLD_KEYS.items()}


def code_to_set_ef(shown: Mapping[str, Any], graph: Mapping[str, Any]) -> tuple[str, str]:
    """`modify` stores the whole configuration that is shown, and so can change the metric."""
    if shown["space"] == graph["space"]:
        return (
            'collection.modify(configuration={"hnsw": {"ef_search": ',
            "}})  # and restart Chroma",
        )
    kept = json.dumps({name: value for name, value in graph.items() if name != "ef_search"})
    return (
        f'client.create_collection("NEW", configuration={{"hnsw": {kept[:-1]}, "ef_search": ',
        "}})  # and copy the rows in: modify() can turn a collection from before 1.0 into l2",
    )


def notices_of(collection: Any, graph: Mapping[str, Any], stated_ef: int) -> list[str]:
    """Where `graph`, which is in effect, is not what the collection's owner would expect."""
    notices, metadata = [], collection.metadata or {}
    if graph["ef_search"] != stated_ef:
        notices.append(
            f"ef_search is set to {stated_ef}, but searches run at about {graph['ef_search']}; "
            + (
                "Chroma applies a new value only after a restart"
                if stated_ef == shown_graph(collection)["ef_search"]
                else "Chroma reads the metadata's hnsw:search_ef only when it makes a collection"
            )
        )
    if metadata.get("hnsw:space", graph["space"]) != graph["space"]:
        notices.append(
            f"its metadata says {metadata['hnsw:space']}, but it is searched under "
            f"{graph['space']}, as happens after modify() on a collection from before Chroma 1.0; "
            "copy the rows into a new collection"
        )
    return notices


def metric_in_effect(collection: Any, stated: str, rows: Array) -> str:
    """By the distances that it gives, since metadata can be overwritten."""
    scale = 2 * float(np.abs(rows).max()) or 1.0
    probe = scale * np.random.default_rng(0).standard_normal(len(rows[0]))
    reply = collection.query(probe[None], n_results=PROBE_K, include=["distances", "embeddings"])
    found = np.reshape(reply["embeddings"][0], (-1, len(probe)))
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(probe)
    by_metric = {
        "l2": ((found - probe) ** 2).sum(1),
        "ip": 1 - found @ probe,
        "cosine": 1 - found @ probe / np.where(lengths > 0, lengths, 1),
    }
    for metric in (stated, *by_metric):
        if np.allclose(by_metric[metric], reply["distances"][0], TOLERANCE, TOLERANCE):
            return metric
    return stated


def ef_in_effect(collection: Any, configured: int, rows: Array) -> int:
    """A loaded graph keeps its old `ef_search`. Up to that, asking for more changes no answer."""
    k, most = min(PROBE_K, configured), min(MAX_PROBED_EF, collection.count())
    # These lie far from every row, where the slightest change of effort shows.
    probes = np.random.default_rng(0).normal(rows.mean(0), rows.std(0), (PROBES, rows.shape[1]))

    def distances(wanted: int) -> list[list[float]]:
        lists = collection.query(probes, n_results=wanted, include=["distances"])["distances"]
        return [found[:k] for found in lists]

    usual = distances(k)

    def changed(wanted: int) -> int:
        return sum(a != b for a, b in zip(usual, distances(wanted), strict=True))

    def last_unchanged(low: int, high: int) -> int:
        return low - 1 + bisect_left(range(low, high), True, key=lambda n: changed(n) > 0)

    wider, found = round(configured * CLEARLY_WIDER) + 1, configured
    if changed(min(configured, most)):
        found = last_unchanged(k + 1, min(configured, most))
    elif wider < most and not changed(wider) and changed(most) >= CLEARLY_CHANGED:
        found = last_unchanged(wider, most)
    return configured if changed(k) else found  # a write meanwhile changes answers too
