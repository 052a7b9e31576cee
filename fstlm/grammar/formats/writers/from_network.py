"""A network as a right-linear grammar, so that it can be written in the grammar formats."""

import numpy as np

from fstlm.grammar.tree import NULL, Choice, Expression, Grammar, Reference, Rule, Sequence, Wildcard
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.network import EPSILON, Network


def grammar_of(network: Network) -> Grammar:
    """One rule for each state of a stochastic network, the start's first."""
    spellings: list[Expression] = [*network.vocabulary.words]
    spellings[EPSILON], spellings[UNKNOWN] = NULL, Wildcard()
    states = [network.start, *(state for state in range(network.state_count) if state != network.start)]
    rules = {
        _rule_name(state): Rule(_body(network, state, spellings), public=state == network.start)
        for state in states
    }
    return Grammar(rules, (_rule_name(network.start),), network.name)


def _rule_name(state: int) -> str:
    return f"state{state}"


def _body(network: Network, state: int, spellings: list[Expression]) -> Expression:
    """The state's ending, and then its arcs. Words that lead to the same state share a bracket."""
    ending = float(np.exp(-network.final_costs[state]))
    items: list[Expression] = [NULL] if ending else []
    weights = [ending] if ending else []
    arcs = np.arange(*network.offsets[state : state + 2])
    arcs = arcs[np.argsort(network.targets[arcs], kind="stable")]
    for parallel in filter(len, np.split(arcs, np.flatnonzero(np.diff(network.targets[arcs])) + 1)):
        probabilities = np.exp(-network.costs[parallel])
        words = _choice([spellings[word] for word in network.words[parallel]], probabilities.tolist())
        items.append(Sequence((words, Reference(_rule_name(network.targets[parallel[0]])))))
        weights.append(float(probabilities.sum()))
    return _choice(items, weights)


def _choice(items: list[Expression], weights: list[float]) -> Expression:
    if len(items) == 1:
        return items[0]
    are_equal = np.allclose(weights, weights[0], rtol=1e-9, atol=0)
    return Choice(tuple(items), None if are_equal else tuple(weights))
