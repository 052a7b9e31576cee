"""How well each line suits a domain: by its words' odds under a seed model, and by keywords."""

from dataclasses import dataclass, replace

import numpy as np

from fstlm.base import parallel
from fstlm.base.arrays import Array
from fstlm.ngram.counts import Counts
from fstlm.ngram.masses import power10
from fstlm.ngram.protocol import LanguageModel
from fstlm.ngram.selection.pool import BARRED, BLANK, LOWEST, LinePool, encode_lines
from fstlm.ngram.trie import Trie, unigram
from fstlm.text.corpus import Corpus
from fstlm.text.reading import Reading
from fstlm.text.vocabulary import END, MARKERS, UNKNOWN, Vocabulary

_FLOOR = 0.1  # the least odds of a word, so that one unknown name does not sink its line
_PADDING = 4  # neutral words added to each line, so that "yes" does not outrank whole sentences
_SURE = 4  # a line that the seed favors by this power of ten shows which words the domain uses
_TRUSTED = 1000  # so many words of such lines earn half of their full say
_STEPS = 8000  # grades for each factor of ten
_KEYWORD_ODDS = 10
_RARE = 1e-5  # a word as rare as this in the pool is no function word


def grade_of(scores: Array | float) -> Array:
    return np.clip((np.add(scores, 1) * _STEPS + LOWEST), LOWEST, 65535).astype(np.uint16)


LIKELY = int(grade_of(np.log10(2)))  # the line's words are on average twice as likely in the domain


@dataclass(frozen=True, eq=False)
class Keywords:
    """Words and phrases, as the nodes of a trie at which one ends."""

    trie: Trie
    is_keyword: Array

    @classmethod
    def of(cls, phrases: Corpus) -> "Keywords":
        starts, lengths = phrases.offsets[:-1], phrases.lengths
        sizes = range(1, lengths.max() + 1)
        rows = [phrases.tokens[starts[lengths >= size, None] + np.arange(size)] for size in sizes]
        trie, nodes = Trie.from_ngrams(phrases.vocabulary, rows)
        is_keyword = np.zeros(len(trie), bool)
        for size, prefixes in zip(sizes, nodes):
            is_keyword[prefixes[lengths[lengths >= size] == size]] = True
        return cls(trie, is_keyword)

    def hits(self, corpus: Corpus) -> Array:
        """How many keywords each sentence holds."""
        words = corpus.in_vocabulary(self.trie.vocabulary).tokens
        ends, hits = np.flatnonzero(words > UNKNOWN), np.zeros(len(words), np.int32)
        nodes = unigram(words.take(ends))
        while len(ends):
            hits[ends] += self.is_keyword.take(nodes)
            nodes = self.trie.find(nodes, words.take(ends + 1))
            ends, nodes = ends[nodes >= 0] + 1, nodes[nodes >= 0]
        return corpus.sum_by_sentence(hits)


@dataclass(frozen=True, eq=False)
class Grader:
    """Grades a block of lines when called. It holds no open file, and can be sent to another process.

    A line's score is the mean log10 odds of its words: the seed's n-gram against the pool's frequencies,
    and, with the share `domain_say`, the frequencies in the pool's surest lines against the same.
    Without a seed, it is the share of keywords.
    """

    reading: Reading
    vocabulary: Vocabulary
    pool_frequencies: Array
    seed: LanguageModel | None
    keywords: Keywords | None
    domain_log10_odds: Array | None = None
    domain_say: float = 0

    @classmethod
    def of(
        cls, reading: Reading, sample: Corpus, seed: LanguageModel | None, keywords: Keywords | None
    ) -> "Grader":
        known = [
            sample.vocabulary,
            *([seed.vocabulary] if seed else []),
            *([keywords.trie.vocabulary] if keywords else []),
        ]
        vocabulary, _ = Vocabulary.merge(known)
        sample = sample.in_vocabulary(vocabulary)
        counts = np.maximum(np.bincount(sample.tokens, minlength=len(vocabulary)), 0.5)
        grader = cls(reading, vocabulary, counts / max(len(sample.tokens), 1), seed, keywords)
        return grader._taught_by(seed, sample) if seed and len(sample) else grader

    def __call__(self, lines: str) -> Array:
        corpus = encode_lines(lines, self.reading, self.vocabulary)
        totals = hits = self.keywords.hits(corpus) if self.keywords else np.ones(len(corpus))
        if self.seed:
            totals = (1 - self.domain_say) * self._seed_log10_odds(self.seed, corpus)
        if self.domain_log10_odds is not None:
            totals += self.domain_say * corpus.sum_by_sentence(self.domain_log10_odds.take(corpus.tokens))
        lengths = corpus.lengths
        grades = grade_of(totals / (lengths + 1 + _PADDING))
        grades[hits == 0] = BARRED
        grades[lengths == 0] = BLANK
        return grades

    def _seed_log10_odds(self, seed: LanguageModel, corpus: Corpus) -> Array:
        known = corpus.in_vocabulary(seed.vocabulary)
        probabilities = power10(seed.log10_probs(known)) * (known.tokens != UNKNOWN)
        return corpus.sum_by_sentence(_log10_odds(probabilities, self.pool_frequencies.take(corpus.tokens)))

    def _taught_by(self, seed: LanguageModel, sample: Corpus) -> "Grader":
        """The lines that surely fit have words that the seed lacks, and none of its unrealistic ones."""

        def sure_words(block: slice) -> Array:
            part = Corpus(
                self.vocabulary, sample.tokens[sample.offsets[block.start] : sample.offsets[block.stop]]
            )
            return part.take(self._seed_log10_odds(seed, part) > _SURE).tokens

        words = np.concatenate(parallel.each(sure_words, parallel.blocks(0, len(sample), 20_000)))
        # One occurrence is taken off, so that no line vouches for itself.
        frequencies = np.maximum(np.bincount(words, minlength=len(self.vocabulary)) - 1, 0) / max(
            len(words), 1
        )
        say = 0.5 * len(words) / (len(words) + _TRUSTED)
        return replace(
            self, domain_log10_odds=_log10_odds(frequencies, self.pool_frequencies), domain_say=say
        )


def _log10_odds(in_domain: Array, in_pool: Array) -> Array:
    return np.log10((1 - _FLOOR) * in_domain / in_pool + _FLOOR)


def sampled(pool: LinePool) -> Corpus:
    return Corpus.concatenate(
        parallel.each(lambda lines: encode_lines(lines, pool.reading), pool.sample)
    ).without_empty()


def telling_words(grammar: Counts, sample: Corpus) -> Corpus:
    """The grammar's words that are far rarer in the pool, or just rare there, one to a sentence."""
    expected = grammar.values(grammar.trie.level(1))
    counts = np.bincount(sample.in_vocabulary(grammar.vocabulary).tokens, minlength=len(expected))
    frequencies = (counts - 2) / max(len(sample.tokens), 1)  # a word or two in a small pool prove nothing
    telling = frequencies < np.maximum(expected / expected[END:].sum() / _KEYWORD_ODDS, _RARE)
    words = len(MARKERS) + np.flatnonzero(telling[len(MARKERS) :])
    return Corpus.from_words(grammar.vocabulary, words, np.ones(len(words), np.int64))
