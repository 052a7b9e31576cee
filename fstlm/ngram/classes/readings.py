"""Every way to read some sentences as words and class members, and their probabilities under an n-gram."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, changes, offsets_of, pair, ranges, sorted_distinct
from fstlm.ngram.classes.member_automaton import Matches, MemberAutomaton
from fstlm.ngram.model import Model
from fstlm.ngram.trie import ROOT
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END
from fstlm.wfst.semiring import LN_10

PLAIN_WORD = -1  # in place of a class
_DEAD_END = 2**31 - 1  # in place of an n-gram state: after a sentence's end, or inside a member
_START = -1  # in place of a state of the trellis: the start of any sentence


class Trellis(NamedTuple):
    """Readings composed with an n-gram. A state is a position and the n-gram's state there.

    Arcs are grouped by target. States are numbered by depth, the number of tokens of their sentence that lie
    before them, so that all sentences advance together, a slice at a time.
    """

    sources: Array  # by arc: a state, or _START
    log_probs: Array  # by arc, natural
    edges: Array  # by arc: the edge of the readings that it follows
    arc_offsets: Array  # where each state's arriving arcs start
    depth_offsets: Array  # where each depth's states start
    by_position: Array  # the states in order of position
    token_offsets: Array  # where the states after each token start in `by_position`

    def forward(self, add: np.ufunc) -> Array:
        """The log probability of reaching each state, and last of _START. `add` joins the paths that meet."""
        forward = np.zeros(len(self.arc_offsets))
        for first, stop in pairwise(self.depth_offsets.tolist()):
            arcs = slice(self.arc_offsets[first], self.arc_offsets[stop])
            arriving = forward.take(self.sources[arcs]) + self.log_probs[arcs]
            forward[first:stop] = add.reduceat(arriving, self.arc_offsets[first:stop] - arcs.start)
        return forward


@dataclass(frozen=True, eq=False)
class Readings:
    """A lattice over the positions of a corpus. It depends on the classes, but on no n-gram.

    To be scored, each edge gets a label in an n-gram's vocabulary, and a finite cost on top of that label's.
    """

    corpus: Corpus
    member_words: Array  # each token's id among the words of the members
    edges: Matches  # sorted by start; the first of each position is its plain word

    @classmethod
    def of(cls, automaton: MemberAutomaton, corpus: Corpus, divisible: bool = False) -> "Readings":
        words, positions = corpus.in_vocabulary(automaton.vocabulary).tokens, np.arange(len(corpus.tokens))
        plain = Matches(
            positions, positions + 1, np.full(len(words), PLAIN_WORD), np.zeros(len(words)), words != END
        )
        edges = Matches.concatenate([plain, automaton.matches(words, divisible)])
        return cls(corpus, words, edges.take(edges.starts.argsort(kind="stable")))

    def log10_probs(self, ngrams: Model, labels: Array, costs: Array) -> Array:
        """Of each token: the probability of all readings that reach it, over that of the token before."""
        if not len(labels):
            return np.zeros(0)
        trellis = self._trellis(ngrams, labels, costs)
        forward = trellis.forward(np.logaddexp)
        prefixes = np.logaddexp.reduceat(forward.take(trellis.by_position), trellis.token_offsets)
        prefixes[1:] -= prefixes[:-1] * (self._depths[1:] > 0)
        return np.divide(prefixes, LN_10)

    def best_members(self, ngrams: Model, labels: Array, costs: Array) -> Matches:
        """The members in each sentence's likeliest reading, by Viterbi's algorithm."""
        if not len(labels):
            return self.edges
        trellis = self._trellis(ngrams, labels, costs)
        forward = trellis.forward(np.maximum)
        arriving = forward.take(trellis.sources) + trellis.log_probs
        best_arcs = np.flatnonzero(arriving == forward[:-1].repeat(np.diff(trellis.arc_offsets)))
        best_arcs = best_arcs.take(best_arcs.searchsorted(trellis.arc_offsets[:-1]))
        # All of a sentence's readings meet in one state after its END.
        states = trellis.by_position.take(trellis.token_offsets.take(self.corpus.offsets[1:] - 1))
        taken = []
        while len(states):
            arcs = best_arcs.take(states)
            taken.append(trellis.edges.take(arcs))
            states = trellis.sources.take(arcs)
            states = states[states != _START]
        edges = np.sort(np.concatenate(taken))
        return self.edges.take(edges[self.edges.classes.take(edges) != PLAIN_WORD])

    @cached_property
    def _depths(self) -> Array:
        """How many tokens of its sentence lie before each."""
        corpus = self.corpus
        return np.arange(len(corpus.tokens)) - corpus.offsets[:-1].repeat(corpus.lengths + 1)

    @cached_property
    def _fans(self) -> tuple[Array, Array]:
        """Each position's first edge, and its number of edges."""
        sizes = np.bincount(self.edges.starts)
        return offsets_of(sizes), sizes

    def _trellis(self, ngrams: Model, labels: Array, costs: Array) -> Trellis:
        source_keys, edges, log_probs, target_keys = self._arcs(ngrams, labels)
        by_target = target_keys.argsort(kind="stable")
        first_arcs = np.flatnonzero(changes(target_keys.take(by_target)))
        keys = target_keys.take(by_target.take(first_arcs))  # of the states, in order of position
        last_tokens = (keys >> 32) - 1
        depths = self._depths.take(last_tokens)

        by_depth = depths.argsort(kind="stable")
        numbers = np.empty(len(keys), np.int64)
        numbers[by_depth] = np.arange(len(keys))
        arc_counts = np.diff(first_arcs, append=len(by_target)).take(by_depth)
        arcs = by_target.take(ranges(first_arcs.take(by_depth), arc_counts))

        sources = numbers.take(keys.searchsorted(source_keys), mode="clip")
        sources[self._depths.take(source_keys >> 32) == 0] = _START
        return Trellis(
            sources.take(arcs),
            (log_probs - costs.take(edges)).take(arcs),
            edges.take(arcs),
            offsets_of(arc_counts),
            offsets_of(np.bincount(depths)),
            numbers,
            np.flatnonzero(changes(last_tokens)),
        )

    def _arcs(self, ngrams: Model, labels: Array) -> tuple[Array, Array, Array, Array]:
        """Sources, edges, the n-gram's log probabilities, and targets. A state is `pair(position, state)`.

        A state depends on the last order - 1 edges alone. So from the empty history at all positions at
        once, that many steps find the states that really occur, and one more gives their arcs.
        """
        offsets, sizes = self._fans
        is_first = self._depths == 0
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
                states = sorted_distinct(np.concatenate([openings, targets[goes_on]]))
        return sources, edges, log10_probs * LN_10, targets
