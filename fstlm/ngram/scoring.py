"""Perplexity, and the probability of each sentence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from fstlm.base import parallel
from fstlm.base.arrays import Array
from fstlm.ngram.model import Model
from fstlm.ngram.protocol import LanguageModel
from fstlm.text.corpus import Corpus, Text
from fstlm.text.store import Record
from fstlm.text.vocabulary import UNKNOWN


@dataclass(frozen=True, eq=False)
class Score:
    """Each sentence's end is predicted too, but is not among the `words`. Unknown words are."""

    words: int
    oov: int
    oov_log10_prob: float
    sentence_log10_probs: Array = field(repr=False)

    @classmethod
    def of(cls, model: LanguageModel, corpus: Corpus) -> "Score":
        corpus = corpus.in_vocabulary(model.vocabulary)
        log10_probs = model.log10_probs(corpus)
        unknown = log10_probs[corpus.tokens == UNKNOWN]
        words = len(corpus.tokens) - len(corpus)
        return cls(words, len(unknown), float(unknown.sum(dtype=float)), corpus.sum_by_sentence(log10_probs))

    @classmethod
    def total(cls, parts: Iterable["Score"]) -> "Score":
        parts = list(parts)
        if len(parts) == 1:
            return parts[0]
        sentences = np.concatenate([np.zeros(0), *(part.sentence_log10_probs for part in parts)])
        words, oov = sum(part.words for part in parts), sum(part.oov for part in parts)
        return cls(words, oov, sum(part.oov_log10_prob for part in parts), sentences)

    @property
    def sentences(self) -> int:
        return len(self.sentence_log10_probs)

    @property
    def log10_prob(self) -> float:
        return float(self.sentence_log10_probs.sum())

    @property
    def perplexity(self) -> float:
        """Unknown words are left out, though they still stand in the histories of the next words."""
        return _perplexity(self.log10_prob - self.oov_log10_prob, self.words + self.sentences - self.oov)

    @property
    def perplexity_with_oov(self) -> float:
        return _perplexity(self.log10_prob, self.words + self.sentences)

    def __repr__(self) -> str:
        return f"Score({', '.join(f'{name}={value:g}' for name, value in self.figures().items())})"

    def figures(self) -> Record:
        names = ("perplexity", "perplexity_with_oov", "log10_prob", "words", "oov", "sentences")
        return {name: getattr(self, name) for name in names}


def _perplexity(log10_prob: float, predictions: int) -> float:
    return float(np.power(10.0, min(-log10_prob / predictions, 300))) if predictions else np.nan


def score_text(model: LanguageModel, text: Text) -> Score:
    """Of a text of any size, a block at a time, on threads."""

    def score_block(lines: str) -> Score:
        return Score.of(model, text.encode(lines, model.vocabulary))

    # The first block goes alone, so that the model's indexes are built once, and not in each thread.
    blocks = text.blocks()
    return Score.total(chain(map(score_block, islice(blocks, 1)), parallel.stream(score_block, blocks)))


def sentence_details(model: LanguageModel, text: Text, per_word: bool = False) -> Iterator[Record]:
    """A record for each sentence, and with `per_word`, one inside it for each of its tokens."""
    for corpus in text.for_model(model.vocabulary):
        known = corpus.in_vocabulary(model.vocabulary)
        log10_probs, is_unknown = model.log10_probs(known), known.tokens == UNKNOWN
        totals, oov = (corpus.sum_by_sentence(values).tolist() for values in (log10_probs, is_unknown))
        columns = _token_columns(model, known, log10_probs) if per_word else {}
        for sentence, start, length, total, unknown in zip(
            corpus, corpus.offsets.tolist(), corpus.lengths.tolist(), totals, oov
        ):
            record = {"text": sentence, "log10_prob": round(total, 6), "words": length, "oov": int(unknown)}
            if per_word:
                record["tokens"] = [
                    {"word": word, **{name: values[position] for name, values in columns.items()}}
                    for position, word in enumerate([*sentence.split(" ")[:length], "</s>"], start)
                ]
            yield record


def _token_columns(model: LanguageModel, known: Corpus, log10_probs: Array) -> dict[str, list[float]]:
    columns = {"log10_prob": log10_probs.astype(np.float64).round(6), "oov": known.tokens == UNKNOWN}
    if isinstance(model, Model):  # only there does one n-gram give each probability
        columns["order"] = model.match(known)[1]
    return {name: values.tolist() for name, values in columns.items()}
