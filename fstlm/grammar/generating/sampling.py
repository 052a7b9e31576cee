"""Drawing random sentences from a grammar, a network or a model.

Pynini's `randgen` builds an FST of the drawn paths an arc at a time, which docs/speed.md compares with
`wfst.generating.walks`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from fstlm.base import limits, parallel
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.batches import Sentences, with_progress
from fstlm.grammar.compiling.tag_conditioning import given_tags, with_tags
from fstlm.grammar.generating.length_bounding import shortest_length, within_words
from fstlm.grammar.parsing.parser import AnnotatedSentence, annotate, meanings
from fstlm.grammar.recursion import embeds_itself
from fstlm.grammar.tree import Choice, Expression, Grammar, Repeat
from fstlm.ngram.protocol import LanguageModel
from fstlm.text.corpus import Corpus
from fstlm.wfst.generating.walks import Walker
from fstlm.wfst.matching.forward import Matcher
from fstlm.wfst.network import Network
from fstlm.wfst.operations.basic import (
    is_deterministic,
    is_empty,
    normalize,
    normalize_states,
    remove_epsilons,
    without_costs,
)
from fstlm.wfst.operations.lengths import is_finite, within_length
from fstlm.wfst.operations.optimize import unweighted

Batch = TypeVar("Batch")
By = Literal["weight", "branch", "sentence"]
Draw = Callable[[int, np.random.Generator], Corpus]  # so many sentences

# These two decide how the random numbers are dealt out, so changing one changes what a seed gives.
_FIRST_BATCH = 256  # sentences, whose length sets the size of the other batches
_BATCH_TOKENS = 1 << 19


@dataclass(frozen=True)
class SampleRequest:
    """How many sentences to draw, and from which distribution."""

    count: int
    seed: int = 0
    by: By = "weight"
    max_words: int | None = None  # a condition, like `tags`: what meets it keeps its relative probability
    tags: Sequence[str] = ()


def sample_model(model: LanguageModel, request: SampleRequest) -> Sentences:
    """By the model's own probabilities. Sentences that are too long are drawn again."""
    max_words = request.max_words
    if max_words is None:
        return _sentences(model.sample, request)

    def short_ones(count: int, rng: np.random.Generator) -> Corpus:
        drawn = model.sample(count, rng)
        return drawn.take(drawn.lengths <= max_words)

    failure = FstlmError(f"the model hardly ever stops within {max_words} words", remedy="raise --max-words")
    return _sentences(_until_enough(short_ones, failure), request)


def sample_sentences(source: Grammar | Network, request: SampleRequest) -> Sentences:
    """Independent draws. The same request gives the same ones on any number of cores."""
    if request.by == "sentence":
        return _sentences(_uniform_draw(source, request), request)
    return _sentences(_walker(source, request, outputs=False).sentences, request)


def sample_treebank(source: Grammar | Network, request: SampleRequest) -> Iterator[AnnotatedSentence]:
    """Sentences with the tags and slots of the derivation that was drawn; by sentence, of the likeliest."""
    if request.by == "sentence":
        corpora = sample_sentences(source, request).corpora()
        return annotate(
            given_tags(source, request.tags, outputs=True), corpora, probabilities=False, tags=True
        )
    draw = _walker(source, request, outputs=True).derivations
    batches = _in_seeded_batches(draw, request, lambda derivations: len(derivations.corpus.tokens))
    return (
        {"text": text, "tags": tags, "slots": slots}
        for batch in batches
        for text, tags, slots in meanings(batch)
    )


def _sentences(draw: Draw, request: SampleRequest) -> Sentences:
    def corpora() -> Iterator[Corpus]:
        batches = _in_seeded_batches(draw, request, lambda corpus: len(corpus.tokens))
        return with_progress("sampling", batches, request.count)

    return Sentences(corpora)


