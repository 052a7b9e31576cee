"""The second half of counting: sorted runs are merged into one trie, a range of leading words at a time.

Nothing large is visited at random, so all of it may lie on disk.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from fstlm.base import limits, parallel, progress
from fstlm.base.arrays import Array, changes, offsets_of, pair, sort_order, sort_rows
from fstlm.base.errors import FstlmError
from fstlm.base.workspace import Workspace, release
from fstlm.ngram.counts import Counts
from fstlm.ngram.runs import PADDING, Run
from fstlm.ngram.trie import ROOT, ROOT_KEY, Trie, unigram
from fstlm.text.vocabulary import Vocabulary

_SAMPLE_STEP = 512
_MOST_RANGES = 512  # each range visits each run, so their product must stay small


@dataclass(frozen=True)
class _Held:
    """A run in the workspace."""

    words: Array  # the id in the merged vocabulary of each of the run's own words
    columns: Array
    counts: Array

    def leading(self, step: int = 1) -> Array:
        """The first two words of the windows, as one key."""
        leading = self.words.take(self.columns[:2, ::step])
        return pair(leading[0], leading[-1])


@dataclass(frozen=True)
class _Level:
    """The n-grams of one order in one range. Contexts above unigrams are numbered within the range."""

    keys: Array
    counts: list[Array]


def merge(
    runs: Iterable[Run],
    workspace: Workspace,
    vocabulary: Vocabulary | None = None,
    *,
    to_prefixes: bool = True,
) -> Counts:
    """Add up runs of one order. The vocabulary gains the words of `vocabulary`, seen or not.

    Without `to_prefixes`, a window counts only for the longest n-gram that it starts with.
    """
    vocabulary, held = _hold(runs, workspace, Vocabulary.of([]) if vocabulary is None else vocabulary)
    kinds = sorted({run.counts.dtype.kind for run in held} or "i", reverse=True)  # whole, then expected
    most = sum(workspace.each(lambda run: run.counts.sum(), held))
    whole_type = np.int32 if most < 2**31 else np.int64
    dtypes: list[type] = [np.float64 if kind == "f" else whole_type for kind in kinds]
    cuts = _cut_into_ranges(held, workspace)
    with progress.task("merging counts", len(cuts) - 1) as advance:

        def merge_range(number: int) -> list[_Level]:
            columns, counts = _sorted_windows(held, cuts[number], cuts[number + 1], dtypes)
            advance(1)
            return _levels(columns, counts, to_prefixes, workspace)

        ranges = workspace.each(merge_range, range(len(cuts) - 1))
    held.clear()
    trie, values = _assemble(vocabulary, ranges, dtypes, workspace)
    by_kind = dict(zip(kinds, values))
    return Counts(trie, by_kind.get("i"), by_kind.get("f"))


def _hold(
    runs: Iterable[Run], workspace: Workspace, vocabulary: Vocabulary
) -> tuple[Vocabulary, list[_Held]]:
    """The union of `vocabulary` and the runs' words, and the runs, kept within the memory budget."""
    kept: list[tuple[Vocabulary, Array, Array]] = []
    unmerged = [vocabulary]
    for run in runs:
        known = unmerged[0].ids(run.vocabulary, missing=-1) >= 0
        if not known.all():
            unmerged.append(run.vocabulary.subset(~known)[0])
        if sum(map(len, unmerged[1:])) > len(unmerged[0]):  # merging at each doubling keeps the cost linear
            unmerged = [Vocabulary.merge(unmerged)[0]]
        if len(run.counts):
            words = run.vocabulary.held_by(workspace.keep)
            kept.append((words, workspace.keep(run.columns), workspace.keep(run.counts)))
        release()
    merged = Vocabulary.merge(unmerged)[0]

    def in_merged_ids(run: tuple[Vocabulary, Array, Array]) -> _Held:
        words, columns, counts = run
        return _Held(workspace.keep(merged.ids(words)), columns, counts)

    return merged, workspace.each(in_merged_ids, kept)


