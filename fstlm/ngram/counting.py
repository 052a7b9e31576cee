"""Counting texts and pooling counts, within a memory budget."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from fstlm.base import parallel, progress
from fstlm.base.workspace import Workspace
from fstlm.ngram.counts import Counts
from fstlm.ngram.merging import merge
from fstlm.ngram.runs import Run, run_of_corpus, runs_of_counts
from fstlm.ngram.trie import check_order
from fstlm.text import files
from fstlm.text.corpus import Corpus, Text
from fstlm.text.vocabulary import Vocabulary

Source = Text | Corpus | Counts


def count(
    sources: Sequence[Source],
    order: int,
    weights: Sequence[float] | None = None,
    vocabulary: Vocabulary | None = None,
    workspace: Workspace | None = None,
) -> Counts:
    """The weighted sum of the sources' counts. `vocabulary` fixes the words: any other counts as `<unk>`."""
    check_order(order)
    workspace = workspace or Workspace()
    weighted = list(zip(sources, weights or [1] * len(sources)))
    size = min(4 << 20, workspace.memory // (workspace.threads * 32 * (order + 3)))

    def jobs(advance: Callable[[float], None]) -> Iterator[Callable[[], list[Run]]]:
        for source, weight in weighted:
            if isinstance(source, Counts):
                yield partial(runs_of_counts, source.scaled(weight), order, vocabulary)
            elif isinstance(source, Corpus):
                yield lambda source=source, weight=weight: [run_of_corpus(source, order, weight, vocabulary)]
            else:
                for lines in source.blocks(size):
                    advance(len(lines))
                    yield partial(_count_lines, source, lines, order, weight, vocabulary)

    def runs() -> Iterable[Run]:
        with progress.task("counting", _plain_bytes(sources)) as advance:
            for done in parallel.stream(lambda job: job(), jobs(advance), workspace.threads):
                yield from done

    return merge(runs(), workspace, vocabulary)


def _count_lines(
    text: Text, lines: str, order: int, weight: float, vocabulary: Vocabulary | None
) -> list[Run]:
    return [run_of_corpus(text.encode(lines), order, weight, vocabulary)]


def _plain_bytes(sources: Sequence[Source]) -> int | None:
    """The size of the job, if it can be known before reading."""
    paths = [source.source for source in sources if isinstance(source, Text)]
    plain = [
        path for path in paths if isinstance(path, files.PATH_TYPES) and os.fspath(path).endswith(".txt")
    ]
    return sum(map(os.path.getsize, filter(os.path.isfile, plain))) if len(plain) == len(paths) else None
