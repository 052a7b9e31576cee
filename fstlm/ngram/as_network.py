"""A backoff model as a network whose failure arcs are epsilons, as recognizers take it."""

import numpy as np

from fstlm.base.arrays import Array
from fstlm.ngram.backoff import NEVER, BackoffNgrams
from fstlm.ngram.trie import unigram
from fstlm.text.vocabulary import END, UNKNOWN
from fstlm.wfst.network import EPSILON, BackoffNetwork

COST_PER_LOG10 = -np.log(10)
LEAST_LOG10 = -1e3  # stands in for the logarithm of 0, since every arc has a finite cost


def to_network(model: BackoffNgrams) -> BackoffNetwork:
    """One state for each history, one arc for each n-gram, and a final weight for each that ends in `</s>`.

    State 0 is the empty history. An impossible n-gram keeps its arc, without which it would get the
    probability of backing off.
    """
    trie = model.trie
    histories, states = _states(model)
    endings = np.flatnonzero(trie.words == END)
    final_costs = np.full(len(histories), np.inf)
    final_costs[states.take(trie.contexts[endings])] = _costs(model.ngram_log10_probs[endings])

    has_arc = trie.words > END
    has_arc[unigram(UNKNOWN)] = _uses_unknown(model, states)
    nodes = np.flatnonzero(has_arc)
    keys = trie.keys.take(nodes)
    sources = states.take(keys >> 32)
    failing = histories[1:]
    # Epsilon sorts first, so each backoff arc goes before the other arcs of its state.
    backoff_rows = np.cumsum(np.bincount(sources, minlength=len(histories)))[:-1] + np.arange(len(failing))
    is_word = np.ones(len(nodes) + len(failing), bool)
    is_word[backoff_rows] = False

    def interleave(of_words: Array, of_backoffs: Array | int, dtype: type = np.int32) -> Array:
        arcs: Array = np.empty(len(is_word), dtype)
        arcs[is_word], arcs[backoff_rows] = of_words, of_backoffs
        return arcs

    return BackoffNetwork(
        trie.vocabulary,
        int(states[model.start]),
        interleave(sources, states.take(failing)),
        interleave(states.take(nodes), states.take(trie.suffixes.take(failing))),
        interleave(keys, EPSILON),
        _costs(
            interleave(model.ngram_log10_probs.take(nodes), model.log10_backoffs.take(failing), np.float32)
        ),
        final_costs,
    )


def _states(model: BackoffNgrams) -> tuple[Array, Array]:
    """The trie node of each state, and the state that each node leads to.

    A history that would only pass on to its suffix gets no state of its own.
    """
    trie = model.trie
    is_state = np.zeros(len(trie), bool)
    is_state[: trie.history_count] = model.log10_backoffs != 0
    is_state[trie.contexts[1:]] = is_state[model.start] = True
    states = np.cumsum(is_state, dtype=np.int32) - 1
    for level in map(trie.level, range(1, trie.order + 1)):
        states[level] = np.where(is_state[level], states[level], states.take(trie.suffixes[level]))
    return np.flatnonzero(is_state), states


def _uses_unknown(model: BackoffNgrams, states: Array) -> bool:
    """Every trie has a unigram for `<unk>`. In a closed model it may still be a history, or follow one."""
    node = unigram(UNKNOWN)
    if model.ngram_log10_probs[node] > NEVER or states[node]:
        return True
    return bool(np.count_nonzero(model.trie.words == UNKNOWN) > 1)


def _costs(log10s: Array) -> Array:
    return np.multiply(np.maximum(log10s, LEAST_LOG10), COST_PER_LOG10, dtype=np.float64)