def _cut_into_ranges(held: list[_Held], workspace: Workspace) -> Array:
    """Where each range starts in each run. Ranges are of about equal size, and split no bigram."""
    if not held:
        return np.zeros((1, 0), np.int64)
    sample = np.sort(np.concatenate(workspace.each(lambda run: run.leading(_SAMPLE_STEP), held)))
    affordable = workspace.memory // (workspace.threads * 512 * len(held[0].columns) * _SAMPLE_STEP)
    step = max(parallel.BLOCK // _SAMPLE_STEP, min(len(sample) // _MOST_RANGES, affordable))
    picked = sample[::step]
    edges = np.append(picked[changes(picked)], np.iinfo(np.int64).max)
    return np.stack(workspace.each(lambda run: np.searchsorted(run.leading(), edges), held), axis=1)


def _sorted_windows(
    held: list[_Held], starts: Array, stops: Array, dtypes: list[type]
) -> tuple[list[Array], list[Array]]:
    """One range of all the runs, sorted: a column for each word position, and counts of each dtype."""
    parts = [(run, slice(start, stop)) for run, start, stop in zip(held, starts, stops) if start < stop]
    columns = np.concatenate([run.words.take(run.columns[:, part]) for run, part in parts], axis=1)
    counts: list[Array] = [
        np.concatenate(
            [run.counts[part] * (run.counts.dtype.kind == np.dtype(dtype).kind) for run, part in parts],
            dtype=dtype,
            casting="unsafe",
        )
        for dtype in dtypes
    ]
    if np.float64 in dtypes:
        order = sort_order(*columns)
        return list(columns.take(order, axis=1)), [values.take(order) for values in counts]
    *sorted_columns, sorted_counts = sort_rows(*columns, counts[0])
    return sorted_columns, [sorted_counts.astype(dtypes[0], copy=False)]


def _levels(
    columns: list[Array], counts: list[Array], to_prefixes: bool, workspace: Workspace
) -> list[_Level]:
    """The n-grams of each order k: the groups of sorted windows that agree in their first k words."""

    def counted(order: int) -> list[Array]:
        if to_prefixes or order == len(columns):
            return counts
        return [values * (columns[order] == PADDING) for values in counts]

    opens_group = changes(columns[0])
    starts = np.flatnonzero(opens_group)
    levels = [_Level(columns[0].take(starts), [_sums(values, starts) for values in counted(1)])]
    group_nodes = unigram(columns[0].take(starts))
    for order, column in enumerate(columns[1:], 2):
        opens_context, opens_group = opens_group, opens_group | changes(column)
        starts = np.flatnonzero(opens_group)
        contexts, words = group_nodes.take(np.cumsum(opens_context.take(starts)) - 1), column.take(starts)
        is_ngram = words != PADDING
        sums = [workspace.keep(_sums(values, starts)[is_ngram]) for values in counted(order)]
        levels.append(_Level(workspace.keep(pair(contexts, words)[is_ngram]), sums))
        group_nodes = np.cumsum(is_ngram) - 1
    return levels


def _sums(values: Array, starts: Array) -> Array:
    if values.dtype.kind == "f":  # a running total would swallow small expected counts
        return np.add.reduceat(values, starts)
    return np.diff(offsets_of(values).take(np.append(starts, len(values)))).astype(values.dtype)


def _assemble(
    vocabulary: Vocabulary, ranges: list[list[_Level]], dtypes: list[type], workspace: Workspace
) -> tuple[Trie, list[Array]]:
    """The ranges end to end within each order, and their counts. Each range is freed once it is placed."""
    order = len(ranges[0]) if ranges else 1
    # `sizes` and `starts` have a row for each order above the first, and a column for each range.
    sizes = np.array(
        [[len(levels[number].keys) for levels in ranges] for number in range(1, order)], np.int64
    )
    first = 1 + len(vocabulary)
    total = first + int(sizes.sum())
    if total > limits.NGRAMS:
        raise FstlmError(
            f"there are {total:,} n-grams, over the limit of {limits.NGRAMS:,}", remedy="lower --order"
        )
    starts = (first + offsets_of(sizes.reshape(-1))[:-1]).reshape(sizes.shape)
    keys = workspace.zeros(total, np.int64)
    values = [workspace.zeros(total, dtype) for dtype in dtypes]
    keys[ROOT], keys[1:first] = ROOT_KEY, np.arange(len(vocabulary))
    for levels in ranges:
        for array, counts in zip(values, levels[0].counts):
            array[unigram(levels[0].keys)] += counts

    def place(number: int) -> None:
        levels, ranges[number] = ranges[number], []
        for row, level in enumerate(levels[1:]):
            target = slice(starts[row, number], starts[row, number] + len(level.keys))
            first_context = starts[row - 1, number] if row else 0
            np.add(level.keys, first_context << 32, out=keys[target])
            for array, counts in zip(values, level.counts):
                array[target] = counts

    workspace.each(place, range(len(ranges)))
    order_sizes = [int(row.sum()) for row in sizes if row.any()]
    bounds = tuple(accumulate([0, 1, len(vocabulary), *order_sizes]))
    return Trie(vocabulary, keys, bounds), values
