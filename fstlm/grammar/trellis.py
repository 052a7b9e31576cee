"""The paths that a network has for some sentences, and how often each arc is expected to be taken."""

from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, pair, sorted_distinct
from fstlm.text.corpus import Corpus
from fstlm.wfst.forward import CROWD, Crowded, Matcher, find_all
from fstlm.wfst.graph import Graph
from fstlm.wfst.network import EPSILON


class Trellis(NamedTuple):
    """All the accepting paths of a batch of sentences. They end in the graph's last state."""

    graph: Graph
    steps: Array  # for each edge its arc, or the number of arcs plus the state that it stops in
    entries: Array  # where each sentence starts, or -1 if it is not accepted

    @classmethod
    def of(cls, matcher: Matcher, corpus: Corpus) -> "Trellis":
        network, most = matcher.network, CROWD if len(corpus) > 1 else np.inf
        epsilons = np.flatnonzero(network.words == EPSILON)
        epsilon_sources = network.sources.take(epsilons).astype(np.int64)
        # A node is the token that is read next, paired with a state.
        entries = pair(corpus.offsets[:-1], np.full(len(corpus), network.start))
        is_last, end = np.zeros(len(corpus.tokens), bool), len(corpus.tokens) << 32
        is_last[corpus.offsets[1:] - 1] = True
        edges, nodes = [], entries
        while len(nodes):
            fresh = nodes
            while len(fresh):
                rows, found = find_all(epsilon_sources, fresh & 0xFFFFFFFF, most)
                reached = pair(fresh.take(rows) >> 32, network.targets.take(epsilons.take(found)))
                edges.append((fresh.take(rows), reached, epsilons.take(found)))
                reached = sorted_distinct(reached)
                at = nodes.searchsorted(reached)
                is_new = nodes.take(at, mode="clip") != reached
                fresh, nodes = reached[is_new], np.insert(nodes, at[is_new], reached[is_new])
            places, states = nodes >> 32, nodes & 0xFFFFFFFF
            stops = is_last.take(places) & (network.final_costs.take(states) < np.inf)
            edges.append((nodes[stops], np.full(stops.sum(), end), network.arc_count + states[stops]))
            rows, arcs = matcher.arcs(states, corpus.tokens.take(places), most)
            edges.append((nodes.take(rows), pair(places.take(rows) + 1, network.targets.take(arcs)), arcs))
            nodes = sorted_distinct(edges[-1][1])
            if sum(len(steps) for _, _, steps in edges) > most:
                raise Crowded
        return cls._of_useful(entries, end, *map(np.concatenate, zip(*edges)))

    @classmethod
    def _of_useful(cls, entries: Array, end: int, sources: Array, targets: Array, steps: Array) -> "Trellis":
        keys = sorted_distinct(np.concatenate([entries, targets, [end]]))
        whole = Graph(len(keys), keys.searchsorted(sources), keys.searchsorted(targets))
        useful = whole.reverse.distances(np.array([len(keys) - 1])) >= 0
        numbers, kept = np.where(useful, np.cumsum(useful) - 1, -1), useful.take(whole.targets)
        graph = Graph(int(useful.sum()), numbers.take(whole.sources[kept]), numbers.take(whole.targets[kept]))
        return cls(graph, steps[kept], numbers.take(keys.searchsorted(entries)))

    def uses(self, step_costs: Array, counts: Array) -> Array:
        """How often each edge is expected to be taken."""
        graph, costs = self.graph, step_costs.take(self.steps)
        ends, starts = np.full(graph.size, np.inf), np.full(graph.size, np.inf)
        ends[-1] = 0
        after = np.asarray(graph.path_costs(costs, ends))
        possible = (self.entries >= 0) & (after.take(self.entries) < np.inf)
        starts[self.entries[possible]] = -np.log(counts[possible]) - after.take(self.entries[possible])
        before = np.asarray(graph.reverse.path_costs(costs, starts))
        return np.exp(-(before.take(graph.sources) + costs + after.take(graph.targets)))
