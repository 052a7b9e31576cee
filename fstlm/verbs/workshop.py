"""`mix`, `prune`, `vocab` and `boost`: what is done to a finished model, and the choice of its words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fstlm.base import limits, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import Workspace
from fstlm.grammar.tree import Grammar
from fstlm.ngram import editing, pruning
from fstlm.ngram.model import NEVER, LanguageModel
from fstlm.ngram.normalization import power10
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import MARKERS, UNKNOWN, Vocabulary
from fstlm.verbs import stored
from fstlm.verbs.loading import (
    as_grammar,
    as_model,
    as_source,
    as_text,
    as_vocabulary,
    check_case,
    listed_phrases,
    name_of,
)
from fstlm.verbs.mixture import as_editable, mixture, ngrams_of, restricted, with_ngrams
from fstlm.verbs.training import checked_weights, dev_corpus, pool_counts
from fstlm.wfst.network import Network

DEFAULT_THRESHOLD = 1e-7


def mix(
    *sources: Any,
    weights: Sequence[float] | None = None,
    dev: Any = None,
    vocab: Any = None,
    order: int = 3,
    smoothing: str = "kneser-ney",
    worth: float | None = None,
    by_history: bool = False,
    memory: int | str | None = None,
) -> LanguageModel:
    """The linear interpolation of models, as one normalized backoff model.

    A grammar, text or count file is first trained with `order` and `smoothing`. Weights are relative, and
    equal unless given or tuned on `dev`; `mixture` gives the tuned values. With `by_history`, each model
    weighs more in the histories that it finds likely.
    """
    return mixture(
        *sources,
        weights=weights,
        dev=dev,
        vocab=vocab,
        order=order,
        smoothing=smoothing,
        worth=worth,
        memory=memory,
    ).merged(by_history)


def prune(
    model: Any, *, threshold: float | None = None, size: int | None = None, vocab: Any = None
) -> LanguageModel:
    """A smaller model: only the words of `vocab`, only the n-grams whose loss would raise perplexity by
    the share `threshold`, and at most `size` n-grams, the unigrams included."""
    if threshold is not None and not 0 <= threshold < np.inf:
        raise FstlmError(f"the threshold is {threshold:g}", remedy="give a small number such as 1e-7")
    if threshold is None and size is None and vocab is None:
        threshold = DEFAULT_THRESHOLD
    model = as_editable(model)
    before = sum(ngrams_of(model).trie.sizes)
    if vocab is not None:
        check_case(model, vocab := as_source(vocab))
        model = restricted(model, as_vocabulary(vocab))
    if threshold is not None or size is not None:
        model = with_ngrams(model, pruning.prune(ngrams_of(model), threshold or 0, size))
    progress.note(f"kept {sum(ngrams_of(model).trie.sizes):,} of {before:,} n-grams")
    return model


def boost(model: Any, words: Any, *, factor: float = 10) -> LanguageModel:
    """The model with these words or phrases added, and `factor` times likelier.

    `words` is a list, whose weights share the gain out, or a grammar with finitely many sentences.
    """
    if not 1 <= factor <= 1e9:
        raise FstlmError(f"the factor is {factor:g}", remedy="give one from 1, which only adds words, to 1e9")
    model, grammar = as_editable(model), as_grammar(words)
    check_case(model, grammar)
    phrases, weights = phrases_of(grammar)
    boosted = editing.boost(ngrams_of(model), phrases, 1 + (factor - 1) * weights / weights.mean())
    added = len(boosted.vocabulary) - len(ngrams_of(model).vocabulary)
    progress.note(f"phrases boosted: {len(phrases):,}; new words: {added:,}")
    return with_ngrams(model, boosted)


def phrases_of(grammar: Grammar | Network) -> tuple[Corpus, Array]:
    """Each phrase once, with its weight."""
    from fstlm.verbs import sentences

    listed = listed_phrases(grammar)
    items = list(listed.items if listed else sentences.enumerate(grammar, limit=limits.LISTED_PHRASES + 1))
    if not listed and len(items) > limits.LISTED_PHRASES:
        cause = f"the grammar has over {limits.LISTED_PHRASES:,} sentences"
        raise FstlmError(cause, Place(name_of(grammar)), "give it to fstlm mix, or pick a --rule")
    weights = dict(zip(map(str, items), (listed and listed.weights) or [1.0] * len(items)))
    phrases, values = Corpus.of(weights), np.array(list(weights.values()))
    usable = (phrases.lengths > 0) & (values > 0) & (phrases.sum_by_sentence(phrases.tokens == UNKNOWN) == 0)
    if not usable.any():
        raise FstlmError("the list has no words", Place(name_of(grammar)), "put one phrase on each line")
    return phrases.take(usable).compact(), values[usable]


def vocab(
    *sources: Any,
    top: int | None = None,
    min_count: float = 0,
    weights: Sequence[float] | None = None,
    dev: Any = None,
    memory: int | str | None = None,
) -> Vocabulary:
    """Every word of the grammars, and the `top` most frequent of the other sources.

    Those are texts, count files and models, which count alike whatever their size unless `weights` says
    otherwise. A word needs `min_count` occurrences in all. With `dev`, the unknown-word rates are noted.
    """
    if (top is not None and top < 0) or not min_count >= 0:
        raise FstlmError("the number of words and the least count cannot be negative")
    weights = checked_weights(weights, len(sources))
    loaded, dev = list(map(as_source, sources)), None if dev is None else as_text(dev)
    check_case(*loaded, dev)
    parts = [_word_counts(source, Workspace(memory)) for source in loaded]
    words, ids = Vocabulary.merge([vocabulary for vocabulary, _ in parts])
    (shares, totals), required = np.zeros((2, len(words))), np.zeros(len(words), bool)
    for source, (_, counts), own, weight in zip(loaded, parts, ids, weights):
        if counts is None:
            required[own] |= weight > 0
        elif weight and counts.any():
            shares[own] += weight * counts / counts.sum()
            totals[own] += np.where(counts > 0, np.inf, 0) if stored.kind_of(source) else counts
    candidates = np.flatnonzero((shares > 0) & (totals >= min_count))
    required[candidates[np.argsort(-shares[candidates], kind="stable")[:top]]] = True
    chosen, _ = words.subset(required)
    if dev is not None:
        held_out = dev_corpus(dev)
        named = [(name_of(source), vocabulary) for source, (vocabulary, _) in zip(loaded, parts)]
        for name, vocabulary in [*named, ("the chosen vocabulary", chosen)]:
            rate, size = unknown_rate(vocabulary, held_out), len(vocabulary) - len(MARKERS)
            progress.note(f"{rate:6.2%} of {dev.name} is unknown to {name} ({size:,} words)")
    return chosen


def unknown_rate(vocabulary: Vocabulary, corpus: Corpus) -> float:
    """The share of the corpus's running words that the vocabulary lacks."""
    unknown = np.count_nonzero(corpus.in_vocabulary(vocabulary).tokens == UNKNOWN)
    return float(unknown / max(corpus.lengths.sum(), 1))


def _word_counts(source: Any, workspace: Workspace) -> tuple[Vocabulary, Array | None]:
    """A grammar has no counts, and a model's are its unigram probabilities."""
    if isinstance(source, Grammar | Network):
        return as_vocabulary(source), None
    if stored.kind_of(source):
        model = as_model(source).to_word_model()
        log10_probs = model.ngram_log10_probs[model.trie.level(1)]
        vocabulary, counts = model.vocabulary, power10(log10_probs) * (log10_probs > NEVER)
    else:
        pool = pool_counts([source], 1, None, None, workspace)
        if pool.only_grammars:
            return pool.counts.vocabulary, None
        vocabulary, counts = pool.counts.vocabulary, pool.counts.values(pool.counts.trie.level(1))
    return vocabulary, counts * (np.arange(len(counts)) >= len(MARKERS))
