"""The clock: one pass over the queries, by clients or in one batch."""

import contextlib
import ctypes
import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter, sleep
from typing import Any, NamedTuple

from .engine import Array
from .threads import thread_limiter

# A sleep ends late, which would count as latency, so the end of a wait is spent awake.
AWAKE_SECONDS = 300e-6
# Unlike os.sched_yield, a call through ctypes lets the other clients have the GIL.
give_way = ctypes.CDLL(None).sched_yield


class Pass(NamedTuple):
    seconds: float
    answers: Any
    latencies: list[float]


@contextlib.contextmanager
def no_collections() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def wait_until(moment: float) -> None:
    if (asleep := moment - perf_counter() - AWAKE_SECONDS) > 0:
        sleep(asleep)
    while perf_counter() < moment:
        give_way()


def run_batch(many: Callable[[Array], Any], queries: Array, threads: int) -> Pass:
    thread_limiter()(threads)
    with no_collections():
        start = perf_counter()
        answers = many(queries)
        seconds = perf_counter() - start
    return Pass(seconds, answers() if callable(answers) else answers, [0.0] * len(queries))


def run_batches(
    calls: Sequence[Callable[[Array], Any]], group_of_query: Array, queries: Array, threads: int
) -> Pass:
    """One batch for each group of queries, by that group's call."""
    answers: list[Any] = [None] * len(queries)
    seconds = 0.0
    for group in set(group_of_query):
        (members,) = (group_of_query == group).nonzero()
        done = run_batch(calls[group], queries[members], threads)
        seconds += done.seconds
        for i, answer in zip(members, done.answers, strict=True):
            answers[i] = answer
    return Pass(seconds, answers, [0.0] * len(queries))


def run_clients(
    calls: Sequence[Callable[[Array], Any]], queries: Array, clients: int, rate: float | None
) -> Pass:
    """There is a call for each query."""
    answers: list[Any] = [None] * len(queries)
    latencies = [0.0] * len(queries)
    # Taking from a list's iterator is atomic, so the clients need no lock.
    waiting = iter([(i, one, queries[i : i + 1]) for i, one in enumerate(calls)])
    limit = thread_limiter()
    starts: list[float] = []
    ends: list[float] = []
    failures: list[BaseException] = []
    ready = threading.Barrier(clients, action=lambda: starts.append(perf_counter()))

    def client() -> None:
        try:
            limit(1)
            ready.wait()
            start = end = starts[0]
            for i, one, query in waiting:
                if rate is None:
                    sent = perf_counter()
                else:
                    sent = start + i / rate
                    wait_until(sent)
                answers[i] = one(query)
                end = perf_counter()
                latencies[i] = end - sent
            ends.append(end)
        except BaseException as error:
            failures.append(error)
            ready.abort()
            for _ in waiting:  # leaves the others nothing to do
                pass

    others = [threading.Thread(target=client, daemon=True) for _ in range(clients - 1)]
    with no_collections():
        for other in others:
            other.start()
        client()
        for other in others:
            other.join()
    if failures:
        raise failures[0]
    return Pass(max(ends) - starts[0], answers, latencies)
