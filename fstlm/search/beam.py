"""CTC Viterbi beam search by token passing (Young, Russell and Thornton, 1989), through `automaton`.

A hypothesis is at a node, has an n-gram history, and holds the token of the last frame, or BLANK. In each
frame it reads a blank, holds its token, or takes a token edge; by CTC's rule a token cannot follow itself
without a blank between. Of the hypotheses that agree in those three things only the best goes on.

    score = am - lm_weight * cost + word_bonus * words

Each finished word leaves a record in the trace. For lattices, so does each meeting of two hypotheses that
have different words.
"""

from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.compiling import compiled, inlined
from fstlm.search.automaton import (
    UNBUILT,
    Pools,
    Tables,
    build_token_edges,
    exit_cost,
    final_cost,
    joined_node,
    prepaid_backoff,
    state_of,
)
from fstlm.search.settings import Weights
from fstlm.search.spelled import ANY, NONE
from fstlm.wfst.network import EPSILON

BLANK = -1
START, WORD, FREE_TOKEN, MEETING, END_OF_SENTENCE = range(5)  # the kinds of record
ACTIVE, NEXT, RECORDS, FRAMES, NEXT_IS_FULL, TRACE_IS_FULL = range(6)  # in `Beam.counts`
_WIDEST_HISTOGRAM = 200.0

HYPOTHESIS = np.dtype(
    [
        ("score", "f8"),
        ("am", "f8"),
        ("cost", "f8"),  # the language model's, look-ahead included
        ("node", "i4"),
        ("history", "i4"),
        ("token", "i4"),
        ("record", "i4"),  # its last in the trace
        ("word_start", "i4"),  # the frame of the first token of the word in progress
        ("slot", "i4"),  # in the hash table
        ("is_fresh", "i8"),  # it has just reached its node, whose exits are still to be taken
    ]
)
RECORD = np.dtype(
    [
        ("score", "f8"),  # this, am and cost are totals, along the best path to the record
        ("am", "f8"),
        ("cost", "f8"),
        ("other_score", "f8"),  # of a meeting: the same, along the path that lost
        ("other_am", "f8"),
        ("other_cost", "f8"),
        ("kind", "i4"),
        ("previous", "i4"),
        ("other", "i4"),  # of a meeting: the last record of the path that lost
        ("symbol", "i4"),  # the word, or a wildcard's token
        ("start", "i4"),  # frames
        ("end", "i4"),
        ("letters", "i4"),  # the bytes of the word's spelling; none for a wildcard
        ("last_symbol", "i4"),  # the last record on the best path to here that is no meeting
    ]
)


class Beam(NamedTuple):
    """The state of one utterance's search."""

    active: Array  # of HYPOTHESIS
    next: Array  # of the same size
    # Open addressing, four times that size. A slot is taken only if the row that it names points back at it.
    slots: Array
    trace: Array  # of RECORD, each after those that it points to
    counts: Array
    histogram: Array

    @classmethod
    def at_start(cls, state: int, history: int) -> "Beam":
        """Before the first frame, which `advance` counts as frame -1."""
        hypotheses, trace = np.empty((2, 1 << 10), HYPOTHESIS), np.empty(1 << 11, RECORD)
        hypotheses[0, 0] = 0, 0, 0, state, history, BLANK, 0, 0, 0, True
        trace[0] = 0, 0, 0, 0, 0, 0, START, NONE, NONE, EPSILON, 0, 0, 0, 0
        slots, counts = np.zeros(4 << 10, np.int32), np.array([1, 0, 1, -1, False, False])
        return cls(hypotheses[0], hypotheses[1], slots, trace, counts, np.empty(128, np.int32))


@compiled
def advance(
    tables: Tables, pools: Pools, beam: Beam, weights: Weights, log_probs: Array, blanks: Array
) -> int:
    """Read frames x tokens, and return how many frames were read. Fewer than all means that room ran out.

    `blanks` are the tokens that write nothing. A new beam has one hypothesis, whose node is still a state.
    """
    counts = beam.counts
    if counts[FRAMES] < 0:
        counts[NEXT] = 0
        opening = _candidate(beam, beam.active[0])
        opening.node = joined_node(tables, pools, np.int64(opening.node))
        if opening.node:
            _compete(pools, beam, weights)
        if not _close_frame(tables, pools, beam, weights, -weights.beam, counts[RECORDS]):
            return 0
        for row in range(counts[ACTIVE]):
            beam.active[row].node += 1  # the first word needs no boundary before it
    for frame in range(len(log_probs)):
        records = counts[RECORDS]
        threshold = _read_frame(tables, pools, beam, weights, log_probs[frame], blanks)
        if not _close_frame(tables, pools, beam, weights, threshold, records):
            return frame
    return len(log_probs)


