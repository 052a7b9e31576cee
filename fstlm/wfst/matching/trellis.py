"""The paths that a network has for some sentences, and the forward-backward algorithm on them.

The network is composed with the trie of the sentences. Where n rules and n sentences all open with "please",
each rule is then entered once, and not once for each sentence.
"""

from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, find_sorted, offsets_of, pair, sorted_distinct
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END, UNKNOWN
from fstlm.wfst.graph import Graph
from fstlm.wfst.matching.forward import Crowded, Matcher, crowd_limit, runs
from fstlm.wfst.matching.lookahead import EpsilonIndex
from fstlm.wfst.network import EPSILON, Network

_LOW_HALF = 0xFFFFFFFF  # of a `pair`


class Trellis(NamedTuple):
    """All the accepting paths of a batch of sentences.

    A node is a state of the network after a prefix of the sentences. One node is where all paths start.
    """

    graph: Graph
    steps: Array  # for each edge its arc, or the number of arcs plus the state that it stops in
    start: int
    ends: Array  # for each sentence the node where its paths end, or -1 if it is not accepted

    def uses(self, step_costs: Array, counts: Array) -> Array:
        """How often each edge is expected to be taken, if each sentence is said `counts` times.

        `step_costs` has the cost of each arc of the network, and then the final cost of each state.
        """
        graph, costs = self.graph, step_costs.take(self.steps)
        if not len(costs):
            return costs
        at_start, at_end = np.full(graph.size, np.inf), np.full(graph.size, np.inf)
        at_start[self.start] = 0
        forward = np.asarray(graph.reverse.path_costs(costs, at_start))
        is_accepted = self.ends >= 0
        said = np.bincount(self.ends[is_accepted], counts[is_accepted], graph.size)
        ends = np.flatnonzero((said > 0) & (forward < np.inf))
        # A sentence ends with its count over its probability, so forward times backward is a count.
        at_end[ends] = -np.log(said[ends]) - forward[ends]
        backward = np.asarray(graph.path_costs(costs, at_end))
        return np.exp(-(forward.take(graph.sources) + costs + backward.take(graph.targets)))

    def without_dead_ends(self) -> "Trellis":
        whole = self.graph
        useful = whole.reverse.distances(sorted_distinct(self.ends[self.ends >= 0])) >= 0
        numbers, kept = np.where(useful, np.cumsum(useful) - 1, -1), useful.take(whole.targets)
        graph = Graph(int(useful.sum()), numbers.take(whole.sources[kept]), numbers.take(whole.targets[kept]))
        ends = np.where(self.ends >= 0, numbers.take(self.ends), -1)
        return Trellis(graph, self.steps[kept], int(numbers[self.start]), ends)


class _Branches(NamedTuple):
    """The prefixes of one length, with the words that may follow each. A branch is a prefix one longer."""

    keys: Array  # pair(prefix, word), in order
    starts: Array  # for each prefix its first branch
    sizes: Array

    @classmethod
    def of(cls, keys: Array, prefix_count: int) -> "_Branches":
        sizes = np.bincount(keys >> 32, minlength=prefix_count)
        return cls(keys, offsets_of(sizes), sizes)

    def after(self, prefixes: Array, most: float) -> tuple[Array, Array, Array]:
        """Every branch of each prefix, as (position in `prefixes`, branch, its word)."""
        rows, branches = runs(self.starts.take(prefixes), self.sizes.take(prefixes), most)
        return rows, branches, self.keys.take(branches) & _LOW_HALF


