"""The paths that a network has for some sentences, and the forward-backward algorithm on them."""

from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, pair
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END
from fstlm.wfst.graph import Graph
from fstlm.wfst.matching.forward import Crowded, Matcher, crowd_limit

_LAST = -1  # the node where all paths end, until the nodes are counted


class Trellis(NamedTuple):
    """All the accepting paths of a batch of sentences.

    A node is a state of the network at a place in a sentence. One more, the last, is where all paths end.
    """

    graph: Graph
    steps: Array  # for each edge its arc, or the number of arcs plus the state that it stops in
    entries: Array  # for each sentence its first node, or -1 if it is not accepted

    @classmethod
    def of(cls, matcher: Matcher, corpus: Corpus) -> "Trellis":
        """The corpus is in the network's vocabulary, and no cycle has a negative cost. May be `Crowded`."""
        network, most = matcher.network, crowd_limit(corpus)
        sources, targets, steps = [], [], []
        first = edge_count = 0  # `first` is the first node of those that have read as many words
        # The keys of the nodes that the last words led to. These nodes get their numbers in the next turn.
        arrivals = pair(corpus.offsets[:-1], np.full(len(corpus), network.start))
        for places, states, _ in matcher.run(corpus.tokens, corpus.offsets[:-1], best=True, most=most):
            keys, words = pair(places, states), corpus.tokens.take(places)
            targets.append(first + keys.searchsorted(arrivals))

            drifting, epsilons = matcher.epsilons(states, most)
            reached = pair(places.take(drifting), network.targets.take(epsilons))
            stopping = np.flatnonzero((words == END) & (network.final_costs.take(states) < np.inf))
            reading, arcs = matcher.arcs(states, words, most)
            arrivals = pair(places.take(reading) + 1, network.targets.take(arcs))

            sources += [first + drifting, first + stopping, first + reading]
            targets += [first + keys.searchsorted(reached), np.full(len(stopping), _LAST)]
            steps += [epsilons, network.arc_count + states.take(stopping), arcs]
            first, edge_count = first + len(keys), edge_count + len(epsilons) + len(arcs)
            if edge_count > most:
                raise Crowded
        entries, size = targets.pop(0), first + 1
        graph = Graph(size, np.concatenate(sources), np.concatenate(targets) % size)
        return cls(graph, np.concatenate(steps), entries)._without_dead_ends()

    def uses(self, step_costs: Array, counts: Array) -> Array:
        """How often each edge is expected to be taken, if each sentence is said `counts` times.

        `step_costs` has the cost of each arc of the network, and then the final cost of each state.
        """
        graph, costs = self.graph, step_costs.take(self.steps)
        at_end, at_entry = np.full(graph.size, np.inf), np.full(graph.size, np.inf)
        at_end[-1] = 0
        backward = np.asarray(graph.path_costs(costs, at_end))
        possible = (self.entries >= 0) & (backward.take(self.entries) < np.inf)
        # A sentence enters with its count over its probability, so forward times backward is a count.
        at_entry[self.entries[possible]] = -np.log(counts[possible]) - backward.take(self.entries[possible])
        forward = np.asarray(graph.reverse.path_costs(costs, at_entry))
        return np.exp(-(forward.take(graph.sources) + costs + backward.take(graph.targets)))

    def _without_dead_ends(self) -> "Trellis":
        whole = self.graph
        useful = whole.reverse.distances(np.array([whole.size - 1])) >= 0
        numbers, kept = np.where(useful, np.cumsum(useful) - 1, -1), useful.take(whole.targets)
        graph = Graph(int(useful.sum()), numbers.take(whole.sources[kept]), numbers.take(whole.targets[kept]))
        return Trellis(graph, self.steps[kept], numbers.take(self.entries))
