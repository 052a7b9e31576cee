"""The size, the lengths and the entropy of a grammar's language, found without listing it."""

import math
from dataclasses import replace

import numpy as np

from fstlm.base.arrays import offsets_of, sorted_distinct
from fstlm.grammar.analysis import embeds_itself
from fstlm.grammar.compiler import compile_grammar
from fstlm.grammar.tree import Grammar
from fstlm.wfst.algorithms import graph_of, is_acyclic, normalize, remove_epsilons, visits
from fstlm.wfst.lengths import has_empty_cycle
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.optimize import determinize

INFINITE = "infinite"


def describe(source: Grammar | Network) -> dict[str, int | float | str]:
    """`rules` (of a grammar), `vocabulary`, `states`, `arcs`, `sentences`, `shortest`, `longest`,
    `mean_length`, `entropy_bits` of a sentence, and `perplexity` of a word, with the sentence's end as one.

    Where a sentence may have several paths and they cannot be merged, the figures are over paths, and so are
    upper bounds: `derivations`, `derivation_entropy_bits` and `derivation_perplexity` stand in their places.
    """
    given = compile_grammar(source) if isinstance(source, Grammar) else source
    facts: dict[str, int | float | str] = {"rules": len(source.rules)} if isinstance(source, Grammar) else {}
    network = normalize(replace(given, outputs=None))
    facts["vocabulary"] = int(np.count_nonzero(np.bincount(network.words[network.words != EPSILON])))
    facts.update(states=given.state_count, arcs=given.arc_count)
    if has_empty_cycle(network):
        network = remove_epsilons(network)
    most_states = 2 * network.state_count + 100_000
    exact = determinize(network, most_states)
    finite = is_acyclic(network) and not (isinstance(source, Grammar) and embeds_itself(source))
    if not finite:
        facts["sentences"] = INFINITE
    elif unambiguous := exact or determinize(network, most_states, weighted=False):
        facts["sentences"] = _count_paths(unambiguous)
    else:
        facts["derivations"] = _count_paths(network)
    facts.update(shortest=_shortest(network), longest=_longest(network) if finite else INFINITE)
    mean_length, bits = _length_and_entropy(exact or network)
    over = "" if exact else "derivation_"
    perplexity = 2 ** (bits / (mean_length + 1))
    return {**facts, "mean_length": mean_length, f"{over}entropy_bits": bits, f"{over}perplexity": perplexity}


def _count_paths(network: Network) -> int:
    paths = (network.final_costs < np.inf).astype(np.int64).astype(object)  # Python's integers have no limit
    degrees = np.diff(network.offsets)
    for level in graph_of(network).levels()[1:]:
        onward = paths.take(network.targets.take(network.leaving(level)[1]))
        paths[level] += np.add.reduceat(onward, offsets_of(degrees.take(level))[:-1])
    return int(paths[network.start])


def _shortest(network: Network) -> int:
    lengths = np.full(network.state_count, network.state_count)
    lengths[network.start] = 0
    improved = np.array([network.start])
    while len(improved):
        _, arcs = network.leaving(improved)
        targets = network.targets.take(arcs)
        offered = lengths.take(network.sources.take(arcs)) + (network.words.take(arcs) != EPSILON)
        improved = sorted_distinct(targets[offered < lengths.take(targets)])
        np.minimum.at(lengths, targets, offered)
    return int(lengths[network.final_costs < np.inf].min())


def _longest(network: Network) -> int:
    lengths = np.zeros(network.state_count, np.int64)
    for level in graph_of(network).levels():
        _, arcs = network.leaving(level)
        offered = lengths.take(network.targets.take(arcs)) + (network.words.take(arcs) != EPSILON)
        np.maximum.at(lengths, network.sources.take(arcs), offered)
    return int(lengths[network.start])


def _length_and_entropy(network: Network) -> tuple[float, float]:
    """The mean number of words and of bits on a path."""
    passes = visits(network)
    finals = np.flatnonzero(network.final_costs < np.inf)
    costs = np.concatenate([network.costs, network.final_costs.take(finals)])
    uses = passes.take(np.concatenate([network.sources, finals])) * np.exp(-costs)
    words = uses[: network.arc_count][network.words != EPSILON].sum()
    return float(words), max(0.0, float((uses * costs).sum()) / math.log(2))