class TrellisBuilder:
    """At each node it goes through the state's arcs or the prefix's branches, whichever are fewer."""

    def __init__(self, network: Network) -> None:
        """No cycle of the network has a negative cost."""
        finals, size = np.flatnonzero(network.final_costs < np.inf), network.state_count
        # Stopping becomes an arc that reads END. Each arc's output is its step.
        self.network = Network.from_arcs(
            network.vocabulary,
            network.start,
            np.append(network.sources, finals),
            np.append(network.targets, np.full(len(finals), size)),
            np.append(network.words, np.full(len(finals), END)),
            np.zeros(network.arc_count + len(finals)),
            np.full(size + 1, np.inf),
            np.append(np.arange(network.arc_count), network.arc_count + finals),
        )
        self.matcher, self.epsilons = Matcher(self.network), EpsilonIndex(self.network)
        self.degrees = np.diff(self.network.offsets)

    def build(self, corpus: Corpus) -> Trellis:
        """The corpus is in the network's vocabulary. May be `Crowded`."""
        network, most = self.network, crowd_limit(corpus)
        sources, targets, arcs_taken, ends = [], [], [], np.full(len(corpus), -1)
        sentences, prefixes, prefix_count = np.arange(len(corpus)), np.zeros(len(corpus), int), 1
        arrivals = np.array([network.start], np.int64)  # pair(prefix, state) where each last word led
        length = first = edge_count = 0  # `first` is the first node of the prefixes of this length
        while len(arrivals):
            places = corpus.offsets.take(sentences) + length
            has_ended = places == corpus.offsets.take(sentences + 1)
            ended, ended_prefixes = sentences[has_ended], prefixes[has_ended]
            sentences, words = sentences[~has_ended], corpus.tokens.take(places[~has_ended])
            branch_keys, prefixes = np.unique(pair(prefixes[~has_ended], words), return_inverse=True)
            branches = _Branches.of(branch_keys, prefix_count)

            keys, drifting, epsilons = self._closure(sorted_distinct(arrivals), branches, most)
            last_nodes = find_sorted(keys, pair(ended_prefixes, np.full(len(ended), network.state_count - 1)))
            ends[ended] = np.where(last_nodes >= 0, first + last_nodes, -1)
            reading, arcs, reached = self._words(keys, branches, most)
            drifted = pair(drifting >> 32, network.targets.take(epsilons))
            targets += [first + keys.searchsorted(arrivals), first + keys.searchsorted(drifted)]
            sources += [first + keys.searchsorted(drifting), first + reading]
            arcs_taken += [epsilons, arcs]

            arrivals, prefix_count = pair(reached, network.targets.take(arcs)), len(branch_keys)
            length, first, edge_count = length + 1, first + len(keys), edge_count + len(epsilons) + len(arcs)
            if edge_count > most:
                raise Crowded
        start = int(targets.pop(0)[0])
        graph = Graph(first, np.concatenate(sources), np.concatenate(targets))
        steps = np.asarray(network.outputs).take(np.concatenate(arcs_taken))
        return Trellis(graph, steps, start, ends).without_dead_ends()

    def _closure(self, keys: Array, branches: _Branches, most: float) -> tuple[Array, Array, Array]:
        """These nodes with all that epsilons lead to, and each such edge as (its source's key, its arc)."""
        fresh, sources, epsilons = keys, [], []
        while len(fresh):
            rows, arcs = self._epsilons(fresh, branches, most)
            sources.append(fresh.take(rows))
            epsilons.append(arcs)
            reached = sorted_distinct(pair(sources[-1] >> 32, self.network.targets.take(arcs)))
            fresh = reached[find_sorted(keys, reached) < 0]
            keys = np.insert(keys, keys.searchsorted(fresh), fresh)
            if len(keys) > most:
                raise Crowded
        return keys, np.concatenate(sources), np.concatenate(epsilons)

    def _epsilons(self, keys: Array, branches: _Branches, most: float) -> tuple[Array, Array]:
        """The epsilons that may lead to a branch, as (position in `keys`, arc)."""
        states, (narrow, wide) = keys & _LOW_HALF, self._by_width(keys, branches)
        narrow_rows, own = self.network.leaving(states.take(narrow))
        is_epsilon = self.network.words.take(own) == EPSILON
        always_rows, always = self.epsilons.always(states.take(wide), most)
        rows, _, words = branches.after(keys.take(wide) >> 32, most)
        found, toward = self.epsilons.toward(states.take(wide.take(rows)), words, most)
        keyed = sorted_distinct(pair(wide.take(rows.take(found)), toward))  # one may lead to several branches
        return (
            np.concatenate([narrow.take(narrow_rows[is_epsilon]), wide.take(always_rows), keyed >> 32]),
            np.concatenate([own[is_epsilon], always, keyed & _LOW_HALF]),
        )

    def _words(self, keys: Array, branches: _Branches, most: float) -> tuple[Array, Array, Array]:
        """The arcs that read a branch's word, as (position in `keys`, arc, branch)."""
        states, (narrow, wide) = keys & _LOW_HALF, self._by_width(keys, branches)
        rows, own = self.network.leaving(states.take(narrow))
        nodes, own_words = narrow.take(rows), self.network.words.take(own)
        matches = find_sorted(branches.keys, pair(keys.take(nodes) >> 32, own_words))
        plain = np.flatnonzero((matches >= 0) & (own_words != UNKNOWN))
        wildcards = np.flatnonzero(own_words == UNKNOWN)
        rows, filled, words = branches.after(keys.take(nodes.take(wildcards)) >> 32, most)
        wildcards, filled = wildcards.take(rows[words != END]), filled[words != END]

        rows, tried, words = branches.after(keys.take(wide) >> 32, most)
        found, arcs = self.matcher.arcs(states.take(wide.take(rows)), words, most)
        return (
            np.concatenate([nodes.take(plain), nodes.take(wildcards), wide.take(rows.take(found))]),
            np.concatenate([own.take(plain), own.take(wildcards), arcs]),
            np.concatenate([matches.take(plain), filled, tried.take(found)]),
        )

    def _by_width(self, keys: Array, branches: _Branches) -> tuple[Array, Array]:
        """The positions of the nodes that have fewer arcs than branches, and those of the others."""
        is_narrow = self.degrees.take(keys & _LOW_HALF) < branches.sizes.take(keys >> 32)
        return np.flatnonzero(is_narrow), np.flatnonzero(~is_narrow)
