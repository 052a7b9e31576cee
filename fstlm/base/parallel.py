"""Work cut into blocks and run on threads. numpy and pyarrow release the GIL, so the cores are used."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK = 1 << 17  # items; a block's temporary arrays stay in the processor's cache
MOST_THREADS = 16


def cores() -> int:
    """How many this process may use. Only Linux tells that apart from how many there are."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def blocks(start: int, stop: int, size: int = BLOCK) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(start, stop)`."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def stream(work: Callable[[Item], Result], items: Iterable[Item], threads: int = 0) -> Iterator[Result]:
    """`map` on threads, in order, reading only a few items ahead so that memory stays bounded."""
    items = iter(items)
    head = list(islice(items, 2))
    if len(head) < 2:
        yield from map(work, head)
        return
    _keep_freed_memory()
    threads = threads or min(cores(), MOST_THREADS)
    pool = ThreadPoolExecutor(threads)
    try:
        yield from in_order((pool.submit(work, item) for item in chain(head, items)), threads + 1)
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed a chunk this large, it reuses blocks' memory and stops faulting in fresh pages."""
    bytes(31 << 20)


def in_order(futures: Iterator[Future[Result]], ahead: int) -> Iterator[Result]:
    """The results of futures that are submitted as they are drawn, with `ahead` of them kept waiting."""
    pending = deque(islice(futures, ahead))
    for future in futures:
        pending.append(future)
        yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def each(work: Callable[[Item], Result], items: Iterable[Item], threads: int = 0) -> list[Result]:
    """All the results of `stream`. With `threads` at 0 there is one for each core, up to MOST_THREADS."""
    return list(stream(work, items, threads))
