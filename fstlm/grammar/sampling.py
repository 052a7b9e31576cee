"""Drawing random sentences from a grammar."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fstlm.base import limits, parallel
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.analysis import embeds_itself
from fstlm.grammar.bounding import within_words
from fstlm.grammar.selection import with_tags
from fstlm.grammar.tree import Choice, Expression, Grammar, Repeat
from fstlm.text.corpus import Corpus
from fstlm.wfst.algorithms import (
    is_deterministic,
    is_empty,
    normalize,
    normalize_states,
    remove_epsilons,
    without_costs,
)
from fstlm.wfst.forward import Matcher
from fstlm.wfst.lengths import is_finite, within_length
from fstlm.wfst.network import Network
from fstlm.wfst.optimize import unweighted
from fstlm.wfst.walks import Walker

Batch = TypeVar("Batch")
Draw = Callable[[int, np.random.Generator], Corpus]

_BATCH_TOKENS = 1 << 19
_TRIAL = 256  # sentences in the first batch, whose length sets the size of the others


def in_seeded_batches(
    draw: Callable[[int, np.random.Generator], Batch], count: int, seed: int, tokens: Callable[[Batch], int]
) -> Iterator[Batch]:
    """`count` draws in all, made on threads. Each batch has its own seed, so the cores make no difference."""

    def batch(rows: slice) -> Batch:
        rng = np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(rows.start,))))
        return draw(rows.stop - rows.start, rng)

    if count:
        yield (first := batch(slice(0, min(count, _TRIAL))))
        size = max(_BATCH_TOKENS * _TRIAL // tokens(first), _TRIAL)
        yield from parallel.stream(
            batch, (slice(at, min(at + size, count)) for at in range(_TRIAL, count, size))
        )


def weighted_walker(
    source: Grammar | Network, max_words: int | None, tags: Sequence[str], outputs: bool = False
) -> Walker:
    """Walks by the weights, given that a sentence has these tags and is no longer than this."""
    return Walker.of(_within(with_tags(source, tags, outputs=outputs), max_words))


def evenly_branched(source: Grammar | Network) -> Grammar | Network:
    """With every possible alternative as likely as its siblings, and even odds that a repeat goes on."""
    if isinstance(source, Network):
        return normalize_states(without_costs(normalize(source)))

    def even(part: Expression) -> Expression:
        if isinstance(part, Choice) and part.weights:
            return replace(part, weights=tuple(float(weight > 0) for weight in part.weights))
        return (
            replace(part, probability=0.5) if isinstance(part, Repeat) and 0 < part.probability < 1 else part
        )

    return source.rewrite(even)


def uniform_draw(source: Grammar | Network, max_words: int | None, tags: Sequence[str]) -> Draw:
    """Draws each distinct sentence with the same probability, however many derivations it has."""
    if isinstance(source, Grammar) and source.depth is None and embeds_itself(source):
        if max_words is None:
            raise _infinite(source)
        source = within_words(source, max_words)
    network = unweighted(with_tags(source, tags))
    if max_words is None and not is_finite(network):
        raise _infinite(source)
    if not is_deterministic(network):
        network = unweighted(remove_epsilons(normalize_states(network)))
    # With no costs, normalizing makes all paths equally likely.
    walker = Walker.of(normalize(network) if max_words is None else _within(network, max_words))
    if is_deterministic(network):
        return walker.sentences
    counter = Matcher(network, wildcards=False)

    def one_path_each(count: int, rng: np.random.Generator) -> Corpus:
        drawn = walker.sentences(count, rng)
        return drawn.take(rng.random(count) < np.exp(counter.costs(drawn)))

    cause = "it is too ambiguous to draw its sentences evenly"
    return persistent(
        one_path_each, FstlmError(cause, Place(source.name), "lower --max-words, or use --by branch")
    )


def persistent(draw_some: Draw, failure: FstlmError) -> Draw:
    """Repeats a draw that rejects some of its sentences until there are enough."""

    def draw(count: int, rng: np.random.Generator) -> Corpus:
        parts: list[Corpus] = []
        kept, size = 0, max(count, _TRIAL)
        while kept < count:
            if len(parts) * size > limits.SAMPLING_TRIES * (kept + 20):
                raise failure
            parts.append(draw_some(size, rng))
            kept += len(parts[-1])
        return Corpus.concatenate(parts).take(np.arange(count))

    return draw


def _within(network: Network, max_words: int | None) -> Network:
    if max_words is None:
        return network
    network = within_length(network, max_words)
    if is_empty(network):
        cause = f"it has no sentence of at most {max_words} words"
        raise FstlmError(cause, Place(network.name), "raise --max-words")
    return normalize(network)


def _infinite(source: Grammar | Network) -> FstlmError:
    cause = "it has infinitely many sentences, which cannot all be equally likely"
    return FstlmError(cause, Place(source.name), "add --max-words")
