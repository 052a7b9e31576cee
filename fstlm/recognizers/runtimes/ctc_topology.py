"""H: the transducer from a CTC model's frames to its tokens, and the size of its composition with a graph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fstlm.base.arrays import Array, find_sorted, offsets_of, pair, ranges, sorted_distinct
from fstlm.wfst.openfst.binary import Machine

_AFTER_BLANK, _AFTER_BOUNDARY = 0, 1  # the states of blank frames; each token's own state follows them


@dataclass(frozen=True, eq=False)
class Topology:
    """Which tokens are heard, and as what.

    Attributes:
        labels: For each token id, the label that it is written as, or 0 if it is not heard. Tokens that
            differ only in case share one.
        blank: The blank's token id.
        boundary: The label between words, or 0. It counts once however often it comes, and not at the start.
        punctuation: The label of all punctuation, or 0. It is written for every frame, and needs no state.
    """

    labels: Array
    blank: int
    boundary: int = 0
    punctuation: int = 0

    def machine(self) -> Machine:
        """The exact topology, in which a doubled token needs a blank between. Input is the token id + 1.

        It has a state for each token that is heard, and an arc for each pair of them.
        """
        tokens = np.append(np.flatnonzero(self.labels), self.blank)
        labels = np.append(self.labels.take(tokens[:-1]), 0)
        has_state = (labels != 0) & (labels != self.punctuation)
        own_states = np.where(has_state, _AFTER_BOUNDARY + np.cumsum(has_state), _AFTER_BLANK)
        is_boundary = has_state & (labels == self.boundary)
        follows_boundary = np.concatenate([[False, bool(self.boundary)], is_boundary[has_state]])[:, None]
        states = np.arange(len(follows_boundary))[:, None]
        # A row for each state, and a column for each token.
        is_repeat = (states == own_states) & has_state | follows_boundary & is_boundary
        targets = np.where(follows_boundary & (labels == 0), _AFTER_BOUNDARY, own_states)
        return Machine(
            _AFTER_BOUNDARY if self.boundary else _AFTER_BLANK,
            states.repeat(len(tokens)),
            targets.ravel(),
            np.tile(tokens + 1, len(states)),
            np.where(is_repeat, 0, labels).ravel(),
            np.zeros(targets.size, np.float32),
            np.zeros(len(states)),
        )

    @cached_property
    def _token_counts(self) -> Array:
        """For each label."""
        return np.bincount(self.labels)

    def arcs_with(self, graph: Machine) -> int:
        """About how many arcs the composition with this graph has, from one sort of the graph's arcs.

        Each state is copied for each token that can lead to it, and once for blank.
        """
        state_count = len(graph.final_costs)
        is_empty = graph.inputs == 0
        widths = np.where(is_empty, 1, self._token_counts.take(graph.inputs))
        leaving = np.bincount(graph.sources, widths, state_count)
        is_entered = ~is_empty & (graph.inputs != self.punctuation)
        entries = sorted_distinct(pair(graph.targets[is_entered], graph.inputs[is_entered]))
        passed = _past_empty_arcs(entries, graph.with_arcs(np.flatnonzero(is_empty)))

        def arcs(copies: Array, own_arcs: int) -> float:
            states = copies >> 32
            for_tokens = self._token_counts.take(copies & 0xFFFFFFFF) @ (leaving.take(states) + 2 * own_arcs)
            return float(for_tokens + (leaving + own_arcs).take(sorted_distinct(states)).sum())

        # After an empty arc, composition lets neither a blank nor a repeat follow.
        return int(arcs(entries, 1) + arcs(passed, 0))


def _past_empty_arcs(entries: Array, empty: Machine) -> Array:
    """The (state, label) keys that one or more empty arcs lead to from these."""
    degrees = np.bincount(empty.sources, minlength=len(empty.final_costs))
    offsets, reached = offsets_of(degrees), entries[:0]
    while len(entries):
        states = entries >> 32
        counts = degrees.take(states)
        targets = empty.targets.take(ranges(offsets.take(states), counts))
        entries = sorted_distinct(pair(targets, (entries & 0xFFFFFFFF).repeat(counts)))
        entries = entries[find_sorted(reached, entries) < 0]
        reached = np.sort(np.append(reached, entries))
    return reached
