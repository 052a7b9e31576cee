"""Recognizers in processes of their own, one for each job.

They are plain subprocesses: multiprocessing would run the user's script again in each of them.
"""

import os
import pickle
import queue
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, NamedTuple, TypeVar, cast

Item = TypeVar("Item")
Result = TypeVar("Result")

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; from fstlm.recognizers.sphinx.recognizer import serve; serve()"
)


class Stopped(Exception):
    """The recognizer's process ended before it answered. Reads as the last thing that it said."""


class Setup(NamedTuple):
    """The arguments of `Recognizer.start`."""

    acoustic_model: str
    dictionary: str
    comparable: bool = False


class Worker:
    """A `Recognizer`. It starts with its first call, and again with the first after a crash."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.rate = self.frame_rate = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._searches: set[str] = set()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._closed = False

    def start(self) -> None:
        if self._closed:
            raise Stopped("it was interrupted")
        if self._process is None:
            self._searches.clear()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(os.fspath, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
            self.rate, self.frame_rate = self.call("start", *self.setup)

    def hold(self, searches: Sequence[str], lm_weight: float) -> None:
        """Have these searches loaded, and no others."""
        self.start()
        for path in self._searches.difference(searches):
            self.call("unload", path)
        self._searches.intersection_update(searches)
        for path in searches:
            if path not in self._searches:
                self.call("load", path, lm_weight)
                self._searches.add(path)

    def call(self, method: str, *arguments: object) -> Any:
        """What that method of the recognizer returns."""
        self.start()
        process = cast("subprocess.Popen[bytes]", self._process)
        requests, answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        self._log.seek(0)
        self._log.truncate()
        try:
            pickle.dump((method, arguments), requests)
            requests.flush()
            return pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self._stop()
            raise Stopped(self._last_words()) from error

    def interrupt(self) -> None:
        """End the call that another thread is waiting for."""
        self._closed = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        self._stop()
        self._log.close()

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _last_words(self) -> str:
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        said = re.findall(r"^(?:ERROR|FATAL): .*?line \d+: (.+)", log, re.MULTILINE)
        return (said[:1] or re.findall(r"^\w+Error: (.+)", log, re.MULTILINE) or ["it crashed"])[-1].strip()


class Pool:
    """Workers that each serve one thread at a time. Closing it interrupts those that are busy."""

    def __init__(self, size: int, setup: Setup) -> None:
        self._workers = [Worker(setup) for _ in range(size)]
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(size)

    def map(self, work: Callable[[Worker, Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`work(worker, item)` for each item, in order."""

        def with_a_worker(item: Item) -> Result:
            worker = self._idle.get()
            try:
                return work(worker, item)
            finally:
                self._idle.put(worker)

        return self._threads.map(with_a_worker, items)

    def close(self) -> None:
        for worker in self._workers:
            worker.interrupt()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()
