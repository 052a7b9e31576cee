"""The likeliest meaning of a sentence that the grammar rejects, and how sure it is.

A *reading* aligns the sentence with one of the grammar's. It may skip heard words, supply the grammar's
own, and leave a slot unfilled, but it takes a slot's words only as they were heard. See docs/meaning.md.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.compiling.fragments import lay_out
from fstlm.grammar.parsing import parser as exact
from fstlm.grammar.parsing.parser import Language, Parse, SlotSpan, derived_meanings, meanings_of
from fstlm.grammar.parsing.tolerant.evidence import Forms, folded
from fstlm.grammar.parsing.tolerant.reading import BestPath, derivations_of, reading_of
from fstlm.grammar.parsing.tolerant.settings import TOLERANCE, ToleranceSettings
from fstlm.grammar.parsing.tolerant.survey import Survey
from fstlm.grammar.tree import Grammar
from fstlm.ngram.protocol import LanguageModel
from fstlm.text.corpus import Corpus, Text
from fstlm.text.vocabulary import END, MARKERS, UNKNOWN
from fstlm.wfst.matching.chart import ChartParser
from fstlm.wfst.network import BackoffNetwork
from fstlm.wfst.operations.basic import normalize

if TYPE_CHECKING:
    from fstlm.grammar.parsing.tolerant.moves import Moves

_BATCH = 4096  # sentences
_TELLING_LETTERS = 4  # a shorter value, such as `am` or `us`, is often a common word too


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
            return ChartParser(*exact._networks(self.source, lay_out(self.source, tags=True)))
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

    def meanings(self, sentences: Sequence[str]) -> list[TolerantMeaning]:
        """For sentences that the exact parser rejects."""
        split = [sentence.split() for sentence in sentences]
        found = self._best_meanings(split, self.settings.threshold)
        # A slot that is out of the grammar's order was skipped. It can be read once the others are hidden.
        again = [row for row, words in enumerate(split) if self._may_have_more(words, found[row])]
        seconds = self._best_meanings([self._hidden(split[row], found[row]) for row in again], -math.inf)
        for row, second in zip(again, seconds):
            found[row] = self._completed(split[row], found[row], second)
        return found

    def _best_meanings(self, sentences: list[list[str]], threshold: float) -> list[TolerantMeaning]:
        """The meaning of each sentence's best reading, if its score is above the threshold."""
        found = [TolerantMeaning([], {}, [], 0.0, []) for _ in sentences]
        if not sentences:
            return found
        from fstlm.grammar.parsing.tolerant.search import best_paths

        corpus, network = Corpus.of(map(" ".join, sentences)), self.chart.network
        evidence = self.forms.evidence(corpus.vocabulary, self.settings)
        searched = np.flatnonzero((corpus.tokens != END) & ~evidence.is_hesitation.take(corpus.tokens))
        offsets = searched.searchsorted(corpus.offsets)
        positions = (searched - corpus.offsets[:-1].repeat(np.diff(offsets))).tolist()
        paths = best_paths(self.moves, evidence, corpus.tokens.take(searched), offsets, self.settings)
        near = {row: path for row, path in enumerate(paths) if path and path.score > threshold}
        readings = [
            reading_of(sentences[row], positions[offsets[row] : offsets[row + 1]], path, network, self.survey)
            for row, path in near.items()
        ]
        meanings = derived_meanings(derivations_of(readings, network.output_names))
        for (row, path), reading, (tags, slots, spans) in zip(near.items(), readings, meanings):
            spans = list(map(reading.in_sentence, spans))
            skipped = sorted(set(range(len(sentences[row]))).difference(reading.positions))
            found[row] = TolerantMeaning(tags, slots, spans, self._confidence(path), skipped)
        return found

    def _confidence(self, path: BestPath) -> float:
        log_odds = (path.score - self.settings.even_odds) / self.settings.temperature
        on_subject = (1 + math.tanh(log_odds / 2)) / 2
        return min(max(round(path.share * on_subject, 3), 0.001), 0.999)  # 0 and 1 have their own meanings

    def _may_have_more(self, words: list[str], meaning: TolerantMeaning) -> bool:
        skipped = {folded(words[position]) for position in meaning.skipped}
        unfilled = (own for slot, own in self.survey.strict.items() if slot not in meaning.slots)
        return bool(skipped and meaning.spans) and not all(map(skipped.isdisjoint, unfilled))

    def _hidden(self, words: list[str], meaning: TolerantMeaning) -> list[str]:
        """The sentence with an unknown word for each word of a strict slot."""
        hidden = list(words)
        for span in meaning.spans:
            if span["name"] in self.survey.strict:
                hidden[span["start"] : span["end"]] = [MARKERS[UNKNOWN]] * (span["end"] - span["start"])
        return hidden

    def _completed(
        self, words: list[str], first: TolerantMeaning, second: TolerantMeaning
    ) -> TolerantMeaning:
        """The first meaning, with those further slots of the second that cannot be mistaken.

        Such a slot follows a word that the grammar has before it, or has words that fit no other slot.
        """
        if second.tags != first.tags:
            return first
        slots, spans, skipped = dict(first.slots), list(first.spans), set(first.skipped)
        for span in second.spans:
            name, covered = span["name"], range(span["start"], span["end"])
            if name in slots or not covered or not skipped.issuperset(covered):
                continue
            said = words[span["start"] : span["end"]]
            is_announced = span["start"] > 0 and span["start"] - 1 not in second.skipped
            is_telling = len("".join(said)) >= _TELLING_LETTERS and self.survey.slots_with(said) == {name}
            if is_announced or is_telling:
                slots[name] = span["value"]
                spans.append(span)
                skipped.difference_update(covered)
        spans.sort(key=itemgetter("end"))
        return first._replace(slots=slots, spans=spans, skipped=sorted(skipped))


_parser_of = lru_cache(16)(TolerantParser)
