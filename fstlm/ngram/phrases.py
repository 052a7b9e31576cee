"""Class multigrams: sequences of words and classes that the n-gram takes as one token.

A phrase is a class with one member, so a sentence's probability sums over its segmentations, and
perplexity stays per word.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array, changes, pair
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.member_networks import of_phrases
from fstlm.text.corpus import Corpus
from fstlm.text.strings import Strings
from fstlm.text.vocabulary import UNKNOWN, Vocabulary
from fstlm.wfst.generating.listing import best_first

Join = tuple[str, str]  # two neighboring tokens, either of which may be a phrase
JOINER = "+"


@dataclass(frozen=True)
class PhraseSettings:
    """Chosen for trigram perplexity on DSTC2's dev set."""

    least_count: int = 3  # of a pair that is tried
    least_gain: float = 2e-4  # of the perplexity; less than this is chance
    harmless: float = 5e-3  # a pair that changes it by less is also tried with a third token


SETTINGS = PhraseSettings()


def choose(corpus: Corpus, perplexity: Callable[[Corpus, list[Join]], float], tries: int) -> list[Join]:
    """Try the most strongly bound pair that is still untried, and keep it if held-out perplexity falls.

    `perplexity` is given the corpus with its phrases joined, and those joins.
    """
    joins: list[Join] = []
    tried: set[Join] = set()
    best, candidates = perplexity(corpus, joins), _candidates(corpus, tries)
    with progress.task("trying phrases", tries) as advance:
        while len(tried) < tries and (join := next((one for one in candidates if one not in tried), None)):
            tried.add(join)
            trial, longer = joined(corpus, [join]), [*joins, join]
            measured = perplexity(trial, longer)
            # A pair that the n-gram predicts well already may still be the start of a phrase that helps.
            if abs(measured / best - 1) < SETTINGS.harmless and measured >= best * (1 - SETTINGS.least_gain):
                onward = [one for one in _candidates(trial, tries) if token_of(join) in one][:1]
                trial, longer = joined(trial, onward), [*longer, *onward]
                measured = perplexity(trial, longer) if onward else measured
            if measured < best * (1 - SETTINGS.least_gain):
                corpus, joins, best = trial, longer, measured
                candidates = _candidates(corpus, tries)
            advance(1)
    return joins


@lru_cache(maxsize=1 << 12)
def token_of(join: Join) -> str:
    """`$thank+you`, or `$$food+food` for a phrase that starts with the class `$food`."""
    return "$" + JOINER.join(part[1:] if _is_phrase(part) else part for part in join)


def joined(corpus: Corpus, joins: Sequence[Join]) -> Corpus:
    """With each pair replaced by its token, in order, and from the left."""
    named = Strings.of([token for join in joins for token in (*join, token_of(join))])
    vocabulary, ids = Vocabulary.encode(Strings.concatenate([corpus.vocabulary.strings, named]).spans())
    tokens = ids.take(corpus.tokens)
    for first, second, phrase in ids[len(corpus.vocabulary) :].reshape(-1, 3):
        places = np.flatnonzero((tokens[:-1] == first) & (tokens[1:] == second))
        # In a run of one token, only every other place can start a pair.
        run_starts = np.maximum.accumulate(places * changes(places - np.arange(len(places))))
        places = places[(places - run_starts) % 2 == 0]
        tokens[places] = phrase
        tokens = np.delete(tokens, places + 1)
    return Corpus(vocabulary, tokens)


def with_phrases(classes: Classes, joins: Sequence[Join]) -> Classes:
    """A class for each join. It refers to the classes in it, and so follows a change of their members."""
    spelled: dict[str, str] = {}
    for join in joins:
        spelled[token_of(join)] = " ".join(spelled.get(part, part) for part in join)
    networks = {token: of_phrases(token, [words]) for token, words in spelled.items()}
    return classes.updated(replace(classes, definitions=networks, weighted=frozenset(networks)))


def phrases_in(classes: Classes) -> list[str]:
    """Each phrase as words and class tokens, in the order in which they were chosen."""
    definitions = classes.definitions.items()
    return [next(iter(next(best_first(network)))) for token, network in definitions if _is_phrase(token)]


def _is_phrase(token: str) -> bool:
    return token.startswith("$") and JOINER in token


def _candidates(corpus: Corpus, most: int) -> list[Join]:
    """Pairs by their count times their pointwise mutual information."""
    tokens = corpus.tokens
    within = (tokens[:-1] > UNKNOWN) & (tokens[1:] > UNKNOWN)
    keys, counts = np.unique(pair(tokens[:-1], tokens[1:])[within], return_counts=True)
    firsts, seconds, totals = keys >> 32, keys & 0xFFFFFFFF, np.bincount(tokens).astype(float)
    gains: Array = counts * np.log(counts * len(tokens) / (totals.take(firsts) * totals.take(seconds)))
    rows = np.flatnonzero((counts >= SETTINGS.least_count) & (gains > 0))
    rows = rows.take(np.argsort(-gains.take(rows), kind="stable"))[:most]
    return list(zip(*(corpus.vocabulary.strings.take(ids.take(rows)).tolist() for ids in (firsts, seconds))))
