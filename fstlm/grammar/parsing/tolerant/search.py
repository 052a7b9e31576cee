"""Viterbi beam search for the cheapest way to read a sentence as one of the grammar's.

Costs are counted from that of skipping every word. So a token that skips a word stays as it is, and only a
match, which lowers the cost, makes work. After each word, Dijkstra's algorithm follows the moves that read
nothing. Tokens recombine if they have the same state, calls and intent, so that rival intents survive.

Composition with an edit transducer would expand the whole network at each word, and cannot follow calls.
"""

import heapq
from typing import NamedTuple

import numba
import numpy as np

from fstlm.base.arrays import Array
from fstlm.grammar.parsing.tolerant.evidence import NO_WORD, Evidence
from fstlm.grammar.parsing.tolerant.moves import (
    CALL,
    CLOSE_LOOSE,
    CLOSE_STRICT,
    OPEN_LOOSE,
    OPEN_STRICT,
    SUPPLY,
    TAG,
    Moves,
)
from fstlm.grammar.parsing.tolerant.reading import SILENT, SUPPLIED
from fstlm.grammar.parsing.tolerant.settings import ToleranceSettings
from fstlm.text.vocabulary import UNKNOWN

_FINISHED = 1  # the state at which the first network is left
_NONE = -1


class _Token(NamedTuple):
    cost: float
    state: int
    intent: int  # a hash of the tags and loose slots so far
    caller: int  # the token to go on from when the called network is left
    calls: int  # a hash of the states to return to
    depth: int  # of slots, counted from the outermost strict one
    in_value: bool  # whether that slot has a word yet, so that its next one must follow at once
    position: int  # after the last word that was matched
    previous: int
    word: int  # that it heard, as the grammar has it; or SUPPLIED, or SILENT
    output: int


@numba.njit(cache=True, nogil=True)
def best_readings(
    moves: Moves, evidence: Evidence, words: Array, offsets: Array, settings: ToleranceSettings
) -> tuple[Array, Array, Array, Array]:
    """The best reading of each sentence, whose ids in `evidence` are `words[offsets[n]:offsets[n + 1]]`.

    Returns each one's score (-inf if there is none), its intent's share among all intents, the offsets of
    its steps, and the steps: rows of a token's word, position and output.
    """
    count = len(offsets) - 1
    scores, shares, step_offsets = np.full(count, -np.inf), np.zeros(count), np.zeros(count + 1, np.int64)
    steps = [(0, 0, 0)][:0]
    for number in range(count):
        sentence = words[offsets[number] : offsets[number + 1]]
        tokens, ends = _search(moves, evidence, sentence, settings)
        if ends:
            cost, last = min(ends)
            scores[number] = -cost - settings.skip * len(sentence)
            shares[number] = 1 / sum([np.exp((cost - rival) / settings.temperature) for rival, _ in ends])
            path = steps[:0]
            while last != _NONE:
                token = tokens[last]
                if token.word != SILENT or token.output:
                    path.append((token.word, token.position, token.output))
                last = token.previous
            steps.extend(path[::-1])
        step_offsets[number + 1] = len(steps)
    table = np.empty((len(steps), 3), np.int64)
    for row, step in enumerate(steps):
        table[row, 0], table[row, 1], table[row, 2] = step
    return scores, shares, step_offsets, table


@numba.njit(cache=True)
def _search(
    moves: Moves, evidence: Evidence, sentence: Array, settings: ToleranceSettings
) -> tuple[list[_Token], list[tuple[float, int]]]:
    """All tokens, and for each intent the cost and the number of its best finished one."""
    tokens = [_Token(0.0, 0, 0, _NONE, 0, 0, False, 0, _NONE, SILENT, 0)]
    queue = [(0.0, 0)]
    active = [(0, 0)][:0]  # tokens that may match a word, each with its place
    places = {0: 0}  # where tokens recombine, numbered by their key
    lowest, reached_at = [np.inf], [_NONE]  # for each place
    ends = {0: (np.inf, _NONE)}
    best = 0.0
    for position in range(len(sentence) + 1):
        added = 0
        while queue and added < settings.most_tokens:
            cost, number = heapq.heappop(queue)
            token = tokens[number]
            if token.state == _FINISHED:
                cost += settings.gap * (position < len(sentence))
                if token.intent not in ends or cost < ends[token.intent][0]:
                    ends[token.intent] = (cost, number)
                continue
            key = _mixed(
                _mixed(token.intent, token.calls), (token.state << 8) + 2 * token.depth + token.in_value
            )
            place = places.setdefault(key, len(lowest))
            if place == len(lowest):
                lowest.append(np.inf)
                reached_at.append(_NONE)
            # An older token must pay for a gap before it matches again, and cannot if it is in a value.
            if reached_at[place] == position or (cost >= lowest[place] + settings.gap and not token.in_value):
                continue
            lowest[place], reached_at[place] = min(cost, lowest[place]), position
            added += 1
            active.append((number, place))
            _move(moves, tokens, queue, number, best + settings.beam)
        queue.clear()
        if position == len(sentence):
            break
        kept = 0
        for number, place in active:
            token = tokens[number]
            if token.cost <= best + settings.beam:
                _match(moves, evidence, tokens, queue, number, sentence[position], position, settings)
                if token.cost == lowest[place] and not token.in_value:
                    active[kept] = (number, place)
                    kept += 1
        del active[kept:]
        if queue:
            best = min(best, queue[0][0])
    return tokens, [end for end in ends.values() if end[1] != _NONE]


