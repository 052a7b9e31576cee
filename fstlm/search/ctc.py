"""The CTC search of one graph: over a whole recording, or fed in chunks."""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array
from fstlm.search import beam as beams
from fstlm.search.beam import ACTIVE, NEXT_IS_FULL, RECORDS, Beam
from fstlm.search.graph import SearchGraph, doubled
from fstlm.search.settings import SEARCH, Weights
from fstlm.search.spelled import NONE
from fstlm.search.traceback import Trace


@dataclass(frozen=True, eq=False)
class CtcSearch:
    """A graph, and how to search it."""

    graph: SearchGraph
    weights: Weights
    blanks: Array  # the tokens that write nothing

    @classmethod
    def of(cls, graph: SearchGraph, weights: Weights) -> "CtcSearch":
        tokens = graph.lexicon.tokens
        punctuation = [token for token, piece in enumerate(tokens.pieces) if piece == b""]
        return cls(graph, weights, np.array([tokens.blank, *punctuation], np.int32))

    def run(self, log_probs: Array) -> Trace | None:
        """Search frames x tokens. None if no sentence fits."""
        return self.settled(self._pass(log_probs, self.weights), log_probs)

    def settled(self, trace: Trace | None, log_probs: Array) -> Trace | None:
        """The result of a first pass; or if its beam has lost every whole sentence, that of a wider one."""
        weights = self.weights
        for _ in range(SEARCH.wider_passes):
            if trace is not None:
                break
            weights = weights.with_beam(weights.beam * SEARCH.widening)
            most_active = max(min(weights.most_active, SEARCH.most_when_widened), self.weights.most_active)
            weights = weights._replace(most_active=most_active)
            trace = self._pass(log_probs, weights)
        return trace

    def _pass(self, log_probs: Array, weights: Weights) -> Trace | None:
        search = Pass(self, weights)
        search.read(log_probs)
        return search.ended()


class Pass:
    """One left-to-right pass over an utterance. It enlarges whatever the compiled search runs out of."""

    def __init__(self, search: CtcSearch, weights: Weights, start_state: int | None = None) -> None:
        self._graph, self._blanks, self._weights = search.graph, search.blanks, weights
        state = self._graph.start_state if start_state is None else start_state
        self._beam = Beam.at_start(state, self._graph.start_history)

    def read(self, log_probs: Array) -> None:
        """Go on through these frames x tokens."""
        graph = self._graph
        with graph.lock:
            while True:
                read = beams.advance(
                    graph.tables, graph.pools, self._beam, self._weights, log_probs, self._blanks
                )
                log_probs = log_probs[read:]
                if not self._make_room():
                    return

    def so_far(self) -> Trace | None:
        """The best path to here, whether or not it is a sentence yet."""
        if not self._beam.counts[ACTIVE]:
            return None
        return Trace(self._graph, self._weights, self._beam.trace, int(self._beam.active["record"][0]))

    def ended(self) -> Trace | None:
        """The paths that are whole sentences here, if any."""
        graph, records = self._graph, self._beam.counts[RECORDS]
        with graph.lock:
            last = beams.finish(graph.tables, graph.pools, self._beam, self._weights)
            while self._make_room():
                self._beam.counts[RECORDS] = records
                last = beams.finish(graph.tables, graph.pools, self._beam, self._weights)
        return None if last == NONE else Trace(graph, self._weights, self._beam.trace, last)

    def _make_room(self) -> bool:
        """False if nothing was full."""
        beam = self._beam
        next_is_full, trace_is_full = beam.counts[NEXT_IS_FULL:].tolist()
        if next_is_full:
            active = doubled(beam.active)
            beam = beam._replace(
                active=active, next=np.empty_like(active), slots=np.zeros(4 * len(active), np.int32)
            )
        if trace_is_full:
            beam = beam._replace(trace=doubled(beam.trace))
        beam.counts[NEXT_IS_FULL:] = False
        self._beam = beam
        return self._graph.make_room() or bool(next_is_full or trace_is_full)
