"""LG: a network of words with each word spelled out in tokens.

OpenFst would compose a lexicon with the network and then determinize. That cannot be sized beforehand, and it
moves some words onto disambiguation arcs, where sherpa-onnx does not look for them. The result has a simple
shape, a prefix tree for each state, so it is laid out directly, a token at a time for all arcs together.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, group_rows, offsets_of, ranges, sort_order
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.openfst.binary import Machine


@dataclass(frozen=True, eq=False)
class TokenLexicon:
    """A row for each spelling, sorted by word. One of no tokens is a word that may be silent."""

    words: Array  # ids in the network's vocabulary
    labels: Array  # of the spellings' tokens, end to end; never 0
    offsets: Array

    def spelling_counts(self, network: Network) -> Array:
        """For each word id."""
        return np.bincount(self.words, minlength=len(network.vocabulary))

    def tokens_in(self, network: Network) -> int:
        """The arcs that spelling out would take if no two words shared any."""
        lengths = np.bincount(self.words, np.diff(self.offsets), len(network.vocabulary))
        return int(lengths.take(network.words).sum())


class _Arcs(NamedTuple):
    sources: Array
    targets: Array
    inputs: Array
    outputs: Array
    costs: Array

    @classmethod
    def of(
        cls, sources: Array, targets: Array, inputs: Array | int, outputs: Array | int, costs: Array | int
    ) -> "_Arcs":
        numbers = (
            np.broadcast_to(one, len(sources)).astype(np.int32) for one in (sources, targets, inputs, outputs)
        )
        sources, targets, inputs, outputs = numbers
        return cls(sources, targets, inputs, outputs, np.broadcast_to(costs, len(sources)).astype(np.float32))


class _Words(NamedTuple):
    """A row for each spelling of each arc, and how far it has been laid out."""

    states: Array  # that it has reached
    positions: Array  # of its next token in the lexicon's labels
    stops: Array  # past its last token
    words: Array
    targets: Array
    costs: Array  # that are still to be paid

    def take(self, rows: Array) -> "_Words":
        return _Words(*(column[rows] for column in self))


def spell_out(
    network: Network, lexicon: TokenLexicon, word_bonus: float, boundary: int = 0, punctuation: int = 0
) -> Machine:
    """A transducer from token labels to word ids, in the tropical semiring, with arcs in order of source.

    Each word is written on an arc that reads one of its tokens: the first that it shares with no other word
    of its state, or else its last. Costs come as early in a word as they can, as a beam search needs.
    Epsilon arcs stay. Arcs whose words have no spelling go, so the result may not be trim.

    Args:
        network: An acceptor.
        lexicon: The spellings of its words.
        word_bonus: Taken off the cost of each word that is heard.
        boundary: The label that must part words, and may end a sentence. 0 if spellings hold their own.
        punctuation: A label that may follow any word, any number of times; or 0.
    """
    state_count = network.state_count
    empty = np.flatnonzero(network.words == EPSILON)
    parts = [_Arcs.of(network.sources[empty], network.targets[empty], 0, 0, network.costs[empty])]
    words = _spelled_arcs(network, lexicon)
    is_silent = words.positions == words.stops
    silent, words = words.take(is_silent), words.take(~is_silent)
    parts.append(_Arcs.of(silent.states, silent.targets, 0, silent.words, silent.costs))
    words = words._replace(costs=words.costs - np.float32(word_bonus))
    final_costs, word_ends = network.final_costs, np.arange(state_count)
    if boundary:  # words end in a copy of their target, from which the boundary leads to the target itself
        final_costs = np.concatenate([final_costs, _ending_costs(final_costs, *parts)])
        words, word_ends = words._replace(targets=words.targets + state_count), word_ends + state_count
        parts.append(_Arcs.of(word_ends, word_ends - state_count, boundary, 0, 0))
    if punctuation:
        parts.append(_Arcs.of(word_ends, word_ends, punctuation, 0, 0))
    branches, words, state_count = _prefix_trees(words, lexicon.labels, len(final_costs))
    tails, state_count = _tails(words, lexicon.labels, state_count)
    arcs = _Arcs(*map(np.concatenate, zip(*parts, *branches, *tails)))
    final_costs = np.append(final_costs, np.full(state_count - len(final_costs), np.inf))
    return Machine(network.start, *arcs, final_costs).with_arcs(sort_order(arcs.sources))


def _spelled_arcs(network: Network, lexicon: TokenLexicon) -> _Words:
    counts = lexicon.spelling_counts(network)
    copies = counts.take(network.words)
    rows = ranges(offsets_of(counts).take(network.words), copies)
    return _Words(
        network.sources.repeat(copies),
        lexicon.offsets.take(rows),
        lexicon.offsets.take(rows + 1),
        network.words.repeat(copies),
        network.targets.repeat(copies),
        network.costs.astype(np.float32).repeat(copies),
    )


def _ending_costs(final_costs: Array, *silent: _Arcs) -> Array:
    """For each state, the least cost of ending by these arcs, which have no negative cycle."""
    arcs = _Arcs(*map(np.concatenate, zip(*silent)))
    costs = final_costs.copy()
    while (better := (onward := arcs.costs + costs.take(arcs.targets)) < costs.take(arcs.sources)).any():
        np.minimum.at(costs, arcs.sources[better], onward[better])
    return costs


def _prefix_trees(words: _Words, labels: Array, state_count: int) -> tuple[list[_Arcs], _Words, int]:
    """The arcs that words share, each word where it leaves them, and the new number of states."""
    branches, parted = [], [words.take(np.zeros(0, np.int64))]
    while len(words.states):
        is_last = words.positions + 1 == words.stops
        tokens = np.where(is_last, 0, labels.take(words.positions))
        firsts, groups = group_rows(words.states, tokens)
        is_branch = (np.bincount(groups) > 1) & ~is_last.take(firsts)
        is_sharing = is_branch.take(groups)
        firsts, groups = firsts[is_branch], (np.cumsum(is_branch) - 1).take(groups[is_sharing])
        sources = words.states.take(firsts)
        parted.append(words.take(~is_sharing))
        words = words.take(is_sharing)
        least = np.full(len(firsts), np.inf, np.float32)
        np.minimum.at(least, groups, words.costs)
        branches.append(
            _Arcs.of(sources, state_count + np.arange(len(firsts)), tokens.take(firsts), 0, least)
        )
        words = words._replace(
            states=(state_count + groups).astype(np.int32),
            positions=words.positions + 1,
            costs=words.costs - least.take(groups),
        )
        state_count += len(firsts)
    return branches, _Words(*map(np.concatenate, zip(*parted))), state_count


def _tails(words: _Words, labels: Array, state_count: int) -> tuple[list[_Arcs], int]:
    """Each word's own arc, and then the rest of its spelling, in one chain for all with the same target."""
    firsts, chains = group_rows(words.stops, words.targets)
    left = words.stops - words.positions - 1  # tokens after the word's own arc
    lengths = np.zeros(len(firsts), np.int64)
    np.maximum.at(lengths, chains, left)
    ends = state_count + np.cumsum(lengths)  # past each chain's last state
    entries = np.where(left > 0, ends.take(chains) - left, words.targets)
    own = _Arcs.of(words.states, entries, labels.take(words.positions), words.words, words.costs)
    states = state_count + np.arange(lengths.sum())
    following = states + 1
    following[ends[lengths > 0] - 1 - state_count] = words.targets.take(firsts[lengths > 0])
    tokens = labels.take(ranges(words.stops.take(firsts) - lengths, lengths))
    return [own, _Arcs.of(states, following, tokens, 0, 0)], state_count + len(states)
