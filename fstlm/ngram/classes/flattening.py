"""The plain backoff model that comes nearest to a class model, built one order at a time.

After each history of words the class model may be in several states. A word's probability is the average
over those, and it is listed if one of them has an arc for it. Long lists would square the number of
n-grams, so each order keeps only the likeliest that a budget allows.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fstlm.base.arrays import Array, group_rows, pair, ranges
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.member_automaton import OUTSIDE
from fstlm.ngram.masses import Masses, power10
from fstlm.ngram.model import Model
from fstlm.ngram.normalization import normalized
from fstlm.ngram.trie import ROOT, ROOT_KEY, Trie, unigram
from fstlm.text.vocabulary import BEGIN, END, UNKNOWN, Vocabulary
from fstlm.wfst.graph import Graph
from fstlm.wfst.matching.forward import find_all
from fstlm.wfst.semiring import LN_10

MOST_NGRAMS = 1_000_000  # of each kind in one order, beyond the class model's own
_INNER_FLOOR = 1e-3  # of the unigrams, for the words inside members
_SPAN = 1024  # above any cost that matters
_LOW = 0xFFFFFFFF  # of a pair: an n-gram's last word, or the n-gram's half of a state


class WithClasses(Protocol):
    """What flattening reads of a ClassModel."""

    @property
    def ngrams(self) -> Model: ...
    @property
    def classes(self) -> Classes: ...
    @property
    def vocabulary(self) -> Vocabulary: ...
    @property
    def spoken_vocabulary(self) -> Vocabulary: ...
    @property
    def token_ids(self) -> Array: ...
    def expand(self, states: Array, words: Array) -> tuple[Array, Array, Array]: ...


def flatten(model: WithClasses, most_ngrams: int = MOST_NGRAMS) -> Model:
    """A normalized word model of the same order, with about `most_ngrams` more n-grams in each at most."""
    return _Flattening(model, most_ngrams + len(model.ngrams.trie)).run()


class _Paths(NamedTuple):
    """Ways to have said an n-gram: its node or key, the class model's state then, and the probability."""

    ngrams: Array
    states: Array
    masses: Array

    def take(self, rows: Array) -> "_Paths":
        return _Paths(*(column[rows] for column in self))


@dataclass(frozen=True)
class _Ranking:
    """Groups of arcs, each sorted by cost."""

    keys: Array
    arcs: Array

    @classmethod
    def of(cls, groups: Array, costs: Array) -> "_Ranking":
        keys = groups * float(_SPAN) + np.clip(costs, 0, _SPAN / 2)
        order = keys.argsort()
        return cls(keys.take(order), order)

    def likeliest(self, groups: Array, masses: Array, budget: int) -> tuple[Array, Array]:
        """The arcs from these groups that carry the most mass, as (row of the input, arc)."""
        bases, log_masses = groups * float(_SPAN), np.log(np.maximum(masses, 1e-100))
        starts = self.keys.searchsorted(bases)

        def sizes(cost: float) -> Array:
            return np.maximum(self.keys.searchsorted(bases + (cost + log_masses)) - starts, 0)

        fitting = _SPAN - 1.0
        if sizes(fitting).sum() > budget:
            fitting = 0
            # A binary search for the highest cost that keeps to the budget.
            for step in 2.0 ** np.arange(6, -3, -1):
                fitting += step * (sizes(fitting + step).sum() <= budget)
        kept = sizes(fitting)
        return np.arange(len(groups)).repeat(kept), self.arcs.take(ranges(starts, kept))


