"""The paths of a transducer that write an output, for each of many outputs in turn.

Composing with "anything, the output, anything" visits the whole network each time. Here the search starts at
the arcs that write the output and goes both ways, so it costs only what it finds.
"""

from collections.abc import Callable

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges, sorted_distinct
from fstlm.wfst.network import Network


class PathsByOutput:
    """The network must be trim, and have outputs."""

    def __init__(self, network: Network) -> None:
        self.network, self.outputs = network, np.asarray(network.outputs)
        self._writing = _index(self.outputs, len(network.output_names))
        self._entering = _index(network.targets, network.state_count)
        self._leaving = _index(network.sources, network.state_count)
        self._is_reached = np.zeros(network.state_count, bool)  # all False between searches

    def writing(self, outputs: list[int]) -> Network | None:
        """An acceptor with each path that writes one of these outputs, once and at its cost; None if none."""
        network, marked = self.network, self._writing(np.array(outputs, int))
        if not len(marked):
            return None
        # The states before the first such output, and a second copy of those after it.
        before, to_mark = self._reached(network.sources.take(marked), self._entering, network.sources)
        after, from_mark = self._reached(network.targets.take(marked), self._leaving, network.targets)
        to_mark = to_mark[~np.isin(self.outputs.take(to_mark), outputs)]

        def early(states: Array) -> Array:
            return before.searchsorted(states)

        def late(states: Array) -> Array:
            return len(before) + after.searchsorted(states)

        sources = [
            early(network.sources[to_mark]),
            early(network.sources[marked]),
            late(network.sources[from_mark]),
        ]
        targets = [
            early(network.targets[to_mark]),
            late(network.targets[marked]),
            late(network.targets[from_mark]),
        ]
        arcs = np.concatenate([to_mark, marked, from_mark])
        return Network.from_arcs(
            network.vocabulary,
            int(before.searchsorted(network.start)),
            np.concatenate(sources),
            np.concatenate(targets),
            network.words.take(arcs),
            network.costs.take(arcs),
            np.append(np.full(len(before), np.inf), network.final_costs.take(after)),
            name=network.name,
        )

    def _reached(self, states: Array, arcs_of: Callable[[Array], Array], ends: Array) -> tuple[Array, Array]:
        """The states that are reached by going to the `ends` of arcs, in order, and the arcs on the way."""
        frontiers, arcs = [], []
        while len(states := sorted_distinct(states[~self._is_reached.take(states)])):
            self._is_reached[states] = True
            frontiers.append(states)
            arcs.append(arcs_of(states))
            states = ends.take(arcs[-1])
        reached = np.sort(np.concatenate(frontiers))
        self._is_reached[reached] = False
        return reached, np.concatenate(arcs)


def _index(keys: Array, size: int) -> Callable[[Array], Array]:
    """From some keys, all below `size`, to the rows that have one of them."""
    order, counts = keys.argsort(kind="stable"), np.bincount(keys, minlength=size)
    offsets = offsets_of(counts)
    return lambda wanted: order.take(ranges(offsets.take(wanted), counts.take(wanted)))
