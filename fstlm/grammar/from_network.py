"""A network as a right-linear grammar, so that it can be written in the grammar formats."""

import numpy as np

from fstlm.grammar.tree import NULL, Choice, Expression, Grammar, Reference, Rule, Sequence, Wildcard
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.network import EPSILON, Network


def grammar_of(network: Network) -> Grammar:
    """One rule for each state of a stochastic network. Words that lead to the same state share a bracket."""
    spellings: list[Expression] = [*network.vocabulary.words]
    spellings[EPSILON], spellings[UNKNOWN] = NULL, Wildcard()
    probabilities, endings = np.exp(-network.costs), np.exp(-network.final_costs)
    rules = {}
    for state in [network.start, *(state for state in range(network.state_count) if state != network.start)]:
        arcs = np.arange(*network.offsets[state : state + 2])
        arcs = arcs[np.argsort(network.targets[arcs], kind="stable")]
        ways: dict[Expression, float] = {NULL: float(endings[state])} if endings[state] else {}
        for group in np.split(arcs, np.flatnonzero(np.diff(network.targets[arcs])) + 1) if len(arcs) else ():
            words = _choice(
                [*map(spellings.__getitem__, network.words[group])], probabilities[group].tolist()
            )
            following = Reference(f"state{network.targets[group[0]]}")
            ways[Sequence((words, following))] = float(probabilities[group].sum())
        rules[f"state{state}"] = Rule(_choice(list(ways), list(ways.values())), public=state == network.start)
    return Grammar(rules, (f"state{network.start}",), network.name)


def _choice(items: list[Expression], weights: list[float]) -> Expression:
    if len(items) == 1:
        return items[0]
    return Choice(tuple(items), None if np.allclose(weights, weights[0], 1e-9, 0) else tuple(weights))
