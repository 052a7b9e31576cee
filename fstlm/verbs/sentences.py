"""A grammar as a network, as a corpus and as a parser."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.errors import FstlmError
from fstlm.grammar import sampling
from fstlm.grammar.analysis import embeds_itself
from fstlm.grammar.bounding import within_depth, within_words
from fstlm.grammar.enumeration import enumerate_sentences
from fstlm.grammar.parsing import Record, meanings, parses, require_parsable, vocabulary_of
from fstlm.grammar.selection import with_tags
from fstlm.grammar.tree import Grammar
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import require_same_case
from fstlm.verbs.loading import as_grammar, as_model, as_source, as_text
from fstlm.wfst.network import Network

_WAYS = ("weight", "branch", "sentence")


@dataclass(frozen=True)
class Sentences:
    """Sentences that are made as they are read. Iterating gives strings, and the same ones each time."""

    corpora: Callable[[], Iterator[Corpus]]  # the same sentences in batches

    def __iter__(self) -> Iterator[str]:
        return (sentence for corpus in self.corpora() for sentence in corpus)

    def printed(self) -> Iterator[memoryview]:
        """UTF-8 lines, many at a time."""
        return parallel.stream(Corpus.to_bytes, self.corpora())


def compile(source: Any, tags: bool = False) -> Network:
    """The stochastic network of a grammar. With `tags`, a transducer from words to tags and slots."""
    return with_tags(as_grammar(source), outputs=tags)


def sample(
    source: Any,
    n: int = 10,
    *,
    seed: int = 0,
    by: str = "weight",
    max_words: int | None = None,
    tag: str | Iterable[str] = (),
    tags: bool = False,
    state: str | None = None,
) -> Sentences | Iterator[Record]:
    """`n` random sentences of a grammar, network or model. With `tags`, records of text, tags and slots.

    `by` is "weight", "branch" (alternatives are equally likely) or "sentence" (distinct sentences are).
    `max_words` and `tag` are conditions: the sentences that meet them keep their relative probabilities.
    """
    _require_counts(n=n, seed=seed, max_words=max_words)
    if by not in _WAYS:
        raise FstlmError(f"cannot sample by {by!r}", remedy=f"choose from {', '.join(_WAYS)}")
    source, wanted = as_source(source) if state is None else as_model(source, state), _listed(tag)
    if hasattr(source, "sample") and not (by != "weight" or wanted or tags):
        draw = _model_draw(source, max_words)
    elif by == "sentence":
        draw = sampling.uniform_draw(source := as_grammar(source), max_words, wanted)
    else:
        language = sampling.evenly_branched(as_grammar(source)) if by == "branch" else as_grammar(source)
        walker = sampling.weighted_walker(language, max_words, wanted, outputs=tags)
        if tags:
            batches = sampling.in_seeded_batches(
                walker.derivations, n, seed, lambda one: len(one.corpus.tokens)
            )
            found = (meaning for batch in batches for meaning in meanings(batch))
            return (dict(zip(("text", "tags", "slots"), meaning)) for meaning in found)
        draw = walker.sentences

    def corpora() -> Iterator[Corpus]:
        batches = sampling.in_seeded_batches(draw, n, seed, lambda corpus: len(corpus.tokens))
        return _counted("sampling", batches, n)

    return _records(source, wanted, max_words, corpora(), ["tags", "slots"]) if tags else Sentences(corpora)


def enumerate(
    source: Any,
    *,
    max_words: int | None = None,
    depth: int | None = None,
    limit: int | None = None,
    best_first: bool = False,
    tag: str | Iterable[str] = (),
    tags: bool = False,
    probabilities: bool = False,
) -> Sentences | Iterator[Record]:
    """Every sentence of a grammar or network once, shortest first unless `best_first`.

    `depth`, by default the one that the grammar was loaded with, bounds recursion and open-ended repeats.
    With `tags` or `probabilities` the result is records, whose fields are those that `parse` gives.
    """
    _require_counts(max_words=max_words, depth=depth, limit=limit)
    source = bounded = as_grammar(source)
    if isinstance(source, Grammar) and (depth := source.depth if depth is None else depth) is not None:
        bounded = within_depth(source, depth)
    wanted = _listed(tag)
    listed = partial(
        enumerate_sentences, bounded, max_words=max_words, limit=limit, best_first=best_first, tags=wanted
    )
    unread = [listed()]  # so that a refusal comes now

    def corpora() -> Iterator[Corpus]:
        return _counted("enumerating", unread.pop() if unread else listed(), limit)

    fields = ["log10_prob"] * probabilities + ["tags", "slots"] * tags
    return _records(source, wanted, max_words, corpora(), fields) if fields else Sentences(corpora)


def parse(grammar: Any, sentences: Any) -> Iterator[Record]:
    """For each sentence, `text`, `accepted`, `log10_prob` (None if rejected), `tags` and `slots`.

    The probability is the sum over all derivations. Tags and slots are those of the most probable one.
    """
    source, text = as_grammar(grammar), as_text(sentences)
    vocabulary = vocabulary_of(source)

    def records() -> Iterator[Record]:
        is_first = True
        for corpus in _counted("parsing", text.corpora(), None):
            if is_first:
                require_same_case({source.name: vocabulary, text.name: corpus.vocabulary})
                is_first = False
            require_parsable(corpus, text.name)
            yield from parses(source, corpus)

    return records()


def _model_draw(model: Any, max_words: int | None) -> sampling.Draw:
    def short_ones(count: int, rng: np.random.Generator) -> Corpus:
        drawn = model.sample(count, rng)
        return drawn.take(drawn.lengths <= max_words)

    failure = FstlmError(f"the model hardly ever stops within {max_words} words", remedy="raise --max-words")
    return model.sample if max_words is None else sampling.persistent(short_ones, failure)


def _records(
    source: Any, tags: list[str], max_words: int | None, corpora: Iterator[Corpus], fields: list[str]
) -> Iterator[Record]:
    if tags and max_words is not None and isinstance(source, Grammar) and embeds_itself(source, tags=True):
        source = within_words(source, max_words)
    parser = with_tags(source, tags, outputs=True) if tags else source
    found = (record for corpus in corpora for record in parses(parser, corpus))
    return ({field: record[field] for field in ("text", *fields)} for record in found)


def _counted(description: str, corpora: Iterator[Corpus], total: int | None) -> Iterator[Corpus]:
    with progress.task(description, total) as advance:
        for corpus in corpora:
            yield corpus
            advance(len(corpus))


def _listed(tag: str | Iterable[str]) -> list[str]:
    return [tag] if isinstance(tag, str) else list(tag)


def _require_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int | np.integer) and count >= 0):
            raise FstlmError(f"{name} is {count!r}", remedy="give a whole number, 0 or more")