@numba.njit(cache=True, inline="always")
def _match(
    moves: Moves,
    evidence: Evidence,
    tokens: list[_Token],
    queue: list[tuple[float, int]],
    number: int,
    heard: int,
    position: int,
    settings: ToleranceSettings,
) -> None:
    """Queue a token for each arc that takes the heard word: as itself, inflected, or as a wildcard."""
    token = tokens[number]
    first, stop = moves.arc_offsets[token.state], moves.arc_offsets[token.state + 1]
    cost = token.cost - settings.skip + settings.gap * (token.position < position)
    gain, in_value = evidence.gains[heard], token.depth > 0
    for form, worth in (
        (evidence.forms[heard], gain + settings.slot_gain * in_value),
        (NO_WORD if in_value else evidence.inflections[heard], gain - settings.inflection),
        (UNKNOWN, -settings.free_word - settings.free_text * (in_value and not token.in_value)),
    ):
        if form == NO_WORD:
            continue
        arc = _first_arc(moves.arc_forms, first, stop, form)
        while arc < stop and moves.arc_forms[arc] == form:
            word = np.int64(moves.arc_words[arc])
            output, total = np.int64(moves.arc_outputs[arc]), cost - worth + moves.arc_costs[arc]
            intent = _mixed(token.intent, output) if output else token.intent
            state, calls = np.int64(moves.arc_targets[arc]), (token.caller, token.calls)
            heapq.heappush(queue, (total, len(tokens)))
            tokens.append(
                _Token(
                    total, state, intent, *calls, token.depth, in_value, position + 1, number, word, output
                )
            )
            arc += 1


@numba.njit(cache=True, inline="always")
def _move(
    moves: Moves, tokens: list[_Token], queue: list[tuple[float, int]], number: int, limit: float
) -> None:
    """Queue the tokens that follow from this one with no word heard, and cost no more than `limit`."""
    token = tokens[number]
    if token.state < 2 * moves.networks and token.state % 2:
        caller = tokens[token.caller]
        slot = (token.depth, token.in_value, token.position)
        heapq.heappush(queue, (token.cost, len(tokens)))
        tokens.append(
            _Token(
                token.cost, caller.state, token.intent, caller.caller, caller.calls, *slot, number, SILENT, 0
            )
        )
    for move in range(moves.offsets[token.state], moves.offsets[token.state + 1]):
        kind, cost = moves.kinds[move], token.cost + moves.costs[move]
        if cost > limit:
            break
        if kind >= SUPPLY and token.depth:
            continue
        state, output = np.int64(moves.targets[move]), np.int64(moves.labels[move])
        intent, caller, calls, depth = token.intent, token.caller, token.calls, token.depth
        if kind == CALL:
            tokens.append(_Token(cost, state, 0, caller, calls, 0, False, 0, _NONE, SILENT, 0))
            caller, calls, state, output = len(tokens) - 1, _mixed(calls, state), 2 * output, 0
        role = moves.roles[output]
        if role == OPEN_STRICT or (depth and role == OPEN_LOOSE):
            depth += 1
        elif depth and (role == CLOSE_STRICT or role == CLOSE_LOOSE):
            depth -= 1
        elif role == TAG or role == CLOSE_LOOSE:
            intent = _mixed(intent, output)
        slot = (depth, token.in_value and depth > 0, token.position)
        word = SUPPLIED if kind >= SUPPLY else SILENT
        heapq.heappush(queue, (cost, len(tokens)))
        tokens.append(_Token(cost, state, intent, caller, calls, *slot, number, word, output))


@numba.njit(cache=True)
def _first_arc(forms: Array, first: int, stop: int, form: int) -> int:
    """`searchsorted` with no slice to allocate."""
    while first < stop:
        middle = (first + stop) // 2
        first, stop = (middle + 1, stop) if forms[middle] < form else (first, middle)
    return first


@numba.njit(cache=True)
def _mixed(so_far: int, number: int) -> int:
    """A 64-bit hash of a sequence, one number longer."""
    product = (so_far + number + 1) * 0x5851F42D4C957F2D
    return (product ^ (product >> 29)) * 0x2545F4914F6CDD1D