@compiled
def finish(tables: Tables, pools: Pools, beam: Beam, weights: Weights) -> int:
    """The record in which all whole sentences meet, or NONE. The search itself can go on."""
    beam.counts[NEXT] = 0
    for row in range(beam.counts[ACTIVE]):
        node = pools.nodes[beam.active[row].node]
        cost = (
            np.inf
            if node.depth
            else final_cost(tables, np.int64(node.state), np.int64(beam.active[row].history))
        )
        if cost < np.inf:
            ending = _candidate(beam, beam.active[row])
            ending.node = ending.history = ending.token = 0
            ending.score -= weights.lm_weight * cost
            ending.cost += cost
            _compete(pools, beam, weights)
    if not beam.counts[NEXT]:
        return NONE
    _leave_record(beam, beam.next[0]).kind = END_OF_SENTENCE
    return beam.next[0].record


@compiled
def _read_frame(
    tables: Tables, pools: Pools, beam: Beam, weights: Weights, log_probs: Array, blanks: Array
) -> float:
    """From `active` to `next`. Returns the score below which a hypothesis is out of the beam."""
    blank = best_token = threshold = -np.inf
    for token in blanks:
        blank = max(blank, log_probs[token])
    for token in tables.piece_tokens:
        best_token = max(best_token, log_probs[token])
    beam.counts[NEXT] = 0
    for row in range(beam.counts[ACTIVE]):
        old = beam.active[row]
        for holds in range(1 if old.token == BLANK else 2):
            log_prob = log_probs[old.token] if holds else blank
            if old.score + log_prob > threshold:
                new = _candidate(beam, old)
                new.token = old.token if holds else BLANK
                new.score += log_prob
                new.am += log_prob
                threshold = max(threshold, new.score - weights.beam)
                _compete(pools, beam, weights)
        if old.score + best_token <= threshold:
            continue
        node = pools.nodes[old.node]
        if node.token_edge_count == UNBUILT and not build_token_edges(tables, pools, np.int64(old.node)):
            continue
        for edge_row in range(node.first_token_edge, node.first_token_edge + node.token_edge_count):
            edge = pools.token_edges[edge_row]
            score = old.score + log_probs[edge.token] - weights.lm_weight * edge.cost
            if score > threshold and edge.token != old.token:
                new = _candidate(beam, old)
                new.node, new.token, new.score, new.is_fresh = edge.node, edge.token, score, True
                new.am += log_probs[edge.token]
                new.cost += edge.cost
                if not node.depth:
                    new.word_start = beam.counts[FRAMES]
                if pools.nodes[edge.node].byte == ANY:
                    record = _leave_record(beam, new)
                    record.kind, record.symbol = FREE_TOKEN, edge.token
                threshold = max(threshold, score - weights.beam)
                _compete(pools, beam, weights)
    return threshold


@compiled
def _close_frame(
    tables: Tables, pools: Pools, beam: Beam, weights: Weights, threshold: float, records_before: int
) -> bool:
    """Take exits until no hypothesis of `next` is fresh, and prune. If room ran out, undo the frame."""
    counts, row = beam.counts, 0
    while row < counts[NEXT]:
        old = beam.next[row]
        row += 1
        if not old.is_fresh:
            continue
        old.is_fresh, node = False, pools.nodes[old.node]
        for arc_row in range(node.first_arc, node.first_arc + node.exit_count * (old.score > threshold)):
            arc = tables.arcs[arc_row]
            cost, history = exit_cost(tables, arc_row, np.int64(old.history))
            if arc.label != NONE:
                cost -= prepaid_backoff(tables, np.int64(node.state), np.int64(old.history))
            score = old.score - weights.lm_weight * (cost - node.lookahead)
            score += weights.word_bonus * (node.depth > 0)  # a silent word would gain it without end
            if not score > threshold:
                continue
            target = np.int64(arc.target)
            is_backoff = arc.label == NONE and node.state < tables.ngram_states
            if target < tables.ngram_states and not is_backoff:
                target = state_of(tables, history)
            new = _candidate(beam, old)
            new.node = pools.joined_nodes[target] or joined_node(tables, pools, target)
            if not new.node:
                break
            new.history, new.score, new.is_fresh = history, score, True
            new.cost += cost - node.lookahead
            if arc.word != EPSILON:
                record = _leave_record(beam, new)
                record.kind, record.symbol, record.letters = WORD, arc.word, node.depth * (node.byte != ANY)
                record.start = new.word_start if node.depth else record.end
            row = min(row, _compete(pools, beam, weights))  # an epsilon may improve an earlier hypothesis
        if node.depth and node.byte != ANY and node.first_arc + node.exit_count == node.stop_arc:
            old.score = -np.inf  # no longer word starts with this one
    if counts[NEXT_IS_FULL] or counts[TRACE_IS_FULL] or pools.full[0] or pools.full[1] or pools.full[2]:
        counts[RECORDS] = records_before
        return False
    _prune(beam, weights)
    counts[FRAMES] += 1
    return True


