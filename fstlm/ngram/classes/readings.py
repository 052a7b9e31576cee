"""Every way to read some sentences as words and class members, and the sum over those under an n-gram."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from fstlm.base.arrays import Array, changes, offsets_of, pair, ranges
from fstlm.ngram.classes.lexicon import Lexicon, Matches, ids_in
from fstlm.ngram.model import Model
from fstlm.ngram.trie import ROOT
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END
from fstlm.wfst.composition import LN_10

PLAIN_WORD = -1  # in place of a class
_DEAD_END = 2**31 - 1  # in place of a state: after a sentence's end, or inside a member


@dataclass(frozen=True, eq=False)
class Readings:
    """A lattice over the positions of a corpus. It depends on the classes, but on no n-gram."""

    corpus: Corpus
    member_words: Array  # each token's id among the words of the members
    edges: Matches  # sorted by start; the first of each position is its plain word

    @classmethod
    def of(cls, lexicon: Lexicon, corpus: Corpus, divisible: bool = False) -> "Readings":
        words, positions = ids_in(lexicon.vocabulary, corpus), np.arange(len(corpus.tokens))
        plain = positions, positions + 1, np.full(len(words), PLAIN_WORD), np.zeros(len(words)), words != END
        edges = Matches(*map(np.concatenate, zip(plain, lexicon.matches(words, divisible))))
        return cls(corpus, words, edges.take(edges.starts.argsort(kind="stable")))

    @cached_property
    def _fans(self) -> tuple[Array, Array]:
        """Each position's first edge, and its number of edges."""
        sizes = np.bincount(self.edges.starts)
        return offsets_of(sizes), sizes

    def log10_probs(self, ngrams: Model, labels: Array, costs: Array) -> Array:
        """Of each token: the probability of all readings that reach it, over that of the token before.

        Each edge has a label in the n-gram's vocabulary and a finite cost. Only the sum goes word by word.
        """
        if not len(labels):
            return np.zeros(0)
        corpus = self.corpus
        firsts = corpus.offsets[:-1]
        depths = np.arange(len(corpus.tokens)) - firsts.repeat(corpus.lengths + 1)
        sources, log_probs, targets = self._arcs(ngrams, labels, costs, depths == 0)

        # Number the states by how deep in its sentence each lies, so that a depth is one slice.
        order = targets.argsort(kind="stable")
        opens = changes(targets.take(order))
        states = targets.take(order[opens])
        tokens = (states >> 32) - 1
        by_depth = depths.take(tokens).argsort(kind="stable")
        numbers = np.empty(len(states) + 1, np.int64)
        numbers[by_depth], numbers[-1] = np.arange(len(states)), len(states)
        edges = np.append(opens.nonzero()[0], len(order))
        sizes = (edges[1:] - edges[:-1]).take(by_depth)
        order, offsets = order.take(ranges(edges.take(by_depth), sizes)), offsets_of(sizes)
        sources = np.where(depths.take(sources >> 32) == 0, -1, states.searchsorted(sources))
        sources, log_probs = numbers.take(sources.take(order)), log_probs.take(order)

        forward = np.zeros(len(states) + 1)  # the last is the start of every sentence
        for first, stop in pairwise(offsets_of(np.bincount(depths.take(tokens))).tolist()):
            arcs = slice(offsets[first], offsets[stop])
            arriving = forward.take(sources[arcs]) + log_probs[arcs]
            forward[first:stop] = np.logaddexp.reduceat(arriving, offsets[first:stop] - arcs.start)
        prefixes = np.logaddexp.reduceat(forward.take(numbers[:-1]), changes(tokens).nonzero()[0])
        prefixes[1:] -= prefixes[:-1] * (depths[1:] > 0)
        return prefixes / LN_10

    def _arcs(
        self, ngrams: Model, labels: Array, costs: Array, is_first: Array
    ) -> tuple[Array, Array, Array]:
        """Sources, log probabilities and targets, where a state is `pair(position, n-gram state)`.

        A state depends on the last order - 1 edges alone. So from the empty history at all positions at
        once, that many steps find the states that really occur, and one more gives their arcs.
        """
        offsets, sizes = self._fans
        states = pair(np.arange(len(is_first)), np.where(is_first, ngrams.start, ROOT))
        openings = states[is_first]
        for steps_left in reversed(range(ngrams.order)):
            positions = states >> 32
            fans = sizes.take(positions)
            sources, edges = states.repeat(fans), ranges(offsets.take(positions), fans)
            log10_probs, after = ngrams.step(sources & 0xFFFFFFFF, labels.take(edges))
            goes_on = self.edges.is_whole.take(edges)
            targets = pair(self.edges.stops.take(edges), np.where(goes_on, after, _DEAD_END))
            if steps_left:
                states = np.concatenate([openings, targets[goes_on]])
                states.sort()
                states = states[changes(states)]
        return sources, log10_probs * LN_10 - costs.take(edges), targets
