"""The backoff model that a network such as Kaldi's G.fst stands for."""

from typing import NamedTuple

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.ngram.as_network import COST_PER_LOG10, LEAST_LOG10
from fstlm.ngram.backoff import CLOSED, NEVER
from fstlm.ngram.model import Model
from fstlm.ngram.trie import ROOT, Trie, check_order, unigram
from fstlm.text.vocabulary import BEGIN, END, UNKNOWN
from fstlm.wfst.network import EPSILON, BackoffNetwork, Network
from fstlm.wfst.openfst.ngram_topology import Topology, topology_of


class _Ngrams(NamedTuple):
    """The n-grams of one order."""

    words: Array  # n-grams x order
    costs: Array
    states: Array  # the state that has the n-gram as its history, or -1


def from_network(network: Network) -> Model:
    """The model of a `BackoffNetwork`, found an order at a time by walking out from the empty history."""
    topology = topology_of(network.machine) if isinstance(network, BackoffNetwork) else None
    if topology is None:
        remedy = "fstlm train makes a model from it"
        raise FstlmError("this network is not an n-gram model", Place(network.name), remedy)
    empty_history = _Ngrams(np.zeros((1, 0), np.int32), np.zeros(1), np.array([topology.root]))
    orders = [_with_sentence_start(_longer(empty_history, network, topology), network.start, topology)]
    while (orders[-1].states >= 0).any():
        orders.append(_longer(orders[-1], network, topology))
    if not len(orders[-1].costs):
        orders[-1] = _one_longer(orders[-2], network, topology)
    check_order(len(orders) - (not len(orders[-1].costs)))

    states = np.concatenate([order.states for order in orders])
    log10_probs = _log10s(np.concatenate([order.costs for order in orders]))
    log10_backoffs = _log10s(np.where(states >= 0, topology.backoff_costs.take(states), 0))
    if max(log10_probs.max(), log10_backoffs.max()) > limits.LOG10_BACKOFF:
        raise FstlmError(f"a weight is above 1e{limits.LOG10_BACKOFF}", Place(network.name))
    trie, nodes = Trie.from_ngrams(network.vocabulary, [order.words for order in orders])
    values = np.full((2, len(trie)), [[NEVER], [0]], np.float32)
    values[0, ROOT], values[0, unigram(UNKNOWN)] = 0, CLOSED
    values[:, np.concatenate(nodes)] = log10_probs, log10_backoffs
    return Model(trie, values[0], values[1, : trie.history_count], name=network.name)


def _longer(shorter: _Ngrams, network: Network, topology: Topology) -> _Ngrams:
    """An n-gram for each word arc and final weight of the states that these n-grams lead to."""
    histories, states = shorter.words[shorter.states >= 0], shorter.states[shorter.states >= 0]
    if np.diff(network.offsets).take(states).sum() > max(limits.ARCS, network.arc_count):
        raise FstlmError(f"its states stand for over {limits.ARCS:,} n-grams", Place(network.name))
    rows, arcs = network.leaving(states)
    is_word = network.words.take(arcs) != EPSILON
    rows, arcs = rows[is_word], arcs[is_word]
    ending = np.flatnonzero(network.final_costs.take(states) < np.inf)
    last_words = np.append(network.words.take(arcs), np.full(len(ending), END, np.int32))
    next_states = np.where(topology.extends.take(arcs), network.targets.take(arcs), -1)
    return _Ngrams(
        np.column_stack([histories[np.append(rows, ending)], last_words]),
        np.append(network.costs.take(arcs), network.final_costs.take(states.take(ending))),
        np.append(next_states, np.full(len(ending), -1)),
    )


def _one_longer(longest: _Ngrams, network: Network, topology: Topology) -> _Ngrams:
    """A model's highest order has no backoff weights. If these need one, list `</s>` after one."""
    weighted = np.flatnonzero((longest.states >= 0) & (topology.backoff_costs.take(longest.states) != 0))[:1]
    states, costs = longest.states.take(weighted), np.zeros(len(weighted))
    while (network.final_costs.take(states) == np.inf).any():
        states, costs = topology.backoff_states.take(states), costs + topology.backoff_costs.take(states)
    words = np.column_stack([longest.words[weighted], np.full(len(weighted), END, np.int32)])
    return _Ngrams(words, costs + network.final_costs.take(states), np.full(len(weighted), -1))


def _with_sentence_start(unigrams: _Ngrams, start: int, topology: Topology) -> _Ngrams:
    """No arc reads `<s>`: the start state is its history."""
    return _Ngrams(
        np.append(unigrams.words, np.array([[BEGIN]], np.int32), axis=0),
        np.append(unigrams.costs, NEVER * COST_PER_LOG10),
        np.append(unigrams.states, -1 if start == topology.root else start),
    )


def _log10s(costs: Array) -> Array:
    """ARPA's -99 means never, so it must not come back a rounding error above that."""
    log10s = np.maximum(costs / COST_PER_LOG10, LEAST_LOG10) + 0.0
    return np.where(abs(log10s - NEVER) < 1e-3, NEVER, log10s)
