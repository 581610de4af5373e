"""An engine that does nothing, so that its speed is that of the Python loop around it."""

import platform
from pathlib import Path

import numpy as np

from .engine import Array, Engine, Job, Plan, Searcher
from .settings import Setting


class Null(Engine):
    name, library, version = "python-null", "python", platform.python_version()

    def builds(self) -> list[Setting]:
        return [{}]

    def plan(self, build: Setting, k: int) -> Plan:
        return Plan({}, {}, [[{}]])

    def build(self, build: Setting, corpus: Array, job: Job) -> None:
        pass

    def index_bytes(self, scratch: Path) -> None:
        return None

    def searcher(self, search: Setting, queries: Array, k: int, threads: int) -> Searcher:
        rows = np.arange(min(k, self.data.rows))
        return Searcher(lambda query: rows, lambda batch: [rows] * len(batch))
