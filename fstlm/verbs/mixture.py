"""The components of a mixture and their weights, given or tuned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import Workspace
from fstlm.ngram.editing import extend, restrict
from fstlm.ngram.estimation import estimate
from fstlm.ngram.mixing import best_weights, interpolate, mixture_perplexity, token_probabilities
from fstlm.ngram.model import LanguageModel, Model
from fstlm.ngram.worth import best_worth
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import Vocabulary
from fstlm.verbs import stored
from fstlm.verbs.loading import as_model, as_source, as_text, as_vocabulary, check_case, name_of
from fstlm.verbs.training import Pool, checked_weights, checked_worth, dev_corpus, pool_counts

_LEAST_WEIGHT = 1e-4  # tuning never takes a component's words out of the mixture


@dataclass(frozen=True, eq=False)
class Mixture:
    """`worths` has None where a source is no grammar. `perplexity` is on dev, before merging."""

    components: tuple[LanguageModel, ...]
    weights: tuple[float, ...]
    worths: tuple[float | None, ...]
    perplexity: float | None = None
    vocabulary: Vocabulary | None = None

    def merged(self, by_history: bool = False) -> LanguageModel:
        """One normalized backoff model, which has the classes of its components.

        With `by_history`, each component weighs more in the histories that it finds likely.
        """
        parts = [(model, weight) for model, weight in zip(self.components, self.weights) if weight]
        if all(isinstance(model, Model) for model, _ in parts):
            mixed = interpolate(list(map(ngrams_of, self.components)), self.weights, by_history)
            return mixed if self.vocabulary is None else extend(mixed, self.vocabulary)
        from fstlm.ngram.classes.mixing import interpolate_classes

        return interpolate_classes(parts, by_history)


def mixture(
    *sources: Any,
    weights: Sequence[float] | None = None,
    dev: Any = None,
    vocab: Any = None,
    order: int = 3,
    smoothing: str = "kneser-ney",
    worth: float | None = None,
    memory: int | str | None = None,
) -> Mixture:
    """What `mix` merges. `dev` tunes the weights and each grammar's worth, except those that are given."""
    shares = np.array(checked_weights(weights, len(sources)), float)
    shares /= shares.sum()
    loaded, workspace = list(map(as_source, sources)), Workspace(memory)
    dev, vocab = None if dev is None else as_text(dev), None if vocab is None else as_source(vocab)
    check_case(*loaded, dev, vocab)
    vocabulary, worth = None if vocab is None else as_vocabulary(vocab), checked_worth(worth)

    def model_at(pool: Pool, worth: float | None) -> Model:
        return estimate(pool.at(worth or 1), smoothing, workspace=workspace)

    components: list[LanguageModel] = []
    worths: list[float | None] = [None] * len(loaded)
    grammars: dict[int, Pool] = {}
    for column, source in enumerate(loaded):
        if is_model(source):
            model = as_editable(source)
            components.append(model if vocabulary is None else restricted(model, vocabulary))
            continue
        pool = pool_counts([source], order, None, vocabulary, workspace)
        if pool.only_grammars:
            grammars[column], worths[column] = pool, worth or pool.default_worth()
        components.append(model_at(pool, worths[column]))
    if dev is None:
        return Mixture(tuple(components), tuple(shares.tolist()), tuple(worths), None, vocabulary)

    held_out = dev_corpus(dev)
    probabilities = token_probabilities(components, held_out)
    require_known_words(probabilities, held_out, dev.name)

    def shares_now() -> Array:
        return tuned_weights(probabilities) if weights is None else shares

    for column, pool in grammars.items() if worth is None else ():

        def perplexity_at(worth: float, column: int = column, pool: Pool = pool) -> float:
            components[column], worths[column] = model_at(pool, worth), worth
            probabilities[:, [column]] = token_probabilities([components[column]], held_out)
            return mixture_perplexity(probabilities, shares_now())

        perplexity_at(best_worth(perplexity_at, pool.default_worth()))
    shares = shares_now()
    perplexity = mixture_perplexity(probabilities, shares)
    for source, share, found in zip(loaded, shares, worths):
        progress.note(
            f"weight {share:.4f}  {name_of(source)}" + (f", worth {found:,.0f} sentences" if found else "")
        )
    progress.note(f"with these weights, the perplexity on {dev.name} is {perplexity:.2f}")
    return Mixture(tuple(components), tuple(shares.tolist()), tuple(worths), perplexity, vocabulary)


def tuned_weights(probabilities: Array) -> Array:
    weights = np.maximum(best_weights(probabilities), _LEAST_WEIGHT)
    return weights / weights.sum()


def require_known_words(probabilities: Array, dev: Corpus, name: str) -> None:
    if np.count_nonzero(probabilities.any(axis=1)) <= len(dev):  # every model knows a sentence's end
        raise FstlmError("no model knows any of these words", Place(name), "tune on text of the same kind")


def is_model(source: Any) -> bool:
    from fstlm.ngram.networks import is_backoff_model

    return is_backoff_model(source) or stored.kind_of(source) is not None


def as_editable(source: Any) -> LanguageModel:
    """A word model or a class model."""
    model = as_model(source)
    if stored.kind_of(model) == "state model":
        remedy = "take one state out with fstlm compile --state"
        raise FstlmError("this holds a model for each dialogue state", Place(name_of(model)), remedy)
    return model


def ngrams_of(model: Any) -> Model:
    return model if isinstance(model, Model) else model.ngrams


def with_ngrams(model: Any, ngrams: Model) -> LanguageModel:
    return ngrams if isinstance(model, Model) else replace(model, ngrams=ngrams)


def restricted(model: Any, vocabulary: Vocabulary) -> LanguageModel:
    """A class model loses the members that have other words, and the classes that this empties."""
    if isinstance(model, Model):
        return restrict(model, vocabulary)
    classes = model.classes.within(vocabulary)
    ngrams = restrict(model.ngrams, Vocabulary.merge([vocabulary, Vocabulary.of(classes.tokens)])[0])
    return replace(model, ngrams=ngrams, classes=classes) if classes.tokens else ngrams
