"""How much of a text a grammar accepts, and what it lacks."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.grammar.compiling.tag_conditioning import with_tags
from fstlm.grammar.parsing.examples import Examples
from fstlm.grammar.parsing.nearest import nearest_sentence
from fstlm.grammar.parsing.parser import Language, log10_probs
from fstlm.ngram.protocol import LanguageModel
from fstlm.text.corpus import Text
from fstlm.text.vocabulary import UNKNOWN, Vocabulary
from fstlm.wfst.network import Network

_LONGEST_COMPARED = 200  # words of a sentence for which a nearest one is sought


class Uncovered(TypedDict):
    text: str
    count: int
    nearest: str | None  # None if the sentence is too long to compare
    edits: int | None


class UnknownWord(TypedDict):
    word: str
    count: int


@dataclass(frozen=True)
class Coverage:
    """Counts are of occurrences. Unknown words are those of uncovered sentences that the grammar lacks."""

    sentences: int
    covered: int
    share: float
    words: int
    oov: int
    uncovered: list[Uncovered]  # the commonest
    unknown_words: list[UnknownWord]  # the commonest

    def __str__(self) -> str:
        lines = [f"{self.covered:,} of {self.sentences:,} sentences are in the grammar ({self.share:.1%})"]
        if self.uncovered:
            lines += ["", "Commonest uncovered sentences, each above the nearest in the grammar:"]
        for one in self.uncovered:
            lines.append(f"{one['count']:7,}  {one['text']}")
            if one["nearest"] is not None:
                lines.append(f"{'->':>7}  {one['nearest']}".rstrip())
        if self.unknown_words:
            lines += ["", f"Commonest unknown words ({self.oov:,} of {self.words:,} words are unknown):"]
        lines += (f"{one['count']:7,}  {one['word']}" for one in self.unknown_words)
        return "\n".join(lines)


def measure_coverage(source: Language, text: Text, top: int) -> Coverage:
    """With the `top` commonest uncovered sentences and unknown words."""
    network = with_tags(source.to_network() if isinstance(source, LanguageModel) else source)
    examples = Examples.of(text, network)
    missed = examples.take(np.flatnonzero(log10_probs(source, examples.sentences) == -np.inf))
    unknown = _unknown_counts(missed, network.vocabulary)
    commonest = np.argsort(-unknown, kind="stable")[: min(top, np.count_nonzero(unknown))]
    total = int(examples.counts.sum())
    covered = total - int(missed.counts.sum())
    return Coverage(
        sentences=total,
        covered=covered,
        share=covered / total,
        words=int(examples.counts @ examples.sentences.lengths),
        oov=int(unknown.sum()),
        uncovered=_with_nearest(missed.take(np.arange(min(top, len(missed.counts)))), network),
        unknown_words=[
            {"word": missed.sentences.vocabulary[word], "count": int(unknown[word])} for word in commonest
        ],
    )


def _unknown_counts(examples: Examples, known: Vocabulary) -> Array:
    """For each word of the examples' vocabulary how often it occurs, or 0 if it is known."""
    sentences = examples.sentences
    token_counts = examples.counts.repeat(sentences.lengths + 1)
    counts = np.bincount(sentences.tokens, token_counts, len(sentences.vocabulary)).astype(int)
    counts[known.ids(sentences.vocabulary) != UNKNOWN] = 0
    return counts


def _with_nearest(missed: Examples, network: Network) -> list[Uncovered]:
    found: list[Uncovered] = []
    with progress.task("finding the nearest sentences", len(missed.counts)) as advance:
        for text, count in zip(missed.sentences, missed.counts.tolist()):
            words = text.split()
            nearest, edits = (
                nearest_sentence(network, words) if len(words) <= _LONGEST_COMPARED else (None, None)
            )
            found.append({"text": text, "count": count, "nearest": nearest, "edits": edits})
            advance(1)
    return found
