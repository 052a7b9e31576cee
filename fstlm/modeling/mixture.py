"""Linear interpolation: the components of a mixture, and their weights, given or tuned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import Workspace
from fstlm.modeling.model_edits import EditableModel, editable, ngrams_of, restricted
from fstlm.modeling.pooling import Pool, checked_weights, checked_worth, pool_counts
from fstlm.modeling.sources import TrainingSource, check_case, dev_corpus
from fstlm.ngram.editing import extend
from fstlm.ngram.estimation import estimate
from fstlm.ngram.mixing import best_weights, interpolate, mixture_perplexity, token_probabilities
from fstlm.ngram.model import Model
from fstlm.ngram.protocol import LanguageModel
from fstlm.ngram.worth import best_worth
from fstlm.text.corpus import Corpus, Text
from fstlm.text.vocabulary import Vocabulary

_LEAST_WEIGHT = 1e-4  # tuning never takes a component's words out of the mixture


@dataclass(frozen=True, eq=False)
class Mixture:
    """Models and their weights, before they are merged.

    Attributes:
        components: A model for each source.
        weights: Their shares, which sum to 1.
        worths: How many sentences each grammar counts as, and None for any other source.
        perplexity: On the dev text, if there was one.
        vocabulary: The words that were fixed, if any.
    """

    components: tuple[EditableModel, ...]
    weights: tuple[float, ...]
    worths: tuple[float | None, ...]
    perplexity: float | None = None
    vocabulary: Vocabulary | None = None

    def merged(self, by_history: bool = False) -> EditableModel:
        """One normalized backoff model, which has the classes of its components.

        With `by_history`, each component weighs more in the histories that it finds likely.
        """
        parts = [(model, weight) for model, weight in zip(self.components, self.weights) if weight]
        if all(isinstance(model, Model) for model, _ in parts):
            mixed = interpolate(list(map(ngrams_of, self.components)), self.weights, by_history)
            return mixed if self.vocabulary is None else extend(mixed, self.vocabulary)
        from fstlm.ngram.classes.interpolation import interpolate_classes

        return interpolate_classes(parts, by_history)


def fit_mixture(
    sources: Sequence[TrainingSource | LanguageModel],
    workspace: Workspace,
    *,
    weights: Sequence[float] | None = None,
    dev: Text | None = None,
    vocabulary: Vocabulary | None = None,
    order: int = 3,
    smoothing: str = "kneser-ney",
    worth: float | None = None,
) -> Mixture:
    """Train a model of each source that is not one yet. `dev` tunes `weights` and `worth`, unless given."""
    shares = np.array(checked_weights(weights, len(sources)), float)
    shares /= shares.sum()
    checked_worth(worth)
    check_case(*sources, dev, vocabulary)

    components: list[EditableModel] = []
    worths: list[float | None] = [None] * len(sources)
    grammar_pools: dict[int, Pool] = {}
    for column, source in enumerate(sources):
        if isinstance(source, LanguageModel):
            model = editable(source)
            components.append(model if vocabulary is None else restricted(model, vocabulary))
            continue
        pool = pool_counts([source], order, None, vocabulary, workspace)
        if pool.only_grammars:
            grammar_pools[column], worths[column] = pool, worth or pool.default_worth()
        components.append(estimate(pool.at(worths[column] or 1), smoothing, workspace=workspace))
    if dev is None:
        return Mixture(tuple(components), tuple(shares.tolist()), tuple(worths), None, vocabulary)

    held_out = dev_corpus(dev)
    probabilities = token_probabilities(components, held_out)  # tokens x components
    require_known_words(probabilities, held_out, dev.name)

    def best_shares() -> Array:
        return tuned_weights(probabilities) if weights is None else shares

    def tune_worth(column: int, pool: Pool) -> None:
        def perplexity_at(worth: float) -> float:
            components[column] = estimate(pool.at(worth), smoothing, workspace=workspace)
            worths[column] = worth
            probabilities[:, [column]] = token_probabilities([components[column]], held_out)
            return mixture_perplexity(probabilities, best_shares())

        # The search may end on a worse trial, so the best one is put back in place.
        perplexity_at(best_worth(perplexity_at, pool.default_worth()))

    if worth is None:
        for column, pool in grammar_pools.items():
            tune_worth(column, pool)
    shares = best_shares()
    perplexity = mixture_perplexity(probabilities, shares)
    for source, share, tuned_worth in zip(sources, shares, worths):
        as_sentences = f", worth {tuned_worth:,.0f} sentences" if tuned_worth else ""
        progress.note(f"weight {share:.4f}  {source.name}{as_sentences}")
    progress.note(f"with these weights, the perplexity on {dev.name} is {perplexity:.2f}")
    return Mixture(tuple(components), tuple(shares.tolist()), tuple(worths), perplexity, vocabulary)


def tuned_weights(probabilities: Array) -> Array:
    """The likeliest weights for a tokens x components array, with none at zero."""
    weights = np.maximum(best_weights(probabilities), _LEAST_WEIGHT)
    return weights / weights.sum()


def require_known_words(probabilities: Array, dev: Corpus, name: str) -> None:
    if np.count_nonzero(probabilities.any(axis=1)) <= len(dev):  # every model knows a sentence's end
        raise FstlmError("no model knows any of these words", Place(name), "tune on text of the same kind")
