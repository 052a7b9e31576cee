"""Counting texts and pooling counts, within a memory budget."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from fstlm.base import progress
from fstlm.base.workspace import Workspace
from fstlm.ngram.counts import Counts
from fstlm.ngram.run_merging import merge
from fstlm.ngram.runs import Run, run_of_corpus, runs_of_counts
from fstlm.ngram.trie import check_order
from fstlm.text import files
from fstlm.text.corpus import Corpus, Text
from fstlm.text.vocabulary import Vocabulary

Source = Text | Corpus | Counts
_Block = tuple[Text, str, float]


def count(
    sources: Sequence[Source],
    order: int,
    weights: Sequence[float] | None = None,
    vocabulary: Vocabulary | None = None,
    workspace: Workspace | None = None,
) -> Counts:
    """The weighted sum of the sources' counts. `vocabulary` fixes the words: any other counts as `<unk>`.

    The sum is `per_sentence` if every source is.
    """
    check_order(order)
    workspace = workspace or Workspace()
    weighted = list(zip(sources, weights or [1] * len(sources)))
    size = min(4 << 20, workspace.memory // (workspace.threads * 32 * (order + 3)))

    def blocks(advance: Callable[[float], None]) -> Iterator[_Block]:
        for source, weight in weighted:
            if isinstance(source, Text):
                for lines in source.blocks(size):
                    advance(len(lines))
                    yield source.detached(), lines, weight

    def runs() -> Iterator[Run]:
        with progress.task("counting", _plain_bytes(sources)) as advance:
            yield from workspace.shards(partial(_count_block, order, vocabulary), blocks(advance))
        for source, weight in weighted:
            if isinstance(source, Counts):
                yield from runs_of_counts(source.scaled(weight), order, vocabulary)
            elif isinstance(source, Corpus):
                yield run_of_corpus(source, order, weight, vocabulary)

    per_sentence = bool(sources) and all(isinstance(one, Counts) and one.per_sentence for one in sources)
    return replace(merge(runs(), workspace, vocabulary), per_sentence=per_sentence)


def _count_block(order: int, vocabulary: Vocabulary | None, block: _Block) -> Run:
    text, lines, weight = block
    return run_of_corpus(text.encode(lines), order, weight, vocabulary)


def _plain_bytes(sources: Sequence[Source]) -> int | None:
    """The size of the job, if it can be known before reading."""
    paths = [source.source for source in sources if isinstance(source, Text)]
    plain = [
        path for path in paths if isinstance(path, files.PATH_TYPES) and os.fspath(path).endswith(".txt")
    ]
    return sum(map(os.path.getsize, filter(os.path.isfile, plain))) if len(plain) == len(paths) else None
