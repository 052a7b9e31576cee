"""Viterbi beam search for the cheapest way to read a sentence as one of the grammar's.

Costs are counted from that of skipping every word. So a token that skips a word stays as it is, and only a
match, which lowers the cost, makes work. After each word, Dijkstra's algorithm follows the moves that read
nothing. Tokens recombine if they have the same state, calls and intent, so that rival intents survive.

Composition with an edit transducer would expand the whole network at each word, and cannot follow calls.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.compiling import compiled
from fstlm.grammar.parsing.tolerant.agenda import (
    NONE,
    Agenda,
    clear,
    is_full,
    keep,
    mixed,
    new_agenda,
    offer,
    take,
)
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
from fstlm.grammar.parsing.tolerant.reading import ANY_INTENT, SILENT, SUPPLIED, BestPath
from fstlm.grammar.parsing.tolerant.settings import ToleranceSettings
from fstlm.text.vocabulary import UNKNOWN

_FINISHED = 1  # the state at which the first network is left
_FIRST_CAPACITY = 1 << 12

_Token = Any  # a record of `Agenda.tokens`


class _Results(NamedTuple):
    scores: Array
    shares: Array
    intents: Array  # those that are wanted, or ANY_INTENT; and afterwards those that were found
    offsets: Array  # of each sentence's steps
    steps: Array  # last first


def best_paths(
    moves: Moves,
    evidence: Evidence,
    words: Array,
    offsets: Array,
    intents: list[int],
    settings: ToleranceSettings,
) -> list[BestPath | None]:
    """The best path for each sentence, if one is within the beam.

    Sentence n is `words[offsets[n]:offsets[n + 1]]`, as rows of `evidence`. Its path must have `intents[n]`,
    which is ANY_INTENT or that of an earlier path. After each word at most `settings.most_tokens` are
    expanded, whatever the size of the grammar.
    """
    paths: list[BestPath | None] = []
    capacity = _FIRST_CAPACITY
    while len(rest := offsets[len(paths) :]) > 1:
        wanted = np.array(intents[len(paths) :], np.int64)
        steps = np.empty((capacity + 4 * (rest[-1] - rest[0]), 3), np.int32)
        results = _Results(
            np.empty(len(wanted)), np.empty(len(wanted)), wanted, np.zeros(len(rest), np.int64), steps
        )
        done = _search_all(moves, evidence, words, rest, settings, new_agenda(capacity), results)
        rows = zip(*(column[:done].tolist() for column in results[:3]), pairwise(results.offsets.tolist()))
        for score, share, intent, (first, stop) in rows:
            paths.append(BestPath(score, share, intent, steps[first:stop][::-1]) if score > -np.inf else None)
        capacity *= 2
    return paths


@compiled
def _search_all(
    moves: Moves,
    evidence: Evidence,
    words: Array,
    offsets: Array,
    settings: ToleranceSettings,
    agenda: Agenda,
    results: _Results,
) -> int:
    """Fill in the results, and return for how many sentences there was room."""
    tokens = agenda.tokens
    for sentence in range(len(offsets) - 1):
        length, row = offsets[sentence + 1] - offsets[sentence], results.offsets[sentence]
        _search(moves, evidence, words[offsets[sentence] : offsets[sentence + 1]], settings, agenda)
        if is_full(agenda) or row + agenda.counts[0].tokens > len(results.steps):
            return sentence
        last, cost, share = _best_end(agenda, length, results.intents[sentence], settings)
        results.scores[sentence], results.shares[sentence] = -cost - settings.skip * length, share
        results.intents[sentence] = tokens[last].intent
        while last != NONE:
            token, step = tokens[last], results.steps[row]
            step[0], step[1], step[2] = token.word, token.position, token.output
            row += token.word != SILENT or token.output != 0
            last = token.previous
        results.offsets[sentence + 1] = row
    return len(offsets) - 1


@compiled
def _search(
    moves: Moves, evidence: Evidence, words: Array, settings: ToleranceSettings, agenda: Agenda
) -> None:
    tokens, active, actives, best = agenda.tokens, agenda.active, 0, 0.0
    clear(agenda)  # the first token is the same for every sentence: all zeros, but for these
    tokens[0].previous, tokens[0].word = NONE, SILENT
    offer(agenda, settings.gap)
    for position in range(len(words) + 1):
        for _ in range(settings.most_tokens):
            number = take(agenda)
            if number == NONE or tokens[number].cost > best + settings.beam:
                break
            active[actives], actives = number, actives + 1
            _move(moves, agenda, number, best + settings.beam, settings)
        agenda.counts[0].queued = 0
        if position == len(words) or is_full(agenda):
            break
        kept = 0
        for number in active[:actives]:
            token = tokens[number]
            if token.cost <= best + settings.beam:
                _match(moves, evidence, agenda, number, words[position], position, settings)
                if token.cost == agenda.places[token.place].lowest and not token.in_value:
                    active[kept], kept = number, kept + 1
        actives = kept
        if agenda.counts[0].queued:
            best = min(best, tokens[agenda.queue[0]].cost)


@compiled
def _match(
    moves: Moves,
    evidence: Evidence,
    agenda: Agenda,
    number: int,
    heard: int,
    position: int,
    settings: ToleranceSettings,
) -> None:
    """Offer a token for each arc that takes the heard word: as itself, inflected, or as a wildcard."""
    token = agenda.tokens[number]
    first, stop = moves.arc_offsets[token.state], moves.arc_offsets[token.state + 1]
    cost = token.cost - settings.skip + settings.gap * (token.position < position)
    gain, in_value = evidence.gains[heard], token.depth > 0
    cost += settings.unannounced * (in_value and token.has_supplied != 0)
    for form, worth in (
        (evidence.forms[heard], gain + settings.slot_gain * in_value),
        (NO_WORD if in_value else evidence.inflections[heard], gain - settings.inflection),
        (UNKNOWN, -settings.free_word - settings.free_text * (in_value and not token.in_value)),
    ):
        arc = stop if form == NO_WORD else _first_arc(moves.arc_forms, first, stop, form)
        while arc < stop and moves.arc_forms[arc] == form:
            new = _draft(agenda, number, cost - worth + moves.arc_costs[arc], moves.arc_targets[arc])
            new.word, new.position, new.in_value = moves.arc_words[arc], position + 1, in_value
            new.has_supplied = False
            _write(new, moves.arc_outputs[arc], moves.roles)
            offer(agenda, settings.gap)
            arc += 1


@compiled
def _move(moves: Moves, agenda: Agenda, number: int, limit: float, settings: ToleranceSettings) -> None:
    """Offer the tokens that follow from this one with no word heard, and cost no more than `limit`."""
    token = agenda.tokens[number]
    if _FINISHED < token.state < 2 * moves.networks and token.state % 2:
        caller = agenda.tokens[token.caller]
        new = _draft(agenda, number, token.cost, caller.state)
        new.caller, new.calls = caller.caller, caller.calls
        offer(agenda, settings.gap)
    for move in range(moves.offsets[token.state], moves.offsets[token.state + 1]):
        kind, cost = moves.kinds[move], token.cost + moves.costs[move]
        if cost > limit:
            break
        if kind >= SUPPLY and token.depth:
            continue
        new = _draft(agenda, number, cost, moves.targets[move])
        if kind == CALL:
            waiting = keep(agenda)  # for the called network to be left
            new = _draft(agenda, number, cost, 2 * moves.labels[move])
            new.caller, new.calls = waiting, mixed(token.calls, moves.targets[move])
        elif kind >= SUPPLY:
            new.word, new.has_supplied = SUPPLIED, True
        else:
            _write(new, moves.labels[move], moves.roles)
            new.has_supplied *= new.state != _FINISHED  # so that an intent ends in one place
        offer(agenda, settings.gap)


@compiled
def _draft(agenda: Agenda, previous: int, cost: float, state: int) -> _Token:
    """A token that follows another, and that the next draft replaces unless it is kept."""
    agenda.tokens[agenda.counts[0].tokens] = agenda.tokens[previous]
    token = agenda.tokens[agenda.counts[0].tokens]
    token.previous, token.cost, token.state, token.word, token.output = previous, cost, state, SILENT, 0
    return token


@compiled
def _write(token: _Token, output: int, roles: Array) -> None:
    token.output, role = output, roles[output]
    if role == OPEN_STRICT or (token.depth and role == OPEN_LOOSE):
        token.depth += 1
    elif token.depth and role in (CLOSE_STRICT, CLOSE_LOOSE):
        token.depth -= 1
        token.in_value *= token.depth > 0
    elif role in (TAG, CLOSE_LOOSE):
        token.intent = mixed(token.intent, output)


@compiled
def _first_arc(forms: Array, first: int, stop: int, form: int) -> int:
    while first < stop:
        middle = (first + stop) // 2
        first, stop = (middle + 1, stop) if forms[middle] < form else (first, middle)
    return first


@compiled
def _best_end(
    agenda: Agenda, length: int, intent: int, settings: ToleranceSettings
) -> tuple[int, float, float]:
    """The best finished token of that intent, its cost, and its share among the best of all intents."""
    tokens = agenda.tokens[: agenda.counts[0].tokens]
    best, lowest = NONE, np.inf
    for number, token in enumerate(tokens):
        if token.state == _FINISHED:
            token.cost += settings.gap * (token.position < length)
            place = agenda.places[token.place]
            if place.newest > number or token.cost < tokens[place.newest].cost:
                place.newest = number
            if token.cost < lowest and (intent == ANY_INTENT or intent == token.intent):
                best, lowest = number, token.cost
    total = 0.0
    for number, token in enumerate(tokens):
        if token.state == _FINISHED and agenda.places[token.place].newest == number:
            total += np.exp((lowest - token.cost) / settings.temperature)
    return best, lowest, 1 / max(total, 1.0)
