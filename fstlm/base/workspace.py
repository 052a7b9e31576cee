"""A memory budget. Large arrays live in memory while they fit it, and in mapped temporary files after that.

Either way they are numpy arrays, so small and large jobs run the same code. That code works in blocks and
calls `release` between them, which hands mapped pages back to the system.
"""

import mmap
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from fstlm.base import cluster, parallel
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, reason_of
from fstlm.base.parallel import Item, Result

LEAST_MEMORY = 256 << 20
_RESERVED = 256 << 20  # for Python, the libraries and the blocks in progress
_THREAD_BYTES = 128 << 20  # of temporary arrays
_SEGMENT = 32 << 20  # small arrays share a temporary file of this size
_ALIGNMENT = 64
_UNITS = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}

_spilled: "weakref.WeakKeyDictionary[mmap.mmap, int]" = weakref.WeakKeyDictionary()  # with its budget
_lock = threading.RLock()


class Workspace:
    """Where one job's large arrays and parallel tasks go.

    A third of the budget is for arrays that are held in memory, a third for the threads' temporary arrays,
    and the rest for mapped pages between two calls of `release`.
    """

    def __init__(self, memory: int | str | None = None, scheduler: str | None = None) -> None:
        """`memory` is bytes or a size such as "1G". The default is half of what the machine allows.

        `scheduler` is the address of a Dask scheduler, for `shards`.
        """
        self.scheduler = scheduler
        self.memory = _machine_memory() // 2 if memory is None else parse_size(memory)
        if self.memory < LEAST_MEMORY:
            cause = f"a memory budget of {memory} is too small"
            raise FstlmError(cause, remedy=f"give at least {LEAST_MEMORY >> 20}M")
        self.threads = min(parallel.cores(), parallel.MOST_THREADS, self.memory // (3 * _THREAD_BYTES) or 1)
        self._room = (self.memory - _RESERVED) // 3  # bytes left for arrays in memory
        self._segment = np.empty(0, np.uint8)  # what is left of the latest temporary file

    def zeros(self, size: int, dtype: DTypeLike) -> Array:
        """An array that is held in memory if there is room for it."""
        length = size * np.dtype(dtype).itemsize
        with _lock:
            if length <= self._room:
                array = np.zeros(size, dtype)
                self._claim(array)
                return array
            if length > len(self._segment):
                self._segment = np.frombuffer(self._map(max(length, _SEGMENT)), np.uint8)
            taken, self._segment = self._segment[:length], self._segment[length + -length % _ALIGNMENT :]
            return taken.view(dtype)

    def keep(self, array: Array) -> Array:
        """Hold on to a finished array: as it is if there is room, or else as a copy on disk."""
        with _lock:
            if array.nbytes <= self._room:
                self._claim(array)
                return array
        return self.copy(array)

    def copy(self, array: Array) -> Array:
        """A copy within the budget, made a block at a time."""
        copied, flat = self.zeros(array.size, array.dtype), array.reshape(-1)
        for block in parallel.blocks(0, array.size, 1 << 20):
            copied[block] = flat[block]
            release()
        return copied.reshape(array.shape)

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`parallel.each` within the budget."""

        def work_and_release(item: Item) -> Result:
            result = work(item)
            release()
            return result

        return parallel.each(work_and_release, items, self.threads)

    def shards(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Picklable tasks, in order: on the Dask scheduler if there is one, and on threads if not."""
        if self.scheduler:
            return cluster.stream(work, items, self.scheduler)
        return parallel.stream(work, items, self.threads)

    def _claim(self, array: Array) -> None:
        """Count the array against the budget for as long as it lives."""
        self._room -= array.nbytes
        weakref.finalize(array, self._return, array.nbytes)

    def _return(self, length: int) -> None:
        with _lock:
            self._room += length

    def _map(self, length: int) -> mmap.mmap:
        try:
            with tempfile.TemporaryFile() as file:
                # Claiming the space now makes a full disk an error here, and not a signal later.
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, length)
                file.truncate(length)
                mapped = mmap.mmap(file.fileno(), length)
        except OSError as error:
            cause = f"no room for temporary files: {reason_of(error)}"
            remedy = "raise --memory, or point TMPDIR to a larger disk"
            raise FstlmError(cause, Place(tempfile.gettempdir()), remedy) from error
        _spilled[mapped] = self.memory
        return mapped


def release() -> None:
    """Drop spilled pages from memory if the process is nearing its budget. Their contents stay on disk."""
    if not _spilled or not hasattr(mmap, "MADV_DONTNEED"):
        return
    import psutil

    with _lock:
        if psutil.Process().memory_info().rss > 0.6 * min(_spilled.values(), default=np.inf):
            for mapped in list(_spilled):
                mapped.madvise(mmap.MADV_DONTNEED)


def released_blocks(array: Array, size: int = 1 << 22) -> Iterator[Array]:
    """Walk through an array that may be spilled, without drawing all of it into memory."""
    for block in parallel.blocks(0, len(array), size):
        yield array[block]
        release()


def parse_size(size: int | str) -> int:
    """Bytes, from a number or a text such as "500M". Units are powers of 1,024."""
    if isinstance(size, int):
        return size
    match = re.fullmatch(r"(\d+(?:\.\d*)?) *([kmgt])i?b?", size.strip().lower())
    if not match:
        raise FstlmError(f"{size!r} is not a size", remedy="write it as 500M or 2G")
    return int(float(match[1]) * _UNITS[match[2]])


def _machine_memory() -> int:
    import psutil

    memory = int(psutil.virtual_memory().total)
    try:
        with open("/sys/fs/cgroup/memory.max") as container_limit:
            return max(min(memory, int(container_limit.read())), 2 * LEAST_MEMORY)
    except (OSError, ValueError):
        return memory