@inlined
def _candidate(beam: Beam, old: np.void) -> np.void:
    """A copy of a hypothesis in the first free row of `next`, to be changed and then to `_compete`."""
    beam.next[beam.counts[NEXT]] = old
    return beam.next[beam.counts[NEXT]]


@inlined
def _compete(pools: Pools, beam: Beam, weights: Weights) -> int:
    """Keep the candidate unless a better hypothesis is in its place. Returns its row, or the free one."""
    hypotheses, count, mask = beam.next, beam.counts[NEXT], len(beam.slots) - 1
    new = hypotheses[count]
    slot = ((new.node * 40503 + new.history) * 2654435761 + new.token * 97) >> 3 & mask
    while True:
        row = np.int64(beam.slots[slot])
        if row >= count or hypotheses[row].slot != slot:
            break
        held = hypotheses[row]
        if held.node == new.node and held.history == new.history and held.token == new.token:
            is_close = abs(new.score - held.score) < weights.lattice_beam and held.record != new.record
            if is_close and not (new.node and pools.nodes[new.node].byte == ANY):
                _meet(beam.trace, beam.counts, held, new)
            if new.score <= held.score:
                return count
            new.slot = slot
            hypotheses[row] = new
            return row
        slot = (slot + 1) & mask
    if count + 1 == len(hypotheses):
        beam.counts[NEXT_IS_FULL] = True
    else:
        beam.slots[slot], new.slot = count, slot
        beam.counts[NEXT] += 1
    return count


@compiled
def _meet(trace: Array, counts: Array, held: np.void, new: np.void) -> None:
    """If two hypotheses in one place have different words, let both go on from a record of their meeting."""
    one, other = trace[held.record].last_symbol, trace[new.record].last_symbol
    while one != other and trace[one].kind == trace[other].kind and trace[one].symbol == trace[other].symbol:
        one = trace[trace[one].previous].last_symbol
        other = trace[trace[other].previous].last_symbol
    if one == other:
        return
    if counts[RECORDS] + 1 == len(trace):
        counts[TRACE_IS_FULL] = True
        return
    winner, loser = (new, held) if new.score > held.score else (held, new)
    meeting = trace[counts[RECORDS]]
    meeting.kind, meeting.symbol, meeting.letters = MEETING, EPSILON, 0
    meeting.start = meeting.end = counts[FRAMES]
    meeting.previous, meeting.other = winner.record, loser.record
    meeting.score, meeting.am, meeting.cost = winner.score, winner.am, winner.cost
    meeting.other_score, meeting.other_am, meeting.other_cost = loser.score, loser.am, loser.cost
    meeting.last_symbol = trace[winner.record].last_symbol
    held.record = new.record = counts[RECORDS]
    counts[RECORDS] += 1


@inlined
def _leave_record(beam: Beam, hypothesis: np.void) -> np.void:
    """A new last record for the hypothesis, whose kind and symbol the caller fills in."""
    number = beam.counts[RECORDS]
    if number + 1 == len(beam.trace):
        beam.counts[TRACE_IS_FULL] = True
        return beam.trace[number]
    beam.counts[RECORDS] += 1
    record = beam.trace[number]
    record.previous, record.last_symbol, record.symbol, record.letters = hypothesis.record, number, EPSILON, 0
    record.score, record.am, record.cost = hypothesis.score, hypothesis.am, hypothesis.cost
    record.start = record.end = beam.counts[FRAMES] + 1
    hypothesis.record = number
    return record


@inlined
def _prune(beam: Beam, weights: Weights) -> None:
    """From `next` to `active`: those in the beam, and about `most_active` at most. The best comes first."""
    hypotheses, best = beam.next[: beam.counts[NEXT]], 0
    for row in range(len(hypotheses)):
        if hypotheses[row].score > hypotheses[best].score:
            best = row
    width = weights.beam
    if len(hypotheses) > weights.most_active:
        width = _narrowed(hypotheses, hypotheses[best].score, weights, beam.histogram)
    kept = 0
    for row in range(len(hypotheses)):
        if hypotheses[row].score > hypotheses[best].score - width:
            beam.active[kept] = hypotheses[row]
            if row == best:
                beam.active[kept] = beam.active[0]
                beam.active[0] = hypotheses[row]
            kept += 1
    beam.counts[ACTIVE] = kept


@compiled
def _narrowed(hypotheses: Array, best_score: float, weights: Weights, histogram: Array) -> float:
    """Histogram pruning (Steinbiss, Tran and Ney, 1994): the width that holds `most_active` hypotheses."""
    step = min(weights.beam, _WIDEST_HISTOGRAM) / len(histogram)
    for bar in range(len(histogram)):
        histogram[bar] = 0
    for one in hypotheses:
        if best_score - one.score < step * (len(histogram) - 1):
            histogram[int((best_score - one.score) / step)] += 1
    total = 0
    for bar in range(len(histogram)):
        total += histogram[bar]
        if total >= weights.most_active:
            return (bar + 1) * step
    return weights.beam