def _in_seeded_batches(
    draw: Callable[[int, np.random.Generator], Batch],
    request: SampleRequest,
    count_tokens: Callable[[Batch], int],
) -> Iterator[Batch]:
    """All the draws, made on threads. Each batch has its own seed, so the cores make no difference."""

    def batch(rows: range) -> Batch:
        seeds = np.random.SeedSequence(request.seed, spawn_key=(rows.start,))
        return draw(len(rows), np.random.Generator(np.random.SFC64(seeds)))

    if all_rows := range(request.count):
        yield (first := batch(all_rows[:_FIRST_BATCH]))
        size = max(_BATCH_TOKENS * _FIRST_BATCH // count_tokens(first), _FIRST_BATCH)
        yield from parallel.stream(batch, (all_rows[at : at + size] for at in all_rows[_FIRST_BATCH::size]))


def _walker(source: Grammar | Network, request: SampleRequest, outputs: bool) -> Walker:
    """Walks by weight or by branch, given the request's conditions."""
    weighted = _evenly_branched(source) if request.by == "branch" else source
    network = with_tags(weighted, request.tags, outputs=outputs)
    return Walker.of(network if request.max_words is None else _given_length(network, request.max_words))


def _evenly_branched(source: Grammar | Network) -> Grammar | Network:
    """With every possible alternative as likely as its siblings, and even odds that a repeat goes on."""
    if isinstance(source, Network):
        return normalize_states(without_costs(normalize(source)))

    def even(part: Expression) -> Expression:
        if isinstance(part, Choice) and part.weights:
            return replace(part, weights=tuple(float(weight > 0) for weight in part.weights))
        if isinstance(part, Repeat) and 0 < part.probability < 1:
            return replace(part, probability=0.5)
        return part

    return source.rewrite(even)


def _uniform_draw(source: Grammar | Network, request: SampleRequest) -> Draw:
    """Draws each distinct sentence with the same probability, however many derivations it has."""
    max_words, network = request.max_words, unweighted(_whole_language(source, request))
    if max_words is None and not is_finite(network):
        raise _infinite(source)
    if not is_deterministic(network):
        network = unweighted(remove_epsilons(normalize_states(network)))
    # With no costs, normalizing makes all paths equally likely.
    walker = Walker.of(normalize(network) if max_words is None else _given_length(network, max_words))
    if is_deterministic(network):
        return walker.sentences
    path_counter = Matcher(network, wildcards=False)

    def one_path_each(count: int, rng: np.random.Generator) -> Corpus:
        """Rejection sampling: a sentence with k paths is drawn k times too often, and kept once in k."""
        drawn = walker.sentences(count, rng)
        return drawn.take(rng.random(count) < np.exp(path_counter.costs(drawn)))

    cause = "it is too ambiguous to draw its sentences evenly"
    failure = FstlmError(cause, Place(source.name), "lower --max-words, or use --by branch")
    return _until_enough(one_path_each, failure)


def _whole_language(source: Grammar | Network, request: SampleRequest) -> Network:
    """A network with every sentence that meets the conditions, however deep, unless a depth was given."""
    if not (isinstance(source, Grammar) and source.depth is None and embeds_itself(source)):
        return with_tags(source, request.tags)
    language = given_tags(source, request.tags)
    if isinstance(language, Grammar) and embeds_itself(language):
        if request.max_words is None:
            raise _infinite(source)
        if request.max_words < shortest_length(language):
            raise _too_short(source, request.max_words)
        language = within_words(language, request.max_words)
    return with_tags(language)


def _until_enough(draw_some: Draw, failure: FstlmError) -> Draw:
    """Repeats a draw that rejects some of its sentences, and raises `failure` if it rejects nearly all."""

    def draw(count: int, rng: np.random.Generator) -> Corpus:
        parts: list[Corpus] = []
        kept, size = 0, max(count, _FIRST_BATCH)
        while kept < count:
            if len(parts) * size > limits.SAMPLING_TRIES * (kept + 20):
                raise failure
            parts.append(draw_some(size, rng))
            kept += len(parts[-1])
        return Corpus.concatenate(parts).take(np.arange(count))

    return draw


def _given_length(network: Network, max_words: int) -> Network:
    """The stochastic network of the sentences that are no longer than this."""
    short = within_length(network, max_words)
    if is_empty(short):
        raise _too_short(network, max_words)
    return normalize(short)


def _too_short(source: Grammar | Network, max_words: int) -> FstlmError:
    cause = f"it has no sentence of at most {max_words} words"
    return FstlmError(cause, Place(source.name), "raise --max-words")


def _infinite(source: Grammar | Network) -> FstlmError:
    cause = "it has infinitely many sentences, which cannot all be equally likely"
    return FstlmError(cause, Place(source.name), "add --max-words")
