"""`count` and `train`: from any mix of texts, grammars and count files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import Workspace, release
from fstlm.grammar.tree import Grammar
from fstlm.ngram import counting
from fstlm.ngram.counts import Counts
from fstlm.ngram.estimation import estimate
from fstlm.ngram.model import LanguageModel
from fstlm.ngram.scoring import Score
from fstlm.ngram.smoothers import smoother_named
from fstlm.ngram.trie import check_order, unigram
from fstlm.ngram.worth import best_worth, default_worth
from fstlm.text.corpus import Corpus, Text
from fstlm.text.vocabulary import Vocabulary
from fstlm.verbs.loading import as_network, as_source, as_text, as_vocabulary, check_case, name_of, wrong_kind
from fstlm.wfst.network import Network


def count(
    *sources: Any,
    order: int = 3,
    weights: Sequence[float] | None = None,
    vocab: Any = None,
    worth: float | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    classes: Any = None,
    class_rules: Sequence[str] = (),
) -> Counts:
    """N-gram counts. Grammars alone give the counts expected in one sentence, unless `worth` says more."""
    workspace = Workspace(memory, scheduler)
    if classes is not None or class_rules:
        from fstlm.verbs.class_training import tag_sources

        sources, vocab, _ = tag_sources(sources, classes, class_rules, "given", vocab, order, workspace)
    pool = pool_counts(sources, order, weights, vocab, workspace)
    return pool.at(checked_worth(worth) or (1 if pool.only_grammars else pool.default_worth()))


def train(
    *sources: Any,
    order: int = 3,
    smoothing: str = "kneser-ney",
    weights: Sequence[float] | None = None,
    vocab: Any = None,
    closed: bool = False,
    min_count: float | Sequence[float] = (),
    worth: float | None = None,
    dev: Any = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    classes: Any = None,
    class_rules: Sequence[str] = (),
    member_weights: str = "auto",
) -> Any:
    """A backoff model of the pooled sources.

    A grammar counts as `worth` sentences, which `dev` tunes. `vocab` fixes the words, and any other is
    counted as `<unk>`, which a `closed` model leaves out. `min_count` is a cutoff for each order, or
    one for all orders above the first. With `classes`, or `class_rules` of a grammar, it is a ClassModel.
    """
    smoother_named(smoothing)
    workspace = Workspace(memory, scheduler)
    cutoffs = np.atleast_1d(min_count).tolist()
    cutoffs = [1, *cutoffs] if len(cutoffs) == 1 and order > 1 else cutoffs
    loaded, dev = tuple(map(as_source, sources)), None if dev is None else as_text(dev)
    check_case(*loaded, dev)
    if classes is not None or class_rules:
        from fstlm.ngram.classes.training import class_model
        from fstlm.verbs.class_training import tag_sources

        loaded, vocab, classes = tag_sources(
            loaded, classes, class_rules, member_weights, vocab, order, workspace, closed
        )
    pool = pool_counts(loaded, order, weights, vocab, workspace)

    def model_at(worth: float) -> LanguageModel:
        counts = pool.at(worth)
        if cutoffs and cutoffs[0] > 1:
            frequent = counts.values(unigram(np.arange(len(counts.vocabulary)))) >= cutoffs[0]
            counts = counting.count([counts], order, None, counts.vocabulary.subset(frequent)[0], workspace)
        model = estimate(counts, smoothing, cutoffs[1:], closed, workspace)
        return model if classes is None else class_model(model, counts, classes)

    if checked_worth(worth) is None and pool.grammars is not None and dev is not None:
        held_out = dev_corpus(dev)
        worth = best_worth(lambda worth: Score.of(model_at(worth), held_out).perplexity, pool.default_worth())
        progress.note(f"a grammar is worth {worth:,.0f} sentences, tuned on {dev.name}")
    return model_at(worth or pool.default_worth())


def dev_corpus(dev: Any) -> Corpus:
    text = as_text(dev)
    corpus = text.corpus()
    if not len(corpus):
        raise FstlmError("there are no sentences to tune on", Place(text.name))
    return corpus


@dataclass(frozen=True)
class Pool:
    """Counts in which each grammar is worth one sentence, and the grammars' part of them."""

    counts: Counts
    grammars: Counts | None
    workspace: Workspace

    @property
    def only_grammars(self) -> bool:
        return self.counts is self.grammars

    def default_worth(self) -> float:
        return 1 if self.grammars is None else default_worth(self.grammars)

    def at(self, worth: float) -> Counts:
        if self.grammars is None or self.counts.expected is None:
            return self.counts
        if self.only_grammars:
            return self.counts.scaled(worth)
        nodes = self.counts.trie.locate(self.grammars.trie)
        nodes, added = nodes[nodes >= 0], (worth - 1) * self.grammars.values()[nodes >= 0]
        expected = self.workspace.copy(self.counts.expected)
        expected[nodes] = np.maximum(expected[nodes] + added, 0)
        release()
        return replace(self.counts, expected=expected)


