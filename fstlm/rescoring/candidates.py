"""The sentences that rescoring chooses from: the lists' own, and the best paths of list ∘ confusions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges, sort_order
from fstlm.rescoring.confusions import Confusions
from fstlm.rescoring.lists import Groups, Lists, distinct_sentences, heaviest
from fstlm.text.corpus import Corpus

MOST_EDITS = 3  # in one hypothesis
MOST_NEW = 80  # sentences for one list

_EDITS_PER_HYPOTHESIS = 30
_BEAM = 60  # paths of one list that have the same number of edits
_LEAST_SHARE = 1e-4  # of a list's weight, for one path
_FLOOR = 1e-7
_NONE = -1


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each list's hypotheses in their order, and then its new sentences."""

    lists: Lists
    groups: Groups
    sentences: Corpus
    sources: Array  # the hypothesis that each one is, or that it most likely came from
    log_shares: Array  # of the list's weight, summed over the paths that give the sentence

    @classmethod
    def of(cls, lists: Lists, confusions: Confusions | None = None) -> "Candidates":
        if confusions is not None:
            return _rewritten(lists, confusions)
        rows = np.arange(len(lists.scores))
        return cls(lists, lists.groups, lists.sentences, rows, np.log(lists.posteriors))

    @cached_property
    def is_new(self) -> Array:
        return self.groups.places >= self.lists.groups.sizes.take(self.groups.owners)


def _rewritten(lists: Lists, confusions: Confusions) -> Candidates:
    edits = _Edits(lists, confusions)
    hyps, paths, shares = edits.best_paths()
    sentences, owners = edits.applied(hyps, paths), lists.groups.owners.take(hyps)
    examples, texts = distinct_sentences(sentences, owners)
    totals = np.bincount(texts, shares)
    own = np.arange(len(lists.scores))  # the first paths have no edit
    is_new = np.ones(len(examples), bool)
    is_new[texts[: len(own)]] = False
    new = heaviest(texts, shares, 1)[is_new]
    new = new.take(heaviest(owners.take(new), totals[is_new], MOST_NEW))
    rows = np.concatenate([own, new])
    rows = rows.take(sort_order(owners.take(rows)))
    log_shares = np.log(totals.take(texts.take(rows)) + _FLOOR)
    groups = Groups(np.bincount(owners.take(rows)))
    return Candidates(lists, groups, sentences.take(rows), hyps.take(rows), log_shares)


class _Edits:
    """The likeliest edits of each hypothesis, best first. A path is a row of edits, padded with _NONE."""

    def __init__(self, lists: Lists, confusions: Confusions) -> None:
        self.lists, self.phrases = lists, confusions.phrases
        found = confusions.edits(lists)
        kept = heaviest(found[0], found[-1], _EDITS_PER_HYPOTHESIS)
        hyps, self.starts, lengths, self.said, self.odds = (column.take(kept) for column in found)
        self.stops = self.starts + lengths
        self.offsets = offsets_of(np.bincount(hyps, minlength=len(lists.scores)))

    def best_paths(self) -> tuple[Array, Array, Array]:
        """As (hypothesis, edits, share of the list). The paths of a hypothesis share its posterior."""
        posteriors, owners = self.lists.posteriors, self.lists.groups.owners
        hyps, odds, masses = np.arange(len(owners)), np.ones(len(owners)), np.ones(len(owners))
        paths, firsts = np.full((len(hyps), MOST_EDITS), _NONE), self.offsets[:-1]
        found = [(hyps, paths, odds)]
        for depth in range(MOST_EDITS):
            # A path only takes on weaker edits than it has, so each set of edits is met once.
            counts = self.offsets.take(hyps + 1) - firsts
            rows, edits = np.arange(len(hyps)).repeat(counts), ranges(firsts, counts)
            for earlier in paths.T[:depth]:
                apart = self.starts.take(edits) > self.stops.take(earlier).take(rows)
                apart |= self.stops.take(edits) < self.starts.take(earlier).take(rows)
                rows, edits = rows[apart], edits[apart]
            hyps, odds = hyps.take(rows), odds.take(rows) * self.odds.take(edits)
            masses += np.bincount(hyps, odds, len(masses))
            shares = odds * (posteriors / masses).take(hyps)
            kept = np.flatnonzero(shares >= _LEAST_SHARE)
            kept = kept.take(heaviest(owners.take(hyps.take(kept)), shares.take(kept), _BEAM))
            hyps, odds, paths = hyps.take(kept), odds.take(kept), paths.take(rows.take(kept), axis=0)
            paths[:, depth] = edits.take(kept)
            firsts = paths[:, depth] + 1
            found.append((hyps, paths, odds))
        hyps, paths, odds = map(np.concatenate, zip(*found))
        return hyps, paths, odds * (posteriors / masses).take(hyps)

    def applied(self, hyps: Array, paths: Array) -> Corpus:
        """Each path's sentence: stretches of its hypothesis, with a phrase after all but the last."""
        heard = self.lists.sentences
        said = self.phrases.in_vocabulary(heard.vocabulary)
        rows, edits = np.nonzero(paths != _NONE)[0], paths[paths != _NONE]
        edits = edits.take(sort_order(rows, self.starts.take(edits)))
        bounds = offsets_of(2 * np.bincount(rows, minlength=len(hyps)) + 1)
        slots = 2 * np.arange(len(rows)) + rows + 1
        starts, stops = np.empty((2, bounds[-1]), np.int64)
        starts[bounds[:-1]], stops[bounds[1:] - 1] = heard.offsets.take(hyps), heard.offsets.take(hyps + 1)
        stops[slots - 1], starts[slots + 1] = self.starts.take(edits), self.stops.take(edits)
        starts[slots] = len(heard.tokens) + self.phrases.offsets.take(self.said.take(edits))
        stops[slots] = len(heard.tokens) + self.phrases.offsets.take(self.said.take(edits) + 1) - 1
        tokens = np.concatenate([heard.tokens, said.tokens]).take(ranges(starts, stops - starts))
        return Corpus(heard.vocabulary, tokens)
