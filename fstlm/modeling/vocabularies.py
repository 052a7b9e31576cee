"""Choosing a recognizer's words from grammars, texts and models."""

from collections.abc import Sequence

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError
from fstlm.base.workspace import Workspace
from fstlm.grammar.tree import Grammar
from fstlm.modeling.pooling import checked_weights, pool_counts
from fstlm.modeling.sources import TrainingSource, check_case, dev_corpus, vocabulary_of
from fstlm.ngram.masses import power10
from fstlm.ngram.model import NEVER, BackoffModel
from fstlm.ngram.protocol import LanguageModel
from fstlm.text.corpus import Corpus, Text
from fstlm.text.vocabulary import MARKERS, UNKNOWN, Vocabulary
from fstlm.wfst.network import Network


def choose_vocabulary(
    sources: Sequence[TrainingSource | LanguageModel],
    workspace: Workspace,
    *,
    top: int | None = None,
    min_count: float = 0,
    weights: Sequence[float] | None = None,
    dev: Text | None = None,
) -> Vocabulary:
    """Every word of the grammars, and the `top` words of the rest by their weighted relative frequency."""
    if (top is not None and top < 0) or not min_count >= 0:
        raise FstlmError("the number of words and the least count cannot be negative")
    weights = checked_weights(weights, len(sources))
    check_case(*sources, dev)
    counted = [_word_counts(source, workspace) for source in sources]
    words, ids_by_source = Vocabulary.merge([vocabulary for vocabulary, _ in counted])

    frequencies, totals, is_chosen = np.zeros(len(words)), np.zeros(len(words)), np.zeros(len(words), bool)
    for source, (_, counts), ids, weight in zip(sources, counted, ids_by_source, weights):
        if counts is None:
            is_chosen[ids] |= weight > 0
        elif weight and counts.any():
            frequencies[ids] += weight * counts / counts.sum()
            # A model does not say how often it saw a word, so its words pass any `min_count`.
            totals[ids] += np.where(counts > 0, np.inf, 0) if isinstance(source, LanguageModel) else counts
    candidates = np.flatnonzero((frequencies > 0) & (totals >= min_count))
    is_chosen[candidates[np.argsort(-frequencies[candidates], kind="stable")[:top]]] = True
    chosen, _ = words.subset(is_chosen)

    if dev is not None:
        held_out = dev_corpus(dev)
        named = [(source.name, vocabulary) for source, (vocabulary, _) in zip(sources, counted)]
        for name, vocabulary in [*named, ("the chosen vocabulary", chosen)]:
            rate, size = unknown_rate(vocabulary, held_out), len(vocabulary) - len(MARKERS)
            progress.note(f"{rate:6.2%} of {dev.name} is unknown to {name} ({size:,} words)")
    return chosen


def unknown_rate(vocabulary: Vocabulary, corpus: Corpus) -> float:
    """The share of the corpus's running words that the vocabulary lacks."""
    unknown = np.count_nonzero(corpus.in_vocabulary(vocabulary).tokens == UNKNOWN)
    return float(unknown / max(corpus.lengths.sum(), 1))


def _word_counts(
    source: TrainingSource | LanguageModel, workspace: Workspace
) -> tuple[Vocabulary, Array | None]:
    """The words, and their counts: a backoff model's unigram probabilities, or None where all are needed."""
    if isinstance(source, Grammar | Network):
        return vocabulary_of(source), None
    if isinstance(source, BackoffModel):
        model = source.to_word_model()
        log10_probs = model.ngram_log10_probs[model.trie.level(1)]
        vocabulary, counts = model.vocabulary, power10(log10_probs) * (log10_probs > NEVER)
    elif isinstance(source, LanguageModel):
        return source.spoken_vocabulary, None
    else:
        pool = pool_counts([source], 1, None, None, workspace)
        if pool.only_grammars:
            return pool.counts.vocabulary, None
        vocabulary, counts = pool.counts.vocabulary, pool.counts.values(pool.counts.trie.level(1))
    return vocabulary, counts * (np.arange(len(counts)) >= len(MARKERS))
