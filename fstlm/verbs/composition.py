"""Networks and models together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.tree import Grammar
from fstlm.ngram.model import LanguageModel
from fstlm.text.vocabulary import UNKNOWN
from fstlm.verbs.loading import as_model, as_network, as_source, as_text, check_case
from fstlm.wfst import combination, composition
from fstlm.wfst.algorithms import is_empty, trim
from fstlm.wfst.backoff import BackoffNetwork, path_costs
from fstlm.wfst.composition import LN_10
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.optimize import determinize, optimize, unweighted

EXACT_ARCS = 100_000  # `combine` spells out backoff if that takes about this many arcs or fewer
_ROUNDING = 1e-4  # log10, over a sentence


@dataclass(frozen=True)
class EpsilonError:
    """A text's scores through the network with epsilon backoff, beside the model's exact ones."""

    sentences: int
    sentences_changed: int  # whose best path does not have the exact score
    perplexity: float
    best_path_perplexity: float  # what a Viterbi decoder sees
    summed_perplexity: float
    best_path_largest_log10_error: float  # of one sentence
    summed_largest_log10_error: float


def compose(network: Any, model: Any, *, keep_weights: bool = False, state: str | None = None) -> Network:
    """The network's sentences, each with exactly the model's probability, so they sum to less than 1.

    With `keep_weights` that is multiplied by the network's own probability. A wildcard becomes every word.
    """
    network, model = _loaded(network, model, state)
    _note_unknown_words(network, model)
    network = combination.spell_out_wildcards(network, model)
    network = optimize(network) if keep_weights else _one_path_each(network)
    composed = trim(composition.compose(network, model).network)
    if is_empty(composed):
        raise FstlmError("the model allows none of its sentences", Place(network.name))
    return composed


def combine(
    grammar: Any, model: Any, weight: float = 0.5, *, exact: bool | None = None, state: str | None = None
) -> Network:
    """One network with `weight` for the grammar's sentences and the rest for the model's.

    The model also fills the grammar's wildcards. If `exact`, it has an arc for every word in every state;
    if not, backoff is epsilon arcs, as `epsilon_error` measures. By default it is exact where that is small.
    """
    if not 0 <= weight <= 1:
        raise FstlmError(f"the weight is {weight}", remedy="give the grammar's share, from 0 to 1")
    grammar, model = _loaded(grammar, model, state)
    if not exact:
        compact = model.to_network()
        # Without its backoff arcs, the readings of a class model are too ambiguous for Kaldi to determinize.
        has_classes = len(model.spoken_vocabulary) < len(model.vocabulary)
        if exact is not None or has_classes or compact.state_count * len(compact.vocabulary) > EXACT_ARCS:
            if exact is None and (compact.words == EPSILON).any():
                progress.note("the model's backoff is epsilon arcs; --measure TEXT shows the error of that")
            return BackoffNetwork.of(combination.combine(optimize(grammar), compact, weight))
    return optimize(combination.combine(optimize(grammar), combination.exact_network(model), weight))


def epsilon_error(model: Any, text: Any, *, state: str | None = None) -> EpsilonError:
    """How wrong a text's scores become when a recognizer may back off past an n-gram that exists.

    Unknown words are scored as `<unk>`. Sentences that have no path are left out.
    """
    model, text = as_model(model, state=state), as_text(text)
    corpus = text.corpus()
    check_case(model, corpus)
    best, summed = path_costs(model.to_network(), corpus)
    scored = best < np.inf
    if not scored.any():
        raise FstlmError("has no sentence that the model allows", Place(text.name))
    corpus, best, summed = corpus.take(scored), best[scored] / -LN_10, summed[scored] / -LN_10
    exact = corpus.sum_by_sentence(model.log10_probs(corpus))
    return EpsilonError(
        len(corpus),
        int(np.count_nonzero(abs(best - exact) > _ROUNDING)),
        *(float(10 ** (-log10_probs.sum() / len(corpus.tokens))) for log10_probs in (exact, best, summed)),
        *(float(abs(log10_probs - exact).max()) for log10_probs in (best, summed)),
    )


def _loaded(network: Any, model: Any, state: str | None) -> tuple[Network, LanguageModel]:
    network, model = as_source(network), as_model(model, state=state)
    compiled = as_network(network)
    check_case(network if isinstance(network, Grammar) else compiled, model)
    return compiled, model


def _note_unknown_words(network: Network, model: LanguageModel) -> None:
    used = np.unique(network.words[network.words > UNKNOWN])
    unknown = used[model.vocabulary.ids(network.vocabulary).take(used) == UNKNOWN]
    if len(unknown):
        shown = ", ".join(network.vocabulary[word] for word in unknown[:5]) + ", ..." * (len(unknown) > 5)
        progress.note(
            f"the model lacks {len(unknown):,} of the {len(used):,} words ({shown}); each is scored as <unk>"
        )


def _one_path_each(network: Network) -> Network:
    network = unweighted(network)
    deterministic = determinize(network, 4 * network.state_count + 100_000, weighted=False)
    if deterministic is None:
        progress.note(
            f"{network.name}: too large to make deterministic; each path has the model's probability, "
            "but a sentence may have several paths"
        )
    return deterministic or network
