"""A model as a network whose backoff arcs are epsilons, and back again."""

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, group_rows
from fstlm.base.errors import FstlmError, Place
from fstlm.ngram.model import CLOSED, NEVER, Model
from fstlm.ngram.trie import ROOT, Trie, check_order, unigram
from fstlm.text.vocabulary import BEGIN, END, UNKNOWN
from fstlm.wfst.network import EPSILON, Network

_COST_PER_LOG10 = -np.log(10)


def to_network(model: Model) -> Network:
    """State 0 is the empty history. A history that would only pass on to its suffix gets no state."""
    trie = model.trie
    is_state = np.zeros(len(trie), bool)
    is_state[: trie.history_count] = model.log10_backoffs != 0
    is_state[trie.contexts[1:]] = is_state[model.start] = True
    histories = np.flatnonzero(is_state)
    states = np.cumsum(is_state, dtype=np.int32) - 1
    for level in map(trie.level, range(1, trie.order + 1)):
        states[level] = np.where(is_state[level], states[level], states.take(trie.suffixes[level]))

    possible = model.ngram_log10_probs > NEVER
    endings = np.flatnonzero(possible & (trie.words == END))
    final_costs = np.full(len(histories), np.inf)
    final_costs[states.take(trie.contexts[endings])] = _COST_PER_LOG10 * model.ngram_log10_probs[endings]

    nodes = np.flatnonzero(possible & (trie.words > END))
    keys = trie.keys.take(nodes)
    sources = states.take(keys >> 32)
    failing = histories[1:]
    # Epsilon sorts first, so each backoff arc goes before the other arcs of its state.
    before = np.cumsum(np.bincount(sources, minlength=len(histories)))[:-1] + np.arange(len(failing))
    is_word = np.ones(len(nodes) + len(failing), bool)
    is_word[before] = False

    def interleave(of_words: Array, of_backoffs: Array | int, dtype: type = np.int32) -> Array:
        arcs: Array = np.empty(len(is_word), dtype)
        arcs[is_word], arcs[before] = of_words, of_backoffs
        return arcs

    costs = interleave(model.ngram_log10_probs.take(nodes), model.log10_backoffs.take(failing), np.float64)
    costs *= _COST_PER_LOG10
    return Network(
        model.vocabulary,
        int(states[model.start]),
        interleave(sources, states.take(failing)),
        interleave(states.take(nodes), states.take(trie.suffixes.take(failing))),
        interleave(keys, EPSILON),
        costs,
        final_costs,
    )


def is_backoff_model(source: object) -> bool:
    """Whether this is a network that stands for a model. With one state, it could as well be a loop."""
    return isinstance(source, Network) and source.state_count > 1 and _has_model_shape(source)


def _has_model_shape(network: Network) -> bool:
    """Whether the network has a model's shape, as ours, Kaldi's and OpenGrm's do."""
    epsilons = network.sources[network.words == EPSILON]
    roots = np.flatnonzero(np.bincount(epsilons, minlength=network.state_count) != 1)
    if len(roots) != 1 or len(epsilons) != network.state_count - 1 or network.final_costs[roots[0]] == np.inf:
        return False
    unigrams = network.words[network.sources == roots[0]]
    repeated = (np.diff(network.sources) == 0) & (np.diff(network.words) == 0)
    return not repeated.any() and bool(np.isin(network.words, np.append(unigrams, EPSILON)).all())


def from_network(network: Network) -> Model:
    """A state's history is the shortest way to it, from the empty history or from the start."""
    not_a_model = FstlmError(
        "this network is not an n-gram model", Place(network.name), "fstlm train makes a model from it"
    )
    if not _has_model_shape(network):
        raise not_a_model
    epsilons = np.flatnonzero(network.words == EPSILON)
    backoffs = np.full(network.state_count, np.nan)
    backoffs[network.sources[epsilons]] = network.costs[epsilons] / _COST_PER_LOG10
    states, histories = np.flatnonzero(np.isnan(backoffs)), np.zeros((1, 0), np.int32)
    visited = np.isnan(backoffs)
    ngrams: list[Array] = []
    log10_probs, ngram_backoffs = [], []
    while len(states):
        check_order(len(ngrams) + 1)
        rows, arcs = network.leaving(states)
        rows, arcs = rows[network.words[arcs] != EPSILON], arcs[network.words[arcs] != EPSILON]
        words, costs, targets = network.words[arcs], network.costs[arcs], network.targets[arcs]
        if not ngrams:
            rows, words = np.append(rows, 0), np.append(words, BEGIN)
            costs, targets = np.append(costs, NEVER * _COST_PER_LOG10), np.append(targets, network.start)
        arrivals = np.flatnonzero(~visited[targets])
        arrivals = arrivals[group_rows(targets[arrivals])[0]]
        final = np.flatnonzero(network.final_costs[states] < np.inf)
        extended = np.column_stack(
            [histories[np.append(rows, final)], np.append(words, np.full(len(final), END))]
        )
        ngrams.append(extended.astype(np.int32))
        log10_probs.append(np.append(costs, network.final_costs[states[final]]) / _COST_PER_LOG10)
        ngram_backoffs.append(np.zeros(len(extended)))
        states, histories = targets[arrivals], ngrams[-1][arrivals]
        ngram_backoffs[-1][arrivals] = backoffs[states]
        visited[states] = True

    if not np.concatenate([*log10_probs, *ngram_backoffs]).max() <= limits.LOG10_BACKOFF:
        raise not_a_model
    trie, nodes = Trie.from_ngrams(network.vocabulary, ngrams)
    values = np.full((2, len(trie)), [[NEVER], [0]], np.float32)
    values[0, ROOT], values[0, unigram(UNKNOWN)] = 0, CLOSED
    found = np.array([np.concatenate(log10_probs), np.concatenate(ngram_backoffs)])
    values[:, np.concatenate(nodes)] = found.clip(-1e3)
    return Model(trie, values[0], values[1, : trie.history_count])
