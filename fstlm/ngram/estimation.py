"""From counts to a normalized model, one order and one block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError
from fstlm.base.workspace import Workspace, release
from fstlm.ngram.counts import Counts
from fstlm.ngram.model import CLOSED, NEVER, Model
from fstlm.ngram.smoothers import HIGHEST_COUNT, SETTINGS, Smoother, smoother_named
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text.vocabulary import BEGIN, UNKNOWN


def estimate(
    counts: Counts,
    smoothing: str = "kneser-ney",
    min_counts: Sequence[float] = (),
    closed: bool = False,
    workspace: Workspace | None = None,
) -> Model:
    """A model in which every history sums to 1.

    `min_counts` has a cutoff for order 2 and up; the last holds for the orders after it. The n-grams below
    it still shape the discounts, and their mass goes to backoff. A `closed` model has no `<unk>`.
    """
    if list(min_counts) != sorted(min_counts):
        raise FstlmError("a cutoff is lower than the one before it", remedy="give cutoffs that never fall")
    if closed and counts.values(unigram(UNKNOWN)):
        keep = ~counts.trie.containing(np.arange(len(counts.vocabulary)) == UNKNOWN)
        keep[unigram(UNKNOWN)] = True
        counts = counts.subset(keep)
    with progress.task("smoothing", len(counts.trie)) as advance:
        estimation = _Estimation(counts, smoother_named(smoothing), min_counts, closed, workspace)
        for order in range(1, counts.order + 1):
            estimation.estimate_order(order)
            advance(counts.trie.sizes[order - 1])
        return estimation.finish()


@dataclass(frozen=True)
class _Evidence:
    """What one order is estimated from: counts, or for Kneser-Ney's lower orders, continuation counts."""

    whole: Array | None
    expected: Array | None


