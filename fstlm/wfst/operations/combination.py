"""A grammar and a model in one network: side by side, and with the model standing in for wildcards.

Pynini's `union` may put an epsilon before the grammar too, and Kaldi takes each for backoff. Its `replace`
would start the model afresh at each wildcard, and so forget the words of the run.
"""

from dataclasses import replace

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.text.vocabulary import UNKNOWN, Vocabulary
from fstlm.wfst.composition import Scorer, compose
from fstlm.wfst.matching.free_words import FALLBACK
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.operations.basic import graph_of, trim

_NEVER = -99  # log10; a model gives this or less to a word that it does not allow


def spell_out_wildcards(network: Network, model: Scorer) -> Network:
    """Each wildcard as one arc, at the same cost, for every word that the model gives a probability."""
    wild = np.flatnonzero(network.words == UNKNOWN)
    if not len(wild):
        return network
    network, model_ids = _widened(network, model.vocabulary)
    _, unknown_log10_probs, _ = model.expand(np.array([model.start]), np.array([UNKNOWN], np.int32))
    is_open = (unknown_log10_probs > _NEVER).any()
    words = np.arange(UNKNOWN, len(network.vocabulary)) if is_open else model_ids[UNKNOWN + 1 :]
    _require_room(len(wild) * len(words), network)
    plain = np.flatnonzero(network.words != UNKNOWN)
    arcs = np.concatenate([plain, wild.repeat(len(words))])
    copies = network.with_arcs(arcs)
    words = np.concatenate([network.words.take(plain), np.tile(words, len(wild))])
    return Network.from_arcs(
        network.vocabulary,
        network.start,
        copies.sources,
        copies.targets,
        words,
        copies.costs,
        network.final_costs,
        copies.outputs,
        network.output_names,
        name=network.name,
    )


def exact_network(model: Scorer) -> Network:
    """The model with an arc for every word in every state, so that it needs no backoff."""
    zero = np.zeros(1)
    anything = Network.from_arcs(
        model.vocabulary, 0, np.array([0]), np.array([0]), np.array([UNKNOWN]), zero, zero
    )
    return compose(spell_out_wildcards(replace(anything, name="<model>"), model), model).network


def combine(grammar: Network, model: Network, weight: float) -> Network:
    """`weight` of the grammar and the rest of the model, which also fills the grammar's wildcards.

    The model hangs from the start by one epsilon arc, like a backoff, so the result is deterministic with
    epsilon as a symbol if both are and there are no wildcards.
    A transducer keeps its outputs, and that arc then writes FALLBACK.
    """
    grammar, model_ids = _widened(grammar, model.vocabulary)
    model = replace(model, vocabulary=grammar.vocabulary, words=model_ids.take(model.words))
    grammar = _fill_wildcards(grammar, model)
    with np.errstate(divide="ignore"):
        grammar_cost, model_cost = -np.log([weight, 1 - weight])
    parts = _Parts()
    start = parts.add_states(grammar.final_costs[[grammar.start]] + grammar_cost)
    in_grammar, in_model = parts.add_network(grammar), parts.add_network(model)
    opening = grammar.leaving(np.array([grammar.start]))[1]
    targets, costs = grammar.targets.take(opening) + in_grammar, grammar.costs.take(opening) + grammar_cost
    parts.add_arcs(start, targets, grammar.words.take(opening), costs, _outputs(grammar).take(opening))
    if grammar.outputs is not None:
        grammar = replace(grammar, output_names=tuple(dict.fromkeys([*grammar.output_names, FALLBACK])))
    fallback = 0 if grammar.outputs is None else grammar.output_names.index(FALLBACK)
    parts.add_arcs(start, model.start + in_model, EPSILON, model_cost, fallback)
    return parts.network(grammar, start)


