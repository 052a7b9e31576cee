"""A network as a right-linear grammar, so that it can be written in the grammar formats."""

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import listed
from fstlm.grammar.building import sequence_of
from fstlm.grammar.builtin.values import is_builtin
from fstlm.grammar.tree import (
    NULL,
    Choice,
    Expression,
    Grammar,
    Reference,
    Rule,
    Sequence,
    Slot,
    Tag,
    Wildcard,
)
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.matching.free_words import FALLBACK
from fstlm.wfst.network import EPSILON, Network


def grammar_of(network: Network) -> Grammar:
    """One rule for each state of a stochastic network, the start's first."""
    spellings: list[Expression] = [*network.vocabulary.words]
    spellings[EPSILON], spellings[UNKNOWN] = NULL, Wildcard()
    meanings = _meanings(network)
    states = [network.start, *(state for state in range(network.state_count) if state != network.start)]
    rules = {
        _rule_name(state): Rule(_body(network, state, spellings, meanings), public=state == network.start)
        for state in states
    }
    return Grammar(rules, (_rule_name(network.start),), network.name)


def _meanings(network: Network) -> list[Expression]:
    """What stands for each output. A slot's words span several rules here, so only a stated value is kept."""
    meanings: list[Expression] = []
    lost = []
    for output in network.output_names:
        kind, _, rest = output.partition(":")
        name, equals, value = rest.partition("=")
        if kind == "close" and equals and not is_builtin(value):
            meanings.append(Slot(name, NULL, value))
        elif kind in ("open", "close") or output in ("", FALLBACK):
            meanings.append(NULL)
            lost += [name] * (kind == "close")
        else:
            meanings.append(Tag(rest if kind == "tag" else output))
    if lost:
        progress.note(f"{network.name}: as rules, a network loses the slots that words fill: {listed(lost)}")
    return meanings


def _rule_name(state: int) -> str:
    return f"state{state}"


def _body(
    network: Network, state: int, spellings: list[Expression], meanings: list[Expression]
) -> Expression:
    """The state's ending, and then its arcs. Words that lead to the same state share a bracket."""
    ending = float(np.exp(-network.final_costs[state]))
    items: list[Expression] = [NULL] if ending else []
    weights = [ending] if ending else []
    arcs = np.arange(*network.offsets[state : state + 2])
    arcs = arcs[np.argsort(network.targets[arcs], kind="stable")]
    for parallel in filter(len, np.split(arcs, np.flatnonzero(np.diff(network.targets[arcs])) + 1)):
        probabilities = np.exp(-network.costs[parallel])
        labels = [spellings[word] for word in network.words[parallel]]
        if network.outputs is not None:
            outputs = (meanings[output] for output in network.outputs[parallel])
            labels = [sequence_of([label, output]) for label, output in zip(labels, outputs)]
        words = _choice(labels, probabilities.tolist())
        items.append(Sequence((words, Reference(_rule_name(network.targets[parallel[0]])))))
        weights.append(float(probabilities.sum()))
    return _choice(items, weights)


def _choice(items: list[Expression], weights: list[float]) -> Expression:
    if len(items) == 1:
        return items[0]
    are_equal = np.allclose(weights, weights[0], rtol=1e-9, atol=0)
    return Choice(tuple(items), None if are_equal else tuple(weights))
