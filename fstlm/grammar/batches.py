"""Streams of sentences that are made a batch at a time, so that any number of them fits in memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fstlm.base import parallel, progress
from fstlm.text.corpus import Corpus


@dataclass(frozen=True, repr=False)
class Sentences:
    """Sentences that are made as they are read. Iterating gives strings, and the same ones each time."""

    corpora: Callable[[], Iterator[Corpus]]  # the same sentences in batches

    def __iter__(self) -> Iterator[str]:
        return (sentence for corpus in self.corpora() for sentence in corpus)

    def __repr__(self) -> str:
        return "<Sentences, made as they are read>"

    def printed(self) -> Iterator[memoryview]:
        """UTF-8 lines, many at a time."""
        return parallel.stream(Corpus.to_bytes, self.corpora())


def at_most(limit: int | None, batches: Iterable[Corpus]) -> Iterator[Corpus]:
    """The first sentences, in batches that are not empty. No batch is asked for once there are enough."""
    left = math.inf if limit is None else limit
    for batch in filter(len, batches if left else ()):
        yield batch if len(batch) <= left else batch.take(np.arange(left))
        left -= len(batch)
        if left <= 0:
            return


def with_progress(description: str, batches: Iterable[Corpus], total: int | None = None) -> Iterator[Corpus]:
    """The same batches, with their sentences counted on a progress bar."""
    with progress.task(description, total) as advance:
        for batch in batches:
            yield batch
            advance(len(batch))