def _fill_wildcards(grammar: Network, model: Network) -> Network:
    """A run of wildcards gets the probability of its words as the opening of a sentence that goes on.

    Each wildcard arc becomes a copy of the model in which one word is read. Where another wildcard can
    follow, the word leads to a copy of the model's states, from which the run goes on or stops.
    """
    wild = grammar.words == UNKNOWN
    if not wild.any():
        return grammar
    sources, targets = grammar.sources[wild].tolist(), grammar.targets[wild].tolist()
    mid_run = set(sources) & set(targets)  # the grammar's states between two wildcards
    histories, opening = np.arange(model.state_count), _opening_histories(model)
    opening_arcs = len(model.leaving(opening)[1])
    _require_room(sum(model.arc_count if source in mid_run else opening_arcs for source in sources), grammar)
    # The word is certain to come, so its probability is divided by 1 - P(end | history).
    given_a_word = np.log(-np.expm1(-np.maximum(_ending_costs(model), 1e-9)))

    parts = _Parts()
    parts.add_network(grammar.with_arcs(~wild))
    run_ended = parts.add_states(grammar.final_costs)  # the grammar's states again, without their wildcards
    exits = grammar.with_arcs(~wild & np.isin(grammar.sources, list(mid_run)))
    parts.add_arcs(exits.sources + run_ended, exits.targets, exits.words, exits.costs, _outputs(exits))
    # In the middle of a run, a state of the grammar is split by the model's history.
    split = {state: parts.add_states(np.full(model.state_count, np.inf)) for state in sorted(mid_run)}
    for state, first_split in split.items():
        parts.add_arcs(histories + first_split, state + run_ended, EPSILON, 0.0)

    for source, target, cost in zip(sources, targets, grammar.costs[wild].tolist()):
        # The copy in which the word is read. Backing off stays in it, and a word leaves it.
        copied = histories if source in mid_run else opening
        first = parts.add_states(np.full(len(copied), np.inf))
        rows, arcs = model.leaving(copied)
        words, next_histories = model.words.take(arcs), model.targets.take(arcs)
        after_word = next_histories + split[target] if target in mid_run else target
        after = np.where(words == EPSILON, first + copied.searchsorted(next_histories), after_word)
        parts.add_arcs(first + rows, after, words, model.costs.take(arcs))
        # The ways into it: as the first word of a run, and as a later one.
        copied_start = first + int(copied.searchsorted(model.start))
        parts.add_arcs(source, copied_start, EPSILON, cost + given_a_word[model.start])
        if source in mid_run:
            parts.add_arcs(histories + split[source], histories + first, EPSILON, cost + given_a_word)
    return parts.network(grammar, grammar.start)


def _opening_histories(model: Network) -> Array:
    """The start, and the states that it backs off to."""
    backoffs = graph_of(model.with_arcs(model.words == EPSILON))
    return np.flatnonzero(backoffs.distances(np.array([model.start])) >= 0)


def _ending_costs(model: Network) -> Array:
    """The cost of ending the sentence in each state, by backing off where the state is not final."""
    backoffs = (model.words == EPSILON) & (model.final_costs.take(model.sources) == np.inf)
    sources, targets, costs = model.sources[backoffs], model.targets[backoffs], model.costs[backoffs]
    endings = model.final_costs.copy()
    for _ in range(limits.ORDER):
        np.minimum.at(endings, sources, costs + endings.take(targets))
    return endings


def _require_room(arc_count: int, network: Network) -> None:
    if arc_count > limits.ARCS:
        cause = f"with its wildcards filled by the model, it has over {limits.ARCS:,} arcs"
        raise FstlmError(cause, Place(network.name), "prune the model")


def _widened(network: Network, other: Vocabulary) -> tuple[Network, Array]:
    """The network in the union of two vocabularies, and the id there of each of the other's words."""
    vocabulary, (own_ids, other_ids) = Vocabulary.merge([network.vocabulary, other])
    return replace(network, vocabulary=vocabulary, words=own_ids.take(network.words)), other_ids


def _outputs(network: Network) -> Array:
    return np.zeros(network.arc_count, np.int32) if network.outputs is None else network.outputs


class _Parts:
    """States and arcs, gathered many at a time. Adding states gives the number of the first."""

    def __init__(self) -> None:
        self.state_count = 0
        self.final_costs: list[Array] = []
        self.arcs: list[tuple[Array, ...]] = []

    def add_states(self, final_costs: Array) -> int:
        self.final_costs.append(final_costs)
        self.state_count += len(final_costs)
        return self.state_count - len(final_costs)

    def add_arcs(
        self,
        sources: Array | int,
        targets: Array | int,
        words: Array | int,
        costs: Array | float,
        outputs: Array | int = 0,
    ) -> None:
        self.arcs.append(np.broadcast_arrays(np.atleast_1d(sources), targets, words, costs, outputs))

    def add_network(self, network: Network) -> int:
        first = self.add_states(network.final_costs)
        self.add_arcs(
            network.sources + first, network.targets + first, network.words, network.costs, _outputs(network)
        )
        return first

    def network(self, like: Network, start: int) -> Network:
        sources, targets, words, costs, outputs = map(np.concatenate, zip(*self.arcs))
        written = None if like.outputs is None else outputs
        final_costs = np.concatenate(self.final_costs)
        return trim(
            Network.from_arcs(
                like.vocabulary,
                start,
                sources,
                targets,
                words,
                costs,
                final_costs,
                written,
                like.output_names,
                name=like.name,
            )
        )
