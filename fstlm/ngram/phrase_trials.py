"""Held-out perplexity under many sets of phrases, with no class built for any of them."""

from collections.abc import Sequence

import numpy as np

from fstlm.base.arrays import Array, ranges
from fstlm.ngram.classes.class_model import ClassModel
from fstlm.ngram.classes.member_automaton import Matches
from fstlm.ngram.classes.readings import PLAIN_WORD, Readings
from fstlm.ngram.model import Model
from fstlm.ngram.phrases import Join, token_of
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN


class HeldOut:
    """Sentences with every reading as words and classes. A phrase's edges are its two parts' edges, chained.

    In all the edges here, `classes` holds labels of the n-gram, and `costs` what is paid on top of it.
    """

    def __init__(self, model: ClassModel, corpus: Corpus) -> None:
        """`model` has no phrases. Every later n-gram must have its tokens, and those of the phrases."""
        rows, numbers = corpus.distinct()
        corpus = corpus.take(rows).in_vocabulary(model.vocabulary)
        self._weights = np.bincount(numbers).repeat(corpus.lengths + 1) * (corpus.tokens != UNKNOWN)
        self._readings = model.classes.read(corpus)
        labels, costs = model.labels_and_costs(self._readings)
        self._edges = self._readings.edges._replace(classes=labels, costs=costs)
        self._vocabulary, self._class_tokens = model.ngrams.vocabulary, model.class_tokens
        self._of_token: dict[str, Matches] = {}

    def perplexity(self, ngrams: Model, joins: Sequence[Join]) -> float:
        """As `Score` gives it for the class model of this n-gram and `with_phrases`."""
        phrases = {token_of(join): self._of_phrase(join) for join in joins}
        ids, old_ids = (ngrams.vocabulary.ids(tokens) for tokens in (phrases, self._vocabulary))
        edges = Matches.concatenate([self._edges, *phrases.values()])
        sizes = np.array([len(part.starts) for part in phrases.values()], np.int64)
        labels = np.concatenate([old_ids.take(self._edges.classes), ids.repeat(sizes)])
        edges = edges._replace(classes=labels).take(edges.starts.argsort(kind="stable"))
        readings = Readings(self._readings.corpus, self._readings.member_words, edges)
        log10_probs = readings.log10_probs(ngrams, edges.classes, edges.costs)
        return float(10 ** -np.average(log10_probs, weights=self._weights))

    def _of_phrase(self, join: Join) -> Matches:
        if (token := token_of(join)) not in self._of_token:
            self._of_token[token] = _chained(*map(self._edges_of, join))
        return self._of_token[token]

    def _edges_of(self, token: str) -> Matches:
        """Sorted by start. A phrase has been through `_of_phrase` before it joins again."""
        if token not in self._of_token:
            is_kind = (self._readings.edges.classes != PLAIN_WORD) == (token in self._class_tokens)
            has_label = self._edges.classes == self._vocabulary.ids([token])[0]
            self._of_token[token] = self._edges.take(np.flatnonzero(is_kind & has_label))
        return self._of_token[token]


def _chained(first: Matches, second: Matches) -> Matches:
    """The edges of a phrase, from those of its parts. All of the first part only begins the phrase."""
    wholes = first.take(np.flatnonzero(first.is_whole))
    lows, highs = (second.starts.searchsorted(wholes.stops, side) for side in ("left", "right"))
    counts: Array = highs - lows
    ends = second.take(ranges(lows, counts))
    both = ends._replace(starts=wholes.starts.repeat(counts), costs=wholes.costs.repeat(counts) + ends.costs)
    edges = Matches.concatenate([first._replace(is_whole=np.zeros(len(first.starts), bool)), both])
    return edges.take(edges.starts.argsort(kind="stable"))
