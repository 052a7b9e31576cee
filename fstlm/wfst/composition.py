"""Exact composition of a network with a language model, a frontier of state pairs at a time.

The model is only ever asked what follows a state, so backoff is followed as failure and never as epsilon.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fstlm.base import limits, progress
from fstlm.base.arrays import Array, sort_order
from fstlm.base.errors import FstlmError, Place
from fstlm.base.parallel import BLOCK
from fstlm.text.vocabulary import END, Vocabulary
from fstlm.wfst.network import EPSILON, Network

LN_10 = math.log(10)


class Scorer(Protocol):
    """What composition needs of a model."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def start(self) -> int: ...

    def expand(self, states: Array, words: Array) -> tuple[Array, Array, Array]:
        """Every reading of each word from its int64 state, as (input row, log10 probability, next state).

        A row may have any number of readings. The word END ends the sentence.
        """
        ...


@dataclass(frozen=True, eq=False)
class Composition:
    """A network whose costs are the original's plus the model's, and where each of its parts came from.

    State k is the k-th start. States that reach no final state are not removed.
    """

    network: Network
    arcs: Array  # for each arc, the original arc
    states: Array  # for each state, the original state
    model_costs: Array
    model_final_costs: Array


def compose(
    network: Network, model: Scorer, starts: Array | None = None, model_starts: Array | None = None
) -> Composition:
    """Weight every path by the model. The network may have cycles, epsilons and outputs.

    `starts` are distinct states to start from, as of lattices that were joined, and `model_starts` gives
    each its own model state. `<unk>` and words that the model lacks are scored as its `<unk>`.
    """
    starts = np.array([network.start]) if starts is None else starts
    model_ids = model.vocabulary.ids(network.vocabulary)
    pairs = _Pairs()
    pairs.number(starts, np.full(len(starts), model.start) if model_starts is None else model_starts)
    found: list[tuple[Array, ...]] = []
    done = arc_count = 0
    with progress.task("composing") as advance:
        while done < pairs.count:
            states = _frontier(network, pairs.states[done : pairs.count])
            rows, arcs = network.leaving(states)
            rows += done
            words = network.words.take(arcs)
            readings, costs, next_states = _read(model, pairs.model_states.take(rows), words, model_ids)
            arcs = arcs.take(readings).astype(np.int32)
            targets = pairs.number(network.targets.take(arcs), next_states)
            found.append((rows.take(readings).astype(np.int32), targets, arcs, costs))
            done, arc_count = done + len(states), arc_count + len(arcs)
            advance(len(arcs))
            if arc_count > limits.ARCS:
                cause = f"composed with the model, it has over {limits.ARCS:,} arcs"
                raise FstlmError(cause, Place(network.name), "prune the model, or use one of lower order")
    sources, targets, arcs, model_costs = map(np.concatenate, zip(*found))
    states = pairs.states[: pairs.count]
    final_costs = network.final_costs.take(states)
    model_final_costs = _final_costs(
        model, pairs.model_states, np.flatnonzero(final_costs < np.inf), len(states)
    )
    composed = Network(
        network.vocabulary,
        0,
        sources,
        targets,
        network.words.take(arcs),
        network.costs.take(arcs) + model_costs,
        final_costs + model_final_costs,
        None if network.outputs is None else network.outputs.take(arcs),
        network.output_names,
        name=network.name,
    )
    return Composition(composed, arcs, states, model_costs, model_final_costs)


def _frontier(network: Network, waiting: Array) -> Array:
    """The first of the waiting states, with about a block of arcs between them."""
    waiting = waiting[: BLOCK // 4]
    arc_counts = np.cumsum(network.offsets.take(waiting + 1) - network.offsets.take(waiting))
    return waiting[: np.searchsorted(arc_counts, BLOCK) + 1]


def _read(model: Scorer, states: Array, words: Array, model_ids: Array) -> tuple[Array, Array, Array]:
    """Every possible reading as (row, cost, next state), in order of row. Epsilon leaves the model be."""
    spoken, silent = np.flatnonzero(words != EPSILON), np.flatnonzero(words == EPSILON)
    rows, log10_probs, next_states = model.expand(states.take(spoken), model_ids.take(words.take(spoken)))
    rows = np.concatenate([spoken.take(rows), silent])
    costs = np.concatenate([np.multiply(log10_probs, -LN_10, dtype=np.float64), np.zeros(len(silent))])
    next_states = np.concatenate([next_states, states.take(silent)])
    order = sort_order(rows)
    order = order[costs.take(order) < np.inf]
    return rows.take(order), costs.take(order), next_states.take(order)


def _final_costs(model: Scorer, model_states: Array, finals: Array, state_count: int) -> Array:
    rows, log10_probs, _ = model.expand(model_states.take(finals), np.full(len(finals), END, np.int32))
    log_probs = np.full(state_count, -np.inf)
    np.logaddexp.at(log_probs, finals.take(rows), np.multiply(log10_probs, LN_10, dtype=np.float64))
    return -log_probs


class _Pairs:
    """Numbers (network state, model state) pairs as they are found, in a hash table that grows."""

    def __init__(self) -> None:
        self.count = 0
        self.states, self.model_states = np.empty(0, np.int32), np.empty(0, np.int64)
        self._table = np.empty(0, np.int32)

    def number(self, states: Array, model_states: Array) -> Array:
        # Each row is entered as if it were new. Those that do win a slot are then closed up.
        first, stop = self.count, self.count + len(states)
        if stop >= len(self.states):
            size = 2 << stop.bit_length()
            self.states, self.model_states = np.resize(self.states, size), np.resize(self.model_states, size)
            self._table = np.full(2 * size, -1, np.int32)
            self._enter(0, first)
        self.states[first:stop], self.model_states[first:stop] = states, model_states
        slots = self._enter(first, stop)
        new = np.flatnonzero(self._table.take(slots) == np.arange(first, stop))
        self.count += len(new)
        self._table[slots.take(new)] = np.arange(first, self.count)
        self.states[first : self.count] = states.take(new)
        self.model_states[first : self.count] = model_states.take(new)
        return self._table.take(slots)

    def _enter(self, first: int, stop: int) -> Array:
        """The slot of each of these pairs: the one that holds an equal pair, or else one that it takes."""
        entries = np.arange(first, stop, dtype=np.int32)
        states, model_states = self.states[first:stop], self.model_states[first:stop]
        hashes = model_states.view(np.uint64) * np.uint64(0xD6E8FEB86659FD93) + states.astype(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        slots = tried = (hashes >> np.uint64(65 - len(self._table).bit_length())).view(np.int64)
        while len(entries):
            holders = self._table.take(tried)
            self._table[tried] = np.where(holders < 0, entries, holders)
            holders = self._table.take(tried)
            differs = (self.states.take(holders) != states) | (
                self.model_states.take(holders) != model_states
            )
            left = np.flatnonzero(differs)
            entries, states, model_states = entries.take(left), states.take(left), model_states.take(left)
            slots[entries - first] = tried = (tried.take(left) + 1) & (len(self._table) - 1)
        return slots