def pool_counts(
    sources: Sequence[Any], order: int, weights: Sequence[float] | None, vocab: Any, workspace: Workspace
) -> Pool:
    check_order(order)
    weights = checked_weights(weights, len(sources))
    loaded, vocab = (
        list(map(as_source, sources)),
        vocab if isinstance(vocab, Vocabulary | None) else as_source(vocab),
    )
    check_case(*loaded, vocab)
    vocabulary = None if vocab is None else as_vocabulary(vocab)
    weighted = [(_countable(source, order), weight) for source, weight in zip(loaded, weights) if weight]
    per_sentence = [(source, weight) for source, weight in weighted if _is_per_sentence(source)]
    others = [(source, weight) for source, weight in weighted if not _is_per_sentence(source)]

    def pooled(parts: list[tuple[Any, float]]) -> Counts:
        first, weight = parts[0]
        if len(parts) == 1 and isinstance(first, Counts) and first.order <= order and vocabulary is None:
            return first.scaled(weight)
        return counting.count(
            [part for part, _ in parts], order, [w for _, w in parts], vocabulary, workspace
        )

    grammars = pooled(per_sentence) if per_sentence else None
    if grammars is not None and not others:
        return Pool(grammars, grammars, workspace)
    counts = pooled(others if grammars is None else [*others, (grammars, 1)])
    if not counts.values(counts.trie.level(1)).any():
        raise FstlmError("there are no sentences to count", Place(name_of(loaded[0])))
    return Pool(counts, grammars, workspace)


def checked_weights(weights: Sequence[float] | None, count: int) -> list[float]:
    """One weight for each of `count` inputs, equal if none is given."""
    if not count:
        raise FstlmError("no input was given")
    weights = [1.0] * count if weights is None else list(weights)
    if len(weights) != count:
        raise FstlmError(f"inputs: {count}, weights: {len(weights)}", remedy="give one weight for each input")
    if not all(0 <= weight < 1e12 for weight in weights) or not any(weights):
        raise FstlmError("weights must be finite and not negative, and one must be above zero")
    return weights


def checked_worth(worth: float | None) -> float | None:
    if worth is not None and not 0 < worth < 1e15:
        raise FstlmError(f"a grammar cannot be worth {worth:g} sentences", remedy="give a number above zero")
    return worth


def _countable(source: Any, order: int) -> Text | Counts:
    if isinstance(source, Text | Counts):
        return source
    if not isinstance(source, Grammar | Network):
        raise wrong_kind(source, "a text, a grammar or counts", "to combine models, use fstlm mix")
    from fstlm.grammar.compiler import compile_grammar
    from fstlm.grammar.expected import expected_counts

    network = compile_grammar(source, optimize=False) if isinstance(source, Grammar) else as_network(source)
    return expected_counts(network, order)


def _is_per_sentence(source: Text | Counts) -> bool:
    """A grammar's counts are, and stay so through a count file."""
    return (
        isinstance(source, Counts)
        and source.whole is None
        and math.isclose(source.sentences, 1, rel_tol=1e-4)
    )
