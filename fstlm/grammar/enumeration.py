"""Listing a grammar's sentences."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.analysis import embeds_itself, no_sentence
from fstlm.grammar.bounding import fewest_words, within_words
from fstlm.grammar.selection import with_tags
from fstlm.grammar.tree import Grammar
from fstlm.text.corpus import Corpus
from fstlm.wfst import listing
from fstlm.wfst.algorithms import is_empty
from fstlm.wfst.lengths import is_finite, within_length
from fstlm.wfst.network import Network


def enumerate_sentences(
    source: Grammar | Network,
    *,
    max_words: int | None = None,
    limit: int | None = None,
    best_first: bool = False,
    tags: Sequence[str] = (),
) -> Iterator[Corpus]:
    """Batches that hold each sentence once, shortest or best first. An infinite language needs a bound."""
    is_unbounded = max_words is None and limit is None
    if isinstance(source, Grammar) and embeds_itself(source):
        if is_unbounded and not tags:
            raise _infinite(source)
        if not (best_first or tags):
            return at_most(limit, _by_stages(source, limits.REPEAT if max_words is None else max_words))
        if max_words is not None:
            if max_words < _shortest(source):
                return iter(())
            source = within_words(source, max_words)
    network = with_tags(source, tags)
    if is_unbounded and not is_finite(network):
        raise _infinite(source)
    if not best_first:
        return at_most(limit, listing.shortest_first(network, max_words))
    network = network if max_words is None else within_length(network, max_words)
    return iter(()) if is_empty(network) else at_most(limit, listing.best_first(network))


def at_most(limit: int | None, batches: Iterable[Corpus]) -> Iterator[Corpus]:
    """The first sentences, in batches that are not empty. No batch is asked for once there are enough."""
    left = math.inf if limit is None else limit
    for batch in filter(len, batches if left else ()):
        yield batch if len(batch) <= left else batch.take(np.arange(left))
        left -= len(batch)
        if left <= 0:
            return


def _by_stages(grammar: Grammar, max_words: int) -> Iterator[Corpus]:
    """The network of a grammar that embeds itself grows fast with length, so it is built as needed."""
    done, reach = -1, _shortest(grammar)
    while done < max_words and reach <= max_words:
        for batch in listing.shortest_first(with_tags(within_words(grammar, reach)), reach):
            yield batch.take(batch.lengths > done)
        done, reach = reach, min(reach + 2 + reach // 6, max_words)


def _shortest(grammar: Grammar) -> int:
    fewest = fewest_words(grammar)
    if (shortest := min(fewest[root] for root in grammar.roots)) == math.inf:
        raise no_sentence(grammar)
    return int(shortest)


def _infinite(source: Grammar | Network) -> FstlmError:
    flags = "--max-words, --depth or --limit" if isinstance(source, Grammar) else "--max-words or --limit"
    return FstlmError("it has infinitely many sentences", Place(source.name), f"bound them with {flags}")