class _Flattening:
    """Words are ids of the class model's vocabulary until `run` ends."""

    def __init__(self, model: WithClasses, budget: int) -> None:
        self.model, self.budget, self.automaton = model, budget, model.classes.automaton
        ngrams, automaton, class_count = model.ngrams, self.automaton, len(model.token_ids)
        self.ngram_sums = Masses.of(ngrams).sums
        self.plain_words = model.vocabulary.ids(ngrams.vocabulary)
        self.member_words = model.vocabulary.ids(automaton.vocabulary).take(automaton.words)
        self.class_of = np.full(len(ngrams.vocabulary), -1)
        self.class_of[model.token_ids], self.class_of[UNKNOWN] = np.arange(class_count), -1
        self.ngram_arcs = _Ranking.of(ngrams.trie.contexts, -LN_10 * ngrams.ngram_log10_probs)
        self.opening_arcs = _Ranking.of(
            np.where(automaton.sources == OUTSIDE, automaton.classes, -1), automaton.costs
        )
        self.inner_arcs = _Ranking.of(automaton.sources, automaton.costs)

    def run(self) -> Model:
        """Grow a trie, an order at a time: its keys, and each node's probability and suffix."""
        size = len(self.model.vocabulary)
        unigrams, paths = self._unigrams()
        keys, probabilities = np.append(ROOT_KEY, np.arange(size)), np.append(1, unigrams)
        suffixes, bounds = np.zeros(size + 1, np.int64), [0, 1, size + 1]
        left = np.zeros(size + 1)  # the mass that each node, as a history, leaves to backoff
        for order in range(2, self.model.ngrams.order + 1):
            # P(w | h) is the mass of the paths through `h w` over that of the paths through h.
            totals = np.maximum(np.bincount(paths.ngrams, paths.masses, len(keys)), 1e-300)
            left += np.bincount(paths.ngrams, paths.masses * self._sums(paths.states), len(keys)) / totals
            paths = self._extended(paths.take((keys.take(paths.ngrams) & _LOW) != END))
            new_keys, groups = np.unique(paths.ngrams, return_inverse=True)
            histories = new_keys >> 32
            shares = np.bincount(groups, paths.masses) / totals.take(histories)
            wanted = pair(suffixes.take(histories), new_keys & _LOW)
            shorter = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            kept = (keys.take(shorter) == wanted) & (shares > 0)
            if order == self.model.ngrams.order:  # a history that says what its suffix says needs no n-grams
                differs = kept & ~np.isclose(shares, probabilities.take(shorter), rtol=1e-4, atol=0)
                kept &= np.bincount(histories, differs).take(histories) > 0
            if not kept.any():
                break
            left = np.append(left - np.bincount(histories, shares * kept, len(keys)), np.zeros(kept.sum()))
            nodes = (np.cumsum(kept) + (len(keys) - 1)).take(groups)
            paths = paths._replace(ngrams=nodes).take(kept.take(groups))
            keys, probabilities = np.append(keys, new_keys[kept]), np.append(probabilities, shares[kept])
            suffixes, bounds = np.append(suffixes, shorter[kept]), [*bounds, len(keys)]
        return self._without_tokens(Trie(self.model.vocabulary, keys, tuple(bounds)), probabilities, left)

    def _without_tokens(self, trie: Trie, probabilities: Array, left: Array) -> Model:
        spoken = self.model.spoken_vocabulary
        is_token = spoken.ids(self.model.vocabulary, missing=-1) < 0
        trie, (probabilities, left) = trie.subset(~trie.containing(is_token), probabilities, left)
        keys = np.append(ROOT_KEY, pair(trie.contexts, spoken.ids(trie.vocabulary).take(trie.words))[1:])
        log10_probs = np.log10(np.maximum(probabilities, 1e-200))
        return normalized(
            Trie(spoken, keys, trie.bounds), log10_probs, left[: trie.history_count].clip(min=0)
        )

    def _sums(self, states: Array) -> Array:
        """What all words add up to in each state. Its gap from 1 may exceed a sharp model's backoff mass."""
        return np.where(states >> 32 == OUTSIDE, self.ngram_sums.take(states & _LOW), 1)

    def _unigrams(self) -> tuple[Array, _Paths]:
        """The probabilities at the empty history, and the paths to each word from anywhere at all."""
        model, automaton, size = self.model, self.automaton, len(self.model.vocabulary)
        words = np.arange(END, size)
        rows, log10_probs, states = model.expand(np.full(len(words), ROOT), words)
        outer = _Paths(unigram(words.take(rows)), states, power10(log10_probs))
        entry_log10_probs, after = model.ngrams.step(np.full(len(model.token_ids), ROOT), model.token_ids)
        entries = power10(entry_log10_probs) * (model.token_ids != UNKNOWN)
        # A word inside a member is reached as often as its class is entered and its state then visited.
        inward, arcs = automaton.targets != OUTSIDE, np.flatnonzero(automaton.sources != OUTSIDE)
        at_start = np.append(0, np.full(automaton.sources.max(initial=0), np.inf))
        graph = Graph(len(at_start), automaton.sources[inward], automaton.targets[inward])
        visit_costs = np.asarray(graph.reverse.path_costs(automaton.costs[inward], at_start))
        classes, costs = (
            automaton.classes[arcs],
            visit_costs.take(automaton.sources[arcs]) + automaton.costs[arcs],
        )
        inner = _Paths(
            unigram(self.member_words[arcs]),
            pair(automaton.targets[arcs], after.take(classes)),
            entries.take(classes) * np.exp(-costs),
        )
        unigrams, inside = (np.bincount(part.ngrams - 1, part.masses, size) for part in (outer, inner))
        opening = _Paths(unigram(np.array([BEGIN])), np.array([model.ngrams.start]), unigrams[[END]])
        return unigrams + _INNER_FLOOR * inside, _joined(opening, outer, inner)

    def _extended(self, paths: _Paths) -> _Paths:
        """From paths by node to paths that are one word longer, by key."""
        firsts, groups = group_rows(paths.ngrams, paths.states >> 32, paths.states & _LOW)
        paths = paths.take(firsts)._replace(masses=np.bincount(groups, paths.masses))
        is_outside = paths.states >> 32 == OUTSIDE
        outside, inside = paths.take(is_outside), paths.take(~is_outside)

        rows, arcs = self.inner_arcs.likeliest(inside.states >> 32, inside.masses, self.budget)
        inside = inside.take(rows)
        inner = _Paths(
            pair(inside.ngrams, self.member_words.take(arcs)),
            pair(self.automaton.targets.take(arcs), inside.states & _LOW),
            inside.masses * np.exp(-self.automaton.costs.take(arcs)),
        )
        keys = np.unique(np.concatenate([inner.ngrams, self._listed_after(outside)]))
        listed, ways = find_all(outside.ngrams, keys >> 32)
        keys, outside = keys.take(listed), outside.take(ways)
        rows, log10_probs, states = self.model.expand(outside.states, keys & _LOW)
        return _joined(
            inner, _Paths(keys.take(rows), states, outside.masses.take(rows) * power10(log10_probs))
        )

    def _listed_after(self, paths: _Paths) -> Array:
        """Keys for the words that the n-gram lists in these states, a class standing for its first words."""
        ngrams, paths = self.model.ngrams, paths.take(paths.states != ROOT)
        rows, nodes = self.ngram_arcs.likeliest(paths.states, paths.masses, self.budget)
        histories, labels = paths.ngrams.take(rows), ngrams.trie.words[nodes]
        calls = self.class_of.take(labels) >= 0
        masses = paths.masses.take(rows[calls]) * power10(ngrams.ngram_log10_probs.take(nodes[calls]))
        called, arcs = self.opening_arcs.likeliest(self.class_of.take(labels[calls]), masses, self.budget)
        plain = pair(histories[~calls], self.plain_words.take(labels[~calls]))
        return np.concatenate([plain, pair(histories[calls].take(called), self.member_words.take(arcs))])


def _joined(*parts: _Paths) -> _Paths:
    return _Paths(*map(np.concatenate, zip(*parts)))
