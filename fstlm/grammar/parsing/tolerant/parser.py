"""The likeliest meaning of a sentence that the grammar rejects, and how sure it is.

A *reading* aligns the sentence with one of the grammar's. It may skip heard words, supply the grammar's
own, and leave a slot unfilled, but it takes a slot's words only as they were heard. See docs/meaning.md.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import compress, islice, tee
from typing import TYPE_CHECKING

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.compiling.fragments import lay_out
from fstlm.grammar.parsing import parser as exact
from fstlm.grammar.parsing.parser import Language, Parse, derived_meanings, meanings_of
from fstlm.grammar.parsing.tolerant.characters import as_written, in_units
from fstlm.grammar.parsing.tolerant.evidence import Forms
from fstlm.grammar.parsing.tolerant.leftovers import Leftovers
from fstlm.grammar.parsing.tolerant.negation import has_negation
from fstlm.grammar.parsing.tolerant.numerals import with_numerals
from fstlm.grammar.parsing.tolerant.reading import (
    ANY_INTENT,
    BestPath,
    TolerantMeaning,
    derivations_of,
    reading_of,
)
from fstlm.grammar.parsing.tolerant.settings import TOLERANCE, ToleranceSettings
from fstlm.grammar.parsing.tolerant.survey import Survey
from fstlm.grammar.parsing.unspaced import in_characters
from fstlm.grammar.templates import templates_of
from fstlm.grammar.tree import Grammar
from fstlm.ngram.protocol import LanguageModel
from fstlm.text.corpus import Corpus, Text
from fstlm.text.scripts import has_unspaced
from fstlm.text.vocabulary import END
from fstlm.wfst.matching.chart import ChartParser
from fstlm.wfst.network import BackoffNetwork
from fstlm.wfst.operations.basic import normalize

if TYPE_CHECKING:
    from fstlm.grammar.parsing.tolerant.moves import Moves

_MARKER = re.compile(r"(?<!\S)</?s>(?!\S)")
_BATCH = 4096  # sentences
_LONGEST = 2_000  # words; the search keeps its tokens until the sentence ends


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


def with_values(source: Language, parses: Iterator[TolerantParse]) -> Iterator[dict[str, object]]:
    """The parses with `meaning`, the value of the SISR tags for the words that were not skipped.

    It is None unless those words are a whole sentence of the grammar, since a script may read any of them.
    """
    from fstlm.grammar.semantics.evaluation import with_meanings

    def unskipped(parse: TolerantParse) -> dict[str, object]:
        kept = (word for at, word in enumerate(parse["text"].split(" ")) if at not in parse["skipped"])
        return {"text": " ".join(kept), "accepted": parse["confidence"] > 0}

    parses, again = tee(parses)
    valued = with_meanings(source, map(unskipped, again))
    return ({**parse, "meaning": one["meaning"]} for one, parse in zip(valued, parses))


class TolerantParser:
    """Searches the networks that a source's exact parser has. All is built for the first sentence."""

    def __init__(self, source: Language, settings: ToleranceSettings = TOLERANCE) -> None:
        if isinstance(source, LanguageModel | BackoffNetwork):
            cause = "tolerant parsing needs a grammar, and this is an n-gram model"
            raise FstlmError(cause, Place(source.name), "give the grammar that has the tags and slots")
        self.source, self.settings = source, settings

    @cached_property
    def chart(self) -> ChartParser:
        if isinstance(parser := exact.tagger(self.source), ChartParser):
            return parser
        if isinstance(self.source, Grammar):
            return ChartParser(*exact.chart_networks(self.source, lay_out(self.source, tags=True)))
        return ChartParser(normalize(self.source))

    @cached_property
    def survey(self) -> Survey:
        return Survey.of(self.source) if isinstance(self.source, Grammar) else Survey()

    @cached_property
    def forms(self) -> Forms:
        return Forms(self.chart.network.vocabulary, self.survey.rules_with)

    @cached_property
    def moves(self) -> "Moves":
        from fstlm.grammar.parsing.tolerant.moves import moves_of

        return moves_of(self.chart, self.forms.of_words, self.survey.loose, self.settings)

    @cached_property
    def cheap_moves(self) -> "Moves":
        """For leftover words, around which a whole sentence has to be supplied."""
        from fstlm.grammar.parsing.tolerant.moves import moves_of

        settings, scale = self.settings, self.settings.leftover_edits
        settings = settings._replace(supply=scale * settings.supply, unfilled=scale * settings.unfilled)
        return moves_of(self.chart, self.forms.of_words, self.survey.loose, settings)

    def meanings(self, sentences: Sequence[str]) -> list[TolerantMeaning]:
        """For sentences that the exact parser rejects."""
        is_unspaced = list(map(has_unspaced, sentences))
        if not (isinstance(self.source, Grammar) and any(is_unspaced)):
            return self._meanings_by_words(sentences)
        spaced = iter(self._meanings_by_words([text for text, cut in zip(sentences, is_unspaced) if not cut]))
        units = list(map(in_units, compress(sentences, is_unspaced)))
        by_units = iter(_parser_of(in_characters(self.source), self.settings)._meanings_by_words(units))
        return [
            as_written(text, next(by_units)) if cut else next(spaced)
            for text, cut in zip(sentences, is_unspaced)
        ]

    def _meanings_by_words(self, sentences: Sequence[str]) -> list[TolerantMeaning]:
        # A corpus would drop sentence markers, and positions count them.
        if not (split := [_MARKER.sub("<unk>", sentence).split() for sentence in sentences]):
            return []
        if any(len(words) > _LONGEST for words in split):
            progress.note(f"a sentence of more than {_LONGEST:,} words gets no meaning unless it is accepted")
            split = [words if len(words) <= _LONGEST else [] for words in split]
        near = self._search(self.moves, split, [ANY_INTENT] * len(split), self.settings.threshold)
        found = [near[row][0] if row in near else _no_meaning() for row in range(len(split))]
        # A slot that is out of the grammar's order was skipped, so the skipped words are searched again.
        leftovers = {row: Leftovers(split[row], found[row], self.survey) for row in near}
        if again := [row for row in near if leftovers[row].may_have_slots()]:
            rest, intents = [leftovers[row].sentence() for row in again], [near[row][1] for row in again]
            for number, (second, _) in self._search(self.cheap_moves, rest, intents, -math.inf).items():
                found[again[number]] = leftovers[again[number]].completed(second)
        if isinstance(self.source, Grammar) and templates_of(self.source):
            found = with_numerals(self.source, self.forms.numbers, split, found)
        return [
            _no_meaning() if has_negation(words[at] for at in meaning.skipped) else meaning
            for words, meaning in zip(split, found)
        ]

    def _search(
        self, moves: "Moves", sentences: list[list[str]], intents: list[int], threshold: float
    ) -> dict[int, tuple[TolerantMeaning, int]]:
        """By row, the meaning and the intent of each best reading whose score is above the threshold."""
        from fstlm.grammar.parsing.tolerant.search import best_paths

        corpus, network = Corpus.of(map(" ".join, sentences)), self.chart.network
        evidence = self.forms.evidence(corpus.vocabulary, self.settings)
        searched = np.flatnonzero((corpus.tokens != END) & ~evidence.is_hesitation.take(corpus.tokens))
        offsets = searched.searchsorted(corpus.offsets)
        positions = (searched - corpus.offsets[:-1].repeat(np.diff(offsets))).tolist()
        paths = best_paths(moves, evidence, corpus.tokens.take(searched), offsets, intents, self.settings)
        near = {row: path for row, path in enumerate(paths) if path and path.score > threshold}
        readings = [
            reading_of(sentences[row], positions[offsets[row] : offsets[row + 1]], path, network, self.survey)
            for row, path in near.items()
        ]
        found, meanings = {}, derived_meanings(derivations_of(readings, network.output_names))
        for (row, path), reading, (tags, slots, spans) in zip(near.items(), readings, meanings):
            spans = list(map(reading.in_sentence, spans))
            skipped = sorted(set(range(len(sentences[row]))).difference(reading.positions))
            found[row] = TolerantMeaning(tags, slots, spans, self._confidence(path), skipped), path.intent
        return found

    def _confidence(self, path: BestPath) -> float:
        log_odds = (path.score - self.settings.even_odds) / self.settings.temperature
        on_subject = (1 + math.tanh(log_odds / 2)) / 2
        return min(max(round(path.share * on_subject, 3), 0.001), 0.999)  # 0 and 1 have their own meanings


def _no_meaning() -> TolerantMeaning:
    return TolerantMeaning([], {}, [], 0.0, [])


_parser_of = lru_cache(16)(TolerantParser)