class _Estimation:
    def __init__(
        self,
        counts: Counts,
        smoother: Smoother,
        min_counts: Sequence[float],
        closed: bool,
        workspace: Workspace | None,
    ) -> None:
        self.counts, self.trie, self.smoother = counts, counts.trie, smoother
        self.workspace = workspace or Workspace()
        self.suffixes = self.trie.link_suffixes(workspace) if workspace else self.trie.suffixes
        self.unpredicted = [BEGIN, UNKNOWN] if closed else [BEGIN]
        self.min_counts = [0, 0, *min_counts, *list(min_counts[-1:] or [0]) * self.trie.order]
        self.keep = self.workspace.zeros(len(self.trie), bool) if max(self.min_counts) > 1 else None
        # Plain probabilities until `finish`, since the next order needs them.
        self.probabilities = self.workspace.zeros(len(self.trie), np.float32)
        self.probabilities[ROOT] = 1 / (len(self.trie.vocabulary) - len(self.unpredicted))
        self.log10_backoffs = self.workspace.zeros(self.trie.history_count, np.float32)

    def estimate_order(self, order: int) -> None:
        level = self.trie.level(order)
        if self.smoother.counts_continuations and order < self.trie.order:
            evidence = self._continuations(order)
        else:
            parts = (self.counts.whole, self.counts.expected)
            evidence = _Evidence(*(None if part is None else part[level] for part in parts))
        discounts = None
        if self.smoother.discounts:
            discounts = np.array(self.smoother.discounts(self._counts_of_counts(evidence, order)), np.float64)
        self.workspace.each(
            partial(self._estimate_block, order, evidence, discounts), self.trie.blocks(order)
        )

    def finish(self) -> Model:
        values = self.probabilities

        def take_logarithms(block: slice) -> None:
            np.log10(np.clip(values[block], 1e-37, 1), out=values[block])

        for order in range(1, self.trie.order + 1):
            self.workspace.each(take_logarithms, self.trie.blocks(order))
        values[unigram(np.array(self.unpredicted))] = CLOSED
        values[ROOT], values[unigram(BEGIN)] = 0, NEVER
        self.log10_backoffs[ROOT] = 0
        if self.keep is None:
            trie = Trie(self.trie.vocabulary, self.trie.keys, self.trie.bounds, None, self.suffixes)
            return Model(trie, values, self.log10_backoffs)
        self.keep[ROOT] = True
        trie, (values, backoffs) = self.trie.subset(
            self.keep, values, self.log10_backoffs, workspace=self.workspace
        )
        return Model(trie, values, backoffs[: trie.history_count])

    def _seen(self, block: slice) -> Array:
        """The chance that each n-gram occurs at all."""
        whole, expected = self.counts.whole, self.counts.expected
        surely = False if whole is None else whole[block] > 0
        return np.maximum(surely, 0.0 if expected is None else -np.expm1(-expected[block]))

    def _continuations(self, order: int) -> _Evidence:
        """How many kinds of word come before each n-gram. One that starts a sentence keeps its count."""
        level, whole, expected = self.trie.level(order), self.counts.whole, self.counts.expected
        size = level.stop - level.start
        sure = None if whole is None else self.workspace.zeros(size, whole.dtype)
        # Whatever is not known to follow a word, because it opens a sentence or was left out, counts in full.
        likely = None if expected is None else self.workspace.copy(expected[level])
        for block in self.trie.blocks(order + 1):
            shorter = np.subtract(self.suffixes[block], level.start, dtype=np.int64)
            if sure is not None and whole is not None:
                np.add.at(sure, shorter, np.sign(whole[block]))
            if likely is not None and expected is not None:
                unsure = True if whole is None else whole[block] == 0
                np.add.at(likely, shorter, self._seen(block) * unsure - expected[block])
            release()
        if sure is not None and whole is not None:
            after_begin = int(unigram(BEGIN)) + 1
            for _ in range(order - 1):
                after_begin = int(np.searchsorted(self.trie.keys, after_begin << 32))
            sure[: after_begin - level.start] = whole[level.start : after_begin]
        return _Evidence(sure, None if likely is None else np.maximum(likely, 0, out=likely))

    def _counts_of_counts(self, evidence: _Evidence, order: int) -> Array:
        size, first, whole = HIGHEST_COUNT + 2, self.trie.bounds[order], evidence.whole
        if whole is None:
            return np.zeros(size)

        def histogram(block: slice) -> Array:
            counts = whole[block.start - first + (order == 1) : block.stop - first]  # without <s>
            return np.bincount(np.minimum(counts, size - 1), minlength=size)

        return np.sum(self.workspace.each(histogram, self.trie.blocks(order)), axis=0)

    def _estimate_block(self, order: int, evidence: _Evidence, discounts: Array | None, block: slice) -> None:
        contexts = self.trie.keys[block] >> 32
        histories = slice(int(contexts[0]), int(contexts[-1]) + 1)
        contexts -= histories.start
        within = slice(block.start - self.trie.bounds[order], block.stop - self.trie.bounds[order])
        kept, claimed = self._shares(evidence, discounts, block, within)
        if order == 1:
            kept[self.unpredicted] = claimed[self.unpredicted] = 0
        if self.keep is not None:
            cutoff = self.min_counts[order]
            self.keep[block] = stays = self.counts.values(block) >= (cutoff if cutoff > 1 else 0)
            kept *= stays

        totals, spent = np.bincount(contexts, claimed), np.bincount(contexts, kept)
        if self.counts.expected is not None and order > 1:
            left_out = self.counts.expected[histories] - np.bincount(contexts, self.counts.expected[block])
            totals += np.maximum(left_out, 0) * (totals > 0)
        # Where nothing was discounted, the history is taken to have been seen once more.
        totals += spent >= totals
        backoffs = 1 - spent / totals
        kept /= totals.take(contexts)
        lower = self.probabilities.take(self.suffixes[block])
        shared = backoffs.take(contexts) * lower
        if not self.smoother.interpolates and order > 1:
            has_own = kept > 0
            unseen = 1 - np.bincount(contexts, lower * has_own)
            # A history that leaves next to nothing unseen has nowhere to back off to, so it interpolates.
            backs_off = unseen > 1e-3
            shared *= ~(backs_off.take(contexts) & has_own)
            boost = 1 / np.where(backs_off, unseen, 1)
            shared *= boost.take(contexts)
            backoffs *= boost
        self.probabilities[block] = kept + shared
        np.log10(backoffs.astype(np.float32), out=self.log10_backoffs[histories])

    def _shares(
        self, evidence: _Evidence, discounts: Array | None, block: slice, within: slice
    ) -> tuple[Array, Array]:
        """What each n-gram keeps for itself, and what it adds to its history's total."""
        whole = None if evidence.whole is None else evidence.whole[within]
        mass = np.zeros(block.stop - block.start) if whole is None else whole.astype(np.float64)
        if evidence.expected is not None:
            mass += evidence.expected[within]
        if discounts is None:
            return mass, mass + self._seen(block)
        taken = 0.0 if whole is None else discounts.take(whole, mode="clip")
        if evidence.expected is not None:
            unsure = True if whole is None else whole == 0
            taken = taken + unsure * SETTINGS.expected_discount * np.minimum(self._seen(block), mass)
        return mass - taken, mass
