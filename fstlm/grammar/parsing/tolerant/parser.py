"""The likeliest meaning of a sentence that the grammar rejects, and how sure it is.

A *reading* aligns the sentence with one of the grammar's. It may skip heard words, supply the grammar's own,
and leave a slot unfilled, but it takes a slot's words only as they were heard. docs/meaning.md has the method.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fstlm.base.arrays import offsets_of
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.parsing import parser as exact
from fstlm.grammar.parsing.parser import Language, Parse, SlotSpan, derived_meanings, meanings_of
from fstlm.grammar.parsing.tolerant.evidence import evidence_of
from fstlm.grammar.parsing.tolerant.reading import Reading, reading_of
from fstlm.grammar.parsing.tolerant.settings import TOLERANCE, ToleranceSettings
from fstlm.grammar.parsing.tolerant.slot_kinds import loose_slots
from fstlm.grammar.tree import Grammar
from fstlm.text.corpus import Corpus, Text
from fstlm.text.vocabulary import END
from fstlm.wfst.matching.chart import ChartParser
from fstlm.wfst.matching.derivations import Derivations
from fstlm.wfst.matching.forward import Matcher

if TYPE_CHECKING:
    from fstlm.grammar.parsing.tolerant.moves import Moves

_BATCH = 4096  # sentences


class TolerantMeaning(NamedTuple):
    """A `Meaning` that may rest on a part of the sentence. Off the subject it is empty, with confidence 0."""

    tags: list[str]
    slots: dict[str, str]
    spans: list[SlotSpan]
    confidence: float  # that the sentence is on the subject and has these tags; 1 if it is accepted
    skipped: list[int]  # the positions of the words that it does not rest on
    accepted: bool = False


class TolerantParse(Parse):
    """A `Parse` whose `tags`, `slots` and `spans` may be those of a sentence nearby."""

    confidence: float
    skipped: list[int]


def tolerant_meanings(source: Language, sentences: Sequence[str]) -> list[TolerantMeaning]:
    """The exact meaning of each sentence that has one, and else the likeliest. The parser is built once."""
    parser, found = _parser_of(source), meanings_of(source, sentences)
    near = iter(parser.meanings([text for text, meaning in zip(sentences, found) if meaning is None]))
    return [next(near) if one is None else TolerantMeaning(*one, 1.0, [], accepted=True) for one in found]


def parse_tolerantly(source: Language, text: Text) -> Iterator[TolerantParse]:
    """`parse_text`, with the likeliest meaning for each sentence that is rejected."""
    parses, parser = exact.parse_text(source, text), _parser_of(source)

    def stream() -> Iterator[TolerantParse]:
        while batch := list(islice(parses, _BATCH)):
            near = iter(parser.meanings([parse["text"] for parse in batch if not parse["accepted"]]))
            for parse in batch:
                if parse["accepted"]:
                    yield {**parse, "confidence": 1.0, "skipped": []}
                    continue
                meaning = next(near)
                parse["tags"], parse["slots"] = meaning.tags, meaning.slots
                if meaning.spans:
                    parse["spans"] = meaning.spans
                yield {**parse, "confidence": meaning.confidence, "skipped": meaning.skipped}

    return stream()


class TolerantParser:
    """Searches the networks of a source's exact parser. Numba is loaded for the first sentence."""

    def __init__(self, source: Language, settings: ToleranceSettings = TOLERANCE) -> None:
        self.chart, self.settings = _chart_parser(source), settings
        self.loose = loose_slots(source) if isinstance(source, Grammar) else {}

    @cached_property
    def moves(self) -> "Moves":
        from fstlm.grammar.parsing.tolerant.moves import moves_of

        return moves_of(self.chart.network, self.chart.count, self.loose, self.settings)

    def meanings(self, sentences: Sequence[str]) -> list[TolerantMeaning]:
        """For sentences that the exact parser rejects."""
        readings = self.readings(sentences)
        near = [reading for reading in readings if reading]
        derivations = Derivations(
            Corpus.of([reading.heard for reading in near]),
            offsets_of(np.array([len(reading.outputs) for reading in near], int)),
            np.array([output for reading in near for output, _ in reading.outputs], int),
            np.array([heard for reading in near for _, heard in reading.outputs], int),
            self.chart.network.output_names,
        )
        meanings = derived_meanings(derivations)
        found = []
        for reading in readings:
            if reading is None:
                found.append(TolerantMeaning([], {}, [], 0.0, []))
                continue
            tags, slots, spans = next(meanings)
            spans = list(map(reading.in_sentence, spans))
            found.append(TolerantMeaning(tags, slots, spans, self._confidence(reading), reading.skipped))
        return found

    def readings(self, sentences: Sequence[str]) -> list[Reading | None]:
        """The best reading of each sentence; None if its score is below the threshold."""
        if not sentences:
            return []
        from fstlm.grammar.parsing.tolerant.search import best_readings

        corpus, network = Corpus.of(sentences), self.chart.network
        evidence = evidence_of(corpus.vocabulary, network.vocabulary, self.settings)
        searched = np.flatnonzero((corpus.tokens != END) & ~evidence.is_hesitation.take(corpus.tokens))
        offsets = searched.searchsorted(corpus.offsets)
        scores, shares, step_offsets, steps = best_readings(
            self.moves, evidence, corpus.tokens.take(searched), offsets, self.settings
        )
        positions = (searched - corpus.offsets[:-1].repeat(np.diff(offsets))).tolist()
        found: list[Reading | None] = []
        rows = zip(corpus, scores.tolist(), shares.tolist(), pairwise(offsets), pairwise(step_offsets))
        for text, score, share, (first, stop), (first_step, last_step) in rows:
            if score < self.settings.threshold:
                found.append(None)
                continue
            path = steps[first_step:last_step].tolist()
            words = text.split(" ")
            found.append(
                reading_of(words, positions[first:stop], path, network.output_names, self.loose, score, share)
            )
        return found

    def _confidence(self, reading: Reading) -> float:
        odds_against = math.exp((self.settings.threshold - reading.score) / self.settings.temperature)
        return round(reading.share / (1 + odds_against), 4)


_parser_of = lru_cache(16)(TolerantParser)


def _chart_parser(source: Language) -> ChartParser:
    parser = exact.tagger(source) or exact._scorer(source)
    if isinstance(parser, Matcher):
        return ChartParser(parser.network)
    if not isinstance(parser, ChartParser):
        cause = "tolerant parsing needs a grammar, and this is an n-gram model"
        raise FstlmError(cause, Place(source.name), "give the grammar that has the tags and slots")
    return parser
