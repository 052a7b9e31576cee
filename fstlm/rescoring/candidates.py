"""The sentences that rescoring chooses from: the lists' own, and the best paths of list ∘ confusions.

The composition is not built. A path through it is a hypothesis with a set of edits, and a beam search adds
one edit at a time to the paths of all lists at once. `transducer.py` writes the same rules for OpenFst.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges, sort_order
from fstlm.rescoring.confusions import Confusions, Rewrites
from fstlm.rescoring.lists import Groups, Lists, distinct_sentences, heaviest
from fstlm.text.corpus import Corpus

_NO_EDIT = -1


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each list's hypotheses in their order, and then its new sentences. Arrays have a row for each."""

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


class _Paths(NamedTuple):
    hyps: Array  # (paths,)
    edits: Array  # (paths, most edits) rows of the Rewrites, padded with _NO_EDIT
    odds: Array  # (paths,) the product of the edits' odds

    def take(self, rows: Array) -> "_Paths":
        return _Paths(self.hyps.take(rows), self.edits.take(rows, axis=0), self.odds.take(rows))


def _rewritten(lists: Lists, confusions: Confusions) -> Candidates:
    search = _Search(lists, confusions)
    paths, shares = search.best_paths()
    sentences, owners = search.sentences_of(paths), lists.groups.owners.take(paths.hyps)
    _, texts = distinct_sentences(sentences, owners)  # paths of a list that give one sentence share a text
    totals = np.bincount(texts, shares)

    own = np.arange(len(lists.scores))  # the first paths are the hypotheses, with no edit
    is_new = np.ones(len(totals), bool)
    is_new[texts.take(own)] = False
    new = heaviest(texts, shares, 1)[is_new]  # the best path of each new text
    new = new.take(heaviest(owners.take(new), totals[is_new], confusions.settings.most_new))

    rows = np.concatenate([own, new])
    rows = rows.take(sort_order(owners.take(rows)))
    log_shares = np.log(totals.take(texts.take(rows)) + confusions.settings.share_floor)
    groups = Groups(np.bincount(owners.take(rows)))
    return Candidates(lists, groups, sentences.take(rows), paths.hyps.take(rows), log_shares)


class _Search:
    def __init__(self, lists: Lists, confusions: Confusions) -> None:
        self.lists, self.phrases, self.settings = lists, confusions.phrases, confusions.settings
        found = confusions.rewrites(lists)
        kept = heaviest(found.hyps, found.odds, self.settings.edits_per_hypothesis)
        self.edits = Rewrites(*(column.take(kept) for column in found))  # by hypothesis, likeliest first
        self.offsets = offsets_of(np.bincount(self.edits.hyps, minlength=len(lists.scores)))

    def best_paths(self) -> tuple[_Paths, Array]:
        """The paths, fewest edits first, and the share of its list's weight that each one has.

        share = posterior of the hypothesis * odds of the path / summed odds of the hypothesis's paths
        """
        settings, posteriors, owners = self.settings, self.lists.posteriors, self.lists.groups.owners
        count = len(owners)
        paths = _Paths(np.arange(count), np.full((count, settings.most_edits), _NO_EDIT), np.ones(count))
        found, summed_odds = [paths], np.ones(count)
        for depth in range(settings.most_edits):
            parents, edits = self._next_edits(paths, depth)
            hyps, odds = paths.hyps.take(parents), paths.odds.take(parents) * self.edits.odds.take(edits)
            summed_odds += np.bincount(hyps, odds, count)
            shares = odds * (posteriors / summed_odds).take(hyps)
            kept = np.flatnonzero(shares >= settings.least_share)
            kept = kept.take(heaviest(owners.take(hyps.take(kept)), shares.take(kept), settings.beam))
            paths = paths.take(parents.take(kept))
            paths.edits[:, depth], paths.odds[:] = edits.take(kept), odds.take(kept)
            found.append(paths)
        paths = _Paths(*map(np.concatenate, zip(*found)))
        return paths, paths.odds * (posteriors / summed_odds).take(paths.hyps)

    def _next_edits(self, paths: _Paths, depth: int) -> tuple[Array, Array]:
        """As (path, edit), each edit that can join the `depth` of a path, with a word between any two."""
        # A path only takes on weaker edits than it has, so each set of edits is met once.
        firsts = paths.edits[:, depth - 1] + 1 if depth else self.offsets[:-1]
        counts = self.offsets.take(paths.hyps + 1) - firsts
        parents, edits = np.arange(len(counts)).repeat(counts), ranges(firsts, counts)
        starts, stops = self.edits.starts, self.edits.stops
        for earlier in paths.edits.T[:depth]:
            apart = starts.take(edits) > stops.take(earlier).take(parents)
            apart |= stops.take(edits) < starts.take(earlier).take(parents)
            parents, edits = parents[apart], edits[apart]
        return parents, edits

    def sentences_of(self, paths: _Paths) -> Corpus:
        """A path with k edits is 2k + 1 pieces: stretches of its hypothesis, with phrases between them."""
        heard = self.lists.sentences
        tokens = np.concatenate([heard.tokens, self.phrases.in_vocabulary(heard.vocabulary).tokens])
        phrase_offsets = len(heard.tokens) + self.phrases.offsets

        rows, edits = np.nonzero(paths.edits != _NO_EDIT)[0], paths.edits[paths.edits != _NO_EDIT]
        edits = edits.take(sort_order(rows, self.edits.starts.take(edits)))  # left to right in each path
        piece_offsets = offsets_of(2 * np.bincount(rows, minlength=len(paths.hyps)) + 1)
        phrase_pieces = 2 * np.arange(len(rows)) + rows + 1

        starts, stops = np.empty((2, piece_offsets[-1]), np.int64)  # of each piece, in `tokens`
        starts[piece_offsets[:-1]] = heard.offsets.take(paths.hyps)
        stops[piece_offsets[1:] - 1] = heard.offsets.take(paths.hyps + 1)
        stops[phrase_pieces - 1] = self.edits.starts.take(edits)
        starts[phrase_pieces + 1] = self.edits.stops.take(edits)
        starts[phrase_pieces] = phrase_offsets.take(self.edits.said.take(edits))
        stops[phrase_pieces] = phrase_offsets.take(self.edits.said.take(edits) + 1) - 1  # without its END
        return Corpus(heard.vocabulary, tokens.take(ranges(starts, stops - starts)))
