"""Linear interpolation: the weights that suit a text best, and the mixture as one backoff model.

A component gives no probability to a word that it lacks. Its `<unk>` stays with the words that all lack,
so the mixture sums to 1 whatever the vocabularies are.
"""

from collections.abc import Iterable, Sequence
from itertools import tee
from typing import Any

import numpy as np

from fstlm.base import parallel
from fstlm.base.arrays import Array
from fstlm.ngram.model import CLOSED, NEVER, LanguageModel, Model
from fstlm.ngram.normalization import lower_log10_probs, power10, with_backoffs
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import BEGIN, END, UNKNOWN

_LN10 = np.float32(np.log(10))
_MOST_ROUNDS = 2000
_SETTLED = 1e-6


def interpolate(models: Sequence[Model], weights: Sequence[float] | Array, by_history: bool = False) -> Model:
    """One normalized model with the n-grams of all. Weights are relative, and a model at 0 is left out.

    Each listed n-gram has exactly the mixture's probability, and the others back off.
    With `by_history`, a model's weight in each history is scaled by its probability of that history.
    """
    parts = [(model, weight / sum(weights)) for model, weight in zip(models, weights, strict=True) if weight]
    if len(parts) == 1:
        return normalized(parts[0][0].trie, parts[0][0].ngram_log10_probs)
    trie, moved = Trie.union([model.trie for model, _ in parts])
    widened: Iterable[Model] = (spread(model, trie, nodes) for (model, _), nodes in zip(parts, moved))
    shares: Iterable[Any] = [weight for _, weight in parts]
    if by_history:
        widened, others = tee(widened)
        chances = np.maximum(list(map(chain_probabilities, others)), 1e-300) * np.array(shares)[:, None]
        shares = (row.take(trie.contexts, mode="clip") for row in chances / chances.sum(axis=0))
    mixed = np.zeros(len(trie), np.float32)
    for model, share in zip(widened, shares):
        probabilities = model.ngram_log10_probs
        probabilities *= _LN10
        np.exp(probabilities, out=probabilities)
        probabilities *= np.float32(share)
        mixed += probabilities
    with np.errstate(divide="ignore"):
        return normalized(trie, np.log10(mixed, out=mixed))


def spread(model: Model, trie: Trie, nodes: Array) -> Model:
    """The same model with a value on every node of a larger trie, in which its own lie at `nodes`."""
    log10_probs = np.full(len(trie), np.nan, np.float32)
    log10_probs[trie.level(1)] = NEVER
    log10_probs[nodes] = model.ngram_log10_probs
    backoffs = np.zeros(trie.history_count, np.float32)
    backoffs[nodes[: model.trie.history_count]] = model.log10_backoffs
    wider = Model(trie, log10_probs, backoffs)
    _ = trie.suffixes  # computed once, and not by each thread

    def fill(block: slice) -> None:
        backed_off = backoffs.take(trie.contexts[block]) + lower_log10_probs(wider, block)
        np.copyto(log10_probs[block], backed_off, where=np.isnan(log10_probs[block]))

    for order in range(2, trie.order + 1):
        parallel.each(fill, trie.blocks(order))
    return wider


def chain_probabilities(model: Model) -> Array:
    """Each history's probability by the chain rule. A sentence starts as often as one ends."""
    trie = model.trie
    log10_probs = model.ngram_log10_probs[: trie.history_count].copy()
    if trie.order > 1:
        log10_probs[unigram(BEGIN)] = model.ngram_log10_probs[unigram(END)]
    for level in map(trie.level, range(2, trie.order)):
        log10_probs[level] += log10_probs.take(trie.contexts[level])
    return power10(log10_probs)


def normalized(trie: Trie, log10_probs: Array) -> Model:
    """The model with these probabilities, once its unigrams are scaled to 1 and its backoffs are derived."""
    log10_probs = np.maximum(log10_probs, np.float32(NEVER))
    log10_probs[ROOT], log10_probs[unigram(BEGIN)] = 0, NEVER
    unigrams = log10_probs[trie.level(1)]
    np.subtract(unigrams, np.log10(power10(unigrams).sum()), out=unigrams, where=unigrams > NEVER)
    if unigrams[UNKNOWN] <= NEVER:
        unigrams[UNKNOWN] = CLOSED
    return with_backoffs(trie, log10_probs)


def token_probabilities(models: Sequence[LanguageModel], corpus: Corpus) -> Array:
    """A row for each token and a column for each model, with 0 where the model lacks the word."""
    columns = []
    for model in models:
        known = corpus.in_vocabulary(model.vocabulary)
        columns.append(power10(model.log10_probs(known)) * (known.tokens != UNKNOWN))
    return np.stack(columns).T


def best_weights(
    probabilities: Array, prior: Sequence[float] | Array | None = None, strength: float = 0
) -> Array:
    """The weights, summing to 1, that make the tokens likeliest, by expectation maximization.

    `probabilities` has a row for each token and a column for each component; rows of zeros are passed over.
    The `prior` weights, equal by default, count as `strength` further tokens.
    """
    columns = np.ascontiguousarray(probabilities[probabilities.any(axis=1)].T, np.float64)
    weights = np.full(len(columns), 1 / len(columns))
    expected = weights if prior is None else np.divide(prior, np.sum(prior))
    if not columns.size:
        return expected
    for _ in range(_MOST_ROUNDS):
        shares = weights * (columns @ (1 / (weights @ columns))) + strength * expected
        weights, before = shares / shares.sum(), weights
        if np.abs(weights - before).max() < _SETTLED:
            break
    return weights


def mixture_perplexity(probabilities: Array, weights: Sequence[float] | Array) -> float:
    """Over the tokens that some component knows."""
    mixed = probabilities[probabilities.any(axis=1)] @ np.asarray(weights)
    with np.errstate(divide="ignore"):
        return float(np.exp(-np.log(mixed).mean()))
