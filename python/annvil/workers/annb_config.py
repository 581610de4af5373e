"""One entry of an ann-benchmarks config.yml, expanded into lists of arguments."""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from .engine import Data
from .errors import RefusedError, plain

METRICS = {"l2": "euclidean", "cosine": "angular", "ip": "ip"}
Arguments = list[Any]


class RunGroup(NamedTuple):
    builds: list[Arguments]  # of the constructor, after the entry's base arguments
    searches: list[Arguments]


class Entry(NamedTuple):
    name: str
    module: str
    constructor: str
    base: Arguments
    groups: dict[str, RunGroup]


def options(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def mappings(grid: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(grid, row, strict=True)) for row in product(*map(options, grid.values()))]


def expanded(group: dict[str, Any], prefix: str) -> list[Arguments]:
    if (axes := group.get(f"{prefix}arg_groups")) is not None:
        axes = [mappings(axis) if isinstance(axis, dict) else axis for axis in axes]
    elif isinstance(axes := group.get(f"{prefix}args", []), dict):
        # An empty mapping is an argument to a constructor, but not to set_query_arguments.
        axes = [mappings(axes)] if axes or not prefix else []
    return [list(row) for row in product(*map(options, axes))]


def substituted(value: Any, variables: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: substituted(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [substituted(item, variables) for item in value]
    return variables.get(value, value) if isinstance(value, str) else value


def entries_for(config: dict[str, Any], metric: str) -> dict[str, Any]:
    sections = config.get("float") or {}
    # ann-benchmarks has no inner product, and a class for "any" metric would take it for L2.
    keys = [METRICS[metric]] if metric == "ip" else ["any", METRICS.get(metric)]
    return {entry["name"]: entry for key in keys for entry in sections.get(key) or []}


def chosen(path: Path, entries: dict[str, Any], name: str | None, metric: str) -> str:
    if not entries:
        raise RefusedError(f"{path}: has no entry for float vectors under {metric}")
    enabled = [key for key, entry in entries.items() if not entry.get("disabled")] or [*entries]
    if name is None and len(enabled) == 1:
        return enabled[0]
    if name is None or name not in entries:
        raise RefusedError(f"{path}: add :NAME, where NAME is one of {', '.join(entries)}")
    return name


def read_entry(path: Path, name: str | None, data: Data) -> Entry:
    """@count is left in place, since k is not known yet."""
    variables = {"@metric": METRICS.get(data.metric), "@dimension": data.dim}
    try:
        entries = entries_for(yaml.safe_load(path.read_bytes()), data.metric)
        name = chosen(path, entries, name, data.metric)
        entry = entries[name]
        groups = {
            str(key): RunGroup(
                substituted(expanded(group, ""), variables), expanded(group, "query_") or [[]]
            )
            for key, group in entry["run_groups"].items()
        }
        base = substituted(list(entry.get("base_args") or []), variables)
        if not (groups := {key: group for key, group in groups.items() if group.builds}):
            raise RefusedError(f"{path}: {name} has no run group with anything to build")
        return Entry(name, entry["module"], entry["constructor"], base, groups)
    except OSError as error:
        raise RefusedError(f"{path}: {error.strerror}") from error
    except KeyError as error:
        raise RefusedError(f"{path}: an entry lacks {error}") from error
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise RefusedError(f"{path}: is not an ann-benchmarks config: {plain(error)}") from error
