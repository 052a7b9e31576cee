"""The size, the lengths and the entropy of a grammar's language, found without listing it.

These are sums over paths, which OpenFst's `shortestdistance` cannot count exactly: its weights are floats.
"""

import math
from dataclasses import replace

import numpy as np

from fstlm.base.arrays import offsets_of, sorted_distinct
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.joining import JoinedGrammar
from fstlm.grammar.recursion import embeds_itself
from fstlm.grammar.tree import Grammar
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.operations.basic import graph_of, is_acyclic, normalize, remove_epsilons, visits
from fstlm.wfst.operations.determinization import determinize
from fstlm.wfst.operations.lengths import has_empty_cycle

Figures = dict[str, int | float | str | list[str]]

INFINITE = "infinite"
_SPARE_STATES = 100_000  # that determinizing may add, beyond doubling the network


def describe(source: Grammar | Network) -> Figures:
    """The figures of `fstlm info`, which docs/grammar-tools.md explains."""
    if isinstance(source, Network):
        return _describe_network(source, is_unrolled=False)
    figures = _describe_network(compile_grammar(source), is_unrolled=embeds_itself(source))
    names: Figures = {"rule_names": list(source.rules)}
    if isinstance(source, JoinedGrammar) and source.fillable:
        names["list_names"] = sorted(source.fillable)
    return {"rules": len(source.rules), **figures, **names}


def _describe_network(given: Network, is_unrolled: bool) -> Figures:
    """Where a sentence may have several paths and they cannot be merged, the figures are over paths, and so
    are upper bounds. Their names then speak of derivations.
    """
    network = normalize(replace(given, outputs=None))
    figures: Figures = {
        "vocabulary": int(np.count_nonzero(np.bincount(network.words[network.words != EPSILON]))),
        "states": given.state_count,
        "arcs": given.arc_count,
    }
    if has_empty_cycle(network):
        network = remove_epsilons(network)
    most_states = 2 * network.state_count + _SPARE_STATES
    deterministic = determinize(network, most_states)
    is_finite = is_acyclic(network) and not is_unrolled
    if not is_finite:
        figures["sentences"] = INFINITE
    elif unambiguous := deterministic or determinize(network, most_states, weighted=False):
        figures["sentences"] = _count_paths(unambiguous)
    else:
        figures["derivations"] = _count_paths(network)
    figures["shortest"] = _shortest(network)
    figures["longest"] = _longest(network) if is_finite else INFINITE
    mean_length, bits = _length_and_entropy(deterministic or network)
    over = "" if deterministic else "derivation_"
    figures["mean_length"] = mean_length
    figures[f"{over}entropy_bits"] = bits
    figures[f"{over}perplexity"] = 2 ** (bits / (mean_length + 1))  # the sentence's end counts as a word
    return figures


def _count_paths(network: Network) -> int:
    """Of a trim, acyclic network, from its ends backward."""
    paths = (network.final_costs < np.inf).astype(np.int64).astype(object)  # Python's integers have no limit
    degrees = np.diff(network.offsets)
    for level in graph_of(network).levels()[1:]:
        onward = paths.take(network.targets.take(network.leaving(level)[1]))
        paths[level] += np.add.reduceat(onward, offsets_of(degrees.take(level))[:-1])
    return int(paths[network.start])


def _shortest(network: Network) -> int:
    """The fewest words on a path, by relaxing the arcs of each state whose distance has just fallen."""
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
    """The most words on a path of a trim, acyclic network."""
    lengths = np.zeros(network.state_count, np.int64)
    for level in graph_of(network).levels():
        _, arcs = network.leaving(level)
        offered = lengths.take(network.targets.take(arcs)) + (network.words.take(arcs) != EPSILON)
        np.maximum.at(lengths, network.sources.take(arcs), offered)
    return int(lengths[network.start])


def _length_and_entropy(network: Network) -> tuple[float, float]:
    """The mean number of words and of bits on a path: each arc's, times its expected number of uses."""
    passes = visits(network)
    finals = np.flatnonzero(network.final_costs < np.inf)
    costs = np.concatenate([network.costs, network.final_costs.take(finals)])
    uses = passes.take(np.concatenate([network.sources, finals])) * np.exp(-costs)
    words = uses[: network.arc_count][network.words != EPSILON].sum()
    return float(words), max(0.0, float((uses * costs).sum()) / math.log(2))
